/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/headers.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#define TAG_SIZE   4U
#define SPARE_WORD (sizeof(struct wire_header) - sizeof(uint16_t))

/* The ones'-complement sum, unfolded. */
static uint64_t sum_of(const void *bytes, size_t size)
{
	uint64_t sum = 0;
	uint32_t word;

	for (size_t i = 0; i < size / sizeof(word); i++) {
		memcpy(&word, (const uint8_t *)bytes + i * sizeof(word), sizeof(word));
		sum += word;
	}
	word = 0;
	memcpy(&word, (const uint8_t *)bytes + size - size % sizeof(word), size % sizeof(word));
	return sum + word;
}

static uint16_t complement(uint64_t sum)
{
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)~sum;
}

static void append(struct frame *frame, const void *header, uint32_t size)
{
	memcpy(frame->bytes + frame->length, header, size);
	frame->length += size;
}

static void append_ipv4(struct frame *frame, const struct origin *origin, uint32_t udp_length)
{
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / 4,
		.tos = origin->traffic_class,
		.tot_len = htons((uint16_t)(sizeof(ip) + udp_length)),
		.ttl = IPDEFTTL,
		.protocol = IPPROTO_UDP,
	};

	memcpy(&ip.saddr, origin->peer.host + 12, sizeof(ip.saddr));
	memcpy(&ip.daddr, origin->own_host + 12, sizeof(ip.daddr));
	ip.check = complement(sum_of(&ip, sizeof(ip)));
	append(frame, &ip, sizeof(ip));
}

static void append_ipv6(struct frame *frame, const struct origin *origin, uint32_t udp_length)
{
	struct ip6_hdr ip = { 0 };

	ip.ip6_flow = htonl(6U << 28 | (uint32_t)origin->traffic_class << 20);
	ip.ip6_plen = htons((uint16_t)udp_length);
	ip.ip6_nxt = IPPROTO_UDP;
	ip.ip6_hlim = IPDEFTTL;
	memcpy(&ip.ip6_src, origin->peer.host, sizeof(ip.ip6_src));
	memcpy(&ip.ip6_dst, origin->own_host, sizeof(ip.ip6_dst));
	append(frame, &ip, sizeof(ip));
}

void headers_make(struct frame *frame, const struct origin *origin, const uint16_t *own_mac,
		  uint32_t length)
{
	const bool ipv4 = host_is_ipv4(origin->peer.host);
	const uint32_t udp_length = (uint32_t)sizeof(struct udphdr) + length;
	struct ether_header ethernet = { .ether_type =
						 htons(ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6) };
	const struct udphdr udp = { .source = htons(origin->peer.port),
				    .dest = htons(origin->own_port),
				    .len = htons((uint16_t)udp_length) };

	memcpy(ethernet.ether_dhost, own_mac, ETH_ALEN);
	frame->length = 0;
	append(frame, &ethernet, sizeof(ethernet));
	if (ipv4)
		append_ipv4(frame, origin, udp_length);
	else
		append_ipv6(frame, origin, udp_length);
	append(frame, &udp, sizeof(udp));
}

static uint32_t ip_offset(const struct path *path)
{
	return ETH_HLEN + (path->vlan ? TAG_SIZE : 0);
}

uint32_t headers_size(const struct path *path)
{
	const size_t ip = path->ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr);

	return ip_offset(path) + (uint32_t)(ip + sizeof(struct udphdr));
}

uint8_t headers_traffic_class(const struct frame *frame, const struct path *path)
{
	const uint8_t *ip = frame->bytes + ip_offset(path);

	return path->ipv6 ? (uint8_t)(ip[0] << 4 | ip[1] >> 4) : ip[1];
}

void headers_balance(const struct path *path, uint8_t *packet, uint32_t length)
{
	const uint16_t udp_length = htons((uint16_t)(sizeof(struct udphdr) + length));
	/* The mapped form of an IPv4 address adds 0xffff, which is zero in this arithmetic. */
	const uint64_t pseudo = sum_of(path->from, sizeof(path->from)) +
				sum_of(path->to, sizeof(path->to)) + htons(IPPROTO_UDP) +
				udp_length;
	uint16_t word = 0;

	memcpy(packet + SPARE_WORD, &word, sizeof(word));
	/* The pseudo-header counts twice: the unfinished checksum is its sum. */
	word = complement(2 * pseudo + path->from_port + path->to_port + udp_length +
			  sum_of(packet, length));
	memcpy(packet + SPARE_WORD, &word, sizeof(word));
}
