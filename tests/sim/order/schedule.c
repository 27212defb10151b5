#include "sim/order/schedule.h"

static const char *const names[ORDER_MEMBERS] = { "n0",	 "n1",	"n2",  "n3", "n4",  "n5",
						  "n6",	 "n7",	"n8",  "n9", "n10", "n11",
						  "n12", "n13", "n14", "n15" };

void group_begin(uint64_t seed, uint32_t count, uint32_t resilience)
{
	agenda_begin(seed);
	ledger_begin();
	memset(&group.at_rank, 0, sizeof(group) - offsetof(struct group, at_rank));
	group.settings = (struct member_settings){
		.terms = { .count = count, .resilience = resilience, .silence = SILENCE },
		.window = 256,
		.longest = 96,
		.history = LARGE_HISTORY,
		.first_patience = NEVER,
		.patience = NEVER,
	};
	for (uint32_t rank = 0; rank < count; rank++) {
		group.settings.terms.hosts[rank].host[15] = (uint8_t)rank;
		group.settings.names[rank] = names[rank];
	}
	group.segment = 48;
	group.delay = 100 * US;
	group.pace = 200 * US;
	group.longest_message = group.settings.longest - sizeof(struct record);
}

void group_cut(uint32_t ranks, uint64_t until)
{
	trace("the ranks %x are cut off", ranks);
	each_bit(inside, ranks)
		each_bit(outside, (RANK_BIT(ORDER_MEMBERS) - 1) & ~ranks)
			group.cut_until[inside][outside] = group.cut_until[outside][inside] = until;
}

uint32_t living_ranks(void)
{
	uint32_t ranks = 0;

	for (uint32_t rank = 0; rank < group.settings.terms.count; rank++)
		if (group.at_rank[rank] && group.at_rank[rank]->is_alive &&
		    !group.at_rank[rank]->member.own.has_left)
			ranks |= RANK_BIT(rank);
	return ranks;
}

bool have_finished(uint32_t ranks)
{
	each_bit(rank, ranks) {
		const struct process *process = group.at_rank[rank];
		const struct bulletin *own = &process->member.own;

		if (own->step != STEP_RUNNING || own->view.members != ranks ||
		    process->received_own < process->to_send ||
		    process->next_position != ledger_end())
			return false;
	}
	return true;
}

bool run_until_finished(uint32_t ranks, uint64_t allowance)
{
	for (const uint64_t limit = now + allowance; now < limit && !have_finished(ranks);)
		agenda_run(now + 5 * MS);
	return have_finished(ranks);
}

void group_end(void)
{
	transport_reset();
	processes_release();
}

void schedule_run(uint64_t seed)
{
	if (!sweep_run(seed))
		chaos_run(seed);
}

void schedule_check_wiped(void)
{
	demand(!group.process_count, "a process has outlived its schedule");
}
