/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function as bytecode for a NIC, and the rules that the nfp driver has for such code. */
#ifndef SPINET_OFFLOAD_CODE_H
#define SPINET_OFFLOAD_CODE_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OFFLOAD_FUNCTIONS    8 /* in one NIC's program */
#define OFFLOAD_INSTRUCTIONS 2048

/* The card has 512 bytes. The entry takes half, and a call saves 36. */
#define OFFLOAD_STACK 216

/* A map's element is 64 bytes, and its key takes 8. */
#define OFFLOAD_STATE 56

/*
 * One routine, which takes the frame and a struct spin_nic_datagram. A wide load that is marked
 * BPF_PSEUDO_MAP_FD stands for the map of its state.
 */
struct offload_code {
	struct bpf_insn *instructions;
	size_t count;
};

static inline bool offload_loads_map(const struct bpf_insn *instruction)
{
	return instruction->code == (BPF_LD | BPF_IMM | BPF_DW) &&
	       instruction->src_reg == BPF_PSEUDO_MAP_FD;
}

struct offload_fault {
	const char *problem;
	const char *advice;
};

/* The one fault that a symbol may say more about. */
extern const struct offload_fault offload_fault_call;

#define OFFLOAD_FINDINGS 64

struct offload_review {
	struct offload_finding {
		size_t at;
		const struct offload_fault *fault;
	} findings[OFFLOAD_FINDINGS]; /* the first of them */
	size_t count;
	uint16_t wide_counters; /* a bit for each word of the state that begins a 64-bit counter */
};

/* The code may be anything. Fails only if it is no routine at all, or too long. */
int offload_review(const struct offload_code *code, struct offload_review *review);

#endif
