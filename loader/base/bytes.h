/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bytes in JSON, as Base64, and in files. */
#ifndef SPINET_BASE_BYTES_H
#define SPINET_BASE_BYTES_H

#include <internal/json.h>

/* NULL if memory is short. */
json_t *json_of_bytes(const void *bytes, size_t size);

/* For the caller to free; or NULL if that is not Base64. */
void *bytes_of_json(const json_t *text, size_t *size);

/* Returns 0, or -1 with errno set. */
int file_write_all(int fd, const void *bytes, size_t size);

/* A file in memory that holds these bytes, or -errno. */
int file_of_bytes(const void *bytes, size_t size);

/* The whole of such a file, followed by a NUL, for the caller to free; or NULL. */
char *bytes_of_file(int fd, size_t *size);

#endif
