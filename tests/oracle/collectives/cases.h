/* The collectives on which spinet and Open MPI are compared, and each rank's input to them. */
#ifndef SPINET_TESTS_ORACLE_COLLECTIVES_CASES_H
#define SPINET_TESTS_ORACLE_COLLECTIVES_CASES_H

#include <string.h>

#include "group/call.h"

#define CASES_MOST 256

struct cases {
	struct call calls[CASES_MOST];
	uint32_t count;
};

static inline void cases_add(struct cases *cases, struct call call)
{
	cases->calls[cases->count++] = call;
}

/* Every operator on every element, in a short reduction or in a long one by turns. */
static inline void cases_add_combinations(struct cases *cases, uint32_t size)
{
	for (uint32_t element = 0; spinet_element_size(element); element++) {
		for (uint32_t operation = 0; spinet_element_has(element, operation); operation++) {
			const uint32_t turn = cases->count + size;
			const bool is_for_all = turn % 3;

			cases_add(cases, (struct call){ is_for_all ? CALL_ALLREDUCE : CALL_REDUCE,
							is_for_all ? 0 : turn % size,
							0,
							{ operation, element },
							spinet_element_size(element) * 3 +
								turn % 2 * 4096 });
		}
	}
}

/* `longest` is a multiple of 8, and the length of all the blocks together. */
static inline void cases_make(struct cases *cases, uint32_t size, uint64_t longest)
{
	const struct spinet_combination sum = { SPINET_SUM, SPINET_INT64 };
	const uint64_t lengths[] = { 0, 8, 4096, 4104, longest };

	cases->count = 0;
	for (uint32_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
		const uint64_t length = lengths[i];
		const uint64_t block = length == longest ? length / size | 1 : length / 8;
		const uint32_t root = (size - 1 + i * (size / 2 + 1)) % size;

		for (uint32_t tree = 0; tree <= SPINET_TREE_CHAIN; tree++)
			cases_add(cases, (struct call){ CALL_BROADCAST, (root + tree) % size, tree,
							.length = length - (i == 3) });
		cases_add(cases, (struct call){ .kind = CALL_BARRIER });
		cases_add(cases, (struct call){ CALL_REDUCE, root, 0, sum, length });
		cases_add(cases, (struct call){ CALL_ALLREDUCE, 0, 0, sum, length });
		cases_add(cases, (struct call){ CALL_GATHER, root, .length = block });
		cases_add(cases, (struct call){ CALL_SCATTER, root, .length = block });
		cases_add(cases, (struct call){ CALL_ALLGATHER, .length = block });
	}
	cases_add_combinations(cases, size);
}

static inline uint64_t case_input_length(const struct call *call, uint32_t size)
{
	return call->kind == CALL_SCATTER ? size * call->length : call->length;
}

/* 0 for a rank that gets nothing. */
static inline uint64_t case_output_length(const struct call *call, uint32_t size, uint32_t rank)
{
	if ((call->kind == CALL_REDUCE || call->kind == CALL_GATHER) && rank != call->root)
		return 0;
	return call->kind == CALL_GATHER || call->kind == CALL_ALLGATHER ? size * call->length :
									   call->length;
}

static inline bool case_has_floats(const struct call *call)
{
	return call->how.element == SPINET_FLOAT || call->how.element == SPINET_FLOAT_COMPLEX;
}

/* Floating-point operands are such that no sum or product rounds, and so their order is free. */
static inline void case_fill(const struct call *call, uint32_t index, uint32_t rank, uint8_t *bytes,
			     uint64_t length)
{
	const size_t step = case_has_floats(call) ? sizeof(float) : sizeof(double);

	for (uint64_t at = 0; at < length; at += step) {
		uint64_t word = (at << 24 ^ index << 12 ^ rank ^ 1ULL << 63) * 0x9e3779b97f4a7c15;

		word = (word ^ word >> 31) * 0xbf58476d1ce4e5b9;
		word ^= word >> 29;

		const double number = call->how.operation == SPINET_PRODUCT ?
					      (word & 1 ? 1.0 : -1.0) :
					      (double)(word % 2001) - 1000;
		const float narrow = (float)number;

		/* Or a few factors would make every product 0. */
		word |= call->how.operation == SPINET_PRODUCT ? 0x0101010101010101 : 0;
		if (call->how.element >= SPINET_FLOAT)
			memcpy(&word, case_has_floats(call) ? (const void *)&narrow : &number,
			       step);
		memcpy(bytes + at, &word, length - at < step ? length - at : step);
	}
}

/* The sign of a zero in a complex product does depend on the order. */
static inline void case_drop_signs_of_zeros(const struct call *call, void *bytes, uint64_t length)
{
	float *floats = bytes;
	double *doubles = bytes;

	for (size_t i = 0; call->how.element == SPINET_FLOAT_COMPLEX && i < length / 4; i++)
		floats[i] += 0.0F;
	for (size_t i = 0; call->how.element == SPINET_DOUBLE_COMPLEX && i < length / 8; i++)
		doubles[i] += 0.0;
}

#endif
