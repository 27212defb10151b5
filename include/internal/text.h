/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Text as editors save it. */
#ifndef SPINET_INTERNAL_TEXT_H
#define SPINET_INTERNAL_TEXT_H

#include <string.h>

/* That of UTF-8, or 0. `text` has three bytes, or ends with a NUL. */
static inline size_t byte_order_mark_size(const char *text)
{
	return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

#endif
