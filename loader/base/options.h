/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Options structures begin with their size, so a caller may be older or newer than the library. */
#ifndef SPINET_BASE_OPTIONS_H
#define SPINET_BASE_OPTIONS_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

/* Copies the caller's options, or NULL, into the library's. A field that it lacks is zero. */
#define options_copy(own, given) options_copy_bytes((own), sizeof(*(own)), (given))

static inline int options_copy_bytes(void *own, size_t own_size, const void *given)
{
	const size_t size = given ? *(const size_t *)given : 0;

	memset(own, 0, own_size);
	if (!given)
		return 0;
	if (size < sizeof(size))
		return spinet_fail(EINVAL, "the options' size is not set; use SPINET_OPTIONS()");
	for (size_t i = own_size; i < size; i++) {
		if (((const uint8_t *)given)[i])
			return spinet_fail(EINVAL,
					   "an option is set that this library does not know");
	}
	memcpy(own, given, size < own_size ? size : own_size);
	return 0;
}

#endif
