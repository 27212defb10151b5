/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frames on their way within one node, and the order in which they arrive. None is lost. */
#ifndef SPINET_RUN_WIRE_H
#define SPINET_RUN_WIRE_H

#include <stddef.h>

#include <internal/runtime.h>

#define WIRE_FRAME_SIZE 4096U

struct wire_frame {
	struct wire_frame *next;
	struct frame frame;
	uint8_t bytes[WIRE_FRAME_SIZE];
};

struct frame_list {
	struct wire_frame *head;
	struct wire_frame *tail;
	size_t count;
};

/*
 * To shuffle, the segments for one connection are held until nothing else moves, and then let go in
 * a random order. Their reports follow from the newest back, so the sender sees no gap to mend.
 */
struct wire {
	uint32_t receiver; /* the handles of that connection's ends; 0 for no shuffling */
	uint32_t sender;
	uint64_t random;
	struct frame_list ready;
	struct frame_list held;
	struct frame_list shuffled;
	struct frame_list reports;
};

/* A copy of `bytes` that arrives on `ifindex`. The caller frees it, or gives it to the wire. */
struct wire_frame *wire_make_frame(const void *bytes, uint32_t length, uint32_t ifindex);

void wire_put(struct wire *wire, struct wire_frame *frame);
struct wire_frame *wire_take(struct wire *wire); /* NULL if it is empty */
void wire_clear(struct wire *wire);

struct packet_view {
	struct wire_header header;
	const uint8_t *payload;
	uint32_t payload_length;
};

/* False for a frame that is no packet: a bell or a blank. */
bool wire_read_packet(const struct frame *frame, struct packet_view *packet);

#endif
