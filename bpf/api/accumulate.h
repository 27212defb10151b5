/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The call that combines bytes of the segment into a region, a batch of pieces under each lock. */
#ifndef SPINET_BPF_API_ACCUMULATE_H
#define SPINET_BPF_API_ACCUMULATE_H

#include "../heap_lock.h"
#include "access.h"
#include "combine.h"

/* No call can be made under a lock, so the verifier follows a batch turn by turn. */
#define REALS_AT_ONCE 16U
#define WORD	      ((uint32_t)sizeof(word_t))
#define LINE	      (4 * WORD) /* integers, in one turn */

/* Bytes that lie in one granule, whose lock is held. */
struct batch {
	struct combiner *combiner;
	struct lock *lock;
	uint8_t *chunk;
	const uint8_t *operands;
	uint64_t address;
	uint64_t length;
};

/* In its chunk. The mask shows the verifier that the piece fits, and is aligned. */
INLINE uint64_t piece_offset(uint64_t address, const uint32_t size)
{
	OPAQUE(address);
	return address & (CHUNK_SIZE - size);
}

/* Takes what is left, up to the next multiple of `longest` bytes. False if the heap has gone. */
INLINE bool batch_begin(struct batch *batch, const uint64_t longest)
{
	struct run *run = this_run();
	struct combiner *combiner = &run->combiner;
	const uint64_t address = combiner->address;

	*batch = (struct batch){
		.combiner = combiner,
		.chunk = heap_chunk(run->reach.heap, (uint32_t)(address >> CHUNK_SHIFT)),
		.operands = this_workspace()->bytes + wrap(combiner->from, SPIN_MAX_SEGMENT),
		.address = address,
	};
	if (!batch->chunk)
		return false;
	batch->lock = lock_heap_bytes(run->reach.heap, address);
	batch->length = MIN(longest - address % longest, combiner->left);
	OPAQUE(batch->length);
	return true;
}

INLINE void combiner_advance(struct combiner *combiner, uint64_t length)
{
	combiner->address += length;
	combiner->from += (uint32_t)length;
	combiner->left -= (uint32_t)length;
}

/* Returns a loop's verdict. */
INLINE long batch_end(const struct batch *batch)
{
	lock_release(batch->lock);
	return loop_while(batch->combiner->left);
}

/* ---- Integers ---- */

/* The counters of these loops are opaque, or the compiler may start them below 0. */
INLINE void combine_lines(const enum method method, const struct batch *batch, uint64_t from,
			  uint64_t length)
{
	const uint8_t *operands = batch->operands + wrap(from, LINE);

#pragma nounroll
	for (uint64_t at = 0; at < GRANULE && at < length; at += LINE) {
		OPAQUE(at);

		uint8_t *target = batch->chunk + piece_offset(batch->address + from + at, LINE);

#pragma unroll
		for (uint32_t word = 0; word < LINE; word += WORD)
			combine_integers(method, &batch->combiner->lanes, target + word,
					 operands + at + word);
	}
}

/* The aligned lines in a batch of whole words, and the few words before and after them. */
INLINE void combine_words(const enum method method, const struct batch *batch, uint64_t before,
			  uint64_t in_lines)
{
#pragma nounroll
	for (uint64_t odd = 0; odd < 2 * (LINE - WORD) && odd + in_lines < batch->length;
	     odd += WORD) {
		OPAQUE(odd);

		const uint64_t at = odd + (in_lines & ~mask_if_less(odd, before));

		combine_integers(method, &batch->combiner->lanes,
				 batch->chunk + piece_offset(batch->address + at, WORD),
				 batch->operands + wrap(at, GRANULE));
	}
	combine_lines(method, batch, before, in_lines);
}

INLINE void combine_whole_words(struct batch *batch)
{
	batch->length -= batch->length % WORD;

	const uint64_t before = -batch->address % LINE;
	const uint64_t rest = (batch->length - before) & ~mask_if_less(batch->length, before);

	combiner_advance(batch->combiner, batch->length);
#define COMBINE_WORDS(name) \
	case METHOD_##name: \
		return combine_words(METHOD_##name, batch, before, rest / LINE * LINE);
	switch (batch->combiner->method) {
		EACH_INTEGER_METHOD(COMBINE_WORDS)
	default:
		return;
	}
}

INLINE void combine_aside(const struct combiner *combiner, word_t *target, const word_t *operand)
{
#define COMBINE_ASIDE(name)                                                                 \
	case METHOD_##name:                                                                 \
		return combine_integers(METHOD_##name, &combiner->lanes, (uint8_t *)target, \
					(const uint8_t *)operand);
	switch (combiner->method) {
		EACH_INTEGER_METHOD(COMBINE_ASIDE)
	default:
		return;
	}
}

/*
 * The integers may fill only a part of their word. The rest of it may be the application's or a
 * put's, which take no lock; so the word is combined aside, and only the change goes back.
 */
INLINE void combine_one_word(const struct batch *batch)
{
	word_t *word = (word_t *)(batch->chunk + piece_offset(batch->address, WORD));
	word_t *aside = batch->combiner->terms;
	const uint64_t skip = batch->address % WORD;
	const uint64_t length = MIN(WORD - skip, batch->length);
	const uint64_t own_bits = UINT64_MAX >> (64 - 8 * length) << 8 * skip;
	const uint64_t before = READ_ONCE(*word);

	combiner_advance(batch->combiner, length);
	aside[0] = before;
	aside[1] = load_number(batch->operands, 64) << 8 * skip;
	combine_aside(batch->combiner, &aside[0], &aside[1]);
	(void)ORDERED(__sync_fetch_and_xor(word, (aside[0] ^ before) & own_bits));
}

static long integers_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame SPIN_UNUSED)
{
	struct batch batch;

	if (!batch_begin(&batch, GRANULE))
		return LOOP_BREAK;
	if (batch.address % WORD || batch.length < WORD)
		combine_one_word(&batch);
	else
		combine_whole_words(&batch);
	return batch_end(&batch);
}

/* ---- Floating point ---- */

/* Returns how many bytes it has done: all, or those before the first rare case. */
INLINE uint64_t combine_common_reals(const enum method method, const enum format format,
				     const struct batch *batch)
{
	const uint64_t wants_max = batch->combiner->lanes.wants_max;
	const uint32_t size = format / 8;
	uint64_t at = 0;

#pragma nounroll
	for (; at < REALS_AT_ONCE * size && at < batch->length; at += size) {
		OPAQUE(at);
		if (!combine_quickly(method, format, wants_max,
				     batch->chunk + piece_offset(batch->address + at, size),
				     batch->operands + at))
			break;
	}
	return at;
}

/* Goes on from a rare case to the end of its pair, which may be one complex element. */
INLINE void combine_rare_reals(const enum format format, const struct batch *batch)
{
	struct combiner *combiner = batch->combiner;
	const uint32_t size = format / 8;

#pragma nounroll
	for (uint32_t turn = 0; turn < 2; turn++) {
		const uint64_t address = READ_ONCE(combiner->address);
		const uint64_t at = address - batch->address;

		if (at == batch->length || (turn && address / size % 2 == 0))
			break;
		combine_any(combiner->method, format, combiner->lanes.wants_max,
			    batch->chunk + piece_offset(address, size),
			    batch->operands + wrap(at, GRANULE));
		combiner_advance(combiner, size);
	}
}

INLINE long reals_step(const enum format format)
{
	struct batch batch;
	uint64_t done;

	if (!batch_begin(&batch, REALS_AT_ONCE * format / 8))
		return LOOP_BREAK;
	if (batch.combiner->method == METHOD_REAL_SUM)
		done = combine_common_reals(METHOD_REAL_SUM, format, &batch);
	else if (batch.combiner->method == METHOD_REAL_PRODUCT)
		done = combine_common_reals(METHOD_REAL_PRODUCT, format, &batch);
	else
		done = combine_common_reals(METHOD_REAL_EXTREME, format, &batch);
	combiner_advance(batch.combiner, done);
	combine_rare_reals(format, &batch);
	return batch_end(&batch);
}

/* One at a time: a loop would need more stack than a handler leaves. */
INLINE long complex_product_step(const enum format format)
{
	const uint32_t size = 2 * format / 8;
	struct batch batch;

	if (!batch_begin(&batch, size))
		return LOOP_BREAK;
	combiner_advance(batch.combiner, size);
	multiply_complex(format, batch.combiner->terms,
			 batch.chunk + piece_offset(batch.address, size), batch.operands);
	return batch_end(&batch);
}

#define DEFINE_STEP(name, step, format)                                                      \
	static long name(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame SPIN_UNUSED) \
	{                                                                                    \
		return step(format);                                                         \
	}

DEFINE_STEP(floats_step, reals_step, BINARY32)
DEFINE_STEP(doubles_step, reals_step, BINARY64)
DEFINE_STEP(float_complex_step, complex_product_step, BINARY32)
DEFINE_STEP(double_complex_step, complex_product_step, BINARY64)

/* ---- The call ---- */

/* A loop for each kind of step: one step that called them all would be one frame too many. */
INLINE void combine_all(struct xdp_md *frame, const struct combiner *combiner)
{
	if (is_for_integers(combiner->method))
		repeat(frame, SPIN_MAX_SEGMENT, integers_step);
	else if (combiner->method == METHOD_COMPLEX_PRODUCT && combiner->is_wide)
		repeat(frame, SPIN_MAX_SEGMENT, double_complex_step);
	else if (combiner->method == METHOD_COMPLEX_PRODUCT)
		repeat(frame, SPIN_MAX_SEGMENT, float_complex_step);
	else if (combiner->is_wide)
		repeat(frame, SPIN_MAX_SEGMENT, doubles_step);
	else
		repeat(frame, SPIN_MAX_SEGMENT, floats_step);
}

INLINE enum method integer_method(uint32_t operation, uint32_t element)
{
	const uint32_t width = element % 4; /* 8 << width bits */

	if (operation == SPINET_SUM)
		return width == SPINET_UINT64 ? METHOD_SUM_64 : METHOD_SUM_OF_LANES;
	if (operation == SPINET_PRODUCT)
		return METHOD_PRODUCT_8 + width;
	return operation <= SPINET_MAX ? METHOD_EXTREME_OF_LANES : METHOD_BITWISE;
}

/* A complex sum is that of the parts, which lie in one batch. */
INLINE enum method floating_method(uint32_t operation, uint32_t element)
{
	if (operation == SPINET_PRODUCT)
		return element <= SPINET_DOUBLE ? METHOD_REAL_PRODUCT : METHOD_COMPLEX_PRODUCT;
	return operation == SPINET_SUM ? METHOD_REAL_SUM : METHOD_REAL_EXTREME;
}

INLINE uint64_t mask_if_equal(uint32_t a, uint32_t b)
{
	return mask_if_less(a ^ b, 1);
}

/* Sets the run's method and lanes. Returns the element's size, or 0 if it lacks the operator. */
GLOBAL uint32_t choose_method(uint32_t operation, uint32_t element)
{
	struct combiner *combiner = &this_run()->combiner;
	const uint32_t top_bit = (8U << element % 4) - 1;

	combiner->lanes = (struct lanes){
		.tops = UINT64_MAX / (UINT64_MAX >> (63 - top_bit)) << top_bit,
		.top_bit = top_bit,
		.is_signed = mask_if_less(SPINET_UINT64, element),
		.wants_max = mask_if_equal(operation, SPINET_MAX),
		.if_both = ~mask_if_equal(operation, SPINET_XOR),
		.if_one = ~mask_if_equal(operation, SPINET_AND),
	};
	if (!spinet_element_has(element, operation))
		return 0;
	combiner->is_wide = element == SPINET_DOUBLE || element == SPINET_DOUBLE_COMPLEX;
	combiner->method = element <= SPINET_INT64 ? integer_method(operation, element) :
						     floating_method(operation, element);
	return spinet_element_size(element);
}

/* Checks the call, and sets the run's combiner to its bytes. Nothing changes unless all is well. */
GLOBAL int begin_combining(uint32_t region, uint64_t offset, uint32_t from, uint32_t length)
{
	struct run *run = this_run();
	struct combiner *combiner = &run->combiner;
	const struct spinet_combination *how = &this_workspace()->arguments.combination;
	const uint32_t size = choose_method(how->operation, how->element);

	combiner->left = 0;
	if (!size || length % size)
		return violation(run, VIOLATION_ELEMENTS);
	if (run->visit.failure || !in_payload(run, from, length))
		return violation(run, VIOLATION_ACCUMULATE);
	if (!length || (region == SPIN_RECEIVE && run->visit.sink == SINK_DISCARD))
		return SPIN_SUCCESS;
	/* The handler never sees the old bytes, so a guest too may combine with a receive's. */
	if (!reach_range(run, region,
			 region == SPIN_RECEIVE ? RIGHT_WRITE : RIGHT_READ | RIGHT_WRITE, offset,
			 length))
		return violation(run, VIOLATION_ACCUMULATE);
	combiner->address = run->reach.span.address + offset;
	if (combiner->address % size) {
		violation(run, VIOLATION_ELEMENTS);
		run->visit.failure = SPINET_MISALIGNED;
		return SPIN_VIOLATION;
	}
	combiner->from = from;
	combiner->left = length;
	return SPIN_SUCCESS;
}

API int spin_call_accumulate(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t from,
			     uint32_t length)
{
	if (begin_combining(region, offset, from, length) != SPIN_SUCCESS)
		return SPIN_VIOLATION;

	struct run *run = this_run();
	const struct combiner *combiner = &run->combiner;

	if (!combiner->left)
		return SPIN_SUCCESS;
	/* Operands come from the handler's copy of the payload, which needs no bounds checks. */
	if (spinet_traits.access == SPIN_ACCESS_NONE)
		payload_load(frame, run, combiner->from, combiner->left);
	combine_all(frame, combiner);
	return copied(run, !combiner->left);
}

#endif
