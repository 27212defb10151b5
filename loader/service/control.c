/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Packets between node services, on ordinary UDP sockets at the node's port: their form, what
 * proves them, and who takes them. Until an address is proven, nothing is kept for it, and it gets
 * nothing larger than it sent.
 */
#include "service/control.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#define COOKIE_PERIOD_MS 8000
#define RESET_SIZE	 offsetof(struct wire_control, own_connection)
#define PACKETS_AT_ONCE	 64

_Static_assert(sizeof(struct wire_control) <= sizeof(((struct datagram *)0)->bytes),
	       "a datagram must hold a control packet");

/*
 * The addresses are in it, so that a host which is called cannot pass the proof on to another. A
 * node with no secret proves that: its proof is zeros.
 */
static void make_proof(const struct service *service, const struct wire_control *control,
		       const uint8_t *from, const uint8_t *to, uint8_t *proof)
{
	const struct settings *settings = &service->settings;
	crypto_generichash_state hash;

	memset(proof, 0, sizeof(control->proof));
	if (!settings->has_secret)
		return;
	crypto_generichash_init(&hash, settings->secret, sizeof(settings->secret),
				sizeof(control->proof));
	crypto_generichash_update(&hash, (const uint8_t *)control,
				  offsetof(struct wire_control, proof));
	crypto_generichash_update(&hash, from, HOST_SIZE);
	crypto_generichash_update(&hash, to, HOST_SIZE);
	crypto_generichash_final(&hash, proof, sizeof(control->proof));
}

bool secret_is_proven(const struct service *service, const struct packet *packet)
{
	uint8_t proof[sizeof(packet->control.proof)];

	make_proof(service, &packet->control, packet->peer.host, packet->own_host, proof);
	return sodium_memcmp(proof, packet->control.proof, sizeof(proof)) == 0;
}

struct packet packet_of(const struct service *service, const struct connection *connection,
			uint8_t kind)
{
	const struct connection_record *record =
		&service->connections[connection->handle % NODE_CONNECTIONS];
	struct packet packet = {
		.control = {
			.kind = kind,
			.largest_segment = connection->largest_segment,
			.connection = connection->peer_handle,
			.key = connection->peer_key,
			.own_connection = connection->handle,
			.flags = service->state->generic ? CONTROL_UNBATCHED : 0,
			.own_key = connection->key,
			.born = record->born,
			.cookie = record->cookie,
			.owner = owner_of(service, connection->endpoint),
		},
		.size = sizeof(packet.control),
		.peer = connection->peer,
	};

	memcpy(packet.own_host, connection->path.from, sizeof(packet.own_host));
	memcpy(packet.control.endpoint, connection->peer.endpoint, NAME_SIZE);
	memcpy(packet.control.own_endpoint,
	       service->endpoints[connection->endpoint % NODE_ENDPOINTS].name, NAME_SIZE);
	return packet;
}

/* To the size of a packet with a full segment. */
void packet_pad(struct packet *packet)
{
	packet->size = (uint32_t)sizeof(struct wire_header) + packet->control.largest_segment;
}

void packet_send(const struct service *service, struct packet *packet)
{
	struct wire_control *control = &packet->control;
	struct datagram datagram = { .peer = packet->peer, .size = packet->size };

	control->version = WIRE_VERSION;
	if ((control->kind == WIRE_HELLO && control->cookie) || control->kind == WIRE_ACCEPT)
		make_proof(service, control, packet->own_host, packet->peer.host, control->proof);
	memcpy(datagram.own_host, packet->own_host, HOST_SIZE);
	memcpy(datagram.bytes, control, sizeof(*control));
	datagram_send(service->control[!host_is_ipv4(packet->peer.host)], &datagram);
}

static struct packet answer_to(const struct packet *packet, uint8_t kind)
{
	struct packet answer = *packet;

	answer.size = sizeof(answer.control);
	answer.control = (struct wire_control){ .kind = kind,
						.connection = packet->control.own_connection,
						.key = packet->control.own_key };
	return answer;
}

void packet_refuse(const struct service *service, const struct packet *packet, uint8_t status)
{
	struct packet close = answer_to(packet, WIRE_CLOSE);

	close.control.status = status;
	packet_send(service, &close);
}

static uint64_t cookie_for(const struct service *service, const struct packet *packet,
			   uint64_t periods_ago)
{
	const struct {
		struct spin_address peer;
		uint64_t key;
		uint64_t period;
	} proven = { packet->peer, packet->control.own_key,
		     now_ms() / COOKIE_PERIOD_MS - periods_ago };
	uint64_t cookie;

	crypto_shorthash((uint8_t *)&cookie, (const uint8_t *)&proven, sizeof(proven),
			 service->cookie_key);
	return cookie;
}

bool address_is_proven(const struct service *service, const struct packet *packet)
{
	struct packet retry = answer_to(packet, WIRE_RETRY);

	retry.control.cookie = cookie_for(service, packet, 0);
	retry.control.flags = packet->control.flags & CONTROL_ESCORT;
	if (packet->control.cookie == retry.control.cookie ||
	    packet->control.cookie == cookie_for(service, packet, 1))
		return true;
	packet_send(service, &retry);
	return false;
}

/* It quotes the peer's key, which only the peer and those on the path have seen. */
static void take_reset(struct service *service, const struct wire_control *reset)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = connection_if_remote(service, i);

		if (connection && connection->peer_handle == reset->connection &&
		    connection->peer_key == reset->key) {
			connection_close(service, connection, SPINET_PEER_CLOSED, false);
			return;
		}
	}
	service->counters.drops.stale++;
}

static void take_keyed(struct service *service, struct connection *connection,
		       const struct packet *packet)
{
	const uint8_t status = (uint8_t)packet->control.status;

	if (packet->control.kind == WIRE_CLOSE)
		connection_close(service, connection, status ? status : SPINET_PEER_CLOSED, false);
	else if (observe(connection->state) == CONNECTION_CONNECTING)
		take_handshake_reply(service, connection, packet);
	else if (connection->link && packet->control.kind == WIRE_PING)
		take_ping(service, connection, packet);
	else if (connection->link)
		take_ping_reply(service, connection, packet);
}

/* Where to count a packet that is not to be believed, or NULL. */
static uint64_t *fault_of(struct service *service, const struct packet *packet,
			  const struct connection *connection)
{
	const struct wire_control *control = &packet->control;
	struct counters *counters = &service->counters;
	const bool may_be_short = control->kind < WIRE_CONTROL || control->kind == WIRE_RESET;

	if (packet->size < (may_be_short ? RESET_SIZE : sizeof(*control)))
		return &counters->drops.truncated;
	if (control->version != WIRE_VERSION)
		return &counters->drops.version;
	if (control->kind > WIRE_PONG)
		return &counters->drops.malformed;
	if (may_be_short || control->kind == WIRE_HELLO)
		return NULL;
	if (!connection)
		return control->kind == WIRE_PING ? NULL : &counters->drops.unknown_connection;
	return connection->key == control->key ? NULL : &counters->drops.wrong_key;
}

void control_take(struct service *service, const struct datagram *datagram)
{
	struct packet packet = { .size = datagram->size, .peer = datagram->peer };
	struct wire_control *control = &packet.control;

	memcpy(control, datagram->bytes, MIN(sizeof(*control), datagram->size));
	memcpy(packet.own_host, datagram->own_host, HOST_SIZE);

	struct connection *connection = connection_by_handle(service, control->connection);
	uint64_t *fault = fault_of(service, &packet, connection);
	const bool is_live = connection && connection_is_live(connection);

	if (fault) {
		(*fault)++;
	} else if ((control->kind < WIRE_CONTROL || control->kind == WIRE_PING) && !is_live) {
		/* The runtime has counted the others. */
		service->counters.drops.unknown_connection += control->kind == WIRE_PING;
		control->kind = WIRE_RESET;
		packet.size = RESET_SIZE;
		packet_send(service, &packet);
	} else if (control->kind == WIRE_RESET) {
		take_reset(service, control);
	} else if (control->kind == WIRE_HELLO) {
		if (now_ms() >= service->deaf_until)
			take_hello(service, &packet);
	} else if (control->kind >= WIRE_CONTROL && is_live) {
		take_keyed(service, connection, &packet);
	}
}

void control_receive(struct service *service)
{
	struct datagram datagram;

	for (size_t i = 0; i < ARRAY_SIZE(service->control); i++) {
		for (int n = 0;
		     n < PACKETS_AT_ONCE && datagram_receive(service->control[i], &datagram); n++)
			control_take(service, &datagram);
	}
}

int control_listen(struct service *service)
{
	randombytes_buf(service->cookie_key, sizeof(service->cookie_key));
	for (size_t i = 0; i < ARRAY_SIZE(service->control); i++) {
		const int fd = pin(service, datagram_listen(service->settings.port, i == 0));

		service->control[i] = MAX(fd, -1);
		if (fd < 0 && fd != -EAFNOSUPPORT)
			return spinet_fail(fd,
					   "cannot use UDP port %u (--port chooses another): %s",
					   service->settings.port, strerror(-fd));
	}
	return 0;
}

void control_stop(struct service *service)
{
	for (size_t i = 0; i < ARRAY_SIZE(service->control); i++)
		unpin(service, &service->control[i]);
}
