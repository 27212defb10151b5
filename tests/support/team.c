#include "support/team.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "support/command.h"

#define SPARE_HEAP MIB

static void release(void *team)
{
	team_close(team);
	free(team);
}

struct team *team_gather(uint32_t size, uint32_t hosts, uint64_t room)
{
	static uint32_t teams;
	struct team *team = calloc(1, sizeof(*team));

	assert_non_null(team);
	bed_defer(release, team);
	teams++;
	for (; team->size < size; team->size++) {
		struct teammate *mate = &team->mates[team->size];
		SPINET_OPTIONS(spinet_endpoint_options, options,
			       .name = word("team%u.%u", teams, team->size / hosts),
			       .heap_size = 3 * room + SPARE_HEAP);

		*mate = (struct teammate){ .host = team->size % hosts,
					   .list = team->addresses,
					   .list_count = size,
					   .options = { sizeof(mate->options),
							.timeout_ns = 4 * PATIENCE_NS } };

		ENTER_HOST(mate->host);

		assert_succeeds(spinet_endpoint_open(&options, &mate->endpoint));
		team->addresses[team->size] = address_of(mate->host, options.name);
		mate->input = spinet_alloc(mate->endpoint, room);
		mate->output = spinet_alloc(mate->endpoint, room);
	}
	return team;
}

void team_close(struct team *team)
{
	EACH_MATE(mate, team)
		spinet_endpoint_close(take_pointer(&mate->endpoint));
}

static void *join(void *subject)
{
	struct teammate *mate = subject;

	mate->join_result = spinet_group_open(mate->endpoint, mate->list, mate->list_count,
					      &mate->options, &mate->group);
	snprintf(mate->join_error, sizeof(mate->join_error), "%s",
		 mate->join_result ? spinet_error() : "");
	return NULL;
}

void team_try_to_join(struct team *team)
{
	pthread_t threads[TEAM_MOST];
	size_t count = 0;

	EACH_MATE(mate, team) {
		ENTER_HOST(mate->host);

		if (mate->endpoint && mate->list)
			assert_int_equal(pthread_create(&threads[count++], NULL, join, mate), 0);
	}
	while (count--) {
		while (team->signal && pthread_tryjoin_np(threads[count], NULL) == EBUSY) {
			for (size_t i = 0; i <= count; i++)
				pthread_kill(threads[i], team->signal);
			usleep(100);
		}
		if (!team->signal)
			pthread_join(threads[count], NULL);
	}
}

void team_join(struct team *team)
{
	team_try_to_join(team);
	EACH_MATE(mate, team)
		assert_string_equal(mate->join_error, "");
}

struct team *team_open(uint32_t size, uint32_t hosts, uint64_t room)
{
	struct team *team = team_gather(size, hosts, room);

	team_join(team);
	return team;
}

spinet_operation mate_call(struct teammate *mate, const struct call *call)
{
	SPINET_OPTIONS(spinet_collective_options, options, .context = mate, .tree = call->tree);
	struct spinet_group *group = mate->group;
	uint8_t *at_root = spinet_group_rank(group) == call->root ? mate->output : NULL;

	switch (call->kind) {
	case CALL_BROADCAST:
		return spinet_group_broadcast(group, mate->output, call->length, call->root,
					      &options);
	case CALL_REDUCE:
		return spinet_group_reduce(group, mate->input, at_root, call->length,
					   call->how.operation, call->how.element, call->root,
					   &options);
	case CALL_ALLREDUCE:
		return spinet_group_allreduce(group, mate->input, mate->output, call->length,
					      call->how.operation, call->how.element, &options);
	case CALL_GATHER:
		return spinet_group_gather(group, mate->input, at_root, call->length, call->root,
					   &options);
	case CALL_SCATTER:
		return spinet_group_scatter(group, at_root ? mate->input : NULL, mate->output,
					    call->length, call->root, &options);
	case CALL_ALLGATHER:
		return spinet_group_allgather(group, mate->input, mate->output, call->length,
					      &options);
	default:
		return spinet_group_barrier(group, &options);
	}
}

void mate_start(struct teammate *mate, const struct call *call)
{
	mate->operation = mate_call(mate, call);
	assert_succeeds(mate->operation);
}

void team_start(struct team *team, const struct call *call)
{
	EACH_MATE(mate, team) {
		if (mate->endpoint)
			mate_start(mate, call);
	}
}

static void read_events(struct teammate *mate)
{
	struct spinet_event event;

	while (spinet_wait(mate->endpoint, &event, 1, 0) > 0) {
		assert_int_equal(event.kind, SPINET_EVENT_COLLECTED);
		assert_int_equal(event.operation, mate->operation);
		assert_ptr_equal(event.context, mate);
		mate->end = event;
		mate->operation = 0;
	}
}

void team_await(struct team *team)
{
	for (;;) {
		struct pollfd wakers[TEAM_MOST];
		nfds_t count = 0;
		bool is_over = true;

		EACH_MATE(mate, team) {
			if (!mate->endpoint)
				continue;
			read_events(mate);
			is_over &= !mate->operation;
			wakers[count++] =
				(struct pollfd){ spinet_event_fd(mate->endpoint), POLLIN, 0 };
		}
		if (is_over)
			return;
		if (poll(wakers, count, PATIENCE_MS) == 0)
			fail_msg("a collective does not end");
	}
}

void team_finish(struct team *team)
{
	team_await(team);
	EACH_MATE(mate, team) {
		if (mate->endpoint && mate->end.status)
			fail_msg("rank %td: %s", mate - team->mates,
				 spinet_group_failure(mate->group));
	}
}
