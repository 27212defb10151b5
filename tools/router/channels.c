/* The channels that this host sends on: their trees, and the claims on the routers of each. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <spinet/channel.h>
#include <string.h>

#include "router/router.h"

#define RENEWAL_TICKS  10
#define PATIENCE_TICKS 40

#define PACKET_OVERHEAD (sizeof(struct iphdr) + sizeof(struct udphdr) + sizeof(struct cycle_header))

struct branch {
	struct claim claim; /* its edition is 0 for a router outside the tree */
	bool is_admitted;
};

struct channel {
	uint32_t number;
	uint64_t rate;
	struct passage policy;
	uint16_t listeners[SPINET_MAX_LISTENERS];
	uint32_t listener_count;
	bool is_open; /* its owner has been told so */
	uint32_t ticks;
	struct branch *tree; /* with a place for every router */
};

/* From the time of day, so that a router that is started again goes on above its last. */
static uint64_t new_edition(void)
{
	static uint64_t last;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);

	const uint64_t time = (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;

	return last = time > last ? time : last + 1;
}

static void release(struct router *router, uint32_t at, const struct claim *claim)
{
	if (at == router->config->self)
		reservation_release(router, at, claim);
	else
		letters_post(router, at, LETTER_RELEASE, claim);
}

void channel_end(struct router *router, struct client *client)
{
	struct channel *channel = take_pointer(&client->channel);

	for (uint32_t i = 0; channel && i < router->topology->routers; i++) {
		if (channel->tree[i].claim.edition)
			release(router, i, &channel->tree[i].claim);
	}
	if (channel)
		free(channel->tree);
	free(channel);
}

/* The owner reads the reason, and after it the end of the connection. */
#define FAIL(router, client, ...)                                       \
	(client_fail(client, __VA_ARGS__), channel_end(router, client), \
	 shutdown((client)->fd, SHUT_WR))

static void refuse(struct router *router, struct client *client, uint32_t at,
		   const struct claim *claim)
{
	if (claim->port >= degree_of(&router->topology->ports, at))
		FAIL(router, client, ENOSPC, "router %u carries its limit of %d channels", at,
		     MOST_PASSAGES);
	else
		FAIL(router, client, ENOSPC,
		     "the channel needs %.3f Mb/s, and port %u of router %u has %.3f left to reserve",
		     (double)client->channel->rate / 1e6, claim->port, at,
		     (double)claim->rate / 1e6);
}

/* Gives the first router of the tree that has not answered, or NO_ROUTER. */
static uint32_t first_silent(const struct router *router, const struct channel *channel)
{
	for (uint32_t i = 0; i < router->topology->routers; i++) {
		if (channel->tree[i].claim.edition && !channel->tree[i].is_admitted)
			return i;
	}
	return NO_ROUTER;
}

static void note_admitted(const struct router *router, const struct client *client, uint32_t at)
{
	struct channel *channel = client->channel;

	channel->tree[at].is_admitted = true;
	if (!channel->is_open && first_silent(router, channel) == NO_ROUTER) {
		channel->is_open = true;
		client_answer(client, json_object());
	}
}

static void claim_all(struct router *router, struct client *client, bool renews)
{
	const uint32_t self = router->config->self;
	const struct channel *channel = client->channel;
	struct claim own = channel->tree[self].claim;

	if (!reservation_admit(router, self, &own, &channel->policy)) {
		refuse(router, client, self, &own);
		return;
	}
	note_admitted(router, client, self);
	for (uint32_t i = 0; i < router->topology->routers; i++) {
		const struct branch *branch = &channel->tree[i];

		if (i != self && branch->claim.edition && (renews || !branch->is_admitted))
			letters_post(router, i, LETTER_RESERVE, &branch->claim);
	}
}

/*
 * Returns a listener for want of which the channel fails, or NO_ROUTER. One that is open goes on
 * while it reaches any, so that one dead host does not silence the others.
 */
static uint32_t grow_tree(const struct router *router, const struct channel *channel,
			  struct branch *tree)
{
	const uint32_t self = router->config->self;
	const struct claim blank = { .edition = new_edition(),
				     .rate = channel->rate,
				     .number = (uint16_t)channel->number,
				     .parent = NO_ROUTER };
	uint32_t cut_off = NO_ROUTER;
	bool reaches_any = false;

	tree[self].claim = blank;
	for (uint32_t i = 0; i < channel->listener_count; i++) {
		const uint32_t listener = channel->listeners[i];
		uint64_t ports = 0;

		if (listener != self && router->parents[listener] == NO_ROUTER) {
			cut_off = listener;
			continue;
		}
		reaches_any = true;
		for (uint32_t at = listener; at != NO_ROUTER; at = router->parents[at]) {
			struct claim *claim = &tree[at].claim;

			if (!claim->edition)
				*claim = blank;
			claim->parent = router->parents[at];
			claim->ports |= ports;
			claim->listens |= at == listener;
			if (at != self)
				ports = 1ULL
					<< topology_port_to(router->topology, claim->parent, at);
		}
	}
	return channel->is_open && reaches_any ? NO_ROUTER : cut_off;
}

static bool are_alike(const struct router *router, const struct branch *one,
		      const struct branch *other)
{
	for (uint32_t i = 0; i < router->topology->routers; i++) {
		if (one[i].claim.parent != other[i].claim.parent ||
		    !one[i].claim.edition != !other[i].claim.edition)
			return false;
	}
	return true;
}

static void follow_routes(struct router *router, struct client *client)
{
	struct channel *channel = client->channel;
	AUTO_FREE struct branch *tree = allocate(router->topology->routers, sizeof(*tree));
	const uint32_t cut_off = grow_tree(router, channel, tree);

	if (cut_off != NO_ROUTER) {
		FAIL(router, client, EHOSTUNREACH, "the fabric has no way to router %u", cut_off);
		return;
	}
	if (are_alike(router, tree, channel->tree))
		return;
	for (uint32_t i = 0; i < router->topology->routers; i++) {
		if (channel->tree[i].claim.edition && !tree[i].claim.edition)
			release(router, i, &channel->tree[i].claim);
	}
	memcpy(channel->tree, tree, router->topology->routers * sizeof(*tree));
	channel->ticks = 0;
	claim_all(router, client, false);
}

void channels_follow_routes(struct router *router)
{
	for (uint32_t i = 0; i < router->client_count; i++) {
		if (router->clients[i].channel)
			follow_routes(router, &router->clients[i]);
	}
}

static struct client *owner_of(struct router *router, int64_t number)
{
	for (uint32_t i = 0; i < router->client_count; i++) {
		if (router->clients[i].channel && router->clients[i].channel->number == number)
			return &router->clients[i];
	}
	return NULL;
}

static bool read_listeners(struct router *router, struct client *client, const json_t *addresses)
{
	struct channel *channel = client->channel;

	for (size_t i = 0; i < json_array_size(addresses) && i < SPINET_MAX_LISTENERS; i++) {
		const uint32_t listener =
			client_find_host(router, client, json_array_get(addresses, i));

		if (listener == NO_ROUTER) {
			channel_end(router, client);
			return false;
		}
		channel->listeners[channel->listener_count++] = (uint16_t)listener;
	}
	return true;
}

void channel_reserve(struct router *router, struct client *client, const json_t *request)
{
	const uint64_t most = router->config->settings.mtu - PACKET_OVERHEAD;
	const uint64_t number = (uint64_t)json_number_of(request, "number");
	const uint64_t bytes = (uint64_t)json_number_of(request, "bytes");
	const uint64_t cycle_ns = (uint64_t)json_number_of(request, "cycle_ns");
	const uint64_t frame = ETH_HLEN + PACKET_OVERHEAD + bytes;

	if (client->channel || number >= ROUTER_CHANNELS || !cycle_ns || cycle_ns > SECOND_NS) {
		client_fail(client, EINVAL, "a malformed request");
	} else if (bytes < 1 || bytes > most) {
		client_fail(client, EMSGSIZE, "a channel has 1 to %u bytes a cycle at this MTU",
			    (uint32_t)most);
	} else if (owner_of(router, (int64_t)number)) {
		client_fail(client, EADDRINUSE, "this host has a channel %u already",
			    (uint32_t)number);
	} else {
		client->channel = allocate(1, sizeof(*client->channel));
		*client->channel = (struct channel){
			.number = (uint32_t)number,
			.rate = (frame + FABRIC_OVERHEAD + FRAMING_BYTES) * 8 * SECOND_NS /
				cycle_ns,
			.policy = { .owner = htons((uint16_t)json_number_of(request, "port")),
				    .longest = (uint16_t)frame,
				    .cycle_ns = cycle_ns },
			.tree = allocate(router->topology->routers, sizeof(struct branch)),
		};
		if (read_listeners(router, client, json_object_get(request, "listeners")))
			follow_routes(router, client);
	}
}

void channels_take(struct router *router, const struct letter *letter)
{
	const uint32_t at = letter->header.source;
	struct client *client = owner_of(router, letter->claim.number);

	if (!client || client->channel->tree[at].claim.edition != letter->claim.edition)
		return;
	if (letter->kind == LETTER_ADMITTED)
		note_admitted(router, client, at);
	else
		refuse(router, client, at, &letter->claim);
}

void channels_tick(struct router *router)
{
	for (uint32_t i = 0; i < router->client_count; i++) {
		struct client *client = &router->clients[i];
		struct channel *channel = client->channel;
		const uint32_t silent = channel ? first_silent(router, channel) : NO_ROUTER;

		if (silent != NO_ROUTER && channel->ticks >= PATIENCE_TICKS)
			FAIL(router, client, ETIMEDOUT, "router %u does not answer", silent);
		else if (channel)
			claim_all(router, client, ++channel->ticks % RENEWAL_TICKS == 0);
	}
}
