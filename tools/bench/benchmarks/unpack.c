/* A message that lands in blocks, each followed by a gap of its own size. */
#include <limits.h>
#include <sys/uio.h>

#include "bench/content.h"
#include "bench/pair.h"
#include "bench/row.h"
#include "bench/xdp/ceiling.h"

#define LENGTH (4 * MIB)
#define SPAN   (2 * LENGTH)

/* Small enough to stay in the cache between the kernel's copy and the loop's. */
#define STAGE_BYTES (128 * KIB)

/* Below this, the kernel's cost for each element of a vector is far above a second copy's. */
#define LEAST_READV_BLOCK 256

enum method {
	METHOD_LOOP,
	METHOD_READV,
};

typedef void block_loop(uint8_t *restrict to, const uint8_t *restrict from, uint64_t blocks);

struct shape {
	block_loop *loop;
	uint32_t block;
	bool in_quick;
};

/* A constant size lets the compiler turn each copy into a few wide moves. */
#define DEFINE_LOOP(bytes)                                                           \
	static void loop_##bytes(uint8_t *restrict to, const uint8_t *restrict from, \
				 uint64_t blocks)                                    \
	{                                                                            \
		for (uint64_t i = 0; i < blocks; i++)                                \
			memcpy(to + 2 * i * (bytes), from + i * (bytes), (bytes));   \
	}

DEFINE_LOOP(8)
DEFINE_LOOP(16)
DEFINE_LOOP(32)
DEFINE_LOOP(64)
DEFINE_LOOP(128)
DEFINE_LOOP(256)
DEFINE_LOOP(512)
DEFINE_LOOP(1024)
DEFINE_LOOP(2048)

static const struct shape shapes[] = {
	{ loop_8, 8, true },	  { loop_16, 16, false },     { loop_32, 32, false },
	{ loop_64, 64, false },	  { loop_128, 128, true },    { loop_256, 256, false },
	{ loop_512, 512, false }, { loop_1024, 1024, false }, { loop_2048, 2048, true },
};

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)
DEFINE_CLEANUP(struct spinet_committed_type *, spinet_datatype_release)

/* Unpacks whatever has come while the rest is still on its way. */
static int read_and_loop(int fd, const struct shape *shape, uint8_t *target)
{
	static _Alignas(64) uint8_t stage[STAGE_BYTES];
	uint64_t held = 0;

	for (uint64_t placed = 0; placed < LENGTH;) {
		const int64_t taken = tcp_receive_some(fd, stage + held, sizeof(stage) - held);
		uint64_t whole;

		if (taken < 0)
			return -1;
		held += (uint64_t)taken;
		whole = held - held % shape->block;
		shape->loop(target + 2 * placed, stage, whole / shape->block);
		placed += whole;
		held -= whole;
		memmove(stage, stage + whole, held);
	}
	return 0;
}

/* Has the kernel put each block in its place, which saves the second copy. */
static int read_in_place(int fd, uint64_t block, uint8_t *target)
{
	struct iovec places[IOV_MAX];

	for (uint64_t done = 0; done < LENGTH;) {
		uint64_t skip = done % block;
		int count = 0;
		int64_t taken;

		for (uint64_t at = done - skip; at < LENGTH && count < IOV_MAX; at += block) {
			places[count++] = (struct iovec){ target + 2 * at + skip, block - skip };
			skip = 0;
		}
		taken = tcp_check_received(TEMP_FAILURE_RETRY(readv(fd, places, count)));
		if (taken < 0)
			return -1;
		done += (uint64_t)taken;
	}
	return 0;
}

static int read_blocks(const struct pair *pair, const struct contender *contender, int fd)
{
	const struct shape *shape = pair->read_argument;

	if (contender->method == METHOD_READV)
		return read_in_place(fd, shape->block, pair->tcp_target);
	return read_and_loop(fd, shape, pair->tcp_target);
}

/* Byte by byte from the buffer's side, so that it shares nothing with what it checks. */
static void expect(uint8_t *expected, const uint8_t *message, uint32_t block)
{
	for (uint32_t at = 0; at < SPAN; at++)
		expected[at] = at / block % 2 ? 0 : message[at / block / 2 * block + at % block];
}

static int commit(struct application *receiver, uint32_t block,
		  struct spinet_committed_type **committed)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *byte = NULL;
	AUTO(spinet_datatype_free) struct spinet_datatype *vector = NULL;

	if (spinet_datatype_basic("byte", &byte) < 0 ||
	    spinet_datatype_vector(LENGTH / block, block, 2 * (int64_t)block, byte, &vector) < 0 ||
	    spinet_datatype_commit(receiver->endpoint, vector, 0, committed) < 0)
		return application_check(receiver, -1, "make a datatype");
	return 0;
}

static int run_shape(const struct bench *bench, struct pair *pair, const struct shape *shape)
{
	AUTO(spinet_datatype_release) struct spinet_committed_type *type = NULL;
	SCOPED(contest_free) struct contest contest = {};
	char title[48];
	const struct row row = {
		.title = title,
		.unit = "Gb/s",
		.higher_is_better = true,
		.series = PAIR_RATE,
		.floors = { { STATISTIC_MEDIAN, TCP_PEER, 1 } },
	};

	snprintf(title, sizeof(title), "4 MiB, blocks of %u B", shape->block);
	if (commit(&pair->receiver, shape->block, &type) < 0)
		return -1;
	pair->type = type;
	pair->read_argument = shape;

	pair_add_spinet(&contest, pair);
	pair_add_tcp(&contest, pair, METHOD_LOOP, ", unpack loop");
	if (shape->block >= LEAST_READV_BLOCK)
		pair_add_tcp(&contest, pair, METHOD_READV, ", readv");
	if (ceiling_add(&contest, bench, PAIR_RATE, (struct errand){ ERRAND_GBPS, 1, LENGTH }) < 0)
		return -1;
	return contest_run(&contest, bench, pair) < 0 ? -1 : row_report(bench, &row, &contest);
}

static int run(const struct bench *bench)
{
	AUTO_FREE uint8_t *expected = content_alloc(SPAN);
	SCOPED(pair_close)
	struct pair pair = {
		.length = LENGTH,
		.span = SPAN,
		.warm_ups = 2,
		.repeats = bench->quick ? 2 : 4,
	};

	if (!expected || pair_open(&pair, bench) < 0)
		return -1;
	pair.expected = expected;
	pair.read = read_blocks;
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		if (bench->quick && !shapes[i].in_quick)
			continue;
		expect(expected, pair.tcp_source, shapes[i].block);
		if (run_shape(bench, &pair, &shapes[i]) < 0)
			return -1;
	}
	return 0;
}

const struct benchmark unpack_benchmark = { "unpack", run };
