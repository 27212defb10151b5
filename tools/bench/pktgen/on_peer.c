/* The sweep through an interface that the user has named, to what a peer has attached. */
#include <netdb.h>

#include "bench/pktgen/sweep.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static bool is_one_host(const union ip_address *address)
{
	const struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
	const in_addr_t ipv4 = ntohl(address->ipv4.sin_addr.s_addr);

	if (address->any.sa_family == AF_INET)
		return ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST && !IN_MULTICAST(ipv4);
	return !IN6_IS_ADDR_UNSPECIFIED(ipv6) && !IN6_IS_ADDR_MULTICAST(ipv6) &&
	       !IN6_IS_ADDR_V4MAPPED(ipv6);
}

static int resolve(const char *host, uint16_t port, union ip_address *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	const int error = getaddrinfo(host, NULL, &hints, &found);
	struct udp_end end = {};

	if (error)
		return bench_fail("%s: cannot find that host: %s", host, gai_strerror(error));
	memcpy(&end.address, found->ai_addr, found->ai_addrlen);
	udp_set_port(&end, port);
	*address = end.address;
	return is_one_host(address) ? 0 : bench_fail("%s is not the address of one host", host);
}

static int sweep_targets(struct sweep *sweep, const struct pktgen_options *options)
{
	char name[64];

	for (size_t i = 0; i < options->udp_ports.count; i++) {
		uint16_t port = 0;

		cli_parse_port(options->udp_ports.items[i], &port);
		snprintf(name, sizeof(name), "udp:%u", port);
		if (sweep_flow(sweep, name, port) < 0)
			return -1;
	}
	for (size_t i = 0; i < options->endpoints.count; i++) {
		snprintf(name, sizeof(name), "endpoint:%s", options->endpoints.items[i]);
		if (sweep_messages(sweep, name, options->endpoints.items[i]) < 0)
			return -1;
	}
	return sweep_end(sweep);
}

int sweep_peer(const struct bench *bench)
{
	const struct pktgen_options *options = bench->pktgen;
	const uint16_t port = options->port ? options->port : SPINET_DEFAULT_PORT;
	SCOPED(stamper_detach) struct stamper stamper = {};
	struct sweep sweep = { .flood = { .stamper = &stamper, .peer = options->peer } };

	if (resolve(options->peer, port, &sweep.flood.node) < 0 ||
	    sweep_begin(&sweep, bench, options->interface) < 0 ||
	    stamper_attach(&stamper, options->interface) < 0)
		return -1;
	return sweep_targets(&sweep, options);
}
