/* Looking at a message without taking it. */
#include <pthread.h>

#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

static int probe_tag(struct app *app, uint64_t tag, struct spinet_event *found, int64_t timeout_ns)
{
	return spinet_probe(app->endpoint, RECEIVE_OPTIONS(.tag = tag), found, timeout_ns);
}

static int probe_peer(struct app *app, spinet_peer peer, int64_t timeout_ns)
{
	struct spinet_event found;

	return spinet_probe(app->endpoint, RECEIVE_OPTIONS(.from = peer), &found, timeout_ns);
}

TEST(test_a_probe_shows_what_a_receive_would_take)
{
	static const uint64_t lengths[] = { 0, 100, MIB };
	struct spinet_event found;

	bed_pair();

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;

	assert_int_equal(probe_tag(sink, 7, &found, 0), 0);
	send_tagged(&couple, 1, 6);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		send_tagged(&couple, lengths[i], 7);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		assert_int_equal(probe_tag(sink, 7, &found, PATIENCE_NS), 1);
		assert_int_equal(probe_tag(sink, 7, &found, 0), 1);
		assert_int_equal(found.length, lengths[i]);
		assert_int_equal(found.tag, 7);
		assert_int_equal(
			await_message(sink, post_tagged(sink, found.length, 7), lengths[i], 7).peer,
			found.peer);
	}
	assert_int_equal(probe_tag(sink, 7, &found, QUIET_NS), 0);
	send_tagged(&couple, 1, 8);
	assert_int_equal(probe_tag(sink, 8, &found, PATIENCE_NS), 1);
	assert_int_equal(found.value, 2);

	/* A receive that has not been announced yet still comes first. */
	post_with(sink, 1, RECEIVE_OPTIONS(.tag = 6, .more = true));
	assert_int_equal(probe_tag(sink, 6, &found, 0), 0);
}

static void *send_slowly(void *subject)
{
	const struct couple *couple = subject;

	for (uint64_t tag = 1; tag <= 3; tag++) {
		let_things_settle();
		(void)spinet_send(couple->sender->endpoint, couple->peer, NULL, 0,
				  SEND_OPTIONS(.tag = tag));
	}
	return NULL;
}

TEST(test_a_probe_waits_through_other_messages_and_keeps_events)
{
	struct spinet_event found;
	pthread_t sender;

	bed_pair();

	struct couple couple = couple_open();
	const struct posted posted = post_tagged(couple.receiver, 0, 2);

	assert_int_equal(pthread_create(&sender, NULL, send_slowly, &couple), 0);

	const int result = probe_tag(couple.receiver, 3, &found, PATIENCE_NS);

	pthread_join(sender, NULL);
	assert_int_equal(result, 1);
	assert_int_equal(found.tag, 3);
	await_message(couple.receiver, posted, 0, 2);
}

TEST(test_a_probe_ends_with_its_peer)
{
	bed_pair();

	struct app *sink = app_open(1, "sink");
	const spinet_peer peer = app_connect(sink, 0, "source");

	kill_node(0);
	assert_int_equal(probe_peer(sink, peer, PATIENCE_NS), -ECONNRESET);
}

TEST(test_a_peer_of_another_endpoint_and_a_node_that_has_gone)
{
	bed_pair();

	struct app *sink = app_open(1, "sink");
	const spinet_peer foreign = app_connect(app_open(1, "other"), 0, "source");

	assert_int_equal(probe_peer(sink, foreign, PATIENCE_NS), -EINVAL);
	await_received(sink, post_with(sink, 8, RECEIVE_OPTIONS(.from = foreign)), SPINET_INVALID);
	spinet_ok(1, "unload");
	assert_int_equal(probe_peer(sink, SPINET_ANY_PEER, PATIENCE_NS), -ENOTCONN);
}

TEST(test_withdrawing_loses_no_message)
{
	bed_pair();

	const struct couple couple = couple_open();
	struct app *sink = couple.receiver;
	const struct posted unmatched = post_tagged(sink, 8, 1);
	const struct held held = hold_message(&couple);

	assert_int_equal(spinet_withdraw(couple.sender->endpoint, held.send), -EINVAL);
	assert_succeeds(spinet_withdraw(sink->endpoint, held.posted.operation));
	assert_succeeds(spinet_withdraw(sink->endpoint, unmatched.operation));
	await_received(sink, unmatched, SPINET_CANCELLED);
	release_held(&held);
	assert_int_equal(spinet_withdraw(sink->endpoint, unmatched.operation), -ENOENT);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_probe_shows_what_a_receive_would_take),
		BED_TEST(test_a_probe_waits_through_other_messages_and_keeps_events),
		BED_TEST(test_a_probe_ends_with_its_peer),
		BED_TEST(test_withdrawing_loses_no_message),
		BED_TEST(test_a_peer_of_another_endpoint_and_a_node_that_has_gone),
	};

	bed_begin("probes", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
