/* Ways in which one party could leave another waiting for ever. Each must end, or go round it. */
#include <signal.h>
#include <sys/sysinfo.h>

#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

TEST(test_a_full_pending_list_lets_a_posted_receive_match)
{
	struct app *sink;

	bed_pair();
	sink = app_open(1, "sink");

	const struct couple flood = couple_between(app_open(0, NULL), sink);
	const struct couple wanted = couple_between(app_open(0, NULL), sink);

	for (uint32_t i = 0; i < SPINET_MAX_SENDS; i++)
		send_tagged(&flood, 16, 1);
	await_pending(1, "sink", SPINET_MAX_SENDS);
	assert_message_travels(&wanted, 100 * KIB, 2);
}

TEST(test_names_that_nobody_uses_make_room)
{
	struct app *source;
	spinet_peer peer;

	bed_pair();
	source = app_open(0, "source");
	for (uint32_t i = 0; i < 700; i++)
		assert_eventually(spinet_connect(source->endpoint, address_of(1, word("job%u", i)),
						 &peer) == 0);
	assert_eventually(status_list_length(1, "endpoints") <= 256);
}

/* Of three peers, the second forwards to the third. */
TEST(test_forwarders_that_feed_each_other_share_the_rings)
{
	enum {
		EACH = 40,
		LENGTH = 300 * KIB
	};
	static const uint32_t orders[2][3] = { { 2, 3, 4 }, { 2, 4, 3 } };
	struct app *origins[2];
	struct app *sinks[3];
	spinet_operation sends[2][EACH];

	bed_switch(5);
	for (uint32_t i = 0; i < 3; i++)
		sinks[i] = app_open(i + 2, "sink");
	for (uint32_t side = 0; side < 2; side++) {
		spinet_peer peers[3];

		origins[side] = app_open(side, "source");
		for (uint32_t i = 0; i < 3; i++)
			peers[i] = app_connect(origins[side], orders[side][i], "sink");
		for (uint32_t i = 0; i < EACH; i++)
			sends[side][i] = spinet_broadcast(origins[side]->endpoint, peers, 3,
							  app_buffer(origins[side], LENGTH), LENGTH,
							  NULL, NULL);
	}
	let_things_settle();
	for (uint32_t i = 0; i < 3 * 2 * EACH; i++)
		post_tagged(sinks[i % 3], LENGTH, 0);
	for (uint32_t i = 0; i < 2 * EACH; i++)
		await_delivered(origins[i % 2], sends[i % 2][i / 2], SPINET_OK);
}

static void assert_echo_returns(const struct couple *couple)
{
	const struct posted answer = post_tagged(couple->sender, 100, 5);

	send_tagged(couple, 100, 5);
	await_message(couple->sender, answer, 100, 5);
}

TEST(test_a_peer_that_reads_no_replies_holds_back_only_itself)
{
	bed_pair();

	const struct couple deaf = couple_open();

	spinet_ok(1, "attach", "echo", "echo", "--endpoint", "sink");
	for (uint32_t i = 0; i < SPINET_MAX_SENDS; i++)
		send_tagged(&deaf, 16, 1);
	assert_eventually(status_number(1, "counters not_now") > 0);

	const struct couple other = couple_between(app_open(0, NULL), deaf.receiver);

	assert_echo_returns(&other);
}

TEST(test_a_flow_to_nobody_leaves_buffers_for_messages)
{
	bed_pair();

	const struct couple couple = couple_open();

	spinet_ok(1, "attach", "echo", "echo", "--endpoint", "sink");
	spinet_ok(1, "directory", "set", "1", "forward", "n0/nobody");
	spinet_ok(1, "attach", "relay", "deposit", "--udp", "9000", "--forward", "1");
	run_ok(0, "bash", "-c", "for i in {1..1500}; do echo x >/dev/udp/n1/9000; done");
	assert_eventually(status_number(1, "drops no_room") > 0);
	assert_echo_returns(&couple);
}

TEST(test_a_path_that_drops_full_segments_is_an_error)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 2 } });
	/* With offloads, a veth would take the socket engine's batches whole, whatever its MTU. */
	assert_int_equal(lab_set_offloads(&bed, 0, &(struct lab_offloads){ .gro = true }), 0);

	const struct couple couple = couple_open();

	run_ok(NO_HOST, "nsenter", word("--net=%s", place_path(&bed, LAB_MIDDLE, "net").text), "ip",
	       "link", "set", "port1", "mtu", "1300");

	const struct posted posted = post_tagged(couple.receiver, MIB, 1);

	await_delivered(couple.sender, send_tagged(&couple, MIB, 1), SPINET_STALLED);
	await_received(couple.receiver, posted, SPINET_ABORTED);
}

TEST(test_a_receive_from_a_peer_ends_with_its_connection)
{
	struct app *sink;

	bed_pair();
	sink = app_open(1, "sink");

	const spinet_peer peer = app_connect(sink, 0, "source");
	const struct posted early = post_with(sink, 8, RECEIVE_OPTIONS(.from = peer));
	const struct posted any = post_tagged(sink, 8, 0);

	spinet_ok(0, "unload");
	await_received(sink, early, SPINET_UNLOADED);
	assert_eventually(status_list_length(1, "connections") == 0);

	const struct posted late = post_with(sink, 8, RECEIVE_OPTIONS(.from = peer));

	assert_int_not_equal(await_event(sink, SPINET_EVENT_RECEIVED, late.operation).status,
			     SPINET_OK);
	assert_succeeds(spinet_cancel(sink->endpoint, any.operation));
	await_received(sink, any, SPINET_CANCELLED);
}

TEST(test_polling_notices_a_killed_node)
{
	struct spinet_event event;
	struct app *app;

	bed_pair();
	app = app_open(0, NULL);
	kill_node(0);
	assert_eventually(spinet_poll(app->endpoint, &event, 1) == -ENOTCONN);
}

TEST(test_a_second_address_of_a_host_spares_the_first)
{
	spinet_peer alias;

	bed_pair();

	const struct couple couple = couple_open();
	const struct held held = hold_message(&couple);

	run_ok(1, "ip", "address", "add", "10.77.0.200/24", "dev", LAB_INTERFACE);
	assert_int_equal(spinet_connect(couple.sender->endpoint, "10.77.0.200/sink", &alias),
			 -ECONNREFUSED);
	release_held(&held);
}

/* A broadcast that stands still at n2, which forwards to n3, where no receive is posted. */
struct stalled {
	struct app *origin;
	struct app *sinks[3];
	struct posted at_forwarder;
	spinet_operation send;
	uint32_t statuses[3];
};

static void stall_broadcast(struct stalled *stalled)
{
	spinet_peer peers[3];

	bed_switch(4);
	stalled->origin = app_open(0, "source");
	for (uint32_t i = 0; i < 3; i++) {
		stalled->sinks[i] = app_open(i + 1, "sink");
		peers[i] = app_connect(stalled->origin, i + 1, "sink");
	}
	post_tagged(stalled->sinks[0], 2 * MIB, 0);
	stalled->at_forwarder = post_tagged(stalled->sinks[1], 2 * MIB, 0);
	stalled->send = spinet_broadcast(stalled->origin->endpoint, peers, 3,
					 app_pattern(stalled->origin, 2 * MIB, 0), 2 * MIB, NULL,
					 stalled->statuses);
	await_pending(3, "sink", 1);
}

TEST(test_a_forwarder_can_cancel_while_its_subtree_waits)
{
	struct stalled stalled;

	stall_broadcast(&stalled);
	assert_succeeds(spinet_cancel(stalled.sinks[1]->endpoint, stalled.at_forwarder.operation));
	await_received(stalled.sinks[1], stalled.at_forwarder, SPINET_CANCELLED);
	await_message(stalled.sinks[2], post_tagged(stalled.sinks[2], 2 * MIB, 0), 2 * MIB, 0);
	await_delivered(stalled.origin, stalled.send, SPINET_MISSED);
	assert_memory_equal(stalled.statuses,
			    ((uint32_t[]){ SPINET_OK, SPINET_ABORTED, SPINET_OK }),
			    sizeof(stalled.statuses));
}

TEST(test_a_forwarder_that_dies_fails_its_subtree)
{
	struct stalled stalled;

	stall_broadcast(&stalled);
	kill_node(2);
	await_delivered(stalled.origin, stalled.send, SPINET_MISSED);
	assert_memory_equal(stalled.statuses,
			    ((uint32_t[]){ SPINET_OK, SPINET_PEER_SILENT, SPINET_MISSED }),
			    sizeof(stalled.statuses));
	await_nothing_in_flight(3);
}

TEST(test_a_named_rendezvous_waits_behind_any_attachment)
{
	bed_pair();

	const struct couple couple = couple_open();

	spinet_ok(1, "attach", "totals", "count", "--endpoint", "sink");
	send_with(&couple, 100, SEND_OPTIONS(.tag = 3, .function = "rendezvous"));
	await_pending(1, "sink", 1);
	await_message(couple.receiver, post_tagged(couple.receiver, 100, 3), 100, 3);
}

TEST(test_a_function_that_places_nothing_cannot_lengthen_a_receive)
{
	bed_pair();

	const struct couple couple = couple_open();
	const struct posted posted = post_with(
		couple.receiver, 64, RECEIVE_OPTIONS(.function = "rendezvous", .longest = 1000));

	await_delivered(couple.sender, send_tagged(&couple, 1000, 0), SPINET_TOO_LONG);
	await_received(couple.receiver, posted, SPINET_TOO_LONG);
}

TEST(test_heaps_are_limited_in_sum)
{
	struct spinet_endpoint *endpoint;
	struct sysinfo machine;

	bed_pair();
	app_open(0, NULL);
	assert_int_equal(sysinfo(&machine), 0);
	ENTER_HOST(0);

	const uint64_t most = (uint64_t)machine.totalram * machine.mem_unit / 4 * 3;
	SPINET_OPTIONS(spinet_endpoint_options, options, .heap_size = most - APP_HEAP / 2);

	assert_int_equal(spinet_endpoint_open(&options, &endpoint),
			 options.heap_size > SPINET_MAX_HEAP ? -EINVAL : -ENOMEM);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_full_pending_list_lets_a_posted_receive_match),
		BED_TEST(test_names_that_nobody_uses_make_room),
		BED_TEST(test_forwarders_that_feed_each_other_share_the_rings),
		BED_TEST(test_a_peer_that_reads_no_replies_holds_back_only_itself),
		BED_TEST(test_a_flow_to_nobody_leaves_buffers_for_messages),
		BED_TEST(test_a_path_that_drops_full_segments_is_an_error),
		BED_TEST(test_a_receive_from_a_peer_ends_with_its_connection),
		BED_TEST(test_polling_notices_a_killed_node),
		BED_TEST(test_a_second_address_of_a_host_spares_the_first),
		BED_TEST(test_a_forwarder_can_cancel_while_its_subtree_waits),
		BED_TEST(test_a_forwarder_that_dies_fails_its_subtree),
		BED_TEST(test_a_named_rendezvous_waits_behind_any_attachment),
		BED_TEST(test_a_function_that_places_nothing_cannot_lengthen_a_receive),
		BED_TEST(test_heaps_are_limited_in_sum),
	};

	bed_begin("dead_ends", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
