/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Errors, options and timeouts, for all of libspinet. */
#ifndef SPINET_BASE_H
#define SPINET_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <spinet/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Declares `name`, a struct `type`, with its size set and the given fields: in C++20, in order. */
#ifdef __cplusplus
/* clang-format off */
#define SPINET_OPTIONS(type, name, ...)                                    \
	_Pragma("GCC diagnostic push")                                     \
	_Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"") \
	struct type name = { .size = sizeof(struct type), __VA_ARGS__ };   \
	_Pragma("GCC diagnostic pop")                                      \
	static_assert(true, "")
/* clang-format on */
#else
#define SPINET_OPTIONS(type, name, ...) \
	struct type name = { .size = sizeof(struct type), __VA_ARGS__ }
#endif

/* A timeout that never passes. Any negative one is taken as this. */
#define SPINET_FOREVER ((int64_t)-1)

/* The release of the library that the program runs with, such as "0.1.0". */
const char *spinet_version(void);

/*
 * Why this thread's last call failed; as with errno, one that succeeds may change it too. It may
 * have several lines, and ends with no newline.
 */
const char *spinet_error(void);

/* The compiler's or the verifier's whole log behind that failure, or NULL. */
const char *spinet_error_log(void);

/* An enum spinet_status in words. A later release may add statuses, each of them a failure. */
const char *spinet_status_text(uint32_t status);

#ifdef __cplusplus
}
#endif

#endif
