/* A member's process: its keeper, and an application that sends and receives. */
#include <errno.h>

#include "sim/order/group.h"

#define LONGEST_MESSAGE 1024

struct group group;

void take_step(void)
{
	if (++group.steps == group.fatal_step)
		group.at_fatal_step(NULL);
}

bool process_is_awake(const struct process *process)
{
	return process->is_alive && now >= process->paused_until;
}

void process_kill(struct process *process)
{
	if (process->is_alive)
		trace("n%u ends", process->rank);
	process->is_alive = false;
}

static void receive_all(struct process *process)
{
	uint8_t data[LONGEST_MESSAGE] __attribute__((aligned(8)));
	struct spinet_ordered_event event;

	while (process->is_alive && now >= process->reads_from && !process->member.is_closing &&
	       member_read(&process->member, &event, data))
		ledger_check(process, &event);
}

static void work(void *subject)
{
	struct process *process = subject;

	process->is_due = false;
	if (!process_is_awake(process))
		return;
	member_work(&process->member);
	receive_all(process);
}

void process_wake(struct process *process)
{
	if (!process->is_due)
		after(up_to(group.delay), work, process);
	process->is_due = true;
}

static void keep(void *subject)
{
	struct process *process = subject;
	struct member *member = &process->member;

	if (process_is_awake(process)) {
		member_tend(member, now);
		receive_all(process);
		demand(!member->error || member->error == ESTALE, "n%u fails: %s", process->rank,
		       member->error_text);
		if (member_is_done(member))
			process_kill(process);
	}
	if (process->is_alive)
		after(between(5 * MS, 25 * MS), keep, process);
}

static void send_some(void *subject)
{
	struct process *process = subject;
	uint8_t bytes[LONGEST_MESSAGE];
	bool has_room = true;

	for (uint64_t burst = 1 + up_to(8);
	     burst && has_room && process_is_awake(process) && process->sent < process->to_send;
	     burst--) {
		const uint32_t length = ledger_write_message(process, bytes);

		process->sent++;
		has_room = member_send(&process->member, bytes, length);
		process->sent -= !has_room;
	}
	if (process->is_alive && process->sent < process->to_send)
		after(up_to(group.pace) + (has_room && process_is_awake(process) ? 0 : 5 * MS),
		      send_some, process);
	process_wake(process);
}

struct process *process_start(uint32_t rank, uint32_t messages, bool from_now)
{
	struct process *process = &group.processes[group.process_count];
	struct member_settings settings = group.settings;

	demand(group.process_count < MOST_PROCESSES, "too many processes");
	*process = (struct process){ .number = group.process_count++,
				     .rank = rank,
				     .is_alive = true,
				     .to_send = messages,
				     .next_position = NEVER,
				     .heap = malloc(member_heap_size(&settings)) };
	settings.self = rank;
	settings.incarnation = random_word() | 1;
	settings.from_now = from_now;
	settings.send = transport_send;
	settings.link = process;
	demand(process->heap && member_init(&process->member, &settings, process->heap, now),
	       "out of memory");
	trace("n%u starts, as process %u", rank, process->number);
	group.at_rank[rank] = process;
	after(0, keep, process);
	after(up_to(group.pace), send_some, process);
	return process;
}

void processes_release(void)
{
	for (uint32_t i = 0; i < group.process_count; i++) {
		member_release(&group.processes[i].member);
		free(group.processes[i].heap);
	}
	group.process_count = 0;
}
