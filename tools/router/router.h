/*
 * A router's process. It is in no frame's way: it probes the links, keeps the routes, and admits
 * channels. A call that returns false has said why.
 */
#ifndef SPINET_ROUTER_ROUTER_H
#define SPINET_ROUTER_ROUTER_H

#include <bpf/libbpf.h>

#include "fabric/config.h"
#include "internal/clock.h"
#include "router/layout.h"

/* Everything that waits counts ticks, not time, so a process that was starved blames nobody. */
#define TICK_NS (100 * MILLISECOND_NS)

#define MOST_CLIENTS 256

/* What a router says of its own links. A higher `edition` replaces a lower. */
struct link_report {
	uint32_t router;
	uint32_t edition;
	uint8_t failed[MOST_NEIGHBOURS / 8]; /* a bit for each of its neighbours */
};

/* What the source of a channel asks of each router of its tree, and what that answers. */
struct claim {
	uint64_t edition; /* of the tree */
	uint64_t ports;
	uint64_t rate; /* bits a second; in a refusal, those that are free on `port` */
	uint16_t number;
	uint16_t parent;
	uint16_t listens;
	uint16_t port; /* MOST_PORTS if it is the router's table that is full */
};

enum letter_kind {
	LETTER_LINKS = 1,
	LETTER_RESERVE = 2,
	LETTER_ADMITTED = 3,
	LETTER_REFUSED = 4,
	LETTER_RELEASE = 5,
};

#define REPORTS_IN_A_LETTER 28

struct letter {
	struct fabric_header header;
	uint8_t kind;
	uint8_t count; /* of reports */
	union {
		struct claim claim;
		struct link_report reports[REPORTS_IN_A_LETTER];
	};
};

struct watch {
	uint32_t echoes;
	uint32_t misses;
	uint32_t disagreements;
};

/* A claim that this router has admitted. */
struct reservation {
	struct claim claim;
	uint32_t source;
	uint32_t ticks_left;
};

struct router_port {
	uint32_t index;
	int link; /* of its program */
	uint64_t rate;
	uint64_t reserved;
};

struct client {
	int fd;
	uid_t uid;
	struct channel *channel; /* that it owns, or NULL */
};

struct router {
	const struct router_config *config;
	const struct topology *topology;
	struct router_port ports[MOST_PORTS];
	uint32_t host_port; /* the index of the router's end of the interface */
	struct bpf_object *object;
	struct router_tables *tables;
	int wire; /* a packet socket */
	bool is_ending;

	struct watch watches[MOST_NEIGHBOURS];
	struct link_report *reports; /* of every router */
	bool *is_news;
	bool has_news;

	/* The tree of the shortest ways from here: each router's parent, or NO_ROUTER. */
	uint16_t parents[MOST_ROUTERS];

	struct reservation reservations[MOST_PASSAGES];
	uint32_t reservation_count;

	int listener;
	struct client clients[MOST_CLIENTS];
	uint32_t client_count;
};

/* interfaces.c. An interface that an earlier router has left is taken over; `made` says if not. */
bool interfaces_open(struct router *router, bool *made);
void interfaces_remove(const struct router *router);
bool port_has_carrier(const struct router *router, uint32_t port);
struct mac mac_for(uint32_t prefix, uint32_t router);

/* programs.c. They go with the process. */
bool programs_prepare(struct router *router);
bool programs_start(struct router *router);
void programs_stop(const struct router *router);
int programs_set_passage(const struct router *router, uint32_t source, uint32_t number,
			 const struct passage *passage); /* NULL removes it */

/* letters.c. Each sends and forgets. */
bool letters_open(struct router *router);
void letters_send_probe(const struct router *router, uint32_t neighbour);
void letters_tell(const struct router *router, uint32_t neighbour, struct letter *letter);
void letters_post(const struct router *router, uint32_t destination, uint8_t kind,
		  const struct claim *claim);
bool letters_take(const struct router *router, struct letter *letter);

/* links.c */
void links_begin(struct router *router);
void links_tick(struct router *router);
void links_take(struct router *router, const struct letter *letter);
bool links_spread(struct router *router); /* says whether there was news */
bool link_has_failed(const struct router *router, uint32_t from, uint32_t index);

/* routes.c */
void routes_find(struct router *router);

/* reservations.c. The first fills in `claim` as a refusal if it returns false. */
bool reservation_admit(struct router *router, uint32_t source, struct claim *claim,
		       const struct passage *policy);
void reservation_release(struct router *router, uint32_t source, const struct claim *claim);
void reservations_tick(struct router *router);
void ports_share(const struct router *router);

/* channels.c: those of this host. The client gets its answer when every router has given one. */
void channel_reserve(struct router *router, struct client *client, const json_t *request);
void channel_end(struct router *router, struct client *client);
void channels_take(struct router *router, const struct letter *letter);
void channels_tick(struct router *router);
void channels_follow_routes(struct router *router);

/* clients.c */
bool clients_open(struct router *router);
void clients_accept(struct router *router);
bool client_take_request(struct router *router, struct client *client); /* false once it has gone */
/* NO_ROUTER once it has told the client that the address is of no host. */
uint32_t client_find_host(const struct router *router, const struct client *client,
			  const json_t *address);
void client_answer(const struct client *client, json_t *answer);
__attribute__((format(printf, 3, 4))) void client_fail(const struct client *client, int error,
						       const char *format, ...);

/* distances.c */
json_t *router_distances(const struct router *router, const json_t *request);

/* report.c */
json_t *router_describe(const struct router *router);
uint32_t host_address(const struct router *router, uint32_t number); /* IPv4, in the CPU's order */
uint32_t router_at(const struct router *router, const json_t *address); /* or NO_ROUTER */

/* loop.c. Returns an exit status; but in the background it does so as soon as it runs. */
int router_run(const struct router_config *config, bool in_background);

#endif
