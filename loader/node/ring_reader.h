/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reading a tracer's ring, whether it is the kernel's or that of internal/trace_ring.h. */
#ifndef SPINET_NODE_RING_READER_H
#define SPINET_NODE_RING_READER_H

#include <stddef.h>
#include <stdint.h>

/* All zeros is a ring that stays empty. */
struct ring_reader {
	uint64_t *position;
	const uint8_t *memory; /* from the page with the writer's position on */
	uint64_t size;
};

int ring_reader_open(struct ring_reader *reader, int fd, uint64_t size);
void ring_reader_close(const struct ring_reader *reader);

/* Moves the next record to `to`, and gives its length, or 0 for none. -EPROTO: it is no record. */
int ring_reader_take(const struct ring_reader *reader, void *to, size_t room);

#endif
