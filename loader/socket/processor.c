/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/processor.h"

#ifdef __x86_64__

#define PREFIX_16_BITS	 0x66
#define PREFIX_REX	 0x40
#define REX_64_BITS	 0x08
#define OPCODE_BYTE	 0xf6
#define OPCODE_WORD	 0xf7
#define OPERATION_DIVIDE 6

uintptr_t processor_address(const ucontext_t *context)
{
	return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

/* The ModRM byte, and the index byte and displacement that it calls for. */
static uint32_t operand_length(const uint8_t *operand)
{
	const uint32_t mode = operand[0] >> 6;
	const bool has_index = mode != 3 && (operand[0] & 7) == 4;
	const bool has_no_base = mode == 0 && (operand[has_index] & 7) == 5;

	return 1U + has_index + (mode == 1) + (mode == 2 || has_no_base ? 4 : 0);
}

bool processor_finish_division(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	const uint8_t *code = (const uint8_t *)registers[REG_RIP]; /* NOLINT(*-no-int-to-ptr) */
	const uint64_t dividend = (uint64_t)registers[REG_RAX];
	uint64_t mask = UINT32_MAX;

	if (*code == PREFIX_16_BITS) {
		mask = UINT16_MAX;
		code++;
	}
	if ((*code & 0xf0) == PREFIX_REX && (*code++ & REX_64_BITS))
		mask = UINT64_MAX;
	if ((code[0] != OPCODE_BYTE && code[0] != OPCODE_WORD) ||
	    ((code[1] >> 3) & 7) != OPERATION_DIVIDE)
		return false;
	if (code[0] == OPCODE_BYTE) {
		registers[REG_RAX] = (greg_t)(dividend & UINT8_MAX) << 8;
	} else {
		registers[REG_RAX] = 0;
		registers[REG_RDX] = (greg_t)(dividend & mask);
	}
	registers[REG_RIP] = (greg_t)(code + 1 + operand_length(code + 1));
	return true;
}

#else

uintptr_t processor_address(const ucontext_t *context __attribute__((unused)))
{
#ifdef __aarch64__
	return context->uc_mcontext.pc;
#else
	return 0;
#endif
}

bool processor_finish_division(ucontext_t *context __attribute__((unused)))
{
	return false;
}

#endif
