/* Receives that keep only the beginning of a message. */
#include <sys/param.h>

#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define CANARY (2 * SEGMENT)

static const uint64_t sizes[] = {
	0, 1, 7, SEGMENT - 1, SEGMENT, SEGMENT + 1, 2 * SEGMENT, 64 * SEGMENT, 65 * SEGMENT + 3,
};

struct totals {
	uint64_t kept;
	uint64_t cut;
};

enum order {
	RECEIVE_FIRST,
	MESSAGE_FIRST,
};

/* Either the buffer's size or `longest` is the limit. */
static void assert_cut(const struct couple *couple, const char *function, uint64_t length,
		       uint64_t limit, enum order order)
{
	const bool by_size = !limit || length % 2;
	const uint64_t kept = MIN(length, limit);
	struct app *sink = couple->receiver;
	uint8_t *bytes = app_buffer(sink, CANARY + limit + CANARY);
	struct posted posted = { .bytes = bytes + CANARY };
	spinet_operation send = order == MESSAGE_FIRST ? send_tagged(couple, length, limit) : 0;
	struct spinet_event event;

	if (send)
		assert_int_equal(spinet_probe(sink->endpoint, RECEIVE_OPTIONS(.tag = limit), &event,
					      PATIENCE_NS),
				 1);
	posted.operation =
		spinet_receive(sink->endpoint, posted.bytes, by_size ? limit : limit + CANARY,
			       RECEIVE_OPTIONS(.tag = limit, .longest = by_size ? 0 : limit,
					       .function = function, .truncate = true));
	assert_succeeds(posted.operation);
	await_delivered(couple->sender, send ? send : send_tagged(couple, length, limit),
			SPINET_OK);
	event = await_received(sink, posted, SPINET_OK);
	assert_int_equal(event.length, length);
	assert_int_equal(event.value, length - kept);
	assert_filled(bytes, CANARY, UNTOUCHED);
	assert_pattern(posted.bytes, kept, limit);
	assert_filled(posted.bytes + kept, limit - kept + CANARY, UNTOUCHED);
	spinet_free(sink->endpoint, bytes);
}

static struct totals assert_every_cut(const struct couple *couple, const char *function)
{
	const size_t count = ARRAY_SIZE(sizes);
	struct totals totals = {};

	for (size_t i = 0; i < 2 * count * count; i++) {
		const uint64_t length = sizes[i % count];
		const uint64_t limit = sizes[i / count % count];

		assert_cut(couple, function, length, limit, i / count / count);
		totals.kept += MIN(length, limit);
		totals.cut += length - MIN(length, limit);
	}
	return totals;
}

static void assert_clerk_saw(const char *name, struct totals totals)
{
	assert_int_equal(state_number(1, name, "bytes"), totals.kept);
	assert_int_equal(state_number(1, name, "dropped"), totals.cut);
}

TEST(test_every_boundary_under_faults)
{
	bed_rough_pair();

	const struct couple couple = couple_open();

	assert_every_cut(&couple, NULL);
	assert_faults_happened();
	await_empty_tables(1);
}

TEST(test_the_function_that_places_the_bytes_sees_only_those_kept)
{
	bed_pair();

	const struct couple couple = couple_open();

	spinet_ok(1, "attach", "own", fixture("clerk"), "--receives");
	assert_clerk_saw("own", assert_every_cut(&couple, "own"));
	spinet_ok(1, "attach", "first", fixture("clerk"), "--endpoint", "sink");
	assert_clerk_saw("first", assert_every_cut(&couple, NULL));

	/* Before a receive's function, it sees them all. */
	const uint64_t before = state_number(1, "first", "bytes");
	const struct totals totals = assert_every_cut(&couple, "own");

	assert_int_equal(state_number(1, "first", "bytes") - before, totals.kept + totals.cut);
}

TEST(test_a_host_that_truncates_a_broadcast_passes_all_of_it_on)
{
	enum {
		HOSTS = 4,
		LENGTH = 100 * KIB
	};
	spinet_peer peers[HOSTS];
	struct posted posted[HOSTS];
	struct app *sinks[HOSTS];

	bed_switch(HOSTS + 1);

	struct app *source = app_open(HOSTS, "source");
	const uint8_t *data = app_pattern(source, LENGTH, 0);

	for (uint32_t i = 0; i < HOSTS; i++) {
		sinks[i] = app_open(i, "sink");
		peers[i] = app_connect(source, i, "sink");
	}
	for (uint32_t whole = 0; whole < HOSTS; whole++) {
		for (uint32_t i = 0; i < HOSTS; i++)
			posted[i] = post_with(sinks[i], LENGTH,
					      RECEIVE_OPTIONS(.longest = i == whole ? LENGTH : 10,
							      .truncate = true));
		await_delivered(
			source,
			spinet_broadcast(source->endpoint, peers, HOSTS, data, LENGTH, NULL, NULL),
			SPINET_OK);
		for (uint32_t i = 0; i < HOSTS; i++) {
			const uint64_t kept = i == whole ? LENGTH : 10;

			assert_int_equal(await_received(sinks[i], posted[i], SPINET_OK).value,
					 LENGTH - kept);
			assert_pattern(posted[i].bytes, kept, 0);
			assert_filled(posted[i].bytes + kept, LENGTH - kept, UNTOUCHED);
		}
	}
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_boundary_under_faults),
		BED_TEST(test_the_function_that_places_the_bytes_sees_only_those_kept),
		BED_TEST(test_a_host_that_truncates_a_broadcast_passes_all_of_it_on),
	};

	bed_begin("truncation", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
