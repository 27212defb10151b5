/* From the words of a command line to a call of one command. */
#include <ctype.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/help.h"
#include "internal/cleanup.h"

struct call {
	const struct cli_command *command;
	char path[128];
	const char *const *next;
	const char *const *end;
	char *settings;
	struct cli_list operands;
	bool wants_help;
};

static void cleanup_call(struct call *call)
{
	const struct cli_option *option = call->settings ? call->command->options : NULL;

	for (; option && option->name; option++)
		if (option->parse == cli_parse_list)
			free(((struct cli_list *)(call->settings + option->offset))->items);
	free(call->settings);
	free(call->operands.items);
}

static bool is_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* "-" and negative numbers are operands. */
static bool is_option(const char *word)
{
	return word[0] == '-' && word[1] != '\0' && !isdigit((unsigned char)word[1]);
}

/* `word` is "--name" or "-n", and ends after `length` bytes. */
static bool names_option(const char *word, size_t length, const struct cli_option *option)
{
	if (word[1] != '-')
		return length == 2 && word[1] == option->letter;
	return strlen(option->name) == length - 2 &&
	       memcmp(word + 2, option->name, length - 2) == 0;
}

static int set_option(struct call *call, const struct cli_option *option, const char *value)
{
	void *field = call->settings + option->offset;
	const char *expected;

	if (!option->parse) {
		*(bool *)field = true;
		return value ? cli_wrong_call("--%s takes no value", option->name) : CLI_SUCCESS;
	}
	if (!value && call->next == call->end)
		return cli_wrong_call("--%s needs a value: --%s %s", option->name, option->name,
				      option->value_name);
	if (!value)
		value = *call->next++;
	expected = option->parse(value, field);
	if (expected)
		return cli_wrong_call("--%s '%s': expected %s", option->name, value, expected);
	return CLI_SUCCESS;
}

static int take_option(struct call *call, const char *word)
{
	const size_t length = strcspn(word, "=");
	const struct cli_option *option = call->command->options;

	for (; option && option->name; option++)
		if (names_option(word, length, option))
			return set_option(call, option, word[length] ? word + length + 1 : NULL);
	return cli_wrong_call("unknown option '%.*s'; see '%s --help'", (int)length, word,
			      call->path);
}

static int take_words(struct call *call)
{
	const size_t verbatim_after = call->command->verbatim_after;
	bool options_ended = false;
	int status = CLI_SUCCESS;

	while (call->next < call->end && status == CLI_SUCCESS && !call->wants_help) {
		const char *word = *call->next++;

		if (options_ended || !is_option(word)) {
			call->operands.items[call->operands.count++] = word;
			options_ended |= call->operands.count == verbatim_after;
		} else if (strcmp(word, "--") == 0) {
			options_ended = true;
		} else if (is_help(word)) {
			call->wants_help = true;
		} else {
			status = take_option(call, word);
		}
	}
	return status;
}

static int run_command(struct call *call)
{
	const struct cli_command *command = call->command;
	int status;

	call->settings = calloc(1, command->settings_size + 1);
	call->operands.items = calloc((size_t)(call->end - call->next) + 1, sizeof(char *));
	if (!call->settings || !call->operands.items)
		return cli_fail("out of memory");
	if (command->defaults)
		memcpy(call->settings, command->defaults, command->settings_size);

	status = take_words(call);
	if (status != CLI_SUCCESS)
		return status;
	if (call->wants_help) {
		cli_print_help(stdout, command, call->path);
		return CLI_SUCCESS;
	}
	if (call->operands.count < command->min_operands)
		return cli_wrong_call("expected %s; see '%s --help'", command->operands,
				      call->path);
	if (call->operands.count > command->max_operands)
		return cli_wrong_call("unexpected operand '%s'; see '%s --help'",
				      call->operands.items[command->max_operands], call->path);
	return command->run(call->settings, &call->operands);
}

static bool enter_subcommand(struct call *call, const char *word)
{
	const size_t length = strlen(call->path);

	for (const struct cli_command *const *sub = call->command->subcommands; *sub; sub++) {
		if (strcmp((*sub)->name, word) == 0) {
			call->command = *sub;
			snprintf(call->path + length, sizeof(call->path) - length, " %s", word);
			return true;
		}
	}
	return false;
}

static int find_and_run(struct call *call)
{
	while (call->command->subcommands) {
		const char *word;

		if (call->next >= call->end) {
			cli_print_help(stderr, call->command, call->path);
			return CLI_WRONG_CALL;
		}
		word = *call->next++;
		if (is_help(word)) {
			cli_print_help(stdout, call->command, call->path);
			return CLI_SUCCESS;
		}
		if (strcmp(word, "--version") == 0) {
			puts("spinet " SPINET_VERSION);
			return CLI_SUCCESS;
		}
		if (!enter_subcommand(call, word))
			return cli_wrong_call("unknown command '%s'; see '%s --help'", word,
					      call->path);
	}
	return run_command(call);
}

int cli_dispatch(const struct cli_command *root, int argc, const char *const *argv)
{
	AUTO(call) struct call call = { .command = root, .next = argv + 1, .end = argv + argc };
	int status;

	snprintf(call.path, sizeof(call.path), "%s", root->name);
	status = find_and_run(&call);
	return status == CLI_SUCCESS ? cli_flush() : status;
}
