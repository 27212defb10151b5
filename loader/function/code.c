/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/code.h"

#include <string.h>

#include <internal/cleanup.h>
#include <spinet/handler/abi.h>

#include "base/error.h"
#include "function/calls.h"
#include "function/source.h"

/* The oldest supported kernel charges each frame in steps of this many bytes, and at least one. */
#define FRAME_STEP 32

/* The kernel's limit, which the runtime's own frames count against too. */
#define DEEPEST_CALL 8

#define CODE_MOVE	  (BPF_ALU64 | BPF_MOV | BPF_X)
#define CODE_ADD_CONSTANT (BPF_ALU64 | BPF_ADD)

#define USE_THE_API "A function may use only the calls of <spinet/handler.h>."

const char *const handler_names[HANDLER_KINDS] = { "header", "payload", "completion" };
const char *const handler_symbols[HANDLER_KINDS] = { "spin_header_handler", "spin_payload_handler",
						     "spin_completion_handler" };

#define CALL_SYMBOL(type, name, ...) "spin_call_" #name,
static const char *const api_calls[] = { EACH_CALL(CALL_SYMBOL) };

struct routine {
	struct code_needs needs;
	enum {
		UNSEEN,
		ENTERED,
		DONE
	} progress;
};

/* What is known about an instruction. */
struct note {
	const struct object_symbol *relocation;
	const struct object_symbol *begins; /* the routine that it is the first of */
};

struct walk {
	const struct object *object;
	const struct bpf_insn *instructions;
	size_t count;
	struct note *notes;	  /* by instruction */
	struct routine *routines; /* by symbol */
	unsigned int depth;
};

bool code_is_api_call(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(api_calls); i++)
		if (strcmp(api_calls[i], name) == 0)
			return true;
	return false;
}

static int take_notes(struct walk *walk)
{
	const struct object *object = walk->object;
	size_t count;
	const Elf64_Rel *relocations = object_relocations(object, object->text, &count);

	for (size_t i = 0; i < count; i++) {
		const size_t at = relocations[i].r_offset / sizeof(struct bpf_insn);
		const uint8_t code = walk->instructions[at].code;
		const struct object_symbol *symbol =
			&object->symbols[ELF64_R_SYM(relocations[i].r_info)];

		if ((code != CODE_CALL && code != CODE_WIDE_LOAD) || walk->notes[at].relocation ||
		    relocations[i].r_offset % sizeof(struct bpf_insn) != 0 ||
		    (symbol->section && object_is_description(symbol->section)))
			return object_damaged(object, "bad relocation");
		walk->notes[at].relocation = symbol;
	}
	for (size_t i = 0; i < object->symbol_count; i++) {
		const struct object_symbol *symbol = &object->symbols[i];

		if (symbol->type != STT_FUNC)
			continue;
		if (symbol->section != object->text || symbol->size == 0 ||
		    (symbol->offset | symbol->size) % sizeof(struct bpf_insn) != 0)
			return object_damaged(object, "bad symbol");
		walk->notes[symbol->offset / sizeof(struct bpf_insn)].begins = symbol;
	}
	return 0;
}

/* How far below the frame pointer the instruction reaches. clang takes an address in two steps. */
static int64_t stack_reach(const struct bpf_insn *instruction, const struct bpf_insn *end)
{
	const uint8_t class = BPF_CLASS(instruction->code);
	const struct bpf_insn *next = instruction + 1;

	if (class == BPF_LDX && instruction->src_reg == BPF_REG_10)
		return -instruction->off;
	if ((class == BPF_ST || class == BPF_STX) && instruction->dst_reg == BPF_REG_10)
		return -instruction->off;
	if (instruction->code == CODE_MOVE && instruction->src_reg == BPF_REG_10 && next < end &&
	    next->code == CODE_ADD_CONSTANT && next->dst_reg == instruction->dst_reg)
		return -(int64_t)next->imm;
	return 0;
}

static uint32_t frame_size(const struct bpf_insn *first, const struct bpf_insn *end)
{
	int64_t size = 1;

	for (const struct bpf_insn *instruction = first; instruction < end; instruction++) {
		const int64_t reach = stack_reach(instruction, end);

		if (reach > size)
			size = reach < UINT16_MAX ? reach : UINT16_MAX;
	}
	return (uint32_t)(size + FRAME_STEP - 1) / FRAME_STEP * FRAME_STEP;
}

static int refuse(const struct walk *walk, size_t at, const char *advice, const char *problem,
		  const char *subject)
{
	const struct source_place place = source_of_instruction(walk->object, at);

	return source_fail(&place, advice, "%s%s", problem, subject);
}

static int visit_routine(struct walk *walk, const struct object_symbol *symbol);

static int visit_callee(struct walk *walk, size_t at, int64_t target, struct code_needs *needs)
{
	const struct object_symbol *symbol =
		target >= 0 && (uint64_t)target < walk->count ? walk->notes[target].begins : NULL;
	const struct routine *callee;
	int error;

	if (!symbol)
		return object_damaged(walk->object, "a call leads nowhere");
	callee = &walk->routines[symbol - walk->object->symbols];
	if (callee->progress == ENTERED)
		return refuse(walk, at, "BPF has no recursion; write it as a loop.",
			      "recursive call of ", symbol->name);
	if (walk->depth == DEEPEST_CALL)
		return refuse(walk, at, "Make some of the functions SPIN_INLINE.",
			      "calls are nested too deeply at ", symbol->name);
	error = visit_routine(walk, symbol);
	if (callee->needs.stack > needs->stack)
		needs->stack = callee->needs.stack;
	if (needs->send == NO_INSTRUCTION)
		needs->send = callee->needs.send;
	if (needs->event == NO_INSTRUCTION)
		needs->event = callee->needs.event;
	return error;
}

static int visit_helper(const struct walk *walk, size_t at)
{
	const struct bpf_insn *call = &walk->instructions[at];
	char number[16];

	if (call->src_reg == 0 && call->imm == SPIN_LOOP_HELPER && !walk->notes[at].relocation)
		return 0;
	snprintf(number, sizeof(number), "%d", call->imm);
	return refuse(walk, at, USE_THE_API, "call of kernel helper ", number);
}

static int visit_call(struct walk *walk, size_t at, struct code_needs *needs)
{
	const struct bpf_insn *call = &walk->instructions[at];
	const struct object_symbol *symbol = walk->notes[at].relocation;
	const size_t base = symbol ? symbol->offset / sizeof(*call) : at;

	if (call->src_reg != BPF_PSEUDO_CALL)
		return visit_helper(walk, at);
	if (!symbol || symbol->section == walk->object->text)
		return visit_callee(walk, at, (int64_t)base + call->imm + 1, needs);
	if (!symbol->undefined || !code_is_api_call(symbol->name) || call->imm != -1)
		return refuse(walk, at, "Define it in this file. " USE_THE_API,
			      "call of the undefined function ", symbol->name);
	if (needs->send == NO_INSTRUCTION && strcmp(symbol->name, "spin_call_send") == 0)
		needs->send = at;
	if (needs->event == NO_INSTRUCTION && strcmp(symbol->name, "spin_call_event") == 0)
		needs->event = at;
	return 0;
}

/* A wide load gives a number, the address of a constant, or that of a loop's body. */
static int visit_wide_load(struct walk *walk, size_t at, struct code_needs *needs)
{
	const struct bpf_insn *load = &walk->instructions[at];
	const struct object_symbol *symbol = walk->notes[at].relocation;

	if (load->src_reg != 0 || at + 1 == walk->count)
		return refuse(walk, at, USE_THE_API, "reference to a kernel object", "");
	if (symbol && !symbol->section)
		return refuse(walk, at, "Define it in this file, as a constant or as state.",
			      "use of the undefined symbol ", symbol->name);
	if (!symbol || symbol->section != walk->object->text)
		return 0;
	return visit_callee(walk, at,
			    ((int64_t)symbol->offset + load->imm) / (int64_t)sizeof(*load), needs);
}

static int visit_instruction(struct walk *walk, size_t at, struct code_needs *needs)
{
	const uint8_t code = walk->instructions[at].code;

	if (code == CODE_CALL)
		return visit_call(walk, at, needs);
	if (code == CODE_WIDE_LOAD)
		return visit_wide_load(walk, at, needs);
	if (code == (CODE_CALL | BPF_X))
		return refuse(walk, at, "BPF has no function pointers; use a switch.",
			      "call through a pointer", "");
	if (BPF_CLASS(code) == BPF_LD && code != 0)
		return refuse(walk, at, USE_THE_API, "direct access to the packet", "");
	return 0;
}

static int visit_routine(struct walk *walk, const struct object_symbol *symbol)
{
	struct routine *routine = &walk->routines[symbol - walk->object->symbols];
	const size_t first = symbol->offset / sizeof(struct bpf_insn);
	const size_t end = first + symbol->size / sizeof(struct bpf_insn);
	int error = 0;

	if (routine->progress == DONE)
		return 0;
	routine->progress = ENTERED;
	routine->needs = (struct code_needs){ .send = NO_INSTRUCTION, .event = NO_INSTRUCTION };
	walk->depth++;
	for (size_t at = first; !error && at < end; at++)
		error = visit_instruction(walk, at, &routine->needs);
	walk->depth--;
	routine->needs.stack += frame_size(walk->instructions + first, walk->instructions + end);
	routine->progress = DONE;
	return error;
}

int code_check(const struct object *object, struct code_needs needs[HANDLER_KINDS])
{
	const size_t count = object->text->header->sh_size / sizeof(struct bpf_insn);
	AUTO_FREE struct note *notes = calloc(count + 1, sizeof(*notes));
	AUTO_FREE struct routine *routines = calloc(object->symbol_count, sizeof(*routines));
	struct walk walk = {
		.object = object,
		.instructions = (const struct bpf_insn *)object->text->data,
		.count = count,
		.notes = notes,
		.routines = routines,
	};
	int error;

	if (!notes || !routines)
		return spinet_fail_errno("cannot check %s", object->name);
	error = take_notes(&walk);
	for (size_t i = 0; !error && i < object->symbol_count; i++)
		if (object->symbols[i].type == STT_FUNC)
			error = visit_routine(&walk, &object->symbols[i]);
	for (size_t kind = 0; kind < HANDLER_KINDS; kind++) {
		const struct object_symbol *symbol = object_symbol(object, handler_symbols[kind]);

		needs[kind] =
			(struct code_needs){ .send = NO_INSTRUCTION, .event = NO_INSTRUCTION };
		if (symbol && symbol->type == STT_FUNC)
			needs[kind] = routines[symbol - object->symbols].needs;
	}
	return error;
}
