/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opening and closing connections, over ordinary UDP sockets on the node's port.
 *
 *	hello -> retry (cookie) -> hello (cookie) -> accept
 *
 * The cookie proves the caller's address before anything is kept for it, and no reply is larger
 *than what drew it. Both sides may call at once: each then accepts into the connection that it has.
 */
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include <internal/control.h>

#include "service/service.h"

#define COOKIE_PERIOD_MS 8000
#define GOODBYES	 3 /* nothing answers one; a peer that misses all is reset when it next sends */
#define RESET_SIZE	 offsetof(struct wire_control, own_connection)
#define PACKETS_AT_ONCE	 64
#define SOCKET_BUFFER	 (1 << 20)

/* No packet is this late: a hello that seems older still comes from a clock that was set back. */
#define LONGEST_DELAY_NS (30 * SECOND_NS)

/* Every function's unit divides this, or costs its connection one round trip. */
#define SEGMENT_UNIT 64U

struct packet {
	struct wire_control control;
	size_t size;
	struct spin_address peer;
	uint8_t own_host[16]; /* zeros to let the kernel choose */
};

union packet_info {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

/* A reply must come from the address that the peer knows. */
static size_t put_source(union packet_info *info, const uint8_t *host, bool ipv4)
{
	struct in6_pktinfo ipv6_info = { 0 };
	struct in_pktinfo ipv4_info = { 0 };
	const size_t size = ipv4 ? sizeof(ipv4_info) : sizeof(ipv6_info);

	memcpy(&ipv6_info.ipi6_addr, host, sizeof(ipv6_info.ipi6_addr));
	memcpy(&ipv4_info.ipi_spec_dst, host + 12, sizeof(ipv4_info.ipi_spec_dst));
	*info = (union packet_info){ .header = { .cmsg_len = CMSG_LEN(size),
						 .cmsg_level = ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
						 .cmsg_type = ipv4 ? IP_PKTINFO : IPV6_PKTINFO } };
	memcpy(CMSG_DATA(&info->header), ipv4 ? (void *)&ipv4_info : (void *)&ipv6_info, size);
	return CMSG_SPACE(size);
}

static void send_packet(const struct service *service, struct packet *packet)
{
	const bool ipv4 = host_is_ipv4(packet->peer.host);
	union socket_address to;
	union packet_info info;
	struct iovec bytes = { &packet->control, packet->size };
	const struct msghdr message = {
		.msg_name = &to,
		.msg_namelen = address_to_socket(&packet->peer, &to),
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &info,
		.msg_controllen = put_source(&info, packet->own_host, ipv4),
	};

	packet->control.version = WIRE_VERSION;
	sendmsg(service->control[!ipv4], &message, MSG_DONTWAIT);
}

static bool receive_packet(int socket, struct packet *packet)
{
	union socket_address from;
	union packet_info info;
	struct iovec bytes = { &packet->control, sizeof(packet->control) };
	struct msghdr message = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &info,
		.msg_controllen = sizeof(info),
	};

	*packet = (struct packet){ 0 };

	const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT);
	const struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(&message);

	if (!header)
		return false;
	packet->size = (size_t)size;
	packet->peer = address_from_socket(&from);
	if (header->cmsg_level == IPPROTO_IP)
		host_from_ipv4(packet->own_host,
			       CMSG_DATA(header) + offsetof(struct in_pktinfo, ipi_addr));
	else
		memcpy(packet->own_host, CMSG_DATA(header), sizeof(packet->own_host));
	return true;
}

static uint16_t largest_segment(uint32_t mtu, bool ipv4)
{
	const uint32_t headers = (ipv4 ? 20U : 40U) + 8U + (uint32_t)sizeof(struct wire_header);
	const uint32_t room = mtu > headers ? mtu - headers : 0;

	return (uint16_t)MIN(room / SEGMENT_UNIT * SEGMENT_UNIT, WIRE_MAX_SEGMENT);
}

/* A packet of a connection's, with all that is known of both sides. */
static struct packet packet_of(const struct service *service, const struct connection *connection,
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
			.own_key = connection->key,
			.born = record->born,
			.cookie = record->cookie,
		},
		.size = sizeof(packet.control),
		.peer = connection->peer,
	};

	memcpy(packet.own_host, connection->path.from, sizeof(packet.own_host));
	memcpy(packet.control.endpoint, connection->peer.endpoint, NAME_SIZE);
	memcpy(packet.control.own_endpoint, service->endpoints[connection->endpoint].name,
	       NAME_SIZE);
	return packet;
}

void handshake_hello(struct service *service, const struct connection *connection)
{
	struct packet packet = packet_of(service, connection, WIRE_HELLO);

	packet.control.largest_segment = record_of(service, connection)->largest_segment;
	send_packet(service, &packet);
}

void handshake_goodbye(const struct service *service, const struct connection *connection,
		       uint8_t status)
{
	struct packet packet = packet_of(service, connection, WIRE_CLOSE);

	packet.control.status = status;
	for (int i = 0; i < GOODBYES; i++)
		send_packet(service, &packet);
}

static void open_local_end(struct service *service, struct connection *connection,
			   const struct connection *other)
{
	const uint32_t loopback = htonl(INADDR_LOOPBACK);

	if (observe(connection->state) != CONNECTION_CONNECTING)
		return;
	host_from_ipv4((uint8_t *)connection->path.from, &loopback);
	host_from_ipv4((uint8_t *)connection->path.to, &loopback);
	connection->path.from_port = connection->path.to_port = htons(service->port);
	connection->largest_segment = largest_segment(service->state->largest_frame - 14, true);
	connection->peer_handle = other->handle;
	connection->peer_key = other->key;
	connection_open(service, connection);
}

/* Within a node the two ends are simply made to face each other. Returns a status. */
static uint8_t join_locally(struct service *service, struct connection *connection)
{
	const uint32_t endpoint = endpoint_for_peer(service, connection->peer.endpoint);
	struct spin_address back = connection->peer;

	if (connection->peer.port != service->port)
		return SPINET_NO_ROUTE;
	if (!endpoint)
		return SPINET_NO_ENDPOINT;
	memcpy(back.endpoint, service->endpoints[connection->endpoint].name, NAME_SIZE);

	struct connection *other = connection_ensure(service, endpoint, &back);

	if (!other || observe(other->state) != CONNECTION_CONNECTING)
		return SPINET_NO_RESOURCES;
	open_local_end(service, other, connection);
	open_local_end(service, connection, other);
	return SPINET_OK;
}

void handshake_begin(struct service *service, struct connection *connection)
{
	struct connection_record *record = record_of(service, connection);
	struct timespec now;
	struct route route;
	uint8_t status = SPINET_OK;

	clock_gettime(CLOCK_REALTIME, &now);
	record->born = (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
	if (!name_is_sound(connection->peer.endpoint))
		status = SPINET_NO_ENDPOINT;
	else if (route_find(service, connection->peer.host, &route))
		status = SPINET_NO_ROUTE;
	else if (route.is_local)
		status = join_locally(service, connection);
	else
		record->largest_segment =
			largest_segment(route.mtu, host_is_ipv4(connection->peer.host));
	if (status)
		connection_close(service, connection, status, false);
}

/* Opens a connection on its peer's hello or accept. If the neighbour is unknown, that comes again.
 */
static void open_remote(struct service *service, struct connection *connection,
			const struct packet *packet)
{
	const bool ipv4 = host_is_ipv4(packet->peer.host);
	struct path *path = &connection->path;
	struct route route;

	if (route_find(service, packet->peer.host, &route) || route.is_local ||
	    route_neighbour(service, &route, path->to_mac))
		return;

	const uint16_t size =
		MIN(largest_segment(route.mtu, ipv4), packet->control.largest_segment);

	if (size < SPIN_MAX_UNIT) {
		connection_close(service, connection, SPINET_NO_ROUTE, false);
		return;
	}
	memcpy(path->from_mac, service->state->links[route.link].mac, sizeof(path->from_mac));
	memcpy(path->from, packet->own_host, sizeof(path->from));
	memcpy(path->to, packet->peer.host, sizeof(path->to));
	path->from_port = htons(service->port);
	path->to_port = htons(packet->peer.port);
	path->ipv6 = !ipv4;
	connection->link = (uint8_t)route.link;
	connection->largest_segment = size;
	connection->peer_handle = packet->control.own_connection;
	connection->peer_key = packet->control.own_key;
	record_of(service, connection)->peer_born = packet->control.born;
	connection_open(service, connection);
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

static void answer_hello(const struct service *service, struct packet *packet, uint8_t kind,
			 uint8_t status)
{
	packet->control = (struct wire_control){
		.kind = kind,
		.connection = packet->control.own_connection,
		.key = packet->control.own_key,
		.status = status,
		.cookie = kind == WIRE_RETRY ? cookie_for(service, packet, 0) : 0,
	};
	send_packet(service, packet);
}

/*
 * A hello with another key than the connection's is a restarted peer's; unless it is merely late,
 * or the peer is calling this host by a second address.
 */
static struct connection *connection_for_hello(struct service *service, uint32_t endpoint,
					       const struct packet *packet)
{
	struct connection *known = connection_find(service, endpoint, &packet->peer);

	if (known && observe(known->state) == CONNECTION_OPEN &&
	    known->peer_key != packet->control.own_key) {
		if (record_of(service, known)->peer_born - packet->control.born <
			    LONGEST_DELAY_NS ||
		    memcmp(known->path.from, packet->own_host, sizeof(packet->own_host)) != 0)
			return NULL;
		connection_close(service, known, SPINET_PEER_CLOSED, false);
	}
	return connection_ensure(service, endpoint, &packet->peer);
}

static void take_hello(struct service *service, struct packet *packet)
{
	const struct wire_control *hello = &packet->control;
	struct route route;

	if (!name_is_sound(hello->endpoint) || !name_is_sound(hello->own_endpoint)) {
		service->counters.drops.malformed++;
		return;
	}
	memcpy(packet->peer.endpoint, hello->own_endpoint, NAME_SIZE);
	if (hello->cookie != cookie_for(service, packet, 0) &&
	    hello->cookie != cookie_for(service, packet, 1))
		return answer_hello(service, packet, WIRE_RETRY, SPINET_OK);
	if (route_find(service, packet->peer.host, &route) || route.is_local)
		return answer_hello(service, packet, WIRE_CLOSE, SPINET_NO_ROUTE);

	const uint32_t endpoint = endpoint_for_peer(service, hello->endpoint);

	if (!endpoint)
		return answer_hello(service, packet, WIRE_CLOSE, SPINET_NO_ENDPOINT);

	struct connection *connection = connection_for_hello(service, endpoint, packet);

	if (!connection)
		return answer_hello(service, packet, WIRE_CLOSE, SPINET_NO_RESOURCES);
	if (observe(connection->state) == CONNECTION_CONNECTING)
		open_remote(service, connection, packet);
	if (observe(connection->state) == CONNECTION_OPEN) {
		struct packet accept = packet_of(service, connection, WIRE_ACCEPT);

		send_packet(service, &accept);
	}
}

/* It quotes the peer's key, which only the peer and those on the path have seen. */
static void take_reset(struct service *service, const struct wire_control *reset)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE &&
		    observe(connection->state) == CONNECTION_OPEN &&
		    connection->peer_handle == reset->connection &&
		    connection->peer_key == reset->key) {
			connection_close(service, connection, SPINET_PEER_CLOSED, false);
			return;
		}
	}
	service->counters.drops.stale++;
}

static void take_reply(struct service *service, struct connection *connection,
		       const struct packet *packet)
{
	const struct wire_control *control = &packet->control;
	const bool is_connecting = observe(connection->state) == CONNECTION_CONNECTING;
	struct connection_record *record = record_of(service, connection);

	if (control->kind == WIRE_CLOSE) {
		const uint8_t status = (uint8_t)control->status;

		connection_close(service, connection, status ? status : SPINET_PEER_CLOSED, false);
	} else if (control->kind == WIRE_ACCEPT && is_connecting) {
		open_remote(service, connection, packet);
	} else if (control->kind == WIRE_RETRY && is_connecting &&
		   record->cookie != control->cookie) {
		record->cookie = control->cookie;
		handshake_hello(service, connection);
	}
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
	if (control->kind > WIRE_RESET)
		return &counters->drops.malformed;
	if (may_be_short || control->kind == WIRE_HELLO)
		return NULL;
	if (!connection)
		return &counters->drops.unknown_connection;
	return connection->key == control->key ? NULL : &counters->drops.wrong_key;
}

static void take_packet(struct service *service, struct packet *packet)
{
	struct wire_control *control = &packet->control;
	struct connection *connection = connection_by_handle(service, control->connection);
	uint64_t *fault = fault_of(service, packet, connection);
	const bool is_live = connection && connection_is_live(connection);

	if (fault) {
		(*fault)++;
	} else if (control->kind < WIRE_CONTROL && !is_live) {
		control->kind = WIRE_RESET;
		packet->size = RESET_SIZE;
		send_packet(service, packet);
	} else if (control->kind == WIRE_RESET) {
		take_reset(service, control);
	} else if (control->kind == WIRE_HELLO) {
		take_hello(service, packet);
	} else if (control->kind >= WIRE_CONTROL && is_live) {
		take_reply(service, connection, packet);
	}
}

static void take_packets(struct service *service)
{
	struct packet packet;

	for (size_t i = 0; i < ARRAY_SIZE(service->control); i++) {
		for (int n = 0; n < PACKETS_AT_ONCE && receive_packet(service->control[i], &packet);
		     n++)
			take_packet(service, &packet);
	}
}

static int listen_on(struct service *service, bool ipv4)
{
	struct spin_address anywhere = { .port = service->port };
	union socket_address address;
	const int on = 1;
	const int buffer = SOCKET_BUFFER;
	const int fd = socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	service->control[!ipv4] = fd;
	if (fd < 0 && errno == EAFNOSUPPORT)
		return 0;
	if (ipv4)
		host_from_ipv4(anywhere.host, &(uint32_t){ INADDR_ANY });
	else
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer, sizeof(buffer));
	if (setsockopt(fd, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_PKTINFO : IPV6_RECVPKTINFO,
		       &on, sizeof(on)) < 0 ||
	    bind(fd, &address.any, address_to_socket(&anywhere, &address)) < 0)
		return spinet_fail_errno("cannot use UDP port %u (--port chooses another)",
					 service->port);
	return service_watch(service, fd, take_packets);
}

int handshake_listen(struct service *service)
{
	const int error = listen_on(service, true);

	randombytes_buf(service->cookie_key, sizeof(service->cookie_key));
	return error ? error : listen_on(service, false);
}
