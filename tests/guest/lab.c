/* The lab's XDP programs load and carry frames on this kernel, and the benchmarks' load. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "bench/pktgen/stamper.h"
#include "support/lab_probe.h"
#include "support/verifier_cost.h"

static struct lab lab = { .name = "guest-test" };

static const struct probe probe = { .from = 0, .to = 1, .frames = 400, .mtu = 1500 };

static int remove_lab(void **state)
{
	(void)state;
	return lab_down(&lab);
}

static void test_switch(void **state)
{
	const struct lab_config config = { .topology = { LAB_SWITCH, 2 }, .no_load = true };
	struct probe_result result;

	(void)state;
	assert_int_equal(lab_up(&lab, &config), 0);
	result = probe_lab(&lab, &probe);
	assert_int_equal(result.arrived, probe.frames);
	assert_int_equal(result.missing + result.flipped + result.mangled, 0);

	IN_HOST const int previous = lab_enter(&lab, 0);
	AUTO_OBJECT struct bpf_object *bare = programs_load_bare();
	SCOPED(stamper_detach) struct stamper stamper = {};

	assert_true(previous >= 0);
	assert_non_null(bare);
	assert_int_equal(stamper_attach(&stamper, LAB_INTERFACE), 0);
	assert_verifier_costs("tools", "lab_switch");
}

static void test_faults(void **state)
{
	const struct lab_config config = {
		.topology = { LAB_BRIDGE, 2 },
		.faults = { .loss = 0.1, .duplicate = 0.1, .reorder = 0.1, .corrupt = 0.1 },
		.no_load = true,
	};
	struct probe_result result;

	(void)state;
	assert_int_equal(lab_up(&lab, &config), 0);
	result = probe_lab(&lab, &probe);
	assert_in_range(result.missing, 20, 60);
	assert_in_range(result.repeated, 20, 60);
	assert_in_range(result.flipped, 20, 60);
	assert_true(result.late > 0);
	assert_verifier_costs("tools", "lab_inlet");
	assert_int_equal(result.mangled, 0);
}

static void test_delay(void **state)
{
	const struct lab_config config = { .topology = { LAB_PAIR, 2 },
					   .link = { .delay_ns = 1000000, .rate = 1000000000 },
					   .no_load = true };
	struct probe_result result;

	(void)state;
	assert_int_equal(lab_up(&lab, &config), 0);
	result = probe_lab(&lab, &probe);
	assert_int_equal(result.arrived, probe.frames);
	assert_int_equal(result.missing + result.late + result.flipped + result.mangled, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_switch, remove_lab),
		cmocka_unit_test_teardown(test_faults, remove_lab),
		cmocka_unit_test_teardown(test_delay, remove_lab),
	};

	lab.binary = getenv("SPINET");
	return cmocka_run_group_tests_name("lab", tests, NULL, NULL);
}
