/* The service's connections: spares, a handshake without cookies, and resets. */
#include <linux/bpf.h>

#include "sim/letter.h"

#define HANDSHAKE_TIME (4000 * MS)
#define FIRST_PAUSE    (10 * MS)
#define LONGEST_PAUSE  (200 * MS)
#define CLOSED_REST    (500 * MS)

/* An outage may be this much shorter than a limit and still reach it: probes and loss add to it. */
#define OUTAGE_MARGIN (3000 * MS)

struct association *association_of(struct node *node, uint32_t handle)
{
	demand(handle % NODE_CONNECTIONS < MOST_CONNECTIONS &&
		       node->state->connections[handle % NODE_CONNECTIONS].handle == handle,
	       "n%u names connection %#x, which it does not have", node->number, handle);
	return &node->service.associations[handle % NODE_CONNECTIONS];
}

static struct connection *connection_of(const struct node *node, uint32_t handle)
{
	return &node->state->connections[handle % NODE_CONNECTIONS];
}

bool connection_is_live(const struct node *node, uint32_t handle)
{
	const struct connection *connection = connection_of(node, handle);

	return node->runtime && connection->handle == handle &&
	       (connection->state == CONNECTION_CONNECTING || connection->state == CONNECTION_OPEN);
}

/* The lowest free element, so that old packets meet new connections as often as can be. */
static struct connection *make_spare(struct node *node)
{
	uint32_t index = 1;

	while (index < MOST_CONNECTIONS && node->service.associations[index].tenure != UNUSED)
		index++;
	demand(index < MOST_CONNECTIONS, "n%u has run out of connections", node->number);

	struct connection *connection = &node->state->connections[index];
	const uint32_t epoch =
		connection->handle ? connection->handle / NODE_CONNECTIONS + 1 : node->boots * 1000;

	*connection = (struct connection){
		.handle = epoch * NODE_CONNECTIONS + index,
		.state = CONNECTION_SPARE,
		.key = random_word(),
		.largest_segment = WIRE_MIN_SEGMENT,
		.close_status = SPINET_PEER_CLOSED,
	};
	state_set_sequence(connection, world.first_sequence);
	node->service.associations[index] = (struct association){ .tenure = IN_USE };
	return connection;
}

void connections_stock(struct node *node)
{
	for (; node->service.spares < world.node_count * NAMES * NAMES; node->service.spares++)
		table_put(runtime_map(node->runtime, MAP_SPARE_CONNECTIONS), NULL,
			  &make_spare(node)->handle, BPF_ANY);
}

static struct connection_key key_of(const struct party *own, const struct party *peer)
{
	return (struct connection_key){ .peer = address_of(peer), .endpoint = own->endpoint };
}

static uint32_t look_up(const struct party *own, const struct party *peer)
{
	const struct connection_key key = key_of(own, peer);
	const uint32_t *handle =
		table_find(runtime_map(own->node->runtime, MAP_CONNECTION_INDEX), &key);

	return handle ? *handle : 0;
}

/* For a spare that a handler has taken, this is when the service learns of it. */
static struct association *adopt(struct node *node, const struct connection *connection)
{
	struct association *association = association_of(node, connection->handle);

	if (!association->own) {
		association->own = &node->parties[connection->endpoint - 1];
		association->peer = party_at(&connection->peer);
		association->born = now;
		node->service.spares--;
	}
	return association;
}

static void check_silence(const struct association *association,
			  const struct connection *connection)
{
	demand(connection->close_status != SPINET_PEER_SILENT || association->peer->is_wild ||
		       association->own->is_wild ||
		       world.longest_outage + OUTAGE_MARGIN > SILENCE_LIMIT * MS ||
		       !connection_is_live(association->peer->node, connection->peer_handle),
	       "%s takes %s for gone, with no cause", association->own->name,
	       association->peer->name);
}

static void close_connection(struct node *node, struct connection *connection, uint8_t status)
{
	struct association *association = adopt(node, connection);
	const struct connection_key key = key_of(association->own, association->peer);

	if (connection->state == CONNECTION_CLOSED) {
		check_silence(association, connection);
	} else {
		connection->close_status = status;
		connection->state = CONNECTION_CLOSED;
	}
	trace("%s closes its connection to %s: status %u", association->own->name,
	      association->peer->name, connection->close_status);
	if (look_up(association->own, association->peer) == connection->handle)
		table_delete(runtime_map(node->runtime, MAP_CONNECTION_INDEX), &key);
	letters_sever(association->own, association->peer);
	association->tenure = UNPUBLISHED;
	association->due = now + CLOSED_REST;
	node->state->closing++;
	service_kick(node);
	service_reclaim_soon(node);

	/* The two ends within a node close together. */
	struct connection *other = connection_of(node, connection->peer_handle);

	if (association->peer->node == node && connection_is_live(node, connection->peer_handle))
		close_connection(node, other, SPINET_PEER_CLOSED);
}

uint32_t connection_find(const struct party *own, const struct party *peer)
{
	const uint32_t handle = look_up(own, peer);

	return handle && connection_is_live(own->node, handle) ? handle : 0;
}

void connection_end(const struct party *own, const struct party *peer)
{
	const uint32_t handle = look_up(own, peer);

	if (handle)
		close_connection(own->node, connection_of(own->node, handle), SPINET_PEER_CLOSED);
}

uint32_t connection_ensure(struct party *own, struct party *peer)
{
	const struct connection_key key = key_of(own, peer);
	const uint32_t known = connection_find(own, peer);
	struct node *node = own->node;

	if (known) {
		adopt(node, connection_of(node, known));
		return known;
	}
	connection_end(own, peer);

	struct connection *connection = make_spare(node);

	connection->endpoint = own->endpoint;
	connection->peer = key.peer;
	connection->state = CONNECTION_CONNECTING;
	node->service.spares++;
	adopt(node, connection);
	table_put(runtime_map(node->runtime, MAP_CONNECTION_INDEX), &key, &connection->handle,
		  BPF_ANY);
	connections_tend_soon(node);
	return connection->handle;
}

static struct path path_between(const struct node *from, const struct node *to)
{
	struct path path = { .from_port = htons(PORT), .to_port = htons(PORT) };

	if (from == to) {
		path.from[2] = path.to[2] = htonl(UINT16_MAX);
		path.from[3] = path.to[3] = htonl(INADDR_LOOPBACK);
		return path;
	}
	mac_of(from, path.from_mac);
	mac_of(to, path.to_mac);
	memcpy(path.from, address_of(&from->parties[0]).host, sizeof(path.from));
	memcpy(path.to, address_of(&to->parties[0]).host, sizeof(path.to));
	path.vlan = htons(world.vlan);
	path.ipv6 = world.is_ipv6;
	return path;
}

static uint16_t segment_between(const struct node *from, const struct node *to)
{
	return from == to ? largest_segment(from->mtu, true) :
			    largest_segment(MIN(from->route_mtu, to->mtu), !world.is_ipv6);
}

void connections_follow_route(struct node *node)
{
	for (uint32_t i = 1; i < MOST_CONNECTIONS; i++) {
		struct connection *connection = &node->state->connections[i];

		if (connection->state == CONNECTION_OPEN)
			connection->largest_segment =
				segment_between(node, node->service.associations[i].peer->node);
	}
}

static struct control control_of(struct node *node, uint32_t handle)
{
	const struct connection *connection = connection_of(node, handle);
	const struct association *association = association_of(node, handle);

	return (struct control){
		.kind = connection->state == CONNECTION_OPEN ? CONTROL_ACCEPT : CONTROL_HELLO,
		.from = association->own,
		.to = association->peer,
		.handle = connection->peer_handle,
		.own_handle = handle,
		.own_key = connection->key,
	};
}

static void open_connection(uint32_t handle, struct control peer)
{
	struct node *node = peer.to->node;
	struct connection *connection = connection_of(node, handle);

	if (connection->state != CONNECTION_CONNECTING)
		return;
	trace("%s opens connection %u to %s", peer.to->name, handle % NODE_CONNECTIONS,
	      peer.from->name);
	connection->path = path_between(node, peer.from->node);
	connection->link = node != peer.from->node;
	connection->largest_segment = segment_between(node, peer.from->node);
	connection->peer_handle = peer.own_handle;
	connection->peer_key = peer.own_key;
	connection->slot = peer.to->slot;
	connection->state = CONNECTION_OPEN;
	if (state_has_waiting_sends(connection))
		service_kick(node);
}

void connection_open_at_once(struct party *one, struct party *other)
{
	const uint32_t first = connection_ensure(one, other);
	const uint32_t second = connection_ensure(other, one);

	open_connection(first, control_of(other->node, second));
	open_connection(second, control_of(one->node, first));
}

static void send_control(struct node *from, struct node *to, struct control control)
{
	struct packet *packet = packet_make(from, to);

	packet->control = control;
	network_carry(packet);
}

static void tend_handshake(struct node *node, struct connection *connection)
{
	struct association *association = adopt(node, connection);

	if (association->peer->node == node)
		return connection_open_at_once(association->own, association->peer);
	if (now >= association->born + HANDSHAKE_TIME) {
		demand(world.longest_outage + OUTAGE_MARGIN > HANDSHAKE_TIME,
		       "the simulator's handshake has failed with no cause");
		return close_connection(node, connection, SPINET_PEER_SILENT);
	}
	if (now < association->due)
		return;
	association->due = now + MIN(FIRST_PAUSE + now - association->born, LONGEST_PAUSE);
	send_control(node, association->peer->node, control_of(node, connection->handle));
}

static void tend(void *subject)
{
	struct node *node = subject;

	if (service_is_paused(node, tend, node) || !alarm_is_due(&node->service.tends))
		return;
	for (uint32_t i = 1; i < MOST_CONNECTIONS; i++) {
		struct connection *connection = &node->state->connections[i];
		const struct association *association = &node->service.associations[i];

		if (association->tenure != IN_USE)
			continue;
		if (connection->state == CONNECTION_CLOSED)
			close_connection(node, connection, SPINET_PEER_CLOSED);
		if (connection->state == CONNECTION_CONNECTING)
			tend_handshake(node, connection);
		if (connection->state == CONNECTION_CONNECTING)
			alarm_set(&node->service.tends, association->due, tend, node);
	}
	connections_stock(node);
}

void connections_tend_soon(struct node *node)
{
	alarm_set(&node->service.tends, now + 20 * US, tend, node);
}

static void take_hello(const struct control *hello)
{
	struct node *node = hello->to->node;
	uint32_t handle = connection_find(hello->to, hello->from);
	struct connection *known = connection_of(node, handle);

	if (handle && known->state == CONNECTION_OPEN && known->peer_key != hello->own_key)
		close_connection(node, known, SPINET_PEER_CLOSED);
	handle = connection_ensure(hello->to, hello->from);
	open_connection(handle, *hello);
	send_control(node, hello->from->node, control_of(node, handle));
}

static void take_reset(struct node *node, const struct control *reset)
{
	for (uint32_t i = 1; i < MOST_CONNECTIONS; i++) {
		struct connection *connection = &node->state->connections[i];

		if (connection->state == CONNECTION_OPEN &&
		    connection->peer_key == reset->own_key &&
		    connection->peer_handle == reset->handle)
			close_connection(node, connection, SPINET_PEER_CLOSED);
	}
}

/* The services see through one that its connection has outlived, so the two ends always agree. */
static bool is_outdated(const struct control *control)
{
	const struct connection *own = connection_of(control->from->node, control->own_handle);

	return !connection_is_live(control->from->node, control->own_handle) ||
	       (own->state == CONNECTION_OPEN &&
		own->peer_handle != connection_find(control->to, control->from));
}

void control_receive(void *subject)
{
	struct packet *packet = subject;
	struct node *node = packet->to;
	const struct control control = packet->control;

	if (service_is_paused(node, control_receive, packet))
		return;
	packet_free(packet);
	if (!node->runtime || (control.kind != CONTROL_RESET && is_outdated(&control)))
		return;
	if (control.kind == CONTROL_HELLO)
		take_hello(&control);
	else if (control.kind == CONTROL_RESET)
		take_reset(node, &control);
	else if (connection_is_live(node, control.handle))
		open_connection(control.handle, control);
}

void control_reset(struct node *node, struct node *sender, const struct wire_header *header)
{
	demand(!connection_is_live(node, header->connection),
	       "n%u passes on a packet of a live connection", node->number);
	if (now >= node->service.paused_until)
		send_control(node, sender,
			     (struct control){ .kind = CONTROL_RESET,
					       .handle = header->connection,
					       .own_key = header->key });
}
