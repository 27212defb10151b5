#include <fcntl.h>
#include <stdarg.h>

#include "manual/manual.h"

char *text_of(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		err(EXIT_FAILURE, "cannot make a text");
	va_end(arguments);
	return text;
}

static int pages(const void *settings, const struct cli_list *operands)
{
	AUTO_CLOSE int include_folder = open(operands->items[1], O_DIRECTORY | O_CLOEXEC);

	(void)settings;
	if (include_folder < 0 || chdir(operands->items[0]) < 0)
		err(EXIT_FAILURE, "%s", operands->items[include_folder < 0]);
	write_command_pages(&cli_spinet);
	write_header_pages(include_folder, operands->items + 2);
	return CLI_SUCCESS;
}

static int completion(const void *settings, const struct cli_list *operands)
{
	(void)settings;
	(void)operands;
	write_completion_tables(&cli_spinet);
	return CLI_SUCCESS;
}

static const struct cli_command pages_command = {
	.name = "pages",
	.operands = "FOLDER INCLUDE_FOLDER HEADER...",
	.summary = "Write the pages for scdoc into FOLDER/man1 and FOLDER/man3",
	.min_operands = 3,
	.max_operands = CLI_UNLIMITED,
	.run = pages,
};

static const struct cli_command completion_command = {
	.name = "completion",
	.summary = "Print the tables of bash's completion",
	.run = completion,
};

static const struct cli_command *const commands[] = { &pages_command, &completion_command, NULL };

static const struct cli_command manual = {
	.name = "manual",
	.summary = "Derive spinet's manual from its tables and headers",
	.subcommands = commands,
};

int main(int argc, char **argv)
{
	return cli_dispatch(&manual, argc, (const char *const *)argv);
}
