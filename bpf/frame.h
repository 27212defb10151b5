/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where the headers of Ethernet, IP and UDP are in a frame. */
#ifndef SPINET_BPF_FRAME_H
#define SPINET_BPF_FRAME_H

#include "headers.h"
#include "tables.h"

/* `size` bytes of the frame, or NULL. This is the one place that derives a packet pointer. */
INLINE void *frame_at(const struct xdp_md *frame, uint32_t at, const uint32_t size)
{
	uint8_t *bytes = frame_start(frame);

	bytes += __builtin_constant_p(at) ? at : wrap(at, 2 * SPIN_MAX_SEGMENT);
	return bytes + size <= frame_end(frame) ? bytes : NULL;
}

INLINE uint32_t ip_offset(const struct path *path)
{
	return ETHERNET_SIZE + (path->vlan ? TAG_SIZE : 0);
}

INLINE uint32_t udp_offset(const struct path *path)
{
	return ip_offset(path) + (path->ipv6 ? IPV6_SIZE : IPV4_SIZE);
}

/* The size of the IP header at `at`, if one whole datagram follows it; or 0. */
INLINE uint32_t ip_size(const struct xdp_md *frame, uint16_t type, const uint32_t at)
{
	const struct ipv4 *ip = frame_at(frame, at, IPV4_SIZE);

	if (!ip)
		return 0;
	if (type == ETHERTYPE_IPV6)
		return ((const struct ipv6 *)(const void *)ip)->protocol == PROTOCOL_UDP ?
			       IPV6_SIZE :
			       0;
	if (type != ETHERTYPE_IPV4 || !ipv4_is_whole_udp(ip))
		return 0;
	return (ip->version_and_words & 0xfU) * 4;
}

/* The UDP header of a whole datagram; sets run->ip_at, run->udp_at and the path's kind. */
INLINE const struct udp *find_udp(const struct xdp_md *frame, struct run *run)
{
	const struct ethernet *ethernet = frame_at(frame, 0, ETHERNET_SIZE + TAG_SIZE);

	if (!ethernet)
		return NULL;

	const struct vlan_tag *tag = (const void *)(ethernet + 1);
	const bool is_tagged = ethernet->type == ETHERTYPE_VLAN;
	const uint16_t type = is_tagged ? tag->type : ethernet->type;
	const uint32_t size = is_tagged ? ip_size(frame, type, ETHERNET_SIZE + TAG_SIZE) :
					  ip_size(frame, type, ETHERNET_SIZE);

	if (!size)
		return NULL;
	run->path.vlan = is_tagged ? tag->control : 0;
	run->path.ipv6 = type == ETHERTYPE_IPV6;
	run->ip_at = ETHERNET_SIZE + (is_tagged ? TAG_SIZE : 0);
	run->udp_at = run->ip_at + size;
	return frame_at(frame, run->udp_at, UDP_SIZE);
}

#endif
