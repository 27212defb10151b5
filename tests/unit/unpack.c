/* Typed receives and handlers/unpack.c, on a mock runtime, against Open MPI. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <spinet/handler.h>
#include <string.h>
#include <sys/param.h>

#include "datatype/type.h"
#include "support/oracle.h"

/* The real loop is a kernel helper. */
#undef spin_loop
#define spin_loop(ctx, count, body, data)                                      \
	({                                                                     \
		const struct spin_loop loop = { (ctx), (data) };               \
		const uint32_t turns = (count);                                \
		for (uint32_t i = 0; i < turns && !body##_step(i, &loop); i++) \
			;                                                      \
		SPIN_SUCCESS;                                                  \
	})

#include "../../handlers/unpack.c" /* NOLINT(bugprone-suspicious-include) */

#define SEGMENT 1408

DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

/* ---- The endpoint and the runtime ---- */

static struct spin_arguments arguments;
static struct spinet_receive_options posted;
static uint8_t *posted_buffer;
static uint64_t posted_size;
static const uint8_t *segment;
static struct tally {
	uint32_t reads;
	uint32_t moves;
	bool violated;
} tally;

void *spinet_alloc(struct spinet_endpoint *endpoint SPIN_UNUSED, uint64_t size)
{
	return malloc(size);
}

void spinet_free(struct spinet_endpoint *endpoint SPIN_UNUSED, void *memory)
{
	free(memory);
}

spinet_operation spinet_receive(struct spinet_endpoint *endpoint SPIN_UNUSED, void *buffer,
				uint64_t size, const struct spinet_receive_options *options)
{
	posted = *options;
	posted_buffer = buffer;
	posted_size = size;
	return 1;
}

uint64_t spin_call_region_size(struct xdp_md *frame SPIN_UNUSED, uint32_t region)
{
	return region == SPIN_ARGUMENT ? posted.argument_length : posted_size;
}

static bool allow(bool is_legal)
{
	tally.violated |= !is_legal;
	return !tally.violated;
}

static bool allow_range(uint64_t offset, uint64_t length, uint64_t size)
{
	return allow(length <= size && offset <= size - length);
}

static int read_layout(uint64_t offset, void *object, uint32_t size)
{
	memset(object, 0, size);
	if (!allow_range(offset, size, posted.argument_length))
		return SPIN_VIOLATION;
	memcpy(object, (const char *)posted.argument + offset, size);
	return SPIN_SUCCESS;
}

int spin_call_read(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
		   uint32_t size)
{
	assert_int_equal(region, SPIN_ARGUMENT);
	tally.reads++;
	return read_layout(offset, arguments.object_bytes, size);
}

int spin_call_copy_out(struct xdp_md *frame SPIN_UNUSED, uint32_t region SPIN_UNUSED,
		       uint64_t offset, uint32_t from, uint32_t length)
{
	if (!allow_range(offset, length, posted_size))
		return SPIN_VIOLATION;
	memcpy(posted_buffer + offset, segment + from, length);
	return SPIN_SUCCESS;
}

/* Moves the rest of one block, and takes that off the front of `rest`. */
static void scatter_block(struct spin_blocks *rest, uint64_t offset, uint64_t block)
{
	const uint32_t length = (uint32_t)MIN(block - rest->skip, rest->length);

	if (allow(rest->skip < block))
		spin_call_copy_out(NULL, SPIN_RECEIVE, offset + rest->skip, rest->from, length);
	rest->from += length;
	rest->length -= length;
	rest->skip = 0;
}

int spin_call_scatter(struct xdp_md *frame SPIN_UNUSED, uint32_t region)
{
	struct spin_blocks rest = arguments.blocks;

	assert_true(region == SPIN_RECEIVE && rest.length > 0);
	for (; rest.length > 0 && !tally.violated; rest.offset += (uint64_t)rest.stride)
		scatter_block(&rest, rest.offset, rest.block);
	tally.moves++;
	return tally.violated ? SPIN_VIOLATION : SPIN_SUCCESS;
}

int spin_call_scatter_list(struct xdp_md *frame SPIN_UNUSED, uint32_t region)
{
	const struct spin_list *list = &arguments.list;
	const uint32_t entry = list->block ? sizeof(int64_t) : sizeof(struct spin_piece);
	struct spin_blocks rest = { .skip = list->skip,
				    .from = list->from,
				    .length = list->length };

	assert_true(region == SPIN_RECEIVE && list->table_region == SPIN_ARGUMENT);
	for (uint64_t at = list->table; rest.length > 0 && allow(at % 8 == 0); at += entry) {
		struct spin_piece piece = { .length = list->block };

		read_layout(at, &piece, entry);
		scatter_block(&rest, list->offset + (uint64_t)piece.offset, piece.length);
	}
	tally.moves++;
	return tally.violated ? SPIN_VIOLATION : SPIN_SUCCESS;
}

static int handle(const uint8_t *bytes, uint64_t offset, uint64_t length)
{
	const struct spin_context ctx = { .arguments = &arguments };
	const struct spin_payload payload = { .offset = offset, .length = (uint32_t)length };

	segment = bytes;
	tally = (struct tally){};

	const int verdict = spin_payload_handler(&ctx, &payload);

	return tally.violated ? SPIN_VIOLATION : verdict;
}

/* ---- Tests ---- */

static uint64_t pick(uint64_t low, uint64_t high)
{
	return low + (uint64_t)lrand48() % (high - low + 1);
}

/* In segments of random lengths, last first. */
static void deliver(const struct answer *answer, uint64_t length)
{
	for (uint64_t left = length, part; left > 0; left -= part) {
		const uint64_t longest = pick(0, 1) ? 30 : SPIN_MAX_SEGMENT;

		part = pick(1, MIN(left, longest));
		if (handle(answer->packed + left - part, left - part, part) != SPIN_SUCCESS)
			fail_msg("a segment failed: %.900s", answer->text);
	}
}

static uint64_t count_blocks(const struct answer *answer)
{
	uint64_t blocks = 0;

	for (int64_t i = 0; i < answer->head.size; i++)
		blocks += i == 0 || answer->places[i] != answer->places[i - 1] + 1;
	return blocks;
}

static void receive_as_mpi(const struct answer *answer, void *overlapping)
{
	const struct answer_head *head = &answer->head;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	AUTO_FREE uint8_t *buffer = memset(malloc(head->room + 1), ANSWER_GAP, head->room);
	const uint64_t length = pick(0, 3) ? head->length : pick(0, head->length);

	if (head->count > 0)
		assert_int_equal(spinet_datatype_blocks(answer->type), count_blocks(answer));
	assert_int_equal(spinet_datatype_commit(NULL, answer->type, head->origin, &committed), 0);
	if (head->length > 0) {
		assert_int_equal(spinet_datatype_check(answer->type, head->origin - 1, head->count),
				 -ERANGE);
		assert_int_equal(spinet_receive_typed(NULL, buffer, head->room - 1, head->count,
						      committed, NULL),
				 -ERANGE);
	}
	if (spinet_receive_typed(NULL, buffer, head->room, head->count, committed, NULL) !=
	    (head->overlaps ? -EINVAL : 1))
		fail_msg("wrong verdict on %lu of %.900s", head->count, answer->text);
	*(uint32_t *)overlapping += head->overlaps;
	if (head->overlaps)
		return;
	assert_int_equal(posted.longest ? posted.longest : posted_size, head->length);
	deliver(answer, length);
	assert_unpacked_as_mpi(answer, buffer, length);
}

static void random_types_agree_with_mpi(void **state SPIN_UNUSED)
{
	uint32_t overlapping = 0;

	assert_int_equal(oracle_ask("small", 12000, receive_as_mpi, &overlapping), 12000);
	assert_int_equal(oracle_ask("large", 500, receive_as_mpi, &overlapping), 500);
	assert_in_range(overlapping, 1000, 6000);
}

static void chosen_shapes_agree_with_mpi(void **state SPIN_UNUSED)
{
	uint32_t overlapping = 0;

	assert_int_equal(oracle_ask("applications", 99, receive_as_mpi, &overlapping), 10);
	assert_in_range(oracle_ask("hard", 99, receive_as_mpi, &overlapping), 50, 98);
	assert_int_equal(overlapping, 0);
}

static void scribble_on(const struct answer *answer, void *failures)
{
	const struct answer_head *head = &answer->head;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	AUTO_FREE uint8_t *buffer = malloc(head->room);

	assert_int_equal(spinet_datatype_commit(NULL, answer->type, head->origin, &committed), 0);
	if (spinet_receive_typed(NULL, buffer, head->room, head->count, committed, NULL) < 0)
		return;
	for (int round = 0; round < 40 && posted.argument; round++) {
		const uint64_t words = posted.argument_length / sizeof(uint32_t);
		const uint64_t offset = pick(0, head->length - SEGMENT);
		const uint64_t values[] = { 0, pick(1, 4), 8 * pick(0, words / 2), -pick(1, 99) };

		((uint32_t *)posted.argument)[pick(1, round % 2 ? words - 1 : MIN(words - 1, 40))] =
			(uint32_t)values[pick(0, ARRAY_SIZE(values) - 1)];
		*(uint32_t *)failures +=
			handle(answer->packed + offset, offset, SEGMENT) != SPIN_SUCCESS;
		assert_true(tally.moves <= SEGMENT);
	}
}

static void a_scribbled_layout_ends(void **state SPIN_UNUSED)
{
	uint32_t failures = 0;

	oracle_ask("large", 300, scribble_on, &failures);
	assert_true(failures > 1000);
}

static void a_layout_that_leads_to_itself_fails(void **state SPIN_UNUSED)
{
	struct spinet_layout layout = {
		.version = SPINET_LAYOUT_VERSION,
		.root = { .kind = SPINET_LAYOUT_STRIDED, .size = 8, .unit = 8 },
	};
	uint8_t buffer[8];

	spinet_receive(NULL, buffer, sizeof(buffer),
		       &(struct spinet_receive_options){ .argument = &layout,
							 .argument_length = sizeof(layout) });
	assert_int_equal(handle((const uint8_t *)"abcdefgh", 0, 8), SPIN_SUCCESS);
	layout.version++;
	assert_int_equal(handle((const uint8_t *)"abcdefgh", 0, 8), SPIN_FAIL);
	layout.version--;
	layout.root.child = offsetof(struct spinet_layout, root);
	assert_int_equal(handle((const uint8_t *)"abcdefgh", 0, 8), SPIN_FAIL);
	assert_int_equal(tally.moves, 0);
}

static void a_segment_takes_few_calls(void **state SPIN_UNUSED)
{
	static const struct {
		const char *text;
		uint64_t count;
		uint32_t reads, moves;
	} cases[] = {
		{ "vector(1024, 1, 2, double)", 1, 1, 1 },
		{ "resized(double, 0, 24)", 1000, 1, 1 },
		{ "hvector(8, 1, 4096, vector(128, 1, 3, double))", 1, 2, 2 },
		{ "hvector(500, 1, 100, vector(3, 1, 2, double))", 1, 2, 1 },
		{ "struct([1, 1], [0, 8], [int, double])", 1000, 1, 1 },
		{ "struct([1, 37], [0, 8], [char, byte])", 1000, 3, 1 },
	};
	static uint8_t buffer[1 << 20], message[SEGMENT];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
		AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;

		assert_int_equal(spinet_datatype_parse(cases[i].text, &type), 0);
		assert_int_equal(spinet_datatype_commit(NULL, type, 0, &committed), 0);
		spinet_receive_typed(NULL, buffer, sizeof(buffer), cases[i].count, committed, NULL);
		assert_int_equal(handle(message, SEGMENT, SEGMENT), SPIN_SUCCESS);
		if (tally.reads > cases[i].reads || tally.moves > cases[i].moves)
			fail_msg("%s: %u reads, %u moves", cases[i].text, tally.reads, tally.moves);
	}
}

static void options_pass_through(void **state SPIN_UNUSED)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	AUTO(spinet_datatype_release) struct spinet_committed_type *committed = NULL;
	SPINET_OPTIONS(spinet_receive_options, how, .tag = 7, .counter = 3, .shortest = 4);
	uint8_t buffer[32];

	assert_int_equal(spinet_datatype_parse("resized(int, 0, 2)", &type), 0);
	assert_int_equal(spinet_datatype_commit(NULL, type, 8, &committed), 0);
	assert_int_equal(spinet_receive_typed(NULL, buffer, 32, 1, committed, &how), 1);
	assert_true(posted.tag == 7 && posted.counter == 3 && posted.shortest == 4);
	assert_true(!posted.function && posted_buffer == buffer + 8 && posted_size == 4);
	/* One element is sound, and two overlap. */
	assert_int_equal(spinet_receive_typed(NULL, buffer, 32, 2, committed, &how), -EINVAL);
	assert_int_equal(spinet_receive_typed(NULL, buffer, 32, UINT64_MAX, committed, &how),
			 -ERANGE);
	how.stream = true;
	assert_int_equal(spinet_receive_typed(NULL, buffer, 32, 1, committed, &how), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_types_agree_with_mpi),
		cmocka_unit_test(chosen_shapes_agree_with_mpi),
		cmocka_unit_test(a_scribbled_layout_ends),
		cmocka_unit_test(a_layout_that_leads_to_itself_fails),
		cmocka_unit_test(a_segment_takes_few_calls),
		cmocka_unit_test(options_pass_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
