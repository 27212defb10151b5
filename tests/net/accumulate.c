/* spinet_accumulate(), against what the CPU makes of the same numbers. */
#include <pthread.h>
#include <sched.h>

#include "internal/queues.h"
#include "support/app.h"
#include "support/command.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/pattern.h"

#define REMOTE (SPINET_REMOTE_READ | SPINET_REMOTE_WRITE)
#define GUARD  ((uint64_t)64)

#define HOW(...) ((struct spinet_combination){ __VA_ARGS__ })

static spinet_operation start(const struct couple *couple, const void *data, uint64_t length,
			      uint32_t region, uint64_t offset, struct spinet_combination how)
{
	return spinet_accumulate(couple->sender->endpoint, couple->peer, data, length, region,
				 offset, how.operation, how.element, NULL);
}

static void finish(const struct couple *couple, spinet_operation operation, uint32_t status)
{
	assert_succeeds(operation);
	await_delivered(couple->sender, operation, status);
}

/* ---- Results ---- */

#define LENGTH (40 * SEGMENT)

/* Region 0, with the end of a chunk of the heap in its middle. */
static uint8_t *open_across_chunks(struct app *app, uint64_t size)
{
	uint8_t *first = app_buffer(app, CHUNK_SIZE + size); /* a heap's first begins a chunk */
	uint8_t *region = first + CHUNK_SIZE - size / 2 / GUARD * GUARD;

	assert_succeeds(spinet_region_open(app->endpoint, 0, region, size, SPINET_REMOTE_WRITE,
					   SPINET_ANY_PEER));
	return region;
}

TEST(test_every_combination_on_a_rough_link)
{
	static uint8_t expected[LENGTH + 2 * GUARD];
	uint64_t seed = 0;

	bed_rough_pair();

	const struct couple couple = couple_open();
	uint8_t *region = open_across_chunks(couple.receiver, sizeof(expected));
	uint8_t *data = app_buffer(couple.sender, LENGTH + 1) + 1; /* operands may lie anywhere */

	EACH_COMBINATION(how) {
		const uint64_t size = spinet_element_size(how.element);
		const uint64_t offset = seeded_word(&seed) % (GUARD / size) * size;
		const uint64_t length = LENGTH - seeded_word(&seed) % (GUARD / size) * size;

		pattern_fill(region, sizeof(expected), seed);
		seeded_elements(how, region + offset, data, length, seed);
		memcpy(expected, region, sizeof(expected));
		cpu_accumulate(how, expected + offset, data, length);
		finish(&couple, start(&couple, data, length, 0, offset, how), SPINET_OK);
		assert_accumulated(how, region, expected, sizeof(expected));
	}
	assert_faults_happened();
}

TEST(test_every_pair_of_special_values)
{
	static uint8_t expected[SPECIAL_PAIRS * sizeof(double)];

	bed_pair();

	const struct couple couple = couple_open();
	uint8_t *region = app_region(couple.receiver, 0, sizeof(expected), REMOTE);
	uint8_t *data = app_buffer(couple.sender, sizeof(expected));

	EACH_COMBINATION(how) {
		const bool is_wide =
			how.element == SPINET_DOUBLE || how.element == SPINET_DOUBLE_COMPLEX;
		const uint32_t size = is_wide ? sizeof(double) : sizeof(float);

		if (how.element < SPINET_FLOAT)
			continue;
		for (size_t i = 0; i < SPECIAL_PAIRS; i++) {
			const struct pair pair = special_pair(8 * size, SPIN_IEEE_ADD, i);

			memcpy(region + i * size, &pair.a, size);
			memcpy(data + i * size, &pair.b, size);
		}
		memcpy(expected, region, sizeof(expected));
		cpu_accumulate(how, expected, data, SPECIAL_PAIRS * size);
		finish(&couple, start(&couple, data, SPECIAL_PAIRS * size, 0, 0, how), SPINET_OK);
		assert_accumulated(how, region, expected, sizeof(expected));
	}
}

/* The attachment has messages cut at 1,400 bytes, which is no multiple of 16. */
TEST(test_an_attachment_s_unit_splits_no_element)
{
	static uint8_t expected[LENGTH];
	const struct spinet_combination how = { SPINET_PRODUCT, SPINET_DOUBLE_COMPLEX };

	bed_pair();
	write_text("unit.c", "#include <spinet/handler.h>\nSPIN_UNIT(100);\n"
			     "SPIN_HEADER_HANDLER(ctx, header) { return SPIN_PROCESS_DATA; }\n");
	spinet_ok(1, "attach", "unit", "./unit.c", "--endpoint", "sink");

	const struct couple couple = couple_open();
	uint8_t *region = app_region(couple.receiver, 0, LENGTH, REMOTE);
	uint8_t *data = app_buffer(couple.sender, LENGTH);

	assert_message_travels(&couple, LENGTH, 1);
	seeded_elements(how, region, data, LENGTH, 1);
	cpu_accumulate(how, memcpy(expected, region, LENGTH), data, LENGTH);
	finish(&couple, start(&couple, data, LENGTH, 0, 0, how), SPINET_OK);
	assert_accumulated(how, region, expected, LENGTH);
}

TEST(test_a_put_is_cut_at_the_unit_of_its_function)
{
	static const uint64_t lengths[] = { LENGTH, 3 * SEGMENT };

	bed_pair();
	write_text("unit.c", "#include <spinet/handler.h>\nSPIN_UNIT(100);\n"
			     "SPIN_PAYLOAD_HANDLER(ctx, p) { return p->offset % 100 ? SPIN_FAIL :\n"
			     "spin_deposit(ctx, p->offset, 0, p->length); }\n");
	spinet_ok(1, "library", "add", "unit", "./unit.c");

	const struct couple couple = couple_open();
	const uint8_t *region = app_region(couple.receiver, 0, LENGTH, REMOTE);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const uint8_t *data = app_pattern(couple.sender, lengths[i], i);

		finish(&couple,
		       spinet_put(couple.sender->endpoint, couple.peer, data, lengths[i], 0, 0,
				  SEND_OPTIONS(.function = "unit")),
		       SPINET_OK);
		assert_pattern(region, lengths[i], i);
	}
}

TEST(test_attached_by_hand)
{
	const struct spinet_combination how = { SPINET_XOR, SPINET_UINT32 };

	bed_pair();
	spinet_ok(1, "attach", "sum", "accumulate", "--endpoint", "sink");

	const struct couple couple = couple_open();
	const struct posted posted = post_tagged(couple.receiver, LENGTH, 0);

	await_delivered(couple.sender, send_request(&couple, LENGTH, &how), SPINET_OK);
	await_received(couple.receiver, posted, SPINET_OK);
	assert_masked_pattern(posted.bytes, LENGTH, 0, UNTOUCHED);
	assert_message_travels(&couple, LENGTH, 1);
}

/* ---- Races. A frame's queue, and the CPU that handles it, are those of its sender. ---- */

#define PEERS	     4
#define BURST	     32
#define ROUNDS	     40
#define SHORT_ROUNDS 400	      /* with messages of one element, which meet less easily */
#define HOT	     ((uint64_t)2048) /* the bytes that all of them change */

struct racer {
	struct couple couple;
	pthread_t thread;
	int cpu;
	const uint8_t *data;
	uint64_t offset;
	uint64_t length;
	struct spinet_combination how;
	bool fetches; /* fetch-adds of 1 to the first word, in place of accumulates */
	int error;
};

static struct app *target;
static struct racer racers[PEERS];
static uint32_t rounds;
static uint32_t racing;

static int nth_cpu(uint32_t number)
{
	cpu_set_t allowed;
	int cpu = -1;

	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	if (CPU_COUNT(&allowed) < 2) {
		print_message("a race needs two CPUs\n");
		skip();
	}
	for (uint32_t found = 0; found <= number % (uint32_t)CPU_COUNT(&allowed);)
		found += CPU_ISSET(++cpu, &allowed) != 0;
	return cpu;
}

/* Gives region 0 of n0. Two racers are on other hosts, one beside the target, and one is it. */
static uint8_t *prepare_race(void)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, 3 },
				    .faults = { .loss = 0.001, .duplicate = 0.05, .reorder = 0.02 },
				    .queues = 2 });
	target = app_open(0, "sink");
	for (uint32_t i = 0; i < PEERS; i++) {
		struct app *app = i == 3 ? target : app_open((i + 1) % 3, word("racer%u", i));

		racers[i] = (struct racer){ .couple = couple_between(app, target),
					    .cpu = nth_cpu(i),
					    .length = HOT };
	}
	return app_region(target, 0, HOT, REMOTE);
}

static int run_burst(const struct racer *racer)
{
	struct spinet_endpoint *endpoint = racer->couple.sender->endpoint;
	struct spinet_event events[2 * BURST];

	for (uint32_t i = 0; i < BURST; i++) {
		const spinet_operation operation =
			racer->fetches ? spinet_fetch_add(endpoint, racer->couple.peer, 1, 0,
							  racer->offset, NULL) :
					 start(&racer->couple, racer->data, racer->length, 0,
					       racer->offset, racer->how);

		if (operation < 0)
			return (int)operation;
	}

	const int error = spinet_flush(endpoint, SPINET_ANY_PEER, PATIENCE_NS);

	while (spinet_poll(endpoint, events, ARRAY_SIZE(events)) > 0)
		;
	return error;
}

/* A failed assertion would leave its thread for the test's, so errors are only noted. */
static void *run_racer(void *subject)
{
	struct racer *racer = subject;
	cpu_set_t own;

	CPU_ZERO(&own);
	CPU_SET(racer->cpu, &own);
	racer->error = sched_setaffinity(0, sizeof(own), &own);
	for (uint32_t round = 0; round < rounds && !racer->error; round++)
		racer->error = run_burst(racer);
	__atomic_fetch_sub(&racing, 1, __ATOMIC_RELEASE);
	return NULL;
}

static void start_race(uint32_t its_rounds)
{
	rounds = its_rounds;
	racing = PEERS;
	for (uint32_t i = 0; i < PEERS; i++)
		assert_int_equal(pthread_create(&racers[i].thread, NULL, run_racer, &racers[i]), 0);
}

static void end_race(void)
{
	for (uint32_t i = 0; i < PEERS; i++)
		pthread_join(racers[i].thread, NULL);
	for (uint32_t i = 0; i < PEERS; i++)
		assert_int_equal(racers[i].error, 0);
}

static void fill_with(void *bytes, uint64_t length, const void *element, uint32_t size)
{
	for (uint64_t at = 0; at < length; at += size)
		memcpy((uint8_t *)bytes + at, element, size);
}

static void arm(struct racer *racer, struct spinet_combination how, const void *operand)
{
	uint8_t *data = app_buffer(racer->couple.sender, HOT);

	fill_with(data, HOT, operand, spinet_element_size(how.element));
	racer->data = data;
	racer->how = how;
}

/* Each is exact, so that the order does not show. One more operand keeps it from coming full
 * circle. */
TEST(test_peers_at_once_lose_no_update)
{
	static const double wide[][2] = { { 1, 2 }, { 0, 1 } };
	static const float narrow[][2] = { { 1, 2 }, { 0, 1 } };
	static const uint64_t odd[] = { 0x0305070903050709, 0x8183858781838587 };
	static const struct {
		struct spinet_combination how;
		const void *first;
		const void *operand;
	} races[] = {
		{ { SPINET_SUM, SPINET_UINT8 }, &odd[0], &odd[1] },
		{ { SPINET_SUM, SPINET_INT64 }, &odd[0], &odd[1] },
		{ { SPINET_PRODUCT, SPINET_UINT32 }, &odd[0], &odd[1] },
		{ { SPINET_SUM, SPINET_FLOAT }, narrow[0], narrow[0] },
		{ { SPINET_SUM, SPINET_DOUBLE_COMPLEX }, wide[0], wide[0] },
		{ { SPINET_PRODUCT, SPINET_FLOAT_COMPLEX }, narrow[0], narrow[1] },
		{ { SPINET_PRODUCT, SPINET_DOUBLE_COMPLEX }, wide[0], wide[1] },
	};
	uint8_t *region = prepare_race();
	uint8_t expected[HOT];

	for (size_t i = 0; i < ARRAY_SIZE(races); i++) {
		const struct spinet_combination how = races[i].how;
		const uint32_t size = spinet_element_size(how.element);
		uint8_t element[SPINET_LARGEST_ELEMENT];

		fill_with(region, HOT, races[i].first, size);
		memcpy(element, races[i].first, size);
		for (uint32_t peer = 0; peer < PEERS; peer++)
			arm(&racers[peer], how, races[i].operand);
		start_race(ROUNDS);
		end_race();
		finish(&racers[0].couple, start(&racers[0].couple, racers[0].data, HOT, 0, 0, how),
		       SPINET_OK);
		for (uint32_t turn = 0; turn < PEERS * ROUNDS * BURST + 1; turn++)
			cpu_accumulate(how, element, races[i].operand, size);
		fill_with(expected, HOT, element, size);
		assert_accumulated(how, region, expected, HOT);
	}
}

/* A product with 1 changes nothing, unless it writes back a stale word; and it takes its time. */
TEST(test_fetch_adds_meet_accumulates)
{
	uint64_t *words = memset(prepare_race(), 0, HOT);

	arm(&racers[0], HOW(SPINET_SUM, SPINET_UINT64), &(uint64_t){ 1 });
	arm(&racers[2], HOW(SPINET_PRODUCT, SPINET_DOUBLE_COMPLEX), (double[]){ 1, 0 });
	racers[0].length = racers[2].length = 16;
	racers[1].fetches = racers[3].fetches = true;
	start_race(SHORT_ROUNDS);
	end_race();
	assert_int_equal(words[0], 3 * SHORT_ROUNDS * BURST);
	assert_int_equal(words[1], SHORT_ROUNDS * BURST);
}

/* The application counts in one half of a word, and each racer in a byte of the other. */
TEST(test_neighbours_in_one_word_are_not_disturbed)
{
	uint32_t *own = memset(prepare_race(), 0, HOT);
	uint8_t *bytes = (uint8_t *)(own + 1);
	uint32_t count = 0;

	for (uint32_t i = 0; i < PEERS; i++) {
		arm(&racers[i], HOW(SPINET_SUM, SPINET_UINT8), &(uint8_t){ 1 });
		racers[i].offset = sizeof(*own) + i;
		racers[i].length = 1;
	}
	start_race(SHORT_ROUNDS + 1); /* so that no byte comes back to 0 */
	for (; __atomic_load_n(&racing, __ATOMIC_ACQUIRE); count++)
		__atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
	end_race();
	assert_int_equal(*own, count);
	assert_filled(bytes, PEERS, (uint8_t)((SHORT_ROUNDS + 1) * BURST));
	assert_filled(bytes + PEERS, HOT - sizeof(*own) - PEERS, 0);
}

/* ---- Refusals ---- */

static void assert_invalid(spinet_operation result, const char *cause)
{
	assert_int_equal(result, -EINVAL);
	assert_contains(spinet_error(), cause);
}

TEST(test_the_call_names_what_is_wrong)
{
	bed_pair();

	const struct couple couple = couple_open();
	const uint8_t *region = app_region(couple.receiver, 0, 64, REMOTE);
	const uint8_t *data = app_pattern(couple.sender, 64, 1);

	assert_invalid(start(&couple, data, 64, 0, 0, HOW(SPINET_XOR, SPINET_DOUBLE)),
		       "double has no bitwise exclusive or");
	assert_invalid(start(&couple, data, 64, 0, 0, HOW(SPINET_MIN, SPINET_FLOAT_COMPLEX)),
		       "float complex has no minimum");
	assert_invalid(start(&couple, data, 64, 0, 0, HOW(7, SPINET_INT8)), "no operator 7");
	assert_invalid(start(&couple, data, 64, 0, 0, HOW(SPINET_SUM, 12)), "no element type 12");
	assert_invalid(start(&couple, data, 62, 0, 0, HOW(SPINET_SUM, SPINET_INT32)),
		       "62 bytes, is no multiple of the 4 in one int32_t");
	assert_invalid(start(&couple, data, 64, SPINET_REGIONS, 0, HOW(SPINET_SUM, SPINET_INT8)),
		       "regions are numbered");
	assert_invalid(spinet_accumulate(couple.sender->endpoint, couple.peer, data, 64, 0, 0,
					 SPINET_SUM, SPINET_INT8,
					 SEND_OPTIONS(.function = "unpack")),
		       "no function");
	finish(&couple, start(&couple, NULL, 0, 0, 64, HOW(SPINET_SUM, SPINET_DOUBLE)), SPINET_OK);
	assert_filled(region, 64, UNTOUCHED);
}

enum {
	WRITABLE,
	READ_ONLY,
	SHIFTED, /* by 4 bytes */
	ABSENT,
};

/* What the library would not let through. */
static spinet_operation put_by_hand(const struct couple *couple, const void *data, uint64_t length,
				    struct spinet_combination how, uint32_t how_size)
{
	return spinet_put(couple->sender->endpoint, couple->peer, data, length, WRITABLE, 0,
			  SEND_OPTIONS(.function = "accumulate", .header_data = &how,
				       .header_data_length = how_size));
}

TEST(test_the_target_refuses_before_a_byte_changes)
{
	const struct spinet_combination doubles = { SPINET_SUM, SPINET_DOUBLE };
	const struct spinet_combination pairs = { SPINET_PRODUCT, SPINET_DOUBLE_COMPLEX };
	const uint64_t size = LENGTH + GUARD;

	bed_rough_pair();

	const struct couple couple = couple_open();
	const uint8_t *data = app_pattern(couple.sender, LENGTH, 1);
	uint8_t *bytes = app_region(couple.receiver, WRITABLE, size, REMOTE);
	struct spinet_endpoint *own = couple.receiver->endpoint;

	assert_succeeds(spinet_region_open(own, READ_ONLY, bytes, size,
					   SPINET_REMOTE_READ | SPINET_WRITE, SPINET_ANY_PEER));
	assert_succeeds(
		spinet_region_open(own, SHIFTED, bytes + 4, size - 4, REMOTE, SPINET_ANY_PEER));
	finish(&couple, start(&couple, data, LENGTH, ABSENT, 0, doubles), SPINET_NO_REGION);
	finish(&couple, start(&couple, data, LENGTH, READ_ONLY, 0, doubles), SPINET_NO_RIGHT);
	finish(&couple, start(&couple, data, LENGTH, WRITABLE, GUARD + 8, doubles),
	       SPINET_OUT_OF_BOUNDS);
	finish(&couple, start(&couple, data, LENGTH, WRITABLE, -8ULL, doubles),
	       SPINET_OUT_OF_BOUNDS);
	finish(&couple, start(&couple, data, LENGTH, WRITABLE, 4, doubles), SPINET_MISALIGNED);
	finish(&couple, start(&couple, data, LENGTH, WRITABLE, 8, pairs), SPINET_MISALIGNED);
	finish(&couple, start(&couple, data, LENGTH, SHIFTED, 0, doubles), SPINET_MISALIGNED);
	finish(&couple, put_by_hand(&couple, data, LENGTH - 1, doubles, 8), SPINET_REFUSED);
	finish(&couple, put_by_hand(&couple, data, LENGTH, doubles, 4), SPINET_REFUSED);
	finish(&couple, put_by_hand(&couple, data, LENGTH, HOW(SPINET_OR, SPINET_FLOAT), 8),
	       SPINET_REFUSED);
	assert_filled(bytes, size, UNTOUCHED);

	finish(&couple, start(&couple, data, LENGTH, SHIFTED, 4, HOW(SPINET_XOR, SPINET_INT64)),
	       SPINET_OK);
	assert_masked_pattern(bytes + 8, LENGTH, 1, UNTOUCHED);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_combination_on_a_rough_link),
		BED_TEST(test_every_pair_of_special_values),
		BED_TEST(test_an_attachment_s_unit_splits_no_element),
		BED_TEST(test_a_put_is_cut_at_the_unit_of_its_function),
		BED_TEST(test_attached_by_hand),
		BED_TEST(test_peers_at_once_lose_no_update),
		BED_TEST(test_fetch_adds_meet_accumulates),
		BED_TEST(test_neighbours_in_one_word_are_not_disturbed),
		BED_TEST(test_the_call_names_what_is_wrong),
		BED_TEST(test_the_target_refuses_before_a_byte_changes),
	};

	bed_begin("accumulate", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
