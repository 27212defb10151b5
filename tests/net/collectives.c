/* What collectives give, and that the nodes carry them out by themselves. */
#include <libgen.h>
#include <signal.h>

#include "oracle/collectives/cases.h"
#include "support/command.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/team.h"

#define HOSTS 3

/* Enough for a chain or a ring of three, and for several chunks in a tree. */
#define LONGEST (392 * KIB)
#define ROOM	(LONGEST + 8 * KIB)

static const struct spinet_combination sum = { SPINET_SUM, SPINET_INT64 };

static void fill_words(struct teammate *mate, uint64_t length, uint64_t first)
{
	for (size_t i = 0; i < length / sizeof(uint64_t); i++)
		((uint64_t *)mate->input)[i] = first + i;
}

/* Thirteen members, on three hosts, have a roll call of two levels. */
TEST(test_results_equal_open_mpi_under_faults)
{
	static const uint32_t sizes[] = { 2, 3, 13 };

	bed_rough_switch(HOSTS);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct team *team = team_open(sizes[i], HOSTS, ROOM);

		assert_team_equals_mpi(team, LONGEST);
		assert_sums_round_in_order(team, LONGEST);
		team_close(team);
	}
	assert_faults_happened();
}

/* With no call into the library. */
static bool all_have_results(const struct team *team, const struct call *call,
			     uint8_t *const *wanted)
{
	for (uint32_t rank = 0; rank < team->size; rank++) {
		if (memcmp(team->mates[rank].output, wanted[rank],
			   case_output_length(call, team->size, rank)) != 0)
			return false;
	}
	return true;
}

static void start_afresh(struct teammate *mate, const struct call *call, uint32_t rank)
{
	memset(mate->output, UNTOUCHED, ROOM);
	pattern_fill(call->kind == CALL_BROADCAST ? mate->output : mate->input, ROOM, rank);
	mate_start(mate, call);
}

/* It gives the same when a member is late, and when none of them makes a call meanwhile. */
static void assert_advances_unattended(struct team *team, const struct call *call, uint32_t late)
{
	AUTO_FREE uint8_t *results = malloc(team->size * ROOM);
	uint8_t *wanted[TEAM_MOST];

	for (uint32_t rank = 0; rank < team->size; rank++)
		start_afresh(&team->mates[rank], call, rank);
	team_finish(team);
	for (uint32_t rank = 0; rank < team->size; rank++) {
		wanted[rank] = memcpy(results + rank * ROOM, team->mates[rank].output, ROOM);
		if (rank != late)
			start_afresh(&team->mates[rank], call, rank);
	}
	usleep(20000);
	EACH_MATE(mate, team) {
		if (mate->operation)
			assert_int_equal(spinet_group_wait(mate->group, mate->operation, 0),
					 -ETIMEDOUT);
	}
	start_afresh(&team->mates[late], call, late);
	assert_eventually(all_have_results(team, call, wanted));

	/* Nor does the end of one member's need a call of another. */
	EACH_MATE(mate, team) {
		assert_succeeds(spinet_group_wait(mate->group, mate->operation, PATIENCE_NS));
		mate->operation = 0;
	}
}

static void check_progress(void)
{
	struct team *team = team_open(11, HOSTS, ROOM);
	uint32_t late = 0;

	for (uint32_t kind = CALL_BARRIER; kind <= CALL_ALLGATHER; kind++) {
		const bool reduces = kind == CALL_REDUCE || kind == CALL_ALLREDUCE;
		const bool has_root =
			kind != CALL_BARRIER && kind != CALL_ALLREDUCE && kind != CALL_ALLGATHER;
		struct call call = { .kind = kind, .root = has_root ? 9 : 0 };

		if (reduces)
			call.how = sum;
		call.length = kind == CALL_BARRIER ? 0 : 8;
		assert_advances_unattended(team, &call, late++ % team->size);
		call.length *= kind >= CALL_GATHER ? 4000 : LONGEST / 8;
		assert_advances_unattended(team, &call, late++ % team->size);
	}
	team_close(team);
}

static void check_late_in_a_ring(void)
{
	const struct call ring = { CALL_ALLREDUCE, .how = sum, .length = LONGEST };
	struct team *team = team_open(HOSTS, HOSTS, ROOM);

	for (uint32_t late = 0; late < team->size; late++)
		assert_advances_unattended(team, &ring, late);
	team_close(team);
}

static void check_in_place(uint64_t length)
{
	struct team *team = team_open(5, HOSTS, 5 * length);

	EACH_MATE(mate, team) {
		fill_words(mate, length, spinet_group_rank(mate->group));
		mate->operation = spinet_group_allreduce(mate->group, mate->input, mate->input,
							 length, SPINET_SUM, SPINET_INT64, NULL);
	}
	EACH_MATE(mate, team) {
		uint8_t *own = mate->output + spinet_group_rank(mate->group) * length;

		assert_succeeds(spinet_group_wait(mate->group, mate->operation, PATIENCE_NS));
		for (size_t i = 0; i < length / sizeof(uint64_t); i++)
			assert_int_equal(((uint64_t *)mate->input)[i], 5 * i + 10);
		pattern_fill(own, length, spinet_group_rank(mate->group));
		mate->operation =
			spinet_group_allgather(mate->group, own, mate->output, length, NULL);
	}
	EACH_MATE(mate, team) {
		assert_succeeds(spinet_group_wait(mate->group, mate->operation, PATIENCE_NS));
		for (uint32_t rank = 0; rank < team->size; rank++)
			assert_pattern(mate->output + rank * length, length, rank);
	}
	team_close(team);
}

static void check_alone(void)
{
	struct team *team = team_open(1, 1, ROOM);
	struct teammate *mate = team->mates;

	for (uint32_t kind = CALL_REDUCE; kind <= CALL_ALLGATHER; kind++) {
		for (uint64_t length = 8; length < LONGEST; length *= 200) {
			pattern_fill(mate->input, length, kind + length);
			team_start(team, &(struct call){ kind, .length = length });
			team_finish(team);
			assert_pattern(mate->output, length, kind + length);
		}
	}
	team_close(team);
}

static spinet_operation sum_word(struct teammate *mate, struct spinet_group *group, size_t index)
{
	return spinet_group_allreduce(group, mate->input + 8 * index, mate->output + 8 * index, 8,
				      SPINET_SUM, SPINET_INT64, NULL);
}

static void fill_the_window(struct team *team, uint64_t first)
{
	static spinet_operation operations[HOSTS][SPINET_MAX_COLLECTIVES];

	EACH_MATE(mate, team) {
		fill_words(mate, sizeof(operations[0]), first);
		for (size_t i = 0; i < SPINET_MAX_COLLECTIVES; i++)
			operations[mate->host][i] = sum_word(mate, mate->group, i);
		assert_int_equal(spinet_group_barrier(mate->group, NULL), -EAGAIN);
	}
	EACH_MATE(mate, team) {
		for (size_t i = SPINET_MAX_COLLECTIVES; i-- > 0;) {
			assert_int_equal(spinet_group_wait(mate->group, operations[mate->host][i],
							   PATIENCE_NS),
					 0);
			assert_int_equal(((uint64_t *)mate->output)[i], HOSTS * (first + i));
		}
	}
}

/* Three rounds take the numbers in the tags past their end. */
static void check_many_at_once(void)
{
	struct team *team = team_open(HOSTS, HOSTS, ROOM);

	for (uint64_t round = 0; round < 3; round++)
		fill_the_window(team, round * 1000);
	team_close(team);
}

/*
 * The others start all that they may before rank 0 takes one at a time. Rank 1 comes late, so what
 * it has to say of the first gather is behind its blocks for all the others.
 */
static void check_slow_root(void)
{
	static const uint32_t order[] = { 2, 3, 4, 5, 6, 7, 8, 1, 9, 10 };
	const struct call gather = { CALL_GATHER, 0, .length = 8 };
	struct team *team = team_open(1 + ARRAY_SIZE(order), HOSTS, KIB);
	struct teammate *root = team->mates;
	uint32_t fewest = SPINET_MAX_COLLECTIVES;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		struct teammate *mate = &team->mates[order[i]];
		uint32_t count = 0;

		fill_words(mate, 8, order[i]);
		while (mate_call(mate, &gather) > 0)
			count++;
		fewest = count < fewest ? count : fewest;
	}
	assert_in_range(fewest, 16, SPINET_MAX_COLLECTIVES);
	for (uint32_t round = 0; round < fewest; round++) {
		memset(root->output, 0, KIB);
		assert_succeeds(
			spinet_group_wait(root->group, mate_call(root, &gather), PATIENCE_NS));
		for (uint32_t rank = 1; rank < team->size; rank++)
			assert_int_equal(((uint64_t *)root->output)[rank], rank);
	}
	team_close(team);
}

static void ignore_signal(int number)
{
	(void)number;
}

/* As under a sampling profiler. */
static void check_joining_under_signals(void)
{
	const struct sigaction action = { .sa_handler = ignore_signal };
	struct team *team = team_gather(HOSTS, HOSTS, 8);
	struct sigaction before;

	assert_int_equal(sigaction(SIGURG, &action, &before), 0);
	team->signal = SIGURG;
	team_join(team);
	assert_int_equal(sigaction(SIGURG, &before, NULL), 0);
	team_close(team);
}

#define GROUPS 20

/* Each member takes the groups in an order of its own. Every other one has the ranks reversed. */
static void check_many_groups(void)
{
	struct team *team = team_gather(HOSTS, HOSTS, ROOM);
	const char *reversed[] = { team->addresses[2], team->addresses[1], team->addresses[0] };
	struct spinet_group *groups[HOSTS][GROUPS];
	spinet_operation operations[HOSTS][GROUPS];

	for (uint32_t id = 0; id < GROUPS; id++) {
		EACH_MATE(mate, team) {
			mate->list = id % 2 ? reversed : team->addresses;
			mate->options.id = id ? SPINET_MAX_GROUP_ID + 1 - id : 0;
		}
		team_join(team);
		EACH_MATE(mate, team) {
			groups[mate->host][id] = mate->group;
			assert_int_equal(spinet_group_rank(mate->group),
					 id % 2 ? 2 - mate->host : mate->host);
			assert_int_equal(spinet_group_size(mate->group), HOSTS);
		}
	}
	EACH_MATE(mate, team) {
		fill_words(mate, sizeof(uint64_t) * GROUPS, 0);
		for (uint32_t turn = 0; turn < GROUPS; turn++) {
			const uint32_t id = (turn + 7 * mate->host) % GROUPS;

			operations[mate->host][id] = sum_word(mate, groups[mate->host][id], id);
		}
	}
	EACH_MATE(mate, team) {
		for (uint32_t id = 0; id < GROUPS; id++) {
			assert_succeeds(spinet_group_wait(groups[mate->host][id],
							  operations[mate->host][id], PATIENCE_NS));
			assert_int_equal(((uint64_t *)mate->output)[id], HOSTS * id);
		}
	}
	team_close(team);
}

/* Neither a receive for any message nor an attachment meets the group's, and no event is lost. */
static void check_beside_own_traffic(void)
{
	struct team *team = team_gather(2, 2, ROOM);
	struct teammate *first = &team->mates[0];
	struct teammate *second = &team->mates[1];
	uint8_t *inbox = spinet_alloc(first->endpoint, 8);
	const struct spinet_receive_options *any = RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG);
	const spinet_operation receive = spinet_receive(first->endpoint, inbox, 8, any);
	const spinet_operation counted = spinet_counter_add(first->endpoint, 1, 1, NULL);
	struct spinet_event event;
	spinet_peer peer;

	spinet_ok(0, "attach", "seen", "count", "--endpoint",
		  spinet_endpoint_name(first->endpoint));
	team_join(team);
	mate_start(second, &(struct call){ CALL_ALLREDUCE, .how = sum, .length = LONGEST });
	assert_int_equal(spinet_probe(first->endpoint, any, &event, QUIET_NS), 0);
	assert_succeeds(spinet_connect(second->endpoint, team->addresses[0], &peer));
	assert_succeeds(
		spinet_send(second->endpoint, peer, second->input, 8, SEND_OPTIONS(.tag = 7)));
	mate_start(first, &(struct call){ CALL_ALLREDUCE, .how = sum, .length = LONGEST });
	EACH_MATE(mate, team)
		assert_succeeds(spinet_group_wait(mate->group, mate->operation, PATIENCE_NS));
	assert_int_equal(spinet_wait(first->endpoint, &event, 1, PATIENCE_NS), 1);
	assert_int_equal(event.operation, counted);
	assert_int_equal(spinet_wait(first->endpoint, &event, 1, PATIENCE_NS), 1);
	assert_int_equal(event.operation, receive);
	assert_int_equal(event.tag, 7);
	assert_int_equal(spinet_poll(first->endpoint, &event, 1), 0);
	assert_contains(spinet_ok(0, "state", "seen", "--json"), "\"messages\": 1,");
	team_close(team);
}

/* From a host file, as nobody. */
static void check_example(void)
{
	static const uint32_t hosts[] = { 2, 0, 1, 0 };
	struct command *members[ARRAY_SIZE(hosts)];
	const char *digits = NULL;

	write_text("hosts", "# the lab\r\nn0 slots=2\r\n\r\nn1:1\r\nn2\r\n");
	run_ok(NO_HOST, "cp", word("%s/examples/pi", dirname((char *)word("%s", bed.binary))), ".");
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		members[i] = command_start(hosts[i], WORDS(UNPRIVILEGED, "./pi", "@hosts"));
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		const char *output = command_expect(members[i], 0);

		assert_contains(output, word("%s of 4: 3.14159265358",
					     hosts[i] ? word("rank %u", hosts[i] + 1) : ""));
		digits = digits ? digits : word("%s", strchr(output, ':'));
		assert_contains(output, digits);
	}
	command_fails(command_start(2, WORDS("./pi", "n0,n1")), "none of the 2 entries");
}

TEST(test_collectives_on_a_clean_network)
{
	bed_switch(HOSTS);
	check_progress();
	check_late_in_a_ring();
	check_in_place(8 * KIB);
	check_in_place(640 * KIB + 8); /* a ring */
	check_alone();
	check_many_at_once();
	check_slow_root();
	check_joining_under_signals();
	check_many_groups();
	check_beside_own_traffic();
	check_example();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_collectives_on_a_clean_network),
		BED_TEST(test_results_equal_open_mpi_under_faults),
	};

	bed_begin("collectives", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
