/* Which receive a message meets, and in what order. */
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define MANY 600

static uint64_t length_of(uint64_t number)
{
	return number % 50 == 7 ? 100 * KIB + number : number * 37 % (3 * SEGMENT);
}

static void post_many(struct app *app, struct posted *posted)
{
	for (uint64_t i = 0; i < MANY; i++)
		posted[i] = post_with(app, length_of(i), RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG));
}

static void assert_many_keep_their_order(const struct couple *couple, bool receives_first)
{
	spinet_operation sends[MANY];
	struct posted posted[MANY];

	if (receives_first)
		post_many(couple->receiver, posted);
	for (uint64_t i = 0; i < MANY; i++)
		sends[i] = send_tagged(couple, length_of(i), i);
	if (!receives_first) {
		await_pending(couple->receiver->host, "sink", MANY);
		post_many(couple->receiver, posted);
	}
	for (uint64_t i = 0; i < MANY; i++) {
		await_message(couple->receiver, posted[i], length_of(i), i);
		await_delivered(couple->sender, sends[i], SPINET_OK);
	}
}

TEST(test_many_in_flight_keep_their_order)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	assert_many_keep_their_order(&couple, true);
	assert_many_keep_their_order(&couple, false);
	couple = couple_between(couple.sender, app_open(0, "sink"));
	assert_many_keep_their_order(&couple, true);
}

TEST(test_many_in_flight_keep_their_order_under_faults)
{
	struct couple couple;

	bed_rough_pair();
	couple = couple_open();
	assert_many_keep_their_order(&couple, true);
	assert_many_keep_their_order(&couple, false);
	assert_faults_happened();
}

TEST(test_tags_and_ignored_bits)
{
	struct posted exact, masked, any;
	struct couple couple;

	bed_pair();
	couple = couple_open();
	exact = post_tagged(couple.receiver, 64, UINT64_MAX);
	masked = post_with(couple.receiver, 64, RECEIVE_OPTIONS(.tag = 0x1200, .ignore = 0xff));
	any = post_with(couple.receiver, 64, RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG));
	send_tagged(&couple, 10, 0x1334);
	send_tagged(&couple, 20, 0x1234);
	send_tagged(&couple, 30, UINT64_MAX);
	await_message(couple.receiver, any, 10, 0x1334);
	await_message(couple.receiver, masked, 20, 0x1234);
	await_message(couple.receiver, exact, 30, UINT64_MAX);
	assert_filled(exact.bytes + 30, 34, UNTOUCHED);
}

TEST(test_a_receive_from_one_peer)
{
	struct couple first, second;
	struct posted posted;
	spinet_peer wanted;
	char name[128];

	bed_switch(3);
	first = couple_open();
	second = couple_between(app_open(2, "source"), first.receiver);
	wanted = app_connect(first.receiver, 2, "source");
	posted = post_with(first.receiver, 64, RECEIVE_OPTIONS(.from = wanted));
	send_tagged(&first, 10, 0);
	await_pending(1, "sink", 1);
	send_tagged(&second, 20, 0);
	assert_int_equal(await_message(first.receiver, posted, 20, 0).peer, wanted);

	posted = post_tagged(first.receiver, 64, 0);
	assert_succeeds(spinet_peer_name(first.receiver->endpoint,
					 await_message(first.receiver, posted, 10, 0).peer, name,
					 sizeof(name)));
	assert_string_equal(name, address_of(0, "source"));
}

TEST(test_pending_messages_are_overtaken)
{
	spinet_operation waiting[100];
	struct couple couple;

	bed_pair();
	couple = couple_open();
	for (uint64_t i = 0; i < ARRAY_SIZE(waiting); i++)
		waiting[i] = send_tagged(&couple, 100 * KIB, i);
	assert_message_travels(&couple, MIB, 1000);
	assert_no_event(couple.sender, SPINET_EVENT_DELIVERED);
	for (uint64_t i = ARRAY_SIZE(waiting); i-- > 0;) {
		await_message(couple.receiver, post_tagged(couple.receiver, 100 * KIB, i),
			      100 * KIB, i);
		await_delivered(couple.sender, waiting[i], SPINET_OK);
	}
}

TEST(test_a_message_waits_for_its_application)
{
	struct couple couple;
	spinet_operation send;
	struct app *late;

	bed_pair();
	couple.sender = app_open(0, "source");
	couple.peer = app_connect(couple.sender, 1, "late");
	send = send_tagged(&couple, 100, 1);
	await_pending(1, "late", 1);
	assert_int_equal(endpoint_number(1, "late", "pid"), 0);
	late = app_open(1, "late");
	await_message(late, post_tagged(late, 100, 1), 100, 1);
	await_delivered(couple.sender, send, SPINET_OK);
}

static void assert_length_ends_with(const struct couple *couple, uint64_t length,
				    const struct spinet_receive_options *options, uint32_t status)
{
	const struct posted posted = post_with(couple->receiver, 5000, options);

	await_delivered(couple->sender, send_tagged(couple, length, 0), status);
	assert_int_equal(await_received(couple->receiver, posted, status).length, length);
	if (status != SPINET_OK)
		assert_filled(posted.bytes, 5000, UNTOUCHED);
}

TEST(test_too_long_and_too_short)
{
	const struct spinet_receive_options *bounds =
		RECEIVE_OPTIONS(.shortest = 100, .longest = 200);
	struct couple couple;

	bed_pair();
	couple = couple_open();
	assert_length_ends_with(&couple, 5001, NULL, SPINET_TOO_LONG);
	assert_length_ends_with(&couple, MIB, NULL, SPINET_TOO_LONG);
	assert_length_ends_with(&couple, 5000, NULL, SPINET_OK);
	assert_length_ends_with(&couple, 99, bounds, SPINET_TOO_SHORT);
	assert_length_ends_with(&couple, 100, bounds, SPINET_OK);
	assert_length_ends_with(&couple, 200, bounds, SPINET_OK);
	assert_length_ends_with(&couple, 201, bounds, SPINET_TOO_LONG);
}

TEST(test_a_discarding_receive_takes_any_length)
{
	struct couple couple;
	struct posted posted = {};

	bed_pair();
	couple = couple_open();
	posted.operation = spinet_receive(couple.receiver->endpoint, NULL, 0,
					  RECEIVE_OPTIONS(.discard = true));
	assert_succeeds(posted.operation);
	await_delivered(couple.sender, send_tagged(&couple, MIB, 0), SPINET_OK);
	assert_int_equal(await_received(couple.receiver, posted, SPINET_OK).length, MIB);
}

TEST(test_a_function_that_is_not_in_the_library)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	await_delivered(couple.sender, send_with(&couple, 8, SEND_OPTIONS(.function = "absent")),
			SPINET_NO_FUNCTION);
	await_received(couple.receiver,
		       post_with(couple.receiver, 8, RECEIVE_OPTIONS(.function = "absent")),
		       SPINET_NO_FUNCTION);
	assert_message_travels(&couple, 8, 0);
}

TEST(test_several_endpoints_talk_to_one_another)
{
	enum {
		APPS = 4
	};
	struct posted posted[APPS][APPS];
	struct app *apps[APPS];

	bed_pair();
	for (uint32_t i = 0; i < APPS; i++)
		apps[i] = app_open(i % 2, word("app%u", i));
	for (uint32_t i = 0; i < APPS * APPS; i++) {
		const struct couple couple = couple_between(apps[i / APPS], apps[i % APPS]);

		send_tagged(&couple, MIB + i, i);
		posted[i / APPS][i % APPS] = post_tagged(couple.receiver, MIB + i, i);
	}
	for (uint32_t i = 0; i < APPS * APPS; i++)
		await_message(apps[i % APPS], posted[i / APPS][i % APPS], MIB + i, i);
}

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)
DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

TEST(test_a_typed_receive_leaves_the_gaps)
{
	enum {
		BLOCKS = 5000,
		BLOCK = 12,
		STRIDE = 20,
		LAST = (BLOCKS - 1) * STRIDE
	};
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	struct couple couple;
	struct posted posted;

	bed_pair();
	couple = couple_open();
	assert_succeeds(spinet_datatype_parse("vector(5000, 3, -5, int)", &type));
	assert_succeeds(spinet_datatype_commit(couple.receiver->endpoint, type, LAST, &committed));
	posted.bytes = app_buffer(couple.receiver, LAST + STRIDE);
	posted.operation =
		spinet_receive_typed(couple.receiver->endpoint, posted.bytes, LAST + BLOCK, 1,
				     committed, RECEIVE_OPTIONS(.tag = 3));
	send_tagged(&couple, BLOCKS * BLOCK, 3);
	await_received(couple.receiver, posted, SPINET_OK);
	for (uint64_t block = 0; block < BLOCKS; block++) {
		const uint8_t *place = posted.bytes + LAST - block * STRIDE;

		for (uint64_t i = 0; i < BLOCK; i++)
			assert_int_equal(place[i], pattern_byte(3, block * BLOCK + i));
		assert_filled(place + BLOCK, STRIDE - BLOCK, UNTOUCHED);
	}
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_many_in_flight_keep_their_order),
		BED_TEST(test_many_in_flight_keep_their_order_under_faults),
		BED_TEST(test_tags_and_ignored_bits),
		BED_TEST(test_a_receive_from_one_peer),
		BED_TEST(test_pending_messages_are_overtaken),
		BED_TEST(test_a_message_waits_for_its_application),
		BED_TEST(test_too_long_and_too_short),
		BED_TEST(test_a_discarding_receive_takes_any_length),
		BED_TEST(test_a_function_that_is_not_in_the_library),
		BED_TEST(test_several_endpoints_talk_to_one_another),
		BED_TEST(test_a_typed_receive_leaves_the_gaps),
	};

	bed_begin("matching", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
