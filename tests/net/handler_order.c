/* When handlers run, and what their state holds. */
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define MESSAGES 200
#define RECORD	 24

static uint64_t length_of(uint64_t number)
{
	return number % 20 == 3 ? 300 * KIB : number * 997 % (5 * SEGMENT);
}

static void assert_ledger_is_clean(uint64_t messages, uint64_t bytes)
{
	AUTO_JSON json_t *report = attachment_state(1, "ledger");

	assert_int_equal(number_at(report, "state out_of_turn"), 0);
	assert_int_equal(number_at(report, "state stale_state"), 0);
	assert_int_equal(number_at(report, "state early_payloads"), 0);
	assert_int_equal(number_at(report, "state wrong_sums"), 0);
	assert_int_equal(number_at(report, "state completions"), 2 * messages);
	assert_int_equal(number_at(report, "state bytes"), 2 * bytes);
	assert_int_equal(json_object_size(member_at(report, "connections")), 2);
	for (uint32_t host = 0; host <= 2; host += 2) {
		json_t *own = member_at(report, word("connections %s", address_of(host, "source")));

		assert_int_equal(number_at(own, "messages"), messages);
		assert_int_equal(number_at(own, "bytes"), bytes);
	}
}

TEST(test_order_and_state_of_every_scope_under_faults)
{
	struct posted posted[MESSAGES][2];
	struct couple couples[2];
	uint64_t bytes = 0;

	bed_up((struct lab_config){
		.topology = { LAB_SWITCH, 3 }, .faults = rough_link, .queues = 2 });
	spinet_ok(1, "attach", "ledger", fixture("ledger"), "--endpoint", "sink");
	couples[0] = couple_open();
	couples[1] = couple_between(app_open(2, "source"), couples[0].receiver);
	for (uint64_t i = 0; i < MESSAGES; i++) {
		for (size_t j = 0; j < 2; j++) {
			posted[i][j] = post_tagged(couples[j].receiver, length_of(i), i);
			send_tagged(&couples[j], length_of(i), i);
		}
		bytes += length_of(i);
	}
	for (uint64_t i = 0; i < 2 * MESSAGES; i++)
		await_message(couples[0].receiver, posted[i / 2][i % 2], length_of(i / 2), i / 2);
	assert_ledger_is_clean(MESSAGES, bytes);
	assert_faults_happened();
}

static uint64_t field(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

static uint64_t digest_of(const uint8_t *bytes, uint64_t records)
{
	uint64_t digest = 0;

	for (; records > 0; records--, bytes += RECORD)
		digest = digest * 31 + field(bytes, 8) + field(bytes + 8, 4) +
			 field(bytes + 12, 2) + bytes[RECORD - 1];
	return digest;
}

TEST(test_whole_records_in_order_under_faults)
{
	static const uint64_t counts[] = { 59, 0, 1, 58, 500, 20000 };
	struct couple couple;

	bed_rough_pair();
	spinet_ok(1, "attach", "digest", fixture("digest"), "--endpoint", "sink");
	couple = couple_open();
	for (uint64_t i = 0; i < ARRAY_SIZE(counts); i++) {
		const uint8_t *bytes = app_pattern(couple.sender, counts[i] * RECORD, i);
		struct spinet_event event;

		assert_message_travels(&couple, counts[i] * RECORD, i);
		event = await_event(couple.receiver, SPINET_EVENT_HANDLER, 0);
		assert_int_equal(event.tag, i);
		assert_int_equal(event.value, digest_of(bytes, counts[i]));
	}
	assert_faults_happened();
}

TEST(test_each_segment_is_changed_once_under_faults)
{
	const uint64_t length = 1000 * SEGMENT + 5;
	struct couple couple;
	struct posted posted;

	bed_rough_pair();
	spinet_ok(1, "attach", "mask", fixture("mask"), "--endpoint", "sink", "--set", "key=0x5a");
	couple = couple_open();
	posted = post_tagged(couple.receiver, length + 64, 1);
	send_tagged(&couple, length, 1);
	await_received(couple.receiver, posted, SPINET_OK);
	assert_masked_pattern(posted.bytes, length, 1, 0x5a);
	assert_filled(posted.bytes + length, 64, UNTOUCHED);
	assert_int_equal(state_number(1, "mask", "segments"), 1001);
	assert_faults_happened();
}

TEST(test_atomics_parameters_and_header_data)
{
	static const uint64_t tags[] = { 0x0f, 0x1e, 0x02 };
	static const struct {
		const char *path;
		uint64_t value;
	} fields[] = {
		{ "ored", 0x1f },  { "anded", 0x02 },	    { "xored", 0x13 }, { "swapped", 0x02 },
		{ "first", 0x0f }, { "before_swap", 0x1e }, { "sum", 0x2f },   { "tags 2", 1 },
		{ "tags 3", 2 },   { "colour", 2 },	    { "letter", 'y' }, { "byte", 0xcd },
	};
	struct couple couple;
	uint8_t *data;

	bed_pair();
	spinet_ok(1, "attach", "words", fixture("words"), "--endpoint", "sink", "--set",
		  "colour=BLUE", "--set", "name=xyz", "--set", "secret=abcd");
	couple = couple_open();
	data = app_pattern(couple.sender, SPINET_MAX_HEADER_DATA, 9);
	for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
		const struct spinet_send_options *options =
			SEND_OPTIONS(.tag = tags[i], .header_data = data,
				     .header_data_length = SPINET_MAX_HEADER_DATA);

		await_delivered(couple.sender, send_with(&couple, i * SEGMENT, options), SPINET_OK);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		assert_int_equal(state_number(1, "words", fields[i].path), fields[i].value);
	assert_int_equal(state_number(1, "words", "last_data"),
			 field(data + SPINET_MAX_HEADER_DATA - 4, 4));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_order_and_state_of_every_scope_under_faults),
		BED_TEST(test_whole_records_in_order_under_faults),
		BED_TEST(test_each_segment_is_changed_once_under_faults),
		BED_TEST(test_atomics_parameters_and_header_data),
	};

	bed_begin("handler_order", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
