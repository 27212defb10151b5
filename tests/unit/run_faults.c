/* Handlers in a process: their source, their privileges, their faults, gdb and the sanitizers. */
#include <string.h>
#include <sys/stat.h>

#include <spinet/handler/abi.h>
#include <spinet/run.h>

#include "support/run_command.h"

/* Line 5 writes to bins[tag]. */
static const char binning[] = "struct bins { uint32_t bins[4]; uint32_t after; };\n"
			      "SPIN_ATTACHMENT_STATE(struct bins);\n"
			      "SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
			      "	spin_attachment_state(ctx)->bins[spin_header(ctx)->tag] += 1;\n"
			      "	return SPIN_SUCCESS;\n"
			      "}";

static int set_up(void **state)
{
	/* What is planted here is no finding about spinet, and belongs in no log of findings. */
	unsetenv("UBSAN_OPTIONS");
	setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
	if (enter_source_folder(state))
		return -1;
	free(write_input(5000));
	return 0;
}

static void test_an_object_carries_its_source(void **state)
{
	(void)state;
	for (const char *const *compiler = tested_compilers; *compiler; compiler++) {
		write_function("#include \"beside.h\"\n"
			       "SPIN_ATTACHMENT_STATE(uint64_t);\n"
			       "SPIN_PARAMETER(uint32_t, first, 1);\n"
			       "SPIN_ARRAY_PARAMETER(uint8_t, second, 2, {});\n"
			       "SPIN_COMPLETION_HANDLER(ctx, completion) {\n"
			       "	*spin_attachment_state(ctx) = BESIDE + first + second[1];\n"
			       "	return SPIN_SUCCESS;\n"
			       "}");
		write_source_file("beside.h", "#define BESIDE 100\n", 19);
		run_spinet(0, "build", "f.c", "--set", "first=20", "--compiler", *compiler);
		assert_int_equal(unlink("f.c") | unlink("beside.h"), 0);
		expect_text(run_spinet(0, "run", "f.o", "in", "--set", "second=0003"),
			    "value: 123");
	}
	expect_text(run_spinet(1, "run", "f.o", "in", "--compiler", "/no/compiler"),
		    "/no/compiler");
	run_program(0, "", RUN_WORDS("llvm-objcopy-14", "-R", SPIN_SOURCE_SECTION, "f.o"));
	expect_text(run_spinet(1, "run", "f.o", "in"), "does not carry its source");
}

static void test_an_object_is_the_same_wherever_it_was_built(void **state)
{
	AUTO_FREE char *folder = NULL;

	(void)state;
	write_function(binning);
	assert_int_equal(mkdir("a \"b\\ \303\251", 0700), 0);

	AUTO_FREE char *path = realpath("a \"b\\ \303\251", NULL);

	assert_true(asprintf(&folder, "TMPDIR=%s", path) > 0);
	run_spinet(0, "build", "f.c", "-o", "one.o");
	run_program(0, "",
		    RUN_WORDS("env", folder, spinet_program(), "build", "f.c", "-o", "two.o"));
	run_program(0, "", RUN_WORDS("cmp", "one.o", "two.o"));
}

static void test_a_crash_fails_the_message(void **state)
{
	(void)state;
	write_function(binning);
	expect_text(run_spinet(1, "run", "f.c", "in", "--tag", "0x1000000000000000", "-o", "out"),
		    "f.c:5: the payload handler crashed: bad memory access");
	assert_int_equal(access("out", F_OK), -1);
}

static void test_an_endless_loop_fails_the_message(void **state)
{
	(void)state;
	write_function("SPIN_ATTACHMENT_STATE(uint32_t);\n"
		       "SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
		       "	for (;;) spin_deposit(ctx, 0, 0, payload->length);\n"
		       "}\n"
		       "SPIN_COMPLETION_HANDLER(ctx, completion) {\n"
		       "	return (*spin_attachment_state(ctx) = completion->status, 0);\n"
		       "}");

	AUTO_JSON json_t *report = run_report(1, "f.c", "in");

	expect_text(json_text_of(report, "error"),
		    "f.c:4: the payload handler ran for over a second");
	assert_int_equal(json_number_of(json_object_get(report, "state"), "value"),
			 SPINET_HANDLER_FAILED);
}

static void test_handlers_are_not_root(void **state)
{
	AUTO_OPENED struct spinet_function *function = NULL;
	char *json = NULL;

	(void)state;
	if (geteuid() != 0) {
		print_message("only root can become another user\n");
		skip();
	}
	write_function("SPIN_ATTACHMENT_STATE(uint32_t);\n"
		       "uint32_t geteuid(void);\n"
		       "SPIN_HEADER_HANDLER(ctx, header) {\n"
		       "#ifndef __bpf__\n"
		       "	*spin_attachment_state(ctx) = geteuid();\n"
		       "#endif\n"
		       "	return SPIN_DEPOSIT;\n"
		       "}");
	/* Only root may enter this folder. */
	expect_text(run_spinet(0, "run", "f.c", "in", "-o", "out"), "value: 65534");
	run_program(0, "", RUN_WORDS("cmp", "in", "out"));
	assert_int_equal(unlink("out"), 0);

	assert_int_equal(spinet_function_open("count", NULL, &function), 0);
	assert_int_equal(spinet_run(function, -1, 0, -1, NULL, &json), -EPERM);
	expect_text(spinet_error(), "never run as root");
}

static void test_sanitizers_name_the_line(void **state)
{
	(void)state;
	write_function(binning);
	expect_text(run_spinet(0, "run", "f.c", "in", "--tag", "4"), "after: 4");
	expect_text(run_spinet(0, "run", "f.c", "in", "--tag", "3", "--sanitize"),
		    "bins: 0, 0, 0, 4");
	expect_text(run_spinet(1, "run", "f.c", "in", "--tag", "4", "--sanitize"),
		    "f.c:5:2: runtime error: index 4 out of bounds");

	write_function("SPIN_ATTACHMENT_STATE(uint64_t);\n"
		       "SPIN_PARAMETER(uint32_t, place, 0);\n"
		       "SPIN_READS_PAYLOAD;\n"
		       "SPIN_PAYLOAD_HANDLER(ctx, payload) {\n"
		       "	spin_attachment_state(ctx)[place] = spin_load64(ctx, 3);\n"
		       "	return SPIN_SUCCESS;\n"
		       "}");
	run_spinet(0, "run", "f.c", "in", "--sanitize");

	const char *output =
		run_spinet(1, "run", "f.c", "in", "--set", "place=1", "--sanitize", "-o", "out");

	expect_text(output, "heap-buffer-overflow");
	expect_text(output, "f.c:6");
	assert_int_equal(access("out", F_OK), -1);
}

static void test_missing_sanitizers_are_named(void **state)
{
	static const char script[] = "#!/bin/sh\nexec clang-14 -resource-dir /absent \"$@\"\n";
	char *path = NULL;

	(void)state;
	assert_int_equal(spinet_sanitizer_runtime("clang-14", &path), 0);
	if (!path) {
		print_message("this build has the sanitizers built in, so none can be missing\n");
		skip();
	}
	free(path);
	write_source_file("bare", script, strlen(script));
	assert_int_equal(chmod("bare", 0700), 0);
	expect_text(run_spinet(1, "run", "count", "in", "--sanitize", "--compiler", "./bare"),
		    "libclang-rt");
}

#define GDB "gdb", "-nx", "-batch", "-ex", "set breakpoint pending on"

static void test_gdb_stops_in_a_handler(void **state)
{
	(void)state;
	write_function(binning);

	const char *output = run_program(
		0, "",
		RUN_WORDS(GDB, "-ex", "break f.c:5 if payload->offset == 2816", "-ex", "run", "-ex",
			  "print *payload", "-ex", "continue", "--args", spinet_program(), "run",
			  "--debug", "f.c", "in", "-o", "debugged"));

	expect_text(output, "5\t\tspin_attachment_state(ctx)->bins");
	expect_text(output, "{offset = 2816, length = 1408");
	expect_text(output, "bins: 4, 0, 0, 0");
	expect_text(output, "exited normally");
}

static void test_a_handler_has_time_under_gdb(void **state)
{
	(void)state;
	write_function("long clock(void);\n"
		       "SPIN_HEADER_HANDLER(ctx, header) {\n"
		       "#ifndef __bpf__\n"
		       "	for (long start = clock(); clock() - start < 1600000;) {}\n"
		       "#endif\n"
		       "	return SPIN_DEPOSIT;\n"
		       "}");
	expect_text(run_program(0, "",
				RUN_WORDS(GDB, "-ex", "run", "--args", spinet_program(), "run",
					  "f.c", "in")),
		    "delivered: 5000 bytes");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_object_carries_its_source),
		cmocka_unit_test(test_an_object_is_the_same_wherever_it_was_built),
		cmocka_unit_test(test_a_crash_fails_the_message),
		cmocka_unit_test(test_an_endless_loop_fails_the_message),
		cmocka_unit_test(test_handlers_are_not_root),
		cmocka_unit_test(test_sanitizers_name_the_line),
		cmocka_unit_test(test_missing_sanitizers_are_named),
		cmocka_unit_test(test_gdb_stops_in_a_handler),
		cmocka_unit_test(test_a_handler_has_time_under_gdb),
	};

	return cmocka_run_group_tests(tests, set_up, leave_source_folder);
}
