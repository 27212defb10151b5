/*
 * Labs, for the CLI, benchmarks and tests; docs/lab.md describes them.
 *
 *	const struct lab lab = { .name = "bench", .binary = cli_own_binary() };
 *	const struct lab_config config = { .topology = { LAB_SWITCH, 8 }, .faults.loss = 0.01 };
 *
 * A call that fails says why on standard error and returns a negative errno.
 */
#ifndef SPINET_LAB_LAB_H
#define SPINET_LAB_LAB_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define LAB_MAX_HOSTS 64
#define LAB_INTERFACE "eth0"

struct lab {
	const char *name;
	const char
		*binary; /* the path of spinet, and of no other: lab_up() and lab_down() run it */
};

enum lab_kind {
	LAB_PAIR,
	LAB_SWITCH,
	LAB_BRIDGE,
	LAB_ROUTER,
	LAB_FABRIC,
};

struct lab_topology {
	enum lab_kind kind;
	uint32_t hosts; /* 2 for a pair */
};

/* Chances from 0 to 1, for each packet in each direction. */
struct lab_faults {
	double loss;
	double duplicate;
	double reorder;
	double corrupt;
	uint64_t seed;
};

/* The link towards each host. Zeros give one that is instant. */
struct lab_link {
	uint64_t delay_ns; /* one way */
	uint64_t rate;	   /* bits a second, Ethernet headers included; 0 for no bottleneck */
	uint64_t buffer;   /* the bytes that the bottleneck queues; 0 for a round trip's worth */
	bool ecn;	   /* mark packets that find the queue over a quarter full */
};

struct lab_config {
	struct lab_topology topology;
	const char *fabric; /* in its place: a topology as for `spinet fabric` */
	uint32_t routing;   /* of that fabric: an enum routing */
	struct lab_faults faults;
	struct lab_link link;
	const char *engine; /* NULL for the best; a comma list is dealt to the hosts in turn */
	uint64_t slots;	    /* for `load --slots`; 0 for the default */
	uint32_t mtu;	    /* 0 for 1500 */
	uint32_t queues;    /* 0 for 1 */
	bool no_load;
};

/* Packets since the lab came up. */
struct lab_counts {
	uint64_t forwarded; /* sent by a host and not lost */
	uint64_t lost;
	uint64_t duplicated;
	uint64_t reordered; /* held back, and overtaken */
	uint64_t delayed;   /* held back, but nothing came to overtake them */
	uint64_t corrupted;
	uint64_t overflowed; /* dropped by a bottleneck's full queue */
	uint64_t marked;
	uint64_t overrun; /* dropped because the delay line could not keep up */
};

struct lab_status {
	struct lab_topology topology;
	char name[128]; /* of the topology */
	struct lab_counts counts;
	bool has_waiting; /* frames in the delay line, which has yet to send or to count them */
};

/* As ethtool names them. The kernel keeps tso off while tx is off. */
struct lab_offloads {
	bool tso;
	bool gso;
	bool gro; /* a host with no node needs it on to take frames from XDP */
	bool tx;  /* must stay off across a switch, faults, a delay or a rate */
};

struct lab_address {
	char name[8]; /* "n3" */
	uint8_t mac[6];
	struct in_addr ipv4;
	struct in6_addr ipv6;
	char ipv4_text[INET_ADDRSTRLEN];
	char ipv6_text[INET6_ADDRSTRLEN];
};

/* Leaves nothing behind if it fails. */
int lab_up(const struct lab *lab, const struct lab_config *config);

/* Also ends what still runs under `lab exec`. Succeeds on a lab that is half-made or absent. */
int lab_down(const struct lab *lab);

int lab_status(const struct lab *lab, struct lab_status *status);

/* The same in every lab. */
struct lab_address lab_host_address(uint32_t host);

/*
 * Moves the calling thread into a host's network namespace, and returns a descriptor of the one
 * that it left, which lab_leave() takes and closes. Sockets stay where they were made.
 */
int lab_enter(const struct lab *lab, uint32_t host);
void lab_leave(int previous);

/*
 * Gives the process all that `lab exec` does, for good: the host's network, name and /etc/hosts.
 * The process must have one thread, and lab_down() will end it.
 */
int lab_become_host(const struct lab *lab, uint32_t host);

int lab_set_offloads(const struct lab *lab, uint32_t host, const struct lab_offloads *offloads);

/* Has every host's NAPI run in a thread, and not on the core that sent the frame; or undoes it. */
int lab_set_threaded(const struct lab *lab, bool on);
int lab_set_host_threaded(const struct lab *lab, uint32_t host, bool on);

/* These print nothing. A topology is "pair" or like "switch:4"; a host is "nN". */
bool lab_parse_topology(const char *text, struct lab_topology *topology);
bool lab_parse_host(const char *text, uint32_t *host);
bool lab_is_name(const char *text);

#endif
