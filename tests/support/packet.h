/* Building UDP packets byte by byte, and putting them on and taking them off a lab's wire. */
#ifndef SPINET_TESTS_PACKET_H
#define SPINET_TESTS_PACKET_H

#include "support/bed.h"

#define PACKET_IP_AT 14

struct datagram {
	uint32_t from; /* hosts */
	uint32_t to;
	uint16_t from_port;
	uint16_t to_port;
	bool ipv6;
	bool may_fragment;
	uint8_t hop_limit; /* 0 for 64 */
	uint8_t service;   /* IPv4 only, like the next two */
	uint16_t id;
	uint8_t option_words; /* of no-operation options */
	const void *payload;
	size_t length;
};

struct packet {
	uint8_t bytes[4096];
	size_t length;
	size_t udp_at;
	size_t payload_at;
};

/* Its checksums are computed as RFC 1071 spells it, and are the tests' reference. */
struct packet packet_build(const struct datagram *datagram);

/* A packet socket on a host's interface, or on its port of the bridge. */
int wire_open(uint32_t host);
int wire_open_port(uint32_t host);

void wire_send(int wire, const struct packet *packet);

/* Waits for the next UDP packet that comes in from this port. It must have no IP options. */
struct packet wire_receive(int wire, uint16_t from_port);

#endif
