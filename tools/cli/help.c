#include "cli/help.h"

const struct cli_option cli_help_option = {
	.name = "help",
	.letter = 'h',
	.help = "print this help",
};

static void print_subcommands(FILE *stream, const struct cli_command *command, const char *path)
{
	fputs("\nCommands:\n", stream);
	for (const struct cli_command *const *sub = command->subcommands; *sub; sub++)
		fprintf(stream, "  %-11s %s\n", (*sub)->name, (*sub)->summary);
	fprintf(stream, "\n'%s COMMAND --help' describes a command.\n", path);
}

static void print_option(FILE *stream, const struct cli_option *option)
{
	char letter[8] = "";
	char label[64];

	if (option->letter)
		snprintf(letter, sizeof(letter), "-%c, ", option->letter);
	snprintf(label, sizeof(label), "%s--%s %s", letter, option->name,
		 option->parse ? option->value_name : "");
	fprintf(stream, "  %-24s %s\n", label, option->help);
}

static void print_options(FILE *stream, const struct cli_command *command)
{
	fputs("\nOptions:\n", stream);
	for (const struct cli_option *option = command->options; option && option->name; option++)
		print_option(stream, option);
	print_option(stream, &cli_help_option);
}

void cli_print_help(FILE *stream, const struct cli_command *command, const char *path)
{
	const char *operands = command->subcommands ? "COMMAND ..." : command->operands;

	fprintf(stream, "Usage: %s%s", path, command->options ? " [OPTION]..." : "");
	if (operands)
		fprintf(stream, " %s", operands);
	fprintf(stream, "\n\n%s.\n", command->summary);
	if (command->details)
		fprintf(stream, "\n%s\n", command->details);
	if (command->subcommands)
		print_subcommands(stream, command, path);
	else
		print_options(stream, command);
}
