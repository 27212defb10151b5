/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the runtime tells a tracer. Each has a ring of its own, which exists only while it does. */
#ifndef SPINET_INTERNAL_TRACING_H
#define SPINET_INTERNAL_TRACING_H

#include <stdint.h>

#include <internal/state.h>

/* What a tracer asks for. All but the last are also the kinds of record. */
enum trace_kind {
	TRACE_LINES = 1,
	TRACE_RUNS = 2,
	TRACE_PACKETS = 4,
	TRACE_TIMES = 8, /* handlers are timed, and the meters grow */
};

#define TRACE_RECORDS (TRACE_LINES | TRACE_RUNS | TRACE_PACKETS)

/* In place of an enum handler_kind: all of a flow's handlers, which a datagram meets at once. */
#define HANDLERS_OF_DATAGRAM HANDLER_KINDS

struct traced_head {
	uint64_t time;
	uint64_t lost; /* records that have found the ring full, ever */
	uint64_t kind;
};

struct traced_line {
	struct traced_head head;
	char name[32];
	struct trace_record record;
};

struct traced_run {
	struct traced_head head;
	char name[32];
	char endpoint[32];
	struct spin_address peer;
	uint64_t tag;
	uint64_t offset;
	uint64_t length;
	uint64_t duration;
	uint32_t sequence;
	int32_t verdict;
	uint8_t handler;
	uint8_t status;
	uint8_t is_over_budget;
	uint8_t zero[5];
};

/* Its first `captured` bytes follow. */
struct traced_packet {
	struct traced_head head;
	uint32_t ifindex; /* 0 within the node */
	uint32_t length;
	uint32_t captured;
	uint32_t is_outgoing;
};

#define LARGEST_TRACED (sizeof(struct traced_packet) + SPIN_MAX_SEGMENT)

#endif
