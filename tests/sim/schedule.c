/* From a seed to a world, a workload and its faults. Each schedule has only some kinds of each. */
#include "sim/pipeline.h"

/* From the last fault until every operation has ended. */
#define ALLOWANCE (8000 * MS)

/* What a silent peer may add, at each of two hops. */
#define SILENT_ALLOWANCE (2 * (SILENCE_LIMIT * MS + 4000 * MS))

/* And each message, where tables are so small that it may have to give up for want of room. */
#define TIGHT_ALLOWANCE (22000 * MS)

struct world world;

struct workload {
	uint32_t longest;
	uint32_t broadcasts; /* odds */
	struct party *from;  /* of most messages, if it is set */
	struct party *to;
	uint64_t span; /* of the time in which they are sent */
};

static struct workload workload;

static struct node *any_node(void)
{
	return &world.nodes[between(0, world.node_count - 1)];
}

static struct party *any_party(void)
{
	struct node *node = any_node();

	return &node->parties[between(0, NAMES - 1)];
}

/* ---- The world ---- */

void world_begin(uint64_t seed, uint32_t node_count)
{
	agenda_begin(seed);
	world = (struct world){ .node_count = node_count, .allowance = ALLOWANCE, .calm_at = now };
	if (!node_count)
		world.node_count = (uint32_t)ONE_OF(1, 2, 2, 2, 2, 2, 3, 3, 4, MOST_NODES);
	world.is_ipv6 = one_in(3);
	world.vlan = one_in(6) ? 7 : 0;
	world.first_sequence = one_in(4) ? (uint32_t)-up_to(100) : 0;
	world.delay = ONE_OF(2 * US, 10 * US, 10 * US, 100 * US, MS);
	world.patience = ONE_OF(10 * US, MS, 20 * MS);
	for (uint32_t i = 0; i < world.node_count; i++) {
		struct node *node = &world.nodes[i];

		node->number = i;
		node->mtu = node->route_mtu = (uint32_t)ONE_OF(1280, 1500, 1500, 1500, 2200, 3506);
		node->port = (struct bottleneck){ ONE_OF(100, 800, 8000), NEVER, NEVER, 0 };
		for (uint16_t name = 0; name < NAMES; name++) {
			struct party *party = &node->parties[name];

			*party = (struct party){ .node = node, .endpoint = name + 1 };
			memcpy(party->name,
			       (char[]){ 'n', (char)('0' + i), '/', (char)('a' + name) }, 4);
		}
	}
	letters_begin();
	parcels_begin();
	transfers_begin();
	accesses_begin();
	applications_begin();
}

void world_boot(void)
{
	for (uint32_t i = 0; i < world.node_count; i++)
		node_boot(&world.nodes[i]);
}

static void check_ends(void)
{
	applications_check_ends();
	letters_check_ends();
	transfers_check_ends();
	accesses_check_ends();
	for (uint32_t i = 0; i < world.node_count; i++)
		state_check_leaks(&world.nodes[i]);
}

void world_end(void)
{
	agenda_run(NEVER);
	applications_check_sends_ended();
	/* The receives that are left were posted for messages that never came. */
	world.calm_at = now;
	world.is_timeless = false;
	world.is_ending = true;
	applications_cancel_receives();
	for (uint32_t i = 0; i < world.node_count; i++)
		service_kick(&world.nodes[i]);
	agenda_run(NEVER);
	check_ends();
	for (uint32_t i = 0; i < world.node_count; i++)
		node_halt(&world.nodes[i]);
}

/* Only a "b" is directed, and never to an earlier one: so no message reaches a party twice. */
static void draw_directory(void)
{
	struct party *first = &any_node()->parties[1];
	struct party *second = &any_node()->parties[1];
	struct party *const directed[] = { first, second };

	for (uint32_t i = 0; i < (first == second ? 1 : 2); i++) {
		struct party *party = directed[i];

		party->recycles = one_in(4);
		party->targets[party->target_count++] =
			party->recycles ? party - 1 : &any_node()->parties[0];
		if (party->recycles)
			continue;
		if (party != second && one_in(2))
			party->targets[party->target_count++] = second;

		struct party *other = any_party();

		if (other != first && other != second && other != party->targets[0])
			party->targets[party->target_count++] = other;
	}
}

static void connect_all(void)
{
	for (uint32_t i = 0; i < world.node_count * NAMES; i++) {
		for (uint32_t k = i; k < world.node_count * NAMES; k++)
			connection_open_at_once(&world.nodes[i / NAMES].parties[i % NAMES],
						&world.nodes[k / NAMES].parties[k % NAMES]);
	}
}

/* ---- The workload ---- */

static uint32_t draw_length(const struct party *from, const struct party *to)
{
	const uint64_t segment = largest_segment(MIN(from->node->mtu, to->node->mtu),
						 !world.is_ipv6 || from->node == to->node);
	uint64_t length = one_in(3) ? between(0, workload.longest) : up_to(workload.longest);

	if (one_in(3))
		length = ONE_OF(1, 1, 2, 3, WIRE_EAGER, WIRE_EAGER + 1, 64, WINDOW, WIRE_SPAN) *
			 segment;
	else if (one_in(8))
		length = ONE_OF(1, BUFFER_SIZE, RING_SIZE);
	length += length ? between(0, 2) - 1 : 0;
	return (uint32_t)(length <= workload.longest ? length : up_to(workload.longest));
}

static void send_parcel(void)
{
	struct party *from = &any_node()->parties[0];

	if (world.is_tight)
		world.allowance += TIGHT_ALLOWANCE;
	if (from->application)
		parcel_send(from, draw_length(from, pipeline.places[1].party));
}

static void send_letter(void *subject)
{
	if (world.has_pipeline)
		return send_parcel();

	struct party *from = workload.from && !one_in(8) ? workload.from : any_party();
	struct party *to = workload.to && !one_in(8) ? workload.to : any_party();
	const bool is_broadcast = one_in(workload.broadcasts);

	(void)subject;
	if (is_broadcast)
		to = &to->node->parties[0];
	if (!from->application || letters_are_scarce())
		return;

	struct letter *letter = letter_make(FROM_APPLICATION, from, to, draw_length(from, to));

	if (world.is_tight)
		world.allowance += TIGHT_ALLOWANCE;
	if (is_broadcast)
		send_add_branches(letter);
	if (!one_in(3))
		receive_provide(letter);
	send_post(letter);
}

static void access_memory(void *subject)
{
	struct party *from = workload.from ? workload.from : any_party();

	(void)subject;
	if (world.is_tight)
		world.allowance += TIGHT_ALLOWANCE;
	access_post(from, workload.to ? workload.to : any_party());
}

static void draw_workload(void)
{
	uint64_t count = between(1, 8);

	workload = (struct workload){ .longest = (uint32_t)ONE_OF(3000, 30000, 30000, 70000) };
	if (one_in(12)) {
		count = between(1, 2);
		workload.longest = one_in(4) ? LONGEST_LETTER : 3 * RING_SIZE;
	} else if (!world.is_timeless && one_in(16)) {
		/* So many may take every place or ring, and then only a tick asks again. */
		count = between(20, 150);
		workload.longest = (uint32_t)ONE_OF(100, 5000);
	}
	workload.broadcasts = world.node_count > 2 && one_in(2) ? 2 : 0;
	workload.from = one_in(2) ? any_party() : NULL;
	workload.to = one_in(2) ? any_party() : NULL;
	workload.span = ONE_OF(0, 50 * US, MS, 30 * MS);
	while (count--)
		after(between(0, workload.span), send_letter, NULL);
	for (count = world.has_transfers ? ONE_OF(0, 2, 10, 40) : 0; count; count--)
		after(between(0, workload.span), access_memory, NULL);
}

/* ---- Faults ---- */

/* The fault lasts that long, and a few messages are sent at its end. */
static uint64_t draw_outage(void)
{
	static const uint64_t longest_brief = 300 * MS;
	uint64_t length = between(0, ONE_OF(MS, 20 * MS, 300 * MS));

	/* Two long ones would add up to a silence that neither explains. */
	if (world.longest_outage <= longest_brief && one_in(8))
		length = ONE_OF(5000 * MS, 12000 * MS);
	world.longest_outage = MAX(world.longest_outage, length);
	if (length > longest_brief)
		world.allowance += SILENT_ALLOWANCE;
	world.calm_at = MAX(world.calm_at, now + length);
	for (uint64_t count = between(0, 2); count; count--)
		after(length + up_to(20 * MS), send_letter, NULL);
	return length;
}

static void cut_link(void *subject)
{
	struct node *node = subject;
	const uint64_t until = now + draw_outage();
	const uint64_t kind = between(0, 2);

	trace("n%u is cut off (%s) until %lu ms", node->number,
	      (const char *[]){ "both ways", "inward", "outward" }[kind], until / MS);
	for (uint32_t i = 0; i < world.node_count; i++) {
		uint64_t *inward = &world.nodes[i].cut_until[node->number];

		if (kind != 2)
			*inward = MAX(*inward, until);
		if (kind != 1)
			node->cut_until[i] = MAX(node->cut_until[i], until);
	}
}

static void pause_service(void *subject)
{
	struct node *node = subject;
	const uint64_t until = now + draw_outage();

	trace("n%u pauses its service until %lu ms", node->number, until / MS);
	node->service.paused_until = MAX(node->service.paused_until, until);
}

static void restart_node(void *subject)
{
	struct node *node = subject;

	if (node->running)
		return after(MS, restart_node, node);
	if (!node->runtime)
		return;
	trace("n%u goes down", node->number);
	letters_forget(node);
	node_halt(node);
	after(draw_outage(), node_boot, node);
	world.allowance += SILENT_ALLOWANCE;
}

static void kill_application(void *subject)
{
	struct party *party = subject;

	if (!party->application)
		return;
	trace("%s is killed", party->name);
	application_kill(party);
	service_kick(party->node);
	service_reclaim_soon(party->node);
	after(between(0, ONE_OF(MS, 300 * MS)), application_start, party);
}

static void swap_function(void *subject)
{
	struct party *party = subject;

	if (party->node->runtime)
		function_attach_any(party);
}

static void change_route(void *subject)
{
	struct node *node = subject;

	node->route_mtu = (uint32_t)between(1280, node->mtu);
	trace("n%u has a route with an MTU of %u", node->number, node->route_mtu);
	if (node->runtime)
		connections_follow_route(node);
}

static void end_crowd(void *subject)
{
	struct node *node = subject;

	if (node->runtime)
		state_crowd(node, false);
}

static void crowd_node(void *subject)
{
	struct node *node = subject;

	if (!node->runtime)
		return;
	trace("n%u is short of buffers for a while", node->number);
	state_crowd(node, true);
	after(between(0, ONE_OF(MS, 20 * MS, 300 * MS)), end_crowd, node);
}

static uint32_t draw_odds(uint32_t in_schedules)
{
	return one_in(in_schedules) ? (uint32_t)ONE_OF(3, 10, 10, 30, 100) : 0;
}

static void draw_chances(void)
{
	world.faults.loss = draw_odds(2);
	world.faults.duplication = draw_odds(3);
	world.faults.reordering = draw_odds(3);
	world.faults.corruption = draw_odds(4);
	world.faults.long_delay = draw_odds(3);
	world.faults.lost_bell = draw_odds(5);
	world.faults.failed_clone = draw_odds(5);
	world.faults.stall = draw_odds(3) * 2;
	world.faults.slow_handler = draw_odds(3);
	world.cancels = (uint32_t)ONE_OF(0, 3, 16);
	world.calm_at = now + ONE_OF(5 * MS, 100 * MS, 1000 * MS);
	world.is_tight = one_in(10);
	for (uint32_t i = 0; i < world.node_count; i++) {
		struct node *node = &world.nodes[i];
		struct bottleneck *port = &node->port;

		node->is_generic = one_in(6);
		node->small_frames = (uint32_t)ONE_OF(0, 0, 0, 1, 4);
		if (one_in(4))
			port->longest_wait = between(4, 100) * port->ns_per_kilobyte;
		if (one_in(4))
			port->marking_wait = between(2, 30) * port->ns_per_kilobyte;
	}
}

static void draw_incidents(void)
{
	static action *const of_nodes[] = { cut_link, pause_service, restart_node, change_route };
	static action *const of_parties[] = { kill_application, swap_function };

	for (uint32_t i = 0; i < world.node_count; i++) {
		if (one_in(6))
			after(up_to(workload.span), crowd_node, &world.nodes[i]);
		if (world.has_pipeline && one_in(4))
			after(up_to(workload.span), pipeline_change, &world.nodes[i]);
	}
	for (uint64_t count = ONE_OF(0, 0, 0, 1, 1, 3); count; count--) {
		const uint64_t kind = between(0, ARRAY_SIZE(of_nodes) + ARRAY_SIZE(of_parties) - 1);
		const uint64_t delay = between(0, workload.span + ONE_OF(10, 100) * world.delay +
							  ONE_OF(0, 10 * MS));
		struct party *party = workload.to && one_in(2) ? workload.to : any_party();

		if (kind < ARRAY_SIZE(of_nodes))
			after(delay, of_nodes[kind], party->node);
		else
			after(delay, of_parties[kind - ARRAY_SIZE(of_nodes)], party);
	}
}

void schedule_run(uint64_t seed)
{
	world_begin(seed, 0);
	/* On a clean link a transfer needs no service, so there no tick can hide a lost wake-up. */
	world.is_timeless = world.node_count < MOST_NODES && one_in(10);
	world.failures = (uint32_t)ONE_OF(0, 6, 60, 60);
	world.has_transfers = one_in(4);
	world.has_pipeline = one_in(8);
	if (world.has_pipeline)
		pipeline_draw();
	else if (one_in(6))
		draw_directory();
	if (!world.is_timeless)
		draw_chances();
	world_boot();
	if (world.is_timeless || (world.node_count <= 3 && one_in(2)))
		connect_all();
	draw_workload();
	if (!world.is_timeless)
		draw_incidents();
	world_end();
}
