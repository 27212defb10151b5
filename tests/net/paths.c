/* Each engine sends to each, over IPv4 and IPv6, through a bridge or a router, offloaded or not. */
#include "support/app.h"
#include "support/files.h"
#include "support/report.h"

/* The first hosts send, one with each engine, and as many receive. */
#define ENGINES "native,generic,socket"
#define SENDERS 3
#define HOSTS	(2 * SENDERS)

#define FILE_SIZE (MIB + 17)

static const uint64_t lengths[] = {
	100 * KIB,
	0,
	SEGMENT_V6,
	1,
	SEGMENT,
	SEGMENT + 1,
	17 * SEGMENT,
	63,
	SEGMENT_V6 + 1,
	400 * KIB + 3,
	2 * SEGMENT,
	16 * SEGMENT_V6,
	8,
};

static struct app *apps[HOSTS];

/* Each gives the bytes that it moved. */
typedef uint64_t carrier(uint32_t from, uint32_t to, bool ipv6);

static uint64_t carry_file(uint32_t from, uint32_t to, bool ipv6)
{
	assert_file_travels(from, to, word("n%u%s", to, ipv6 ? "-v6" : ""), FILE_SIZE);
	return FILE_SIZE;
}

static uint64_t carry_messages(uint32_t from, uint32_t to, bool ipv6)
{
	static uint64_t next_tag;
	const struct lab_address address = lab_host_address(to);
	struct couple couple = { .sender = apps[from], .receiver = apps[to] };
	spinet_operation sends[ARRAY_SIZE(lengths)];
	struct posted posted[ARRAY_SIZE(lengths)];
	uint64_t bytes = 0;

	assert_succeeds(spinet_connect(couple.sender->endpoint,
				       ipv6 ? address.ipv6_text : address.ipv4_text, &couple.peer));
	/* Any tag matches, so a message that came twice or out of turn takes another's receive. */
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		posted[i] = post_with(couple.receiver, lengths[i],
				      RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		sends[i] = send_tagged(&couple, lengths[i], next_tag + i);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		await_message(couple.receiver, posted[i], lengths[i], next_tag++);
		await_delivered(couple.sender, sends[i], SPINET_OK);
		bytes += lengths[i];
	}
	return bytes;
}

/* The attached function counts what its handlers saw. */
static void assert_all_carry_once(carrier *carry, uint64_t messages)
{
	for (uint32_t to = SENDERS; to < HOSTS; to++) {
		uint64_t total_messages = state_number(to, "totals", "messages");
		uint64_t total_bytes = state_number(to, "totals", "bytes");

		for (uint32_t from = 0; from < SENDERS; from++) {
			total_bytes += carry(from, to, false);
			total_bytes += carry(from, to, true);
			total_messages += 2 * messages;
		}
		assert_int_equal(state_number(to, "totals", "messages"), total_messages);
		assert_int_equal(state_number(to, "totals", "bytes"), total_bytes);
		assert_int_equal(status_number(to, "drops checksum"), 0);
	}
}

static void assert_path_works(enum lab_kind kind, bool offloaded)
{
	const struct lab_offloads offloads = {
		.tso = offloaded, .gso = true, .gro = true, .tx = offloaded
	};

	bed_up((struct lab_config){ .topology = { kind, HOSTS }, .engine = ENGINES });
	for (uint32_t host = 0; host < HOSTS; host++) {
		assert_engine(host, bed_engine(host).text);
		assert_int_equal(lab_set_offloads(&bed, host, &offloads), 0);
		if (host >= SENDERS)
			spinet_ok(host, "attach", "totals", "count", "--endpoint", "default");
	}
	assert_all_carry_once(carry_file, 1);
	for (uint32_t host = 0; host < HOSTS; host++)
		apps[host] = app_open(host, "default");
	assert_all_carry_once(carry_messages, ARRAY_SIZE(lengths));
}

TEST(test_a_bridge_with_checksum_offload)
{
	assert_path_works(LAB_BRIDGE, true);
}

TEST(test_a_bridge_without_checksum_offload)
{
	assert_path_works(LAB_BRIDGE, false);
}

TEST(test_a_router_with_checksum_offload)
{
	assert_path_works(LAB_ROUTER, true);
}

TEST(test_a_router_without_checksum_offload)
{
	assert_path_works(LAB_ROUTER, false);
}

/* Frames that cannot grow would cost a clone each, and make the lab slower for spinet alone. */
TEST(test_frames_go_round_through_a_delay)
{
	bed_up((struct lab_config){
		.topology = { LAB_ROUTER, 2 }, .link.delay_ns = 20000, .engine = "native" });

	const struct couple couple = couple_open();

	assert_message_travels(&couple, 32 * MIB, 0);
	assert_true(status_number(0, "counters clones") <
		    status_number(0, "counters segments_sent") / 2);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_bridge_with_checksum_offload),
		BED_TEST(test_a_bridge_without_checksum_offload),
		BED_TEST(test_a_router_with_checksum_offload),
		BED_TEST(test_a_router_without_checksum_offload),
		BED_TEST(test_frames_go_round_through_a_delay),
	};

	bed_begin("paths", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
