/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Combines each 32-bit word of a message with that of vector B or, if there is none, a constant. */
#include <spinet/handler.h>

#define STRETCH 128 /* bytes in one turn of the loop */

struct stretch {
	uint32_t words[STRETCH / 4];
};

/* These numbers are also a message's sub-operation, which goes before the parameter. */
enum operation {
	ADD = 1,
	SUBTRACT,
	MULTIPLY,
	MIN,
	MAX,
	AND,
	OR,
	XOR,
	COPY
};

struct choices {
	enum operation operation;
	enum {
		INT32,
		UINT32
	} type; /* how MIN and MAX compare */
	int64_t operand;
};
SPIN_CALL_PARAMETERS(struct choices, { .operation = ADD });

struct task {
	uint32_t operation;
	uint32_t sign;	  /* flipping this bit gives words the order of unsigned ones */
	uint64_t operand; /* twice */
	uint32_t stride;  /* through the operands in the work area: 0 for the constant */
};
SPIN_MESSAGE_STATE(struct task);
SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(4);

SPIN_HEADER_HANDLER(ctx, header)
{
	const struct choices *given = spin_call_parameters(ctx);
	const uint32_t operation = header->operation ? header->operation : given->operation;
	const uint64_t vector = spin_region_size(ctx, SPIN_VECTOR_B);

	if (operation < ADD || operation > COPY || given->type > UINT32 ||
	    given->operand < INT32_MIN || given->operand > UINT32_MAX)
		return spin_fail(ctx, SPINET_BAD_PARAMETER);
	if (header->length != SPIN_UNKNOWN_LENGTH &&
	    (header->length % 4 || (vector && vector < header->length)))
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	*spin_message_state(ctx) = (struct task){
		.operation = operation,
		.sign = given->type == INT32 ? 1U << 31 : 0,
		.operand = (uint32_t)given->operand * 0x100000001ULL,
		.stride = vector != 0,
	};
	return SPIN_PROCESS_DATA;
}

SPIN_INLINE uint32_t combine(enum operation operation, uint32_t a, uint32_t b, uint32_t sign)
{
	/* The bits to flip if a < b. A branch for each word would cost the CPU far more. */
	const uint64_t difference = (uint64_t)(a ^ sign) - (b ^ sign);
	const uint32_t swap = (a ^ b) & (uint32_t)(difference >> 32);

	switch (operation) {
	case ADD:
		return a + b;
	case SUBTRACT:
		return a - b;
	case MULTIPLY:
		return a * b;
	case MIN:
		return b ^ swap;
	case MAX:
		return a ^ swap;
	case AND:
		return a & b;
	case OR:
		return a | b;
	default:
		return a ^ b;
	}
}

SPIN_INLINE void combine_stretch(const struct spin_context *ctx, uint32_t index,
				 enum operation operation)
{
	const struct task *task = spin_message_state(ctx);
	struct stretch *a = spin_item(ctx, struct stretch, index);
	const struct stretch *b = spin_work_item(ctx, struct stretch, index * task->stride);
	const uint32_t sign = task->sign;

#pragma unroll
	for (uint32_t i = 0; i < STRETCH / 4; i++)
		a->words[i] = combine(operation, a->words[i], b->words[i], sign);
}

/* Each operation gets a loop of its own. */
SPIN_LOOP_BODY(step, ctx, index, const struct task *, task)
{
#pragma unroll
	for (uint32_t operation = ADD; operation < COPY; operation++)
		if (operation == task->operation) {
			combine_stretch(ctx, index, operation);
			return SPIN_CONTINUE;
		}
	return SPIN_BREAK;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct task *task = spin_message_state(ctx);

	if (payload->length % 4 || (task->stride && payload->offset + payload->length >
							    spin_region_size(ctx, SPIN_VECTOR_B)))
		return spin_fail(ctx, SPINET_BAD_LENGTH);
	if (task->stride)
		spin_fetch(ctx, SPIN_VECTOR_B, payload->offset, 0, payload->length);
	else
		for (uint32_t at = 0; at < STRETCH; at += 8)
			spin_work_store64(ctx, at, task->operand);
	spin_loop(ctx, (payload->length + STRETCH - 1) / STRETCH, step, task);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
