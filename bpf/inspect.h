/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checking the lengths and the checksums of a datagram that has arrived. */
#ifndef SPINET_BPF_INSPECT_H
#define SPINET_BPF_INSPECT_H

#include "sum.h"

enum frame_fault {
	FRAME_SOUND,
	FRAME_UNCHECKED,  /* it has no checksum */
	FRAME_UNFINISHED, /* its checksum is what a sender leaves to offload */
	FRAME_TRUNCATED,
	FRAME_CORRUPT,
};

/* Returns the IP payload's length, or 0 if the header is corrupt; and sums its addresses. */
INLINE uint32_t inspect_ip(struct xdp_md *frame, struct run *run, uint64_t *addresses)
{
	if (run->path.ipv6) {
		const struct ipv6 *ip = frame_at(frame, run->ip_at, IPV6_SIZE);

		if (!ip)
			return 0;
		run->visit.ecn = (ip->version_and_flow >> IPV6_ECN_SHIFT) & ECN_MARKED;
		*addresses = sum_words(ip->from, sizeof(ip->from) + sizeof(ip->to));
		return NETWORK16(ip->payload_length);
	}

	const struct ipv4 *ip = frame_at(frame, run->ip_at, IPV4_SIZE);
	const uint32_t size = run->udp_at - run->ip_at;

	if (!ip)
		return 0;

	const half_word_t *words = (const half_word_t *)ip;
	const uint32_t length = NETWORK16(ip->length);

	run->visit.ecn = ip->service & ECN_MARKED;
	*addresses = (uint64_t)ip->from + ip->to;

	uint64_t sum = *addresses + words[0] + words[1] + words[2];

	if (size > IPV4_SIZE)
		sum += sum_by_pieces(frame, run->ip_at + IPV4_SIZE, size - IPV4_SIZE);
	return fold(sum) == UINT16_MAX && length > size ? length - size : 0;
}

/*
 * After find_udp(): sets run->udp_length, and checks the frame. The datagram must have `head` bytes
 * or more, which the caller has read and gives the sum of.
 */
INLINE enum frame_fault frame_inspect(struct xdp_md *frame, struct run *run, const uint32_t head,
				      uint64_t sum)
{
	uint64_t addresses = 0;
	const uint32_t ip_payload = inspect_ip(frame, run, &addresses);
	const struct udp *udp = frame_at(frame, run->udp_at, UDP_SIZE);

	if (!ip_payload || !udp)
		return FRAME_CORRUPT;

	const uint16_t checksum = udp->checksum;
	const uint32_t length = NETWORK16(udp->length);
	const uint64_t pseudo = pseudo_header_sum(addresses, udp);

	sum += pseudo + ((const half_word_t *)udp)[0] + ((const half_word_t *)udp)[1];
	run->udp_length = length;
	if (length < UDP_SIZE + head || length > ip_payload ||
	    run->udp_at + ip_payload > MIN(frame_length(frame), SPIN_MAX_SEGMENT))
		return FRAME_TRUNCATED;
	if (frame_is_vouched(frame))
		return FRAME_SOUND;
	if (!checksum)
		return run->path.ipv6 ? FRAME_CORRUPT : FRAME_UNCHECKED;
	sum += frame_sum(frame, run->udp_at + UDP_SIZE + head, length - UDP_SIZE - head);
	if (fold(sum) == UINT16_MAX)
		return FRAME_SOUND;
	return checksum == fold(pseudo) ? FRAME_UNFINISHED : FRAME_CORRUPT;
}

/* After find_udp(): completes run->path as the way back to the datagram's sender. */
INLINE bool find_way_back(const struct xdp_md *frame, struct run *run)
{
	struct path *path = &run->path;
	const struct ethernet *ethernet = frame_at(frame, 0, ETHERNET_SIZE);
	const struct udp *udp = frame_at(frame, run->udp_at, UDP_SIZE);

	if (!ethernet || !udp)
		return false;
	for (uint32_t i = 0; i < 3; i++) {
		path->to_mac[i] = ethernet->from[i];
		path->from_mac[i] = ethernet->to[i];
	}
	path->from_port = udp->to;
	path->to_port = udp->from;
	if (path->ipv6) {
		const struct ipv6 *ip = frame_at(frame, run->ip_at, IPV6_SIZE);

		if (!ip)
			return false;
		COPY(path->from, ip->to);
		COPY(path->to, ip->from);
		return true;
	}

	const struct ipv4 *ip = frame_at(frame, run->ip_at, IPV4_SIZE);

	if (!ip)
		return false;
	path->from[0] = path->from[1] = path->to[0] = path->to[1] = 0;
	path->from[2] = path->to[2] = IPV4_MAPPED;
	path->from[3] = ip->to;
	path->to[3] = ip->from;
	return true;
}

#endif
