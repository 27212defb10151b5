#include <spinet/base.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "internal/cleanup.h"

static void report(const char *format, va_list arguments)
{
	char *formatted;
	AUTO_FREE char *text = vasprintf(&formatted, format, arguments) < 0 ? NULL : formatted;

	fflush(stdout);
	/* One write, so that the lines of processes that share a terminal do not mix. */
	fprintf(stderr, "spinet: %s\n", text ? text : format);
}

void cli_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
}

int cli_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
	return CLI_FAILURE;
}

int cli_flush(void)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		return cli_fail("cannot write to standard output: %s", strerror(errno));
	return CLI_SUCCESS;
}

int cli_wrong_call(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
	return CLI_WRONG_CALL;
}

int cli_outcome(int result)
{
	if (result == -EINVAL)
		return cli_wrong_call("%s", spinet_error());
	return result < 0 ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
}
