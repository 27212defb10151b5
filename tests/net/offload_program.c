/*
 * The bytecode that a NIC would get, run by the kernel on n1's veth. No simulated NIC runs it. The
 * native engine is the oracle: the same datagrams must meet the same fates.
 */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <string.h>
#include <sys/param.h>

#include "function/state.h"
#include "internal/function_cleanup.h"
#include "offload/build.h"
#include "support/command.h"
#include "support/packet.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/sockets.h"

#define PORT	    9000
#define MARKER_PORT 9001
#define OWN_PORT    4000

static struct nic {
	struct offload_program program;
	struct offload_hosts own;
	struct offload_build builds[OFFLOAD_FUNCTIONS];
	struct spinet_function *functions[OFFLOAD_FUNCTIONS];
	int loaded;
} nic;

static void clear_nic(void *unused)
{
	(void)unused;
	for (size_t i = 0; i < nic.program.flow_count; i++) {
		close(nic.program.flows[i].state);
		offload_build_clear(&nic.builds[i]);
		spinet_function_close(nic.functions[i]);
	}
	if (nic.program.counters)
		close(nic.program.counters);
	if (nic.loaded > 0)
		close(nic.loaded);
	memset(&nic, 0, sizeof(nic));
}

static struct packet packet_of(struct datagram datagram)
{
	datagram.to = datagram.to ? datagram.to : 1;
	datagram.from_port = datagram.from_port ? datagram.from_port : OWN_PORT;
	datagram.to_port = datagram.to_port ? datagram.to_port : PORT;
	return packet_build(&datagram);
}

static struct spin_address address_of(uint32_t host, bool ipv6, uint16_t port)
{
	const struct packet packet = packet_build(&(struct datagram){ host, host, .ipv6 = ipv6 });
	struct spin_address address = { .host = { [10] = 0xff, [11] = 0xff }, .port = port };
	const size_t size = ipv6 ? 16 : 4;

	memcpy(address.host + 16 - size, packet.bytes + packet.udp_at - size, size);
	return address;
}

/* `words` are a function and its assignments. */
static void add_flow(const char *const *words, uint16_t port, const struct spin_address *from)
{
	const size_t i = nic.program.flow_count++;

	assert_succeeds(spinet_function_open(words[0], NULL, &nic.functions[i]));
	while (*++words)
		assert_succeeds(spinet_function_set(nic.functions[i], *words));
	assert_succeeds(offload_build(nic.functions[i], &nic.builds[i]));
	nic.program.flows[i] =
		(struct offload_flow){ nic.builds[i].code, from, port,
				       offload_create_map(0, "state", OFFLOAD_STATE) };
}

static void load_nic(void)
{
	bed_defer(clear_nic, NULL);
	for (nic.own.count = 0; nic.own.count < 2; nic.own.count++)
		memcpy(nic.own.hosts[nic.own.count], address_of(1, nic.own.count, 0).host, 16);
	nic.program.own = &nic.own;
	nic.program.counters = offload_create_map(0, "counters", OFFLOAD_COUNTERS_SIZE);
	assert_succeeds(nic.loaded = offload_load(&nic.program));
}

static uint64_t word_of(int map, size_t index)
{
	uint64_t words[8];

	assert_int_equal(bpf_map_lookup_elem(map, &(uint32_t){ 0 }, words), 0);
	return words[index];
}

/* ---- Against the native engine ---- */

#define DATAGRAMS (2 * 270)

struct fates {
	struct packet passed[DATAGRAMS]; /* what the socket got */
	struct packet answers[DATAGRAMS];
	size_t passed_count;
	size_t answer_count;
};

/* What is shorter is padded. */
static size_t shortest_frame;

static uint64_t answers_of_node(void)
{
	return status_number(1, "counters datagrams_answered");
}

static uint64_t answers_of_nic(void)
{
	return word_of(nic.program.counters, SPIN_NIC_ANSWERED);
}

/* Lengths up to 259 and some long ones, in both families, with options and odd header fields. */
static struct packet datagram_number(uint32_t number)
{
	const uint32_t step = number / 2;
	const size_t length = step < 260 ? step : 1432 - 31 * (step - 260);
	uint8_t bytes[1500];

	pattern_fill(bytes, length, number % 3);
	return packet_of((struct datagram){ .ipv6 = number % 2,
					    .may_fragment = number % 3,
					    .hop_limit = (uint8_t)number,
					    .service = (uint8_t)number,
					    .id = (uint16_t)number,
					    .option_words = number % 5 ? 0 : number % 11,
					    .payload = bytes,
					    .length = length });
}

static void take_passed(int server, struct fates *fates)
{
	for (; fates->passed_count < DATAGRAMS; fates->passed_count++) {
		struct packet *packet = &fates->passed[fates->passed_count];
		const ssize_t length =
			recv(server, packet->bytes, sizeof(packet->bytes), MSG_DONTWAIT);

		if (length < 0)
			return;
		packet->length = (size_t)length;
	}
}

/* A marker follows each datagram through the one queue, so its fate is settled before the next. */
static void play(struct fates *fates, uint64_t (*answers)(void))
{
	const struct packet mark = packet_of((struct datagram){ .to_port = MARKER_PORT });
	AUTO_CLOSE int server = socket_on(1, SOCK_DGRAM, PORT);
	AUTO_CLOSE int marker = socket_on(1, SOCK_DGRAM, MARKER_PORT);
	AUTO_CLOSE int client = socket_on(0, SOCK_DGRAM, OWN_PORT);
	AUTO_CLOSE int wire = wire_open(0);

	memset(fates, 0, sizeof(*fates));
	for (uint32_t i = 0; i <= DATAGRAMS; i++) {
		struct packet packet = datagram_number(i % DATAGRAMS);

		packet.length = MAX(packet.length, shortest_frame);
		if (i < DATAGRAMS)
			wire_send(wire, &packet);
		wire_send(wire, &mark);
		socket_expect_pattern(marker, 0, 0);
		take_passed(server, fates);
		while (fates->answer_count < answers())
			fates->answers[fates->answer_count++] = wire_receive(wire, PORT);
	}
}

static void assert_same_packets(const struct packet *got, const struct packet *wanted, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(got[i].length, wanted[i].length);
		assert_memory_equal(got[i].bytes, wanted[i].bytes, wanted[i].length);
	}
}

static void assert_same_state(json_t *wanted)
{
	AUTO(shape_free) struct shape *layout = state_layout(nic.functions[0], STATE_ATTACHMENT);
	uint64_t bytes[OFFLOAD_STATE / 8];

	assert_int_equal(bpf_map_lookup_elem(nic.program.flows[0].state, &(uint32_t){ 0 }, bytes),
			 0);

	AUTO_JSON json_t *got = layout ? state_fields(layout, bytes) : json_object();
	AUTO_FREE char *got_text = json_dumps(got, JSON_SORT_KEYS);
	AUTO_FREE char *wanted_text = json_dumps(wanted, JSON_SORT_KEYS);

	assert_string_equal(got_text, wanted_text);
}

/* The least that must pass and be answered keep the comparison from being one of nothing. */
static void compare(const char *const *words, size_t least_passed, size_t least_answered)
{
	static struct fates native, offloaded;
	SPINET_OPTIONS(spinet_attach_options, rule, .udp_port = PORT);

	bed_pair();
	add_flow(words, PORT, NULL);
	load_nic();

	ENTER_HOST(1);
	assert_succeeds(spinet_attach("f", nic.functions[0], &rule));
	play(&native, answers_of_node);

	AUTO_JSON json_t *state = attachment_state(1, "f");
	const uint64_t dropped = status_number(1, "drops function");

	assert_int_equal(status_number(1, "drops no_room"), 0);
	spinet_ok(1, "unload");
	assert_int_equal(bpf_xdp_attach((int)if_nametoindex(LAB_INTERFACE), nic.loaded,
					XDP_FLAGS_DRV_MODE | XDP_FLAGS_UPDATE_IF_NOEXIST, NULL),
			 0);
	play(&offloaded, answers_of_nic);
	assert_in_range(native.passed_count, least_passed, DATAGRAMS);
	assert_in_range(native.answer_count, least_answered, DATAGRAMS);
	assert_int_equal(offloaded.passed_count, native.passed_count);
	assert_int_equal(offloaded.answer_count, native.answer_count);
	assert_same_packets(offloaded.passed, native.passed, native.passed_count);
	assert_same_packets(offloaded.answers, native.answers, native.answer_count);
	assert_same_state(member_at(state, "state"));
	assert_int_equal(word_of(nic.program.counters, SPIN_NIC_PASSED), native.passed_count);
	assert_int_equal(word_of(nic.program.counters, SPIN_NIC_DROPPED), dropped);
}

TEST(test_echo)
{
	compare(WORDS("echo"), 0, DATAGRAMS);
}

TEST(test_count)
{
	compare(WORDS("count"), DATAGRAMS, 0);
}

/* In the shortest datagrams that have the field, the word that it is loaded from overhangs. */
TEST(test_filter)
{
	compare(WORDS("filter", "longest=1300", "offset=20", "width=2",
		      word("value=%u", pattern_byte(1, 20) << 8 | pattern_byte(1, 21))),
		150, 0);
	assert_in_range(word_of(nic.program.counters, SPIN_NIC_DROPPED), 300, DATAGRAMS);
}

TEST(test_every_verdict)
{
	compare(WORDS(fixture("nic_verdicts")), 50, 0);
}

TEST(test_changed_payloads_pass)
{
	compare(WORDS(fixture("nic_rewrite")), DATAGRAMS, 0);
}

TEST(test_changed_payloads_return)
{
	compare(WORDS(fixture("nic_rewrite"), "returns=true"), 0, DATAGRAMS);
}

/* The native engine cannot lengthen a frame that came from a socket. */
TEST(test_replies)
{
	shortest_frame = 160;
	compare(WORDS(fixture("nic_reply")), 0, DATAGRAMS / 2);
}

/* ---- Frame by frame ---- */

static uint32_t run(struct packet *packet)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet->bytes,
		    .data_size_in = (uint32_t)packet->length, .data_out = packet->bytes,
		    .data_size_out = sizeof(packet->bytes));

	assert_int_equal(bpf_prog_test_run_opts(nic.loaded, &options), 0);
	packet->length = options.data_size_out;
	return options.retval;
}

/* Gives the flow whose `count` saw it, or -1. */
static int taker_of(struct packet packet)
{
	uint64_t before[OFFLOAD_FUNCTIONS];

	for (size_t i = 0; i < nic.program.flow_count; i++)
		before[i] = word_of(nic.program.flows[i].state, 0);
	assert_int_equal(run(&packet), XDP_PASS);
	for (size_t i = 0; i < nic.program.flow_count; i++) {
		if (word_of(nic.program.flows[i].state, 0) != before[i])
			return (int)i;
	}
	return -1;
}

static struct packet with_flip(struct packet packet, size_t at, uint8_t bits)
{
	packet.bytes[at] ^= bits;
	return packet;
}

TEST(test_which_function_takes_a_datagram)
{
	const struct spin_address sources[] = { address_of(0, false, 0), address_of(0, false, 7),
						address_of(2, true, 0) };
	struct packet sound = packet_of((struct datagram){ .payload = "hello", .length = 5 });

	add_flow(WORDS("count"), PORT, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		add_flow(WORDS("count"), PORT, &sources[i]);
	add_flow(WORDS("count"), 7, &sources[0]);
	load_nic();
	assert_int_equal(taker_of(packet_of((struct datagram){ .from = 2 })), 0);
	assert_int_equal(taker_of(packet_of((struct datagram){ .ipv6 = true })), 0);
	assert_int_equal(taker_of(sound), 1);
	assert_int_equal(taker_of(packet_of((struct datagram){ .from_port = 7 })), 2);
	assert_int_equal(taker_of(packet_of((struct datagram){ .from = 2, .ipv6 = true })), 3);
	assert_int_equal(taker_of(packet_of((struct datagram){ .to_port = 7 })), 4);

	assert_int_equal(taker_of(packet_of((struct datagram){ .from = 2, .to_port = 7 })), -1);
	assert_int_equal(taker_of(packet_of((struct datagram){ .to_port = 8 })), -1);
	assert_int_equal(taker_of(packet_of((struct datagram){ .to = 2 })), -1);
	assert_int_equal(taker_of(packet_of((struct datagram){ .to = 2, .ipv6 = true })), -1);
	assert_int_equal(taker_of(with_flip(sound, PACKET_IP_AT + 8, 1)), -1);
	assert_int_equal(taker_of(with_flip(sound, sound.udp_at + 5, 0x10)), -1);
	while (--sound.length >= PACKET_IP_AT)
		assert_int_equal(taker_of(sound), -1);
}

static struct packet tagged(struct packet packet)
{
	memmove(packet.bytes + 16, packet.bytes + 12, packet.length - 12);
	memcpy(packet.bytes + 12, (const uint8_t[]){ 0x81, 0, 0x20, 100 }, 4);
	packet.length += 4;
	return packet;
}

TEST(test_tags_padding_growth_and_damage)
{
	const struct datagram back = { 1, 0, PORT, OWN_PORT, .payload = "hello", .length = 5 };
	const struct packet request =
		packet_of((struct datagram){ .payload = "hello", .length = 5 });
	struct packet wanted = tagged(packet_build(&back));
	struct packet packet = tagged(request);

	add_flow(WORDS("echo"), PORT, NULL);
	add_flow(WORDS(fixture("nic_reply")), 7, NULL);
	load_nic();
	packet.length = 64;
	assert_int_equal(run(&packet), XDP_TX);
	assert_same_packets(&packet, &wanted, 1);

	packet = packet_of((struct datagram){ .to_port = 7, .payload = "\1\2", .length = 2 });
	wanted = packet_build(&(struct datagram){
		1, 0, 7, OWN_PORT, .payload = (uint64_t[]){ 3, 1, 2, 3, 4, 5, 6, UINT64_MAX },
		.length = 64 });
	assert_int_equal(run(&packet), XDP_TX);
	assert_same_packets(&packet, &wanted, 1);

	/* An echo goes back as damaged as it came; a reply would hide the damage, so there is none.
	 */
	packet = with_flip(request, request.payload_at, 1);
	wanted = with_flip(packet_build(&back), request.payload_at, 1);
	assert_int_equal(run(&packet), XDP_TX);
	assert_same_packets(&packet, &wanted, 1);
	for (size_t at = 0; at < 101; at++) {
		packet = packet_of((struct datagram){
			.to_port = 7, .payload = (uint8_t[101]){ 0 }, .length = 101 });
		packet = with_flip(packet, packet.payload_at + at, 4);
		assert_int_equal(run(&packet), XDP_DROP);
	}
	assert_int_equal(word_of(nic.program.counters, SPIN_NIC_DAMAGED), 101);
}

/* ---- The commands, with no NIC that offloads ---- */

TEST(test_offload_is_asked_of_an_ordinary_nic)
{
	bed_pair();
	spinet_fails(1, "runs the native engine, not offload", "load", LAB_INTERFACE, "--engine",
		     "offload");
	spinet_fails(1, "runs the native engine, not offload", "attach", "f", "count", "--udp", "9",
		     "--engine", "offload");
	assert_int_equal(status_list_length(1, "attachments"), 0);
	spinet_ok(1, "unload");
	spinet_fails(1, LAB_INTERFACE ": this device does not run BPF", "load", LAB_INTERFACE,
		     "--engine", "offload");
	spinet_fails(1, "not loaded", "status");
	assert_null(strstr(run_ok(1, "ip", "link", "show", LAB_INTERFACE), "xdp"));
}

TEST(test_check)
{
	const char *refusal;

	assert_contains(spinet_ok(NO_HOST, "check", "--engine", "offload", "filter"), "filter: ok");
	refusal = command_expect(
		start_spinet(NO_HOST, "check", "--engine", "offload", fixture("ticket")), 1);
	assert_contains(refusal, "ticket.c:12: the NIC's add gives no old value");
	refusal = command_expect(
		start_spinet(NO_HOST, "check", "--engine", "offload", fixture("nic_stray")), 1);

	assert_contains(refusal, "nic_stray.c:6: the kernel's verifier refuses this");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_echo),
		BED_TEST(test_count),
		BED_TEST(test_filter),
		BED_TEST(test_every_verdict),
		BED_TEST(test_changed_payloads_pass),
		BED_TEST(test_changed_payloads_return),
		BED_TEST(test_replies),
		BED_TEST(test_which_function_takes_a_datagram),
		BED_TEST(test_tags_padding_growth_and_damage),
		BED_TEST(test_offload_is_asked_of_an_ordinary_nic),
		BED_TEST(test_check),
	};

	bed_begin("offload_program", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
