/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "run/wire.h"

#include <linux/if_ether.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <internal/setup.h>

struct wire_frame *wire_make_frame(const void *bytes, uint32_t length, uint32_t ifindex)
{
	struct wire_frame *made = calloc(1, sizeof(*made));

	if (!made)
		return NULL;
	memcpy(made->bytes, bytes, length);
	made->frame = (struct frame){ made->bytes, length, WIRE_FRAME_SIZE, ifindex, true };
	return made;
}

bool wire_read_packet(const struct frame *frame, struct packet_view *packet)
{
	const uint32_t headers = ETH_HLEN + segment_overhead(true);
	struct ethhdr ethernet;

	if (frame->ifindex != BELL_IFINDEX || frame->length < headers)
		return false;
	memcpy(&ethernet, frame->bytes, sizeof(ethernet));
	memcpy(&packet->header, frame->bytes + headers - sizeof(packet->header),
	       sizeof(packet->header));

	const uint32_t start = MIN(headers + packet->header.envelope.data_length, frame->length);

	packet->payload = frame->bytes + start;
	packet->payload_length = packet->header.kind == WIRE_SEGMENT ? frame->length - start : 0;
	return ethernet.h_proto == htons(ETH_P_IP);
}

static void append(struct frame_list *list, struct wire_frame *frame)
{
	frame->next = NULL;
	*(list->head ? &list->tail->next : &list->head) = frame;
	list->tail = frame;
	list->count++;
}

static void prepend(struct frame_list *list, struct wire_frame *frame)
{
	if (!list->head)
		list->tail = frame;
	frame->next = list->head;
	list->head = frame;
	list->count++;
}

static struct wire_frame *take_first(struct frame_list *list)
{
	struct wire_frame *frame = list->head;

	if (frame) {
		list->head = frame->next;
		list->count--;
	}
	return frame;
}

/* A linear congruential generator, whose high bits are its good ones. */
static size_t random_below(struct wire *wire, size_t bound)
{
	wire->random = wire->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (size_t)(((wire->random >> 32) * bound) >> 32);
}

/* Any order but the one that they came in, so that even two segments are out of order. */
static void shuffle(struct wire *wire)
{
	struct wire_frame *frames[WIRE_SPAN];
	const size_t count = MIN(wire->held.count, WIRE_SPAN);
	bool has_moved = false;

	for (size_t i = 0; i < count; i++)
		frames[i] = take_first(&wire->held);
	while (count > 1 && !has_moved) {
		for (size_t i = count - 1; i > 0; i--) {
			const size_t other = random_below(wire, i + 1);
			struct wire_frame *frame = frames[other];

			frames[other] = frames[i];
			frames[i] = frame;
			has_moved |= other != i;
		}
	}
	for (size_t i = 0; i < count; i++)
		append(&wire->shuffled, frames[i]);
}

void wire_put(struct wire *wire, struct wire_frame *frame)
{
	struct packet_view packet;
	const bool is_packet = wire->receiver && wire_read_packet(&frame->frame, &packet);
	const struct wire_header *header = &packet.header;

	if (is_packet && header->kind == WIRE_SEGMENT && header->connection == wire->receiver)
		append(&wire->held, frame);
	else if (is_packet && header->kind == WIRE_REPORT && header->connection == wire->sender)
		prepend(&wire->reports, frame);
	else
		append(&wire->ready, frame);
}

struct wire_frame *wire_take(struct wire *wire)
{
	if (wire->ready.head)
		return take_first(&wire->ready);
	if (!wire->shuffled.head && !wire->reports.head)
		shuffle(wire);
	return take_first(wire->shuffled.head ? &wire->shuffled : &wire->reports);
}

void wire_clear(struct wire *wire)
{
	for (struct wire_frame *frame; (frame = wire_take(wire));)
		free(frame);
}
