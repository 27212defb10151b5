/* Command lines, a word a line, against spinet's own tables. No command is run. */
#include "cli/cli.h"
#include "fuzz/support/fuzz.h"

#define MOST_COMMANDS 256
#define MOST_WORDS    32
#define RAN	      42

static struct cli_command copies[MOST_COMMANDS];
static const struct cli_command *lists[2 * MOST_COMMANDS];
static size_t copy_count, list_count;

static const char *words[MOST_WORDS + 1];
static size_t operand_count;

/* Operands are some of the words, in their order. */
static int run(const void *settings, const struct cli_list *operands)
{
	const char **word = words;

	require(settings && !operands->items[operands->count]);
	for (size_t i = 0; i < operands->count; i++) {
		while (*++word != operands->items[i])
			require(*word);
	}
	operand_count = operands->count;
	return RAN;
}

static const struct cli_command *copy_of(const struct cli_command *command)
{
	struct cli_command *copy = &copies[copy_count++];
	const struct cli_command **list = &lists[list_count];
	size_t count = 0;

	require(copy_count <= MOST_COMMANDS);
	*copy = *command;
	copy->run = run;
	if (!command->subcommands)
		return copy;
	while (command->subcommands[count])
		count++;
	list_count += count + 1;
	for (size_t i = 0; i < count; i++)
		list[i] = copy_of(command->subcommands[i]);
	copy->subcommands = list;
	return copy;
}

static const struct cli_command *named(const struct cli_command *command, const char **word)
{
	for (size_t i = 0; command->subcommands && command->subcommands[i]; i++)
		if (strcmp(command->subcommands[i]->name, *word) == 0)
			return named(command->subcommands[i], word + 1);
	return command;
}

/* Sets `complains` if anything is written to standard error. */
static int dispatch(const struct cli_command *root, int count, bool *complains)
{
	FILE *usual = stderr;
	AUTO_FREE char *text = NULL;
	size_t length = 0;
	int status;

	stderr = open_memstream(&text, &length);
	status = cli_dispatch(root, count, words);
	fclose(stderr);
	stderr = usual;
	*complains = length > 0;
	return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct cli_command *root = copy_count ? copies : copy_of(&cli_spinet);
	AUTO_FREE char *text = fuzz_text(data, size);
	char *rest = text;
	int count = 0;
	bool complains;

	words[count++] = "spinet";
	while (rest && count < MOST_WORDS)
		words[count++] = strsep(&rest, "\n");
	words[count] = NULL;

	const int status = dispatch(root, count, &complains);

	require(status == RAN || status == CLI_SUCCESS || status == CLI_WRONG_CALL);
	require(complains == (status == CLI_WRONG_CALL));
	if (status == RAN) {
		const struct cli_command *command = named(root, words + 1);

		require(operand_count >= command->min_operands);
		require(operand_count <= command->max_operands);
	}
	return 0;
}
