/* Open connections while addresses, MACs, routes and MTUs change under them. */
#include "support/app.h"
#include "support/files.h"
#include "support/report.h"

#define ip(host, ...) run_ok(host, "ip", __VA_ARGS__)

#define ip_in_middle(...)                                                                      \
	run_ok(NO_HOST, "nsenter", word("--net=%s", place_path(&bed, LAB_MIDDLE, "net").text), \
	       "ip", __VA_ARGS__)

static void assert_held_arrives(const struct held *held)
{
	release_held(held);
	await_message(held->couple.receiver, held->posted, HELD_LENGTH, HELD_TAG);
	assert_message_travels(&held->couple, MIB, 1);
}

static uint64_t segment_bytes(uint32_t host)
{
	return status_number(host, "connections 0 segment_bytes");
}

TEST(test_a_new_mac_at_either_end)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });

	const struct couple couple = couple_open();

	for (uint32_t host = 0; host < 2; host++) {
		const struct held held = hold_message(&couple);

		ip(host, "link", "set", LAB_INTERFACE, "address", word("02:00:00:00:77:0%u", host));
		assert_held_arrives(&held);
	}
}

/* It tells nobody, and the hosts' kernels still believe in the old one. */
TEST(test_a_router_with_a_new_mac)
{
	bed_up((struct lab_config){ .topology = { LAB_ROUTER, 2 } });

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);

	ip_in_middle("link", "set", "port0", "address", "02:00:00:00:77:77");
	assert_held_arrives(&held);
}

static void assert_renumbering_is_followed(uint32_t host, const char *old, const char *fresh,
					   const char *prefix, const struct couple *couple)
{
	const struct held held = hold_message(couple);

	ip(host, "address", "delete", word("%s/%s", old, prefix), "dev", LAB_INTERFACE);
	ip(host, "address", "add", word("%s/%s", fresh, prefix), "dev", LAB_INTERFACE);
	assert_eventually(strstr(spinet_ok(1 - host, "status"), fresh));
	assert_held_arrives(&held);
}

TEST(test_a_new_ipv4_address_at_either_end)
{
	bed_pair();

	const struct couple couple = couple_open();

	assert_renumbering_is_followed(0, "10.77.0.1", "10.77.0.101", "24", &couple);
	assert_renumbering_is_followed(1, "10.77.0.2", "10.77.0.102", "24", &couple);
	assert_file_travels(0, 1, "10.77.0.102", MIB);
}

TEST(test_a_new_ipv6_address)
{
	bed_pair();

	struct couple couple = { app_open(0, "source"), app_open(1, "sink"), 0 };

	assert_succeeds(spinet_connect(couple.sender->endpoint, "[fd77::2]/sink", &couple.peer));
	assert_renumbering_is_followed(1, "fd77::2", "fd77::102", "64", &couple);
}

static bool uses_interface(uint32_t host, const char *name)
{
	AUTO_JSON json_t *status = node_status(host);

	return strcmp(text_at(status, "connections 0 interface"), name) == 0;
}

TEST(test_a_route_to_another_interface)
{
	bed_pair();
	ip(0, "link", "add", "eth1", "type", "veth", "peer", "name", "eth1", "netns",
	   word("%d", service_pid(1)));
	for (uint32_t host = 0; host < 2; host++) {
		ip(host, "address", "add", word("10.88.0.%u/24", host + 1), "dev", "eth1");
		ip(host, "link", "set", "eth1", "up");
		run_ok(host, "ethtool", "-K", "eth1", "gro", "on");
		spinet_ok(host, "load", "eth1");
	}

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);

	for (uint32_t host = 0; host < 2; host++)
		ip(host, "route", "add", word("10.77.0.%u/32", 2 - host), "via",
		   word("10.88.0.%u", 2 - host));
	assert_eventually(uses_interface(0, "eth1") && uses_interface(1, "eth1"));
	ip(0, "link", "set", LAB_INTERFACE, "down");
	assert_held_arrives(&held);
}

TEST(test_a_smaller_mtu_at_one_end)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 }, .mtu = 3000 });

	const struct couple couple = couple_open();

	assert_int_equal(segment_bytes(0), 2880);
	ip(1, "link", "set", LAB_INTERFACE, "mtu", "1500");
	assert_eventually(segment_bytes(0) == SEGMENT);
	assert_message_travels(&couple, MIB, 1);
}

/* The way to n1 is narrow, so one direction learns it from the hello and one from the accept. */
TEST(test_a_router_that_reports_a_narrow_path)
{
	const char *const addresses[] = { "n1", "n0", "n1-v6", "n0-v6" };

	for (uint32_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		bed_up((struct lab_config){ .topology = { LAB_ROUTER, 2 } });
		ip_in_middle("route", "replace", "10.77.0.2/32", "dev", "port1", "mtu", "lock",
			     "1300");
		ip_in_middle("route", "add", "fd77::2/128", "dev", "port1", "metric", "1", "mtu",
			     "lock", "1300");
		assert_file_travels(i % 2, 1 - i % 2, addresses[i], MIB);
		assert_contains(run_ok(0, "ip", "route", "get", i < 2 ? "10.77.0.2" : "fd77::2"),
				"mtu 1300");
		assert_int_equal(lab_down(&bed), 0);
	}
}

TEST(test_a_bridge_that_drops_large_frames_in_silence)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 }, .mtu = 3000 });
	ip_in_middle("link", "set", "port1", "mtu", "1400");

	const struct couple couple = couple_open();

	assert_int_equal(segment_bytes(0), 1280);
	assert_message_travels(&couple, MIB, 1);
	assert_file_travels(1, 0, "n0", MIB);
}

TEST(test_a_path_too_narrow_for_any_segment_is_named)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });
	ip_in_middle("link", "set", "port1", "mtu", "600");
	spinet_fails(0, "MTU", "send", "n1", make_file(1));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_new_mac_at_either_end),
		BED_TEST(test_a_router_with_a_new_mac),
		BED_TEST(test_a_new_ipv4_address_at_either_end),
		BED_TEST(test_a_new_ipv6_address),
		BED_TEST(test_a_route_to_another_interface),
		BED_TEST(test_a_smaller_mtu_at_one_end),
		BED_TEST(test_a_router_that_reports_a_narrow_path),
		BED_TEST(test_a_bridge_that_drops_large_frames_in_silence),
		BED_TEST(test_a_path_too_narrow_for_any_segment_is_named),
	};

	bed_begin("moves", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
