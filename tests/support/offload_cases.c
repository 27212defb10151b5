#include "support/offload_cases.h"

#include "support/function_source.h"

#define STATE                                                                           \
	"struct s { uint64_t a, b; uint32_t c[4]; }; SPIN_ATTACHMENT_STATE(struct s); " \
	"SPIN_READS_PAYLOAD; SPIN_MOST_SENDS(.payload = 1);"
#define S	   "spin_attachment_state(ctx)->"
#define ADD(value) "spin_add(&" S "a, " value ");"
#define WORD	   "spin_load32(ctx, 0)"
#define BYTE	   "spin_load8(ctx, 9)"

const struct offload_case offload_cases[] = {
	{ STATE, ADD("(uint64_t)" WORD " * spin_load16(ctx, 4) + " WORD " / 10 + " S "b"), NULL,
	  NULL },
	{ STATE "SPIN_PARAMETER(uint32_t, n, 7);",
	  "if (" BYTE ") spin_add(&" S "c[3], 1); else " ADD(WORD " / n"), NULL, NULL },
	{ STATE "SPIN_MESSAGE_STATE(uint64_t);",
	  "spin_add(spin_message_state(ctx), 2); " ADD("spin_or(spin_message_state(ctx), " BYTE
						       ")"),
	  NULL, NULL },
	{ STATE,
	  "_Pragma(\"nounroll\") for (int i = 0; i < 4; i++) spin_add(&" S
	  "c[i], spin_load8(ctx, i));",
	  NULL, NULL },
	{ STATE, ADD("spin_index(__builtin_bswap32(" WORD "), 1 << 20) * 1000"), NULL, NULL },

	{ STATE, S "a = 1;", "cannot store into state", "map writes not supported" },
	{ STATE, "return spin_add(&" S "a, 1) > 9;", "gives no old value", "atomic op not" },
	{ STATE, "spin_or(&" S "a, " BYTE ");", "only atomic is add", "atomic op not" },
	{ STATE, ADD("1") " return " S "a > 9;", "cannot read a word", "use type conflict" },
	{ STATE, "spin_add(&" S "c[" BYTE " & 3], 1);", "variable offset into state",
	  "offset is variable" },
	{ STATE, "volatile uint32_t v[4] = { 0 }; " ADD("v[" BYTE " & 3]"),
	  "variable offset into a local", "variable ptr stack access" },
	{ STATE,
	  "volatile uint8_t v[8]; _Pragma(\"nounroll\") for (int i = 0; i < 8; i++) v[i] = 1;",
	  "by less than 4 bytes", "stack access changed location" },
	{ STATE, ADD("spin_load64(ctx, 0) * 1000"), "multiplies only", "not within u32" },
	{ STATE, ADD("spin_load64(ctx, 0) / 1000"), "divides only values", "not within u32" },
	{ STATE, ADD("spin_load8(ctx, 0) / " BYTE), "only by a constant",
	  "divisor is not constant" },
	{ STATE,
	  "uint64_t v = 3, *p = " BYTE " ? &v : &" S
	  "b; SPIN_OPAQUE(p); " ADD("*(volatile uint64_t *)p"),
	  "same kind of memory", "ptr type changed" },
	{ STATE, "uint64_t v[30]; volatile uint64_t *p = v; SPIN_OPAQUE(p); *p = 1;",
	  "too little stack", NULL },

	{ STATE "static const uint8_t t[4] = { 3, 1, 4, 7 };", ADD("t[" BYTE " & 3]"),
	  "constant table", NULL },
	{ STATE "__attribute__((noinline)) static int f(int x) { return x > 3; }",
	  "return f(" BYTE ");", "makes no calls", NULL },
	{ STATE, ADD("spin_clock(ctx)"), "no helper for a clock", NULL },
	{ STATE, "spin_region_add(ctx, 1, 0, 1);", "cannot reach a region", NULL },
	{ STATE, "spin_copy_out(ctx, 1, 0, 0, 8);", "cannot reach a region", NULL },
	{ STATE, "spin_trace(ctx, \"here\");", "cannot write to the trace", NULL },
	{ STATE, "spin_count(ctx, 1, 1);", "counters or events", NULL },
	{ STATE, "char r[65] = { 1 }; spin_reply(ctx, 0, &r);", "64 bytes at most", NULL },
	{ STATE, "struct spin_address to = { .port = 9 }; int r = 1; spin_send(ctx, &to, 0, &r);",
	  "only to SPIN_SENDER", NULL },
};

const size_t offload_case_count = ARRAY_SIZE(offload_cases);

struct spinet_function *open_offload_case(const struct offload_case *sample, const char *compiler)
{
	struct spinet_function *function = NULL;
	char body[1024];

	snprintf(body, sizeof(body), "%s return 0;", sample->body);
	if (open_handler(compiler, sample->declarations, body, &function) < 0)
		fail_msg("%s: %s", sample->body, spinet_error());
	return function;
}
