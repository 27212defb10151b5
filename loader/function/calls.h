/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of abi.h: X(result, name after "spin_call_", (arguments), further parameters...). */
#ifndef SPINET_FUNCTION_CALLS_H
#define SPINET_FUNCTION_CALLS_H

/* clang-format off */
#define EACH_CALL(X)                                                                          \
	X(int, match, (frame, tag), uint64_t tag)                                             \
	X(uint64_t, region_size, (frame, region), uint32_t region)                            \
	X(int, copy_out, (frame, region, offset, from, length), uint32_t region,              \
	  uint64_t offset, uint32_t from, uint32_t length)                                    \
	X(int, copy_in, (frame, region, offset, to, length), uint32_t region,                 \
	  uint64_t offset, uint32_t to, uint32_t length)                                      \
	X(int, scatter, (frame, region), uint32_t region)                                     \
	X(int, gather, (frame, region), uint32_t region)                                      \
	X(int, scatter_list, (frame, region), uint32_t region)                                \
	X(int, gather_list, (frame, region), uint32_t region)                                 \
	X(int, read, (frame, region, offset, size), uint32_t region, uint64_t offset,         \
	  uint32_t size)                                                                      \
	X(int, write, (frame, region, offset, size), uint32_t region, uint64_t offset,        \
	  uint32_t size)                                                                      \
	X(int, fetch, (frame, region, offset, to, length), uint32_t region, uint64_t offset,  \
	  uint32_t to, uint32_t length)                                                       \
	X(int, place, (frame, region, offset, from, length), uint32_t region,                 \
	  uint64_t offset, uint32_t from, uint32_t length)                                    \
	X(uint64_t, atomic, (frame, region, offset), uint32_t region, uint64_t offset)        \
	X(int, send, (frame))                                                                 \
	X(int, count, (frame, counter, amount), uint32_t counter, uint64_t amount)            \
	X(int, event, (frame, tag, value), uint64_t tag, uint64_t value)                      \
	X(uint64_t, clock, (frame))                                                           \
	X(int, trace, (frame))                                                                \
	X(int, accumulate, (frame, region, offset, from, length), uint32_t region,            \
	  uint64_t offset, uint32_t from, uint32_t length)                                    \
	X(uint64_t, binary32, (frame, operation, a, b), uint32_t operation, uint64_t a,       \
	  uint64_t b)                                                                         \
	X(uint64_t, binary64, (frame, operation, a, b), uint32_t operation, uint64_t a,       \
	  uint64_t b)                                                                         \
	X(int, emit, (frame, source, from, length), uint32_t source, uint32_t from,           \
	  uint32_t length)                                                                    \
	X(int, fail, (frame, status), uint32_t status)                                        \
	X(int, has_parameters, (frame))                                                       \
	X(int, violation, (frame))
/* clang-format on */

#endif
