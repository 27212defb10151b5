#include "support/sockets.h"

#include <poll.h>

#include "support/pattern.h"

#define LONGEST 8192

int socket_on(uint32_t host, int type, uint16_t port)
{
	const struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	const struct timeval timeout = { .tv_sec = PATIENCE_MS / 1000 };
	ENTER_HOST(host);
	const int fd = socket(AF_INET6, type | SOCK_CLOEXEC, 0);

	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)), 0);
	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)), 0);
	assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

void socket_connect(int fd, uint32_t host, uint16_t port, bool ipv6)
{
	const struct lab_address peer = lab_host_address(host);
	const struct in6_addr mapped = { .s6_addr32 = { 0, 0, htonl(0xffff), peer.ipv4.s_addr } };
	const struct sockaddr_in6 address = {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = ipv6 ? peer.ipv6 : mapped,
	};

	assert_int_equal(connect(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
}

int udp_client(uint32_t host, uint16_t own_port, uint32_t to, uint16_t port)
{
	const int fd = socket_on(host, SOCK_DGRAM, own_port);

	socket_connect(fd, to, port, false);
	return fd;
}

void socket_send_pattern(int fd, size_t length, uint64_t seed)
{
	uint8_t bytes[LONGEST];

	assert_true(length <= sizeof(bytes));
	pattern_fill(bytes, length, seed);
	assert_int_equal(send(fd, bytes, length, MSG_NOSIGNAL), length);
}

static bool is_stream(int fd)
{
	int type;
	socklen_t size = sizeof(type);

	assert_int_equal(getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size), 0);
	return type == SOCK_STREAM;
}

void socket_expect_masked(int fd, size_t length, uint64_t seed, uint8_t key)
{
	uint8_t bytes[LONGEST];

	assert_true(length <= sizeof(bytes));
	assert_int_equal(recv(fd, bytes, length, is_stream(fd) ? MSG_WAITALL : MSG_TRUNC), length);
	assert_masked_pattern(bytes, length, seed, key);
}

void socket_expect_pattern(int fd, size_t length, uint64_t seed)
{
	socket_expect_masked(fd, length, seed, 0);
}

void assert_socket_is_quiet(int fd)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };

	assert_int_equal(poll(&readable, 1, QUIET_MS), 0);
}
