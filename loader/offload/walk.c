/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "offload/walk.h"

#include <internal/cleanup.h>

#include "base/error.h"
#include "function/code.h"

#define STACK_SLOTS (WALK_STACK_TOP / 8)

/* Enough turns for a loop to go through every byte of the state. */
#define PATIENT_JOINS 80

struct machine {
	struct value registers[MAX_BPF_REG];
	struct value slots[STACK_SLOTS];
};

/* Where paths meet. */
struct junction {
	struct machine machine;
	uint32_t joins;
	bool has_news;
};

struct walk {
	const struct offload_code *code;
	uint32_t *junction_at; /* by instruction: its number, from 1, or 0 */
	struct junction *junctions;
	walk_visitor *visit; /* NULL until nothing is left to learn */
	void *context;
};

static bool is_jump(const struct bpf_insn *instruction)
{
	const uint8_t class = BPF_CLASS(instruction->code);
	const uint8_t operation = BPF_OP(instruction->code);

	return (class == BPF_JMP || class == BPF_JMP32) && operation != BPF_CALL &&
	       operation != BPF_EXIT;
}

static bool ends_path(const struct bpf_insn *instruction)
{
	return instruction->code == (BPF_JMP | BPF_EXIT) || instruction->code == (BPF_JMP | BPF_JA);
}

static size_t target_of(const struct offload_code *code, size_t at)
{
	return at + 1 + (size_t)code->instructions[at].off;
}

struct value walk_operand(const struct bpf_insn *instruction, const struct value *registers)
{
	const uint8_t class = BPF_CLASS(instruction->code);

	if (BPF_SRC(instruction->code) == BPF_X)
		return registers[instruction->src_reg];
	return value_exactly(VALUE_NUMBER, class == BPF_ALU || class == BPF_JMP32 ?
						   (uint32_t)instruction->imm :
						   (uint64_t)instruction->imm);
}

struct value walk_address(const struct bpf_insn *instruction, const struct value *registers)
{
	const bool loads = BPF_CLASS(instruction->code) == BPF_LDX;

	return value_result(&(struct bpf_insn){ .code = BPF_ALU64 | BPF_ADD },
			    registers[loads ? instruction->src_reg : instruction->dst_reg],
			    value_exactly(VALUE_NUMBER, (uint64_t)instruction->off));
}

uint32_t walk_size(const struct bpf_insn *instruction)
{
	static const uint8_t sizes[] = { 4, 2, 1, 8 };

	return sizes[BPF_SIZE(instruction->code) >> 3];
}

static uint64_t largest_in(uint32_t size)
{
	return UINT64_MAX >> (64 - 8 * size);
}

/* The verifier remembers only what lies at the start of a slot. */
static struct value *slot_at(struct machine *machine, const struct value *address)
{
	if (address->kind != VALUE_STACK || address->least != address->most ||
	    address->least >= WALK_STACK_TOP || address->least % 8)
		return NULL;
	return &machine->slots[address->least / 8];
}

static struct value load(struct machine *machine, const struct bpf_insn *instruction)
{
	const struct value address = walk_address(instruction, machine->registers);
	const struct value *slot = slot_at(machine, &address);
	const uint64_t largest = largest_in(walk_size(instruction));

	if (address.kind == VALUE_FRAME)
		return value_exactly(VALUE_PACKET, 0);
	if (slot && slot->kind != VALUE_UNSET && slot->most <= largest)
		return *slot;
	return value_up_to(largest);
}

static void store(struct machine *machine, const struct bpf_insn *instruction)
{
	const struct value address = walk_address(instruction, machine->registers);
	const struct value *value = &machine->registers[instruction->src_reg];
	struct value *slot = slot_at(machine, &address);

	if (address.kind != VALUE_STACK)
		return;
	for (uint64_t i = address.least / 8; i <= address.most / 8 && i < STACK_SLOTS; i++)
		machine->slots[i] = value_up_to(UINT64_MAX);
	if (slot && (instruction->code & ~BPF_DW) == (BPF_STX | BPF_MEM) &&
	    value->most <= largest_in(walk_size(instruction)))
		*slot = *value;
}

static void call(struct machine *machine, const struct bpf_insn *instruction)
{
	const bool looks_up = !instruction->src_reg && instruction->imm == BPF_FUNC_map_lookup_elem;

	for (size_t i = BPF_REG_1; i <= BPF_REG_5; i++)
		machine->registers[i] = (struct value){ .kind = VALUE_UNSET };
	machine->registers[0] = looks_up ? value_exactly(VALUE_STATE, 0) : value_up_to(UINT64_MAX);
}

static void execute(struct machine *machine, const struct bpf_insn *instruction)
{
	const uint8_t class = BPF_CLASS(instruction->code);
	struct value *target = &machine->registers[instruction->dst_reg];

	if (class == BPF_ALU || class == BPF_ALU64)
		*target = value_result(instruction, *target,
				       walk_operand(instruction, machine->registers));
	else if (class == BPF_LDX)
		*target = load(machine, instruction);
	else if (class == BPF_ST || class == BPF_STX)
		store(machine, instruction);
	else if (instruction->code == CODE_CALL)
		call(machine, instruction);
	else if (instruction->code == CODE_WIDE_LOAD)
		*target = value_exactly(VALUE_NUMBER, (uint32_t)instruction[0].imm |
							      (uint64_t)instruction[1].imm << 32);
}

static void arrive(const struct walk *walk, size_t at, const struct machine *machine)
{
	struct junction *junction = &walk->junctions[walk->junction_at[at] - 1];
	const bool leaps = junction->joins > PATIENT_JOINS;
	bool grew = !junction->joins;

	for (size_t i = 0; i < MAX_BPF_REG; i++)
		grew |= value_join(&junction->machine.registers[i], &machine->registers[i], leaps);
	for (size_t i = 0; i < STACK_SLOTS; i++)
		grew |= value_join(&junction->machine.slots[i], &machine->slots[i], leaps);
	junction->joins += grew;
	junction->has_news |= grew;
}

static bool assume(struct machine *machine, const struct bpf_insn *jump, bool is_taken)
{
	struct value constant = walk_operand(jump, machine->registers);

	return value_assume(jump, is_taken, &machine->registers[jump->dst_reg],
			    BPF_SRC(jump->code) == BPF_X ? &machine->registers[jump->src_reg] :
							   &constant);
}

/* From a junction to the next ones. */
static void follow(const struct walk *walk, size_t at, struct machine machine)
{
	do {
		const struct bpf_insn *instruction = &walk->code->instructions[at];

		if (walk->visit)
			walk->visit(at, machine.registers, walk->context);
		if (is_jump(instruction)) {
			struct machine taken = machine;

			if (assume(&taken, instruction, true))
				arrive(walk, target_of(walk->code, at), &taken);
			if (!assume(&machine, instruction, false))
				return;
		}
		if (ends_path(instruction))
			return;
		execute(&machine, instruction);
		at += instruction->code == CODE_WIDE_LOAD ? 2 : 1;
	} while (!walk->junction_at[at]);
	arrive(walk, at, &machine);
}

static bool sweep(const struct walk *walk)
{
	bool had_news = false;

	for (size_t at = 0; at < walk->code->count; at++) {
		if (!walk->junction_at[at])
			continue;

		struct junction *junction = &walk->junctions[walk->junction_at[at] - 1];

		if (walk->visit ? !junction->joins : !junction->has_news)
			continue;
		junction->has_news = false;
		had_news = true;
		follow(walk, at, junction->machine);
	}
	return had_news;
}

/* Gives their number, or 0 if some path would leave the routine. */
static uint32_t mark_junctions(const struct offload_code *code, uint32_t *junction_at)
{
	uint32_t count = junction_at[0] = 1;

	if (!code->count || !ends_path(&code->instructions[code->count - 1]))
		return 0;
	for (size_t at = 0; at < code->count; at++) {
		const struct bpf_insn *instruction = &code->instructions[at];
		const size_t target = target_of(code, at);

		if (instruction->dst_reg >= MAX_BPF_REG || instruction->src_reg >= MAX_BPF_REG ||
		    (instruction->code == CODE_WIDE_LOAD && instruction[1].code) ||
		    (is_jump(instruction) && target >= code->count))
			return 0;
		if (is_jump(instruction) && !junction_at[target])
			junction_at[target] = ++count;
	}
	return count;
}

int offload_walk(const struct offload_code *code, walk_visitor *visit, void *context)
{
	AUTO_FREE uint32_t *junction_at = calloc(code->count + 1, sizeof(*junction_at));
	const uint32_t count = junction_at ? mark_junctions(code, junction_at) : 1;
	AUTO_FREE struct junction *junctions = calloc(count + 1, sizeof(*junctions));
	struct walk walk = { code, junction_at, junctions, NULL, context };
	struct machine start = { 0 };

	if (!junction_at || !junctions)
		return spinet_fail(ENOMEM, "out of memory");
	if (!count)
		return spinet_fail(ENOEXEC, "its code for a NIC is damaged");
	start.registers[BPF_REG_1] = value_exactly(VALUE_FRAME, 0);
	start.registers[BPF_REG_2] = value_exactly(VALUE_DATAGRAM, 0);
	start.registers[BPF_REG_10] = value_exactly(VALUE_STACK, WALK_STACK_TOP);
	arrive(&walk, 0, &start);
	while (sweep(&walk))
		;
	walk.visit = visit;
	sweep(&walk);
	return 0;
}
