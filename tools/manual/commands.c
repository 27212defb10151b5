/* A page in section 1 for each command: `spinet lab up` has spinet-lab-up(1). */
#include "cli/help.h"
#include "manual/page.h"

static char *page_name(const char *path)
{
	char *name = text_of("%s", path);

	for (char *space = name; (space = strchr(space, ' '));)
		*space = '-';
	return name;
}

static void put_link(FILE *page, const char *path)
{
	AUTO_FREE char *name = page_name(path);

	page_link(page, name, 1);
}

static void put_synopsis(FILE *page, const struct cli_command *command, const char *path)
{
	fputs("\n# SYNOPSIS\n\n", page);
	if (command->run) {
		page_text(page, "*", path);
		fputs(command->options ? " [OPTION]... " : " ", page);
		page_text(page, "", command->operands ? command->operands : "");
		fputs("\n\n", page);
	}
	if (command->subcommands) {
		page_text(page, "*", path);
		fputs(" COMMAND ...\n\n", page);
	}
}

static void put_option(FILE *page, const struct cli_option *option)
{
	if (option->letter)
		fprintf(page, "*-%c*, ", option->letter);
	fprintf(page, "*--%s*", option->name);
	if (option->parse) {
		fputc(' ', page);
		page_text(page, "_", option->value_name);
	}
	fputc('\n', page);
	page_prose(page, 1, option->help);
}

static void put_options(FILE *page, const struct cli_command *command)
{
	fputs("# OPTIONS\n\n", page);
	for (const struct cli_option *option = command->options; option && option->name; option++)
		put_option(page, option);
	put_option(page, &cli_help_option);
}

static void put_subcommands(FILE *page, const struct cli_command *command, const char *path)
{
	fputs("# COMMANDS\n\n", page);
	for (const struct cli_command *const *sub = command->subcommands; *sub; sub++) {
		AUTO_FREE char *sub_path = text_of("%s %s", path, (*sub)->name);

		put_link(page, sub_path);
		fputc('\n', page);
		page_prose(page, 1, (*sub)->summary);
	}
}

static void put_references(FILE *page, const char *parent)
{
	fputs("# SEE ALSO\n\n", page);
	if (parent) {
		put_link(page, parent);
	} else {
		page_link(page, "libspinet", 3);
		fputs(", ", page);
		page_link(page, "spinet_handler.h", 3);
	}
	fputs("\n\nThe whole manual, with the keys of every JSON report, is installed beside these "
	      "pages, in _share/doc/spinet_.\n",
	      page);
}

static void write_pages(const struct cli_command *command, const char *parent)
{
	AUTO_FREE char *path =
		parent ? text_of("%s %s", parent, command->name) : text_of("%s", command->name);
	AUTO_FREE char *name = page_name(path);
	AUTO_FREE char *description =
		text_of("%s.\n\n%s", command->summary, command->details ? command->details : "");
	FILE *page = page_open(name, 1);

	page_text(page, "", name);
	page_summary(page, command->summary);
	put_synopsis(page, command, path);
	fputs("# DESCRIPTION\n\n", page);
	page_prose(page, 0, description);
	if (command->subcommands)
		put_subcommands(page, command, path);
	put_options(page, command);
	put_references(page, parent);
	page_close(page);
	for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
		write_pages(*sub, path);
}

void write_command_pages(const struct cli_command *root)
{
	write_pages(root, NULL);
}
