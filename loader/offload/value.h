/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel's verifier knows of a register, over all the paths to one instruction. */
#ifndef SPINET_OFFLOAD_VALUE_H
#define SPINET_OFFLOAD_VALUE_H

#include "offload/code.h"

enum value_kind {
	VALUE_UNSET,
	VALUE_NUMBER,
	VALUE_FRAME, /* the XDP context */
	VALUE_PACKET,
	VALUE_STACK,
	VALUE_DATAGRAM, /* the caller's stack */
	VALUE_STATE,
	VALUE_MIXED, /* a pointer, whose kind depends on the path */
};

/* A number, or a pointer's offset. */
struct value {
	uint64_t least;
	uint64_t most;
	uint64_t residues; /* a bit for each that it may be, modulo 64 */
	enum value_kind kind;
	bool is_constant; /* on each path, though not always the same one */
};

struct value value_exactly(enum value_kind kind, uint64_t number);
struct value value_up_to(uint64_t most);

/* Of an instruction of class BPF_ALU or BPF_ALU64. */
struct value value_result(const struct bpf_insn *instruction, struct value target,
			  struct value source);

/* Narrows the operands of a conditional jump. False if it never goes that way. */
bool value_assume(const struct bpf_insn *jump, bool is_taken, struct value *left,
		  struct value *right);

/* Makes `into` cover `other` too, and says whether it grew. With `leaps`, only twice more. */
bool value_join(struct value *into, const struct value *other, bool leaps);

#endif
