/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ethernet, IP and UDP: reading their headers, writing them afresh, and their checksums. */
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

/* ---- The ones'-complement sum ---- */

/* BPF has no carry flag. The upper halves are summed apart, and give back the lost carries. */
INLINE uint64_t sum_words(const void *bytes, const uint32_t size)
{
	uint64_t whole = 0;
	uint64_t upper = 0;

#pragma unroll
	for (uint32_t i = 0; i < size / 8; i++) {
		const uint64_t word = ((const volatile word_t *)bytes)[i];

		whole += word;
		upper += word >> 32;
		/* Or all the loads come first, and spill. */
		OPAQUE(whole);
		OPAQUE(upper);
	}
	return whole - (upper << 32) + upper;
}

INLINE uint64_t sum_piece(const void *bytes, const uint32_t size)
{
	if (size == 1)
		return *(const uint8_t *)bytes;
	if (size == 2)
		return *(const half_t *)bytes;
	return size == 4 ? *(const quad_word_t *)bytes : sum_words(bytes, size);
}

#define SUM_BLOCK	256U
#define QUICK_SUM_BLOCK 1408U /* nearly all of a full frame */

/* The unfolded sum of up to SPIN_MAX_SEGMENT bytes that are known to be in the frame. */
GLOBAL uint64_t frame_sum(struct xdp_md *frame, uint32_t at, uint32_t length)
{
	uint64_t sum = 0;

#pragma nounroll
	for (uint32_t turn = 0; turn < 2 && length >= QUICK_SUM_BLOCK; turn++) {
		const void *bytes = frame_at(frame, at, QUICK_SUM_BLOCK);
		const int64_t part = bytes ? quick_sum(bytes, QUICK_SUM_BLOCK) : -1;

		if (part < 0)
			break;
		sum += (uint64_t)part;
		at += QUICK_SUM_BLOCK;
		length -= QUICK_SUM_BLOCK;
	}
	OPAQUE(length);
#pragma nounroll
	for (uint32_t done = 0; done < SPIN_MAX_SEGMENT; done += SUM_BLOCK) {
		const void *bytes =
			done + SUM_BLOCK <= length ? frame_at(frame, at + done, SUM_BLOCK) : NULL;

		if (!bytes)
			break;
		sum += sum_words(bytes, SUM_BLOCK);
	}
#pragma unroll
	for (uint32_t size = SUM_BLOCK / 2; size; size /= 2) {
		if (length & size) {
			const void *bytes = frame_at(frame, at + (length & ~(2 * size - 1)), size);

			if (bytes)
				sum += sum_piece(bytes, size);
		}
	}
	return sum;
}

/* The mapped form of two IPv4 addresses adds 0xffff twice, which is zero in this arithmetic. */
INLINE uint64_t pseudo_header_sum(const struct path *path, uint32_t udp_length)
{
	return sum_words(path->from, sizeof(path->from) + sizeof(path->to)) +
	       NETWORK16(PROTOCOL_UDP) + NETWORK16(udp_length);
}

/* ---- Arriving ---- */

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

/* The UDP header, if this is one whole datagram; sets run->ip_at, run->udp_at and the path's kind.
 */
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

enum frame_fault {
	FRAME_SOUND,
	FRAME_UNCHECKED,  /* it has no checksum */
	FRAME_UNFINISHED, /* its checksum is what a sender leaves to offload */
	FRAME_TRUNCATED,
	FRAME_CORRUPT,
};

/* Fills in the addresses of the way back. Returns the IP payload's length, or 0 if corrupt. */
INLINE uint32_t read_addresses(struct xdp_md *frame, struct run *run)
{
	struct path *path = &run->path;

	if (path->ipv6) {
		const struct ipv6 *ip = frame_at(frame, run->ip_at, IPV6_SIZE);

		if (!ip)
			return 0;
		run->job.ecn = (ip->version_and_flow >> IPV6_ECN_SHIFT) & ECN_MARKED;
		COPY(path->from, ip->to);
		COPY(path->to, ip->from);
		return NETWORK16(ip->payload_length);
	}

	const struct ipv4 *ip = frame_at(frame, run->ip_at, IPV4_SIZE);
	const uint32_t size = run->udp_at - run->ip_at;

	if (!ip)
		return 0;

	const uint32_t length = NETWORK16(ip->length);
	uint64_t sum = sum_words(ip, 16) + ip->to;

	run->job.ecn = ip->service & ECN_MARKED;
	path->from[0] = path->from[1] = path->to[0] = path->to[1] = 0;
	path->from[2] = path->to[2] = IPV4_MAPPED;
	path->from[3] = ip->to;
	path->to[3] = ip->from;
	if (size > IPV4_SIZE)
		sum += frame_sum(frame, run->ip_at + IPV4_SIZE, size - IPV4_SIZE);
	return fold(sum) == UINT16_MAX && length > size ? length - size : 0;
}

/* After find_udp(): sets run->path to the way back and run->udp_length, and checks the frame. */
GLOBAL int frame_inspect(struct xdp_md *frame)
{
	struct run *run = this_run();
	const uint32_t length = frame_length(frame);
	const struct ethernet *ethernet = frame_at(frame, 0, ETHERNET_SIZE);
	const struct udp *udp = frame_at(frame, run->udp_at, UDP_SIZE);

	if (!ethernet || !udp)
		return FRAME_TRUNCATED;

	const uint16_t checksum = udp->checksum;

	for (uint32_t i = 0; i < 3; i++) {
		run->path.to_mac[i] = ethernet->from[i];
		run->path.from_mac[i] = ethernet->to[i];
	}
	run->path.from_port = udp->to;
	run->path.to_port = udp->from;
	run->udp_length = NETWORK16(udp->length);

	const uint32_t ip_payload = read_addresses(frame, run);

	if (!ip_payload)
		return FRAME_CORRUPT;
	if (run->udp_length < UDP_SIZE || run->udp_length > ip_payload ||
	    run->udp_at + ip_payload > MIN(length, SPIN_MAX_SEGMENT))
		return FRAME_TRUNCATED;
	if (frame_is_vouched(frame))
		return FRAME_SOUND;
	if (!checksum)
		return run->path.ipv6 ? FRAME_CORRUPT : FRAME_UNCHECKED;

	const uint64_t pseudo = pseudo_header_sum(&run->path, run->udp_length);

	if (fold(pseudo + frame_sum(frame, run->udp_at, run->udp_length)) == UINT16_MAX)
		return FRAME_SOUND;
	return checksum == fold(pseudo) ? FRAME_UNFINISHED : FRAME_CORRUPT;
}

/* ---- Leaving ---- */

/* Computes the UDP checksum over the frame as it stands. */
INLINE bool seal_udp(struct xdp_md *frame, const struct path *path, uint32_t at, uint32_t length)
{
	struct udp *udp = frame_at(frame, at, UDP_SIZE);

	if (!udp)
		return false;
	udp->checksum = 0;
	if (frame_is_vouched(frame))
		return true;

	const uint16_t sum = fold(pseudo_header_sum(path, length) + frame_sum(frame, at, length));

	udp = frame_at(frame, at, UDP_SIZE);
	if (!udp)
		return false;
	udp->checksum = sum == UINT16_MAX ? UINT16_MAX : (uint16_t)~sum;
	return true;
}

INLINE bool write_ethernet(struct xdp_md *frame, const struct path *path)
{
	struct ethernet *ethernet = frame_at(frame, 0, ETHERNET_SIZE + TAG_SIZE);
	const uint16_t type = path->ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IPV4;

	if (!ethernet)
		return false;
	for (uint32_t i = 0; i < 3; i++) {
		ethernet->to[i] = path->to_mac[i];
		ethernet->from[i] = path->from_mac[i];
	}
	ethernet->type = path->vlan ? ETHERTYPE_VLAN : type;
	if (path->vlan)
		*(struct vlan_tag *)(void *)(ethernet + 1) = (struct vlan_tag){ path->vlan, type };
	return true;
}

INLINE bool write_ip(struct xdp_md *frame, const struct path *path, uint32_t udp_length,
		     uint32_t ecn)
{
	if (path->ipv6) {
		struct ipv6 *ip = frame_at(frame, ip_offset(path), IPV6_SIZE);

		if (!ip)
			return false;
		ip->version_and_flow = 0x60 | ecn << IPV6_ECN_SHIFT;
		ip->payload_length = NETWORK16(udp_length);
		ip->protocol = PROTOCOL_UDP;
		ip->hop_limit = HOP_LIMIT;
		COPY(ip->from, path->from);
		COPY(ip->to, path->to);
		return true;
	}

	struct ipv4 *ip = frame_at(frame, ip_offset(path), IPV4_SIZE);

	if (!ip)
		return false;
	*ip = ipv4_header(path->from[3], path->to[3], udp_length, ecn);
	return true;
}

/* Writes every header afresh, before `length` bytes that are in place, and ends the frame there. */
GLOBAL int frame_seal(struct xdp_md *frame, const struct path *path, uint32_t length, uint32_t ecn)
{
	const uint32_t udp_length = UDP_SIZE + length;

	if (!path || !frame_resize(frame, udp_offset(path) + udp_length) ||
	    !write_ip(frame, path, udp_length, ecn))
		return false;

	const uint32_t at = udp_offset(path);
	struct udp *udp = frame_at(frame, at, UDP_SIZE);

	if (!udp || !write_ethernet(frame, path))
		return false;
	udp->from = path->from_port;
	udp->to = path->to_port;
	udp->length = NETWORK16(udp_length);
	return seal_udp(frame, path, at, udp_length);
}

#endif
