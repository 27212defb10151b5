/* The verifier's log. The explanation names the function, and the log is kept whole. */
#include "function/code.h"
#include "function/text.h"
#include "fuzz/support/fuzz.h"
#include "fuzz/support/kinds.h"

#define PREAMBLE 2

static struct spinet_function *function;
static struct bpf_object *linked;
static struct bpf_program *program;

/* Only loading lays a program out, so this makes one: two calls, then the function's own code. */
static void lay_out(void)
{
	const struct object_section *text = function->object.text;
	const size_t count = PREAMBLE + text->header->sh_size / sizeof(struct bpf_insn);
	AUTO_FREE struct bpf_insn *code = calloc(count, sizeof(*code));
	const char *const callees[PREAMBLE] = { "spin_payload_handler", "step_step" };

	for (int at = 0; at < PREAMBLE; at++) {
		const uint64_t offset = object_symbol(&function->object, callees[at])->offset;

		code[at] = (struct bpf_insn){
			.code = CODE_CALL,
			.src_reg = BPF_PSEUDO_CALL,
			.imm = PREAMBLE + (int)(offset / sizeof(*code)) - (at + 1),
		};
	}
	memcpy(code + PREAMBLE, text->data, text->header->sh_size);
	require(bpf_program__set_insns(program, code, count) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	AUTO_FREE char *bytes = NULL;
	size_t size;

	(void)argc, (void)argv;
	function = open_kinds();
	require(function_link(function, &bytes, &size) == 0);
	linked = bpf_object__open_mem(bytes, size, NULL);
	require(linked);
	program = bpf_object__next_program(linked, NULL);
	lay_out();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *log = fuzz_text(data, size);

	forget_error();
	require(refused(
		function_explain_refusal(function, program, log, size % 2 ? -ENOSPC : -EACCES)));
	require(text_starts_with(spinet_error(), "kinds.c:"));
	require(log[0] == '\0' || strcmp(spinet_error_log(), log) == 0);
	return 0;
}
