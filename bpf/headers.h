/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The layouts of Ethernet, IP and UDP headers. They need no platform, so a NIC has them too. */
#ifndef SPINET_BPF_HEADERS_H
#define SPINET_BPF_HEADERS_H

#include <stdbool.h>

#include <spinet/handler/abi.h>

#define ETHERNET_SIZE 14U
#define TAG_SIZE      4U
#define IPV4_SIZE     20U
#define IPV6_SIZE     40U
#define UDP_SIZE      8U
#define PROTOCOL_UDP  17U
#define HOP_LIMIT     64U

#define NETWORK16(value)   ((uint16_t)__builtin_bswap16((uint16_t)(value)))
#define ETHERTYPE_IPV4	   NETWORK16(0x0800)
#define ETHERTYPE_IPV6	   NETWORK16(0x86dd)
#define ETHERTYPE_VLAN	   NETWORK16(0x8100)
#define IPV4_DONT_FRAGMENT NETWORK16(0x4000)
#define IPV4_FRAGMENTED	   NETWORK16(0x3fff)
#define IPV4_MAPPED	   0xffff0000U /* the third word of ::ffff:a.b.c.d */

/* RFC 3168. In the first word of an IPv6 header, as it is loaded, they are at IPV6_ECN_SHIFT. */
enum ecn {
	ECN_NONE = 0,
	ECN_CAPABLE = 2,
	ECN_MARKED = 3,
};
#define IPV6_ECN_SHIFT 12

typedef uint16_t __attribute__((may_alias)) quarter_word_t;
typedef uint32_t __attribute__((may_alias)) half_word_t;

struct ethernet {
	uint16_t to[3];
	uint16_t from[3];
	uint16_t type;
};

/* IEEE 802.1Q. It follows an Ethernet header whose type says so. */
struct vlan_tag {
	uint16_t control;
	uint16_t type;
};

struct ipv4 {
	uint8_t version_and_words;
	uint8_t service;
	uint16_t length;
	uint16_t id;
	uint16_t fragment;
	uint8_t hop_limit;
	uint8_t protocol;
	uint16_t checksum;
	uint32_t from;
	uint32_t to;
};

struct ipv6 {
	uint32_t version_and_flow;
	uint16_t payload_length;
	uint8_t protocol;
	uint8_t hop_limit;
	uint32_t from[4];
	uint32_t to[4];
};

struct udp {
	uint16_t from;
	uint16_t to;
	uint16_t length;
	uint16_t checksum;
};

/* Of a ones'-complement sum. */
SPIN_INLINE uint16_t fold(uint64_t sum)
{
	sum = (sum & UINT32_MAX) + (sum >> 32);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)((sum & UINT16_MAX) + (sum >> 16));
}

/* UDP's, in which 0 means none. */
SPIN_INLINE uint16_t checksum_of(uint64_t sum)
{
	const uint16_t folded = fold(sum);

	return folded == UINT16_MAX ? UINT16_MAX : (uint16_t)~folded;
}

SPIN_INLINE bool ipv4_is_whole_udp(const struct ipv4 *ip)
{
	return ip->protocol == PROTOCOL_UDP && !(ip->fragment & IPV4_FRAGMENTED) &&
	       ip->version_and_words >= 0x45 && ip->version_and_words <= 0x4f;
}

SPIN_INLINE struct ipv4 ipv4_header(uint32_t from, uint32_t to, uint32_t udp_length, uint32_t ecn)
{
	const uint16_t length = NETWORK16(IPV4_SIZE + udp_length);
	/* From the fields, not the frame: reading back what was just written in parts stalls. */
	const uint64_t sum = (0x45U | ecn << 8) + (uint64_t)length + IPV4_DONT_FRAGMENT +
			     (HOP_LIMIT | PROTOCOL_UDP << 8) + from + to;

	return (struct ipv4){
		.version_and_words = 0x45,
		.service = (uint8_t)ecn,
		.length = length,
		.fragment = IPV4_DONT_FRAGMENT,
		.hop_limit = HOP_LIMIT,
		.protocol = PROTOCOL_UDP,
		.checksum = (uint16_t)~fold(sum),
		.from = from,
		.to = to,
	};
}

#endif
