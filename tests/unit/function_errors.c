/* What the compiler and the checker refuse, and where they say that it is. */
#include <string.h>

#include "support/function_source.h"

struct mistake {
	const char *declarations; /* line 2 */
	const char *body;	  /* line 5 */
	const char *place;
	const char *words;
};

#define OUT_OF_LINE "static __attribute__((noinline)) "

static const struct mistake compiler_mistakes[] = {
	{ "", "return paylod->length;", "f.c:5: ", "\n    return paylod->length;" },
	{ "", "return payload->length * 1.5 > 7;", "f.c:5: ", "no floating point" },
	{ "", "return (int)payload->length / (int)payload->offset;", "f.c:5: ", "signed division" },
	{ "", "char b[64]; __builtin_memcpy(b, ctx->payload, payload->length); return b[3];",
	  "f.c:5: ", "constant length" },
	{ "#include <string.h>", "return 0;", "f.c:2: ", "no C library" },
	{ "", "return printf(\"hello\");", "f.c:5: ", "no C library" },
	{ "", "volatile char b[900]; b[payload->length & 511] = 1; return b[3];",
	  "f.c:", "256 bytes of stack" },
	{ "", "volatile char b[payload->length]; return b[0];", "f.c:5: ", "constant size" },
	{ "", "__sync_synchronize(); return 0;", "f.c:5: ", "no fences" },
	{ "", "if (payload->offset) return 0;", "f.c:6: ", "return a value" },
	{ "", "return spin_load8(ctx, 0);", "f.c:5: ", "Write SPIN_READS_PAYLOAD" },
	{ "SPIN_READS_PAYLOAD;", "spin_store8(ctx, 0, 1); return 0;",
	  "f.c:5: ", "Write SPIN_CHANGES_PAYLOAD" },
	{ "SPIN_READS_PAYLOAD;", "*spin_item(ctx, int, 0) = 1; return 0;", "f.c:5: ", "read-only" },
	{ "SPIN_READS_PAYLOAD; struct s { char x[3]; };",
	  "return spin_item(ctx, struct s, 0)->x[0];", "f.c:5: ", "power of two" },
	{ "", "return *spin_message_state(ctx);", "f.c:5: ", "SPIN_MESSAGE_STATE(type)" },
	{ "struct s { char x[1025]; }; SPIN_MESSAGE_STATE(struct s);", "return 0;",
	  "f.c:2: ", "over SPIN_MAX_MESSAGE_STATE" },
};

static const struct mistake checker_mistakes[] = {
	{ "int seen;", "return seen++;", "f.c:2: ", "seen is a writable global" },
	{ "", "static int calls = 1; return calls++;", "f.c:5: ", "use state" },
	{ "struct { int (*type)[2]; } table __attribute__((section(\".maps\")));", "return 0;",
	  "f.c:2: ", "table is a BPF map" },
	{ "__attribute__((section(\"xdp\"))) int mine(void *frame) { return 2; }", "return 0;",
	  "f.c:2: ", "mine is a BPF program" },
	{ "static long (*const now)(void) = (void *)5;", "return now();",
	  "f.c:5: ", "kernel helper 5" },
	{ "int elsewhere(int);", "return elsewhere(1);",
	  "f.c:5: ", "undefined function elsewhere" },
	{ "extern const int limit;", "return limit;", "f.c:5: ", "undefined symbol limit" },
	{ "int spinet_function(int x) { return x; }", "return 0;", "f.c:2: ", "Make it static" },
	{ "static const char *const names[] = { \"a\", \"b\", \"c\" };",
	  "return names[payload->length % 3][0];", "f.c:2: ", "names holds an address" },
	{ OUT_OF_LINE "uint32_t f(uint32_t n) { return n < 2 ? n : f(n - 1) * f(n - 2) + 1; }",
	  "return f(payload->length);", "f.c:2: ", "no recursion" },
	{ "", "volatile char b[257]; b[payload->length & 255] = 1; return b[0];",
	  "f.c:3: ", "payload handler needs 288 bytes of stack" },
	{ OUT_OF_LINE "int f(int n) { volatile char b[160]; b[n & 127] = 1; return b[0]; }",
	  "volatile char b[128]; b[payload->length & 127] = 1; return f(payload->length) + b[0];",
	  "f.c:3: ", "needs 288 bytes" },
	{ "SPIN_MOST_SENDS(.header = 1);", "return spin_reply(ctx, 0, payload);",
	  "f.c:5: ", "SPIN_MOST_SENDS(.payload = N)" },
	{ "SPIN_LOOP_BODY(tell, ctx, i, void *, data) { return spin_post_event(ctx, i, 0); }",
	  "return spin_loop(ctx, 2, tell, NULL);", "f.c:2: ", "SPIN_MOST_EVENTS(.payload = N)" },
	{ "SPIN_MOST_SENDS(.payload = 17);", "return 0;", "f.c:2: ", "from 0 to 16" },
	{ "SPIN_MOST_EVENTS(.header = 256);", "return 0;", "f.c:2: ", "from 0 to 8" },
	{ "SPIN_PARAMETER(double, rate, 0);", "return 0;", "f.c:2: ", "cannot be set" },
};

static size_t count_lines(const char *text)
{
	size_t lines = 1;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

static void expect_mistakes(const struct mistake *mistakes, size_t count)
{
	for (const char *const *compiler = tested_compilers; *compiler; compiler++) {
		for (const struct mistake *it = mistakes; it < mistakes + count; it++) {
			AUTO_OPENED struct spinet_function *function = NULL;

			expect_function_error(
				open_handler(*compiler, it->declarations, it->body, &function),
				it->place, it->words);
			assert_in_range(count_lines(spinet_error()), 1, 4);
			assert_null(strstr(spinet_error(), "abi.h"));
		}
	}
}

static void test_compiler(void **state)
{
	(void)state;
	expect_mistakes(compiler_mistakes, ARRAY_SIZE(compiler_mistakes));
}

static void test_checker(void **state)
{
	(void)state;
	expect_mistakes(checker_mistakes, ARRAY_SIZE(checker_mistakes));
}

static void test_log_belongs_to_its_failure(void **state)
{
	AUTO_OPENED struct spinet_function *function = NULL;

	(void)state;
	assert_true(open_handler(NULL, "", "return spin_load8(ctx, 0);", &function) < 0);
	assert_non_null(strstr(spinet_error_log(), "expanded from macro"));
	assert_true(spinet_function_open("absent.c", NULL, &function) < 0);
	assert_null(spinet_error_log());
}

static void test_warnings(void **state)
{
	AUTO_OPENED struct spinet_function *quiet = must_open_handler("", "return 0;");
	AUTO_OPENED struct spinet_function *noisy = must_open_handler("", "int idle; return 0;");

	(void)state;
	assert_null(spinet_function_warnings(quiet));
	assert_string_equal(spinet_function_warnings(noisy),
			    "f.c:5: warning: unused variable 'idle' [-Wunused-variable]\n"
			    "    int idle; return 0;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_compiler),
		cmocka_unit_test(test_checker),
		cmocka_unit_test(test_log_belongs_to_its_failure),
		cmocka_unit_test(test_warnings),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
