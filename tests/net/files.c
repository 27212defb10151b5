/* `spinet send` and `spinet recv`: files of every size, over every kind of path. */
#include <signal.h>

#include "support/files.h"
#include "support/report.h"
#include "support/sockets.h"

#define LARGE	   (300 * MIB)
#define MEDIUM	   (3 * MIB + 17)
#define MOST_EAGER 16 /* segments that go without asking first */

struct totals {
	uint64_t messages;
	uint64_t bytes;
};

static struct totals assert_sizes_travel(uint32_t to, const char *address, uint64_t segment)
{
	const uint64_t sizes[] = {
		0, 1, segment - 1, segment, segment + 1, MOST_EAGER * segment + 1, MEDIUM,
	};
	struct totals totals = { .messages = ARRAY_SIZE(sizes) };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_file_travels(0, to, address, sizes[i]);
		totals.bytes += sizes[i];
	}
	return totals;
}

static uint64_t segments_for(const char *address, uint64_t size)
{
	const uint64_t before = status_number(1, "counters segments_received");

	assert_file_travels(0, 1, address, size);
	return status_number(1, "counters segments_received") - before;
}

TEST(test_every_size_on_a_pair)
{
	bed_pair();
	assert_engine(0, bed_engine(0).text);
	assert_engine(1, bed_engine(1).text);
	assert_sizes_travel(1, "n1", SEGMENT);
	assert_int_equal(segments_for("n1", SEGMENT), 1);
	assert_int_equal(segments_for("n1", SEGMENT + 1), 2);
	assert_file_travels(0, 1, "n1", LARGE);
}

TEST(test_every_size_over_ipv6)
{
	bed_pair();
	assert_sizes_travel(1, "n1-v6", SEGMENT_V6);
	assert_int_equal(segments_for("[fd77::2]:7746", SEGMENT_V6), 1);
	assert_int_equal(segments_for("fd77::2", SEGMENT_V6 + 1), 2);
}

TEST(test_every_size_exactly_once_under_faults)
{
	struct totals totals;

	bed_rough_pair();
	spinet_ok(1, "attach", "totals", "count", "--endpoint", "default");
	totals = assert_sizes_travel(1, "n1", SEGMENT);
	assert_file_travels(0, 1, "n1", LARGE);
	assert_int_equal(state_number(1, "totals", "messages"), totals.messages + 1);
	assert_int_equal(state_number(1, "totals", "bytes"), totals.bytes + LARGE);
	assert_faults_happened();
	assert_true(status_number(0, "counters repeats") > 0);
	assert_true(status_number(1, "drops duplicate") > 0);
	/* A socket never sees a damaged packet. */
	assert_int_equal(status_number(1, "drops checksum") > 0, bed_has_xdp(1));
}

TEST(test_ipv6_under_faults_on_two_queues)
{
	bed_up((struct lab_config){
		.topology = { LAB_BRIDGE, 2 }, .faults = rough_link, .queues = 2 });
	assert_sizes_travel(1, "n1-v6", SEGMENT_V6);
	assert_faults_happened();
}

TEST(test_through_a_switch)
{
	bed_switch(3);
	assert_sizes_travel(2, "n2", SEGMENT);
}

TEST(test_through_a_bridge)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 3 } });
	assert_sizes_travel(2, "n2", SEGMENT);
	assert_int_equal(status_number(1, "drops unknown_connection"), 0);
}

TEST(test_a_larger_mtu_gives_larger_segments)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .mtu = 3000 });
	assert_int_equal(segments_for("n1", 2 * SEGMENT), 1);
	assert_sizes_travel(1, "n1", 2880);
}

TEST(test_the_generic_engine)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = "generic" });
	assert_engine(1, "generic");
	assert_sizes_travel(1, "n1", SEGMENT);
}

TEST(test_within_one_node)
{
	bed_pair();
	assert_sizes_travel(0, "n0", SEGMENT);
	assert_file_travels(0, 0, "localhost", MEDIUM);
	assert_int_equal(status_number(1, "counters segments_received"), 0);
}

TEST(test_either_side_may_be_first)
{
	struct command *sender;
	struct command *receiver;

	bed_pair();
	sender = start_spinet(0, "send", "n1", make_file(MEDIUM));
	await_pending(1, "default", 1);
	assert_int_equal(status_number(1, "counters segments_received"), 0);
	assert_true(command_is_running(sender));
	spinet_ok(1, "recv", "late");
	command_expect(sender, 0);
	assert_arrived("late", MEDIUM);

	receiver = start_receiver(1, "early");
	assert_false(file_exists("early"));
	spinet_ok(0, "send", "n1", make_file(MEDIUM));
	command_expect(receiver, 0);
	assert_arrived("early", MEDIUM);
}

TEST(test_tags_and_endpoints_pick_the_message)
{
	AUTO_JSON json_t *report = NULL;
	struct command *senders[3];

	bed_pair();
	senders[0] = start_spinet(0, "send", "n1", make_file(100), "--tag", "1");
	await_pending(1, "default", 1);
	senders[1] = start_spinet(0, "send", "n1", make_file(200), "--tag", "2");
	senders[2] = start_spinet(0, "send", "n1", make_file(300), "--endpoint", "other");
	await_pending(1, "default", 2);

	spinet_ok(1, "recv", "second", "--tag", "2");
	assert_arrived("second", 200);
	spinet_ok(1, "recv", "third", "--endpoint", "other");
	assert_arrived("third", 300);
	report = parse_json(spinet_ok(1, "recv", "first", "--json"));
	assert_arrived("first", 100);
	assert_int_equal(number_at(report, "tag"), 1);
	assert_int_equal(number_at(report, "bytes"), 100);
	assert_contains(text_at(report, "peer"), "10.77.0.1/");
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++)
		command_expect(senders[i], 0);
}

TEST(test_unpacking_under_faults)
{
	struct command *receiver;

	bed_rough_pair();
	receiver = start_spinet(1, "recv", "out", "--type", "hvector(20000, 100, 131, byte)");
	spinet_ok(0, "send", "n1", make_file(20000 * 100));
	command_expect(receiver, 0);
	assert_unpacked("out", 20000, 100, 131);
	assert_faults_happened();
}

TEST(test_an_unprivileged_user_moves_a_file)
{
	const char *binary = public_binary();
	struct command *receiver;

	bed_pair();
	receiver = command_start(1, WORDS(UNPRIVILEGED, binary, "recv", "out"));
	run_ok(0, UNPRIVILEGED, binary, "send", "n1", make_file(MEDIUM));
	command_expect(receiver, 0);
	assert_arrived("out", MEDIUM);
}

static void assert_survives_tcpdump(uint32_t host)
{
	struct command *tcpdump = command_start(
		host, WORDS("tcpdump", "-n", "-i", LAB_INTERFACE, "-w", word("n%u.pcap", host)));

	assert_eventually(strstr(command_output(tcpdump), "listening on"));
	assert_sizes_travel(1, "n1", SEGMENT);
	assert_true(command_is_running(tcpdump));
	command_kill(tcpdump, SIGTERM);
}

TEST(test_tcpdump_on_either_end)
{
	bed_pair();
	assert_survives_tcpdump(0);
	assert_survives_tcpdump(1);
}

static void assert_tcp_works(void)
{
	AUTO_CLOSE int listener = socket_on(1, SOCK_STREAM, 5001);
	AUTO_CLOSE int client = socket_on(0, SOCK_STREAM, 0);
	AUTO_CLOSE int server = -1;

	assert_int_equal(listen(listener, 1), 0);
	socket_connect(client, 1, 5001, false);
	server = accept(listener, NULL, NULL);
	for (uint64_t round = 0; round < 64; round++) {
		socket_send_pattern(client, 8000, round);
		socket_expect_pattern(server, 8000, round);
	}
}

TEST(test_ping_arp_and_tcp_go_on)
{
	struct command *receiver;
	struct command *sender;

	bed_pair();
	receiver = start_receiver(1, "out");
	/* The message is longer than the receiver's ring, so it cannot end while that sleeps. */
	stop_process(command_pid(receiver));
	sender = start_spinet(0, "send", "n1", make_file(64 * MIB));
	assert_eventually(status_number(1, "counters segments_received") > 0);
	run_ok(0, "ip", "neighbour", "flush", "all");
	run_ok(1, "ip", "neighbour", "flush", "all");
	run_ok(0, "ping", "-c1", "-W10", "n1");
	run_ok(1, "ping", "-c1", "-W10", "n0-v6");
	continue_process(command_pid(receiver));
	assert_tcp_works();
	command_expect(sender, 0);
	command_expect(receiver, 0);
	assert_arrived("out", 64 * MIB);
	if (bed_has_xdp(1))
		assert_true(status_number(1, "counters passed") > 64);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_size_on_a_pair),
		BED_TEST(test_every_size_over_ipv6),
		BED_TEST(test_every_size_exactly_once_under_faults),
		BED_TEST(test_ipv6_under_faults_on_two_queues),
		BED_TEST(test_through_a_switch),
		BED_TEST(test_through_a_bridge),
		BED_TEST(test_a_larger_mtu_gives_larger_segments),
		BED_TEST(test_the_generic_engine),
		BED_TEST(test_within_one_node),
		BED_TEST(test_either_side_may_be_first),
		BED_TEST(test_tags_and_endpoints_pick_the_message),
		BED_TEST(test_unpacking_under_faults),
		BED_TEST(test_an_unprivileged_user_moves_a_file),
		BED_TEST(test_tcpdump_on_either_end),
		BED_TEST(test_ping_arp_and_tcp_go_on),
	};

	bed_begin("files", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
