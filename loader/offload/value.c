/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "offload/value.h"

#include <sys/param.h>

#define ANY_RESIDUE UINT64_MAX

struct value value_exactly(enum value_kind kind, uint64_t number)
{
	return (struct value){ number, number, UINT64_C(1) << number % 64, kind, true };
}

struct value value_up_to(uint64_t most)
{
	return (struct value){ 0, most, ANY_RESIDUE, VALUE_NUMBER, false };
}

/* Lets the bounds and the residues tell each other what they know. */
static struct value settle(struct value value)
{
	if (value.least == value.most)
		return value_exactly(value.kind, value.least);
	if (value.most < 64)
		value.residues &= (ANY_RESIDUE >> (63 - value.most)) & (ANY_RESIDUE << value.least);
	return value;
}

static struct value low_half(struct value value)
{
	const bool keeps_order = value.least >> 32 == value.most >> 32;

	value.kind = VALUE_NUMBER;
	value.least = keeps_order ? (uint32_t)value.least : 0;
	value.most = keeps_order ? (uint32_t)value.most : UINT32_MAX;
	return settle(value);
}

static uint64_t apply(uint8_t operation, uint64_t left, uint64_t right)
{
	switch (operation) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_AND:
		return left & right;
	case BPF_OR:
		return left | right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << right % 64;
	default:
		return left >> right % 64;
	}
}

static uint64_t residues_of(uint8_t operation, const struct value *left, const struct value *right)
{
	uint64_t residues = 0;

	if (!left->is_constant || !right->is_constant || (operation == BPF_RSH && left->most >= 64))
		return ANY_RESIDUE;
	for (uint64_t ones = left->residues; ones; ones &= ones - 1) {
		for (uint64_t others = right->residues; others; others &= others - 1)
			residues |= UINT64_C(1) << apply(operation, (uint64_t)__builtin_ctzll(ones),
							 (uint64_t)__builtin_ctzll(others)) %
							   64;
	}
	return residues;
}

/* Returns false if the result may be anything. A sum may wrap, if all of its range does. */
static bool bound(uint8_t operation, const struct value *left, const struct value *right,
		  struct value *result)
{
	uint64_t *least = &result->least;
	uint64_t *most = &result->most;

	switch (operation) {
	case BPF_ADD:
		return __builtin_add_overflow(left->least, right->least, least) ==
		       __builtin_add_overflow(left->most, right->most, most);
	case BPF_SUB:
		return __builtin_sub_overflow(left->least, right->most, least) ==
		       __builtin_sub_overflow(left->most, right->least, most);
	case BPF_MUL:
		*least = left->least * right->least;
		return !__builtin_mul_overflow(left->most, right->most, most);
	case BPF_AND:
		*most = MIN(left->most, right->most);
		return true;
	case BPF_LSH:
		*least = left->least << right->least % 64;
		*most = left->most << right->most % 64;
		return right->most < 64 && *most >> right->most == left->most;
	case BPF_RSH:
		*least = left->least >> right->most % 64;
		*most = left->most >> right->least % 64;
		return right->is_constant && right->most < 64;
	default:
		*most = UINT64_MAX >> __builtin_clzll(left->most | right->most | 1);
		return true;
	}
}

static struct value compute(uint8_t operation, struct value left, struct value right)
{
	struct value result = { .residues = residues_of(operation, &left, &right),
				.kind = VALUE_NUMBER,
				.is_constant = left.is_constant && right.is_constant };

	if (left.least == left.most && right.least == right.most)
		return value_exactly(VALUE_NUMBER, apply(operation, left.least, right.least));
	if (!bound(operation, &left, &right, &result)) {
		result.least = 0;
		result.most = UINT64_MAX;
	}
	return settle(result);
}

static bool is_pointer(const struct value *value)
{
	return value->kind > VALUE_NUMBER;
}

static struct value operate(uint8_t operation, struct value target, struct value source,
			    uint64_t sign)
{
	struct value result;

	if (operation == BPF_MOV)
		return source;
	if (operation == BPF_NEG)
		return compute(BPF_SUB, value_exactly(VALUE_NUMBER, 0), target);
	if (operation == BPF_ARSH && target.most < sign)
		operation = BPF_RSH;
	/* The verifier gives up on these, whatever it knew. */
	if (operation == BPF_DIV || operation == BPF_MOD || operation == BPF_ARSH)
		return value_up_to(UINT64_MAX);
	result = compute(operation, target, source);
	if (!is_pointer(&target) && !is_pointer(&source))
		return result;
	if ((operation != BPF_ADD && operation != BPF_SUB) ||
	    is_pointer(&target) == is_pointer(&source))
		return value_up_to(UINT64_MAX);
	result.kind = is_pointer(&target) ? target.kind : source.kind;
	return result;
}

struct value value_result(const struct bpf_insn *instruction, struct value target,
			  struct value source)
{
	const uint8_t operation = BPF_OP(instruction->code);

	/* Not even a swap of 16 bits has a bound. */
	if (operation == BPF_END)
		return value_up_to(UINT64_MAX);
	if (BPF_CLASS(instruction->code) == BPF_ALU64)
		return operate(operation, target, source, UINT64_C(1) << 63);
	return low_half(operate(operation, low_half(target), low_half(source), UINT64_C(1) << 31));
}

static bool assume_below(struct value *low, struct value *high, uint64_t gap)
{
	if (high->most < gap || low->least > high->most - gap)
		return false;
	low->most = MIN(low->most, high->most - gap);
	high->least = MAX(high->least, low->least + gap);
	*low = settle(*low);
	*high = settle(*high);
	return true;
}

static bool assume_unequal(struct value *value, const struct value *other)
{
	if (other->least != other->most)
		return true;
	if (value->least == value->most)
		return value->least != other->least;
	value->least += value->least == other->least;
	value->most -= value->most == other->least;
	*value = settle(*value);
	return true;
}

bool value_assume(const struct bpf_insn *jump, bool is_taken, struct value *left,
		  struct value *right)
{
	const uint8_t operation = BPF_OP(jump->code);
	const bool is_signed = operation == BPF_JSGT || operation == BPF_JSGE ||
			       operation == BPF_JSLT || operation == BPF_JSLE;
	const uint64_t limit = BPF_CLASS(jump->code) == BPF_JMP32 ? UINT32_MAX : UINT64_MAX;

	if (left->kind != VALUE_NUMBER || right->kind != VALUE_NUMBER ||
	    MAX(left->most, right->most) > limit >> is_signed)
		return true;
	switch (operation) {
	case BPF_JEQ:
	case BPF_JNE:
		if (is_taken == (operation == BPF_JNE))
			return assume_unequal(left, right) && assume_unequal(right, left);
		return assume_below(left, right, 0) && assume_below(right, left, 0);
	case BPF_JGT:
	case BPF_JSGT:
		return is_taken ? assume_below(right, left, 1) : assume_below(left, right, 0);
	case BPF_JGE:
	case BPF_JSGE:
		return is_taken ? assume_below(right, left, 0) : assume_below(left, right, 1);
	case BPF_JLT:
	case BPF_JSLT:
		return is_taken ? assume_below(left, right, 1) : assume_below(right, left, 0);
	case BPF_JLE:
	case BPF_JSLE:
		return is_taken ? assume_below(left, right, 0) : assume_below(right, left, 1);
	default:
		return true;
	}
}

/* Where a path has a number and another a pointer, only the second can go on to use it as one. */
bool value_join(struct value *into, const struct value *other, bool leaps)
{
	const struct value old = *into;

	if (other->kind != old.kind && (!is_pointer(other) || !is_pointer(&old))) {
		if (other->kind > old.kind)
			*into = *other;
		return other->kind > old.kind;
	}
	into->kind = other->kind == old.kind ? old.kind : VALUE_MIXED;
	into->is_constant &= other->is_constant;
	into->residues |= other->residues;
	if (other->least < old.least)
		into->least = leaps ? 0 : other->least;
	if (other->most > old.most)
		into->most = !leaps		      ? other->most :
			     other->most > UINT32_MAX ? UINT64_MAX :
							UINT32_MAX;
	return into->kind != old.kind || into->is_constant != old.is_constant ||
	       into->residues != old.residues || into->least != old.least || into->most != old.most;
}
