/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sanitizers' runtime, which instrumented handlers find in the process. */
#ifndef SPINET_RUN_SANITIZER_H
#define SPINET_RUN_SANITIZER_H

#include <stdbool.h>

bool sanitizer_is_present(void);

#endif
