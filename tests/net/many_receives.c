/* As many posted receives as an endpoint may have. */
#include "support/app.h"
#include "support/report.h"

#define RECEIVES 10000
#define AT_ONCE	 500

/* What the node can hash, and how many receives it takes beyond that. */
#define HASHED_PATTERNS 8
#define MOST_UNHASHED	1024

/* Message N carries its number, and belongs in word N. */
struct crowd {
	struct couple couple;
	uint64_t *numbers;
	uint64_t *words;
};

static struct crowd crowd_open(void)
{
	struct crowd crowd = { .couple = couple_open() };

	crowd.numbers = (uint64_t *)app_buffer(crowd.couple.sender, RECEIVES * sizeof(uint64_t));
	crowd.words = (uint64_t *)app_buffer(crowd.couple.receiver, RECEIVES * sizeof(uint64_t));
	for (uint64_t i = 0; i < RECEIVES; i++)
		crowd.numbers[i] = i;
	return crowd;
}

static spinet_operation post_word(const struct crowd *crowd, uint64_t number, uint64_t tag,
				  uint64_t ignore)
{
	const spinet_operation receive = spinet_receive(
		crowd->couple.receiver->endpoint, &crowd->words[number], sizeof(uint64_t),
		RECEIVE_OPTIONS(.tag = tag, .ignore = ignore, .more = true));

	assert_succeeds(receive);
	return receive;
}

static void await_posted(const struct crowd *crowd, uint64_t count)
{
	struct spinet_event none;

	assert_int_equal(spinet_probe(crowd->couple.receiver->endpoint, NULL, &none, 0), 0);
	assert_int_equal(endpoint_number(1, "sink", "receives"), count);
}

static void await_successes(struct app *app, uint32_t kind, size_t count)
{
	struct spinet_event event;

	while (count > 0) {
		assert_int_equal(spinet_wait(app->endpoint, &event, 1, PATIENCE_NS), 1);
		assert_int_equal(event.status, SPINET_OK);
		count -= event.kind == kind;
	}
}

/* Message N has the tag N * step. */
static void assert_each_finds_its_word(const struct crowd *crowd, uint64_t step)
{
	const struct couple *couple = &crowd->couple;

	await_posted(crowd, RECEIVES);
	for (uint64_t i = 0; i < RECEIVES; i++) {
		assert_succeeds(spinet_send(couple->sender->endpoint, couple->peer,
					    &crowd->numbers[i], sizeof(uint64_t),
					    SEND_OPTIONS(.tag = i * step, .more = true)));
		if ((i + 1) % AT_ONCE == 0)
			await_successes(couple->sender, SPINET_EVENT_DELIVERED, AT_ONCE);
	}
	await_successes(couple->receiver, SPINET_EVENT_RECEIVED, RECEIVES);
	assert_memory_equal(crowd->words, crowd->numbers, RECEIVES * sizeof(uint64_t));
	assert_int_equal(status_number(1, "counters messages_pending"), 0);
	memset(crowd->words, UNTOUCHED, RECEIVES * sizeof(uint64_t));
	await_empty_tables(1);
}

/* Were the hash weak for one of these steps, its receives would be refused. */
TEST(test_distinct_tags_in_reverse_order)
{
	static const uint64_t steps[] = { 1, 1ULL << 20, 1ULL << 32, 1ULL << 50 };

	bed_pair();

	const struct crowd crowd = crowd_open();

	for (size_t s = 0; s < ARRAY_SIZE(steps); s++) {
		for (uint64_t i = RECEIVES; i-- > 0;)
			post_word(&crowd, i, i * steps[s], 0);
		assert_each_finds_its_word(&crowd, steps[s]);
	}
}

TEST(test_one_tag_and_wildcards_keep_their_order)
{
	static const uint64_t masks[] = { 0, SPINET_ANY_TAG, 0xff, 0, 0xffff };

	bed_pair();

	const struct crowd crowd = crowd_open();

	for (uint64_t i = 0; i < RECEIVES; i++)
		post_word(&crowd, i, 0, 0);
	assert_each_finds_its_word(&crowd, 0);
	for (uint64_t i = 0; i < RECEIVES; i++)
		post_word(&crowd, i, 0, SPINET_ANY_TAG);
	assert_each_finds_its_word(&crowd, 1);
	for (uint64_t i = 0; i < RECEIVES; i++)
		post_word(&crowd, i, i, masks[i % ARRAY_SIZE(masks)]);
	assert_each_finds_its_word(&crowd, 1);
}

TEST(test_receives_that_cannot_be_hashed_are_limited)
{
	enum {
		ROOM = HASHED_PATTERNS + MOST_UNHASHED
	};

	bed_pair();

	const struct crowd crowd = crowd_open();
	struct app *sink = crowd.couple.receiver;
	struct posted last = { .bytes = (uint8_t *)&crowd.words[ROOM - 1] };

	for (uint64_t i = 0; i < ROOM; i++)
		last.operation = post_word(&crowd, i, i << 32, i);
	await_received(sink, (struct posted){ post_word(&crowd, ROOM, 0, ROOM), NULL },
		       SPINET_NO_RESOURCES);
	await_posted(&crowd, ROOM);
	send_tagged(&crowd.couple, sizeof(uint64_t), (uint64_t)(ROOM - 1) << 32);
	await_message(sink, last, sizeof(uint64_t), (uint64_t)(ROOM - 1) << 32);
	post_word(&crowd, ROOM, 0, ROOM);
	await_posted(&crowd, ROOM);
	app_close(sink);
	await_empty_tables(1);
}

TEST(test_a_batch_leaves_with_the_next_call_that_ends_it)
{
	struct spinet_event event;

	bed_pair();

	const struct crowd crowd = crowd_open();
	const struct couple *couple = &crowd.couple;

	post_word(&crowd, 0, 1, 0);
	post_word(&crowd, 1, 2, 0);
	send_with(couple, 8, SEND_OPTIONS(.tag = 3, .more = true));
	let_things_settle();
	assert_int_equal(endpoint_number(1, "sink", "receives"), 0);
	assert_int_equal(endpoint_number(1, "sink", "pending"), 0);
	assert_int_equal(spinet_poll(couple->receiver->endpoint, &event, 1), 0);
	await_receives(1, "sink", 2);
	send_tagged(couple, 8, 4);
	await_pending(1, "sink", 2);
	post_with(couple->receiver, 8, RECEIVE_OPTIONS(.tag = 3, .counter = 1, .more = true));
	assert_succeeds(spinet_counter_wait(couple->receiver->endpoint, 1, 1, PATIENCE_NS));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_distinct_tags_in_reverse_order),
		BED_TEST(test_one_tag_and_wildcards_keep_their_order),
		BED_TEST(test_receives_that_cannot_be_hashed_are_limited),
		BED_TEST(test_a_batch_leaves_with_the_next_call_that_ends_it),
	};

	bed_begin("many_receives", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
