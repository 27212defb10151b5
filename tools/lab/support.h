/* Errors, time and names, for the lab's own files. */
#ifndef SPINET_LAB_SUPPORT_H
#define SPINET_LAB_SUPPORT_H

#include <errno.h>
#include <string.h>

#include "cli/cli.h"
#include "internal/clock.h"
#include "lab/lab.h"

#define LAB_ROOT "/run/spinet-lab"

/* A place is a host, by its number, or the middle that joins the hosts. */
#define LAB_MIDDLE LAB_MAX_HOSTS
#define LAB_PLACES (LAB_MAX_HOSTS + 1)

/* The number that gives lab_host_address() the router's addresses, which all its ports share. */
#define LAB_GATEWAY 253

/* All namespaces share one table of learnt neighbours, which by default is thinned from 128 on. */
#define LAB_MOST_HOSTS_THAT_LEARN 8

/* Each prints a message and gives a negative errno. lab_fail_with() appends its description. */
#define lab_fail(error, ...) (cli_note(__VA_ARGS__), -(error))
#define lab_fail_with(error, format, ...)                                  \
	({                                                                 \
		const int error_ = -(error);                               \
		cli_note(format ": %s", ##__VA_ARGS__, strerror(-error_)); \
		error_ < 0 ? error_ : -EIO;                                \
	})
#define lab_fail_errno(...) lab_fail_with(errno, __VA_ARGS__)

struct lab_text {
	char text[128];
};

/* The path of a file in the lab's folder; "" gives the folder. */
struct lab_text lab_path(const struct lab *lab, const char *file);
struct lab_text lab_place_name(uint32_t place);
struct lab_text lab_port_name(uint32_t port); /* of the middle, or of a fabric's host */
struct lab_text lab_topology_text(const struct lab_topology *topology);

/* The engine that a list such as "native,socket", dealt out in turn, gives a host. */
struct lab_text lab_host_engine(const char *engines, uint32_t host);

cli_parser cli_parse_lab_name;
extern const struct cli_command lab_mpirun_command;

int lab_check_name(const struct lab *lab);
/* Fails, with advice, unless the network of the lab is whole. */
int lab_read_topology(const struct lab *lab, struct lab_topology *topology);
struct lab_text lab_read_topology_name(const struct lab *lab);
int lab_check_host(const struct lab *lab, uint32_t host);

static inline bool lab_needs_delay_line(const struct lab_config *config)
{
	return config->faults.duplicate > 0 || config->faults.reorder > 0 ||
	       config->link.delay_ns || (config->link.rate && !config->fabric);
}

static inline bool lab_is_impaired(const struct lab_config *config)
{
	return config->faults.loss > 0 || config->faults.corrupt > 0 ||
	       lab_needs_delay_line(config);
}

/*
 * ARP has no checksum: one flipped bit would cut a host off for many seconds. And a packet that
 * waits in a router for its neighbour would miss the delay line.
 */
static inline bool lab_learns_neighbours(const struct lab_config *config)
{
	return config->topology.hosts <= LAB_MOST_HOSTS_THAT_LEARN && config->faults.corrupt == 0 &&
	       !(config->topology.kind == LAB_ROUTER && lab_needs_delay_line(config));
}

#endif
