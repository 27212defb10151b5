/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A node that lives in one thread, with no service and no interface. A sender's endpoint is
 * connected to the function's. Whatever a handler sends, to any address, is consumed within the
 * node. Time is virtual, so a run can be repeated, and a breakpoint is no timeout.
 */
#ifndef SPINET_RUN_NODE_H
#define SPINET_RUN_NODE_H

#include <spinet/function.h>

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

#define USUAL_MTU 1500

struct run_heap {
	uint8_t *memory;
	uint64_t size;
};

struct run_node;

/* What runs the runtime. */
struct run_engine {
	uint32_t bell_ifindex; /* as the runtime sees it */
	/* Maps a `state` of zeros, and loads SLOT_CONSUMER. close() follows a failure too. */
	int (*open)(struct run_node *node);
	void (*close)(struct run_node *node);
	/* A mapping of zeros, or NULL with errno set. */
	void *(*add_heap)(struct run_node *node, uint32_t heap, uint64_t size);
	int (*put)(struct run_node *node, enum node_map map, const void *key, const void *value);
	/* Sets the node's `frame_ns`, if it `is_timed`. */
	int (*run)(struct run_node *node, struct frame *frame, struct outcome *outcome);
};

/* process.c: bpf/, compiled for the process. The thread has a guard. */
extern const struct run_engine run_in_process;
int run_process_load(struct run_node *node, enum run_slot slot,
		     const struct process_function *function);

/* kernel.c: the programs of XDP, attached to nothing. It needs root. */
extern const struct run_engine run_in_kernel;
int run_kernel_load(struct run_node *node, enum run_slot slot,
		    const struct spinet_function *function);

struct run_node {
	const struct run_engine *engine;
	struct runtime *runtime;   /* the process's */
	struct run_kernel *kernel; /* or the kernel's */
	bool is_timed;		   /* the runtime's clock is real, though the node's is not */
	uint64_t frame_ns;	   /* that the last frame took */
	struct node_state *state;
	struct run_heap heaps[ENDPOINT_ELSEWHERE];
	struct wire wire;
	uint64_t now_ns;
	uint16_t segment;
	uint32_t next_to_open; /* handles; from this one to the next are spares */
	uint32_t next_spare;
};

/* Call run_node_close() after a failure too. */
int run_node_open(struct run_node *node, const struct run_engine *engine, uint16_t segment);
void run_node_close(struct run_node *node);

/* `size` bytes of zeros, which begin at the address CHUNK_SIZE. Only what is touched is used. */
int run_node_add_heap(struct run_node *node, enum run_endpoint endpoint, uint64_t size);
struct queues *run_node_queues(const struct run_node *node, enum run_endpoint endpoint);

int run_node_command(struct run_node *node, enum run_endpoint endpoint,
		     const struct command *command);

/* Takes a frame from the wire, has the runtime work on it, and puts back what comes of it. */
int run_node_deliver(struct run_node *node, struct wire_frame *frame);

/* For an empty wire: moves the clock to the next deadline, and rings for a tick. */
int run_node_tick(struct run_node *node);

#endif
