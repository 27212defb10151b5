/* clang's output. Whatever it is, the summary is a few lines, and the log is kept whole. */
#include <spinet/base.h>

#include "function/compile.h"
#include "fuzz/support/fuzz.h"

/* A place, a line of source and advice for each error or warning, and a count of the others. */
#define MOST_ERROR_LINES   (3 * 3 + 1)
#define MOST_WARNING_LINES (8 * 2 + 1)

static size_t count_lines(const char *text)
{
	size_t lines = 1;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *output = fuzz_text(data, size);
	AUTO_FREE char *warnings = diagnostics_warnings("f.c", output);

	require(!warnings || (strstr(output, ": warning: ") && warnings[0] != '\0'));
	require(!warnings || count_lines(warnings) <= MOST_WARNING_LINES);
	require(!warnings || warnings[strlen(warnings) - 1] != '\n');

	forget_error();
	require(refused(diagnostics_fail("f.c", output)));
	require(count_lines(spinet_error()) <= MOST_ERROR_LINES);
	require(output[0] == '\0' || strcmp(spinet_error_log(), output) == 0);
	return 0;
}
