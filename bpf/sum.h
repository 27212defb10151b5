/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ones'-complement sum. Parts are added as they are, and the whole is folded once. */
#ifndef SPINET_BPF_SUM_H
#define SPINET_BPF_SUM_H

#include "frame.h"

/*
 * Sums whole words, and copies them if `copies`. BPF has no carry flag, so the upper halves are
 * summed apart, and give back the lost carries.
 */
INLINE uint64_t pass_words(const bool copies, void *to, const void *from, const uint32_t size)
{
	uint64_t whole = 0;
	uint64_t upper = 0;

#pragma unroll
	for (uint32_t i = 0; i < size / 8; i++) {
		const uint64_t word = ((const volatile word_t *)from)[i];

		if (copies)
			((volatile word_t *)to)[i] = word;
		whole += word;
		upper += word >> 32;
		/* Or all the loads come first, and spill. */
		OPAQUE(whole);
		OPAQUE(upper);
	}
	return whole - (upper << 32) + upper;
}

#define sum_words(bytes, size) pass_words(false, NULL, (bytes), (size))
#define COPY_AND_SUM(to, from) pass_words(true, &(to), &(from), WHOLE_WORDS(to))

INLINE uint64_t sum_piece(const void *bytes, const uint32_t size)
{
	if (size == 1)
		return *(const uint8_t *)bytes;
	if (size == 2)
		return *(const quarter_word_t *)bytes;
	return size == 4 ? *(const half_word_t *)bytes : sum_words(bytes, size);
}

#define SUM_BLOCK	256U
#define QUICK_SUM_BLOCK 1408U /* a segment at an MTU of 1,500 */

GLOBAL uint64_t sum_by_pieces(struct xdp_md *frame, uint32_t at, uint32_t length)
{
	uint64_t sum = 0;

#pragma nounroll
	for (uint32_t done = 0; done < SPIN_MAX_SEGMENT; done += SUM_BLOCK) {
		const void *bytes =
			done + SUM_BLOCK <= length ? frame_at(frame, at + done, SUM_BLOCK) : NULL;

		if (!bytes)
			break;
		sum += sum_words(bytes, SUM_BLOCK);
	}
#pragma unroll
	for (uint32_t size = SUM_BLOCK / 2; size; size /= 2) {
		if (length & size) {
			const void *bytes = frame_at(frame, at + (length & ~(2 * size - 1)), size);

			if (bytes)
				sum += sum_piece(bytes, size);
		}
	}
	return sum;
}

/* Of up to SPIN_MAX_SEGMENT bytes that are known to be in the frame. */
INLINE uint64_t frame_sum(struct xdp_md *frame, uint32_t at, uint32_t length)
{
	uint64_t sum = 0;

	if (frame_is_vouched(frame))
		return 0;
#pragma nounroll
	for (uint32_t turn = 0; turn < 2 && length >= QUICK_SUM_BLOCK; turn++) {
		const void *bytes = frame_at(frame, at, QUICK_SUM_BLOCK);
		const int64_t part = bytes ? quick_sum(bytes, QUICK_SUM_BLOCK) : -1;

		if (part < 0)
			break;
		sum += (uint64_t)part;
		at += QUICK_SUM_BLOCK;
		length -= QUICK_SUM_BLOCK;
	}
	return length ? sum + sum_by_pieces(frame, at, length) : sum;
}

/* What UDP takes from IP: the sum of both addresses, and more. */
INLINE uint64_t pseudo_header_sum(uint64_t addresses, const struct udp *udp)
{
	return addresses + NETWORK16(PROTOCOL_UDP) + udp->length;
}

#endif
