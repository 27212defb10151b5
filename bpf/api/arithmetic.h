/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls behind <spinet/handler/float.h>. */
#ifndef SPINET_BPF_API_ARITHMETIC_H
#define SPINET_BPF_API_ARITHMETIC_H

#include "access.h"
#include "ieee.h"

INLINE uint64_t calculate(const enum format format, uint32_t operation, uint64_t a, uint64_t b)
{
	switch (operation) {
	case SPIN_IEEE_SUBTRACT:
		b = subtrahend(format, b);
		__attribute__((fallthrough));
	case SPIN_IEEE_ADD:
		return ieee_add(format, a, b);
	case SPIN_IEEE_MULTIPLY:
		return ieee_multiply(format, a, b);
	case SPIN_IEEE_DIVIDE:
		return ieee_divide(format, a, b);
	case SPIN_IEEE_MIN:
		return ieee_extreme(format, a, b, 0);
	case SPIN_IEEE_MAX:
		return ieee_extreme(format, a, b, UINT64_MAX);
	case SPIN_IEEE_COMPARE:
		return ieee_compare(format, a, b);
	case SPIN_IEEE_FROM_INT:
		return ieee_from_int(format, a);
	case SPIN_IEEE_FROM_UINT:
		return ieee_from_uint(format, a);
	case SPIN_IEEE_TO_INT:
		return ieee_to_int(format, a);
	case SPIN_IEEE_TO_UINT:
		return ieee_to_uint(format, a);
	case SPIN_IEEE_TO_OTHER_WIDTH:
		return ieee_convert(format, format == BINARY64 ? BINARY32 : BINARY64, a);
	default:
		violation(this_run(), VIOLATION_ARITHMETIC);
		return 0;
	}
}

API uint64_t spin_call_binary32(struct xdp_md *frame SPIN_UNUSED, uint32_t operation, uint64_t a,
				uint64_t b)
{
	return calculate(BINARY32, operation, a, b);
}

API uint64_t spin_call_binary64(struct xdp_md *frame SPIN_UNUSED, uint32_t operation, uint64_t a,
				uint64_t b)
{
	return calculate(BINARY64, operation, a, b);
}

#endif
