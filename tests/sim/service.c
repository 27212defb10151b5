/* A node's life, its ticker and its reclaiming, paced as loader/service/ paces them. */
#include <sys/mman.h>

#include "sim/pipeline.h"

#define CALM_TICK_MS	 5U
#define TROUBLED_TICK_MS 1U
#define TROUBLE_LASTS_MS 200U
#define STAYS_UP_MS	 50U
#define LONGEST_STEP_MS	 500U
#define RECLAIM_DELAY	 (100 * MS)
#define WAKING_TIME	 (30 * US)
#define SMALLEST_BELL	 1514U

bool service_is_paused(const struct node *node, action *act, void *subject)
{
	if (now < node->service.paused_until)
		at(node->service.paused_until, act, subject);
	return now < node->service.paused_until;
}

/* Returns the milliseconds until the next tick, or NO_DEADLINE. */
static uint32_t tick(struct node *node)
{
	struct service *service = &node->service;
	struct node_state *state = node->state;
	const uint32_t ticks = state->ticks;
	const uint64_t now_ms = now / MS;
	struct packet *bell = kernel_bell(node, 0);

	if (state->ticker == TICKER_BUSY)
		service->busy_at = now_ms;
	state->ticker = TICKER_QUIET;
	state->clock += (uint32_t)MIN(now_ms - service->ticked_at, LONGEST_STEP_MS);
	service->ticked_at = now_ms;
	if (bell)
		kernel_receive(bell);
	if (state->trouble)
		service->troubled_at = now_ms;
	state->trouble = false;
	if (state->ticks == ticks || now_ms - service->busy_at < STAYS_UP_MS ||
	    state->ticker != TICKER_QUIET)
		return now_ms - service->troubled_at < TROUBLE_LASTS_MS ? TROUBLED_TICK_MS :
									  CALM_TICK_MS;
	state->ticker = TICKER_ASLEEP;
	return MAX(state->next_tick, TROUBLED_TICK_MS);
}

static void run_ticker(void *subject)
{
	struct node *node = subject;
	struct service *service = &node->service;

	if (service_is_paused(node, run_ticker, node) || !alarm_is_due(&service->ticks))
		return;
	demand(now < world.calm_at + world.allowance || state_is_idle(node->state),
	       "n%u still has messages under way, %lu ms after the last fault", node->number,
	       (now - world.calm_at) / MS);
	demand(now < world.calm_at + 2 * world.allowance, "n%u never stops ticking", node->number);
	if (node->state->news)
		connections_tend_soon(node);
	node->state->news = false;
	service->is_ticking = true;
	service->is_kicked = false;

	const uint32_t pause = tick(node);

	service->is_ticking = false;
	if (service->is_kicked)
		service_kick(node);
	else if (pause != NO_DEADLINE)
		alarm_set(&service->ticks, now + pause * MS + between(0, 2 * WAKING_TIME),
			  run_ticker, node);
}

void service_kick(struct node *node)
{
	node->service.is_kicked = true;
	if (!node->service.is_ticking && !world.is_timeless)
		alarm_set(&node->service.ticks, now + WAKING_TIME, run_ticker, node);
}

/* Each of these returns whether something must wait for another pass. */
static bool free_connections(struct node *node, const struct references *found)
{
	bool must_wait = false;

	for (uint32_t i = 1; i < MOST_CONNECTIONS; i++) {
		struct association *association = &node->service.associations[i];

		if (association->tenure != UNPUBLISHED)
			continue;
		if (found->connections[i] || now < association->due) {
			must_wait = true;
			continue;
		}
		association->tenure = UNUSED;
		node->state->connections[i].state = CONNECTION_FREE;
		node->state->closing--;
	}
	return must_wait;
}

static bool free_heaps(struct node *node, const struct references *found)
{
	bool must_wait = false;

	for (uint32_t i = 1; i < MOST_HEAPS; i++) {
		if (!node->service.heaps[i] || node->service.heaps[i]->is_alive)
			continue;
		runtime_set_heap(node->runtime, i, NULL, 0);
		must_wait |= found->heaps[i];
		if (!found->heaps[i]) {
			node->service.heaps[i] = NULL;
			node->state->closing--;
		}
	}
	return must_wait;
}

static bool free_slots(struct node *node, const struct references *found)
{
	bool must_wait = false;

	for (uint32_t i = 1; i < MOST_SLOTS; i++) {
		if (node->service.slots[i] != UNPUBLISHED)
			continue;
		must_wait |= found->slots[i];
		if (!found->slots[i]) {
			node->service.slots[i] = UNUSED;
			runtime_unload_function(node->runtime, i);
		}
	}
	return must_wait;
}

static void reclaim(void *subject)
{
	struct node *node = subject;

	if (service_is_paused(node, reclaim, node) || !alarm_is_due(&node->service.reclaims))
		return;
	/* That is the grace period. */
	if (node->running)
		return service_reclaim_soon(node);

	const struct references found = state_references(node->state);
	bool must_wait = free_connections(node, &found);

	must_wait |= free_heaps(node, &found);
	must_wait |= free_slots(node, &found);
	if (must_wait) {
		service_reclaim_soon(node);
		service_kick(node);
	}
}

void service_reclaim_soon(struct node *node)
{
	if (!world.is_timeless)
		alarm_set(&node->service.reclaims, now + RECLAIM_DELAY, reclaim, node);
}

static uint64_t read_clock(void *context)
{
	(void)context;
	return now;
}

static void sound_alarm(void *context, uint32_t heap)
{
	struct node *node = context;

	if (heap)
		application_wake_soon(node->service.heaps[heap]);
	else
		service_kick(node);
}

void *memory_reserve(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	demand(memory != MAP_FAILED, "out of memory");
	return memory;
}

static void set_up_state(struct node *node)
{
	struct node_state *state = node->state;

	node_state_init(state, PORT);
	state->generic = node->is_generic;
	state->largest_frame = 14 + node->mtu;
	state->bell_size = MAX(state->largest_frame, SMALLEST_BELL);
	state->links[1].ifindex = LINK_IFINDEX;
	mac_of(node, state->links[1].mac);
	/* A node that has run for 49 days sees its clock wrap. */
	state->clock = one_in(4) ? (uint32_t)-up_to(1000) : 0;
	state->ticks = state->clock / CALM_TICK_MS;
	if (world.is_tight)
		state_shrink(state);
}

void node_boot(void *subject)
{
	static struct node_state *states[MOST_NODES];
	static void *own_heaps[MOST_NODES];
	struct node *node = subject;
	const struct runtime_host host = { .context = node,
					   .clock_ns = read_clock,
					   .sound_alarm = sound_alarm };

	if (!states[node->number]) {
		states[node->number] = memory_reserve(sizeof(struct node_state));
		own_heaps[node->number] = memory_reserve(NODE_HEAP_SIZE);
	}
	trace("n%u boots: MTU %u%s", node->number, node->mtu, node->is_generic ? ", generic" : "");
	node->state = states[node->number];
	node->boots++;
	node->crowd = 0;
	node->service.ticked_at = now / MS;
	set_up_state(node);
	node->runtime = runtime_create(node->state, &host);
	demand(node->runtime, "out of memory");
	runtime_set_heap(node->runtime, 0, own_heaps[node->number], NODE_HEAP_SIZE);
	shipped_list(node);
	if (world.has_pipeline)
		pipeline_boot(node);
	connections_stock(node);
	for (uint32_t i = 0; i < NAMES; i++) {
		struct party *party = &node->parties[i];

		node->state->endpoints[party->endpoint].name[0] = address_of(party).endpoint[0];
		function_attach_any(party);
		application_start(party);
	}
	service_kick(node);
}

void node_halt(struct node *node)
{
	for (uint32_t i = 0; i < NAMES; i++) {
		application_kill(&node->parties[i]);
		node->parties[i].slot = 0;
	}
	runtime_destroy(take_pointer(&node->runtime));
	state_wipe(node->state);
	node->service = (struct service){ 0 };
}
