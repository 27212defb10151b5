/* What can be offloaded, and what is said of the rest. tests/guest/offload.c asks the driver too.
 */
#include <string.h>

#include "offload/build.h"
#include "support/function_source.h"
#include "support/offload_cases.h"

static int build(const struct spinet_function *function)
{
	AUTO_OFFLOAD_BUILD struct offload_build built = { 0 };

	return offload_build(function, &built);
}

/* Each case is a few runs of a compiler, so the two take turns; the guests see all with one. */
static void test_each_rule_is_applied_at_its_line(void **state)
{
	(void)state;
	for (size_t i = 0; i < offload_case_count; i++) {
		const struct offload_case *c = &offload_cases[i];
		AUTO_OPENED struct spinet_function *function =
			open_offload_case(c, tested_compilers[i % 2]);

		if (!c->refusal && build(function))
			fail_msg("%s: %s", c->body, spinet_error());
		if (c->refusal)
			expect_function_error(build(function), "f.c:5: ", c->refusal);
	}
}

static void test_every_line_is_named_once_and_in_order(void **state)
{
	AUTO_OPENED struct spinet_function *function = must_open_handler(
		"SPIN_ATTACHMENT_STATE(uint64_t);",
		"*spin_attachment_state(ctx) = 1;\nspin_clock(ctx); spin_clock(ctx);\n"
		"spin_trace(ctx, \"x\"); return 0;");
	const char *error;

	(void)state;
	expect_function_error(build(function), "f.c:5: ", "cannot store into state");
	error = strstr(spinet_error(), "\nf.c:6: the NIC has no helper for a clock");
	assert_non_null(error);
	assert_null(strstr(error + 2, "f.c:6: "));
	assert_non_null(strstr(error, "\nf.c:7: the NIC cannot write to the trace"));
}

static void test_what_a_parameter_rules_out_does_not_count(void **state)
{
	AUTO_OPENED struct spinet_function *function =
		must_open_handler("SPIN_ARRAY_PARAMETER(int16_t, levels, 2, { 1, 2 });",
				  "if (levels[1] < 0) spin_trace(ctx, \"x\"); return 0;");

	(void)state;
	assert_int_equal(build(function), 0);
	assert_int_equal(spinet_function_set(function, "levels=1,-1"), 0);
	expect_function_error(build(function), "f.c:5: ", "trace");
}

static void test_state_that_no_nic_holds(void **state)
{
	AUTO_OPENED struct spinet_function *peers =
		must_open_handler("SPIN_CONNECTION_STATE(uint64_t);", "return 0;");
	AUTO_OPENED struct spinet_function *large = must_open_handler(
		"struct s { char c[57]; }; SPIN_ATTACHMENT_STATE(struct s);", "return 0;");

	(void)state;
	expect_function_error(build(peers), "f.c:2: ", "no connection state");
	expect_function_error(build(large), "f.c:2: ", "57 bytes, and the NIC has room for 56");
}

static void test_an_object_is_refused_for_want_of_source(void **state)
{
	AUTO_OPENED struct spinet_function *shipped = NULL;
	AUTO_OPENED struct spinet_function *saved = NULL;

	(void)state;
	assert_int_equal(spinet_function_open("count", NULL, &shipped), 0);
	assert_int_equal(spinet_function_save(shipped, "count.o"), 0);
	assert_int_equal(spinet_function_open("count.o", NULL, &saved), 0);
	expect_function_error(build(saved), "count.o: ", "give its C file");
}

static const struct offload_fault *first_fault(struct bpf_insn instruction, int *error)
{
	struct bpf_insn code[] = { instruction, { .code = BPF_JMP | BPF_EXIT } };
	struct offload_review review;

	*error = offload_review(&(struct offload_code){ code, ARRAY_SIZE(code) }, &review);
	return review.count ? review.findings[0].fault : NULL;
}

/* The node service gets instructions from a client, so they may be any. */
static void test_code_that_no_compiler_made(void **state)
{
	uint32_t random = 1;
	int error;

	(void)state;
	assert_ptr_equal(
		first_fault((struct bpf_insn){ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_redirect },
			    &error),
		&offload_fault_call);
	assert_non_null(first_fault((struct bpf_insn){ BPF_ALU | BPF_MOD, .imm = 3 }, &error));
	first_fault((struct bpf_insn){ BPF_JMP | BPF_JEQ, .off = 1 }, &error);
	assert_int_equal(error, -ENOEXEC);
	first_fault((struct bpf_insn){ BPF_JMP | BPF_JEQ, .off = -2 }, &error);
	assert_int_equal(error, -ENOEXEC);
	for (int round = 0; round < 2000; round++) {
		struct bpf_insn code[12] = { [11].code = BPF_JMP | BPF_EXIT };
		struct offload_review review;

		for (int i = 0; i < 11; i++)
			code[i] = (struct bpf_insn){ (uint8_t)rand_r(&random), rand_r(&random) % 11,
						     rand_r(&random) % 11,
						     (int16_t)(rand_r(&random) % 12 - i - 1),
						     rand_r(&random) % 130 - 65 };
		error = offload_review(&(struct offload_code){ code, ARRAY_SIZE(code) }, &review);
		assert_true(error == 0 || error == -ENOEXEC);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_rule_is_applied_at_its_line),
		cmocka_unit_test(test_every_line_is_named_once_and_in_order),
		cmocka_unit_test(test_what_a_parameter_rules_out_does_not_count),
		cmocka_unit_test(test_state_that_no_nic_holds),
		cmocka_unit_test(test_an_object_is_refused_for_want_of_source),
		cmocka_unit_test(test_code_that_no_compiler_made),
	};

	return cmocka_run_group_tests_name("offload_rules", tests, enter_source_folder,
					   leave_source_folder);
}
