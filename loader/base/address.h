/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Addresses of endpoints as text, as JSON and as socket addresses. */
#ifndef SPINET_BASE_ADDRESS_H
#define SPINET_BASE_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

#include <internal/json.h>
#include <spinet/handler/types.h>

/* The node makes the names that begin with this; applications cannot choose one. */
#define MADE_NAME_MARK	 '~'
#define DEFAULT_ENDPOINT "default"

struct address_text {
	char text[INET6_ADDRSTRLEN + 48];
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

/* Names of endpoints and attachments. The error calls it a `what`. */
int name_check(const char *what, const char *name);

/* Whether 32 bytes from the network or a handler are an endpoint's name, padded with zeros. */
bool name_is_sound(const char *padded);

/*
 * Reads "HOST[:PORT][/ENDPOINT]" and looks the host up. What is absent is zero, or for the endpoint
 * `default_endpoint`.
 */
int address_parse(const char *text, const char *default_endpoint, struct spin_address *address);

/* Leaves out a port that is 0 or `usual_port`, and an empty endpoint. */
struct address_text address_format(const struct spin_address *address, uint16_t usual_port);

/* Between a client and the node service, which looks no names up. */
json_t *address_to_json(const struct spin_address *address);
int address_from_json(const json_t *json, struct spin_address *address);

/* Those of the calling thread's network namespace, which the caller frees. Gives their number. */
int own_addresses(struct spin_address **addresses);

bool host_is_ipv4(const uint8_t *host);
bool host_is_loopback(const uint8_t *host);
bool host_is_own(const uint8_t *host); /* in the calling thread's network namespace */
void host_from_ipv4(uint8_t *host, const void *ipv4);

socklen_t address_to_socket(const struct spin_address *address, union socket_address *socket);
struct spin_address address_from_socket(const union socket_address *socket);

#endif
