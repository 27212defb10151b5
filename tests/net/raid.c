/* Arrays through the library: their parity, and what every kind of failure leaves. */
#include <signal.h>

#include <spinet/hold.h>

#include "raid/client.h"
#include "support/app.h"
#include "support/files.h"
#include "support/parity.h"
#include "support/pattern.h"

#define RIVALS	     3U
#define RIVAL_WRITES 30U

static struct array *array;

static uint64_t stripes(uint32_t count, uint32_t columns)
{
	return (uint64_t)count * columns * CHUNK_BYTES;
}

static void assert_refuses(struct spinet_raid *raid, int error)
{
	uint8_t byte = 0;

	assert_int_equal(spinet_raid_read(raid, 0, &byte, 1), error);
	assert_int_equal(spinet_raid_write(raid, 0, &byte, 1), error);
	assert_int_equal(spinet_raid_rebuild(raid, NULL, 0, NULL), error);
}

/* Its members are n1 and on. It loses all that it can, and one spare is a host that it never had.
 */
static void live_a_life(enum spinet_raid_level level, uint32_t members, uint32_t columns)
{
	array = array_create(level, stripes(20, columns), HOST_RANGE(1, members));
	assert_array_reads(array, array->raid);
	array_write(array, 0, array->bytes, level);
	array_write_randomly(array, 40, level);
	assert_members_equal_isal(array);
	for (uint32_t host = 1; host <= members - columns; host++) {
		member_lose(host);
		assert_array_reads(array, array->raid);
		array_write_randomly(array, 25, 100 * host);
		assert_array_state(array->raid, "state", "degraded");
	}
	assert_int_equal(array_rebuild(array, HOST_RANGE(0, members - columns) & ~2U),
			 members - columns);
	assert_array_state(array->raid, "state", "healthy");
	assert_members_equal_isal(array);
	for (uint32_t i = 0; i <= members - columns; i++)
		member_lose(array->hosts[i]);
	assert_refuses(array->raid, -EIO);
	assert_array_state(array->raid, "state", "failed");
}

static void equal_isal_through_losses_and_rebuilds(void)
{
	live_a_life(SPINET_RAID_5, 3, 2);
	live_a_life(SPINET_RAID_6, 5, 3);
	live_a_life(SPINET_RAID_MIRROR, 3, 1);
}

/* ---- The write hole ---- */

static void write_first_chunk(void)
{
	static uint8_t bytes[CHUNK_BYTES];

	pattern_fill(bytes, CHUNK_BYTES, 77);
	assert_succeeds(
		spinet_raid_read(array->raid = array_open(0, false), 0, &(uint8_t){ 0 }, 1));
	raise(SIGSTOP);
	spinet_raid_write(array->raid, 0, bytes, CHUNK_BYTES);
}

static bool has_changed(uint32_t position, const uint8_t *before)
{
	static uint8_t chunk[CHUNK_BYTES];

	member_read(array, 0, position, chunk);
	return memcmp(chunk, before, CHUNK_BYTES) != 0;
}

/* A client dies when all of its lane but the last has the first chunk, and the last never gets it.
 */
static void tear_a_write(void)
{
	static uint8_t before[2][CHUNK_BYTES];
	const uint32_t last = array->shape.members - 1U;
	const uint32_t next_to_last = array->shape.level == SPINET_RAID_5 ? 0 : last - 1;

	array_write(array, 0, array->bytes, 1);
	member_read(array, 0, next_to_last, before[0]);
	member_read(array, 0, last, before[1]);

	struct command *writer = command_fork(0, write_first_chunk);

	assert_eventually(process_is_stopped(command_pid(writer)));
	host_set_cut(array->hosts[last], true);
	continue_process(command_pid(writer));
	pattern_fill(array->expected, CHUNK_BYTES, 77);
	assert_eventually(!has_changed(0, array->expected) && has_changed(next_to_last, before[0]));
	command_kill(writer, SIGKILL);
	/* n0's service aborts the write, so only the time after an answer of its own counts. */
	for (int i = 0; i < 2; i++) {
		json_decref(node_status(0));
		let_things_settle();
	}
	host_set_cut(array->hosts[last], false);
	await_nothing_in_flight(array->hosts[next_to_last]);
	assert_false(has_changed(last, before[1]));
}

static void leave_no_hole(void)
{
	array = array_create(SPINET_RAID_5, stripes(2, 2), HOST_RANGE(1, 3));
	tear_a_write();
	member_lose(array->hosts[1]);
	assert_array_reads(array, array->raid);

	/* The next writer finds the lane taken. */
	array_rebuild(array, 0);
	tear_a_write();
	array_write(array, 10, 100, 2);
	assert_members_equal_isal(array);

	/* P and Q disagree on a member that is gone too. */
	array = array_create(SPINET_RAID_6, stripes(2, 2), HOST_RANGE(1, 4));
	tear_a_write();
	member_lose(array->hosts[0]);
	member_lose(array->hosts[1]);
	assert_array_reads(array, array->raid);
}

/* ---- Clients that meet ---- */

static uint8_t rival;

static void overwrite_first_stripe(void)
{
	struct spinet_raid *raid = array_open(rival % RIVALS, false);
	static uint8_t bytes[2 * CHUNK_BYTES];

	for (uint32_t i = 0; i < RIVAL_WRITES; i++) {
		memset(bytes, (int)(rival * RIVAL_WRITES + i), sizeof(bytes));
		assert_succeeds(spinet_raid_write(raid, 0, bytes, sizeof(bytes)));
	}
}

/* Each chunk ends as some rival's last write left it. */
static void let_rivals_write(void)
{
	struct command *rivals[RIVALS];

	for (rival = 0; rival < RIVALS; rival++)
		rivals[rival] = command_fork(rival, overwrite_first_stripe);
	for (uint32_t i = 0; i < RIVALS; i++)
		command_expect(rivals[i], 0);
	assert_succeeds(spinet_raid_read(array->raid, 0, array->expected, 2 * CHUNK_BYTES));
	for (const uint8_t *chunk = array->expected; chunk < array->expected + 2 * CHUNK_BYTES;
	     chunk += CHUNK_BYTES) {
		assert_int_equal(chunk[0] % RIVAL_WRITES, RIVAL_WRITES - 1);
		assert_filled(chunk, CHUNK_BYTES, chunk[0]);
	}
}

static void share_a_stripe(void)
{
	array = array_create(SPINET_RAID_6, stripes(2, 2), HOST_RANGE(1, 4));
	let_rivals_write();
	assert_members_equal_isal(array);
	member_lose(array->hosts[0]);
	let_rivals_write();
	array_rebuild(array, 0);
	assert_members_equal_isal(array);
}

/* Its holder neither dies nor goes on, until another client has taken over. */
static void outlast_a_stalled_session(void)
{
	struct spinet_raid *stalled = array_open(1, false);
	const struct window window = { .rows = 1 };

	assert_succeeds(raid_lock(stalled));
	array_write(array, 0, 1000, 5);
	raid_store(stalled, &window, 0, 0);
	assert_int_equal(raid_finish(stalled), AGAIN);
	assert_int_equal(raid_unlock(stalled), AGAIN);
	assert_array_reads(array, stalled);
	spinet_raid_close(stalled);
}

static void damage(uint32_t stripe, uint32_t position)
{
	const struct window window = { .first = stripe, .rows = 1 };
	uint8_t *chunk = window_chunk(array->raid, &window, stripe, position);

	assert_succeeds(raid_lock(array->raid));
	member_read(array, stripe, position, chunk);
	chunk[CHUNK_BYTES - 1] ^= 4;
	raid_store(array->raid, &window, stripe, position);
	assert_succeeds(raid_finish(array->raid));
	assert_succeeds(raid_unlock(array->raid));
}

static void find_and_repair_damage(void)
{
	for (uint32_t position = 0; position < array->shape.members; position++) {
		const uint32_t host = array->hosts[spin_raid_member(&array->shape, 1, position)];

		damage(1, position);

		const char *found = command_expect(start_spinet(0, "raid", "scrub", ARRAY_NAME), 1);

		assert_contains(found, "1 differ, 0 repaired");
		assert_contains(found,
				word("131072  131072  %s", lab_host_address(host).ipv4_text));
		assert_contains(spinet_ok(0, "raid", "scrub", ARRAY_NAME, "--repair"),
				"1 repaired");
		assert_members_equal_isal(array);
	}
}

static bool stop_half_way(void *context, uint64_t done, uint64_t total)
{
	(void)context, (void)total;
	return done == 0;
}

static void resume_a_rebuild(void)
{
	SPINET_OPTIONS(spinet_raid_sweep_options, options, .progress = stop_half_way);
	ENTER_HOST(0);

	array = array_create(SPINET_RAID_5, stripes(24, 2), HOST_RANGE(1, 3));
	array_write(array, 0, array->bytes, 1);
	member_lose(2);
	assert_int_equal(spinet_raid_rebuild(array->raid, NULL, 0, &options), -ECANCELED);
	assert_array_state(array->raid, "members 1 state", "rebuilding");
	array_write_randomly(array, 40, 2);
	assert_array_reads(array, array->raid);
	assert_int_equal(array_rebuild(array, 0), 1);
	assert_members_equal_isal(array);
}

/* ---- What no client of ours would do ---- */

static void refuse_wrong_requests(void)
{
	struct spinet_raid *raid = array->raid;
	const uint64_t share = array->bytes / 2;
	const struct {
		struct spin_raid_request request;
		uint64_t length;
	} wrong[] = {
		{ { .operation = 0 }, 1 },
		{ { .operation = SPIN_RAID_OPEN + 1 }, 1 },
		{ { .operation = SPIN_RAID_WRITE }, 1 },
		{ { .operation = SPIN_RAID_STORE, .offset = share - 1 }, 2 },
		{ { .operation = SPIN_RAID_STORE, .offset = -SPIN_RAID_DATA_AT }, 8 },
		{ { .operation = SPIN_RAID_SETTLE, .length = 8, .column = 2 }, 8 },
		{ { .operation = SPIN_RAID_SETTLE, .length = 8, .column = 1 }, 8 },
		{ { .operation = SPIN_RAID_SETTLE, .length = 8, .offset = CHUNK - 4 }, 8 },
		{ { .operation = SPIN_RAID_SETTLE, .length = 8, .offset = share }, 8 },
		{ { .operation = SPIN_RAID_SETTLE, .length = 128, .expected = 1 }, 8 },
		{ { .operation = SPIN_RAID_SETTLE, .length = 128, .expected = 128 }, 8 },
	};

	assert_succeeds(raid_lock(raid));
	memset(raid->strips, 0xff, CHUNK);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		struct spin_raid_request request = wrong[i].request;
		uint32_t outcome;

		request.gate = frozen_gate(raid->ballot);
		raid_send(raid, 0, &request, 0, raid->strips, wrong[i].length, &outcome);
		assert_int_equal(raid_finish(raid), AGAIN);
		assert_int_equal(outcome, SPINET_REFUSED);
	}
	assert_succeeds(raid_unlock(raid));
	assert_array_is_consistent(array);
}

enum flaw {
	FLAW_CHECKSUM,
	FLAW_VERSION,
	FLAW_SHAPE,
	FLAW_NOBODY_PRESENT,
	FLAWS,
};

/* It looks newer than any other, and costs the array that one member. */
static void outlive_a_wrong_label(enum flaw flaw)
{
	struct spinet_raid *raid = array->raid;
	__typeof__(raid->mailboxes->install) *install = &raid->mailboxes[1].install;
	struct spin_raid_label *label = &install->label;

	assert_succeeds(raid_lock(raid));
	install->request = (struct spin_raid_request){ .operation = SPIN_RAID_INSTALL,
						       .gate = frozen_gate(raid->ballot) };
	*label = raid->label;
	label->shape.self = 1;
	label->shape.epoch = raid->ballot;
	label->shape.version += flaw == FLAW_VERSION;
	label->shape.level = flaw == FLAW_SHAPE ? SPINET_RAID_MIRROR : label->shape.level;
	label->shape.present &= flaw == FLAW_NOBODY_PRESENT ? 0 : UINT32_MAX;
	label->checksum = label_checksum(label) + (flaw == FLAW_CHECKSUM);
	raid_send(raid, 1, &install->request, 0, NULL, 0, NULL);
	assert_succeeds(raid_finish(raid));
	assert_array_state(raid, "members 1 state", "lost");
	if (flaw == FLAW_VERSION)
		command_fails(command_start(array->hosts[1],
					    WORDS("env", "-u", "SPINET_CLUSTER", bed.binary, "raid",
						  "status", ARRAY_NAME)),
			      "later release");
	array_write_randomly(array, 3, flaw);
	assert_int_equal(array_rebuild(array, 0), 1);
	assert_members_equal_isal(array);
}

static void outlive_wrong_peers(void)
{
	array = array_create(SPINET_RAID_5, stripes(3, 2), HOST_RANGE(1, 3));
	array_write(array, 0, array->bytes, 1);
	refuse_wrong_requests();
	for (enum flaw flaw = 0; flaw < FLAWS; flaw++)
		outlive_a_wrong_label(flaw);
}

/* n1 has the first chunk, and no way to n3, which has its parity. They have never connected. */
static void report_members_that_are_apart(void)
{
	const struct lab_address parity = lab_host_address(3);

	array = array_create(SPINET_RAID_5, stripes(1, 2), HOST_RANGE(1, 3));
	run_ok(1, "ip", "route", "add", "unreachable", parity.ipv4_text);
	assert_int_equal(spinet_raid_write(array->raid, 0, "x", 1), -ECOMM);
	assert_array_state(array->raid, "state", "healthy");
	run_ok(1, "ip", "route", "del", "unreachable", parity.ipv4_text);
	array_write(array, 0, 1, 1);
	assert_members_equal_isal(array);
}

/* ---- A member that was cut off ---- */

static void write_while_cut(uint32_t host)
{
	host_set_cut(host, true);
	write_text("byte", "x");
	array->expected[0] = 'x';
	spinet_ok(0, "raid", "write", ARRAY_NAME, "0", "byte");
	host_set_cut(host, false);
}

/* n1 has the first chunk, and a client that will not hear that it has been dropped. */
static void return_to_parity(void)
{
	array = array_create(SPINET_RAID_5, stripes(1, 2), HOST_RANGE(1, 3));
	array_write(array, 0, array->bytes, 1);

	struct spinet_raid *unaware = array_open(1, false);
	uint8_t byte = 0;

	assert_array_reads(array, unaware);
	write_while_cut(1);
	assert_succeeds(spinet_raid_read(unaware, 0, &byte, 1));
	assert_int_equal(byte, 'x');
	spinet_raid_close(unaware);

	/* A spare takes its place, and its memory is freed. */
	ENTER_HOST(0);

	assert_int_equal(array_rebuild(array, HOST_RANGE(0, 0)), 1);
	assert_int_equal(spinet_unhold(address_of(1, "raid." ARRAY_NAME)), -ENOENT);
	assert_members_equal_isal(array);
}

static void return_to_a_mirror(void)
{
	array = array_create(SPINET_RAID_MIRROR, CHUNK_BYTES, HOST_RANGE(1, 2));
	array_write(array, 0, CHUNK_BYTES, 1);

	/* These read from n2, the end of the chain, and will not hear that it has been dropped. */
	struct spinet_raid *early = array_open(2, false);
	struct spinet_raid *late = array_open(2, false);
	struct spinet_raid *forced = array_open(2, true);
	uint8_t byte = 0;

	assert_array_reads(array, early);
	assert_array_reads(array, late);
	assert_array_reads(array, forced);
	write_while_cut(2);
	assert_array_reads(array, early);
	assert_array_state(early, "members 1 state", "failed");

	/* Now it is all that is left. First the witness knows better, and then nobody does. */
	member_lose(1);
	assert_refuses(array->raid, -EIO);
	{
		ENTER_HOST(0);
		assert_succeeds(spinet_unhold(address_of(0, "raid-w." ARRAY_NAME)));
	}
	assert_refuses(late, -ENOLINK);
	assert_array_state(late, "state", "unsure");
	spinet_fails(2, "use --force", "raid", "read", ARRAY_NAME, "0", "1");
	assert_succeeds(spinet_raid_read(forced, 0, &byte, 1));
	assert_int_equal(byte, pattern_byte(1, 0));
	spinet_raid_close(early);
	spinet_raid_close(late);
	spinet_raid_close(forced);
}

TEST(test_arrays_through_every_failure)
{
	bed_switch(6);
	report_members_that_are_apart();
	equal_isal_through_losses_and_rebuilds();
	leave_no_hole();
	share_a_stripe();
	outlast_a_stalled_session();
	find_and_repair_damage();
	resume_a_rebuild();
	outlive_wrong_peers();
	return_to_parity();
	return_to_a_mirror();
}

TEST(test_acknowledged_bytes_outlive_kills_on_a_rough_network)
{
	bed_rough_switch(5);
	array_torment(array_create(SPINET_RAID_5, stripes(5, 2), HOST_RANGE(1, 3)), 1, 1, true);
	array_torment(array_create(SPINET_RAID_6, stripes(5, 2), HOST_RANGE(1, 4)), 2, 2, false);
	array_torment(array_create(SPINET_RAID_MIRROR, stripes(10, 1), HOST_RANGE(1, 3)), 1, 3,
		      false);
	assert_faults_happened();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_arrays_through_every_failure),
		BED_TEST(test_acknowledged_bytes_outlive_kills_on_a_rough_network),
	};

	bed_begin("raid", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
