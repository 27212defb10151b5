/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/text.h"

#include <stdarg.h>
#include <stdio.h>

#define LONGEST_SOURCE_LINE 160

void text_append(struct text *text, const char *format, ...)
{
	char *end = text->bytes + text->length;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(end, sizeof(text->bytes) - text->length, format, arguments);
	va_end(arguments);
	text->length += strlen(end);
}

void text_append_source(struct text *text, const char *source)
{
	const char *start = source + strspn(source, " \t");
	const size_t length = strcspn(start, "\r\n");

	if (length == 0)
		return;
	text_append(text, "\n    ");
	for (size_t i = 0; i < length && i < LONGEST_SOURCE_LINE; i++)
		text_append(text, "%c", (unsigned char)start[i] < ' ' ? ' ' : start[i]);
	if (length > LONGEST_SOURCE_LINE)
		text_append(text, "...");
}
