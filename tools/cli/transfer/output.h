/*
 * The file that `recv` writes. It appears under its name only when it is whole, and nothing is left
 * if the command fails or is ended by a signal. Each call prints its own error, and returns the
 * exit status. A process has one output at a time.
 */
#ifndef SPINET_CLI_TRANSFER_OUTPUT_H
#define SPINET_CLI_TRANSFER_OUTPUT_H

#include <stdint.h>

struct output {
	const char *name; /* for messages */
	int fd;
	char *target; /* NULL for a device, a FIFO or standard output, which are written in place */
	char *folder;
};

/* "-" is standard output. */
int output_open(struct output *output, const char *path);

/* Finds a full disk early, where the file system can tell. */
int output_reserve(const struct output *output, uint64_t length);

int output_write(const struct output *output, const void *data, uint64_t length);
int output_publish(struct output *output);

/* For AUTO(output), on a variable that began with an fd of -1. */
void cleanup_output(const struct output *output);

#endif
