/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Freeing what has been unpublished, once no descriptor of the runtime refers to it. */
#include <malloc.h>
#include <sys/param.h>

#include "service/service.h"

/* Each pass waits for a grace period, so it gathers what it can first. */
#define RECLAIM_DELAY_MS 100
#define IDLE_MS		 1000
#define HEAPS_AT_ONCE	 128

struct references {
	bool connections[NODE_CONNECTIONS];
	bool heaps[NODE_HEAPS];
	bool slots[NODE_SLOTS];
	bool endpoints[NODE_ENDPOINTS];
	uint32_t closing;
};

void reclaim_soon(struct service *service)
{
	service->reclaims_at = MIN(service->reclaims_at, now_ms() + RECLAIM_DELAY_MS);
}

/* In the order in which references pass: a message that ends may send from its receive. */
static void find_references(const struct node_state *state, struct references *found)
{
	for (uint32_t i = 1; i < NODE_MESSAGES; i++) {
		const struct message *message = &state->messages[i];
		const uint32_t handle = observe(message->connection);

		found->connections[handle % NODE_CONNECTIONS] = true;
		for (uint32_t stage = 0; handle && stage < STAGES; stage++)
			found->slots[observe(message->stages[stage].slot) % NODE_SLOTS] = true;
	}
	for (uint32_t i = 1; i < NODE_RECEIVES; i++)
		found->heaps[observe(state->receives[i].heap) % NODE_HEAPS] = true;
	for (uint32_t i = 1; i < NODE_SENDS; i++) {
		const uint32_t handle = observe(state->sends[i].connection);

		found->connections[handle % NODE_CONNECTIONS] = true;
		if (!handle)
			continue;
		found->heaps[observe(state->sends[i].plan.heap) % NODE_HEAPS] = true;
		found->slots[observe(state->sends[i].plan.filler) % NODE_SLOTS] = true;
	}
}

static void age(enum tenure *tenure)
{
	if (*tenure == UNPUBLISHED)
		*tenure = UNREACHABLE;
}

struct removal {
	struct service *service;
	uint32_t heap;
	bool is_aside;
	pthread_t thread;
};

static void *remove_heap(void *argument)
{
	const struct removal *removal = argument;
	struct service *service = removal->service;

	service->engine->remove_heap(service, removal->heap);
	service->heaps[removal->heap].tenure = UNREACHABLE;
	return NULL;
}

/*
 * A heap's memory goes at once: what still refers to it finds its copies failing. With XDP each
 * removal waits for a grace period, which those that are made together share. Returns their number.
 */
static uint32_t remove_heaps(struct service *service)
{
	struct removal removals[HEAPS_AT_ONCE];
	uint32_t count = 0;

	for (uint32_t i = 1; i < NODE_HEAPS && count < HEAPS_AT_ONCE; i++) {
		if (service->heaps[i].tenure != UNPUBLISHED)
			continue;

		struct removal *removal = &removals[count++];

		*removal = (struct removal){ .service = service, .heap = i };
		removal->is_aside =
			service->engine->is_xdp &&
			pthread_create(&removal->thread, NULL, remove_heap, removal) == 0;
		if (!removal->is_aside)
			remove_heap(removal);
	}
	for (uint32_t i = 0; i < count; i++) {
		if (removals[i].is_aside)
			pthread_join(removals[i].thread, NULL);
	}
	if (count == HEAPS_AT_ONCE)
		reclaim_soon(service);
	return count;
}

static void await_grace(struct service *service)
{
	bool needs_grace = false;

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++)
		needs_grace |= service->connections[i].tenure == UNPUBLISHED;
	for (uint32_t i = 1; i < NODE_SLOTS; i++)
		needs_grace |= service->slots[i].tenure == UNPUBLISHED;
	if (remove_heaps(service) == 0 && needs_grace)
		service->engine->await_grace(service);
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++)
		age(&service->connections[i].tenure);
	for (uint32_t i = 1; i < NODE_SLOTS; i++)
		age(&service->slots[i].tenure);
}

/* Whether an element is to be freed now. One that must wait brings on another pass. */
static bool is_ripe(struct service *service, enum tenure tenure, bool must_wait)
{
	if (tenure == UNREACHABLE && must_wait)
		reclaim_soon(service);
	return tenure == UNREACHABLE && !must_wait;
}

static void free_connections(struct service *service, struct references *found)
{
	const uint64_t now = now_ms();

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection_record *record = &service->connections[i];
		struct connection *connection = &service->state->connections[i];

		if (is_ripe(service, record->tenure, found->connections[i] || now < record->due)) {
			publish(connection->state, CONNECTION_FREE);
			publish(record->tenure, UNUSED);
		}
		if (record->tenure != UNUSED)
			found->endpoints[observe(connection->endpoint) % NODE_ENDPOINTS] = true;
		found->closing += record->tenure > IN_USE;
	}
}

static bool is_crowded(const struct service *service)
{
	uint32_t endpoints = 0;
	uint32_t connections = 0;

	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++)
		endpoints += service->endpoints[i].tenure == IN_USE;
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++)
		connections += service->connections[i].tenure == IN_USE;
	return endpoints > NODE_ENDPOINTS / 4 || connections > NODE_CONNECTIONS / 2;
}

/*
 * An endpoint keeps its connections for its next application, as a peer may hold one and send
 * later. Only on a crowded node do they go, once they have been idle for a while.
 */
static void close_idle_connections(struct service *service, const struct references *found)
{
	const uint64_t now = now_ms();

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection_record *record = &service->connections[i];
		struct connection *connection = &service->state->connections[i];
		const uint32_t messages =
			(uint32_t)(connection->messages_sent + connection->messages_received + 1);

		if (record->tenure != IN_USE || observe(connection->state) != CONNECTION_OPEN ||
		    service->state->endpoints[connection->endpoint].heap || connection->slot ||
		    found->connections[i])
			continue;
		if (record->messages_seen != messages)
			record->idle_since = now;
		record->messages_seen = messages;
		if (now - record->idle_since >= IDLE_MS)
			connection_close(service, connection, SPINET_PEER_CLOSED, true);
		reclaim_soon(service);
	}
}

/* A heap that a process still maps keeps its record, for the quota. */
static void free_heaps(struct service *service, struct references *found)
{
	const struct engine *engine = service->engine;

	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		struct heap_record *heap = &service->heaps[i];
		const bool is_done = is_ripe(service, heap->tenure, found->heaps[i]);

		if (is_done && engine->heap_lingers && engine->heap_lingers(service, i))
			service->reclaims_at = MIN(service->reclaims_at, now_ms() + IDLE_MS);
		else if (is_done)
			heap->tenure = UNUSED;
		if (!is_done && heap->tenure != UNUSED)
			found->endpoints[service->state->heaps[i].endpoint % NODE_ENDPOINTS] = true;
		found->closing += !is_done && heap->tenure > IN_USE;
	}
}

static void free_slots(struct service *service, const struct references *found)
{
	for (uint32_t i = 1; i < NODE_SLOTS; i++) {
		if (is_ripe(service, service->slots[i].tenure,
			    found->slots[i] || service->slots[i].is_loading))
			slot_free(service, i);
	}
}

void reclaim(struct service *service)
{
	struct references found = { 0 };

	service->reclaims_at = NEVER;
	await_grace(service);
	find_references(service->state, &found);
	if (is_crowded(service))
		close_idle_connections(service, &found);
	free_connections(service, &found);
	free_heaps(service, &found);
	free_slots(service, &found);
	publish(service->state->closing, found.closing);
	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++) {
		if (!found.endpoints[i] && service->endpoints[i].tenure != UNUSED &&
		    !job_keeps_name(&service->endpoints[i]))
			service->endpoints[i].tenure = UNUSED;
	}
	/* What a program began just before the grace period, only a later tick has seen. */
	if (service->reclaims_at != NEVER)
		ticker_kick(service);
	else
		malloc_trim(0);
}
