/* Puts, gets and atomics: their bytes, their refusals, and many at once. */
#include "endpoint/endpoint.h"
#include "support/access.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define REGION_SIZE (5 * MIB)
#define MARGIN	    16

static void assert_all_freed(void)
{
	await_nothing_in_flight(0);
	await_nothing_in_flight(1);
}

static void assert_only_pattern(const uint8_t *bytes, uint64_t length, uint64_t seed)
{
	assert_filled(bytes - MARGIN, MARGIN, UNTOUCHED);
	assert_pattern(bytes, length, seed);
	assert_filled(bytes + length, MARGIN, UNTOUCHED);
}

struct memories {
	const struct couple *couple;
	uint8_t *near;
	uint8_t *far;
};

static void put_and_get(const struct memories *memories, uint64_t length, uint64_t near_offset,
			uint64_t offset)
{
	const struct couple *couple = memories->couple;
	uint8_t *near = memories->near + near_offset;
	uint8_t *far = memories->far + offset;
	struct spinet_event event;

	pattern_fill(near, length, offset);
	event = await_access(couple, begin_put(couple, near, length, offset, NULL));
	assert_int_equal(event.length, length);
	assert_int_equal(event.tag, offset);
	assert_only_pattern(far, length, offset);

	pattern_fill(far, length, offset + 1);
	event = await_access(couple, begin_get(couple, near, length, offset, NULL));
	assert_int_equal(event.length, length);
	assert_int_equal(event.tag, offset);
	assert_only_pattern(near, length, offset + 1);
	memset(near, UNTOUCHED, length);
	memset(far, UNTOUCHED, length);
}

/* The offset at which memory crosses from one chunk of its heap to the next. */
static uint64_t chunk_end(const struct app *app, const uint8_t *memory)
{
	return 2 * CHUNK_SIZE - (uint64_t)(memory - app->endpoint->memory) % CHUNK_SIZE;
}

static void try_every_size(const struct couple *couple)
{
	static const uint64_t lengths[] = {
		SEGMENT - 1, SEGMENT, SEGMENT + 1, 16 * SEGMENT, 16 * SEGMENT + 1, 2 * MIB + 3,
	};
	const struct memories memories = {
		couple,
		app_buffer(couple->sender, REGION_SIZE),
		app_region(couple->receiver, 0, REGION_SIZE, REMOTE_RIGHTS),
	};
	const uint64_t near_end = chunk_end(couple->sender, memories.near);
	const uint64_t far_end = chunk_end(couple->receiver, memories.far);

	for (uint64_t length = 0; length <= 9; length++)
		for (uint64_t before = 0; before <= 9; before++)
			put_and_get(&memories, length, near_end - (9 - before), far_end - before);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		put_and_get(&memories, lengths[i], 64, 64);
		put_and_get(&memories, lengths[i], near_end - 3, far_end - 701);
	}
	assert_filled(memories.near, REGION_SIZE, UNTOUCHED);
	assert_filled(memories.far, REGION_SIZE, UNTOUCHED);
	assert_no_event(couple->receiver, SPINET_EVENT_RECEIVED);
	assert_succeeds(spinet_region_close(couple->receiver->endpoint, 0));
}

static uint64_t expected_word(const struct spinet_atomic *atomic, uint64_t old, uint64_t width)
{
	const uint64_t results[] = {
		[SPINET_ATOMIC_ADD] = old + atomic->value,
		[SPINET_ATOMIC_AND] = old & atomic->value,
		[SPINET_ATOMIC_OR] = old | atomic->value,
		[SPINET_ATOMIC_XOR] = old ^ atomic->value,
		[SPINET_ATOMIC_SWAP] = atomic->value,
		[SPINET_ATOMIC_COMPARE_SWAP] =
			old == (atomic->expected & width) ? atomic->value : old,
		[SPINET_ATOMIC_MASKED_SWAP] =
			(old & ~atomic->mask) | (atomic->value & atomic->mask),
	};

	return results[atomic->operation] & width;
}

/* Odd seeds make a compare-and-swap match; even ones miss by the word's top bit. */
static void try_atomic(const struct memories *memories, uint32_t operation, uint32_t bytes,
		       uint64_t seed)
{
	const struct couple *couple = memories->couple;
	const uint64_t width = UINT64_MAX >> (64 - 8 * bytes);
	const uint64_t offset = MARGIN + seed / 2 % 2 * bytes;
	uint8_t *result = memories->near + MARGIN + seed % 8;
	struct spinet_atomic atomic;
	uint64_t word = 0;
	uint64_t old = 0;

	pattern_fill(&atomic, sizeof(atomic), ~seed);
	pattern_fill(&old, bytes, seed);
	atomic.operation = operation;
	atomic.bytes = bytes;
	atomic.expected = (atomic.expected & ~width) | (seed % 2 ? old : old ^ (width / 2 + 1));
	memcpy(memories->far + offset, &old, bytes);
	assert_int_equal(
		await_access(couple, begun(spinet_atomic(couple->sender->endpoint, couple->peer,
							 &atomic, result, 0, offset, NULL)))
			.value,
		old);
	assert_only_pattern(result, bytes, seed);
	memcpy(&word, memories->far + offset, bytes);
	assert_int_equal(word, expected_word(&atomic, old, width));
	memset(memories->far + offset, UNTOUCHED, bytes);
	memset(result, UNTOUCHED, bytes);
	assert_filled(memories->far, 64, UNTOUCHED);
}

static void try_every_atomic(const struct couple *couple)
{
	const struct memories memories = { couple, app_buffer(couple->sender, 64),
					   app_region(couple->receiver, 0, 64, REMOTE_RIGHTS) };

	for (uint32_t operation = 0; operation <= SPINET_ATOMIC_MASKED_SWAP; operation++)
		for (uint64_t seed = 0; seed < 16; seed++)
			try_atomic(&memories, operation, seed < 8 ? 4 : 8, 16 * operation + seed);
	assert_succeeds(spinet_region_close(couple->receiver->endpoint, 0));
}

static void try_everything(struct couple couple)
{
	try_every_size(&couple);
	try_every_atomic(&couple);
	assert_all_freed();
}

TEST(test_every_size_and_atomic_under_faults_and_within_a_node)
{
	bed_rough_pair();

	const struct couple couple = couple_open();

	try_everything(couple);
	assert_faults_happened();
	try_everything(couple_between(couple.sender, app_open(0, "neighbour")));
	try_everything(couple_between(couple.sender, couple.sender));
}

TEST(test_every_size_and_atomic_to_and_from_the_socket_engine)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = rough_link, .engine = "native,socket" });

	const struct couple couple = couple_open();

	try_everything(couple);
	try_everything(couple_between(couple.receiver, couple.sender));
}

enum access_kind {
	PUT = 1,
	GET = 2,
	ADD = 4,
};

static spinet_operation begin_kind(const struct couple *couple, uint32_t kind, void *buffer,
				   uint64_t length, uint32_t region, uint64_t offset)
{
	const struct spinet_atomic add = { SPINET_ATOMIC_ADD, length == 4 ? 4 : 8, .value = 1 };
	const struct spinet_send_options *how = SEND_OPTIONS(.counter = 1);
	struct spinet_endpoint *endpoint = couple->sender->endpoint;

	if (kind == ADD)
		return spinet_atomic(endpoint, couple->peer, &add, buffer, region, offset, how);
	return kind == PUT ?
		       spinet_put(endpoint, couple->peer, buffer, length, region, offset, how) :
		       spinet_get(endpoint, couple->peer, buffer, length, region, offset, how);
}

enum region_number {
	OPEN,
	READABLE,
	WRITABLE,
	LOCAL,
	ANOTHERS,
	CLOSED,
	ABSENT,
};

#define SIZE (64 * KIB)

static const struct refusal {
	uint32_t status;
	uint32_t kinds;
	uint32_t region;
	uint64_t length;
	uint64_t offset;
} refusals[] = {
	{ SPINET_NO_REGION, PUT | GET | ADD, ABSENT, 8, 0 },
	{ SPINET_NO_REGION, PUT | GET | ADD, CLOSED, SIZE, 0 },
	{ SPINET_NO_REGION, PUT | GET | ADD, ANOTHERS, 0, 0 },
	{ SPINET_NO_RIGHT, PUT | GET | ADD, LOCAL, 8, 0 },
	{ SPINET_NO_RIGHT, PUT | ADD, READABLE, 8, 0 },
	{ SPINET_NO_RIGHT, PUT, READABLE, SIZE, 0 },
	{ SPINET_NO_RIGHT, GET | ADD, WRITABLE, 8, 0 },
	{ SPINET_NO_RIGHT, GET, WRITABLE, SIZE, 0 },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET | ADD, OPEN, 4, SIZE },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET | ADD, OPEN, 8, SIZE - 4 },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET | ADD, OPEN, 8, UINT64_MAX - 7 },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET, OPEN, 0, SIZE + 1 },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET, OPEN, 3 * SEGMENT, SIZE - 2 * SEGMENT },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET, OPEN, SIZE, 1 },
	{ SPINET_OUT_OF_BOUNDS, PUT | GET, OPEN, SIZE + 1, 0 },
	{ SPINET_MISALIGNED, ADD, OPEN, 8, 4 },
	{ SPINET_MISALIGNED, ADD, OPEN, 4, 2 },
	{ SPINET_MISALIGNED, ADD, OPEN, 8, 1 },
};

/* They all lie over the same bytes. */
static uint8_t *open_regions(struct app *app)
{
	static const uint32_t rights[] = {
		[READABLE] = SPINET_REMOTE_READ,
		[WRITABLE] = SPINET_REMOTE_WRITE,
		[LOCAL] = SPINET_READ | SPINET_WRITE,
		[ANOTHERS] = REMOTE_RIGHTS,
		[CLOSED] = REMOTE_RIGHTS,
	};
	uint8_t *far = app_region(app, OPEN, SIZE, REMOTE_RIGHTS);
	const spinet_peer another = app_connect(app, 0, "another");

	for (uint32_t region = READABLE; region <= CLOSED; region++)
		assert_succeeds(spinet_region_open(app->endpoint, region, far, SIZE, rights[region],
						   region == ANOTHERS ? another : SPINET_ANY_PEER));
	for (uint32_t region = OPEN; region <= CLOSED; region++)
		assert_succeeds(spinet_region_count(app->endpoint, region, 1));
	assert_succeeds(spinet_region_close(app->endpoint, CLOSED));
	return far;
}

static void try_refusals(const struct couple *couple, uint8_t *near)
{
	struct spinet_endpoint *endpoint = couple->sender->endpoint;

	for (const struct refusal *wrong = refusals; wrong < refusals + ARRAY_SIZE(refusals);
	     wrong++) {
		for (uint32_t kind = PUT; kind <= ADD; kind *= 2) {
			if (!(wrong->kinds & kind))
				continue;

			const spinet_operation access = begun(begin_kind(
				couple, kind, near, wrong->length, wrong->region, wrong->offset));

			assert_int_equal(spinet_flush(endpoint, couple->peer, PATIENCE_NS), -EIO);
			assert_contains(spinet_error(), spinet_status_text(wrong->status));
			await_delivered(couple->sender, access, wrong->status);
			assert_succeeds(spinet_flush(endpoint, couple->peer, 0));
		}
	}
}

static void try_wrong_calls(const struct couple *couple, uint8_t *near)
{
	struct spinet_endpoint *endpoint = couple->sender->endpoint;
	const spinet_peer peer = couple->peer;
	uint64_t outside;

	for (uint32_t kind = PUT; kind <= ADD; kind *= 2) {
		assert_int_equal(begin_kind(couple, kind, near, 8, SPINET_REGIONS, 0), -EINVAL);
		assert_int_equal(begin_kind(couple, kind, &outside, 8, OPEN, 0), -EFAULT);
	}
	assert_int_equal(spinet_get(endpoint, SPINET_ANY_PEER, near, 8, 0, 0, NULL), -EINVAL);
	assert_int_equal(spinet_put(endpoint, peer, near, 8, 0, 0, SEND_OPTIONS(.tag = 1)),
			 -EINVAL);
	assert_int_equal(spinet_get(endpoint, peer, near, 8, 0, 0, SEND_OPTIONS(.ring = SIZE)),
			 -EINVAL);
	assert_int_equal(spinet_atomic(endpoint, peer, &(struct spinet_atomic){ .bytes = 2 }, NULL,
				       0, 0, NULL),
			 -EINVAL);
	assert_int_equal(spinet_atomic(endpoint, peer,
				       &(struct spinet_atomic){ .operation = 7, .bytes = 8 }, NULL,
				       0, 0, NULL),
			 -EINVAL);
	await_delivered(couple->sender,
			begin_put(couple, near, 8, 0, SEND_OPTIONS(.function = "nonesuch")),
			SPINET_NO_FUNCTION);
}

TEST(test_a_refused_access_changes_nothing)
{
	bed_rough_pair();

	const struct couple couple = couple_open();
	const struct couple to_nobody = { couple.sender, NULL,
					  app_connect(couple.sender, 1, "nobody") };
	const uint8_t *far = open_regions(couple.receiver);
	uint8_t *near = app_pattern(couple.sender, SIZE + 1, 1);

	try_refusals(&couple, near);
	try_wrong_calls(&couple, near);
	await_delivered(couple.sender, begin_get(&to_nobody, near, SIZE, 0, NULL),
			SPINET_NO_REGION);
	assert_filled(far, SIZE, UNTOUCHED);
	assert_pattern(near, SIZE + 1, 1);
	assert_int_equal(spinet_counter(couple.sender->endpoint, 1), 0);
	assert_int_equal(spinet_counter(couple.receiver->endpoint, 1), 0);

	/* The last bytes are within bounds, and a region counts puts and atomics. */
	for (uint32_t kind = PUT; kind <= ADD; kind *= 2)
		await_access(&couple, begun(begin_kind(&couple, kind, near, 8, OPEN, SIZE - 8)));
	await_access(&couple, begun(begin_kind(&couple, GET, near, 0, READABLE, SIZE)));
	await_access(&couple, begun(begin_kind(&couple, PUT, near, 0, WRITABLE, SIZE)));
	assert_int_equal(spinet_counter(couple.sender->endpoint, 1), 5);
	assert_int_equal(spinet_counter(couple.receiver->endpoint, 1), 3);
	assert_all_freed();
}

#define PEERS 8
#define ADDS  10000
#define BATCH 250

/* Atomics to one peer happen in order, so a peer's old values rise as its calls went. */
static void take_old_values(struct app *app, bool *seen)
{
	uint64_t olds[BATCH];

	assert_succeeds(spinet_flush(app->endpoint, SPINET_ANY_PEER, PATIENCE_NS));
	for (size_t i = 0; i < BATCH; i++) {
		struct spinet_event event;

		assert_int_equal(spinet_poll(app->endpoint, &event, 1), 1);
		assert_int_equal(event.status, SPINET_OK);
		assert_in_range(event.value, 0, PEERS * ADDS - 1);
		assert_false(seen[event.value]);
		seen[event.value] = true;
		olds[(bool *)event.context - seen] = event.value;
	}
	for (size_t i = 1; i < BATCH; i++)
		assert_true(olds[i - 1] < olds[i]);
}

TEST(test_eight_peers_add_under_duplication)
{
	static bool seen[PEERS * ADDS];
	struct couple couples[PEERS];
	struct lab_status status;

	bed_up((struct lab_config){
		.topology = { LAB_SWITCH, 3 },
		.faults = { .duplicate = 0.2, .loss = 0.002, .reorder = 0.01, .seed = 1 } });

	struct app *target = app_open(0, "sink");
	const uint64_t *words = app_words(target, 3);

	for (uint32_t i = 0; i < PEERS; i++)
		couples[i] = couple_between(app_open(1 + i % 2, NULL), target);
	for (uint32_t round = 0; round < ADDS / BATCH; round++) {
		for (uint32_t i = 0; i < PEERS * BATCH; i++)
			begin_add(&couples[i % PEERS], 1, 8,
				  SEND_OPTIONS(.context = &seen[i / PEERS]));
		for (uint32_t i = 0; i < PEERS; i++)
			take_old_values(couples[i].sender, seen);
	}
	assert_memory_equal(words, ((uint64_t[]){ 0, PEERS * ADDS, 0 }), 3 * sizeof(*words));
	assert_int_equal(lab_status(&bed, &status), 0);
	assert_true(status.counts.duplicated > ADDS);
	assert_all_freed();
	await_nothing_in_flight(2);
}

#define MANY  1000
#define PIECE 24

/* In all, more than a node has receives, buffers or messages: one that leaked would show. */
#define MANY_ROUNDS 17

static void begin_many(const struct memories *side, bool gets)
{
	for (uint64_t at = 0; at < MANY * PIECE; at += PIECE) {
		if (gets)
			begin_get(side->couple, side->near + at, PIECE, at, NULL);
		else
			begin_put(side->couple, side->near + at, PIECE, at, NULL);
	}
}

static void set_link(const char *state)
{
	run_ok(0, "ip", "link", "set", LAB_INTERFACE, state);
}

static void trade_many(const struct memories *sides, bool gets, uint64_t round)
{
	/* With the link down, each side has queued all of its own before it hears of the other's.
	 */
	if (round == 0)
		set_link("down");
	for (size_t i = 0; i < 2; i++) {
		pattern_fill(gets ? sides[i].far : sides[i].near, MANY * PIECE,
			     4 * round + 2 * gets + i);
		begin_many(&sides[i], gets);
	}
	if (round == 0)
		set_link("up");
	for (size_t i = 0; i < 2; i++) {
		flush_all(sides[i].couple->sender);
		assert_pattern(gets ? sides[i].near : sides[i].far, MANY * PIECE,
			       4 * round + 2 * gets + i);
	}
}

TEST(test_two_sides_queue_all_that_they_may)
{
	bed_pair();

	const struct couple out = couple_open();
	const struct couple couples[] = { out, couple_between(out.receiver, out.sender) };
	struct memories sides[2];

	for (size_t i = 0; i < 2; i++)
		sides[i] = (struct memories){
			&couples[i],
			app_buffer(couples[i].sender, MANY * PIECE),
			app_region(couples[i].receiver, 0, MANY * PIECE, REMOTE_RIGHTS),
		};
	for (uint64_t round = 0; round < MANY_ROUNDS; round++) {
		trade_many(sides, true, round);
		trade_many(sides, false, round);
	}
	assert_all_freed();
}

#define RANKS	  4   /* on each host */
#define GETS_EACH 956 /* so that together they have nearly all of their node's sends */

struct rank {
	struct app *app;
	uint8_t *near;
	struct couple couples[RANKS];
};

static void connect_across(struct rank *own, const struct rank *others)
{
	own->near = app_buffer(own->app, GETS_EACH * PIECE);
	pattern_fill(app_region(own->app, 0, GETS_EACH * PIECE, REMOTE_RIGHTS), GETS_EACH * PIECE,
		     1);
	for (size_t i = 0; i < RANKS; i++)
		own->couples[i] = couple_between(own->app, others[i].app);
}

/* Neither node has room for most replies, and each one's replies follow its own gets. */
TEST(test_gets_that_fill_both_nodes_all_end)
{
	struct rank ranks[2 * RANKS];

	bed_pair();
	for (uint32_t i = 0; i < 2 * RANKS; i++)
		ranks[i].app = app_open(i / RANKS, word("rank%u", i));
	for (size_t i = 0; i < 2 * RANKS; i++)
		connect_across(&ranks[i], &ranks[i < RANKS ? RANKS : 0]);
	set_link("down");
	for (size_t i = 0; i < 2 * RANKS; i++) {
		for (uint64_t get = 0; get < GETS_EACH; get++)
			begin_get(&ranks[i].couples[get % RANKS], ranks[i].near + get * PIECE,
				  PIECE, get * PIECE, NULL);
	}
	set_link("up");
	for (size_t i = 0; i < 2 * RANKS; i++) {
		flush_all(ranks[i].app);
		assert_pattern(ranks[i].near, GETS_EACH * PIECE, 1);
	}
	assert_all_freed();
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_size_and_atomic_under_faults_and_within_a_node),
		BED_TEST(test_every_size_and_atomic_to_and_from_the_socket_engine),
		BED_TEST(test_a_refused_access_changes_nothing),
		BED_TEST(test_eight_peers_add_under_duplication),
		BED_TEST(test_two_sides_queue_all_that_they_may),
		BED_TEST(test_gets_that_fill_both_nodes_all_end),
	};

	bed_begin("remote", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
