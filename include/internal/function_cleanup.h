/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* AUTO(spinet_function_close), for the library, the tools and the tests alike. */
#ifndef SPINET_INTERNAL_FUNCTION_CLEANUP_H
#define SPINET_INTERNAL_FUNCTION_CLEANUP_H

#include <spinet/function.h>

#include "internal/cleanup.h"

DEFINE_CLEANUP(struct spinet_function *, spinet_function_close)

#endif
