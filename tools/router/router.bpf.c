/*
 * A router of a fabric. Its host's frames get a header, cross routers from port to port, and lose
 * the header at the other host. docs/routing.md has the rules.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/udp.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

#define INLINE static __always_inline

/* A destination keeps its detour so long, so that a fast sender's frames mostly stay in order. */
#define DETOUR_NS 250000

/* A sender's cycles may bunch on their way to its router by this much. */
#define BUNCHING_NS 4000000

#define FRAGMENT_BITS 0x3fff

struct router_tables tables;

/* A device runs one program for a whole batch, so every frame for it must come by this one map. */
struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, MOST_PORTS + 1);
	__type(key, uint32_t);
	__type(value, struct bpf_devmap_val);
} router_exits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_PORTS);
	__type(key, uint32_t); /* an interface's index */
	__type(value, uint32_t);
} router_ports SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MOST_PASSAGES);
	__type(key, uint32_t);
	__type(value, struct passage);
} router_passages SEC(".maps");

#define ADD(counter, amount) ((void)__sync_fetch_and_add(&(counter), (amount)))
#define DROP(counter)	     (ADD(tables.counter, 1), XDP_DROP)

/* Every table has a power of two of them. */
#define ELEMENT(array, index)                                              \
	({                                                                 \
		uint64_t index_ = (index);                                 \
		__asm__ volatile("" : "+r"(index_));                       \
		&(array)[index_ & (sizeof(array) / sizeof(*(array)) - 1)]; \
	})

INLINE void *start_of(const struct xdp_md *frame, const uint32_t size)
{
	uint8_t *start = (uint8_t *)(long)frame->data;

	return start + size <= (uint8_t *)(long)frame->data_end ? start : NULL;
}

INLINE struct mac mac_of(const uint32_t prefix, uint32_t router)
{
	return (struct mac){ { bpf_htons((uint16_t)(prefix >> 16)), bpf_htons((uint16_t)prefix) },
			     bpf_htons((uint16_t)router) };
}

INLINE bool has_prefix(const struct mac *mac, const uint32_t prefix)
{
	return mac->prefix[0] == mac_of(prefix, 0).prefix[0] &&
	       mac->prefix[1] == mac_of(prefix, 0).prefix[1];
}

INLINE union route route_to(uint32_t router)
{
	const volatile uint32_t *word = &ELEMENT(tables.routes, router)->word;

	return (union route){ .word = router < MOST_ROUTERS ? *word : 0 };
}

INLINE struct passage *passage_of(uint32_t source, uint32_t number)
{
	const uint32_t key = source * ROUTER_CHANNELS + number;

	return bpf_map_lookup_elem(&router_passages, &key);
}

/* MOST_PORTS for an interface that is none. */
INLINE uint32_t port_at(uint32_t index)
{
	const uint32_t *port = bpf_map_lookup_elem(&router_ports, &index);

	return port ? *port : MOST_PORTS;
}

/* ---- A port's load ---- */

INLINE uint64_t backlog_of(const struct port *port, uint64_t now)
{
	const uint64_t until = *(const volatile uint64_t *)&port->busy_until_ns;

	return until > now ? until - now : 0;
}

INLINE void count_leaving(struct port *port, uint64_t length)
{
	ADD(port->packets, 1);
	ADD(port->bytes, length);
}

/* Holds ordinary traffic to what reservations leave of the link. */
INLINE bool admit(struct xdp_md *frame, struct port *port, uint64_t now)
{
	const uint64_t length = bpf_xdp_get_buff_len(frame);
	const uint64_t time = (length + FRAMING_BYTES) * port->ps_per_byte / 1000;
	const uint64_t backlog = backlog_of(port, now);

	if (backlog > port->buffer_ns) {
		ADD(port->dropped, 1);
		return false;
	}
	if (backlog)
		ADD(port->busy_until_ns, time);
	else
		port->busy_until_ns = now + time;
	count_leaving(port, length);
	return true;
}

/* ---- Choosing a way ---- */

/* UGAL: a way costs its hops times the backlog of its first port. A short backlog is only chance.
 */
INLINE bool is_quicker(union route around, union route direct, uint64_t now)
{
	const struct port *port = ELEMENT(tables.ports, direct.port);
	const uint64_t backlog = backlog_of(port, now);
	const uint64_t other = backlog_of(ELEMENT(tables.ports, around.port), now);

	return backlog > port->buffer_ns / 4 * 3 &&
	       (other + port->buffer_ns / 8) * (around.hops + tables.farthest) <
		       backlog * direct.hops;
}

INLINE uint16_t choose_via(uint32_t destination, uint64_t now)
{
	struct detour *detour = ELEMENT(tables.detours, destination);

	if (tables.routing == ROUTING_MINIMAL)
		return NO_ROUTER;
	if (now >= detour->until_ns) {
		const uint32_t via = bpf_get_prandom_u32() % tables.routers;
		const union route around = route_to(via);
		const bool takes = around.hops && via != destination &&
				   (tables.routing == ROUTING_VALIANT ||
				    is_quicker(around, route_to(destination), now));

		*detour = (struct detour){ now + DETOUR_NS, takes ? via : NO_ROUTER };
	}
	return (uint16_t)detour->via;
}

/* ---- Sending on ---- */

INLINE int send_along(struct xdp_md *frame, struct fabric_header *header, uint64_t now)
{
	union route route = route_to(header->via);

	/* There is no route to oneself, so this is also where a frame that has got there turns. */
	if (!route.hops) {
		header->via = NO_ROUTER;
		route = route_to(header->destination);
	}
	if (!route.hops)
		return DROP(no_route);
	if (header->kind == FRAME_UNICAST && !admit(frame, ELEMENT(tables.ports, route.port), now))
		return XDP_DROP;
	header->to = mac_of(ROUTER_MAC_PREFIX, route.next);
	header->from = mac_of(ROUTER_MAC_PREFIX, tables.self);
	header->hops++;
	return (int)bpf_redirect_map(&router_exits, route.port, XDP_DROP);
}

/* Each exit's program decides on its own copy. */
INLINE int spread(struct fabric_header *header, const struct passage *passage)
{
	header->to = mac_of(UINT32_MAX, NO_ROUTER);
	header->from = mac_of(ROUTER_MAC_PREFIX, tables.self);
	header->hops++;
	if (passage && !passage->ports)
		return (int)bpf_redirect_map(&router_exits, HOST_PORT, XDP_DROP);
	return (int)bpf_redirect_map(&router_exits, 0, BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS);
}

SEC("xdp/devmap")
int router_to_port(struct xdp_md *frame)
{
	const struct fabric_header *header = start_of(frame, sizeof(*header));

	if (!header || (header->kind != FRAME_FLOOD && header->kind != FRAME_CYCLE))
		return XDP_PASS;

	const uint32_t number = port_at(frame->egress_ifindex) % MOST_PORTS;
	struct port *port = ELEMENT(tables.ports, number);

	if (header->kind == FRAME_FLOOD)
		return admit(frame, port, bpf_ktime_get_ns()) ? XDP_PASS : XDP_DROP;

	const struct passage *passage = passage_of(header->source, header->destination);

	if (!passage || !(passage->ports >> number & 1))
		return XDP_DROP;
	count_leaving(port, bpf_xdp_get_buff_len(frame));
	return XDP_PASS;
}

SEC("xdp/devmap")
int router_to_host(struct xdp_md *frame)
{
	const struct fabric_header *header = start_of(frame, sizeof(*header));

	if (!header)
		return XDP_DROP;
	if (header->kind == FRAME_CYCLE) {
		const struct passage *passage = passage_of(header->source, header->destination);

		if (!passage || !passage->listens)
			return XDP_DROP;
	}
	return bpf_xdp_adjust_head(frame, sizeof(*header)) ? XDP_DROP : XDP_PASS;
}

/* ---- From the host ---- */

struct datagram {
	struct mac to;
	struct mac from;
	uint16_t ethertype;
	struct iphdr ip;
	struct udphdr udp;
} __attribute__((packed));

INLINE bool is_cycle(const struct datagram *datagram)
{
	return datagram && datagram->ethertype == bpf_htons(ETH_P_IP) &&
	       datagram->ip.protocol == IPPROTO_UDP &&
	       bpf_ntohl(datagram->ip.daddr) - CYCLE_GROUP < ROUTER_CHANNELS;
}

/* Only the owner may send, and on average one frame a cycle, of no more than it has reserved. */
INLINE bool conforms(struct xdp_md *frame, const struct datagram *datagram, struct passage *passage,
		     uint64_t now)
{
	if (!passage || datagram->ip.ihl != 5 || datagram->ip.frag_off & bpf_htons(FRAGMENT_BITS) ||
	    datagram->udp.source != passage->owner ||
	    bpf_xdp_get_buff_len(frame) > passage->longest ||
	    passage->due_ns > now + passage->cycle_ns + BUNCHING_NS)
		return false;
	if (passage->due_ns > now)
		ADD(passage->due_ns, passage->cycle_ns);
	else
		passage->due_ns = now + passage->cycle_ns;
	return true;
}

INLINE struct fabric_header *wrap(struct xdp_md *frame, uint8_t kind, uint32_t destination)
{
	struct fabric_header *header = bpf_xdp_adjust_head(frame, -(int)sizeof(*header)) ?
					       NULL :
					       start_of(frame, sizeof(*header));

	if (header)
		*header = (struct fabric_header){ .ethertype = bpf_htons(FABRIC_ETHERTYPE),
						  .kind = kind,
						  .source = (uint16_t)tables.self,
						  .destination = (uint16_t)destination,
						  .via = NO_ROUTER };
	return header;
}

INLINE int send_to_many(struct xdp_md *frame, uint64_t now)
{
	const struct datagram *datagram = start_of(frame, sizeof(*datagram));
	struct fabric_header *header;

	if (!is_cycle(datagram)) {
		header = wrap(frame, FRAME_FLOOD, NO_ROUTER);
		return header ? spread(header, NULL) : DROP(malformed);
	}

	const uint32_t number = bpf_ntohl(datagram->ip.daddr) - CYCLE_GROUP;
	struct passage *passage = passage_of(tables.self, number);

	if (!conforms(frame, datagram, passage, now))
		return DROP(policed);
	header = wrap(frame, FRAME_CYCLE, number);
	return header ? spread(header, NULL) : DROP(malformed);
}

SEC("xdp")
int router_from_host(struct xdp_md *frame)
{
	const struct mac *to = start_of(frame, ETH_HLEN);
	const uint64_t now = bpf_ktime_get_ns();

	if (!to)
		return DROP(malformed);
	if (*(const uint8_t *)to & 1)
		return send_to_many(frame, now);
	if (!has_prefix(to, HOST_MAC_PREFIX))
		return DROP(no_route);

	struct fabric_header *header = wrap(frame, FRAME_UNICAST, bpf_ntohs(to->router));

	if (!header)
		return DROP(malformed);
	header->via = choose_via(header->destination, now);
	ADD(tables.entered, 1);
	if (header->via != NO_ROUTER)
		ADD(tables.detoured, 1);
	return send_along(frame, header, now);
}

/* ---- From a port ---- */

/* A neighbour answers even while its process is stopped, so a busy host loses no link. */
INLINE int take_probe(struct xdp_md *frame)
{
	struct probe *probe = start_of(frame, sizeof(*probe));
	const uint32_t port = port_at(frame->ingress_ifindex);

	if (!probe)
		return DROP(malformed);

	struct fabric_header *header = &probe->header;
	struct neighbour *neighbour = ELEMENT(tables.neighbours, header->source);

	if (neighbour->port != port + 1 || probe->topology != tables.topology) {
		ELEMENT(tables.ports, port)->stranger = header->source + 1U;
		return XDP_DROP;
	}
	if (header->destination != tables.self)
		return XDP_DROP;
	if (header->kind == FRAME_ECHO) {
		neighbour->digest = probe->digest;
		neighbour->echoes++;
		return XDP_DROP;
	}
	header->kind = FRAME_ECHO;
	header->to = header->from;
	header->from = mac_of(ROUTER_MAC_PREFIX, tables.self);
	header->destination = header->source;
	header->source = (uint16_t)tables.self;
	probe->digest = tables.digest;
	return XDP_TX;
}

/* Of the copies that come, only the one from the parent in the source's tree goes on. */
INLINE int take_copy(struct fabric_header *header)
{
	const uint32_t from = bpf_ntohs(header->from.router);

	if (header->kind == FRAME_FLOOD) {
		const union route back = route_to(header->source);

		return back.hops && back.next == from ? spread(header, NULL) : XDP_DROP;
	}

	const struct passage *passage = passage_of(header->source, header->destination);

	return passage && passage->parent == from ? spread(header, passage) : XDP_DROP;
}

INLINE int deliver(const struct fabric_header *header)
{
	if (header->kind == FRAME_LETTER)
		return XDP_PASS;
	ADD(tables.delivered, 1);
	ADD(*ELEMENT(tables.by_hops,
		     (header->hops < COUNTED_HOPS ? header->hops : COUNTED_HOPS) - 1),
	    1);
	return (int)bpf_redirect_map(&router_exits, HOST_PORT, XDP_DROP);
}

SEC("xdp")
int router_from_port(struct xdp_md *frame)
{
	struct fabric_header *header = start_of(frame, sizeof(*header));

	if (!header || header->ethertype != bpf_htons(FABRIC_ETHERTYPE))
		return XDP_PASS;
	if (header->hops == MOST_HOPS)
		return DROP(expired);
	if (header->kind == FRAME_FLOOD || header->kind == FRAME_CYCLE)
		return take_copy(header);
	if (header->kind == FRAME_PROBE || header->kind == FRAME_ECHO)
		return take_probe(frame);
	if (header->kind != FRAME_UNICAST && header->kind != FRAME_LETTER)
		return DROP(malformed);
	/* A bus also brings what is for others. */
	if (header->to.router != bpf_htons((uint16_t)tables.self))
		return XDP_DROP;
	if (header->destination == tables.self)
		return deliver(header);
	if (header->kind == FRAME_UNICAST)
		ADD(tables.forwarded, 1);
	return send_along(frame, header, bpf_ktime_get_ns());
}

char router_licence[] SEC("license") = "Dual BSD/GPL";
