/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The entry of a NIC's program: it finds a datagram, has its function run, and answers or counts.
 * It keeps to what the nfp driver translates: no global data, no tail call, no variable offset into
 * the stack, and of the helpers only look-ups and the two that resize. The loader puts the selector
 * and the functions behind it; the verifier then removes what none of them asks for.
 */
#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include <internal/offload.h>
#include <spinet/handler/abi.h>

#include "headers.h"
#include "offload/blur.h"

#define SUM_STEP 32U

/* The loader supplies both. */
extern char spin_nic_map;
int spin_nic_select(struct xdp_md *frame, struct spin_nic_datagram *datagram);

struct layers {
	uint32_t ip_at;
	uint32_t udp_at;
	bool is_ipv6;
};

/* `size` bytes of the frame, or NULL. */
SPIN_INLINE void *bytes_at(const struct xdp_md *frame, uint64_t at, const uint32_t size)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr) */
	uint8_t *bytes = (uint8_t *)(uintptr_t)frame->data;
	const uint8_t *end = (const uint8_t *)(uintptr_t)frame->data_end;
	/* NOLINTEND(performance-no-int-to-ptr) */

	if (!__builtin_constant_p(at)) {
		SPIN_OPAQUE(at);
		at &= 2 * SPIN_MAX_SEGMENT - 1;
	}
	bytes += at;
	return bytes + size <= end ? bytes : NULL;
}

SPIN_INLINE int32_t frame_bytes(const struct xdp_md *frame)
{
	uint64_t start = frame->data;
	uint64_t end = frame->data_end;

	SPIN_OPAQUE(start);
	SPIN_OPAQUE(end);
	return (int32_t)(end - start);
}

SPIN_INLINE uint64_t sum_quads(const void *bytes, const uint32_t size)
{
	uint64_t sum = 0;

	if (size < 4)
		return size == 1 ? *(const uint8_t *)bytes : *(const quarter_word_t *)bytes;
#pragma unroll
	for (uint32_t i = 0; i < size / 4; i++)
		sum += ((const half_word_t *)bytes)[i];
	return sum;
}

/* Adds `length` bytes, fewer than `limit`, that are known to be in the frame. Does not fold. */
SPIN_INLINE uint64_t sum_range(const struct xdp_md *frame, uint64_t sum, uint32_t at,
			       uint32_t length, const uint32_t limit)
{
#pragma nounroll
	for (uint32_t done = 0; done + SUM_STEP < limit; done += SUM_STEP) {
		uint32_t whole = length;

		/* Or the verifier learns the length from the turn, and takes each way out apart. */
		SPIN_OPAQUE(whole);
		whole -= done;

		const void *bytes = whole >= SUM_STEP ? bytes_at(frame, at + done, SUM_STEP) : NULL;

		if (!bytes)
			break;
		sum += sum_quads(bytes, SUM_STEP);
	}
#pragma unroll
	for (uint32_t size = SUM_STEP / 2; size; size /= 2) {
		const void *bytes = bytes_at(frame, at + (length & ~(2 * size - 1)), size);

		if ((length & size) && bytes)
			sum += sum_quads(bytes, size);
	}
	return sum;
}

SPIN_INLINE uint64_t sum_halves(uint64_t word)
{
	return (word >> 32) + (uint32_t)word;
}

/* Of the pseudo-header and the UDP header, but for the checksum. It is the same both ways. */
SPIN_INLINE uint64_t sum_headers(const struct spin_nic_datagram *datagram, uint32_t length)
{
	return sum_halves(datagram->source[0]) + sum_halves(datagram->source[1]) +
	       sum_halves(datagram->destination[0]) + sum_halves(datagram->destination[1]) +
	       datagram->source_port + datagram->port + NETWORK16(PROTOCOL_UDP) +
	       2 * (uint64_t)NETWORK16(UDP_SIZE + length);
}

/* ---- Arriving. Each of the first two gives the IP payload's length, or 0. ---- */

SPIN_INLINE uint64_t join(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

SPIN_INLINE uint32_t read_ipv4(const struct xdp_md *frame, struct layers *layers,
			       struct spin_nic_datagram *datagram)
{
	const struct ipv4 *ip = bytes_at(frame, layers->ip_at, IPV4_SIZE);

	if (!ip || !ipv4_is_whole_udp(ip))
		return 0;

	const uint32_t size = (ip->version_and_words & 0xfU) * 4;
	const uint32_t length = NETWORK16(ip->length);
	uint64_t sum = sum_quads(ip, IPV4_SIZE);

	datagram->source[0] = datagram->destination[0] = 0;
	datagram->source[1] = join(IPV4_MAPPED, ip->from);
	datagram->destination[1] = join(IPV4_MAPPED, ip->to);
	layers->udp_at = layers->ip_at + size;
	if (size > IPV4_SIZE)
		sum = sum_range(frame, sum, layers->ip_at + IPV4_SIZE, size - IPV4_SIZE,
				2 * SUM_STEP);
	return fold(sum) == UINT16_MAX && length > size ? length - size : 0;
}

SPIN_INLINE uint32_t read_ipv6(const struct xdp_md *frame, struct layers *layers,
			       struct spin_nic_datagram *datagram)
{
	const struct ipv6 *ip = bytes_at(frame, layers->ip_at, IPV6_SIZE);

	if (!ip || ip->protocol != PROTOCOL_UDP)
		return 0;
	for (uint32_t i = 0; i < 2; i++) {
		datagram->source[i] = join(ip->from[2 * i], ip->from[2 * i + 1]);
		datagram->destination[i] = join(ip->to[2 * i], ip->to[2 * i + 1]);
	}
	layers->udp_at = layers->ip_at + IPV6_SIZE;
	return NETWORK16(ip->payload_length);
}

/* Whether this is one whole datagram. Its UDP checksum is not looked at: that reads every byte. */
SPIN_INLINE bool read_datagram(const struct xdp_md *frame, struct layers *layers,
			       struct spin_nic_datagram *datagram)
{
	const struct ethernet *ethernet = bytes_at(frame, 0, ETHERNET_SIZE + TAG_SIZE);

	if (!ethernet)
		return false;

	const struct vlan_tag *tag = (const void *)(ethernet + 1);
	const bool is_tagged = ethernet->type == ETHERTYPE_VLAN;
	const uint16_t type = is_tagged ? tag->type : ethernet->type;

	if (type != ETHERTYPE_IPV4 && type != ETHERTYPE_IPV6)
		return false;
	layers->ip_at = ETHERNET_SIZE + (is_tagged ? TAG_SIZE : 0);
	layers->is_ipv6 = type == ETHERTYPE_IPV6;

	const uint32_t ip_payload = layers->is_ipv6 ? read_ipv6(frame, layers, datagram) :
						      read_ipv4(frame, layers, datagram);
	const struct udp *udp = ip_payload ? bytes_at(frame, layers->udp_at, UDP_SIZE) : NULL;

	if (!udp)
		return false;

	const uint32_t length = NETWORK16(udp->length);
	const uint32_t end = layers->udp_at + ip_payload;

	datagram->source_port = udp->from;
	datagram->port = udp->to;
	datagram->payload_at = (uint16_t)(layers->udp_at + UDP_SIZE);
	datagram->length = (uint16_t)(length - UDP_SIZE);
	datagram->change = 0;
	return length >= UDP_SIZE && length <= ip_payload && end <= SPIN_MAX_SEGMENT &&
	       (int32_t)end <= frame_bytes(frame) && (udp->checksum || !layers->is_ipv6);
}

/* RFC 1624: a checksum that was wrong stays wrong. Gives the new one. */
SPIN_INLINE uint16_t follow_change(const struct xdp_md *frame, const struct layers *layers,
				   uint64_t change)
{
	struct udp *udp = bytes_at(frame, layers->udp_at, UDP_SIZE);

	if (!udp)
		return 0;
	if (change && udp->checksum)
		udp->checksum = checksum_of((uint16_t)~udp->checksum + change);
	return udp->checksum;
}

/* ---- Leaving ---- */

SPIN_INLINE bool write_ipv4(const struct xdp_md *frame, uint32_t at,
			    const struct spin_nic_datagram *datagram)
{
	struct ipv4 *ip = bytes_at(frame, at, IPV4_SIZE);

	if (ip)
		*ip = ipv4_header((uint32_t)(datagram->destination[1] >> 32),
				  (uint32_t)(datagram->source[1] >> 32),
				  UDP_SIZE + datagram->length, ECN_NONE);
	return ip != NULL;
}

SPIN_INLINE bool write_ipv6(const struct xdp_md *frame, uint32_t at,
			    const struct spin_nic_datagram *datagram)
{
	struct ipv6 *ip = bytes_at(frame, at, IPV6_SIZE);

	if (!ip)
		return false;
	ip->version_and_flow = 0x60;
	ip->payload_length = NETWORK16(UDP_SIZE + datagram->length);
	ip->protocol = PROTOCOL_UDP;
	ip->hop_limit = HOP_LIMIT;
	__builtin_memcpy(ip->from, datagram->destination, sizeof(ip->from));
	__builtin_memcpy(ip->to, datagram->source, sizeof(ip->to));
	return true;
}

/* The largest that an Ethernet header comes. */
struct link_header {
	struct ethernet ethernet;
	struct vlan_tag tag;
};

/* Moves the frame's start, and writes the Ethernet header of the way back there. */
SPIN_INLINE bool turn_round(struct xdp_md *frame, int32_t shift)
{
	struct link_header *header = bytes_at(frame, 0, sizeof(*header));

	if (!header)
		return false;

	const struct link_header old = *header;

	if (shift && bpf_xdp_adjust_head(frame, shift))
		return false;
	header = bytes_at(frame, 0, sizeof(*header));
	if (!header)
		return false;
	for (uint32_t i = 0; i < 3; i++) {
		header->ethernet.to[i] = old.ethernet.from[i];
		header->ethernet.from[i] = old.ethernet.to[i];
	}
	header->ethernet.type = old.ethernet.type;
	header->tag = old.tag; /* where there is none, the IP header is written over it */
	return true;
}

SPIN_INLINE bool write_reply(const struct xdp_md *frame, uint32_t at,
			     const struct spin_nic_datagram *datagram)
{
	void *bytes = bytes_at(frame, at, SPIN_NIC_MAX_REPLY);

	if (bytes)
		__builtin_memcpy((uint64_t *)bytes, datagram->reply, SPIN_NIC_MAX_REPLY);
	return bytes != NULL;
}

/*
 * Writes every header afresh. The card only ever shortens a frame's end, so room for a reply is
 * taken before its start.
 */
SPIN_INLINE bool answer(struct xdp_md *frame, const struct layers *layers,
			const struct spin_nic_datagram *datagram, bool replies, uint16_t checksum)
{
	const uint32_t udp_at = layers->ip_at + (layers->is_ipv6 ? IPV6_SIZE : IPV4_SIZE);
	const uint32_t payload_at = udp_at + UDP_SIZE;
	int32_t shift = (int32_t)(layers->udp_at - udp_at);

	if (replies) {
		shift = frame_bytes(frame) - (int32_t)(payload_at + SPIN_NIC_MAX_REPLY);
		shift = shift < 0 ? shift : 0;
	}
	if (!turn_round(frame, shift) || (replies && !write_reply(frame, payload_at, datagram)) ||
	    !(layers->is_ipv6 ? write_ipv6(frame, layers->ip_at, datagram) :
				write_ipv4(frame, layers->ip_at, datagram)))
		return false;

	struct udp *udp = bytes_at(frame, udp_at, UDP_SIZE);

	if (!udp)
		return false;
	*udp = (struct udp){ datagram->port, datagram->source_port,
			     NETWORK16(UDP_SIZE + datagram->length), checksum };

	const int32_t excess = frame_bytes(frame) - (int32_t)(payload_at + datagram->length);

	return excess <= 0 || bpf_xdp_adjust_tail(frame, -excess) == 0;
}

/*
 * Linux 6.1 verifies the loop over the request again for each different thing that it knows of the
 * reply, and what follows it again for each bound on the sum. So it is told nothing of either.
 */
SPIN_INLINE bool request_is_sound(const struct xdp_md *frame, struct spin_nic_datagram *datagram,
				  uint16_t checksum)
{
	const uint64_t *any_word = bytes_at(frame, 0, sizeof(*any_word));

	if (!any_word)
		return false;

	const uint64_t unknown = *any_word;
	const uint64_t sum =
		spin_nic_blur(sum_headers(datagram, datagram->length) + checksum, unknown);

#pragma unroll
	for (uint32_t i = 0; i < SPIN_NIC_MAX_REPLY / sizeof(uint64_t); i++)
		datagram->reply[i] = spin_nic_blur(datagram->reply[i], unknown);
	datagram->reply_length = spin_nic_blur(datagram->reply_length, unknown);
	return !checksum || fold(sum_range(frame, sum, datagram->payload_at, datagram->length,
					   SPIN_MAX_SEGMENT)) == UINT16_MAX;
}

/*
 * A datagram that goes back keeps its checksum, so its sender finds any damage. A reply gets a new
 * one, which would vouch for what a damaged request caused; so here the request is checked.
 */
SPIN_INLINE uint32_t send_back(struct xdp_md *frame, const struct layers *layers,
			       struct spin_nic_datagram *datagram, bool replies, uint16_t checksum)
{
	if (replies) {
		if (!request_is_sound(frame, datagram, checksum))
			return SPIN_NIC_DAMAGED;
		datagram->length = (uint16_t)datagram->reply_length;
		checksum = checksum_of(sum_headers(datagram, datagram->length) +
				       sum_quads(datagram->reply, SPIN_NIC_MAX_REPLY));
	}
	return answer(frame, layers, datagram, replies, checksum) ? SPIN_NIC_ANSWERED :
								    SPIN_NIC_NO_ROOM;
}

int spin_nic_entry(struct xdp_md *frame)
{
	struct spin_nic_datagram datagram;
	struct layers layers;
	const uint32_t key = 0;

	if (!read_datagram(frame, &layers, &datagram))
		return XDP_PASS;

	uint64_t fate = (uint32_t)spin_nic_select(frame, &datagram);

	if (fate == SPIN_NIC_NOT_TAKEN)
		return XDP_PASS;

	const uint16_t checksum = follow_change(frame, &layers, datagram.change);

	if (fate == SPIN_NIC_ANSWERED || fate == SPIN_NIC_REPLIED)
		fate = send_back(frame, &layers, &datagram, fate == SPIN_NIC_REPLIED, checksum);

	/* The verifier knows the fate on each path, so to the driver this offset is a constant. */
	uint64_t *counters = bpf_map_lookup_elem(&spin_nic_map, &key);

	if (counters)
		__atomic_fetch_add(&counters[fate], 1, __ATOMIC_RELAXED);
	if (fate == SPIN_NIC_PASSED)
		return XDP_PASS;
	return fate == SPIN_NIC_ANSWERED ? XDP_TX : XDP_DROP;
}
