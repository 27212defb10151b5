/* What a user would type. Scripts are the tests' own text. */
#ifndef SPINET_TESTS_SHELL_H
#define SPINET_TESTS_SHELL_H

#include "support/command.h"

/* Every command of it must succeed. Gives what it printed. */
static inline const char *shell(const char *script)
{
	return run_ok(NO_HOST, "bash", "-euo", "pipefail", "-c", script);
}

#endif
