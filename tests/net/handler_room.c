/* A matched message whose handler must wait, because there is no room for its event. */
#include "internal/wire.h"
#include "support/app.h"
#include "support/command.h"
#include "support/packet.h"
#include "support/pattern.h"
#include "support/report.h"

#define MOST_HANDLER_EVENTS 1024

/* After which a peer that says nothing is given up. */
#define SILENCE_S 10

/* Leaves the events of some messages unread at a new endpoint. */
static struct held block_handler(const char *function, uint32_t messages)
{
	struct app *source = app_open(0, NULL);
	struct held held = { .couple = couple_between(source, app_open(1, function)) };

	held.posted = post_with(held.couple.receiver, MIB,
				RECEIVE_OPTIONS(.counter = 1, .function = function,
						.persistent = true, .quiet = true));
	for (uint32_t i = 0; i < messages; i++)
		await_delivered(source, send_tagged(&held.couple, 0, 0), SPINET_OK);
	return held;
}

/* The one's header handler has no room for its event; nor has the other's completion handler. */
TEST(test_a_handler_that_waits_for_room_is_not_taken_for_silence)
{
	bed_pair();
	spinet_ok(1, "attach", "greeter", fixture("clerk"), "--receives", "--set", "tells=true");
	spinet_ok(1, "attach", "closer", fixture("clerk"), "--receives", "--set", "announces=true");

	struct held held[] = { block_handler("greeter", MOST_HANDLER_EVENTS),
			       block_handler("closer", MOST_HANDLER_EVENTS - 1) };

	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		held[i].send = send_tagged(&held[i].couple, 100, 0);
	sleep(SILENCE_S + 1);
	for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
		assert_no_event(held[i].couple.sender, SPINET_EVENT_DELIVERED);
		await_event(held[i].couple.receiver, SPINET_EVENT_HANDLER, 0);
		await_delivered(held[i].couple.sender, held[i].send, SPINET_OK);
		assert_pattern(held[i].posted.bytes, 100, 0);
	}
	assert_int_equal(state_number(1, "greeter", "flow_controlled"), 1);
	assert_int_equal(state_number(1, "closer", "flow_controlled"), 1);
}

/* What a repeat would be if it were read from the heap after the application had reused that. */
static struct packet overhear_and_spoil(int tap)
{
	struct {
		struct wire_header header;
		uint8_t payload[SEGMENT];
	} segment = {};

	while (segment.header.kind != WIRE_SEGMENT) {
		const struct packet packet = wire_receive(tap, SPINET_DEFAULT_PORT);

		memcpy(&segment.header, packet.bytes + packet.payload_at, sizeof(segment.header));
	}
	return packet_build(&(struct datagram){ 0, 1, SPINET_DEFAULT_PORT, SPINET_DEFAULT_PORT,
						.payload = &segment, .length = sizeof(segment) });
}

/* With no ticks, the repeat is the first to find room. */
TEST(test_a_late_repeat_does_not_replace_a_buffered_message)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });
	bed_needs_xdp(1, "it takes no packet while its service is stopped");
	spinet_ok(1, "attach", "greeter", fixture("clerk"), "--receives", "--set", "tells=true");

	const struct couple couple = block_handler("greeter", MOST_HANDLER_EVENTS).couple;
	const pid_t service = service_pid(1);
	AUTO_CLOSE int tap = wire_open_port(0);
	AUTO_CLOSE int wire = wire_open(0);

	await_event(couple.sender, SPINET_EVENT_SENT, send_tagged(&couple, SEGMENT, 1));

	const struct packet repeat = overhear_and_spoil(tap);
	const struct posted posted = post_with(couple.receiver, SEGMENT,
					       RECEIVE_OPTIONS(.tag = 1, .function = "greeter"));

	await_pending(1, "greeter", 0);
	stop_process(service);
	let_things_settle();
	await_event(couple.receiver, SPINET_EVENT_HANDLER, 0);
	wire_send(wire, &repeat);
	let_things_settle();
	continue_process(service);
	await_message(couple.receiver, posted, SEGMENT, 1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_handler_that_waits_for_room_is_not_taken_for_silence),
		BED_TEST(test_a_late_repeat_does_not_replace_a_buffered_message),
	};

	bed_begin("handler_room", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
