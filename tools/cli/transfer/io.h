/* Reads and writes that go on to their end, or to the deadline. Both leave the cause in errno. */
#ifndef SPINET_CLI_TRANSFER_IO_H
#define SPINET_CLI_TRANSFER_IO_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the bytes read, which are fewer only at the end of the file, or -1. */
int64_t read_fully(int fd, void *data, uint64_t length);

bool write_fully(int fd, const void *data, uint64_t length);

#endif
