/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Errors and options, for all of libspinet. */
#ifndef SPINET_BASE_H
#define SPINET_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <spinet/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Declares `name`, a struct `type`, with its size set and the given fields. */
#define SPINET_OPTIONS(type, name, ...) \
	struct type name = { .size = sizeof(struct type), __VA_ARGS__ }

/* Why this thread's last failed call failed. It may have several lines, and ends with none. */
const char *spinet_error(void);

/* The compiler's or the verifier's whole log behind that failure, or NULL. */
const char *spinet_error_log(void);

/* An enum spinet_status in words. */
const char *spinet_status_text(uint32_t status);

#ifdef __cplusplus
}
#endif

#endif
