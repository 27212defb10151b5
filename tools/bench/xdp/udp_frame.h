/* UDP frames, built by hand. */
#ifndef SPINET_BENCH_UDP_FRAME_H
#define SPINET_BENCH_UDP_FRAME_H

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdint.h>

union ip_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct udp_end {
	uint8_t mac[ETH_ALEN];
	union ip_address address;
};

/* Both ends have one family. */
struct udp_path {
	struct udp_end from;
	struct udp_end to;
};

/* A host of a lab, by IPv4. */
struct udp_end udp_lab_end(uint32_t host, uint16_t port);

uint16_t udp_port(const struct udp_end *end);
void udp_set_port(struct udp_end *end, uint16_t port);

/* The host's address, in network order. */
const void *udp_host(const struct udp_end *end);

/* Where the payload begins in a frame. */
uint32_t udp_payload_at(const struct udp_path *path);

/* Writes the headers of a frame of `size` bytes whose payload is in place, checksums included. */
void udp_seal(const struct udp_path *path, uint8_t *frame, uint32_t size);

#endif
