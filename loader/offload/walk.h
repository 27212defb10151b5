/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Follows values through a routine. The driver's rules are about what the verifier knows at each
 * instruction, and without a card nobody can ask the verifier that.
 */
#ifndef SPINET_OFFLOAD_WALK_H
#define SPINET_OFFLOAD_WALK_H

#include "offload/value.h"

/* The frame pointer, as an offset into the stack. */
#define WALK_STACK_TOP 512U

/* `registers` are as the instruction finds them. */
typedef void walk_visitor(size_t at, const struct value *registers, void *context);

/* Visits, once and in order, each instruction that can be reached. */
int offload_walk(const struct offload_code *code, walk_visitor *visit, void *context);

/* The second operand of an operation or a jump. */
struct value walk_operand(const struct bpf_insn *instruction, const struct value *registers);

/* Where a load or a store goes, and how many bytes it moves. */
struct value walk_address(const struct bpf_insn *instruction, const struct value *registers);
uint32_t walk_size(const struct bpf_insn *instruction);

#endif
