/* What a frame meets as it enters a lab's middle: the switch, or the faults and the link. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "layout.h"

#define AF_INET	 2
#define AF_INET6 10

/* A record's size is a constant, so there are three: for a report, for an MTU of 1500, and for all.
 */
#define SHORT_FRAME 216
#define USUAL_FRAME 1560

/* Keeps the compiler from checking one register and then using another. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, MIDDLE_PORTS);
	__type(key, uint32_t);
	__type(value, uint32_t);
} lab_ports SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct middle_state);
} lab_state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 << 20);
} lab_delay_line SEC(".maps");

struct frame {
	struct xdp_md *context;
	struct middle_state *state;
	uint64_t number;
	uint32_t source;
	uint32_t destination;
	bool for_router;	    /* the kernel must see it, so it takes no detour */
	uint8_t macs[2 * ETH_ALEN]; /* what a router would put in */
};

static __always_inline uint32_t destination_of(const struct xdp_md *context)
{
	const uint8_t *mac = (const uint8_t *)(long)context->data;
	const uint8_t *end = (const uint8_t *)(long)context->data_end;

	if (mac + ETH_ALEN > end || *(const uint32_t *)mac != bpf_htonl(MIDDLE_MAC_PREFIX))
		return MIDDLE_FLOOD;
	return mac[4] == mac[5] && mac[5] < MIDDLE_PORTS ? mac[5] : MIDDLE_FLOOD;
}

static __always_inline int forward(uint32_t destination)
{
	if (destination == MIDDLE_FLOOD)
		return (int)bpf_redirect_map(&lab_ports, 0,
					     BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS);
	return (int)bpf_redirect_map(&lab_ports, destination, XDP_DROP);
}

SEC("xdp")
int lab_switch(struct xdp_md *context)
{
	return forward(destination_of(context));
}

static __always_inline bool describe_packet(const struct xdp_md *context,
					    struct bpf_fib_lookup *route)
{
	const struct ethhdr *ethernet = (const void *)(long)context->data;
	const void *end = (const void *)(long)context->data_end;
	const struct iphdr *ipv4 = (const void *)(ethernet + 1);
	const struct ipv6hdr *ipv6 = (const void *)(ethernet + 1);

	if ((const void *)(ipv4 + 1) > end)
		return false;
	if (ethernet->h_proto == bpf_htons(ETH_P_IP)) {
		route->family = AF_INET;
		route->ipv4_src = ipv4->saddr;
		route->ipv4_dst = ipv4->daddr;
		return ipv4->ttl > 1;
	}
	if (ethernet->h_proto != bpf_htons(ETH_P_IPV6) || (const void *)(ipv6 + 1) > end)
		return false;
	route->family = AF_INET6;
	__builtin_memcpy(route->ipv6_src, &ipv6->saddr, sizeof(route->ipv6_src));
	__builtin_memcpy(route->ipv6_dst, &ipv6->daddr, sizeof(route->ipv6_dst));
	return ipv6->hop_limit > 1;
}

/* By the router's own tables. What has no route, or is too long for it, is left to the kernel. */
static __always_inline void find_route(struct frame *frame)
{
	struct bpf_fib_lookup route = {
		.ifindex = frame->context->ingress_ifindex,
		.tot_len = (uint16_t)(bpf_xdp_get_buff_len(frame->context) - ETH_HLEN),
	};

	frame->for_router = !describe_packet(frame->context, &route) ||
			    bpf_fib_lookup(frame->context, &route, sizeof(route), 0) != 0 ||
			    route.ifindex - MIDDLE_FIRST_INDEX >= MIDDLE_PORTS;
	frame->destination = frame->for_router ? MIDDLE_FLOOD : route.ifindex - MIDDLE_FIRST_INDEX;
	__builtin_memcpy(frame->macs, route.dmac, ETH_ALEN);
	__builtin_memcpy(frame->macs + ETH_ALEN, route.smac, ETH_ALEN);
}

/* A frame that has crossed a fabric. A host's MAC address there ends with its number. */
static __always_inline void find_ends(struct frame *frame)
{
	const struct ethhdr *ethernet = (const void *)(long)frame->context->data;

	frame->destination = frame->context->ingress_ifindex - MIDDLE_FIRST_UPLINK;
	if ((const void *)(ethernet + 1) <= (const void *)(long)frame->context->data_end)
		frame->source = ethernet->h_source[ETH_ALEN - 1];
}

/* The finaliser of SplitMix64. */
static __always_inline uint64_t mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return value ^ (value >> 31);
}

/* Depends on the seed, the path and the frame's number alone, so that a run can be repeated. */
static __always_inline uint64_t draw(const struct frame *frame, enum fault fault)
{
	const uint64_t stream = frame->source << 16 | frame->destination << 8 | fault;

	return mix(mix(mix(frame->state->seed) + stream) + frame->number * 0x9e3779b97f4a7c15);
}

static __always_inline bool strikes(const struct frame *frame, enum fault fault)
{
	const uint64_t chance = frame->state->chances[fault];

	return chance && draw(frame, fault) >> 32 < chance;
}

static __always_inline void corrupt(const struct frame *frame)
{
	const uint32_t bits = (uint32_t)bpf_xdp_get_buff_len(frame->context) * 8;
	const uint32_t bit = (uint32_t)draw(frame, FAULT_CORRUPT) % bits;
	uint8_t byte = 0;

	if (bpf_xdp_load_bytes(frame->context, bit / 8, &byte, 1) < 0)
		return;
	byte ^= (uint8_t)(1 << (bit % 8));
	if (bpf_xdp_store_bytes(frame->context, bit / 8, &byte, 1) == 0)
		__sync_fetch_and_add(&frame->state->corrupted, 1);
}

static __always_inline bool copy_in_room(const struct frame *frame, enum detour_reason reason,
					 const uint64_t room)
{
	uint64_t length = bpf_xdp_get_buff_len(frame->context) - 1;
	struct middle_record *record;
	bool wakes;

	/* Older verifiers see that a length is not zero only if it is bounded and then raised. */
	OPAQUE(length);
	if (length >= room)
		return false;
	OPAQUE(length);
	length++;

	record = bpf_ringbuf_reserve(&lab_delay_line, sizeof(*record) + room, 0);
	if (!record)
		return false;
	/* After the reservation: a delay line that goes to sleep later finds the ring in use. */
	wakes = __sync_lock_test_and_set(&frame->state->sleep, SLEEP_NONE_OR_SHORT);
	if (bpf_xdp_load_bytes(frame->context, 0, record->bytes, (uint32_t)length) < 0) {
		bpf_ringbuf_discard(record, BPF_RB_FORCE_WAKEUP);
		return false;
	}
	if (frame->state->routed)
		__builtin_memcpy(record->bytes, frame->macs, sizeof(frame->macs));
	record->time_ns = bpf_ktime_get_ns();
	record->number = frame->number;
	record->reason = reason;
	record->source = frame->source;
	record->destination = frame->destination;
	record->length = (uint32_t)length;
	bpf_ringbuf_submit(record, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return true;
}

/* Fails if the delay line is full; a fault then neither happens nor counts. */
static __always_inline bool copy_to_delay_line(const struct frame *frame, enum detour_reason reason)
{
	const uint64_t length = bpf_xdp_get_buff_len(frame->context);

	if (frame->for_router)
		return false;
	if (length <= SHORT_FRAME)
		return copy_in_room(frame, reason, SHORT_FRAME);
	if (length <= USUAL_FRAME)
		return copy_in_room(frame, reason, USUAL_FRAME);
	return copy_in_room(frame, reason, MIDDLE_MAX_FRAME);
}

static __always_inline bool hold_back(const struct frame *frame, struct middle_path *path)
{
	/* The frame after a held one is the one to overtake it. */
	if (path->last_held && path->last_held + 1 == frame->number)
		return false;
	if (!strikes(frame, FAULT_REORDER) || !copy_to_delay_line(frame, DETOUR_REORDER))
		return false;
	path->last_held = frame->number;
	return true;
}

static __always_inline struct middle_path *path_of(const struct frame *frame)
{
	uint64_t source = frame->source;
	uint64_t destination = frame->destination;

	OPAQUE(source);
	OPAQUE(destination);
	if (source >= MIDDLE_PORTS || destination > MIDDLE_FLOOD)
		return NULL;
	return &frame->state->paths[source][destination];
}

static __always_inline int pass_on(const struct frame *frame, struct middle_path *path)
{
	struct middle_state *state = frame->state;

	if ((state->delay_ns || state->rate) && !frame->for_router) {
		if (!copy_to_delay_line(frame, DETOUR_LINK))
			__sync_fetch_and_add(&state->overrun, 1);
		return XDP_DROP;
	}
	path->passed = frame->number;
	return state->bridged || state->routed ? XDP_PASS : forward(frame->destination);
}

SEC("xdp")
int lab_faults(struct xdp_md *context)
{
	const uint32_t zero = 0;
	struct frame frame = {
		.context = context,
		.state = bpf_map_lookup_elem(&lab_state, &zero),
		.source = context->ingress_ifindex - MIDDLE_FIRST_INDEX,
		.destination = destination_of(context),
	};
	struct middle_path *path;

	if (!frame.state)
		return XDP_ABORTED;
	if (frame.state->fabric && frame.source < MIDDLE_PORTS)
		return (int)bpf_redirect(MIDDLE_FIRST_UPLINK + frame.source, 0);
	if (frame.state->fabric)
		find_ends(&frame);
	if (frame.state->routed)
		find_route(&frame);
	path = path_of(&frame);
	if (!path)
		return XDP_ABORTED;
	frame.number = __sync_add_and_fetch(&path->entered, 1);

	if (strikes(&frame, FAULT_LOSS)) {
		__sync_fetch_and_add(&frame.state->lost, 1);
		return XDP_DROP;
	}
	if (strikes(&frame, FAULT_DUPLICATE))
		copy_to_delay_line(&frame, DETOUR_DUPLICATE);
	if (strikes(&frame, FAULT_CORRUPT))
		corrupt(&frame);
	if (hold_back(&frame, path))
		return XDP_DROP;

	return pass_on(&frame, path);
}

SEC("xdp")
int lab_inlet(struct xdp_md *context)
{
	const uint32_t headers = ETH_HLEN + sizeof(struct iphdr) + sizeof(struct udphdr);
	const struct ethhdr *ethernet = (const void *)(long)context->data;
	const struct middle_label *packed = (const void *)((const uint8_t *)ethernet + headers);

	if ((const void *)(packed + 1) > (const void *)(long)context->data_end ||
	    ethernet->h_proto != bpf_htons(ETH_P_IP))
		return XDP_DROP;

	const struct middle_label label = *packed;

	if (bpf_xdp_adjust_head(context, (int)(headers + sizeof(label))) < 0 ||
	    bpf_xdp_adjust_tail(context, label.length - (int)bpf_xdp_get_buff_len(context)) < 0)
		return XDP_DROP;
	return (int)bpf_redirect_map(&lab_ports, label.host, XDP_DROP);
}

char lab_licence[] SEC("license") = "Dual BSD/GPL";
