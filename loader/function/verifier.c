/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says what the verifier's log means, and at which of the user's lines. */
#include <ctype.h>

#include "base/error.h"
#include "function/code.h"
#include "function/private.h"
#include "function/source.h"
#include "function/text.h"

#define BOUND_THE_LOOP \
	"Give each loop a small constant bound, or write it with SPIN_LOOP_BODY and spin_loop()."

/* The verifier's words, which differ between kernels, and ours. The first match is taken. */
struct rule {
	const char *clues[12];
	const char *problem;
	const char *advice;
	bool is_cumulative; /* all that ran before is to blame, not the last instruction */
};

static const struct rule rules[] = {
	{ { "program is too large", "too complex", "too many states" },
	  "too complex for the verifier, which follows every path and every turn of a loop",
	  BOUND_THE_LOOP " Start a sum in a loop's data from spin_unknown(ctx, 0).",
	  true },
	{ { "infinite loop", "back-edge", "never exits" },
	  "the verifier cannot see that this loop ends",
	  BOUND_THE_LOOP,
	  true },
	{ { "combined stack size", "call stack of" },
	  "the calls need more stack than the kernel allows",
	  "Keep large variables in state, and make nested functions SPIN_INLINE.",
	  true },
	{ { "write into map forbidden" },
	  "a constant or a parameter is written to",
	  "Keep what changes in state.",
	  false },
	{ { "!read_ok", "invalid read from stack", "invalid indirect read from stack" },
	  "a variable may be read before it is set",
	  "Initialise it where it is declared.",
	  false },
	{ { "misaligned" },
	  "an access may be misaligned",
	  "Use __builtin_memcpy(), or a field of the right type. Atomics need an aligned field.",
	  false },
	{ { "invalid access to map value", "unbounded", "min value is", "max value is",
	    "variable-offset", "variable offset", "to stack", "from stack", "stack off",
	    "pointer offset", "out of bounds" },
	  "an index or an offset may be out of bounds",
	  "Bound it where it is used: array[spin_index(index, count)].",
	  false },
	{ { "invalid mem access" },
	  "the verifier does not know what this pointer points to",
	  "A pointer cannot be null, made from a number, or kept in state; keep an index.",
	  false },
	{ { "pointer arithmetic", "on pointer prohibited", "pointer prohibited", "leaks addr" },
	  "a pointer is used as a number",
	  "Only add an offset to a pointer; compute with indexes.",
	  false },
	{ { "div by zero", "invalid shift" },
	  "a division by zero, or a shift by more than the width",
	  "Correct the constant.",
	  false },
};

static const struct rule unknown_rule = {
	.problem = "the kernel's verifier refuses this",
	.advice = "Simplify the code here; the verifier's log shows the path that it took.",
};

/* As the kernel saw it: libbpf lays the routines out anew, in the order of their use. */
struct program {
	const struct object *object;
	const struct bpf_insn *instructions;
	size_t count;
	size_t *origins; /* by instruction: its number in the user's object, or NO_INSTRUCTION */
};

/* Linking changes only the operands of calls and wide loads. */
static bool is_copy(const struct bpf_insn *copy, const struct bpf_insn *original, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const uint8_t code = original[i].code;
		const bool is_linked = code == CODE_CALL || code == CODE_WIDE_LOAD || code == 0;

		if (copy[i].code != code || copy[i].dst_reg != original[i].dst_reg ||
		    (!is_linked && memcmp(&copy[i], &original[i], sizeof(*copy)) != 0))
			return false;
	}
	return true;
}

static void trace_routine(const struct program *program, size_t start)
{
	const struct object *object = program->object;

	for (size_t i = 0; i < object->symbol_count; i++) {
		const struct object_symbol *symbol = &object->symbols[i];
		const size_t first = symbol->offset / sizeof(struct bpf_insn);
		const size_t count = symbol->size / sizeof(struct bpf_insn);

		if (symbol->type != STT_FUNC || count > program->count - start ||
		    !is_copy(program->instructions + start,
			     (const struct bpf_insn *)object->text->data + first, count))
			continue;
		for (size_t step = 0; step < count; step++)
			program->origins[start + step] = first + step;
		return;
	}
}

static void trace_origins(const struct program *program)
{
	for (size_t at = 0; at < program->count; at++)
		program->origins[at] = NO_INSTRUCTION;
	for (size_t at = 0; at < program->count; at++) {
		const struct bpf_insn *instruction = &program->instructions[at];
		const size_t target = at + 1 + (size_t)(int64_t)instruction->imm;

		if (((instruction->code == CODE_CALL && instruction->src_reg == BPF_PSEUDO_CALL) ||
		     (instruction->code == CODE_WIDE_LOAD &&
		      instruction->src_reg == BPF_PSEUDO_FUNC)) &&
		    target < program->count)
			trace_routine(program, target);
	}
}

/* Steps back from the start of a line, or from the log's end, to the start of the line before. */
static const char *previous_line(const char *log, const char *line)
{
	const char *newline;

	if (line == log)
		return NULL;
	newline = memrchr(log, '\n', (size_t)(line - 1 - log));
	return newline ? newline + 1 : log;
}

/* The number of the instruction that a line shows, as in "12: (b7) r0 = 0", or NO_INSTRUCTION. */
static size_t instruction_on(const char *line)
{
	char *end;
	const size_t number = strtoul(line, &end, 10);

	return isdigit((unsigned char)line[0]) && text_starts_with(end, ": (") ? number :
										 NO_INSTRUCTION;
}

static const struct rule *match(const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		for (const char *const *clue = rules[i].clues; *clue; clue++)
			if (memmem(line, strcspn(line, "\n"), *clue, strlen(*clue)))
				return &rules[i];
	return NULL;
}

static bool is_remark(const char *line)
{
	static const char *const others[] = { "processed ",	    "verification time",
					      "stack depth",	    "cur state",
					      "old state",	    "from ",
					      "max_states_per_insn" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (text_starts_with(line, others[i]))
			return false;
	return isalpha((unsigned char)line[0]);
}

/* The complaint follows the last instruction. Sets `words` to the line that makes it. */
static const struct rule *find_complaint(const char *log, const char **words)
{
	const struct rule *found = &unknown_rule;

	*words = "";
	for (const char *line = previous_line(log, log + strlen(log));
	     line && instruction_on(line) == NO_INSTRUCTION; line = previous_line(log, line)) {
		const struct rule *rule = is_remark(line) ? match(line) : NULL;

		if (rule || (is_remark(line) && found == &unknown_rule))
			*words = line;
		if (rule)
			found = rule;
	}
	return found;
}

/* The user's last instruction on the path; unless `look_back`, only if the path ends there. */
static size_t find_culprit(const struct program *program, const char *log, bool look_back)
{
	for (const char *line = previous_line(log, log + strlen(log)); line;
	     line = previous_line(log, line)) {
		const size_t at = instruction_on(line);

		if (at < program->count && (program->origins[at] != NO_INSTRUCTION || !look_back))
			return program->origins[at];
	}
	return NO_INSTRUCTION;
}

/* Some complaints name an instruction themselves: "loop at insn 12 never exits". */
static size_t named_culprit(const struct program *program, const char *words)
{
	static const char mark[] = "at insn ";
	const char *mention = memmem(words, strcspn(words, "\n"), mark, strlen(mark));
	const size_t at = mention ? strtoul(mention + strlen(mark), NULL, 10) : NO_INSTRUCTION;

	return at < program->count ? program->origins[at] : NO_INSTRUCTION;
}

static void explain(const struct program *program, const char *log, int error)
{
	const char *words;
	const struct rule *rule = find_complaint(log, &words);
	struct source_place place;
	size_t culprit;

	/* Older kernels keep the start of a log that overflows, and only a huge path does that. */
	if (rule == &unknown_rule && error == -ENOSPC) {
		rule = &rules[0];
		words = "";
	}
	culprit = named_culprit(program, words);
	if (culprit == NO_INSTRUCTION)
		culprit = find_culprit(program, log, rule->is_cumulative);
	if (culprit == NO_INSTRUCTION && !rule->is_cumulative) {
		spinet_fail(
			EINVAL,
			"%s: this kernel refuses spinet's runtime with it (%.*s); please report "
			"that, with the verifier's log",
			program->object->name, (int)strcspn(words, "\n"), words);
		return;
	}
	place = culprit == NO_INSTRUCTION ? source_of_object(program->object) :
					    source_of_instruction(program->object, culprit);
	source_fail(&place, rule->advice, "%s", rule->problem);
	if (*words)
		spinet_fail(EINVAL, "%s\n  The verifier says: %.*s", spinet_error(),
			    (int)strcspn(words, "\n"), words);
}

int function_explain_refusal(const struct spinet_function *function,
			     const struct bpf_program *program, const char *log, int error)
{
	const size_t count = bpf_program__insn_cnt(program);
	AUTO_FREE size_t *origins = calloc(count + 1, sizeof(*origins));
	const struct program loaded = {
		.object = &function->object,
		.instructions = bpf_program__insns(program),
		.count = count,
		.origins = origins,
	};

	if (!origins)
		return spinet_fail(ENOMEM, "%s: the kernel refuses it", function->object.name);
	trace_origins(&loaded);
	explain(&loaded, log, error);
	spinet_keep_log(log);
	return -EINVAL;
}
