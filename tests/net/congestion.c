/* What sets a connection's window and its timeouts: marks, losses, grants and round trips. */
#include "support/app.h"
#include "support/report.h"

#define MEGABITS(count) ((uint64_t)(count)*1000000)

/* As docs/wire.md gives it. Only a cut, a silence or a grant makes a window smaller. */
#define FIRST_WINDOW 32

static void bed_with_link(uint32_t hosts, struct lab_link link)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, hosts }, .link = link });
}

static struct lab_counts link_counts(void)
{
	struct lab_status status;

	assert_int_equal(lab_status(&bed, &status), 0);
	return status.counts;
}

TEST(test_marks_cut_the_window_before_anything_is_lost)
{
	bed_with_link(2,
		      (struct lab_link){ .rate = MEGABITS(50), .buffer = 256 * KIB, .ecn = true });

	const struct couple couple = couple_open();

	assert_message_travels(&couple, 2 * MIB, 0);
	assert_true(link_counts().marked > 0);
	assert_int_equal(status_number(1, "counters marks"), link_counts().marked);
	assert_int_equal(status_number(0, "counters repeats"), 0);
	assert_true(status_number(0, "counters window_cuts") > 0);
}

TEST(test_a_small_buffer_loses_few_frames)
{
	bed_with_link(2, (struct lab_link){ .rate = MEGABITS(100), .buffer = 32 * KIB });

	const struct couple couple = couple_open();

	/* A new window doubles until its first losses are found, and so loses much more. */
	assert_message_travels(&couple, 2 * MIB, 0);

	const uint64_t at_first = link_counts().overflowed;

	assert_in_range(at_first, 1, 2 * MIB / SEGMENT);
	assert_message_travels(&couple, 8 * MIB, 1);
	assert_in_range(link_counts().overflowed - at_first, 0, 8 * MIB / SEGMENT / 20);
	assert_true(status_number(0, "counters window_cuts") > 0);
}

static uint64_t round_trip_after_a_message(const struct couple *couple)
{
	assert_message_travels(couple, 8, 0);
	return status_number(0, "connections 0 round_trip_us");
}

TEST(test_timeouts_follow_the_round_trip)
{
	enum {
		ROUND_TRIP_US = 40000,
		MESSAGES = 20
	};

	bed_with_link(2, (struct lab_link){ .delay_ns = ROUND_TRIP_US / 2 * 1000ULL });

	const struct couple couple = couple_open();

	/* A busy machine can only add to it. The runtime's clock counts in steps of 2 us. */
	assert_true(round_trip_after_a_message(&couple) >= ROUND_TRIP_US - 2);
	assert_eventually(round_trip_after_a_message(&couple) < ROUND_TRIP_US * 5 / 4);

	const uint64_t repeats = status_number(0, "counters repeats");

	/* A timeout of a long message sends a probe, so even a stalled CPU repeats nothing. */
	assert_message_travels(&couple, 256 * KIB, 0);
	assert_int_equal(status_number(0, "counters repeats"), repeats);

	/* That of a short one repeats it. One that ignored the path would repeat them all. */
	uint32_t repeated = 0;

	for (uint32_t i = 0; i < MESSAGES; i++) {
		const uint64_t before = status_number(0, "counters repeats");

		assert_message_travels(&couple, 8, i);
		repeated += status_number(0, "counters repeats") > before;
	}
	assert_in_range(repeated, 0, MESSAGES / 2);
}

static void await_many_rounds(uint32_t host)
{
	const uint64_t before = status_number(host, "counters segments_sent");

	assert_eventually(status_number(host, "counters segments_sent") > before + 1000);
}

/* The messages outlast the test, and nobody reads them. */
static void keep_sending(uint32_t host, struct app *sink, uint8_t *buffer, uint64_t length)
{
	const struct couple couple = couple_between(app_open(host, "source"), sink);
	const uint8_t *bytes = app_buffer(couple.sender, length);

	for (uint32_t i = 0; i < 64; i++) {
		assert_succeeds(spinet_receive(sink->endpoint, buffer, length, NULL));
		assert_succeeds(
			spinet_send(couple.sender->endpoint, couple.peer, bytes, length, NULL));
	}
	await_many_rounds(host);
}

/* A spurious timeout may cut a window too, but it would have grown again since. */
static bool is_held_by_grant(uint32_t host)
{
	const uint64_t cuts = status_number(host, "counters window_cuts");

	await_many_rounds(host);
	return status_number(host, "connections 0 window") < FIRST_WINDOW &&
	       status_number(host, "counters window_cuts") == cuts;
}

/* All but the first find a queue, and never measure the path without it. */
TEST(test_a_grant_limits_many_senders_even_late_ones)
{
	enum {
		SENDERS = 8
	};
	const uint64_t length = 16 * MIB;

	bed_with_link(SENDERS + 1, (struct lab_link){ .rate = MEGABITS(400), .buffer = 4 * MIB });

	struct app *sink = app_open(SENDERS, "sink");
	uint8_t *buffer = app_buffer(sink, length);

	for (uint32_t host = 0; host < SENDERS; host++)
		keep_sending(host, sink, buffer, length);
	for (uint32_t host = 0; host < SENDERS; host++)
		assert_eventually(is_held_by_grant(host));
	assert_int_equal(link_counts().overflowed, 0);
}

/* The mean of several in a row, as the first finds the caches cold. */
static uint64_t clones_for(const struct couple *couple, uint64_t segments)
{
	enum {
		MESSAGES = 10
	};
	const uint64_t length = segments * SEGMENT;
	const uint64_t before = status_number(0, "counters clones");
	uint8_t *source = app_pattern(couple->sender, length, 0);
	uint8_t *target = app_buffer(couple->receiver, length);

	for (int i = 0; i < MESSAGES; i++) {
		const spinet_operation receive =
			spinet_receive(couple->receiver->endpoint, target, length, NULL);

		await_delivered(
			couple->sender,
			spinet_send(couple->sender->endpoint, couple->peer, source, length, NULL),
			SPINET_OK);
		await_event(couple->receiver, SPINET_EVENT_RECEIVED, receive);
	}
	assert_memory_equal(target, source, length);
	spinet_free(couple->sender->endpoint, source);
	spinet_free(couple->receiver->endpoint, target);
	return (status_number(0, "counters clones") - before) / MESSAGES;
}

TEST(test_a_short_path_reuses_frames)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = "native" });

	const struct couple couple = couple_open();

	assert_message_travels(&couple, 4 * MIB, 0); /* which opens the connection's window */
	assert_eventually(clones_for(&couple, 100) < 90);
}

TEST(test_a_short_message_leaves_room_for_its_header_data)
{
	static const uint8_t data[31]; /* so the payload begins at an odd offset */
	SPINET_OPTIONS(spinet_send_options, how, .header_data = data,
		       .header_data_length = sizeof(data));

	bed_pair();

	const struct couple couple = couple_open();
	const struct posted posted = post_tagged(couple.receiver, 3 * SEGMENT, 0);

	await_delivered(couple.sender, send_with(&couple, 3 * SEGMENT, &how), SPINET_OK);
	await_message(couple.receiver, posted, 3 * SEGMENT, 0);
	assert_int_equal(status_number(1, "counters segments_received"), 4);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_marks_cut_the_window_before_anything_is_lost),
		BED_TEST(test_a_small_buffer_loses_few_frames),
		BED_TEST(test_timeouts_follow_the_round_trip),
		BED_TEST(test_a_grant_limits_many_senders_even_late_ones),
		BED_TEST(test_a_short_path_reuses_frames),
		BED_TEST(test_a_short_message_leaves_room_for_its_header_data),
	};

	bed_begin("congestion", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
