/*
 * Packets to a node's port that it must not believe. Each is a copy of a true one with one thing
 * wrong, is counted under its reason, and leaves a message that is under way unharmed.
 */
#include "internal/wire.h"
#include "support/app.h"
#include "support/command.h"
#include "support/packet.h"
#include "support/pattern.h"
#include "support/report.h"

struct target {
	struct couple couple;
	struct held held;
	struct wire_header next; /* of a segment that the receiver waits for */
	int wire;
};

struct segment {
	struct wire_header header;
	uint8_t payload[SEGMENT];
};

/* XDP takes packets before any socket on the hosts sees them, but the bridge does not. */
static struct wire_header overhear_a_segment(int tap)
{
	struct wire_header header = {};

	while (header.kind != WIRE_SEGMENT) {
		const struct packet packet = wire_receive(tap, SPINET_DEFAULT_PORT);

		memcpy(&header, packet.bytes + packet.payload_at, sizeof(header));
	}
	return header;
}

static struct target set_up(void)
{
	struct target target;

	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });
	AUTO_CLOSE int tap = wire_open_port(0);

	target.couple = couple_open();
	target.held = hold_message(&target.couple);
	target.next = overhear_a_segment(tap);
	target.next.index = HELD_LENGTH / 2 / SEGMENT + 1;
	target.wire = wire_open(0);
	return target;
}

static void assert_unharmed(const struct target *target)
{
	close(target->wire);
	release_held(&target->held);
	await_message(target->couple.receiver, target->held.posted, HELD_LENGTH, HELD_TAG);
	assert_message_travels(&target->couple, MIB, 1);
}

/* Its payload is zeros, which would show in the message. */
static struct packet packet_of(const struct wire_header *header, size_t length)
{
	const struct segment segment = { .header = *header };

	return packet_build(&(struct datagram){ 0, 1, SPINET_DEFAULT_PORT, SPINET_DEFAULT_PORT,
						.payload = &segment, .length = length });
}

static void assert_packet_dropped(const struct target *target, const struct packet *packet,
				  const char *reason)
{
	const char *path = word("drops %s", reason);
	const uint64_t before = status_number(1, path);
	const uint64_t limit = now_ms() + PATIENCE_MS;

	wire_send(target->wire, packet);
	while (status_number(1, path) == before)
		if (now_ms() > limit)
			fail_msg("a packet is not counted in %s", path);
}

static void assert_dropped(const struct target *target, const struct wire_header *header,
			   size_t length, const char *reason)
{
	const struct packet packet = packet_of(header, length);

	assert_packet_dropped(target, &packet, reason);
}

#define assert_dropped_with(target, field, value, reason)                         \
	do {                                                                      \
		struct wire_header changed = (target)->next;                      \
                                                                                  \
		changed.field = (value);                                          \
		assert_dropped(target, &changed, sizeof(struct segment), reason); \
	} while (0)

/* Before a socket, it is the kernel that drops what is damaged. */
static void assert_damage_dropped(const struct target *target, const struct packet *packet,
				  const char *reason)
{
	if (bed_has_xdp(1))
		assert_packet_dropped(target, packet, reason);
	else
		wire_send(target->wire, packet);
}

TEST(test_short_and_damaged_packets)
{
	const struct target target = set_up();
	const struct packet whole = packet_of(&target.next, sizeof(struct segment));
	const size_t flips[] = { PACKET_IP_AT + 8, whole.udp_at + 6, whole.length - 1 };
	const bool sees_damage = bed_has_xdp(1);
	struct packet packet = whole;
	AUTO_JSON json_t *status = NULL;

	for (size_t length = 0; length < sizeof(struct wire_header); length++)
		assert_dropped(&target, &target.next, length, "truncated");
	packet.length--;
	assert_damage_dropped(&target, &packet, "truncated");
	for (size_t i = 0; i < ARRAY_SIZE(flips); i++) {
		packet = whole;
		packet.bytes[flips[i]] ^= 0x10;
		assert_damage_dropped(&target, &packet, "checksum");
	}
	packet = whole;
	memset(packet.bytes + packet.udp_at + 6, 0, 2);
	/* A socket is not told that a datagram had no checksum. */
	if (sees_damage)
		assert_packet_dropped(&target, &packet, "checksum");

	status = parse_json(spinet_ok(1, "status", "--json"));
	assert_int_equal(number_at(status, "drops truncated"),
			 sizeof(struct wire_header) + sees_damage);
	assert_int_equal(number_at(status, "drops checksum"),
			 sees_damage ? ARRAY_SIZE(flips) + 1 : 0);
	assert_contains(spinet_ok(1, "status"), "truncated");
	assert_unharmed(&target);
}

TEST(test_wrong_keys_and_connections)
{
	const struct target target = set_up();

	assert_dropped_with(&target, key, target.next.key ^ 1, "wrong_key");
	assert_dropped_with(&target, key, target.next.key ^ 1ULL << 63, "wrong_key");
	assert_dropped_with(&target, key, 0, "wrong_key");
	assert_dropped_with(&target, connection, 0, "unknown_connection");
	assert_dropped_with(&target, connection, target.next.connection ^ 1U << 30,
			    "unknown_connection");
	let_things_settle();
	assert_unharmed(&target);
}

TEST(test_malformed_packets)
{
	const struct target target = set_up();

	assert_dropped_with(&target, version, WIRE_VERSION + 1, "version");
	assert_dropped_with(&target, kind, 0, "malformed");
	assert_dropped_with(&target, kind, WIRE_REPORT + 1, "malformed");
	assert_dropped_with(&target, kind, WIRE_REPORT, "malformed");
	assert_dropped_with(&target, segment_size, 0, "malformed");
	assert_dropped_with(&target, segment_size, UINT16_MAX, "malformed");
	assert_dropped_with(&target, envelope.length, WIRE_MAX_LENGTH + 1, "malformed");
	assert_dropped_with(&target, envelope.data_length, UINT16_MAX, "malformed");
	assert_dropped(&target, &target.next, sizeof(struct segment) - 1, "malformed");
	assert_dropped_with(&target, index, 0, "duplicate");
	assert_dropped_with(&target, index, target.next.index + WIRE_SPAN, "out_of_window");
	assert_dropped_with(&target, index, UINT32_MAX, "out_of_window");
	assert_unharmed(&target);
}

static uint64_t all_drops(void)
{
	AUTO_JSON json_t *status = node_status(1);
	uint64_t sum = 0;
	const char *name;
	json_t *count;

	json_object_foreach(member_at(status, "drops"), name, count)
		sum += json_integer_value(count);
	return sum;
}

TEST(test_noise_for_the_node_service)
{
	const struct target target = set_up();
	const pid_t service = service_pid(1);
	struct wire_header noise;

	for (uint64_t seed = 0; seed < 200; seed++) {
		const uint64_t before = all_drops();
		struct packet packet;

		pattern_fill(&noise, sizeof(noise), seed);
		noise.version = WIRE_VERSION;
		noise.kind = (uint8_t)(WIRE_CONTROL + seed % 8);
		packet = packet_of(&noise, 2 + seed);
		wire_send(target.wire, &packet);
		assert_eventually(all_drops() > before);
	}
	assert_int_equal(service_pid(1), service);
	assert_int_equal(status_list_length(1, "connections"), 1);
	assert_unharmed(&target);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_short_and_damaged_packets),
		BED_TEST(test_wrong_keys_and_connections),
		BED_TEST(test_malformed_packets),
		BED_TEST(test_noise_for_the_node_service),
	};

	bed_begin("bad_packets", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
