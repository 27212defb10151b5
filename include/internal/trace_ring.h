/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A tracer's ring in plain shared memory, laid out as the kernel's BPF ring buffer is, so that one
 * reader serves every engine: a page with the reader's position, a page with the writer's, and the
 * records, each after a header of 8 bytes.
 *
 * The kernel maps its records twice in a row, so that one may cross the end. Here a record that is
 * marked as discarded fills the end instead, and the second half of the file stays a hole.
 */
#ifndef SPINET_INTERNAL_TRACE_RING_H
#define SPINET_INTERNAL_TRACE_RING_H

#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

/* It has one writer, which trusts nothing that the reader can change. */
struct trace_ring {
	uint8_t *memory; /* NULL while there is none */
	uint64_t page;
	uint64_t size; /* of the records: a power of two */
	uint64_t written;
};

static inline uint64_t trace_ring_file_size(uint64_t size)
{
	return 2 * (uint64_t)getpagesize() + 2 * size;
}

/* What a record of this length takes. */
static inline uint64_t trace_ring_stride(uint64_t length)
{
	return (BPF_RINGBUF_HDR_SZ + length + 7) / 8 * 8;
}

static inline void *trace_ring_append(struct trace_ring *ring, uint32_t length, uint32_t flags)
{
	uint8_t *header = ring->memory + 2 * ring->page + (ring->written & (ring->size - 1));

	*(uint32_t *)(void *)header = length | flags;
	ring->written += trace_ring_stride(length);
	return header + BPF_RINGBUF_HDR_SZ;
}

/* NULL if it is full. */
static inline void *trace_ring_reserve(struct trace_ring *ring, uint32_t length)
{
	if (!ring->memory)
		return NULL;

	const uint64_t read = __atomic_load_n((uint64_t *)(void *)ring->memory, __ATOMIC_ACQUIRE);
	const uint64_t to_end = ring->size - (ring->written & (ring->size - 1));
	const uint64_t filler = trace_ring_stride(length) > to_end ? to_end : 0;

	if (ring->written + filler + trace_ring_stride(length) - read > ring->size)
		return NULL;
	if (filler)
		trace_ring_append(ring, (uint32_t)filler - BPF_RINGBUF_HDR_SZ,
				  BPF_RINGBUF_DISCARD_BIT);
	return trace_ring_append(ring, length, 0);
}

static inline void trace_ring_submit(const struct trace_ring *ring)
{
	__atomic_store_n((uint64_t *)(void *)(ring->memory + ring->page), ring->written,
			 __ATOMIC_RELEASE);
}

#endif
