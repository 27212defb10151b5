/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes bytecode out of an object. libbpf would bring global data and BTF, which no NIC takes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "function/code.h"
#include "offload/program.h"

#define MAP_SYMBOL "spin_nic_map"

const struct object_symbol *offload_referent(const struct object *object, size_t instruction)
{
	size_t count;
	const Elf64_Rel *relocations = object_relocations(object, object->text, &count);

	for (size_t i = 0; i < count; i++) {
		if (relocations[i].r_offset == instruction * sizeof(struct bpf_insn))
			return &object->symbols[ELF64_R_SYM(relocations[i].r_info)];
	}
	return NULL;
}

int offload_extract(const struct object *object, const char *name, struct offload_code *code,
		    size_t *first)
{
	const struct object_symbol *routine = object_symbol(object, name);

	if (!routine || !object->text || routine->section != object->text || !routine->size)
		return object_damaged(object, "no code for a NIC");
	*first = routine->offset / sizeof(struct bpf_insn);
	code->count = routine->size / sizeof(struct bpf_insn);
	code->instructions = malloc(routine->size);
	if (!code->instructions)
		return spinet_fail(ENOMEM, "out of memory");
	memcpy(code->instructions, object->text->data + routine->offset, routine->size);
	for (size_t at = 0; at < code->count; at++) {
		struct bpf_insn *instruction = &code->instructions[at];
		const struct object_symbol *symbol = instruction->code == CODE_WIDE_LOAD ?
							     offload_referent(object, *first + at) :
							     NULL;

		if (symbol && strcmp(symbol->name, MAP_SYMBOL) == 0)
			instruction->src_reg = BPF_PSEUDO_MAP_FD;
		else if (symbol)
			instruction->src_reg = BPF_PSEUDO_MAP_VALUE;
	}
	return 0;
}
