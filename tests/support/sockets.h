/* Ordinary sockets on the hosts of the test bed. No call on one waits for ever. */
#ifndef SPINET_TESTS_SOCKETS_H
#define SPINET_TESTS_SOCKETS_H

#include "support/bed.h"

/* Bound to a port, or to any if that is 0. It speaks both IPv4 and IPv6. */
int socket_on(uint32_t host, int type, uint16_t port);
void socket_connect(int fd, uint32_t host, uint16_t port, bool ipv6);

/* Connected over IPv4. */
int udp_client(uint32_t host, uint16_t own_port, uint32_t to, uint16_t port);

void socket_send_pattern(int fd, size_t length, uint64_t seed);

/* The next datagram, or the next bytes of a stream, are that pattern, exclusive-or `key`. */
void socket_expect_masked(int fd, size_t length, uint64_t seed, uint8_t key);
void socket_expect_pattern(int fd, size_t length, uint64_t seed);

void assert_socket_is_quiet(int fd);

#endif
