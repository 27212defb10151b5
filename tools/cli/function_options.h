/* What the commands that take a FUNCTION share: --set, --compiler and --log. */
#ifndef SPINET_CLI_FUNCTION_OPTIONS_H
#define SPINET_CLI_FUNCTION_OPTIONS_H

#include <spinet/function.h>

#include "cli/cli.h"
#include "internal/cleanup.h"
#include "internal/function_cleanup.h"

struct function_settings {
	struct cli_list assignments;
	const char *compiler;
	bool log;
};

/* Rows for a command's table of options. `field` is the struct function_settings in `type`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FUNCTION_OPTIONS(type, field)                                              \
	CLI_OPTION(type, field.assignments, list, "set", "KEY=VALUE",              \
		   "set a parameter; may be repeated"),                            \
		CLI_OPTION(type, field.compiler, text, "compiler", "CLANG",        \
			   "compile with CLANG, not the first clang on the PATH"), \
		CLI_FLAG(type, field.log, "log",                                   \
			 "on an error, print the compiler's or verifier's whole log")
/* NOLINTEND(bugprone-macro-parentheses) */

#define AUTO_FUNCTION AUTO(spinet_function_close)

/* Opens a function, prints its warnings and sets its parameters. Returns the exit status. */
int cli_open_function(const char *name_or_path, const struct function_settings *settings,
		      struct spinet_function **function);

/* Prints spinet_error(), with its log or a word on how to see it. Returns CLI_FAILURE. */
int cli_function_failure(const struct function_settings *settings);

#endif
