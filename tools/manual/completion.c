/* The tables of completion.bash. */
#include <spinet/function.h>

#include "cli/help.h"
#include "manual/manual.h"

static void put_quoted(const char *text)
{
	putchar('\'');
	for (; text && *text; text++) {
		if (*text == '\'')
			fputs("'\\'", stdout);
		putchar(*text);
	}
	putchar('\'');
}

static const char *refusal(const struct cli_command *command, const struct cli_option *option,
			   const char *value)
{
	AUTO_FREE char *settings = calloc(1, command->settings_size);

	if (!settings)
		err(EXIT_FAILURE, "cannot make settings");
	return option->parse(value, settings + option->offset);
}

/*
 * An option that takes one of a few words lists them when it refuses another: "r, w or rw". Gives
 * "r|w|rw|", or NULL if the option does not take each word of its refusal.
 */
static char *choices_of(const struct cli_command *command, const struct cli_option *option)
{
	const char *expected =
		option->parse == cli_parse_list ? NULL : refusal(command, option, "");
	AUTO_FREE char *words = text_of("%s", expected ? expected : "");
	AUTO_FREE char *choices = NULL;

	for (const char *word = strtok(words, ", "); word; word = strtok(NULL, ", ")) {
		if (strcmp(word, "or") == 0)
			continue;
		if (refusal(command, option, word))
			return NULL;

		AUTO_FREE char *before = choices;

		choices = text_of("%s%s|", before ? before : "", word);
	}
	return take_pointer(&choices);
}

static void put_option(const struct cli_command *command, const struct cli_option *option)
{
	AUTO_FREE char *choices = option->parse ? choices_of(command, option) : NULL;
	const char *value = !option->parse ? "" : choices ? choices : option->value_name;

	printf(" [--%s]=", option->name);
	put_quoted(value);
	if (option->letter) {
		printf(" [-%c]=", option->letter);
		put_quoted(value);
	}
}

static void put_command(const struct cli_command *command, const char *path)
{
	printf("\t'%s')\n\t\toptions=(", path);
	for (const struct cli_option *option = command->options; option && option->name; option++)
		put_option(command, option);
	put_option(command, &cli_help_option);
	fputs(" )\n\t\tsubcommands='", stdout);
	for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
		printf(" %s", (*sub)->name);
	fputs("'\n\t\toperands=", stdout);
	put_quoted(command->operands);
	fputs(" choices=", stdout);
	put_quoted(command->choices);
	printf(" verbatim_after=%zu\n\t\t;;\n", command->verbatim_after);

	for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++) {
		AUTO_FREE char *sub_path = text_of("%s %s", path, (*sub)->name);

		put_command(*sub, sub_path);
	}
}

void write_completion_tables(const struct cli_command *root)
{
	puts("\n_spinet_describe() {\n\tcase $1 in");
	put_command(root, root->name);
	fputs("\tesac\n}\n\n_spinet_shipped_functions='", stdout);
	for (size_t i = 0; spinet_shipped_function(i); i++)
		printf(" %s", spinet_shipped_function(i));
	puts("'");
}
