/* Files of pattern bytes, seeded by their size, and moving them with `send` and `recv`. */
#ifndef SPINET_TESTS_FILES_H
#define SPINET_TESTS_FILES_H

#include "support/command.h"

/* Gives its name. */
const char *make_file(uint64_t size);

/* The file is what make_file() makes. It is removed, since the folder is in memory. */
void assert_arrived(const char *path, uint64_t size);

/* The file is that, received with "hvector(blocks, block, stride, byte)". */
void assert_unpacked(const char *path, uint64_t blocks, uint64_t block, uint64_t stride);

void write_text(const char *path, const char *text);
bool file_exists(const char *path);

/* A folder that does not exist has none. */
size_t count_entries(const char *folder);

/* Starts `recv` on the default endpoint, and waits until its receive is posted. */
struct command *start_receiver(uint32_t host, const char *path);

/* From one host to another, which the sender knows as `address`. */
void assert_file_travels(uint32_t from, uint32_t to, const char *address, uint64_t size);

#endif
