/* tests/fuzz/handlers/kinds.c, compiled. */
#ifndef SPINET_TESTS_FUZZ_KINDS_H
#define SPINET_TESTS_FUZZ_KINDS_H

#include "function/private.h"

/* Its name is "kinds.c". */
struct spinet_function *open_kinds(void);

#endif
