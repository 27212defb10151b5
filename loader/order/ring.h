/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A window on a stream of records: byte N of the stream is at N % size. */
#ifndef SPINET_ORDER_RING_H
#define SPINET_ORDER_RING_H

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

struct byte_ring {
	uint8_t *bytes;
	uint64_t size;
};

/* Its `length` bytes follow it, and the next record follows them. */
struct record {
	uint32_t length;
	uint16_t kind; /* an enum spinet_ordered_kind */
	uint16_t rank;
};

static inline void ring_put(const struct byte_ring *ring, uint64_t position, const void *bytes,
			    uint64_t length)
{
	const uint64_t offset = position % ring->size;
	const uint64_t first = MIN(length, ring->size - offset);

	if (first)
		memcpy(ring->bytes + offset, bytes, first);
	if (first < length)
		memcpy(ring->bytes, (const uint8_t *)bytes + first, length - first);
}

static inline void ring_get(const struct byte_ring *ring, uint64_t position, void *bytes,
			    uint64_t length)
{
	const uint64_t offset = position % ring->size;
	const uint64_t first = MIN(length, ring->size - offset);

	memcpy(bytes, ring->bytes + offset, first);
	if (first < length)
		memcpy((uint8_t *)bytes + first, ring->bytes, length - first);
}

static inline struct record ring_record(const struct byte_ring *ring, uint64_t position)
{
	struct record record;

	ring_get(ring, position, &record, sizeof(record));
	return record;
}

/* Returns the position after it. */
static inline uint64_t ring_put_record(const struct byte_ring *ring, uint64_t position,
				       const struct record *record, const void *bytes)
{
	ring_put(ring, position, record, sizeof(*record));
	ring_put(ring, position + sizeof(*record), bytes, record->length);
	return position + sizeof(*record) + record->length;
}

#endif
