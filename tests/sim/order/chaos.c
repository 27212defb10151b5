/* A random group, workload and series of faults. */
#include <errno.h>

#include "sim/order/schedule.h"

#define ALLOWANCE (60000 * MS)

/* No more members are ever down than the group is meant to survive, so it must finish. */
static bool is_bounded;
static uint32_t most_messages;

static uint32_t any_rank(void)
{
	return (uint32_t)between(0, group.settings.terms.count - 1U);
}

static uint32_t tolerance(void)
{
	return MIN(group.settings.terms.resilience, (group.settings.terms.count - 1U) / 2);
}

static uint32_t count_down(void)
{
	uint32_t down = group.settings.terms.count;

	each_bit(rank, living_ranks())
		down -= group.at_rank[rank]->member.own.has_run &&
			!group.at_rank[rank]->member.is_closing;
	return down;
}

static uint64_t before_calm(uint64_t delay)
{
	return MIN(now + delay, group.calm_at);
}

static void start(void *subject)
{
	const uint32_t rank = (uint32_t)((struct process **)subject - group.at_rank);

	if (!group.at_rank[rank] || !group.at_rank[rank]->is_alive)
		process_start(rank, (uint32_t)up_to(most_messages), one_in(3));
}

static void end_process(struct process *process)
{
	if (is_bounded && count_down() >= tolerance())
		return;
	if (one_in(4)) {
		process->to_send = process->sent;
		member_close(&process->member);
	} else {
		process_kill(process);
	}
	if (!one_in(4))
		at(before_calm(up_to(3 * SILENCE)), start, &group.at_rank[process->rank]);
}

static void strike(void *subject)
{
	struct process *process = group.at_rank[any_rank()];
	const uint64_t until =
		before_calm(one_in(3) ? up_to(8 * SILENCE) : between(0, 3 * SILENCE));

	(void)subject;
	if (!process || now >= group.calm_at)
		return;
	switch (between(0, 5)) {
	case 0:
	case 1:
		end_process(process);
		break;
	case 2:
		group_cut((uint32_t)random_word() % RANK_BIT(group.settings.terms.count), until);
		break;
	case 3:
		group.cut_until[process->rank][any_rank()] = until;
		break;
	case 4:
		process->paused_until = until;
		break;
	default:
		process->reads_from = until;
	}
}

static bool is_electing(void)
{
	each_bit(rank, living_ranks()) {
		const uint8_t step = group.at_rank[rank]->member.own.step;

		if (step != STEP_STOPPED && step != STEP_RUNNING)
			return true;
	}
	return false;
}

static uint32_t blows_left;

/* By steps and not by time, so that faults fall where things happen; most of all in elections. */
static void consider_blow(void *subject)
{
	group.fatal_step = group.steps + between(1, 20 * (uint64_t)group.settings.terms.count);
	if (blows_left && one_in(is_electing() ? 6 : 40)) {
		blows_left--;
		strike(subject);
	}
}

static void choose_world(uint64_t seed)
{
	agenda_begin(seed);

	const uint32_t count =
		(uint32_t)(one_in(100) ? 16 : ONE_OF(1, 2, 3, 3, 3, 3, 4, 5, 5, 5, 7));
	const uint32_t resilience = (uint32_t)(one_in(2) ? (count - 1) / 2 : between(0, count - 1));

	group_begin(random_word(), count, resilience);
	group.settings.window = (uint32_t)ONE_OF(192, 256, 1000, 8192);
	if (one_in(4))
		group.settings.history = between(2, 6) * count * group.settings.window;
	group.segment = (uint32_t)ONE_OF(16, 48, 1408);
	group.delay = ONE_OF(20 * US, 200 * US, 5 * MS);
	group.calm_at = now + between(SILENCE, 10 * SILENCE);
	most_messages = (uint32_t)ONE_OF(10, 100, 1500) / (count > 5 ? 8 : 1);
	group.pace = one_in(4) ? group.delay : 40 * SILENCE / (most_messages + 4);
	group.long_delay = (uint32_t)ONE_OF(0, 0, 100, 2000);
	group.stall = (uint32_t)ONE_OF(0, 30, 1000);
	group.broken_connection = (uint32_t)ONE_OF(0, 0, 500, 10000);
	is_bounded = !one_in(4);
	blows_left = (uint32_t)between(1, 16);
	trace("%u members, resilience %u", count, resilience);
}

/* Only a short history excuses one that is too far behind, and then it counts as a crash. */
static bool must_finish(void)
{
	for (uint32_t i = 0; i < group.process_count; i++) {
		if (group.processes[i].member.error != ESTALE)
			continue;
		demand(group.settings.history < LARGE_HISTORY, "n%u: %s", group.processes[i].rank,
		       group.processes[i].member.error_text);
		if (count_down() > tolerance() || group.process_count > group.settings.terms.count)
			return false;
	}
	return is_bounded;
}

static void close_all(void)
{
	const uint64_t limit = now + 4 * SILENCE;

	each_bit(rank, living_ranks())
		member_close(&group.at_rank[rank]->member);
	for (uint32_t i = 0; i < group.process_count; i++) {
		while (group.processes[i].is_alive && now < limit)
			agenda_run(now + 5 * MS);
		demand(!group.processes[i].is_alive, "n%u does not leave", group.processes[i].rank);
	}
}

static void explain(void)
{
	char text[256];

	each_bit(rank, living_ranks()) {
		const struct process *process = group.at_rank[rank];

		member_describe_obstacle(&process->member, text, sizeof(text));
		trace("n%u is at step %u, with %u of its %u: %s", rank, process->member.own.step,
		      process->received_own, process->to_send, text);
	}
}

void chaos_run(uint64_t seed)
{
	choose_world(seed);
	for (uint32_t rank = 0; rank < group.settings.terms.count; rank++)
		after(up_to(SILENCE), start, &group.at_rank[rank]);
	group.at_fatal_step = consider_blow;
	group.fatal_step = 1;
	agenda_run(group.calm_at + 1);

	const uint64_t limit = now + (is_bounded ? ALLOWANCE : 4 * SILENCE);

	while (now < limit && !have_finished(living_ranks()) && (must_finish() || !is_bounded))
		agenda_run(now + 20 * MS);
	explain();
	if (must_finish()) {
		demand(have_finished(living_ranks()), "the group does not finish");
		close_all();
	}
	group_end();
}
