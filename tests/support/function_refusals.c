#include "support/function_refusals.h"

#include "support/function_source.h"

#define BINS "struct s { uint64_t bins[8]; uint64_t *pointer; }; SPIN_ATTACHMENT_STATE(struct s); "

struct refusal {
	const char *declarations; /* line 2 */
	const char *body;	  /* line 5 */
	const char *place;
	const char *words;
};

static const struct refusal everywhere[] = {
	{ BINS, "return spin_attachment_state(ctx)->bins[payload->length];", "f.c:5: an index",
	  "\n    return spin_attachment_state(ctx)->bins[payload->length];\n  Bound it" },
	{ "", "volatile char b[8] = {}; return b[payload->length & 255];",
	  "f.c:5: ", "spin_index" },
	{ BINS "SPIN_LOOP_BODY(step, ctx, i, void *, data) "
	       "{ return spin_attachment_state(ctx)->bins[spin_clock(ctx) & 15]; }",
	  "return spin_loop(ctx, 4, step, NULL);", "f.c:2: ", "spin_index" },
	{ BINS, "return *spin_attachment_state(ctx)->pointer;", "f.c:5: ", "kept in state" },
	/* The instruction at fault is one of handler.h's. */
	{ "", "return spin_scatter(ctx, 0, (void *)payload->offset);", "f.c:5: ", "this pointer" },
	{ "SPIN_PARAMETER(int, level, 1);", "return *(volatile int *)&level = 2;",
	  "f.c:5: ", "a parameter is written to" },
	{ "", "for (;;) spin_clock(ctx);", "f.c:5: ", "spin_loop()" },
};

static const struct refusal loops[] = {
	{ "", "while (spin_clock(ctx) != 1) {} return 0;", "f.c:5: ", "spin_loop()" },
	{ "", "for (uint64_t i = 0; i < payload->offset; i++) spin_count(ctx, 1, i); return 0;",
	  "f.c:5: too complex", "spin_loop()" },
};

static void expect_refusals(const struct refusal *refusals, size_t count)
{
	for (const struct refusal *it = refusals; it < refusals + count; it++) {
		AUTO_OPENED struct spinet_function *function =
			must_open_handler(it->declarations, it->body);

		expect_function_error(spinet_function_verify(function), it->place, it->words);
		assert_non_null(spinet_error_log());
	}
}

void test_verifier_refusals(void **state)
{
	(void)state;
	expect_refusals(everywhere, ARRAY_SIZE(everywhere));
}

void test_unbounded_loops(void **state)
{
	(void)state;
	expect_refusals(loops, ARRAY_SIZE(loops));
}
