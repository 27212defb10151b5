/*
 * tc programs that turn a sender's fixed packets into messages of one segment. Messages open only
 * in sequence, so after a loss the numbers go back to the one that the peer waits for.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "stamp.h"

#define ONCE(place) (*(volatile __typeof__(place) *)&(place))

struct stamp stamp;

static __always_inline bool is_after(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0;
}

/* Where the payload begins, if this is a UDP packet between these ports; or 0. */
static __always_inline uint32_t find_payload(struct __sk_buff *packet, uint16_t from, uint16_t to)
{
	const bool ipv6 = stamp.ipv6;
	const uint32_t udp_at = ETH_HLEN + (ipv6 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr));
	const uint32_t protocol_at =
		ETH_HLEN + (ipv6 ? __builtin_offsetof(struct ipv6hdr, nexthdr) :
				   __builtin_offsetof(struct iphdr, protocol));
	struct udphdr udp;
	uint8_t protocol;

	if (packet->protocol != (ipv6 ? bpf_htons(ETH_P_IPV6) : bpf_htons(ETH_P_IP)) ||
	    bpf_skb_load_bytes(packet, udp_at, &udp, sizeof(udp)) < 0 || udp.source != from ||
	    udp.dest != to || bpf_skb_load_bytes(packet, protocol_at, &protocol, 1) < 0)
		return 0;
	return protocol == IPPROTO_UDP ? udp_at + sizeof(udp) : 0;
}

static __always_inline void stamp_message(struct __sk_buff *packet, uint32_t payload_at)
{
	const uint64_t setback = ONCE(stamp.setback);
	struct wire_header header = stamp.header;

	/* All that was under way behind a loss is refused too, and asks for the same. */
	if (is_after((uint32_t)(setback >> 32), stamp.rewound_at)) {
		stamp.sequence = (uint32_t)setback;
		stamp.rewound_at = stamp.serial;
	}
	header.sequence = stamp.sequence++;
	header.serial = ++stamp.serial;

	const uint64_t sum = (uint64_t)(uint16_t)~stamp.checksum + header.sequence + header.serial;
	const uint16_t checksum = (uint16_t)(UINT16_MAX - sum % UINT16_MAX);

	bpf_skb_store_bytes(packet, payload_at - sizeof(checksum), &checksum, sizeof(checksum), 0);
	bpf_skb_store_bytes(packet, payload_at, &header, sizeof(header), 0);
}

SEC("tc") int stamp_leaving(struct __sk_buff *packet)
{
	const uint32_t mode = stamp.mode;
	const uint32_t payload_at = mode ? find_payload(packet, stamp.port, stamp.peer_port) : 0;

	if (payload_at && mode == STAMP_MESSAGES)
		stamp_message(packet, payload_at);
	else if (payload_at && mode == STAMP_LEARNING)
		stamp.learnt = bpf_skb_load_bytes(packet, 0, stamp.macs, sizeof(stamp.macs)) == 0;
	return TC_ACT_UNSPEC;
}

static __always_inline void take_report(const struct wire_header *header)
{
	const struct wire_report *report = &header->report;

	if (report->state == WIRE_EARLY || report->state == WIRE_BUSY)
		ONCE(stamp.setback) = (uint64_t)header->serial << 32 | report->turn;
	else if (report->state != WIRE_ENDED)
		stamp.waits = true;
	else if (report->status)
		stamp.failure = report->status;
	else if (is_after(header->sequence + 1, stamp.ended))
		stamp.ended = header->sequence + 1;
}

SEC("tc") int stamp_coming(struct __sk_buff *packet)
{
	const uint32_t mode = stamp.mode;
	const uint32_t payload_at =
		mode >= STAMP_FLOW ? find_payload(packet, stamp.peer_port, stamp.port) : 0;
	struct wire_header header;

	if (!payload_at)
		return TC_ACT_UNSPEC;
	__sync_fetch_and_add(&stamp.answers, 1);
	if (mode == STAMP_MESSAGES &&
	    bpf_skb_load_bytes(packet, payload_at, &header, sizeof(header)) == 0 &&
	    header.kind == WIRE_REPORT)
		take_report(&header);
	return TC_ACT_SHOT;
}

char stamp_license[] SEC("license") = "Dual BSD/GPL";
