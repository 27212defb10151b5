/* The XDP programs of labs and routers carry frames on this kernel, and the benchmarks' load. */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "bench/pktgen/stamper.h"
#include "bench/xdp/ceiling.h"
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
	AUTO_OBJECT struct bpf_object *loop = ceiling_load();
	SCOPED(stamper_detach) struct stamper stamper = {};

	assert_true(previous >= 0);
	assert_non_null(bare);
	assert_non_null(loop);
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

static int socket_at(uint32_t host)
{
	IN_HOST const int previous = lab_enter(&lab, host);
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	assert_true(previous >= 0 && fd >= 0);
	return fd;
}

/* ARP floods the ring, and the datagram then passes a router on its way. */
static void test_fabric(void **state)
{
	const struct lab_config config = { .fabric = "torus:4", .no_load = true };
	const struct sockaddr_in to = { AF_INET, htons(9000), lab_host_address(2).ipv4, { 0 } };

	(void)state;
	assert_int_equal(lab_up(&lab, &config), 0);

	AUTO_CLOSE int source = socket_at(0);
	AUTO_CLOSE int sink = socket_at(2);

	assert_int_equal(bind(sink, (const void *)&to, sizeof(to)), 0);
	assert_int_equal(sendto(source, "ring", 4, 0, (const void *)&to, sizeof(to)), 4);
	assert_int_equal(poll(&(struct pollfd){ .fd = sink, .events = POLLIN }, 1, 30000), 1);
	assert_int_equal(recv(sink, NULL, 0, MSG_TRUNC), 4);
	assert_verifier_costs("tools", "router_to_host");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_switch, remove_lab),
		cmocka_unit_test_teardown(test_faults, remove_lab),
		cmocka_unit_test_teardown(test_delay, remove_lab),
		cmocka_unit_test_teardown(test_fabric, remove_lab),
	};

	lab.binary = getenv("SPINET");
	return cmocka_run_group_tests_name("lab", tests, NULL, NULL);
}
