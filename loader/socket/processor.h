/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the guard needs of the registers that a signal saved. */
#ifndef SPINET_SOCKET_PROCESSOR_H
#define SPINET_SOCKET_PROCESSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* The address of the instruction at hand; 0 on a processor that this file does not know. */
uintptr_t processor_address(const ucontext_t *context);

/*
 * If that is an unsigned division that trapped, gives it BPF's result for a divisor of zero, steps
 * over it and returns true. The quotient is 0 and the remainder the dividend, as on arm64.
 */
bool processor_finish_division(ucontext_t *context);

#endif
