/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Handing a plan to the node, and making one event of those of its steps. */
#include <inttypes.h>
#include <string.h>

#include "group/group.h"

/*
 * A node that has its fill of waiting messages holds up their connections, and with them perhaps a
 * message of an earlier collective, for which its member is waiting. No member ends a collective
 * while one of its messages waits; so if each keeps within this, the node is never full.
 */
#define MOST_WAITING (MAX_PENDING * 3 / 4)

_Static_assert(SPINET_MAX_MEMBERS + 2 * ROLL_RADIX <= MOST_WAITING, "a gather must fit");

/* An argument of handlers/combine.c. */
struct demand {
	uint64_t tag;
	struct spinet_combination how;
};

struct demands {
	struct demand roll_call;
	struct demand data;
};

/* A step that the node has. */
struct task {
	struct listener listener;
	struct collective *collective;
	uint32_t id; /* 0 once it has ended */
	uint32_t rank;
	uint16_t counter;
	bool is_receive;
	bool is_roll_call;
	bool is_cancelled;
};

struct collective {
	struct compound compound;
	struct spinet_group *group;
	uint64_t number;
	uint64_t tag;	  /* of its roll call */
	uint64_t demands; /* their address */
	void *scratch;
	uint16_t counters[PLAN_COUNTERS];
	bool has_failed;
	uint32_t most_waiting;
	uint32_t unfinished;
	uint32_t task_count;
	struct task tasks[];
};

static struct collective **place_of(struct spinet_group *group, uint64_t number)
{
	return &group->collectives[number % SPINET_MAX_COLLECTIVES];
}

static void release(struct collective *collective)
{
	struct spinet_endpoint *endpoint = collective->group->endpoint;

	for (size_t i = 0; i < PLAN_COUNTERS; i++) {
		if (collective->counters[i])
			counter_return(endpoint, collective->counters[i]);
	}
	arena_give(&endpoint->own_arena, collective->demands);
	spinet_free(endpoint, collective->scratch);
}

static void end(struct collective *collective)
{
	struct spinet_group *group = collective->group;

	if (collective->has_failed) {
		collective->compound.event.status = group->failure.status;
		collective->compound.event.value = group->failure.rank;
	}
	release(collective);
	group->most_waiting -= collective->most_waiting;
	*place_of(group, collective->number) = NULL;
	while (group->oldest < group->next && !*place_of(group, group->oldest))
		group->oldest++;
	compound_end(group->endpoint, &collective->compound, SPINET_EVENT_COLLECTED);
}

/* ---- Failure ---- */

bool collectives_cancel(struct spinet_group *group)
{
	for (uint64_t number = group->oldest; number < group->next; number++) {
		struct collective *collective = *place_of(group, number);

		if (!collective || number < group->failure.number)
			continue;
		for (uint32_t i = 0; i < collective->task_count; i++) {
			struct task *task = &collective->tasks[i];

			if (!task->id || task->is_cancelled)
				continue;
			task->is_cancelled = own_cancel(group->endpoint, task->id);
			group->endpoint->tenant_needs_room |= !task->is_cancelled;
		}
	}
	return group->oldest < group->failure.number;
}

void collectives_fail(struct spinet_group *group)
{
	for (uint64_t number = group->oldest; number < group->next; number++) {
		struct collective *collective = *place_of(group, number);

		if (collective && !collective->unfinished)
			end(collective);
	}
}

static void cancel(struct compound *compound)
{
	const struct collective *collective = (struct collective *)compound;
	struct spinet_group *group = collective->group;
	const uint32_t rank = group->roster->rank;

	group_break(group, collective->number, SPINET_CANCELLED, rank,
		    "%s has cancelled a collective", member_name(group, rank).text);
	group_review(group);
}

/* What a disagreement or another member's failure does to a step. A notice will give the reason. */
static bool is_mere_effect(const struct task *task, const struct spinet_event *end)
{
	if (end->status == SPINET_ABORTED)
		return !task->is_receive || end->peer;
	return end->status == SPINET_CANCELLED || end->status == SPINET_REFUSED ||
	       end->status == SPINET_TOO_LONG || end->status == SPINET_TOO_SHORT;
}

static void take_failure(const struct task *task, const struct spinet_event *end)
{
	struct collective *collective = task->collective;
	struct spinet_group *group = collective->group;

	collective->has_failed = true;
	if (task->is_roll_call && end->peer && end->tag && end->tag != collective->tag) {
		(void)calls_differ(collective->tag, member_name(group, group->roster->rank).text,
				   end->tag, member_name(group, task->rank).text);
		group_break(group, collective->number, SPINET_DISAGREED, task->rank, "%s",
			    spinet_error());
	} else if (task->is_receive &&
		   (end->status == SPINET_NO_FUNCTION || end->status == SPINET_NO_RESOURCES)) {
		group_lose(group, group->roster->rank, end->status);
	} else if (!is_mere_effect(task, end)) {
		group_lose(group, task->rank, end->status);
	}
}

static void hear(struct listener *listener, const struct spinet_event *last)
{
	struct task *task = (struct task *)listener;
	struct collective *collective = task->collective;
	struct spinet_group *group = collective->group;

	task->id = 0;
	if (task->counter && !(task->is_receive && last->status))
		++*counter_known(group->endpoint, task->counter);
	if (last->status)
		take_failure(task, last);
	if (--collective->unfinished == 0 && !collective->has_failed)
		end(collective);
	if (group_is_broken(group))
		group_review(group);
}

/* ---- Starting ---- */

static int connect_to_partners(struct spinet_group *group, const struct plan *plan)
{
	bool is_listed[SPINET_MAX_MEMBERS] = { false };
	uint32_t ranks[SPINET_MAX_MEMBERS];
	uint32_t count = 0;

	for (uint32_t i = 0; i < plan->count; i++) {
		const uint32_t rank = plan->steps[i].rank;

		if (!group->peers[rank] && !is_listed[rank])
			ranks[count++] = rank;
		is_listed[rank] = true;
	}
	return count ? group_connect(group, ranks, count) : 0;
}

static int reserve(struct collective *collective, const struct plan *plan)
{
	struct spinet_endpoint *endpoint = collective->group->endpoint;
	struct room room = { .sends = 1 + !plan->count, .commands = collective->task_count };

	for (uint32_t i = 0; i < plan->count; i++) {
		const struct step *step = &plan->steps[i];

		++*(step->is_receive && !step->threshold ? &room.receives : &room.sends);
		if (!step->counter || collective->counters[step->counter])
			continue;
		collective->counters[step->counter] = counter_borrow(endpoint);
		if (!collective->counters[step->counter])
			return spinet_fail(EAGAIN,
					   "the endpoint's collectives use all its counters");
	}
	collective->demands = arena_take(&endpoint->own_arena, sizeof(struct demands));
	if (!collective->demands)
		return spinet_fail(EAGAIN, "the endpoint has too many unfinished collectives");
	return check_room(endpoint, room);
}

static void add_demand(const struct collective *collective, const struct step *step,
		       struct command *command)
{
	const bool is_roll_call = step->tag & TAG_ROLL_CALL;

	if (!is_roll_call && !step->combines)
		return;
	command->function = name_id("combine");
	command->receive.ignore = is_roll_call ? TAG_CALL : 0;
	command->receive.argument =
		collective->demands + (is_roll_call ? 0 : offsetof(struct demands, data));
	command->receive.argument_size = step->combines ? sizeof(struct demand) : sizeof(uint64_t);
}

static void start_step(struct collective *collective, const struct step *step, struct task *task)
{
	const struct spinet_group *group = collective->group;
	struct command command =
		group_command(group, step->is_receive ? COMMAND_RECEIVE : COMMAND_SEND,
			      group->peers[step->rank], step->tag, step->address, step->length);

	*task = (struct task){ .listener = { hear },
			       .collective = collective,
			       .rank = step->rank,
			       .counter = collective->counters[step->counter],
			       .is_receive = step->is_receive,
			       .is_roll_call = step->is_receive && (step->tag & TAG_ROLL_CALL) };
	if (step->threshold) {
		const uint16_t trigger = collective->counters[step->trigger];

		command.trigger = trigger;
		command.threshold = *counter_known(group->endpoint, trigger) + step->threshold;
	}
	if (step->is_receive) {
		command.counter = task->counter;
		add_demand(collective, step, &command);
	} else {
		command.tally = task->counter;
	}
	task->id = own_start(group->endpoint, command, &task->listener);
}

/* One with no step still needs an event of the node's, to wake an application that sleeps. */
static void start_steps(struct collective *collective, const struct plan *plan)
{
	struct spinet_endpoint *endpoint = collective->group->endpoint;
	const struct demands demands = { { collective->tag, plan->call.how },
					 { 0, plan->call.how } };
	struct task *first = collective->tasks;

	memcpy(endpoint->memory + collective->demands, &demands, sizeof(demands));
	for (uint32_t i = 0; i < plan->count; i++)
		start_step(collective, &plan->steps[i], &collective->tasks[i]);
	if (plan->count)
		return;
	*first = (struct task){ { hear }, collective, .is_cancelled = true };
	first->id = own_start(endpoint, (struct command){ .kind = COMMAND_ADD_TO_COUNTER },
			      &first->listener);
}

static int prepare(struct spinet_group *group, struct plan *plan)
{
	if (group->next - group->oldest == SPINET_MAX_COLLECTIVES)
		return spinet_fail(EAGAIN, "the group has its limit of %d unfinished collectives",
				   SPINET_MAX_COLLECTIVES);
	if (group_is_broken(group))
		return 0;
	if (group->most_waiting + plan_most_waiting(plan) > MOST_WAITING)
		return spinet_fail(EAGAIN,
				   "the group's unfinished collectives have as many messages "
				   "as a late member's node can keep");
	if (!plan_make(plan))
		return spinet_fail(ENOMEM, "out of memory");

	const int error = connect_to_partners(group, plan);

	if (group_is_broken(group))
		plan->count = 0;
	return error;
}

spinet_operation collective_start(struct spinet_group *group, struct plan *plan,
				  struct prelude prelude, void *context)
{
	int error = prepare(group, plan);
	AUTO_FREE struct step *steps = plan->steps;
	const uint32_t count = plan->count ? plan->count : 1;
	struct collective *collective = malloc(sizeof(*collective) + count * sizeof(struct task));

	if (!collective) {
		spinet_free(group->endpoint, prelude.scratch);
		return spinet_fail(ENOMEM, "out of memory");
	}
	*collective = (struct collective){
		.compound = { .cancel = cancel, .event.length = plan->call.length },
		.group = group,
		.number = group->next,
		.tag = roll_call_tag(group->next, &plan->call),
		.scratch = prelude.scratch,
		.has_failed = group_is_broken(group),
		.most_waiting = plan_most_waiting(plan),
		.unfinished = count,
		.task_count = count,
	};
	if (!error)
		error = reserve(collective, plan);
	if (error) {
		release(collective);
		free(collective);
		return error;
	}
	if (prelude.length && prelude.to != prelude.from)
		memcpy(prelude.to, prelude.from, prelude.length);
	*place_of(group, group->next++) = collective;
	group->most_waiting += collective->most_waiting;
	compound_begin(group->endpoint, &collective->compound, context);
	start_steps(collective, plan);
	commands_submit(group->endpoint, false);
	return collective->compound.event.operation;
}

static bool has_ended(const void *compound)
{
	return ((const struct compound *)compound)->event.kind != 0;
}

int collective_await(struct spinet_group *group, spinet_operation collective, uint64_t deadline)
{
	const struct operation *operation =
		collective == (uint32_t)collective ?
			operation_find(group->endpoint, (uint32_t)collective) :
			NULL;

	/* So the call that starts a collective can be this one's argument. */
	if (collective < 0)
		return (int)collective;
	if (!operation || operation->kind != OPERATION_COMPOUND ||
	    ((struct collective *)operation->context)->group != group)
		return spinet_fail(ENOENT,
				   "operation %" PRId64
				   " is no collective of the group, or its event has been read",
				   collective);

	const int error = own_await(group->endpoint, has_ended, operation->context, deadline);

	if (error == -ETIMEDOUT)
		return spinet_fail(ETIMEDOUT, "the collective has not ended in time");
	if (error)
		return error;
	return compound_take(group->endpoint, operation->context).status ?
		       spinet_fail(EIO, "%s", group->failure.text) :
		       0;
}

int spinet_group_wait(struct spinet_group *group, spinet_operation collective, int64_t timeout_ns)
{
	return collective_await(group, collective, deadline_after(timeout_ns));
}
