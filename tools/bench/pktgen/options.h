/* What `spinet bench` is told about the sweep of pktgen. */
#ifndef SPINET_BENCH_PKTGEN_OPTIONS_H
#define SPINET_BENCH_PKTGEN_OPTIONS_H

#include "cli/function_options.h"

#define PKTGEN_MOST_SIZES    32
#define PKTGEN_SMALLEST_SIZE 60
#define PKTGEN_LARGEST_SIZE  3072

enum pktgen_traffic {
	TRAFFIC_FLOW = 1,
	TRAFFIC_MESSAGES = 2,
};

struct pktgen_sizes {
	uint32_t bytes[PKTGEN_MOST_SIZES];
	size_t count;
};

/* What is not given is 0. */
struct pktgen_options {
	struct pktgen_sizes sizes;
	uint32_t packets;
	uint32_t pps;

	/* On a lab. */
	enum pktgen_traffic traffic;
	struct cli_list functions;
	struct function_settings function;

	/* To a peer. */
	const char *interface;
	const char *peer;
	uint16_t port;
	struct cli_list udp_ports;
	struct cli_list endpoints;
};

cli_parser cli_parse_sizes;
cli_parser cli_parse_positive;
cli_parser cli_parse_traffic;

/* Rows for a command's table of options. `field` is the struct pktgen_options in `type`. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PKTGEN_OPTIONS(type, field) \
	CLI_OPTION(type, field.sizes, sizes, "sizes", "N,...", \
		   "pktgen: frames of these sizes (default 64,128,512,1514)"), \
	CLI_OPTION(type, field.packets, positive, "packets", "N", \
		   "pktgen: send N in a turn (default 100000)"), \
	CLI_OPTION(type, field.pps, positive, "pps", "N", \
		   "pktgen: send N a second, not as many as can be"), \
	CLI_OPTION(type, field.traffic, traffic, "traffic", "KIND", \
		   "pktgen, on a lab: only `flow`, or only `messages`"), \
	CLI_OPTION(type, field.functions, list, "function", "FUNCTION", \
		   "pktgen, on a lab: measure FUNCTION; may be repeated"), \
	FUNCTION_OPTIONS(type, field.function), \
	CLI_OPTION(type, field.interface, text, "interface", "IFACE", \
		   "pktgen: make no lab, and flood the peer through IFACE"), \
	CLI_OPTION(type, field.peer, text, "peer", "HOST", \
		   "pktgen: that peer, which must have a node"), \
	CLI_OPTION(type, field.port, port, "port", "N", \
		   "pktgen: the port of that node (default 7746)"), \
	CLI_OPTION(type, field.udp_ports, list, "udp", "PORT", \
		   "pktgen: send to this flow of the peer; may be repeated"), \
	CLI_OPTION(type, field.endpoints, list, "endpoint", "ENDPOINT", \
		   "pktgen: send messages to this endpoint; may be repeated")
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

/* Returns the exit status. `is_alone`: pktgen is the one benchmark that was named. */
int pktgen_check_options(const struct pktgen_options *options, bool is_alone);

#endif
