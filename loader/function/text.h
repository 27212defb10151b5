/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Small helpers for building messages. */
#ifndef SPINET_FUNCTION_TEXT_H
#define SPINET_FUNCTION_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A message under construction. What does not fit is cut off. */
struct text {
	char bytes[3072];
	size_t length;
};

void text_append(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Appends a line of source code on a line of its own, indented and without control characters. */
void text_append_source(struct text *text, const char *source);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

#endif
