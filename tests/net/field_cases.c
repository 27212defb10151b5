/* The cases of tests/field-cases.md that belong to no other program. */
#include <poll.h>
#include <sys/mount.h>

#include "internal/state.h"
#include "support/app.h"
#include "support/files.h"
#include "support/packet.h"
#include "support/report.h"

#define ip(host, ...) run_ok(host, "ip", __VA_ARGS__)

static void uncover(void *folder)
{
	umount2(folder, MNT_DETACH);
}

TEST(test_the_binary_alone_on_a_clean_machine)
{
	char *source = getenv("SPINET_SOURCE");
	const char *binary;

	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	binary = public_binary();
	run_ok(NO_HOST, "cp", word("%s/examples/handlers/totals.c", source), ".");
	assert_int_equal(mount("tmpfs", source, "tmpfs", 0, NULL), 0);
	bed_defer(uncover, source);

	for (uint32_t host = 0; host < 2; host++)
		run_ok(host, "env", "-i", "PATH=/nowhere", binary, "load", LAB_INTERFACE);
	run_ok(1, "env", "-i", "PATH=/nowhere", binary, "attach", "echo", "echo", "--udp", "9000");
	run_ok(1, binary, "attach", "totals", "totals.c", "--endpoint", "sink");

	const struct couple couple = couple_open();

	assert_message_travels(&couple, 54321, 1);
	assert_contains(run_ok(1, binary, "state", "totals"), "54321");
}

/* With the services stopped no tick comes, and no other traffic pushes the event out. */
TEST(test_one_event_after_a_long_quiet)
{
	bed_pair();

	const struct couple couple = couple_open();
	const pid_t services[] = { service_pid(0), service_pid(1) };
	struct pollfd alarm = { spinet_event_fd(couple.receiver->endpoint), POLLIN, 0 };
	struct spinet_event event;

	assert_message_travels(&couple, MIB, 1);

	const struct posted posted = post_tagged(couple.receiver, 1, 2);

	assert_int_equal(spinet_wait(couple.receiver->endpoint, &event, 1, 0), 0);
	assert_int_equal(poll(&alarm, 1, 2500), 0);
	stop_process(services[0]);
	stop_process(services[1]);
	send_tagged(&couple, 1, 2);

	const int woken = poll(&alarm, 1, PATIENCE_MS);

	continue_process(services[0]);
	continue_process(services[1]);
	assert_int_equal(woken, 1);
	await_message(couple.receiver, posted, 1, 2);
}

TEST(test_the_largest_interface_index)
{
	bed_pair();
	ip(0, "link", "add", "eth1", "index", word("%d", INT32_MAX), "type", "veth", "peer", "name",
	   "eth1", "index", "70000", "netns", word("%d", service_pid(1)));
	for (uint32_t host = 0; host < 2; host++) {
		ip(host, "address", "add", word("10.88.0.%u/24", host + 1), "dev", "eth1");
		ip(host, "link", "set", "eth1", "up");
		spinet_ok(host, "load", "eth1");
	}
	assert_file_travels(0, 1, "10.88.0.2", MIB);
	assert_file_travels(1, 0, "10.88.0.1", MIB);

	ip(0, "link", "add", "eth2", "index", word("%d", BELL_IFINDEX), "type", "veth");
	spinet_fails(0, "another index", "load", "eth2");
}

static uint64_t shown(const char *status, const char *name)
{
	const char *line = strstr(status, word("\n  %s ", name));

	return line ? strtoull(line + strlen(name) + 3, NULL, 10) : 0;
}

TEST(test_status_shows_what_tcpdump_cannot)
{
	static const uint8_t header[64]; /* less would count as truncated */
	struct packet stray =
		packet_build(&(struct datagram){ 0, 1, 4000, 9000, .payload = "x", .length = 1 });
	struct packet damaged = packet_build(&(struct datagram){
		0, 1, 4000, SPINET_DEFAULT_PORT, .payload = header, .length = sizeof(header) });

	bed_pair();
	damaged.bytes[damaged.payload_at] ^= 1;

	AUTO_CLOSE int wire = wire_open(0);

	for (int i = 0; i < 30; i++)
		wire_send(wire, i % 3 ? &stray : &damaged);
	assert_eventually(shown(spinet_ok(1, "status"), "checksum") == 10 &&
			  shown(spinet_ok(1, "status"), "passed") >= 20);

	const char *status = spinet_ok(1, "status");

	assert_int_equal(shown(status, "seen"), shown(status, "passed") + 10);
}

TEST(test_the_last_segment_arrives_first)
{
	static const char only_short[] =
		"add table bridge t; add chain bridge t c { type filter hook forward priority 0; }; "
		"add rule bridge t c meta length gt 1000 drop";
	const uint64_t length = 2 * SEGMENT + 10;

	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");

	const char *middle = word("--net=%s", place_path(&bed, LAB_MIDDLE, "net").text);
	const struct couple couple = couple_open();
	const struct posted posted = post_tagged(couple.receiver, length, 1);

	run_ok(NO_HOST, "nsenter", middle, "nft", only_short);

	const spinet_operation send = send_tagged(&couple, length, 1);

	assert_eventually(state_number(1, "totals", "bytes") == 10);
	assert_no_event(couple.receiver, SPINET_EVENT_RECEIVED);
	assert_int_equal(state_number(1, "totals", "messages"), 0);
	run_ok(NO_HOST, "nsenter", middle, "nft", "delete table bridge t");
	await_message(couple.receiver, posted, length, 1);
	await_delivered(couple.sender, send, SPINET_OK);
	assert_int_equal(state_number(1, "totals", "bytes"), length);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_the_binary_alone_on_a_clean_machine),
		BED_TEST(test_one_event_after_a_long_quiet),
		BED_TEST(test_the_largest_interface_index),
		BED_TEST(test_status_shows_what_tcpdump_cannot),
		BED_TEST(test_the_last_segment_arrives_first),
	};

	bed_begin("field-cases", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
