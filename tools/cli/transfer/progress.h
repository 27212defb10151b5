/* A line that shows how far a transfer is, if standard error is a terminal. */
#ifndef SPINET_CLI_TRANSFER_PROGRESS_H
#define SPINET_CLI_TRANSFER_PROGRESS_H

#include <stdint.h>

struct progress {
	double began; /* 0 until the first update */
	double drawn;
	uint64_t first_bytes;
};

/* The cursor stays at the line's start, so that an error message takes its place. */
void progress_update(struct progress *progress, uint64_t bytes, uint64_t length);

/* Replaces the line by one such as "sent 300.0 MiB in 0.21 s". */
void progress_finish(const char *verb, uint64_t length, double seconds);

/* For a terminal: shows that the command is alive, unless there is a share to be seen. */
void progress_wait(const struct progress *progress, double seconds);

#endif
