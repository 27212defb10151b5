/* tests/fuzz/handlers/kinds.c, compiled. */
#ifndef SPINET_TESTS_FUZZ_KINDS_H
#define SPINET_TESTS_FUZZ_KINDS_H

#include "function/private.h"

DEFINE_CLEANUP(struct spinet_function *, spinet_function_close)
#define AUTO_OPENED AUTO(spinet_function_close)

/* Its name is "kinds.c". */
struct spinet_function *open_kinds(void);

#endif
