/* Whoever first receives an event fixes it for all, whether or not it lives to tell. */
#include <inttypes.h>

#include "sim/order/group.h"

#define MOST_ENTRIES (1U << 20)
#define IS_CHANGE    (1ULL << 63)
#define IS_MESSAGE   (1ULL << 62)

#define ENTRY_AT(position) (&entries[(position) / sizeof(struct record)])

struct label {
	uint32_t process;
	uint32_t count;
};

/* By position, in steps of the shortest record. One that joins may be ahead of all the others. */
static struct entry {
	uint64_t content; /* 0 while nobody has received it */
	uint64_t position;
	uint64_t next;
} entries[MOST_ENTRIES];
static uint64_t checked; /* the sequence has no hole up to here */
static uint64_t end;
static uint64_t origin;
static uint32_t members;

void ledger_begin(void)
{
	memset(entries, 0, (size_t)(ENTRY_AT(end) - entries) * sizeof(*entries));
	checked = end = origin = members = 0;
}

uint64_t ledger_end(void)
{
	return end;
}

static uint8_t byte_of(struct label label, uint64_t index)
{
	return (uint8_t)(label.process * 151 + label.count * 31 + index * 7);
}

static uint32_t length_of(struct label label)
{
	const uint32_t mixed = (label.process * 40503 + label.count) * 2654435761U >> 8;

	return (uint32_t)sizeof(label) +
	       (mixed >> 4) % ((group.longest_message - (uint32_t)sizeof(label) + 1) >> mixed % 3);
}

uint32_t ledger_write_message(const struct process *process, uint8_t *bytes)
{
	const struct label label = { process->number, process->sent };

	memcpy(bytes, &label, sizeof(label));
	for (uint32_t i = sizeof(label); i < length_of(label); i++)
		bytes[i] = byte_of(label, i);
	return length_of(label);
}

static struct label check_bytes(const struct process *process,
				const struct spinet_ordered_event *event)
{
	const struct label label = *(const struct label *)event->data;
	bool is_sound = event->length == length_of(label) && label.process < group.process_count &&
			group.processes[label.process].rank == event->rank &&
			label.count < group.processes[label.process].sent;

	for (uint64_t i = sizeof(label); is_sound && i < event->length; i++)
		is_sound = ((const uint8_t *)event->data)[i] == byte_of(label, i);
	demand(is_sound, "n%u receives a message that nobody sent", process->rank);
	return label;
}

/* A group may begin afresh only when nobody is left who remembers the last. */
static void check_origin(struct process *process)
{
	process->origin = process->member.own.view.origin;
	if (process->origin == origin)
		return;
	for (uint32_t i = 0; origin && i < group.process_count; i++)
		demand(!group.processes[i].is_alive || group.processes[i].origin != origin,
		       "n%u is in a second group", process->rank);
	ledger_begin();
	origin = process->origin;
}

static void check_in_order(uint64_t content)
{
	digest_add(content);
	if (content & IS_CHANGE) {
		members = (uint16_t)(content >> 32);
		demand(2 * count_bits(members) > group.settings.terms.count,
		       "a minority has gone on");
		return;
	}

	struct process *sender = &group.processes[(uint16_t)(content >> 32)];

	demand(members >> sender->rank & 1, "n%u sends while it is no member", sender->rank);
	demand((uint32_t)content == sender->sequenced++,
	       "the messages of n%u have a gap or a repeat, at its %u", sender->rank,
	       (uint32_t)content);
}

static void enter(const struct process *process, uint64_t position, uint64_t content)
{
	struct entry *entry = ENTRY_AT(position);

	demand(ENTRY_AT(process->next_position) < entries + MOST_ENTRIES,
	       "the sequence is endless");
	demand(entry->content ? entry->content == content && entry->position == position :
				position >= checked,
	       "n%u has another sequence at position %" PRIu64, process->rank, position);
	*entry = (struct entry){ content, position, process->next_position };
	end = MAX(end, process->next_position);
	for (; (entry = ENTRY_AT(checked))->content; checked = entry->next)
		check_in_order(entry->content);
}

void ledger_check(struct process *process, const struct spinet_ordered_event *event)
{
	const bool is_change = event->kind == SPINET_ORDERED_CHANGE;
	const struct label label = is_change ? (struct label){ 0 } : check_bytes(process, event);
	const uint64_t content =
		is_change ? IS_CHANGE | event->members << 32 | event->joined << 16 | event->rank :
			    IS_MESSAGE | (uint64_t)label.process << 32 | label.count;
	const bool skips = process->next_position == NEVER && process->member.settings.from_now;

	trace("n%u receives %" PRIx64 " at %" PRIu64, process->rank, content, event->position);
	check_origin(process);
	if (skips)
		demand(is_change && event->joined >> process->rank & 1,
		       "n%u does not begin with its own coming", process->rank);
	else
		demand(event->position ==
			       (process->next_position == NEVER ? 0 : process->next_position),
		       "n%u receives out of turn", process->rank);
	process->next_position = process->member.read;
	process->received_own += !is_change && label.process == process->number;
	enter(process, event->position, content);
}
