/* What tests ask of these functions, as header data. */
#ifndef SPINET_TESTS_HANDLERS_REQUESTS_H
#define SPINET_TESTS_HANDLERS_REQUESTS_H

#include <spinet/atomic.h>
#include <spinet/handler/types.h>

/* For verdicts.c. */
struct verdict_request {
	int32_t header;
	int32_t payload; /* for the segment at `offset`; the others are deposited */
	int32_t completion;
	uint32_t matches; /* calls spin_match() with `tag`, and gives `header` only if it fails */
	uint64_t offset;
	uint64_t tag;
};

enum memory_action {
	COPY_OUT,
	COPY_IN,
	COPY_NOTHING,
	COPY_PAST_SEGMENT,
	READ_OBJECT,  /* from the region to the receive */
	WRITE_OBJECT, /* from the receive to the region */
	SCATTER,
	GATHER,
	ATOMIC,
	REGION_SIZE,
	LOOP_TOO_LONG,
};

/* For memory.c. */
struct memory_request {
	uint32_t action;
	uint32_t region;
	uint64_t offset;
	uint64_t block;
	int64_t stride;
	struct spinet_atomic atomic;
};

enum send_action {
	SEND,
	SEND_TWICE, /* which is more than it declares */
	SEND_AT_COMPLETION,
	FORWARD,
	PUT,
	GET,
};

/* For messenger.c. */
struct send_request {
	uint32_t action;
	uint32_t elsewhere; /* to `to`, not to the sender */
	uint64_t tag;
	struct spin_address to;
	struct spin_transfer transfer;
};

/* For wild.c. */
enum wild_tag {
	TAG_CRASHES = 8,
	TAG_SPINS = 9,
};

#endif
