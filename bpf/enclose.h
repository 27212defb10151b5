/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writing the headers and the checksums of a datagram that leaves. */
#ifndef SPINET_BPF_ENCLOSE_H
#define SPINET_BPF_ENCLOSE_H

#include "sum.h"

/* The mapped form of two IPv4 addresses adds 0xffff twice, which is zero in this arithmetic. */
INLINE uint64_t sum_addresses(const struct path *path)
{
	return sum_words(path->from, sizeof(path->from) + sizeof(path->to));
}

/* `sum` is that of the addresses and the payload. */
INLINE struct udp udp_header(const struct xdp_md *frame SPIN_UNUSED, uint16_t from, uint16_t to,
			     uint32_t length, uint64_t sum)
{
	struct udp udp = { .from = from, .to = to, .length = NETWORK16(length) };

	if (!frame_is_vouched(frame))
		udp.checksum = checksum_of(pseudo_header_sum(sum, &udp) + from + to + udp.length);
	return udp;
}

/* Gives the datagram that has arrived a checksum for its payload as it stands now. */
GLOBAL int renew_checksum(struct xdp_md *frame)
{
	const struct run *run = this_run();
	const uint64_t sum = frame_sum(frame, run->udp_at + UDP_SIZE, run->udp_length - UDP_SIZE);
	struct udp *udp = frame_at(frame, run->udp_at, UDP_SIZE);

	if (udp)
		*udp = udp_header(frame, udp->from, udp->to, run->udp_length,
				  sum + sum_addresses(&run->path));
	return 0;
}

INLINE void write_ipv6(struct ipv6 *ip, const struct path *path, uint32_t udp_length, uint32_t ecn)
{
	ip->version_and_flow = 0x60 | ecn << IPV6_ECN_SHIFT;
	ip->payload_length = NETWORK16(udp_length);
	ip->protocol = PROTOCOL_UDP;
	ip->hop_limit = HOP_LIMIT;
	COPY(ip->from, path->from);
	COPY(ip->to, path->to);
}

/* Each kind of path has a copy of this, with constant offsets and one look at the frame's end. */
INLINE bool enclose_as(struct xdp_md *frame, const struct path *path, uint32_t udp_length,
		       uint32_t ecn, uint64_t sum, const bool is_tagged, const bool is_ipv6)
{
	const uint32_t ip_at = ETHERNET_SIZE + (is_tagged ? TAG_SIZE : 0);
	const uint32_t udp_at = ip_at + (is_ipv6 ? IPV6_SIZE : IPV4_SIZE);
	const uint16_t type = is_ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IPV4;
	uint8_t *bytes = frame_resize(frame, udp_at + udp_length) ?
				 frame_at(frame, 0, udp_at + UDP_SIZE) :
				 NULL;

	if (!bytes)
		return false;
	((word_t *)bytes)[0] = *(const word_t *)path->to_mac;
	((half_word_t *)bytes)[2] = *(const half_word_t *)&path->from_mac[1];
	((struct ethernet *)bytes)->type = is_tagged ? ETHERTYPE_VLAN : type;
	if (is_tagged)
		*(struct vlan_tag *)(bytes + ETHERNET_SIZE) = (struct vlan_tag){ path->vlan, type };
	if (is_ipv6)
		write_ipv6((struct ipv6 *)(bytes + ip_at), path, udp_length, ecn);
	else
		*(struct ipv4 *)(bytes + ip_at) =
			ipv4_header(path->from[3], path->to[3], udp_length, ecn);
	sum += is_ipv6 ? sum_addresses(path) : (uint64_t)path->from[3] + path->to[3];
	*(struct udp *)(bytes + udp_at) =
		udp_header(frame, path->from_port, path->to_port, udp_length, sum);
	return true;
}

/* Writes every header afresh before `length` bytes of this `sum`, and ends the frame with them. */
GLOBAL int frame_enclose(struct xdp_md *frame, const struct path *path, uint32_t length,
			 uint32_t ecn, uint64_t sum)
{
	length += UDP_SIZE;
	if (!path)
		return false;
	if (path->vlan)
		return path->ipv6 ? enclose_as(frame, path, length, ecn, sum, true, true) :
				    enclose_as(frame, path, length, ecn, sum, true, false);
	return path->ipv6 ? enclose_as(frame, path, length, ecn, sum, false, true) :
			    enclose_as(frame, path, length, ecn, sum, false, false);
}

#endif
