/* The file that `send` reads. Each call prints its own error, and returns the exit status. */
#ifndef SPINET_CLI_TRANSFER_INPUT_H
#define SPINET_CLI_TRANSFER_INPUT_H

#include <stdint.h>

struct input {
	const char *name; /* for messages */
	int fd;
	uint64_t length;
};

/* "-" is standard input. A message begins with its length, so a pipe is first read to its end. */
int input_open(struct input *input, const char *path);

int input_read(const struct input *input, void *data, uint64_t length);

/* For AUTO(input), on a variable that began with an fd of -1. */
void cleanup_input(const struct input *input);

#endif
