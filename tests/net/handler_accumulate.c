/* spin_accumulate(), as a user's handler calls it. */
#include "net/handlers/combiner.h"
#include "support/app.h"
#include "support/command.h"
#include "support/numbers.h"
#include "support/pattern.h"

#define ALL (SPINET_READ | SPINET_WRITE)

#define REQUEST(...) ((struct combiner_request){ .operation = __VA_ARGS__ })

static struct couple couple;

static void set_up(void)
{
	bed_pair();
	spinet_ok(1, "attach", "combiner", fixture("combiner"), "--endpoint", "sink");
	couple = couple_open();
}

static void perform(const void *data, uint64_t length, struct combiner_request request,
		    uint32_t status)
{
	void *copy = app_copy(couple.sender, &request, sizeof(request));

	await_delivered(couple.sender,
			spinet_send(couple.sender->endpoint, couple.peer, data, length,
				    SEND_OPTIONS(.header_data = copy,
						 .header_data_length = sizeof(request))),
			status);
	spinet_free(couple.sender->endpoint, copy);
}

/* Every start in two words, with every length up to three, and the call cut at every element. */
TEST(test_parts_of_words_leave_their_neighbours)
{
	uint8_t expected[64];
	uint64_t seed = 0;

	set_up();

	uint8_t *region = app_region(couple.receiver, 0, sizeof(expected), ALL);
	uint8_t *data = app_buffer(couple.sender, sizeof(expected));

	EACH_COMBINATION(how) {
		const uint32_t size = spinet_element_size(how.element);

		for (uint32_t offset = 16; offset < 32 && size < 8; offset += size) {
			for (uint32_t length = size; length <= 24; length += size) {
				seeded_elements(how, region, data, sizeof(expected), ++seed);
				memcpy(expected, region, sizeof(expected));
				cpu_accumulate(how, expected + offset, data, length);
				perform(data, length,
					REQUEST(how.operation, how.element, .offset = offset,
						.split = seed % 5 * size),
					SPINET_OK);
				assert_accumulated(how, region, expected, sizeof(expected));
			}
		}
	}
}

TEST(test_stores_to_the_payload_are_what_is_combined)
{
	set_up();

	const uint64_t *words = (uint64_t *)memset(app_region(couple.receiver, 0, 16, ALL), 0, 16);

	perform(app_copy(couple.sender, (uint64_t[]){ 0x11, 0x22 }, 16), 16,
		REQUEST(SPINET_SUM, SPINET_UINT64, .mask = 0x300), SPINET_OK);
	assert_int_equal(words[0], 0x311);
	assert_int_equal(words[1], 0x22);
}

TEST(test_into_a_receive)
{
	const struct combiner_request request = { SPINET_XOR, SPINET_UINT8, SPIN_RECEIVE,
						  .split = 3 };
	const uint64_t length = 5 * SEGMENT + 1;

	set_up();

	struct posted posted = post_tagged(couple.receiver, length, 0);

	perform(app_pattern(couple.sender, length, 1), length, request, SPINET_OK);
	await_received(couple.receiver, posted, SPINET_OK);
	assert_masked_pattern(posted.bytes, length, 1, UNTOUCHED);

	posted.operation = spinet_receive(couple.receiver->endpoint, NULL, 0,
					  RECEIVE_OPTIONS(.discard = true));
	perform(app_pattern(couple.sender, length, 1), length, request, SPINET_OK);
	await_received(couple.receiver, posted, SPINET_OK);
}

enum {
	WRITABLE,
	READ_ONLY,
	WRITE_ONLY,
	SHIFTED, /* by 8 bytes from a multiple of 16 */
	ABSENT,
};

#define SIZE   ((uint64_t)256)
#define LENGTH 48

TEST(test_refused_calls_change_nothing)
{
	static const uint32_t rights[] = { ALL, SPINET_READ, SPINET_WRITE, ALL };
	static const struct {
		struct combiner_request request;
		uint32_t status;
	} wrong[] = {
		{ { SPINET_SUM, SPINET_INT8, READ_ONLY, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, WRITE_ONLY, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, ABSENT, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, SPIN_ARGUMENT, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, .offset = SIZE - LENGTH + 1 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, .offset = UINT64_MAX }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, .excess = 1 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT8, .too_early = true }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT32, .split = 6 }, SPINET_VIOLATION },
		{ { SPINET_AND, SPINET_DOUBLE, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_MIN, SPINET_FLOAT_COMPLEX, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_XOR + 1, SPINET_INT8, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_DOUBLE_COMPLEX + 1, .offset = 0 }, SPINET_VIOLATION },
		{ { SPINET_SUM, SPINET_INT16, .offset = 1 }, SPINET_MISALIGNED },
		{ { SPINET_SUM, SPINET_DOUBLE, .offset = 4 }, SPINET_MISALIGNED },
		{ { SPINET_SUM, SPINET_DOUBLE_COMPLEX, SHIFTED, .offset = 0 }, SPINET_MISALIGNED },
	};

	set_up();

	const uint8_t *data = app_pattern(couple.sender, LENGTH, 1);
	uint8_t *bytes = app_buffer(couple.receiver, 6 * SIZE);

	for (uint32_t i = 0; i < ABSENT; i++)
		assert_succeeds(spinet_region_open(couple.receiver->endpoint, i,
						   bytes + i * SIZE + (i == SHIFTED ? 8 : 0), SIZE,
						   rights[i], SPINET_ANY_PEER));
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		perform(data, LENGTH, wrong[i].request, wrong[i].status);
		assert_filled(bytes, 6 * SIZE, UNTOUCHED);
	}
	assert_contains(spinet_ok(1, "trace", "--recent"), "spin_accumulate() on a misaligned");
	assert_contains(spinet_ok(1, "trace", "--recent"), "spin_accumulate() outside");
	perform(data, LENGTH, REQUEST(SPINET_SUM, SPINET_INT8, .offset = SIZE - LENGTH), SPINET_OK);
	perform(data, LENGTH, REQUEST(SPINET_SUM, SPINET_DOUBLE_COMPLEX, SHIFTED, .offset = 8),
		SPINET_OK);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_parts_of_words_leave_their_neighbours),
		BED_TEST(test_stores_to_the_payload_are_what_is_combined),
		BED_TEST(test_into_a_receive),
		BED_TEST(test_refused_calls_change_nothing),
	};

	bed_begin("handler_accumulate", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
