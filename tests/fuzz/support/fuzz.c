#include "fuzz/support/fuzz.h"

#include <sanitizer/common_interface_defs.h>

#include <spinet/base.h>

#include "base/error.h"

#define LARGEST_ERRNO 4095

void fuzz_fail(const char *file, int line, const char *property)
{
	char summary[8192];

	snprintf(summary, sizeof(summary), "%s:%d: this does not hold: %s\nThe last error: %s",
		 file, line, property, spinet_error());
	/* Standard error is closed, but the sanitizers have a copy. */
	__sanitizer_report_error_summary(summary);
	abort();
}

char *fuzz_text(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	require(text);
	return text;
}

void forget_error(void)
{
	spinet_fail(EINVAL, "%s", "");
	spinet_keep_log(NULL);
}

bool refused(int result)
{
	const char *text = spinet_error();

	if (result >= 0)
		return false;
	require(result >= -LARGEST_ERRNO);
	require(text[0] != '\0');
	require(text[strlen(text) - 1] != '\n');
	return true;
}
