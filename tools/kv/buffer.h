/* Bytes that grow at the end. After a failure to grow they stay as they are, and say so. */
#ifndef SPINET_KV_BUFFER_H
#define SPINET_KV_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

struct buffer {
	char *bytes;
	size_t length;
	size_t capacity;
	bool has_failed;
};

/* Room for `size` more bytes and a zero, or NULL. The caller adds what it has used to `length`. */
char *buffer_room(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_print(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Removes the first bytes. */
void buffer_drop(struct buffer *buffer, size_t length);

void buffer_empty(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
