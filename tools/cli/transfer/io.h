/* What the commands that read or write files share. */
#ifndef SPINET_CLI_TRANSFER_IO_H
#define SPINET_CLI_TRANSFER_IO_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/*
 * These go on to their end, or to the deadline, and leave the cause of a failure in errno. The
 * first returns the bytes read, which are fewer only at the end of the file, or -1.
 */
int64_t read_fully(int fd, void *data, uint64_t length);

bool write_fully(int fd, const void *data, uint64_t length);

bool is_same_file(const struct stat *one, const struct stat *other);
bool is_standard_output(const struct stat *file);

#endif
