/* Typed receives and handlers/unpack.c, on a mock runtime, against MPI's type maps written out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <spinet/handler.h>
#include <string.h>

#include "datatype/type.h"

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

#define MOST_BYTES  65536
#define BUFFER_SIZE (1 << 20)
#define GAP	    0xee

/* ---- The endpoint and the runtime ---- */

static struct spin_arguments arguments;
static struct spinet_receive_options posted;
static uint64_t posted_size;
static uint8_t buffer[BUFFER_SIZE];
static uint8_t message[MOST_BYTES];
static const uint8_t *segment;
static uint32_t scatters;

void *spinet_alloc(struct spinet_endpoint *endpoint SPIN_UNUSED, uint64_t size)
{
	return malloc(size);
}

void spinet_free(struct spinet_endpoint *endpoint SPIN_UNUSED, void *memory)
{
	free(memory);
}

spinet_operation spinet_receive(struct spinet_endpoint *endpoint SPIN_UNUSED,
				void *buffer SPIN_UNUSED, uint64_t size,
				const struct spinet_receive_options *options)
{
	posted = *options;
	posted_size = size;
	return 1;
}

uint64_t spin_call_region_size(struct xdp_md *frame SPIN_UNUSED, uint32_t region)
{
	return region == SPIN_ARGUMENT ? posted.argument_length : posted_size;
}

int spin_call_read(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
		   uint32_t size)
{
	assert_int_equal(region, SPIN_ARGUMENT);
	assert_true(offset + size <= posted.argument_length);
	memcpy(arguments.object_bytes, (const char *)posted.argument + offset, size);
	return SPIN_SUCCESS;
}

int spin_call_copy_out(struct xdp_md *frame SPIN_UNUSED, uint32_t region, uint64_t offset,
		       uint32_t from, uint32_t length)
{
	assert_int_equal(region, SPIN_RECEIVE);
	assert_true(offset < posted_size && length <= posted_size - offset);
	memcpy(buffer + offset, segment + from, length);
	return SPIN_SUCCESS;
}

int spin_call_scatter(struct xdp_md *frame, uint32_t region)
{
	const struct spin_blocks *blocks = &arguments.blocks;

	assert_true(blocks->skip < blocks->block && blocks->length > 0);
	for (uint32_t i = 0; i < blocks->length; i++) {
		const uint64_t at = blocks->skip + i;

		spin_call_copy_out(frame, region,
				   blocks->offset + at / blocks->block * (uint64_t)blocks->stride +
					   at % blocks->block,
				   blocks->from + i, 1);
	}
	scatters++;
	return SPIN_SUCCESS;
}

static int handle(uint64_t offset, uint64_t length)
{
	const struct spin_context ctx = { .arguments = &arguments };
	const struct spin_payload payload = { .offset = offset, .length = (uint32_t)length };

	segment = message + offset;
	return spin_payload_handler(&ctx, &payload);
}

/* ---- The reference: a displacement for every byte ---- */

static struct {
	char text[1024];
	int64_t places[MOST_BYTES];
	int64_t size, alignment, low, high;
} map;

static int64_t map_extent(void)
{
	int64_t extent = map.high - map.low;

	while (extent % map.alignment)
		extent++;
	return extent;
}

static void map_basic(const char *name, int64_t size)
{
	snprintf(map.text, sizeof(map.text), "%s", name);
	map.size = map.alignment = map.high = size;
	map.low = 0;
	for (int64_t i = 0; i < size; i++)
		map.places[i] = i;
}

/* `opening` is the constructor's text before its element. */
static void map_wrap(const char *opening, int64_t count, int64_t length, int64_t stride)
{
	const int64_t extent = map_extent(), old_size = map.size;
	AUTO_FREE char *inner = strdup(map.text);

	snprintf(map.text, sizeof(map.text), "%s%s)", opening, inner);
	map.size = map.low = map.high = 0;
	for (int64_t copy = 0; copy < count * length; copy++) {
		for (int64_t i = 0; i < old_size; i++) {
			const int64_t place =
				map.places[i] + copy / length * stride + copy % length * extent;

			map.places[map.size++] = place;
			map.low = place < map.low ? place : map.low;
			map.high = place >= map.high ? place + 1 : map.high;
		}
	}
}

static long pick(long low, long high)
{
	return low + lrand48() % (high - low + 1);
}

static void map_random_wrap(void)
{
	const long count = pick(0, 50) ? pick(1, 4) : 0;
	const long length = pick(0, 50) ? pick(1, 2) : 0;
	const long extent = map_extent();
	const long elements = pick(-4, 4), bytes = pick(-3 * extent, 3 * extent);
	char opening[64];

	switch (pick(0, 3)) {
	case 0:
		snprintf(opening, sizeof(opening), "contiguous(%ld,", count);
		map_wrap(opening, count, 1, extent);
		break;
	case 1:
		snprintf(opening, sizeof(opening), "vector(%ld,%ld,%ld,", count, length, elements);
		map_wrap(opening, count, length, elements * extent);
		break;
	default:
		snprintf(opening, sizeof(opening), "hvector(%ld,%ld,%ld,", count, length, bytes);
		map_wrap(opening, count, length, bytes);
	}
}

/* Fills the message, and `expected` from it. Returns false if the type overlaps itself. */
static bool map_unpack(uint8_t *expected, int64_t origin)
{
	memset(expected, GAP, (size_t)(origin + map.high));
	for (int64_t i = 0; i < map.size; i++) {
		uint8_t *place = &expected[origin + map.places[i]];

		if (*place != GAP)
			return false;
		*place = message[i] = (uint8_t)pick(0, GAP - 1);
	}
	return true;
}

/* ---- Tests ---- */

/* Receives with the map's type, in segments of random lengths, last first. False: it overlaps. */
static bool agrees_with_map(void)
{
	static uint8_t expected[BUFFER_SIZE];
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	const int64_t origin = pick(0, 3) - map.low;
	const uint64_t end = (uint64_t)(origin + map.high);
	const bool legal = map_unpack(expected, origin);
	struct spinet_committed_type *committed;

	assert_int_equal(spinet_datatype_parse(map.text, &type), 0);
	assert_int_equal(spinet_datatype_size(type), map.size);
	assert_int_equal(spinet_datatype_lower_bound(type), map.low);
	assert_int_equal(spinet_datatype_extent(type), map_extent());
	if (spinet_datatype_commit(NULL, type, (uint64_t)origin, &committed) !=
	    (legal ? 0 : -EINVAL))
		fail_msg("wrong verdict on %s", map.text);
	if (!legal)
		return false;

	if (map.size > 0)
		assert_int_equal(spinet_receive_typed(NULL, buffer, end - 1, committed, NULL),
				 -ERANGE);
	assert_int_equal(spinet_receive_typed(NULL, buffer, end, committed, NULL), 1);
	assert_int_equal(posted.shortest, map.size);
	assert_int_equal(posted.longest ? posted.longest : posted_size, map.size);
	memset(buffer, GAP, end);
	for (long left = map.size, length; left > 0; left -= length) {
		length = pick(1, left < 300 ? left : 300);
		assert_int_equal(handle((uint64_t)(left - length), (uint64_t)length), SPIN_SUCCESS);
	}
	if (memcmp(buffer, expected, end) != 0)
		fail_msg("wrong bytes for %s", map.text);
	spinet_datatype_release(committed);
	return true;
}

static void random_types_agree_with_their_maps(void **state SPIN_UNUSED)
{
	static const char *const basics[] = { "byte", "int16_t", "float", "double" };
	uint32_t legal = 0, overlapping = 0;

	srand48(1);
	for (int round = 0; round < 20000; round++) {
		const long basic = pick(0, 3);

		map_basic(basics[basic], 1 << basic);
		for (long left = pick(1, 6); left > 0 && map.size < 1024 && map_extent() < 16384;
		     left--)
			map_random_wrap();
		*(agrees_with_map() ? &legal : &overlapping) += 1;
	}
	assert_true(legal > 5000 && overlapping > 2000);
}

static void sixteen_levels_are_placed(void **state SPIN_UNUSED)
{
	map_basic("byte", 1);
	for (int level = 0; level < SPINET_LAYOUT_LEVELS; level++) {
		const long stride = (map_extent() + 1) * (level % 2 ? -1 : 1);
		char opening[64];

		snprintf(opening, sizeof(opening), "hvector(2,1,%ld,", stride);
		map_wrap(opening, 2, 1, stride);
	}
	assert_true(agrees_with_map());
}

static void post_layout(const char *text, struct spinet_layout *layout)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;

	assert_int_equal(spinet_datatype_parse(text, &type), 0);
	datatype_write_layout(type, 0, layout);
	posted.argument = layout;
	posted.argument_length = sizeof(*layout);
	posted_size = BUFFER_SIZE;
	scatters = 0;
}

static void a_row_takes_one_call(void **state SPIN_UNUSED)
{
	static struct spinet_layout layout;

	post_layout("vector(1024, 1, 2, double)", &layout);
	handle(1440, 1440);
	assert_int_equal(scatters, 1);
	post_layout("hvector(8, 1, 4096, vector(128, 1, 3, double))", &layout);
	handle(1440, 1440);
	assert_int_equal(scatters, 2);
}

static void a_broken_layout_fails_the_message(void **state SPIN_UNUSED)
{
	static struct spinet_layout layout;

	post_layout("vector(4, 1, 2, double)", &layout);
	assert_int_equal(handle(0, 33), SPIN_FAIL);
	layout.head.version++;
	assert_int_equal(handle(0, 32), SPIN_FAIL);
	layout.head.version--;
	layout.head.block = 0;
	assert_int_equal(handle(0, 32), SPIN_FAIL);
	assert_int_equal(scatters, 0);
}

static void no_layout_is_a_plain_deposit(void **state SPIN_UNUSED)
{
	posted.argument_length = 0;
	posted_size = 9;
	memcpy(message, "abcdefgh", 9);
	memcpy(buffer, "........", 9);
	assert_int_equal(handle(2, 3), SPIN_SUCCESS);
	assert_string_equal(buffer, "..cde...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_types_agree_with_their_maps),
		cmocka_unit_test(sixteen_levels_are_placed),
		cmocka_unit_test(a_row_takes_one_call),
		cmocka_unit_test(a_broken_layout_fails_the_message),
		cmocka_unit_test(no_layout_is_a_plain_deposit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
