/*
 * A program of the build. It derives the manual pages and bash's completion from the commands'
 * tables and the public headers, so that each fact is written once. It exits at the first failure.
 */
#ifndef SPINET_MANUAL_MANUAL_H
#define SPINET_MANUAL_MANUAL_H

#include <err.h>
#include <string.h>

#include "cli/cli.h"
#include "internal/cleanup.h"

/* These write scdoc's input into man1/ and man3/ of the working directory. */
void write_command_pages(const struct cli_command *root);
void write_header_pages(int include_folder, const char *const *headers);

/* What completion.bash knows of the commands, on standard output. */
void write_completion_tables(const struct cli_command *root);

/* The caller frees it. */
__attribute__((format(printf, 1, 2))) char *text_of(const char *format, ...);

static inline bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

#endif
