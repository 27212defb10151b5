#include "kv/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_PRINT 512

char *buffer_room(struct buffer *buffer, size_t size)
{
	const size_t needed = buffer->length + size + 1;

	if (needed > buffer->capacity && !buffer->has_failed) {
		const size_t capacity = MAX(needed, 2 * buffer->capacity);
		char *bytes = realloc(buffer->bytes, capacity);

		if (bytes)
			*buffer = (struct buffer){ bytes, buffer->length, capacity, false };
		buffer->has_failed = !bytes;
	}
	return buffer->has_failed ? NULL : buffer->bytes + buffer->length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	char *room = buffer_room(buffer, length);

	if (!room || !length)
		return;
	memcpy(room, bytes, length);
	buffer->length += length;
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
	char *room = buffer_room(buffer, LONGEST_PRINT);
	va_list arguments;

	if (!room)
		return;
	va_start(arguments, format);

	const size_t length = (size_t)vsnprintf(room, LONGEST_PRINT + 1, format, arguments);

	va_end(arguments);
	buffer->length += MIN(length, LONGEST_PRINT);
}

void buffer_drop(struct buffer *buffer, size_t length)
{
	buffer->length -= length;
	if (length)
		memmove(buffer->bytes, buffer->bytes + length, buffer->length);
}

void buffer_empty(struct buffer *buffer)
{
	buffer->length = 0;
	buffer->has_failed = false;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){};
}
