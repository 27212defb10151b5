/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The call that combines bytes of the segment into a region, a batch of pieces under each lock. */
#ifndef SPINET_BPF_API_ACCUMULATE_H
#define SPINET_BPF_API_ACCUMULATE_H

#include "../heap_lock.h"
#include "access.h"
#include "combine.h"

/* Pieces in a batch. No call can be made under a lock, so the verifier follows each of them. */
#define WORDS_AT_ONCE (GRANULE / sizeof(word_t))
#define REALS_AT_ONCE 16U

/* Some pieces that lie in one granule, whose lock is held. */
struct batch {
	struct combiner *combiner;
	struct lock *lock;
	uint8_t *chunk;
	const uint8_t *operands;
	uint64_t address;
	uint64_t length;
	uint32_t piece; /* these two are constants, in bytes */
	uint32_t longest;
};

/* In its chunk. The mask shows the verifier that the piece fits, and is aligned. */
INLINE uint64_t piece_offset(uint64_t address, const uint32_t size)
{
	OPAQUE(address);
	return address & (CHUNK_SIZE - size);
}

/* Takes what is left, as far as the next multiple of `most` pieces. False if the heap has gone. */
INLINE bool batch_begin(struct batch *batch, const uint32_t piece, const uint32_t most)
{
	struct run *run = this_run();
	struct combiner *combiner = &run->combiner;
	const uint64_t address = combiner->address;

	*batch = (struct batch){
		.combiner = combiner,
		.chunk = heap_chunk(run->reach.heap, (uint32_t)(address >> CHUNK_SHIFT)),
		.operands = this_workspace()->bytes + wrap(combiner->from, SPIN_MAX_SEGMENT),
		.address = address,
		.piece = piece,
		.longest = piece * most,
	};
	if (!batch->chunk)
		return false;
	batch->lock = lock_heap_bytes(run->reach.heap, address);
	batch->length = MIN(batch->longest - address % batch->longest, combiner->left);
	if (most > 1)
		batch->length -= batch->length % piece;
	OPAQUE(batch->length);
	combiner->address += batch->length;
	combiner->from += (uint32_t)batch->length;
	combiner->left -= (uint32_t)batch->length;
	return true;
}

INLINE int batch_end(const struct batch *batch)
{
	lock_release(batch->lock);
	return true;
}

INLINE void combine_batch(const struct batch *batch, const enum method method,
			  const enum format format)
{
	const struct lanes lanes = batch->combiner->lanes;

#pragma nounroll
	for (uint64_t at = 0; at < batch->longest && at < batch->length; at += batch->piece) {
		OPAQUE(at); /* or the compiler may count from -8, and offsets be negative on the way
			     */

		uint8_t *target = batch->chunk + piece_offset(batch->address + at, batch->piece);

		if (is_for_integers(method))
			combine_integers(method, &lanes, target, batch->operands + at);
		else
			combine_reals(method, format, &lanes, target, batch->operands + at);
	}
}

GLOBAL int accumulate_words(void)
{
	struct batch batch;

	if (!batch_begin(&batch, sizeof(word_t), WORDS_AT_ONCE))
		return false;
#define COMBINE_WORDS(name)                                     \
	case METHOD_##name:                                     \
		combine_batch(&batch, METHOD_##name, BINARY64); \
		break;
	switch (batch.combiner->method) {
		EACH_INTEGER_METHOD(COMBINE_WORDS)
	default:
		break;
	}
	return batch_end(&batch);
}

/*
 * For integers that fill only a part of their word. The rest of it may be the application's or a
 * put's, which take no lock; so the word is combined aside, and only the change goes back.
 */
GLOBAL int accumulate_part_of_word(void)
{
	struct batch batch;

	if (!batch_begin(&batch, sizeof(word_t), 1))
		return false;

	word_t *word = (word_t *)(batch.chunk + piece_offset(batch.address, sizeof(word_t)));
	word_t *aside = batch.combiner->terms;
	const uint64_t skipped = 8 * (batch.address % sizeof(word_t));
	const uint64_t own_bits = UINT64_MAX >> (64 - 8 * batch.length) << skipped;
	const uint64_t before = READ_ONCE(*word);

	aside[0] = before;
	aside[1] = load_number(batch.operands, 64) << skipped;
#define COMBINE_ASIDE(name)                                                               \
	case METHOD_##name:                                                               \
		combine_integers(METHOD_##name, &batch.combiner->lanes, (uint8_t *)aside, \
				 (uint8_t *)(aside + 1));                                 \
		break;
	switch (batch.combiner->method) {
		EACH_INTEGER_METHOD(COMBINE_ASIDE)
	default:
		break;
	}
	(void)ORDERED(__sync_fetch_and_xor(word, (aside[0] ^ before) & own_bits));
	return batch_end(&batch);
}

INLINE int accumulate_reals(const enum format format)
{
	struct batch batch;

	if (!batch_begin(&batch, format / 8, REALS_AT_ONCE))
		return false;
	if (batch.combiner->method == METHOD_REAL_SUM)
		combine_batch(&batch, METHOD_REAL_SUM, format);
	else if (batch.combiner->method == METHOD_REAL_PRODUCT)
		combine_batch(&batch, METHOD_REAL_PRODUCT, format);
	else
		combine_batch(&batch, METHOD_REAL_EXTREME, format);
	return batch_end(&batch);
}

/* One at a time: a loop would need more stack than a handler leaves. */
INLINE int accumulate_complex_product(const enum format format)
{
	struct batch batch;

	if (!batch_begin(&batch, 2 * format / 8, 1))
		return false;
	multiply_complex(format, batch.combiner->terms,
			 batch.chunk + piece_offset(batch.address, batch.piece), batch.operands);
	return batch_end(&batch);
}

GLOBAL int accumulate_floats(void)
{
	return accumulate_reals(BINARY32);
}

GLOBAL int accumulate_doubles(void)
{
	return accumulate_reals(BINARY64);
}

GLOBAL int accumulate_float_complex(void)
{
	return accumulate_complex_product(BINARY32);
}

GLOBAL int accumulate_double_complex(void)
{
	return accumulate_complex_product(BINARY64);
}

INLINE bool combine_some(const struct combiner *combiner)
{
	if (is_for_integers(combiner->method))
		return combiner->address % sizeof(word_t) || combiner->left < sizeof(word_t) ?
			       accumulate_part_of_word() :
			       accumulate_words();
	if (combiner->method == METHOD_COMPLEX_PRODUCT)
		return combiner->is_wide ? accumulate_double_complex() : accumulate_float_complex();
	return combiner->is_wide ? accumulate_doubles() : accumulate_floats();
}

static long combine_step(uint32_t turn SPIN_UNUSED, struct xdp_md *const *frame SPIN_UNUSED)
{
	const struct combiner *combiner = &this_run()->combiner;

	return loop_while(combine_some(combiner) && combiner->left);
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
	const struct spin_combination *how = &this_workspace()->arguments.combination;
	const uint32_t size = choose_method(how->operation, how->element);

	combiner->left = 0;
	if (!size || length % size)
		return violation(run, VIOLATION_ELEMENTS);
	if (run->job.failure || !in_payload(run, from, length))
		return violation(run, VIOLATION_ACCUMULATE);
	if (!length || (region == SPIN_RECEIVE && run->job.sink == SINK_DISCARD))
		return SPIN_SUCCESS;
	if (!reach_range(run, region, RIGHT_READ | RIGHT_WRITE, offset, length))
		return violation(run, VIOLATION_ACCUMULATE);
	combiner->address = run->reach.span.address + offset;
	if (combiner->address % size) {
		violation(run, VIOLATION_ELEMENTS);
		run->job.failure = SPINET_MISALIGNED;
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
	/* The operands come from the handler's copy of the payload, which needs no bounds checks.
	 */
	if (spinet_traits.access == SPIN_ACCESS_NONE)
		payload_load(frame, run, combiner->from, combiner->left);
	repeat(frame, SPIN_MAX_SEGMENT, combine_step);
	return copied(run, !combiner->left);
}

#endif
