/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The socket engine runs unverified code, so a length is checked, and a record read from a copy. */
#include "node/ring_reader.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "internal/trace_ring.h"

static size_t page_size(void)
{
	return (size_t)getpagesize();
}

int ring_reader_open(struct ring_reader *reader, int fd, uint64_t size)
{
	void *position = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *memory =
		mmap(NULL, page_size() + 2 * size, PROT_READ, MAP_SHARED, fd, (off_t)page_size());

	*reader = (struct ring_reader){ position == MAP_FAILED ? NULL : position,
					memory == MAP_FAILED ? NULL : memory, size };
	return reader->position && reader->memory ?
		       0 :
		       spinet_fail_errno("cannot map the trace buffer");
}

void ring_reader_close(const struct ring_reader *reader)
{
	if (reader->position)
		munmap(reader->position, page_size());
	if (reader->memory)
		munmap((void *)reader->memory, page_size() + 2 * reader->size);
}

int ring_reader_take(const struct ring_reader *reader, void *to, size_t room)
{
	if (!reader->memory)
		return 0;

	const uint64_t end = __atomic_load_n((const uint64_t *)reader->memory, __ATOMIC_ACQUIRE);

	for (uint64_t at = *reader->position; at != end;) {
		const uint8_t *header = reader->memory + page_size() + (at & (reader->size - 8));
		const uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
		const uint32_t length = word & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
		const bool is_discarded = word != length;

		if (word & (uint32_t)BPF_RINGBUF_BUSY_BIT)
			break;
		if (end - at > reader->size || trace_ring_stride(length) > end - at ||
		    (!is_discarded && (length == 0 || length > room)))
			return spinet_fail(EPROTO, "the trace buffer is damaged");
		if (!is_discarded)
			memcpy(to, header + BPF_RINGBUF_HDR_SZ, length);
		at += trace_ring_stride(length);
		__atomic_store_n(reader->position, at, __ATOMIC_RELEASE);
		if (!is_discarded)
			return (int)length;
	}
	return 0;
}
