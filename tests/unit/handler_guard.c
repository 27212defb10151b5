/* The guard around the handlers of a shared object, and loading them. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "function/shared_object.h"
#include "socket/guard.h"
#include "socket/shared_object.h"
#include "support/function_source.h"

#define UNCHECKED __attribute__((no_sanitize("address", "undefined"), noinline))

DEFINE_CLEANUP(struct shared_object *, shared_object_close)

UNCHECKED static int load(const struct spin_context *context, const void *address)
{
	(void)context;
	return *(const volatile char *)address;
}

UNCHECKED static int trap(const struct spin_context *context, const void *argument)
{
	(void)context, (void)argument;
	__builtin_trap();
}

UNCHECKED static int descend(const struct spin_context *context, const void *argument)
{
	process_handler *volatile self = descend;
	volatile char frame[512] = { 1 };

	return self(context, argument) + frame[0];
}

static int spin(const struct spin_context *context, const void *flag)
{
	(void)context;
	while (!*(const volatile char *)flag)
		;
	return SPIN_SUCCESS;
}

static void expect_fault(const struct guard *guard, process_handler *handler, const void *argument,
			 const char *words)
{
	const uint64_t count = guard_last_fault(guard).count;

	assert_int_equal(guard_call(NULL, handler, NULL, argument), SPIN_FAIL);
	assert_non_null(strstr(guard_last_fault(guard).description, words));
	assert_ptr_equal(guard_last_fault(guard).handler, handler);
	assert_int_equal(guard_call(NULL, load, NULL, "\3"), 3);
	assert_int_equal(guard_last_fault(guard).count, count + 1);
}

static void test_faults(void **state)
{
	AUTO_CLOSE int empty = memfd_create("empty", MFD_CLOEXEC);
	void *past_the_end = mmap(NULL, 1, PROT_READ, MAP_SHARED, empty, 0);
	AUTO(guard_destroy) struct guard *guard = NULL;

	(void)state;
	assert_int_equal(guard_create(&guard), 0);
	for (int turn = 0; turn < 2; turn++) {
		expect_fault(guard, load, NULL, "bad memory access");
		expect_fault(guard, load, past_the_end, "bus error");
		expect_fault(guard, trap, NULL, "crashed");
		expect_fault(guard, descend, NULL, "stack overflow");
	}
	expect_fault(guard, spin, "", "over a second");
	munmap(past_the_end, 1);
}

static void test_a_crash_elsewhere_ends_the_process(void **state)
{
	const pid_t child = fork();
	struct guard *guard;
	int status;

	(void)state;
	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){});
		signal(SIGSEGV, SIG_DFL);
		_exit(guard_create(&guard) ? 1 : load(NULL, NULL));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
	assert_int_equal(WTERMSIG(status), SIGSEGV);
}

/* Gives what its payload handler returns, or -1. */
static int load_and_call(int file, struct process_function *function, struct shared_object **object)
{
	function->traits.handlers = 1U << HANDLER_PAYLOAD;
	if (shared_object_open(file, function, object) < 0)
		return -1;
	return function->handlers[HANDLER_PAYLOAD](NULL, NULL);
}

static bool loads_are_apart(int one, int two)
{
	AUTO(shared_object_close) struct shared_object *second = NULL;
	AUTO(shared_object_close) struct shared_object *third = NULL;
	struct shared_object *first = NULL;
	struct process_function functions[3] = {};

	if (privileges_drop() < 0 || load_and_call(one, &functions[0], &first) != 1 ||
	    load_and_call(one, &functions[1], &second) != 1 ||
	    functions[0].handlers[HANDLER_PAYLOAD] == functions[1].handlers[HANDLER_PAYLOAD])
		return false;
	shared_object_close(first);
	return load_and_call(two, &functions[2], &third) == 2 &&
	       functions[1].handlers[HANDLER_PAYLOAD](NULL, NULL) == 1;
}

static void test_loads_share_nothing(void **state)
{
	AUTO_OPENED struct spinet_function *function =
		must_open_handler("SPIN_PARAMETER(int, result, 1);", "return result;");
	AUTO_CLOSE int one = function_build_shared_object(function);
	int status;

	(void)state;
	assert_int_equal(spinet_function_set(function, "result=2"), 0);

	AUTO_CLOSE int two = function_build_shared_object(function);
	const pid_t child = fork();

	if (child == 0)
		_exit(!loads_are_apart(one, two));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(write(one, "x", 1), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_faults),
		cmocka_unit_test(test_a_crash_elsewhere_ends_the_process),
		cmocka_unit_test(test_loads_share_nothing),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
