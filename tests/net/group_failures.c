/* Members that disagree, leave, die or make mistakes: each is an error that names the cause. */
#include <signal.h>

#include "support/command.h"
#include "support/report.h"
#include "support/team.h"

#define HOSTS 3
#define LONG  (512 * KIB)

/* Ranks 9 and 10 are below rank 1 in the roll call. */
#define SIZE 11

#define SUM_OF(element)             \
	{                           \
		SPINET_SUM, element \
	}

static const struct call barrier = { .kind = CALL_BARRIER };

static void assert_all_fail(struct team *team, uint32_t status, const char *reason)
{
	team_await(team);
	EACH_MATE(mate, team) {
		if (!mate->endpoint)
			continue;
		assert_int_equal(mate->end.status, status);
		assert_contains(spinet_group_failure(mate->group), reason);
	}
}

static void rejoin(struct team *team)
{
	EACH_MATE(mate, team)
		spinet_group_close(mate->group);
	team_join(team);
}

static const struct {
	struct call most;
	struct call odd;
	const char *reason;
} disagreements[] = {
	{ { CALL_BROADCAST, 2, .length = 8 },
	  { CALL_BROADCAST, 10, .length = 8 },
	  "the root of a broadcast: 2 for rank 1 (" },
	{ { CALL_BROADCAST, 10, .length = LONG },
	  { CALL_BROADCAST, 3, .length = LONG },
	  "but 3 for rank 10 (" },
	{ { CALL_BROADCAST, 0, .length = 8 },
	  { CALL_BROADCAST, 0, .length = 9 },
	  "the length of a broadcast: 8 bytes for rank 1" },
	{ { CALL_BROADCAST, 0, .length = LONG },
	  { CALL_BROADCAST, 0, SPINET_TREE_CHAIN, .length = LONG },
	  "the tree of a broadcast" },
	{ { CALL_ALLREDUCE, .how = SUM_OF(SPINET_DOUBLE), .length = 8 },
	  { CALL_ALLREDUCE, .how = SUM_OF(SPINET_DOUBLE), .length = LONG },
	  "but 524288 bytes for rank 10" },
	{ { CALL_ALLREDUCE, .how = SUM_OF(SPINET_INT32), .length = LONG },
	  { CALL_ALLREDUCE, .how = { SPINET_MAX, SPINET_INT32 }, .length = LONG },
	  "the operation of an allreduce: sum for rank 1" },
	{ { CALL_REDUCE, 4, .how = SUM_OF(SPINET_INT64), .length = 8 },
	  { CALL_REDUCE, 4, .how = SUM_OF(SPINET_DOUBLE), .length = 8 },
	  "the element of a reduce: int64_t for rank 1" },
	{ { CALL_GATHER, 5, .length = 100 },
	  { CALL_GATHER, 5, .length = 99 },
	  "the length of a gather" },
	{ { CALL_SCATTER, 5, .length = 100 },
	  { .kind = CALL_BARRIER },
	  "the collective: a scatter for rank 1" },
};

/* The barrier before the disagreement is still under way, and must succeed. */
static void check_disagreements(void)
{
	struct team *team = team_open(SIZE, HOSTS, LONG);
	spinet_operation earlier[SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(disagreements); i++) {
		for (uint32_t rank = 0; rank < SIZE; rank++) {
			earlier[rank] = mate_call(&team->mates[rank], &barrier);
			mate_start(&team->mates[rank], rank == SIZE - 1 ? &disagreements[i].odd :
									  &disagreements[i].most);
		}
		for (uint32_t rank = 0; rank < SIZE; rank++)
			assert_succeeds(spinet_group_wait(team->mates[rank].group, earlier[rank],
							  PATIENCE_NS));
		assert_all_fail(team, SPINET_DISAGREED, disagreements[i].reason);
		team_start(team, &barrier);
		assert_all_fail(team, SPINET_DISAGREED, disagreements[i].reason);
		rejoin(team);
	}
	team_start(team, &barrier);
	team_finish(team);
	team_close(team);
}

static void assert_none_joins(struct team *team, int error, const char *reason)
{
	team_try_to_join(team);
	EACH_MATE(mate, team) {
		if (!mate->list)
			continue;
		assert_contains(mate->join_error, reason);
		assert_int_equal(mate->join_result, -error);
	}
}

static void check_other_lists(void)
{
	struct team *team = team_gather(HOSTS, HOSTS, 8);
	const char *swapped[] = { team->addresses[0], team->addresses[2], team->addresses[1] };

	team->mates[2].list = swapped;
	assert_none_joins(team, EPROTO, "the members disagree on the list: rank 1 is ");
	team->mates[2].list = team->addresses;
	team->mates[1].list_count = 2;
	assert_none_joins(team, EPROTO, " members for ");
	team->mates[1].list_count = HOSTS;
	team_join(team);
	team_close(team);
}

/* Rank 0 names the first that is missing, so rank 1 needs ample time, on a busy machine too. */
static void check_absence(void)
{
	struct team *team = team_gather(HOSTS, HOSTS, 8);

	team->mates[0].options.timeout_ns = PATIENCE_NS / 4;
	team->mates[2].list = NULL;
	assert_none_joins(team, ETIMEDOUT,
			  word("rank 2 (%s) has not joined in time", team->addresses[2]));
	team_close(team);
}

TEST(test_members_that_disagree)
{
	bed_rough_switch(HOSTS);
	check_disagreements();
	check_other_lists();
	check_absence();
}

static struct teammate doomed;
static char doomed_name[SPINET_MAX_NAME + 1];

static void join_and_sleep(void)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = doomed_name);

	assert_eventually(spinet_endpoint_open(&options, &doomed.endpoint) == 0);
	assert_succeeds(spinet_group_open(doomed.endpoint, doomed.list, doomed.list_count, NULL,
					  &doomed.group));
	puts("joined");
	pause();
}

/* Gives one rank to a process of its own. */
static struct command *join_with_process(struct team *team, uint32_t rank)
{
	struct teammate *mate = &team->mates[rank];

	snprintf(doomed_name, sizeof(doomed_name), "%s", spinet_endpoint_name(mate->endpoint));
	spinet_endpoint_close(take_pointer(&mate->endpoint));
	doomed = *mate;

	struct command *process = command_fork(mate->host, join_and_sleep);

	team_join(team);
	assert_eventually(strstr(command_output(process), "joined"));
	return process;
}

/* A leaf's death must reach even those who need nothing from it; rank 1's cuts the tree. */
static void check_killed(uint32_t size, uint32_t rank, const struct call *call)
{
	struct team *team = team_gather(size, HOSTS, LONG);
	struct command *process = join_with_process(team, rank);

	team_start(team, call);
	command_kill(process, SIGKILL);
	assert_all_fail(
		team, SPINET_ABORTED,
		word("rank %u (%s): its application has ended", rank, team->addresses[rank]));
	assert_int_equal(team->mates[2].end.value, rank);
	team_close(team);
}

/* Its endpoint's name is taken again too soon for the node to tell the others. */
static void check_restarted(void)
{
	struct team *team = team_gather(HOSTS, HOSTS, 8);
	struct command *process = join_with_process(team, 2);

	team_start(team, &barrier);
	command_kill(process, SIGKILL);
	process = command_fork(2, join_and_sleep);
	assert_all_fail(team, SPINET_ABORTED, "rank 2 (");
	rejoin(team);
	assert_eventually(strstr(command_output(process), "joined"));
	command_kill(process, SIGKILL);
	team_close(team);
}

/* Neither a function on its endpoint nor a program that takes the name may pass for the member. */
static void check_survived_by_its_name(bool is_taken)
{
	struct team *team = team_gather(HOSTS, HOSTS, 8);
	struct command *process = join_with_process(team, 2);

	if (!is_taken)
		spinet_ok(2, "attach", "seen", "count", "--endpoint", doomed_name);
	team_start(team, &barrier);
	command_kill(process, SIGKILL);
	if (is_taken)
		app_open(2, doomed_name);
	assert_all_fail(team, SPINET_ABORTED, "rank 2 (");
	team_close(team);
}

static void start_sum(struct teammate *mate, uint64_t operand)
{
	memcpy(mate->input, &operand, sizeof(operand));
	mate_start(mate,
		   &(struct call){ CALL_ALLREDUCE, .how = SUM_OF(SPINET_INT64), .length = 8 });
}

/* An operand that waits in rank 0's node as the group closes is not the next group's. */
static void check_reopening(void)
{
	struct team *team = team_open(HOSTS, HOSTS, 8);

	start_sum(&team->mates[1], 1000);
	await_pending(0, spinet_endpoint_name(team->mates[0].endpoint), 1);
	spinet_group_close(take_pointer(&team->mates[1].group));
	team_await(team);
	rejoin(team);
	EACH_MATE(mate, team)
		start_sum(mate, 1);
	team_finish(team);
	EACH_MATE(mate, team)
		assert_int_equal(*(uint64_t *)mate->output, HOSTS);
	team_close(team);
}

static void check_leaving(void)
{
	const struct call broadcast = { CALL_BROADCAST, 3, .length = LONG };
	struct team *team = team_open(SIZE, HOSTS, LONG);
	struct teammate *first = &team->mates[0];

	/* What it has finished still succeeds. */
	team_start(team, &broadcast);
	assert_succeeds(spinet_group_wait(first->group, first->operation, PATIENCE_NS));
	spinet_endpoint_close(take_pointer(&first->endpoint));
	team_finish(team);
	team_start(team, &broadcast);
	assert_all_fail(team, SPINET_ABORTED, word("rank 0 (%s) has left", team->addresses[0]));
	team_close(team);
}

static void check_cancelling(void)
{
	const struct call reduce = { CALL_REDUCE, 1, .how = SUM_OF(SPINET_FLOAT), .length = LONG };
	struct team *team = team_open(HOSTS, HOSTS, LONG);
	struct teammate *mates = team->mates;

	mate_start(&mates[0], &reduce);
	mate_start(&mates[1], &reduce);
	assert_succeeds(spinet_cancel(mates[1].endpoint, mates[1].operation));
	team_await(team);
	assert_int_equal(mates[1].end.status, SPINET_CANCELLED);
	assert_int_equal(mates[0].end.status, SPINET_ABORTED);
	assert_int_equal(
		spinet_group_wait(mates[2].group, mate_call(&mates[2], &reduce), PATIENCE_NS),
		-EIO);
	assert_contains(spinet_error(), "has cancelled a collective");

	rejoin(team);
	mate_start(&mates[2], &reduce);
	spinet_group_close(mates[2].group);
	team_await(team);
	assert_int_equal(mates[2].end.status, SPINET_CANCELLED);
	team_close(team);
}

#define assert_refused(call, error, reason)              \
	do {                                             \
		assert_int_equal(call, -(error));        \
		assert_contains(spinet_error(), reason); \
	} while (0)

static void check_mistaken_lists(struct teammate *mate)
{
	SPINET_OPTIONS(spinet_group_options, other, .id = 1);
	SPINET_OPTIONS(spinet_group_options, beyond, .id = SPINET_MAX_GROUP_ID + 1);
	const char *twice[] = { mate->list[0], mate->list[0] };
	struct spinet_endpoint *endpoint = mate->endpoint;
	struct spinet_group *group;

	ENTER_HOST(mate->host);
	assert_refused(spinet_group_open(endpoint, mate->list, 2, NULL, &group), EEXIST, "id 0");
	assert_refused(spinet_group_open(endpoint, mate->list, 2, &beyond, &group), EINVAL,
		       "65535");
	assert_refused(spinet_group_open(endpoint, mate->list, 0, &other, &group), EINVAL, "not 0");
	assert_refused(
		spinet_group_open(endpoint, mate->list, SPINET_MAX_MEMBERS + 1, &other, &group),
		EINVAL, "1 to 512 members");
	assert_refused(spinet_group_open(endpoint, twice, 2, &other, &group), EINVAL,
		       "are one endpoint");
	assert_refused(spinet_group_open(endpoint, mate->list + 1, 1, &other, &group),
		       EADDRNOTAVAIL, "none of the 1 members");
	assert_refused(spinet_group_open(endpoint, WORDS("nowhere"), 1, &other, &group), ENXIO,
		       "nowhere");
}

/* None of them starts anything, so the group goes on. */
static void check_mistakes(void)
{
	SPINET_OPTIONS(spinet_collective_options, chain, .tree = SPINET_TREE_CHAIN);
	struct team *team = team_open(2, HOSTS, KIB);
	struct spinet_group *group = team->mates[0].group;
	uint8_t *in = team->mates[0].input;
	uint8_t *out = team->mates[0].output;
	uint64_t outside = 0;

	check_mistaken_lists(&team->mates[0]);
	assert_refused(spinet_group_broadcast(group, in, 8, 2, NULL), EINVAL, "ranks are 0 to 1");
	assert_refused(spinet_group_broadcast(group, &outside, 8, 0, NULL), EFAULT,
		       "spinet_alloc()");
	assert_refused(spinet_group_gather(group, in, out, 1ULL << 63, 0, NULL), EMSGSIZE,
		       "64 GiB");
	assert_refused(spinet_group_gather(group, in, NULL, 8, 0, NULL), EFAULT, "blocks");
	assert_refused(spinet_group_allgather(group, out + 8, out, 8, NULL), EINVAL, "overlaps");
	assert_refused(spinet_group_barrier(group, &chain), EINVAL, "only a broadcast");
	assert_refused(spinet_group_allreduce(group, in, out, 8, SPINET_XOR, SPINET_FLOAT, NULL),
		       EINVAL, "float has no");
	assert_refused(spinet_group_allreduce(group, in, out, 9, SPINET_SUM, SPINET_INT32, NULL),
		       EINVAL, "9 bytes");
	assert_refused(
		spinet_group_allreduce(group, in, out + 4, 8, SPINET_SUM, SPINET_INT64, NULL),
		EINVAL, "address");
	assert_refused(
		spinet_group_allreduce(group, in, in + 8, 16, SPINET_SUM, SPINET_INT64, NULL),
		EINVAL, "overlaps");
	assert_refused(spinet_group_wait(group, 1, 0), ENOENT, "no collective");
	team_start(team, &barrier);
	team_finish(team);
	team_close(team);
}

/* The notice waits until the application's own operations leave room for it. */
static void check_full_endpoint(void)
{
	struct team *team = team_open(2, HOSTS, 8);
	struct teammate *mates = team->mates;
	spinet_operation last = 0;
	struct spinet_event event;

	mate_start(&mates[0], &barrier);
	for (spinet_operation next = 0; next >= 0;
	     next = spinet_counter_add(mates[0].endpoint, 1, 1,
				       SEND_OPTIONS(.trigger = 2, .threshold = 1, .more = true)))
		last = next;
	assert_refused(spinet_group_barrier(mates[0].group, NULL), EAGAIN, "unfinished sends");
	assert_succeeds(spinet_cancel(mates[0].endpoint, mates[0].operation));
	assert_succeeds(spinet_cancel(mates[0].endpoint, last));
	do {
		assert_int_equal(spinet_wait(mates[0].endpoint, &event, 1, PATIENCE_NS), 1);
	} while (event.kind != SPINET_EVENT_COLLECTED);
	assert_int_equal(
		spinet_group_wait(mates[1].group, mate_call(&mates[1], &barrier), PATIENCE_NS),
		-EIO);
	team_close(team);
}

/* n2 is cut off, and n1 is unloaded under a group of its own. */
static void check_dead_hosts(void)
{
	struct team *team = team_open(HOSTS, HOSTS, LONG);
	struct team *pair = team_open(2, 2, 8);

	mate_start(&team->mates[0], &(struct call){ CALL_GATHER, 0, .length = 8 });
	mate_start(&team->mates[1], &(struct call){ CALL_GATHER, 0, .length = 8 });
	run_ok(2, "ip", "link", "set", LAB_INTERFACE, "down");
	team_await(team);
	for (uint32_t rank = 0; rank < 2; rank++) {
		assert_int_equal(team->mates[rank].end.status, SPINET_PEER_SILENT);
		assert_int_equal(team->mates[rank].end.value, 2);
	}
	spinet_ok(2, "unload");

	mate_start(&pair->mates[1], &(struct call){ CALL_BROADCAST, 1, .length = 8 });
	spinet_ok(1, "unload");
	mate_start(&pair->mates[0], &(struct call){ CALL_BROADCAST, 1, .length = 8 });
	team_await(pair);
	assert_int_equal(pair->mates[1].end.status, SPINET_UNLOADED);
	assert_contains(spinet_group_failure(pair->mates[0].group), "rank 1 (");
}

TEST(test_members_that_go)
{
	const struct call ring = { CALL_ALLREDUCE, .how = SUM_OF(SPINET_DOUBLE), .length = LONG };

	bed_switch(HOSTS);
	check_mistakes();
	check_leaving();
	check_cancelling();
	check_full_endpoint();
	check_killed(SIZE, 10,
		     &(struct call){ CALL_REDUCE, 3, .how = SUM_OF(SPINET_INT8), .length = 8 });
	check_killed(SIZE, 1, &(struct call){ CALL_BROADCAST, 0, .length = LONG });
	check_killed(4, 3, &ring);
	check_restarted();
	check_reopening();
	check_survived_by_its_name(true);
	check_survived_by_its_name(false);
	check_dead_hosts();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_members_that_disagree),
		BED_TEST(test_members_that_go),
	};

	bed_begin("group-failures", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
