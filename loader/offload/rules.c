/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the nfp driver asks of each instruction. The rules are those of verifier.c, and of the table
 * of instructions in jit.c, in Linux's drivers/net/ethernet/netronome/nfp/bpf.
 */
#include <errno.h>
#include <sys/param.h>

#include "base/error.h"
#include "function/code.h"
#include "offload/walk.h"

#define STATE_WORDS (OFFLOAD_STATE / 4)

/* A bit for each residue that is 0 modulo 4. */
#define EVERY_FOURTH UINT64_C(0x1111111111111111)

#define NARROW_IT "Compute in uint32_t, and bound a value for the verifier with spin_index()."

const struct offload_fault offload_fault_call = {
	"a function for a NIC makes no calls",
	"Let the compiler inline it: remove noinline, and take no function's address.",
};
static const struct offload_fault unknown_instruction = {
	"the NIC has no such instruction",
	"Write it in plain C.",
};
static const struct offload_fault no_remainder = {
	"the NIC has no instruction for a remainder",
	"Use a power of two and a mask.",
};
static const struct offload_fault constant_table = {
	"the NIC has no memory for a constant table",
	"Index a constant array, or an array parameter, only with constants.",
};
static const struct offload_fault wide_product = {
	"the NIC multiplies only values that the verifier knows to fit 32 bits",
	NARROW_IT,
};
static const struct offload_fault wide_quotient = {
	"the NIC divides only values that the verifier knows to fit 32 bits",
	NARROW_IT,
};
static const struct offload_fault variable_divisor = {
	"the NIC divides only by a constant, below 2^31",
	"Make the divisor a parameter, or shift.",
};
static const struct offload_fault state_store = {
	"the NIC cannot store into state",
	"State on a NIC is counters: change it with spin_add().",
};
static const struct offload_fault other_atomic = {
	"the NIC's only atomic is add",
	"State on a NIC is counters: change it with spin_add().",
};
static const struct offload_fault fetching_add = {
	"the NIC's add gives no old value",
	"Do not use the result of spin_add().",
};
static const struct offload_fault misplaced_atomic = {
	"the NIC has atomics only on attachment state",
	"Use plain arithmetic here.",
};
static const struct offload_fault counter_read = {
	"the NIC cannot read a word of state that it also adds to",
	"Read the counter on the host, with `spinet state`.",
};
static const struct offload_fault variable_state_offset = {
	"the NIC takes no variable offset into state",
	"Choose the field with `if` or `switch`.",
};
static const struct offload_fault variable_stack_offset = {
	"the NIC takes no variable offset into a local array or message state",
	"Choose the element with `if` or `switch`.",
};
static const struct offload_fault shifting_alignment = {
	"the NIC cannot step through a local array by less than 4 bytes",
	"Make the elements uint32_t, or put `#pragma unroll` before the loop.",
};
static const struct offload_fault mixed_pointer = {
	"the NIC needs a pointer to reach the same kind of memory on every path",
	"Access the local variable and the state in branches of their own.",
};
static const struct offload_fault frame_access = {
	"the NIC only reads the bounds of the frame from its context",
	"Use only the calls of <spinet/handler.h>.",
};
static const struct offload_fault deep_stack = {
	"the NIC has too little stack for this: 216 bytes for variables and message state",
	"Make arrays and message state smaller.",
};

_Static_assert(OFFLOAD_STACK == 216, "deep_stack says so");

struct inspection {
	const struct offload_code *code;
	struct offload_review *review;
	size_t at;
	size_t readers[STATE_WORDS]; /* an instruction that reads each word, plus one; or 0 */
	size_t too_deep;  /* the same for the stack: the last, as the first is the runtime's own */
	uint32_t counted; /* a bit for each word that is added to */
};

static void find(const struct inspection *inspection, const struct offload_fault *fault)
{
	struct offload_review *review = inspection->review;

	if (review->count < OFFLOAD_FINDINGS)
		review->findings[review->count++] =
			(struct offload_finding){ inspection->at, fault };
}

/* The signed forms that came with -mcpu=v4 have an offset. */
static bool is_known_operation(const struct bpf_insn *instruction)
{
	if (BPF_OP(instruction->code) == BPF_END)
		return instruction->code == (BPF_ALU | BPF_END | BPF_TO_BE);
	return BPF_OP(instruction->code) < BPF_END && !instruction->off;
}

/* The driver looks at the whole of each register, also for an operation on 32 bits. */
static const struct offload_fault *inspect_operation(const struct bpf_insn *instruction,
						     const struct value *registers)
{
	const struct value operand = walk_operand(instruction, registers);
	const bool is_wide = MAX(registers[instruction->dst_reg].most, operand.most) > UINT32_MAX;
	const bool is_negative = BPF_SRC(instruction->code) == BPF_K && instruction->imm < 0;

	if (!is_known_operation(instruction))
		return &unknown_instruction;
	switch (BPF_OP(instruction->code)) {
	case BPF_MOD:
		return &no_remainder;
	case BPF_MUL:
		return is_wide ? &wide_product : NULL;
	case BPF_DIV:
		if (operand.least != operand.most || is_negative)
			return &variable_divisor;
		return is_wide ? &wide_quotient : NULL;
	default:
		return NULL;
	}
}

static const struct offload_fault *inspect_stack(struct inspection *inspection,
						 const struct value *address)
{
	const int first = __builtin_ctzll(address->residues | UINT64_C(1) << 63);

	if (!address->is_constant)
		return &variable_stack_offset;
	if (address->residues & ~(EVERY_FOURTH << first % 4))
		return &shifting_alignment;
	if (address->kind == VALUE_STACK && address->least < WALK_STACK_TOP - OFFLOAD_STACK)
		inspection->too_deep = inspection->at + 1;
	return NULL;
}

/* The card keeps counters in its own byte order, so each word is either read or added to. */
static const struct offload_fault *inspect_state(struct inspection *inspection,
						 const struct bpf_insn *instruction,
						 const struct value *address)
{
	const bool adds = BPF_MODE(instruction->code) == BPF_ATOMIC;
	const uint32_t size = walk_size(instruction);

	if (!adds && BPF_CLASS(instruction->code) != BPF_LDX)
		return &state_store;
	if (!address->is_constant)
		return &variable_state_offset;
	for (uint32_t offset = 0; offset + size <= OFFLOAD_STATE; offset += size) {
		if (!(address->residues >> offset & 1))
			continue;
		if (adds && size == 8)
			inspection->review->wide_counters |= (uint16_t)(1U << offset / 4);
		for (uint32_t word = offset / 4; word <= (offset + size - 1) / 4; word++) {
			if (adds)
				inspection->counted |= 1U << word;
			else
				inspection->readers[word] = inspection->at + 1;
		}
	}
	return NULL;
}

static const struct offload_fault *inspect_access(struct inspection *inspection,
						  const struct bpf_insn *instruction,
						  const struct value *registers)
{
	const struct value address = walk_address(instruction, registers);
	const bool is_atomic = BPF_CLASS(instruction->code) == BPF_STX &&
			       BPF_MODE(instruction->code) == BPF_ATOMIC;

	if (is_atomic ? walk_size(instruction) < 4 : BPF_MODE(instruction->code) != BPF_MEM)
		return &unknown_instruction;
	if (is_atomic && instruction->imm != BPF_ADD)
		return instruction->imm == (BPF_ADD | BPF_FETCH) ? &fetching_add : &other_atomic;
	if (address.kind == VALUE_MIXED)
		return &mixed_pointer;
	if (address.kind == VALUE_STATE)
		return inspect_state(inspection, instruction, &address);
	if (is_atomic)
		return &misplaced_atomic;
	if (address.kind == VALUE_STACK || address.kind == VALUE_DATAGRAM)
		return inspect_stack(inspection, &address);
	if (address.kind == VALUE_FRAME && (instruction->code != (BPF_LDX | BPF_MEM | BPF_W) ||
					    address.most > offsetof(struct xdp_md, data_end)))
		return &frame_access;
	return NULL;
}

/* Of the driver's seven helpers, the API needs one here. */
static const struct offload_fault *inspect_jump(const struct bpf_insn *instruction)
{
	if (instruction->code == CODE_CALL)
		return instruction->src_reg || instruction->imm != BPF_FUNC_map_lookup_elem ?
			       &offload_fault_call :
			       NULL;
	if (instruction->code == (BPF_JMP32 | BPF_JA) || BPF_OP(instruction->code) > BPF_JSLE)
		return &unknown_instruction;
	return NULL;
}

static const struct offload_fault *inspect(struct inspection *inspection,
					   const struct bpf_insn *instruction,
					   const struct value *registers)
{
	switch (BPF_CLASS(instruction->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		return inspect_operation(instruction, registers);
	case BPF_JMP:
	case BPF_JMP32:
		return inspect_jump(instruction);
	case BPF_LD:
		if (instruction->code != CODE_WIDE_LOAD)
			return &unknown_instruction;
		return instruction->src_reg > BPF_PSEUDO_MAP_FD ? &constant_table : NULL;
	default:
		return inspect_access(inspection, instruction, registers);
	}
}

static void visit(size_t at, const struct value *registers, void *context)
{
	struct inspection *inspection = context;

	inspection->at = at;

	const struct offload_fault *fault =
		inspect(inspection, &inspection->code->instructions[at], registers);

	if (fault)
		find(inspection, fault);
}

int offload_review(const struct offload_code *code, struct offload_review *review)
{
	struct inspection inspection = { .code = code, .review = review };

	*review = (struct offload_review){ 0 };
	if (code->count > OFFLOAD_INSTRUCTIONS)
		return spinet_fail(E2BIG, "it has %zu instructions, and the limit on a NIC is %d",
				   code->count, OFFLOAD_INSTRUCTIONS);

	const int error = offload_walk(code, visit, &inspection);

	inspection.at = inspection.too_deep - 1;
	if (inspection.too_deep)
		find(&inspection, &deep_stack);
	for (uint32_t word = 0; word < STATE_WORDS; word++) {
		inspection.at = inspection.readers[word] - 1;
		if (inspection.readers[word] && inspection.counted >> word & 1)
			find(&inspection, &counter_read);
	}
	return error;
}
