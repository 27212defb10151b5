/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Watching the node of the calling thread's network namespace while it works. A tracer never holds
 * up a packet: what it is too slow for is lost, and counted. It ends with its process.
 */
#ifndef SPINET_TRACE_H
#define SPINET_TRACE_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_TRACE_MIN_BUFFER (64ULL << 10)
#define SPINET_TRACE_MAX_BUFFER (256ULL << 20)

struct spinet_tracer;

struct spinet_tracer_options {
	size_t size;
	uint64_t buffer; /* bytes, a power of two; default: 32 MiB with packets, else 8 MiB */
	bool lines;   /* of spin_trace(), and violations; those that the node has kept come first */
	bool runs;    /* of handlers */
	bool packets; /* they hold keys, so only the node's owner may ask */
	bool times;   /* no records: `timed_runs` and `timed_ns` in the node's status grow */
	uint8_t padding[4];
};

enum spinet_trace_kind {
	SPINET_TRACE_LINE = 1,
	SPINET_TRACE_RUN = 2,
	SPINET_TRACE_PACKET = 3,
};

/* The library owns it, and later releases may add members. Those of other kinds are zero. */
struct spinet_trace_record {
	uint32_t kind;
	uint64_t time_ns;	/* on CLOCK_MONOTONIC; of a run's end */
	const char *attachment; /* of a line or a run; or the name of a library function */

	/* A line. */
	const char *text;
	bool earlier; /* than the tracer */

	/* A run. */
	const char *handler;  /* "header", "payload", "completion", or "datagram" for all three */
	const char *endpoint; /* empty for a datagram */
	const char *peer;
	uint32_t sequence; /* of the message on its connection */
	uint64_t tag;
	uint64_t offset;
	uint64_t length; /* of the segment for a payload handler, else of the message or packet */
	uint64_t duration_ns;
	int32_t verdict; /* an enum spin_verdict */
	uint32_t status; /* an enum spinet_status, if the runtime failed the run */
	bool over_budget;

	/* A packet: an Ethernet frame, of which `captured` bytes are here. */
	const void *frame;
	uint32_t captured;
	uint32_t ifindex; /* 0 within the node */
	bool outgoing;
};

/* Starts a tracer, or ends it. Needs root or the admin group. -EBUSY: the node has too many. */
int spinet_tracer_open(const struct spinet_tracer_options *options, struct spinet_tracer **tracer);
void spinet_tracer_close(struct spinet_tracer *tracer);

/*
 * Returns 1 with the next record, which holds until the next call; or 0 at the timeout, or if the
 * tracer is stopped and has no more. -EINTR: a signal handler ran. -ENOTCONN, after the last
 * record: the node has been unloaded.
 */
int spinet_tracer_next(struct spinet_tracer *tracer, const struct spinet_trace_record **record,
		       int64_t timeout_ns);

/* Has the node add no more records. Those in the buffer can still be read. */
int spinet_tracer_stop(struct spinet_tracer *tracer);

/* Records that found the buffer full: before the last one read or, once it is stopped, ever. */
uint64_t spinet_tracer_lost(const struct spinet_tracer *tracer);

#ifdef __cplusplus
}
#endif

#endif
