/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A node that lives in one thread, with no service and no interface. A sender's endpoint is
 * connected to the function's. Whatever a handler sends, to any address, is consumed within the
 * node. Time is virtual, so a run can be repeated, and a breakpoint is no timeout.
 */
#ifndef SPINET_RUN_NODE_H
#define SPINET_RUN_NODE_H

#include "run/wire.h"

/* An endpoint's application has the heap of the same number. */
enum run_endpoint {
	ENDPOINT_NODE,
	ENDPOINT_SENDER,
	ENDPOINT_FUNCTION,
	ENDPOINT_ELSEWHERE, /* stands for every other address, and has no application */
};

enum run_slot {
	SLOT_FUNCTION = 1,
	SLOT_UNPACK,
	SLOT_CONSUMER,
};

/* Connections come in pairs: the function's end has an odd handle, and the far end the next. */
#define RECEIVING_END 1U
#define SENDING_END   2U

struct run_heap {
	uint8_t *memory;
	uint64_t size;
};

struct run_node {
	struct node_state *state;
	struct runtime *runtime;
	struct run_heap heaps[ENDPOINT_ELSEWHERE];
	struct wire wire;
	uint64_t now_ns;
	uint16_t segment;
	uint32_t next_to_open; /* handles; from this one to the next are spares */
	uint32_t next_spare;
};

/* The thread has a guard. Call run_node_close() after a failure too. */
int run_node_open(struct run_node *node, uint16_t segment);
void run_node_close(struct run_node *node);

/* `size` bytes of zeros, which begin at the address CHUNK_SIZE. Only what is touched is used. */
int run_node_add_heap(struct run_node *node, enum run_endpoint endpoint, uint64_t size);
struct queues *run_node_queues(const struct run_node *node, enum run_endpoint endpoint);

int run_node_load(struct run_node *node, enum run_slot slot,
		  const struct native_function *function);
int run_node_command(struct run_node *node, enum run_endpoint endpoint,
		     const struct command *command);

/* Takes a frame from the wire, has the runtime work on it, and puts back what comes of it. */
int run_node_deliver(struct run_node *node, struct wire_frame *frame);

/* For an empty wire: moves the clock to the next deadline, and rings for a tick. */
int run_node_tick(struct run_node *node);

#endif
