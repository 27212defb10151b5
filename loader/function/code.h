/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function's instructions, as routines and the calls between them. */
#ifndef SPINET_FUNCTION_CODE_H
#define SPINET_FUNCTION_CODE_H

#include <internal/traits.h>

#include "function/object.h"

#define HANDLER_STACK_LIMIT 256

#define CODE_CALL      (BPF_JMP | BPF_CALL)
#define CODE_WIDE_LOAD (BPF_LD | BPF_IMM | BPF_DW)
#define NO_INSTRUCTION SIZE_MAX

/* What a routine and all that it calls need of the runtime. */
struct code_needs {
	uint32_t stack;
	size_t send;  /* an instruction that sends, or NO_INSTRUCTION */
	size_t event; /* the same for events */
};

/*
 * Checks that the code calls nothing but itself and the handler API, and gives each handler's
 * needs. An absent handler has none.
 */
int code_check(const struct object *object, struct code_needs needs[HANDLER_KINDS]);

/* Whether a symbol is one of abi.h's calls. */
bool code_is_api_call(const char *name);

/* By enum handler_kind: "header" and "spin_header_handler". */
extern const char *const handler_names[HANDLER_KINDS];
extern const char *const handler_symbols[HANDLER_KINDS];

#endif
