/* Functions on plain UDP, from n0 to a port of n1. */
#include <sched.h>

#include "support/app.h"
#include "support/command.h"
#include "support/packet.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/sockets.h"

#define PORT	  9000
#define PORT_TEXT "9000"
#define OWN_PORT  4000

#define attach_flow(name, ...) spinet_ok(1, "attach", name, "--udp", PORT_TEXT, __VA_ARGS__)

/* The socket engine has the port to itself, so there a count stands in for the server. */
struct flow {
	int client;
	int server;
	uint64_t passed;
};

static void cleanup_flow(const struct flow *flow)
{
	close(flow->client);
	cleanup_close(&flow->server);
}

static struct flow flow_open(void)
{
	return (struct flow){ .client = udp_client(0, OWN_PORT, 1, PORT),
			      .server = bed_has_xdp(1) ? socket_on(1, SOCK_DGRAM, PORT) : -1 };
}

static void expect_passed(struct flow *flow, size_t length, uint64_t seed, uint8_t key)
{
	flow->passed++;
	if (flow->server >= 0)
		socket_expect_masked(flow->server, length, seed, key);
	else
		assert_eventually(status_number(1, "drops no_socket") == flow->passed);
}

static void assert_passes(struct flow *flow, int client, size_t length)
{
	socket_send_pattern(client, length, length);
	expect_passed(flow, length, length, 0);
}

static void assert_no_more_passes(const struct flow *flow)
{
	if (flow->server >= 0)
		return assert_socket_is_quiet(flow->server);
	let_things_settle();
	assert_int_equal(status_number(1, "drops no_socket"), flow->passed);
}

static void assert_comes_back(int client, size_t length)
{
	socket_send_pattern(client, length, length);
	socket_expect_pattern(client, length, length);
}

/* The answer must equal one that is built afresh, in every byte of every header. */
static void assert_echoed(int wire, struct datagram datagram)
{
	struct packet expected, answer;

	datagram.to = 1;
	datagram.from_port = OWN_PORT;
	datagram.to_port = PORT;
	expected = packet_build(&(struct datagram){ 1, 0, PORT, OWN_PORT, datagram.ipv6,
						    .payload = datagram.payload,
						    .length = datagram.length });
	answer = packet_build(&datagram);
	wire_send(wire, &answer);
	answer = wire_receive(wire, PORT);
	assert_int_equal(answer.length, expected.length);
	assert_memory_equal(answer.bytes, expected.bytes, expected.length);
}

TEST(test_echo_to_sockets)
{
	bed_pair();
	attach_flow("echo", "echo");
	AUTO(flow) struct flow flow = flow_open();
	AUTO_CLOSE int ipv6 = socket_on(0, SOCK_DGRAM, 0);

	socket_connect(ipv6, 1, PORT, true);
	for (size_t length = 0; length <= 1452; length += 11) {
		assert_comes_back(flow.client, length);
		assert_comes_back(ipv6, length);
	}
	assert_no_more_passes(&flow);
	assert_int_equal(status_number(1, "counters datagrams_answered"), 2 * 133);
	spinet_ok(1, "detach", "echo");
	if (flow.server < 0)
		flow.server = socket_on(1, SOCK_DGRAM, PORT);
	assert_passes(&flow, flow.client, 64);
}

TEST(test_echo_writes_every_header_afresh)
{
	uint8_t bytes[1472];

	bed_needs_xdp(1, "the kernel writes the headers");
	bed_pair();
	attach_flow("echo", "echo");
	AUTO(flow) struct flow flow = flow_open();
	AUTO_CLOSE int wire = wire_open(0);

	pattern_fill(bytes, sizeof(bytes), 1);
	for (size_t length = 0; length <= sizeof(bytes); length++) {
		const struct datagram odd = {
			.may_fragment = true,
			.hop_limit = (uint8_t)length,
			.service = (uint8_t)length,
			.id = (uint16_t)length,
			.option_words = length <= 1432 ? length % 11 : 0,
			.payload = bytes,
			.length = length,
		};

		assert_echoed(wire, odd);
		if (length <= 1452)
			assert_echoed(wire, (struct datagram){ .ipv6 = true,
							       .hop_limit = 1,
							       .payload = bytes,
							       .length = length });
	}
}

/* Among them are the sums that carry twice, and the one that must be sent as 0xffff. */
TEST(test_echo_gets_every_checksum_right)
{
	uint16_t words[40];

	bed_needs_xdp(1, "the kernel computes the checksums");
	bed_pair();
	attach_flow("echo", "echo");
	AUTO(flow) struct flow flow = flow_open();
	AUTO_CLOSE int wire = wire_open(0);

	memset(words, 0xff, sizeof(words));
	for (uint32_t value = 0; value <= UINT16_MAX; value++) {
		words[3] = (uint16_t)value;
		assert_echoed(wire, (struct datagram){ .payload = words, .length = sizeof(words) });
	}
}

TEST(test_a_damaged_datagram_meets_no_handler)
{
	struct packet packet = packet_build(
		&(struct datagram){ 0, 1, OWN_PORT, PORT, .payload = "hello", .length = 5 });

	bed_pair();
	attach_flow("totals", "count");
	AUTO(flow) struct flow flow = flow_open();
	AUTO_CLOSE int wire = wire_open(0);

	packet.bytes[packet.payload_at] ^= 1;
	wire_send(wire, &packet);
	assert_passes(&flow, flow.client, 10);
	assert_int_equal(state_number(1, "totals", "messages"), 1);
}

TEST(test_count_and_histogram_let_datagrams_through)
{
	AUTO_JSON json_t *report = NULL;
	uint64_t bins[256] = {};

	bed_pair();
	AUTO(flow) struct flow flow = flow_open();

	attach_flow("rule", "count");
	assert_passes(&flow, flow.client, 0);
	assert_passes(&flow, flow.client, 1472);
	assert_int_equal(state_number(1, "rule", "messages"), 2);
	assert_int_equal(state_number(1, "rule", "bytes"), 1472);

	attach_flow("rule", "histogram");
	assert_passes(&flow, flow.client, 1001);
	for (size_t i = 0; i < 1001; i++)
		bins[pattern_byte(1001, i)]++;
	report = attachment_state(1, "rule");
	for (size_t i = 0; i < ARRAY_SIZE(bins); i++)
		assert_int_equal(number_at(report, word("state bins %zu", i)), bins[i]);

	attach_flow("rule", "histogram", "--set", "consume=true");
	socket_send_pattern(flow.client, 10, 0);
	assert_no_more_passes(&flow);
}

TEST(test_filter_drops_and_is_counted)
{
	bed_pair();
	attach_flow("gate", "filter", "--set", "longest=100", "--set", "offset=2", "--set",
		    "mask=0xff", "--set", word("value=%u", pattern_byte(100, 2)));
	AUTO(flow) struct flow flow = flow_open();

	socket_send_pattern(flow.client, 101, 100);
	socket_send_pattern(flow.client, 100, 1);
	socket_send_pattern(flow.client, 2, 100);
	assert_passes(&flow, flow.client, 100);
	assert_no_more_passes(&flow);
	assert_int_equal(state_number(1, "gate", "passed"), 1);
	assert_int_equal(state_number(1, "gate", "dropped"), 3);
	assert_int_equal(status_number(1, "drops function"), 3);
}

TEST(test_changed_payloads_and_replies)
{
	uint64_t answer;

	/* On a switch, the sockets check checksums for themselves. */
	bed_switch(2);
	AUTO(flow) struct flow flow = flow_open();

	attach_flow("rule", fixture("mask"), "--set", "key=9");
	socket_send_pattern(flow.client, 333, 1);
	expect_passed(&flow, 333, 1, 9);

	attach_flow("rule", fixture("ticket"));
	for (uint64_t i = 0; i < 3; i++) {
		socket_send_pattern(flow.client, 100, 0);
		assert_int_equal(recv(flow.client, &answer, sizeof(answer), MSG_TRUNC), 8);
		assert_int_equal(answer, 100 * i);
	}
}

TEST(test_the_most_specific_source_wins)
{
	static const char *const rules[] = { "port", "host", "all" };

	bed_switch(3);
	AUTO(flow) struct flow flow = flow_open();
	AUTO_CLOSE int same_host = udp_client(0, OWN_PORT + 1, 1, PORT);
	AUTO_CLOSE int other_host = udp_client(2, OWN_PORT, 1, PORT);

	attach_flow("port", "count", "--from", word("n0:%d", OWN_PORT));
	attach_flow("host", "count", "--from", "n0");
	assert_passes(&flow, other_host, 99);
	attach_flow("all", "count");
	assert_passes(&flow, flow.client, 1);
	assert_passes(&flow, same_host, 2);
	assert_passes(&flow, other_host, 3);
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		assert_int_equal(state_number(1, rules[i], "bytes"), i + 1);
	spinet_ok(1, "detach", "port");
	assert_passes(&flow, flow.client, 10);
	assert_int_equal(state_number(1, "host", "bytes"), 12);
}

TEST(test_datagrams_follow_the_directory)
{
	struct app *far;

	bed_switch(3);
	far = app_open(2, "far");
	attach_flow("rule", "count", "--forward", "7");
	AUTO(flow) struct flow flow = flow_open();

	socket_send_pattern(flow.client, 10, 0);
	assert_eventually(status_number(1, "drops no_entry") == 1);
	spinet_ok(1, "directory", "set", "7", "store");
	assert_passes(&flow, flow.client, 20);

	spinet_ok(1, "directory", "set", "7", "forward", "n2/far");
	for (size_t length = 0; length <= 1472; length += 368) {
		const struct posted posted = post_tagged(far, length, 0);

		socket_send_pattern(flow.client, length, 0);
		await_message(far, posted, length, 0);
	}
	assert_no_more_passes(&flow);
	spinet_fails(1, "7746", "attach", "own", "count", "--udp", "7746");
}

static bool is_handled(int wire)
{
	const struct packet packet =
		packet_build(&(struct datagram){ 0, 1, OWN_PORT, PORT, .payload = "" });
	const uint64_t before = status_number(1, "counters datagrams");

	wire_send(wire, &packet);
	let_things_settle();
	return status_number(1, "counters datagrams") > before;
}

/* On one CPU, since each remembers the last address that it found to be the host's. */
static void take_an_address_away_and_back(void)
{
	const char *address = word("%s/24", lab_host_address(1).ipv4_text);
	AUTO_CLOSE int wire = wire_open(0);
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	assert_eventually(is_handled(wire));
	run_ok(1, "ip", "address", "delete", address, "dev", LAB_INTERFACE);
	assert_eventually(!is_handled(wire));
	run_ok(1, "ip", "address", "add", address, "dev", LAB_INTERFACE);
	assert_eventually(is_handled(wire));
}

TEST(test_a_flow_follows_the_hosts_addresses)
{
	bed_pair();
	attach_flow("totals", "count");
	command_expect(command_fork(NO_HOST, take_an_address_away_and_back), 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_echo_to_sockets),
		BED_TEST(test_echo_writes_every_header_afresh),
		BED_TEST(test_echo_gets_every_checksum_right),
		BED_TEST(test_a_damaged_datagram_meets_no_handler),
		BED_TEST(test_count_and_histogram_let_datagrams_through),
		BED_TEST(test_filter_drops_and_is_counted),
		BED_TEST(test_changed_payloads_and_replies),
		BED_TEST(test_the_most_specific_source_wins),
		BED_TEST(test_datagrams_follow_the_directory),
		BED_TEST(test_a_flow_follows_the_hosts_addresses),
	};

	bed_begin("flows", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
