/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>

#include <spinet/endpoint.h>

#include "base/error.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define IPV4_AT		12

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)
DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

static bool is_name(const char *name)
{
	const size_t length = strlen(name);

	return length > 0 && length <= SPINET_MAX_NAME && strspn(name, NAME_CHARACTERS) == length;
}

int name_check(const char *what, const char *name)
{
	if (name && is_name(name))
		return 0;
	return spinet_fail(EINVAL,
			   "\"%s\" is no name for %s: use 1 to %d letters, digits, '.', '_' or '-'",
			   name ? name : "", what, SPINET_MAX_NAME);
}

bool name_is_sound(const char *padded)
{
	for (size_t i = strnlen(padded, SPINET_MAX_NAME); i <= SPINET_MAX_NAME; i++) {
		if (padded[i])
			return false;
	}
	return is_name(padded + (padded[0] == MADE_NAME_MARK));
}

bool host_is_ipv4(const uint8_t *host)
{
	static const uint8_t prefix[IPV4_AT] = { [10] = 0xff, [11] = 0xff };

	return memcmp(host, prefix, sizeof(prefix)) == 0;
}

bool host_is_loopback(const uint8_t *host)
{
	return host_is_ipv4(host) ? host[IPV4_AT] == IN_LOOPBACKNET :
				    memcmp(host, &in6addr_loopback, sizeof(in6addr_loopback)) == 0;
}

int own_addresses(struct spin_address **addresses)
{
	AUTO(freeifaddrs) struct ifaddrs *list = NULL;
	size_t room = 1;
	int count = 0;

	if (getifaddrs(&list) < 0)
		return spinet_fail_errno("cannot list the host's addresses");
	for (const struct ifaddrs *each = list; each; each = each->ifa_next)
		room++;
	*addresses = calloc(room, sizeof(**addresses));
	if (!*addresses)
		return spinet_fail(ENOMEM, "out of memory");
	for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
		const struct sockaddr *socket = each->ifa_addr;

		if (socket && (socket->sa_family == AF_INET || socket->sa_family == AF_INET6))
			(*addresses)[count++] = address_from_socket((const void *)socket);
	}
	return count;
}

bool host_is_own(const uint8_t *host)
{
	AUTO_FREE struct spin_address *own = NULL;

	if (host_is_loopback(host))
		return true;

	const int count = own_addresses(&own);

	for (int i = 0; i < count; i++) {
		if (memcmp(own[i].host, host, sizeof(own[i].host)) == 0)
			return true;
	}
	return false;
}

void host_from_ipv4(uint8_t *host, const void *ipv4)
{
	memset(host, 0, IPV4_AT);
	host[10] = host[11] = 0xff;
	memcpy(host + IPV4_AT, ipv4, sizeof(struct in_addr));
}

socklen_t address_to_socket(const struct spin_address *address, union socket_address *socket)
{
	memset(socket, 0, sizeof(*socket));
	if (host_is_ipv4(address->host)) {
		socket->ipv4.sin_family = AF_INET;
		socket->ipv4.sin_port = htons(address->port);
		memcpy(&socket->ipv4.sin_addr, address->host + IPV4_AT, sizeof(struct in_addr));
		return sizeof(socket->ipv4);
	}
	socket->ipv6.sin6_family = AF_INET6;
	socket->ipv6.sin6_port = htons(address->port);
	memcpy(&socket->ipv6.sin6_addr, address->host, sizeof(address->host));
	return sizeof(socket->ipv6);
}

struct spin_address address_from_socket(const union socket_address *socket)
{
	struct spin_address address = { .port = ntohs(socket->ipv4.sin_port) };

	if (socket->any.sa_family == AF_INET)
		host_from_ipv4(address.host, &socket->ipv4.sin_addr);
	else
		memcpy(address.host, &socket->ipv6.sin6_addr, sizeof(address.host));
	return address;
}

/* getaddrinfo() would read 10.0.0.010 as 10.0.0.8, and 10.1 as 10.0.0.1, and we keep no zone. */
static int check_spelling(const char *host)
{
	struct in_addr ipv4;

	if (strchr(host, '%'))
		return spinet_fail(EINVAL, "%s: an address with a zone does not name a node", host);
	if (inet_aton(host, &ipv4) && inet_pton(AF_INET, host, &ipv4) != 1)
		return spinet_fail(EINVAL,
				   "%s: write an IPv4 address as four decimal numbers with no "
				   "leading zeros",
				   host);
	return 0;
}

/* IPv4 first, so that every host picks the same address for a name that has both. */
static int look_up(const char *host, int flags, struct spin_address *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM, .ai_flags = flags };
	AUTO(freeaddrinfo) struct addrinfo *list = NULL;
	const int error = getaddrinfo(host, NULL, &hints, &list);
	const struct addrinfo *chosen = list;
	union socket_address socket = { 0 };

	if (error || !list)
		return spinet_fail(ENXIO, "%s: unknown host (%s)", host, gai_strerror(error));
	while (chosen && chosen->ai_family != AF_INET)
		chosen = chosen->ai_next;
	chosen = chosen ? chosen : list;
	memcpy(&socket, chosen->ai_addr, chosen->ai_addrlen);
	if (socket.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&socket.ipv6.sin6_addr))
		return spinet_fail(EINVAL, "%s: a link-local address does not name a node", host);
	*address = address_from_socket(&socket);
	return 0;
}

/* Cuts `*host` down to the host, and returns the port's text or NULL. */
static char *cut_port(char **host)
{
	char *bracket = **host == '[' ? strchr(*host, ']') : NULL;
	char *colon = strrchr(*host, ':');

	if (bracket && (bracket[1] == '\0' || bracket + 1 == colon)) {
		*bracket = '\0';
		++*host;
		return bracket[1] ? colon + 1 : NULL;
	}
	if (!colon || colon != strchr(*host, ':'))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static int parse(const char *text, const char *default_endpoint, int flags,
		 struct spin_address *address)
{
	AUTO_FREE char *copy = strdup(text ? text : "");
	char *host = copy;

	if (!copy)
		return spinet_fail(ENOMEM, "out of memory");

	char *slash = strchr(copy, '/');
	const char *endpoint = slash ? slash + 1 : default_endpoint;

	if (slash)
		*slash = '\0';

	const char *port_text = cut_port(&host);
	char *end = NULL;
	const unsigned long port = port_text ? strtoul(port_text, &end, 10) : 0;

	if (!*host)
		return spinet_fail(EINVAL, "\"%s\" names no host; write HOST[/ENDPOINT]",
				   text ? text : "");
	if (port_text &&
	    (!isdigit((unsigned char)*port_text) || *end || port == 0 || port > UINT16_MAX))
		return spinet_fail(EINVAL, "%s: the port must be from 1 to 65535", text);
	if (slash && (strlen(endpoint) > SPINET_MAX_NAME ||
		      !is_name(endpoint + (*endpoint == MADE_NAME_MARK))))
		return name_check("an endpoint", endpoint);

	int error = check_spelling(host);

	if (!error)
		error = look_up(host, flags, address);
	if (error)
		return error;
	address->port = (uint16_t)port;
	memcpy(address->endpoint, endpoint, strlen(endpoint));
	return 0;
}

int address_parse(const char *text, const char *default_endpoint, struct spin_address *address)
{
	return parse(text, default_endpoint, 0, address);
}

struct address_text address_format(const struct spin_address *address, uint16_t usual_port)
{
	const bool ipv4 = host_is_ipv4(address->host);
	const bool has_port = address->port && address->port != usual_port;
	const bool brackets = has_port && !ipv4;
	char host[INET6_ADDRSTRLEN];
	char port[8] = "";
	struct address_text result;

	inet_ntop(ipv4 ? AF_INET : AF_INET6, address->host + (ipv4 ? IPV4_AT : 0), host,
		  sizeof(host));
	if (has_port)
		snprintf(port, sizeof(port), ":%u", address->port);
	snprintf(result.text, sizeof(result.text), "%s%s%s%s%s%.*s", brackets ? "[" : "", host,
		 brackets ? "]" : "", port, address->endpoint[0] ? "/" : "", SPINET_MAX_NAME,
		 address->endpoint);
	return result;
}

json_t *address_to_json(const struct spin_address *address)
{
	return json_any_text(address_format(address, 0).text);
}

int address_from_json(const json_t *json, struct spin_address *address)
{
	return parse(json_string_value(json), "", AI_NUMERICHOST, address);
}
