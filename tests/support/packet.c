#include "support/packet.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <poll.h>

#define IPV4_SIZE 20
#define IPV6_SIZE 40
#define UDP_SIZE  8

static void put16(uint8_t *at, size_t value)
{
	at[0] = (uint8_t)(value >> 8);
	at[1] = (uint8_t)value;
}

static uint16_t get16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static uint32_t add_bytes(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	return sum;
}

static uint16_t checksum_of(uint32_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)~sum;
}

static uint8_t hop_limit(const struct datagram *datagram)
{
	return datagram->hop_limit ? datagram->hop_limit : 64;
}

/* Each of these two gives the sum of the addresses. */
static uint32_t write_ipv4(uint8_t *ip, const struct datagram *datagram)
{
	const struct lab_address from = lab_host_address(datagram->from);
	const struct lab_address to = lab_host_address(datagram->to);
	const size_t size = IPV4_SIZE + 4 * datagram->option_words;

	ip[0] = (uint8_t)(0x40 | size / 4);
	ip[1] = datagram->service;
	put16(ip + 2, size + UDP_SIZE + datagram->length);
	put16(ip + 4, datagram->id);
	put16(ip + 6, datagram->may_fragment ? 0 : IP_DF);
	ip[8] = hop_limit(datagram);
	ip[9] = IPPROTO_UDP;
	memcpy(ip + 12, &from.ipv4, 4);
	memcpy(ip + 16, &to.ipv4, 4);
	memset(ip + IPV4_SIZE, IPOPT_NOP, size - IPV4_SIZE);
	put16(ip + 10, checksum_of(add_bytes(0, ip, size)));
	return add_bytes(0, ip + 12, 8);
}

static uint32_t write_ipv6(uint8_t *ip, const struct datagram *datagram)
{
	const struct lab_address from = lab_host_address(datagram->from);
	const struct lab_address to = lab_host_address(datagram->to);

	ip[0] = 0x60;
	put16(ip + 4, UDP_SIZE + datagram->length);
	ip[6] = IPPROTO_UDP;
	ip[7] = hop_limit(datagram);
	memcpy(ip + 8, &from.ipv6, 16);
	memcpy(ip + 24, &to.ipv6, 16);
	return add_bytes(0, ip + 8, 32);
}

static void write_udp(uint8_t *udp, const struct datagram *datagram, uint32_t addresses)
{
	const size_t length = UDP_SIZE + datagram->length;
	uint16_t checksum;

	put16(udp, datagram->from_port);
	put16(udp + 2, datagram->to_port);
	put16(udp + 4, length);
	memcpy(udp + UDP_SIZE, datagram->payload, datagram->length);
	checksum = checksum_of(add_bytes(addresses + IPPROTO_UDP + length, udp, length));
	put16(udp + 6, checksum ? checksum : 0xffff);
}

static void find_layers(struct packet *packet, bool ipv6, size_t option_words)
{
	packet->udp_at = PACKET_IP_AT + (ipv6 ? IPV6_SIZE : IPV4_SIZE + 4 * option_words);
	packet->payload_at = packet->udp_at + UDP_SIZE;
}

struct packet packet_build(const struct datagram *datagram)
{
	struct packet packet = {};
	uint8_t *ip = packet.bytes + PACKET_IP_AT;

	find_layers(&packet, datagram->ipv6, datagram->option_words);
	packet.length = packet.payload_at + datagram->length;
	assert_true(packet.length <= sizeof(packet.bytes));
	memcpy(packet.bytes, lab_host_address(datagram->to).mac, ETH_ALEN);
	memcpy(packet.bytes + ETH_ALEN, lab_host_address(datagram->from).mac, ETH_ALEN);
	put16(ip - 2, datagram->ipv6 ? ETH_P_IPV6 : ETH_P_IP);
	write_udp(packet.bytes + packet.udp_at, datagram,
		  datagram->ipv6 ? write_ipv6(ip, datagram) : write_ipv4(ip, datagram));
	return packet;
}

static int open_here(const char *interface)
{
	const int wire = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)if_nametoindex(interface),
	};

	assert_int_not_equal(address.sll_ifindex, 0);
	assert_int_equal(bind(wire, (const struct sockaddr *)&address, sizeof(address)), 0);
	return wire;
}

int wire_open(uint32_t host)
{
	ENTER_HOST(host);

	return open_here(LAB_INTERFACE);
}

int wire_open_port(uint32_t host)
{
	IN_PLACE const int previous = place_enter(&bed, LAB_MIDDLE);
	char name[IFNAMSIZ];

	assert_true(previous >= 0);
	snprintf(name, sizeof(name), "port%u", host);
	return open_here(name);
}

void wire_send(int wire, const struct packet *packet)
{
	assert_int_equal(send(wire, packet->bytes, packet->length, 0), packet->length);
}

static bool is_udp_from(struct packet *packet, uint16_t port)
{
	const uint8_t *ip = packet->bytes + PACKET_IP_AT;
	const uint16_t type = get16(ip - 2);
	const bool ipv6 = type == ETH_P_IPV6;

	find_layers(packet, ipv6, 0);
	return (ipv6 || type == ETH_P_IP) && ip[ipv6 ? 6 : 9] == IPPROTO_UDP &&
	       get16(packet->bytes + packet->udp_at) == port;
}

struct packet wire_receive(int wire, uint16_t from_port)
{
	const uint64_t limit = now_ms() + PATIENCE_MS;
	struct pollfd readable = { .fd = wire, .events = POLLIN };
	struct packet packet = {};

	while (now_ms() < limit && poll(&readable, 1, PATIENCE_MS) > 0) {
		struct sockaddr_ll source = {};
		socklen_t size = sizeof(source);
		const ssize_t length = recvfrom(wire, packet.bytes, sizeof(packet.bytes), 0,
						(struct sockaddr *)&source, &size);

		assert_true(length > 0);
		packet.length = length;
		if (source.sll_pkttype != PACKET_OUTGOING && is_udp_from(&packet, from_port))
			return packet;
	}
	fail_msg("no packet comes from port %u", from_port);
	return packet;
}
