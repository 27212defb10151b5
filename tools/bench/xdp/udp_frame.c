#include "bench/xdp/udp_frame.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stddef.h>
#include <string.h>

#include "lab/lab.h"

static bool is_ipv6(const struct udp_end *end)
{
	return end->address.any.sa_family == AF_INET6;
}

struct udp_end udp_lab_end(uint32_t host, uint16_t port)
{
	const struct lab_address lab = lab_host_address(host);
	struct udp_end end = { .address.ipv4 = { .sin_family = AF_INET,
						 .sin_port = htons(port),
						 .sin_addr = lab.ipv4 } };

	memcpy(end.mac, lab.mac, sizeof(end.mac));
	return end;
}

_Static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port),
	       "both families have the port in one place");

uint16_t udp_port(const struct udp_end *end)
{
	return ntohs(end->address.ipv4.sin_port);
}

void udp_set_port(struct udp_end *end, uint16_t port)
{
	end->address.ipv4.sin_port = htons(port);
}

const void *udp_host(const struct udp_end *end)
{
	return is_ipv6(end) ? (const void *)&end->address.ipv6.sin6_addr :
			      (const void *)&end->address.ipv4.sin_addr;
}

uint32_t udp_payload_at(const struct udp_path *path)
{
	return ETH_HLEN + (is_ipv6(&path->to) ? sizeof(struct ip6_hdr) : sizeof(struct iphdr)) +
	       sizeof(struct udphdr);
}

static uint32_t sum_of(const void *data, size_t length)
{
	const uint8_t *bytes = data;
	uint32_t sum = 0;

	for (size_t i = 0; i < length; i++)
		sum += (uint32_t)bytes[i] << (i % 2 ? 0 : 8);
	return sum;
}

/* Never 0, which in a UDP header means that there is none. */
static uint16_t checksum_of(uint32_t sum)
{
	return htons((uint16_t)(UINT16_MAX - sum % UINT16_MAX));
}

static void write_ipv4(const struct udp_path *path, uint8_t *place, uint16_t udp_length)
{
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / 4,
		.tot_len = htons((uint16_t)(sizeof(ip) + udp_length)),
		.frag_off = htons(IP_DF),
		.ttl = IPDEFTTL,
		.protocol = IPPROTO_UDP,
		.saddr = path->from.address.ipv4.sin_addr.s_addr,
		.daddr = path->to.address.ipv4.sin_addr.s_addr,
	};

	memcpy(place, &ip, sizeof(ip));
	ip.check = checksum_of(sum_of(place, sizeof(ip)));
	memcpy(place, &ip, sizeof(ip));
}

static void write_ipv6(const struct udp_path *path, uint8_t *place, uint16_t udp_length)
{
	const struct ip6_hdr ip = {
		.ip6_flow = htonl(6U << 28),
		.ip6_plen = htons(udp_length),
		.ip6_nxt = IPPROTO_UDP,
		.ip6_hlim = IPDEFTTL,
		.ip6_src = path->from.address.ipv6.sin6_addr,
		.ip6_dst = path->to.address.ipv6.sin6_addr,
	};

	memcpy(place, &ip, sizeof(ip));
}

void udp_seal(const struct udp_path *path, uint8_t *frame, uint32_t size)
{
	const bool ipv6 = is_ipv6(&path->to);
	const size_t host_size = ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
	const uint32_t payload_at = udp_payload_at(path);
	const uint16_t length = (uint16_t)(sizeof(struct udphdr) + size - payload_at);
	struct ether_header ethernet = { .ether_type = htons(ipv6 ? ETH_P_IPV6 : ETH_P_IP) };
	struct udphdr udp = { .source = htons(udp_port(&path->from)),
			      .dest = htons(udp_port(&path->to)),
			      .len = htons(length) };

	memcpy(ethernet.ether_dhost, path->to.mac, ETH_ALEN);
	memcpy(ethernet.ether_shost, path->from.mac, ETH_ALEN);
	memcpy(frame, &ethernet, sizeof(ethernet));
	(ipv6 ? write_ipv6 : write_ipv4)(path, frame + ETH_HLEN, length);
	udp.check = checksum_of(sum_of(udp_host(&path->from), host_size) +
				sum_of(udp_host(&path->to), host_size) + IPPROTO_UDP + length +
				sum_of(&udp, sizeof(udp)) +
				sum_of(frame + payload_at, size - payload_at));
	memcpy(frame + payload_at - sizeof(udp), &udp, sizeof(udp));
}
