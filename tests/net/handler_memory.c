/* What handlers may do to regions, and what happens when they do more. */
#include "net/handlers/requests.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

/* Longer than a chunk of the heap, so that copies cross from one to the next. */
#define LENGTH (2 * MIB + 11)
#define ALL    (SPINET_READ | SPINET_WRITE)

#define REQUEST(...) (&(const struct memory_request){ .action = __VA_ARGS__ })

static struct couple set_up(void)
{
	bed_pair();
	spinet_ok(1, "attach", "memory", fixture("memory"), "--endpoint", "sink");
	return couple_open();
}

/* Both ends must hear the status. Gives the receive's buffer. */
static const uint8_t *perform(const struct couple *couple, uint64_t length,
			      const struct memory_request *request, uint32_t status)
{
	const struct posted posted = post_tagged(couple->receiver, length, 0);

	await_delivered(couple->sender, send_request(couple, length, request), status);
	await_received(couple->receiver, posted, status);
	return posted.bytes;
}

TEST(test_copies_out_and_in)
{
	const struct couple couple = set_up();
	uint8_t *region = app_region(couple.receiver, SPINET_REGIONS - 1, LENGTH + 3, ALL);

	perform(&couple, LENGTH, REQUEST(COPY_OUT, SPINET_REGIONS - 1, .offset = 3), SPINET_OK);
	assert_filled(region, 3, UNTOUCHED);
	assert_pattern(region + 3, LENGTH, 0);

	pattern_fill(region + 1, LENGTH, 5);
	assert_pattern(perform(&couple, LENGTH, REQUEST(COPY_IN, SPINET_REGIONS - 1, .offset = 1),
			       SPINET_OK),
		       LENGTH, 5);
}

TEST(test_objects_sizes_and_empty_copies)
{
	const struct couple couple = set_up();
	uint8_t *region = app_region(couple.receiver, 1, 1000, ALL);
	const uint64_t last = 1000 - SPIN_MAX_OBJECT;

	assert_pattern(perform(&couple, 50, REQUEST(COPY_NOTHING, 1), SPINET_OK), 50, 0);
	assert_filled(region, 1000, UNTOUCHED);

	pattern_fill(region + last, SPIN_MAX_OBJECT, 6);
	assert_pattern(perform(&couple, SPIN_MAX_OBJECT, REQUEST(READ_OBJECT, 1, .offset = last),
			       SPINET_OK),
		       SPIN_MAX_OBJECT, 6);

	memset(region, 0, 1000);
	perform(&couple, SPIN_MAX_OBJECT, REQUEST(WRITE_OBJECT, 1, .offset = 7), SPINET_OK);
	assert_filled(region, 7, 0);
	assert_filled(region + 7, SPIN_MAX_OBJECT, UNTOUCHED);
	assert_filled(region + 7 + SPIN_MAX_OBJECT, last - 7, 0);

	perform(&couple, 1, REQUEST(REGION_SIZE, 1), SPINET_OK);
	assert_int_equal(state_number(1, "memory", "result"), 1000);
	perform(&couple, 1, REQUEST(REGION_SIZE, 2), SPINET_OK);
	assert_int_equal(state_number(1, "memory", "result"), 0);
	perform(&couple, 33, REQUEST(REGION_SIZE, SPIN_RECEIVE), SPINET_OK);
	assert_int_equal(state_number(1, "memory", "result"), 33);
}

static void assert_strided(const struct couple *couple, uint8_t *region, uint64_t block,
			   int64_t stride)
{
	const uint64_t blocks = 600 * KIB / block;
	const uint64_t length = blocks * block;
	const uint64_t first = stride < 0 ? (blocks - 1) * -stride : 5;
	struct memory_request request = { SCATTER, 0, first, block, stride, {} };
	const uint8_t *gathered;

	memset(region, 0, 2 * LENGTH);
	perform(couple, length, &request, SPINET_OK);
	for (uint64_t i = 0; i < length; i++) {
		uint8_t *place = region + first + i / block * stride + i % block;

		assert_int_equal(*place, pattern_byte(0, i));
		*place = 0;
	}
	assert_filled(region, 2 * LENGTH, 0);

	pattern_fill(region, 2 * LENGTH, 4);
	request.action = GATHER;
	gathered = perform(couple, length, &request, SPINET_OK);
	for (uint64_t i = 0; i < length; i++)
		assert_int_equal(gathered[i], region[first + i / block * stride + i % block]);
}

TEST(test_scatter_and_gather)
{
	static const struct {
		uint64_t block;
		int64_t stride;
	} shapes[] = { { 1, 3 }, { 8, 32 }, { 24, -40 }, { 100, 333 }, { 5000, 9001 } };
	const struct couple couple = set_up();
	uint8_t *region = app_region(couple.receiver, 0, 2 * LENGTH, ALL);

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		assert_strided(&couple, region, shapes[i].block, shapes[i].stride);
}

TEST(test_atomics_on_a_region)
{
	static const uint64_t before = 0x11110000ffff00f0;
	static const struct {
		struct spinet_atomic atomic;
		uint64_t after;
	} steps[] = {
		{ { SPINET_ATOMIC_ADD, 8, 0x10000, 0, 0 }, 0x11110001000000f0 },
		{ { SPINET_ATOMIC_ADD, 4, 0x10000, 0, 0 }, 0x11110000000000f0 },
		{ { SPINET_ATOMIC_AND, 8, 0x3c, 0, 0 }, 0x30 },
		{ { SPINET_ATOMIC_AND, 4, 0x3c, 0, 0 }, 0x1111000000000030 },
		{ { SPINET_ATOMIC_OR, 8, 0x3c, 0, 0 }, 0x11110000ffff00fc },
		{ { SPINET_ATOMIC_XOR, 8, 0x3c, 0, 0 }, 0x11110000ffff00cc },
		{ { SPINET_ATOMIC_SWAP, 8, 7, 0, 0 }, 7 },
		{ { SPINET_ATOMIC_SWAP, 4, 7, 0, 0 }, 0x1111000000000007 },
		{ { SPINET_ATOMIC_COMPARE_SWAP, 8, 7, before, 0 }, 7 },
		{ { SPINET_ATOMIC_COMPARE_SWAP, 8, 7, 0xffff00f0, 0 }, before },
		{ { SPINET_ATOMIC_COMPARE_SWAP, 4, 7, 0xffff00f0, 0 }, 0x1111000000000007 },
		{ { SPINET_ATOMIC_MASKED_SWAP, 8, 0x3c, 0, 0x10000000000000ff },
		  0x01110000ffff003c },
		{ { SPINET_ATOMIC_MASKED_SWAP, 4, 0x3c, 0, 0x10000000000000ff },
		  0x11110000ffff003c },
	};
	const struct couple couple = set_up();
	uint64_t *words = (uint64_t *)app_region(couple.receiver, 0, 16, ALL);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const struct spinet_atomic *atomic = &steps[i].atomic;

		words[1] = before;
		perform(&couple, 1, REQUEST(ATOMIC, .offset = 8, .atomic = *atomic), SPINET_OK);
		assert_int_equal(words[1], steps[i].after);
		assert_int_equal(state_number(1, "memory", "result"),
				 atomic->bytes == 8 ? before : (uint32_t)before);
	}
	assert_filled(words, 8, UNTOUCHED);
}

enum {
	WRITABLE,
	READ_ONLY,
	WRITE_ONLY,
	REMOTE_ONLY,
	FOREIGN,
	CLOSED,
	REGIONS
};

#define SIZE  512
#define GUARD 64

/* One after another, with bytes around each that belong to none. */
static uint8_t *open_guarded_regions(struct app *app)
{
	static const uint32_t rights[REGIONS] = {
		ALL, SPINET_READ, SPINET_WRITE, SPINET_REMOTE_READ | SPINET_REMOTE_WRITE, ALL, ALL,
	};
	const spinet_peer stranger = app_connect(app, 0, "stranger");
	uint8_t *bytes = app_buffer(app, GUARD + REGIONS * (SIZE + GUARD));

	for (uint32_t i = 0; i < REGIONS; i++)
		assert_succeeds(spinet_region_open(
			app->endpoint, i, bytes + GUARD + i * (SIZE + GUARD), SIZE, rights[i],
			i == FOREIGN ? stranger : SPINET_ANY_PEER));
	assert_succeeds(spinet_region_close(app->endpoint, CLOSED));
	return bytes;
}

TEST(test_violations_reach_both_ends_and_write_nothing)
{
	static const struct memory_request wrong[] = {
		{ COPY_OUT, WRITABLE, .offset = SIZE - SPIN_MAX_OBJECT + 1 },
		{ COPY_OUT, WRITABLE, .offset = UINT64_MAX },
		{ COPY_OUT, READ_ONLY, .offset = 0 },
		{ COPY_OUT, REMOTE_ONLY, .offset = 0 },
		{ COPY_OUT, FOREIGN, .offset = 0 },
		{ COPY_OUT, CLOSED, .offset = 0 },
		{ COPY_OUT, REGIONS, .offset = 0 },
		{ COPY_OUT, SPINET_REGIONS, .offset = 0 },
		{ COPY_OUT, SPIN_RECEIVE, .offset = 1 },
		{ COPY_OUT, SPIN_ARGUMENT, .offset = 0 },
		{ COPY_IN, WRITE_ONLY, .offset = 0 },
		{ COPY_IN, READ_ONLY, .offset = SIZE },
		{ COPY_PAST_SEGMENT, WRITABLE, .offset = 0 },
		{ READ_OBJECT, WRITE_ONLY, .offset = 0 },
		{ WRITE_OBJECT, READ_ONLY, .offset = 0 },
		{ SCATTER, READ_ONLY, .block = 8, .stride = 8 },
		{ SCATTER, WRITABLE, .block = 8, .stride = 17 },
		{ SCATTER, WRITABLE, .block = 8, .stride = -8 },
		{ SCATTER, WRITABLE, .block = 8, .stride = INT64_MIN },
		{ GATHER, WRITE_ONLY, .block = 8, .stride = 8 },
		{ ATOMIC, READ_ONLY, .atomic = { SPINET_ATOMIC_SWAP, 8, .value = 1 } },
		{ ATOMIC, WRITABLE, .offset = 4, .atomic = { SPINET_ATOMIC_SWAP, 8, .value = 1 } },
		{ ATOMIC, WRITABLE, .offset = SIZE,
		  .atomic = { SPINET_ATOMIC_SWAP, 4, .value = 1 } },
		{ ATOMIC, WRITABLE, .atomic = { SPINET_ATOMIC_SWAP, 2, .value = 1 } },
		{ ATOMIC, WRITABLE, .atomic = { SPINET_ATOMIC_MASKED_SWAP + 1, 8, .value = 1 } },
		{ LOOP_TOO_LONG, .offset = 0 },
	};
	const struct couple couple = set_up();
	const uint8_t *bytes = open_guarded_regions(couple.receiver);

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_filled(perform(&couple, SPIN_MAX_OBJECT, &wrong[i], SPINET_VIOLATION),
			      SPIN_MAX_OBJECT, UNTOUCHED);
		assert_filled(bytes, GUARD + REGIONS * (SIZE + GUARD), UNTOUCHED);
	}
	assert_int_equal(state_number(1, "memory", "result"), 0);
	perform(&couple, SIZE, REQUEST(COPY_OUT, WRITE_ONLY), SPINET_OK);
	perform(&couple, SIZE, REQUEST(COPY_IN, READ_ONLY), SPINET_OK);

	const struct couple granted = couple_between(app_open(0, "stranger"), couple.receiver);

	perform(&granted, SIZE, REQUEST(COPY_OUT, FOREIGN), SPINET_OK);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_copies_out_and_in),
		BED_TEST(test_objects_sizes_and_empty_copies),
		BED_TEST(test_scatter_and_gather),
		BED_TEST(test_atomics_on_a_region),
		BED_TEST(test_violations_reach_both_ends_and_write_nothing),
	};

	bed_begin("handler_memory", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
