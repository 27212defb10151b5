/* All that the simulator knows of the runtime's own fields, beyond those that a service writes. */
#include "sim/world.h"

static bool is_zero(const void *bytes, size_t size)
{
	return !size ||
	       (!*(const uint8_t *)bytes && !memcmp(bytes, (const uint8_t *)bytes + 1, size - 1));
}

/* Descriptors are handed out from 1 up, and none is all zeros again once it has been used. */
static size_t count_used(const void *table, size_t size, size_t count)
{
	size_t used = 1;

	while (used < count && !is_zero((const uint8_t *)table + used * size, size))
		used++;
	return used;
}

#define USED(table) count_used(state->table, sizeof(state->table[0]), ARRAY_SIZE(state->table))

/* The end of a table, which nothing has written. */
struct gap {
	const void *begin;
	const void *end;
};

#define GAP(table, used)                                            \
	{                                                           \
		state->table + MIN(used, ARRAY_SIZE(state->table)), \
			state->table + ARRAY_SIZE(state->table)     \
	}

static int compare_gaps(const void *first, const void *second)
{
	return ((const struct gap *)first)->begin < ((const struct gap *)second)->begin ? -1 : 1;
}

/* The state is megabytes, and a schedule touches kilobytes. A field that is not named is wiped. */
void state_wipe(struct node_state *state)
{
	const size_t sends = USED(sends);
	const size_t messages = USED(messages);
	const size_t receives = USED(receives);
	const size_t descriptors = sends + messages + receives;
	struct gap gaps[] = {
		GAP(slots, MOST_SLOTS),
		GAP(flows, 0),
		GAP(trace, state->trace_count + 1),
		GAP(tickets.ring, state->tickets.tail),
		GAP(endpoints, NAMES + 1),
		GAP(heaps, MOST_HEAPS),
		GAP(connections, USED(connections)),
		GAP(sends, sends),
		GAP(messages, messages),
		GAP(receives, receives),
		GAP(send_nodes, sends),
		GAP(report_nodes, messages),
		GAP(pending_nodes, messages),
		GAP(posted_nodes, receives),
#define POOL_GAP(kind) GAP(pools[kind].free, 2 * descriptors)
		POOL_GAP(0),
		POOL_GAP(1),
		POOL_GAP(2),
		POOL_GAP(3),
		POOL_GAP(4),
		POOL_GAP(5),
		POOL_GAP(6),
		POOL_GAP(7),
	};
	uint8_t *const bytes = (uint8_t *)state;
	size_t done = 0;

	qsort(gaps, ARRAY_SIZE(gaps), sizeof(*gaps), compare_gaps);
	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		memset(bytes + done, 0, (size_t)((const uint8_t *)gaps[i].begin - bytes) - done);
		done = (size_t)((const uint8_t *)gaps[i].end - bytes);
	}
	memset(bytes + done, 0, sizeof(*state) - done);
}

static bool state_is_blank(const struct node_state *state)
{
	return is_zero(state, sizeof(*state));
}

void schedule_check_wiped(void)
{
	for (uint32_t i = 0; i < world.node_count; i++)
		demand(state_is_blank(world.nodes[i].state), "state_wipe() has missed something");
}

/* Each pool keeps what the runtime sets aside for handlers and later hops, and little more. */
void state_shrink(struct node_state *state)
{
	if (one_in(2))
		state->pools[POOL_MESSAGES].capacity = (uint32_t)between(3, 12);
	if (one_in(2))
		state->pools[POOL_RINGS].capacity = (uint32_t)between(19, 21);
	if (one_in(2))
		state->pools[POOL_BUFFERS].capacity = (uint32_t)between(160, 166);
	if (one_in(4))
		state->pools[POOL_SENDS].capacity = (uint32_t)between(258, 270);
}

/* Takes so many free buffers that no handler may send, nor a get be answered; or ends that. */
void state_crowd(struct node *node, bool is_crowded)
{
	struct pool *pool = &node->state->pools[POOL_BUFFERS];
	const uint32_t left = 64;

	pool->reserved -= node->crowd;

	const uint32_t unused = pool->capacity - pool->highest + pool->free_count - pool->reserved;

	node->crowd = is_crowded && unused > left ? unused - left : 0;
	pool->reserved += node->crowd;
}

/* As if the connection had carried that many messages each way. */
void state_set_sequence(struct connection *connection, uint32_t sequence)
{
	connection->next_sequence = connection->peer_turn = connection->turn = sequence;
}

bool state_has_waiting_sends(const struct connection *connection)
{
	return connection->queues[QUEUE_WAITING].head;
}

struct references state_references(const struct node_state *state)
{
	struct references found = { 0 };

	for (uint32_t i = 1; i <= state->pools[POOL_MESSAGES].highest; i++) {
		const struct message *message = &state->messages[i];

		found.connections[message->connection % NODE_CONNECTIONS] = true;
		for (uint32_t stage = 0; message->connection && stage < STAGES; stage++)
			found.slots[message->stages[stage].slot] = true;
	}
	for (uint32_t i = 1; i <= state->pools[POOL_SENDS].highest; i++) {
		const struct send *send = &state->sends[i];

		found.connections[send->connection % NODE_CONNECTIONS] = true;
		found.heaps[send->connection ? send->plan.heap : 0] = true;
	}
	for (uint32_t i = 1; i <= state->pools[POOL_RECEIVES].highest; i++)
		found.heaps[state->receives[i].heap] = true;
	return found;
}

bool state_is_idle(const struct node_state *state)
{
	return !state->pools[POOL_SENDS].highest && !state->pools[POOL_MESSAGES].highest;
}

/* Between steps. Only a tick would free such a receive, whose ring may stop the hosts below. */
void state_check_relays(const struct node *node)
{
	for (uint32_t i = 1; i <= node->state->pools[POOL_MESSAGES].highest; i++) {
		const struct message *message = &node->state->messages[i];

		demand(!message->published || !message->status || !message->receive ||
			       message->broken || message->holds ||
			       message->base == message->segments,
		       "n%u goes on relaying a message that has failed there, but keeps its receive",
		       node->number);
	}
}

#define DEMAND_ZERO(owner, field)                                                           \
	demand(!(owner)->field, "leak: n%u is left with %s of %lu in its %s", node->number, \
	       #field, (unsigned long)(owner)->field, #owner)

static void check_connection(const struct node *node, const struct connection *connection)
{
	DEMAND_ZERO(connection, taken);
	DEMAND_ZERO(connection, due);
	DEMAND_ZERO(connection, in_flight);
	DEMAND_ZERO(connection, burst);
	DEMAND_ZERO(connection, timed);
	DEMAND_ZERO(connection, urgent_count);
	DEMAND_ZERO(connection, handler_sends);
	DEMAND_ZERO(connection, gets);
	DEMAND_ZERO(connection, opening);
	DEMAND_ZERO(connection, reports.head);
	for (uint32_t i = 0; i < SEND_STATES; i++)
		DEMAND_ZERO(connection, demand[i]);
	for (uint32_t i = 0; i < SEND_QUEUES; i++)
		DEMAND_ZERO(connection, queues[i].head);
}

void state_check_leaks(const struct node *node)
{
	const struct node_state *state = node->state;

	for (uint32_t kind = 0; kind < POOLS; kind++) {
		const struct pool *pool = &state->pools[kind];

		demand(!pool->highest && !pool->reserved,
		       "leak: pool %u of n%u has %u out and %u reserved", kind, node->number,
		       pool->highest - pool->free_count, pool->reserved);
	}
	DEMAND_ZERO(state, tickets.owed);
	DEMAND_ZERO(state, closing);
	for (uint32_t i = 0; i <= NAMES; i++) {
		DEMAND_ZERO(state, endpoints[i].pending_count);
		DEMAND_ZERO(state, endpoints[i].pending.head);
	}
	for (uint32_t i = 0; i < MOST_HEAPS; i++) {
		DEMAND_ZERO(state, heaps[i].posted_count);
		DEMAND_ZERO(state, heaps[i].unhashed);
		DEMAND_ZERO(state, heaps[i].seeker);
		for (uint32_t j = 0; j < MATCH_PATTERNS; j++)
			DEMAND_ZERO(state, heaps[i].patterns[j].receives);
		DEMAND_ZERO(state, heaps[i].reading);
		DEMAND_ZERO(state, heaps[i].sends);
		DEMAND_ZERO(state, heaps[i].receives);
	}
	for (uint32_t i = 0; i < MOST_CONNECTIONS && (i == 0 || state->connections[i].handle); i++)
		check_connection(node, &state->connections[i]);
}
