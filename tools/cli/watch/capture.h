/* A capture file, in the pcapng format: it can say each packet's interface and direction. */
#ifndef SPINET_CLI_WATCH_CAPTURE_H
#define SPINET_CLI_WATCH_CAPTURE_H

#include <stdio.h>

#include <spinet/trace.h>

#define CAPTURE_INTERFACES 256

struct capture {
	const char *name; /* for messages */
	FILE *file;
	uint64_t epoch_ns; /* the wall clock less the monotonic one */
	uint64_t lost;
	uint32_t interface_count;
	uint32_t ifindices[CAPTURE_INTERFACES];
};

/*
 * "-" is standard output. Only its owner can read a file that this makes, as packets hold keys.
 * Both print their own error, and return the exit status.
 */
int capture_open(struct capture *capture, const char *path);
int capture_flush(const struct capture *capture);

/* `lost` counts all that are missing before it. A failure shows at the next flush. */
void capture_add(struct capture *capture, const struct spinet_trace_record *packet, uint64_t lost);

/* For AUTO(capture). */
void cleanup_capture(const struct capture *capture);

#endif
