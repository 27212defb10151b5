/* spinet raid, as a user meets it; and the held endpoints that it is built on. */
#include <spinet/hold.h>

#include "support/app.h"
#include "support/arrays.h"
#include "support/files.h"

#define LENGTH 1000003

#define wrong_call(reason, ...) \
	assert_contains(command_expect(start_spinet(0, "raid", __VA_ARGS__), 2), reason)

static size_t count_held(uint32_t host)
{
	AUTO_JSON json_t *status = node_status(host);
	size_t count = 0;
	size_t index;
	json_t *endpoint;

	json_array_foreach(member_at(status, "endpoints"), index, endpoint)
		count += json_is_true(member_at(endpoint, "held"));
	return count;
}

static void assert_nothing_held(void)
{
	for (uint32_t host = 0; host < 5; host++)
		assert_int_equal(count_held(host), 0);
}

/* As nobody. */
static void assert_reads_back(uint32_t host)
{
	run_ok(host, "sh", "-c", "\"$@\" >out", "sh", UNPRIVILEGED, public_binary(), "raid", "read",
	       ARRAY_NAME, "65001", word("%d", LENGTH));
	assert_arrived("out", LENGTH);
}

static void refuse_wrong_arrays(void)
{
	wrong_call("--level", "create", "a", "--size", "1M", "n1,n2,n3");
	wrong_call("5, 6 or mirror", "create", "a", "--level", "4", "--size", "1M", "n1,n2,n3");
	wrong_call("--size", "create", "a", "--level", "5", "n1,n2,n3");
	wrong_call("4 to 16 members, not 3", "create", "a", "--level", "6", "--size", "1M",
		   "n1,n2,n3");
	wrong_call("one host", "create", "a", "--level", "5", "--size", "1M", "n1,n2,10.77.0.2");
	wrong_call("all IPv4 or all IPv6", "create", "a", "--level", "mirror", "--size", "1M",
		   "n1,n2-v6");
	wrong_call("loopback", "create", "a", "--level", "mirror", "--size", "1M", "n1,127.0.0.1");
	wrong_call("no name for an array", "create", "a/b", "--level", "5", "--size", "1M",
		   "n1,n2,n3");
	wrong_call("bytes, not", "create", "a", "--level", "5", "--size", "200G", "n1,n2,n3");
	spinet_fails(0, "nowhere", "raid", "create", "a", "--level", "mirror", "--size", "1M",
		     "n1,nowhere");
	spinet_fails(0, "no array a", "raid", "status", "a");
	command_fails(command_start(0, WORDS(UNPRIVILEGED, public_binary(), "raid", "create", "a",
					     "--level", "5", "--size", "1M", "n1,n2,n3")),
		      "needs root");

	spinet_ok(3, "revoke", "hold", "10.77.0.0/24");
	spinet_fails(0, "spinet grant hold", "raid", "create", "a", "--level", "5", "--size", "1M",
		     "n1,n2,n3");
	spinet_ok(3, "grant", "hold", "10.77.0.0/24");
	assert_nothing_held();
}

static void refuse_wrong_accesses(const char *file)
{
	spinet_fails(4, "already", "raid", "create", ARRAY_NAME, "--level", "mirror", "--size",
		     "1M", "n3,n4");
	spinet_fails(0, "end beyond the 2097152", "raid", "write", ARRAY_NAME, "1100000", file);
	spinet_fails(0, "end beyond", "raid", "read", ARRAY_NAME, "2M", "1");
	spinet_fails(0, "absent", "raid", "write", ARRAY_NAME, "0", "absent");
	spinet_fails(0, "working member", "raid", "rebuild", ARRAY_NAME, "n2");
	wrong_call("fewer than the spares", "rebuild", ARRAY_NAME, "n4");
	wrong_call("OFFSET", "read", ARRAY_NAME, "x", "1");
	assert_string_equal(spinet_ok(0, "raid", "read", ARRAY_NAME, "2M", "0"), "");
	command_fails(command_start(4, WORDS("env", "-u", "SPINET_CLUSTER", bed.binary, "raid",
					     "status", ARRAY_NAME)),
		      "--at");
}

static void live_an_arrays_life(void)
{
	const char *file = make_file(LENGTH);

	spinet_ok(0, "raid", "create", ARRAY_NAME, "--level", "5", "--size", "2M", "n1,n2,n3");
	spinet_ok(0, "raid", "write", ARRAY_NAME, "65001", file);
	refuse_wrong_accesses(file);
	assert_reads_back(0);
	assert_reads_back(4);
	assert_contains(spinet_ok(2, "raid", "status", ARRAY_NAME),
			"RAID-5, 2097152 bytes, healthy");

	kill_service(1);
	member_lose(2);

	AUTO_JSON json_t *status =
		parse_json(spinet_ok(4, "raid", "status", ARRAY_NAME, "--at", "n3", "--json"));

	assert_string_equal(text_at(status, "state"), "degraded");
	assert_string_equal(text_at(status, "members 1 host"), "n2");
	assert_string_equal(text_at(status, "members 1 state"), "lost");
	assert_string_equal(text_at(status, "witness host"), "n0");
	assert_int_equal(number_at(status, "redundancy"), 0);
	assert_reads_back(3);
	assert_contains(command_expect(start_spinet(0, "raid", "scrub", ARRAY_NAME), 1), "rebuild");
	assert_contains(spinet_ok(1, "raid", "rebuild", ARRAY_NAME, "n4"), "rebuilt 100%");
	assert_contains(spinet_ok(0, "raid", "scrub", ARRAY_NAME),
			"16 of 16 stripes checked, 0 differ");
	member_lose(1);
	assert_reads_back(2);
	member_lose(3);
	spinet_fails(0, "n1 is failed, n3 is lost", "raid", "read", ARRAY_NAME, "0", "1");
	spinet_ok(2, "raid", "delete", ARRAY_NAME);
	assert_nothing_held();
	spinet_fails(0, "no array", "raid", "delete", ARRAY_NAME);
}

/* A mirror that is made from one of its members. */
static void move_a_witness(void)
{
	assert_contains(spinet_ok(0, "raid", "create", ARRAY_NAME, "--level", "mirror", "--size",
				  "2M", "n0,n1"),
			"without n0, store would need --force");
	spinet_ok(0, "raid", "write", ARRAY_NAME, "65001", make_file(LENGTH));
	spinet_ok(1, "raid", "rebuild", ARRAY_NAME, "--witness", "n2");

	AUTO_JSON json_t *status = parse_json(spinet_ok(1, "raid", "status", ARRAY_NAME, "--json"));

	assert_string_equal(text_at(status, "witness host"), "n2");
	assert_int_equal(json_array_size(member_at(status, "unsure_without")), 0);
	assert_int_equal(count_held(0), 1);
	member_lose(0);
	assert_reads_back(1);

	/* The spare that agreed does not keep its memory. */
	spinet_ok(3, "revoke", "hold", "10.77.0.0/24");
	spinet_fails(1, "n3 cannot be the witness", "raid", "rebuild", ARRAY_NAME, "n4",
		     "--witness", "n3");
	spinet_ok(3, "grant", "hold", "10.77.0.0/24");
	spinet_ok(1, "raid", "delete", ARRAY_NAME);
	assert_nothing_held();
}

/* It is found by the hosts' other addresses. */
static void use_ipv6(void)
{
	spinet_ok(0, "raid", "create", ARRAY_NAME, "--level", "mirror", "--size", "2M",
		  "n1-v6,n2-v6", "--witness", "n3");
	spinet_ok(0, "raid", "write", ARRAY_NAME, "65001", make_file(LENGTH));
	member_lose(2);
	assert_reads_back(4);
	spinet_ok(0, "raid", "delete", ARRAY_NAME);
}

static void hold_memory(void)
{
	SPINET_OPTIONS(spinet_hold_options, unknown, .function = "unheard-of");
	SPINET_OPTIONS(spinet_endpoint_options, named, .name = "table");
	const char *address = address_of(1, "table");
	struct app *app = app_open(0, "busy");
	struct spinet_endpoint *endpoint;
	ENTER_HOST(0);

	assert_int_equal(spinet_hold(address, 8, &unknown), -ENOENT);
	assert_int_equal(spinet_hold(address, 0, NULL), -EINVAL);
	assert_int_equal(spinet_hold(address_of(0, "busy"), 8, NULL), -EADDRINUSE);
	assert_succeeds(spinet_hold(address, 8, NULL));

	const spinet_peer peer = app_connect(app, 1, "table");

	for (uint64_t added = 0; added < 2; added++) {
		const spinet_operation add = spinet_fetch_add(app->endpoint, peer, 1, 0, 0, NULL);

		assert_int_equal(await_delivered(app, add, SPINET_OK).value, added);
		assert_succeeds(spinet_hold(address, 8, NULL));
	}
	await_delivered(app, spinet_fetch_add(app->endpoint, peer, 1, 0, 8, NULL),
			SPINET_OUT_OF_BOUNDS);
	assert_int_equal(spinet_hold(address, 16, NULL), -EEXIST);
	{
		ENTER_HOST(1);
		assert_int_equal(spinet_endpoint_open(&named, &endpoint), -EADDRINUSE);
	}
	spinet_ok(2, "unhold", "n1/table");
	assert_int_equal(spinet_unhold(address), -ENOENT);

	/* What a creator leaves that dies before it has written a label. */
	assert_succeeds(spinet_hold(address_of(1, "raid.half"), MIB, NULL));
	spinet_ok(0, "raid", "delete", "half");
	assert_nothing_held();
}

TEST(test_commands)
{
	bed_switch(5);
	refuse_wrong_arrays();
	live_an_arrays_life();
	move_a_witness();
	use_ipv6();
	hold_memory();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { BED_TEST(test_commands) };

	bed_begin("raid-commands", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
