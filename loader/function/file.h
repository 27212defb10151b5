/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whole files, in and out. */
#ifndef SPINET_FUNCTION_FILE_H
#define SPINET_FUNCTION_FILE_H

#include <stddef.h>

/* No source or object of a function that the kernel would take comes near this. */
#define FUNCTION_FILE_LIMIT (32U << 20)

/* Reads a regular file into memory that the caller frees. A NUL follows the last byte. */
int file_read_whole(const char *path, char **bytes, size_t *size);

/* The file appears under `path` only when it is whole. A device or a pipe is written in place. */
int file_replace(const char *path, const void *bytes, size_t size);

#endif
