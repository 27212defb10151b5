/* What the simulator plays around the runtimes: the network, kernels, services and applications. */
#ifndef SPINET_SIM_WORLD_H
#define SPINET_SIM_WORLD_H

#include <string.h>
#include <sys/param.h>

#include <internal/cleanup.h>
#include <internal/setup.h>

#include "internal/runtime.h"
#include "sim/agenda.h"

#define MOST_NODES	 6
#define NAMES		 2 /* every node has the endpoints "a" and "b" */
#define MOST_CONNECTIONS 96
#define MOST_HEAPS	 8
#define MOST_SLOTS	 16
#define MOST_TARGETS	 3
#define MOST_STALLED	 2 /* CPUs at once */

#define PORT	     7746
#define LINK_IFINDEX 2
#define FRAME_ROOM   3584U

/* Odds: each is "one in", and 0 for never. They hold until `calm_at`. */
struct faults {
	uint32_t loss;
	uint32_t duplication;
	uint32_t reordering;
	uint32_t corruption;
	uint32_t long_delay;
	uint32_t lost_bell; /* also ticks, and packets within a node */
	uint32_t failed_clone;
	uint32_t stall; /* of a CPU, at a lock */
	uint32_t slow_handler;
};

/* The port that leads to a node. */
struct bottleneck {
	uint64_t ns_per_kilobyte;
	uint64_t longest_wait; /* beyond it, frames are dropped */
	uint64_t marking_wait; /* and beyond this, marked */
	uint64_t free_at;
};

/* An endpoint. */
struct party {
	struct node *node;
	uint16_t endpoint;
	uint16_t slot; /* of its attachment, or 0 */
	char name[8];  /* for people */
	struct application *application;
	uint32_t deaths;

	/* Its entry of the directory, if it has targets. */
	uint32_t target_count;
	struct party *targets[MOST_TARGETS];
	bool recycles;

	bool is_wild; /* the fuzzer has its keys and queues, so nothing is promised to it */
};

enum tenure {
	UNUSED,
	IN_USE,
	UNPUBLISHED,
};

/* What the service knows of a connection. */
struct association {
	enum tenure tenure;
	struct party *own; /* both are NULL while it is a spare */
	struct party *peer;
	uint64_t born;
	uint64_t due; /* of the next hello, or of the end of its rest */
	uint32_t last_order;
	bool is_in_header;
};

/* All that a restart forgets. */
struct service {
	struct association associations[MOST_CONNECTIONS];
	struct application *heaps[MOST_HEAPS];
	enum tenure slots[MOST_SLOTS];
	uint32_t heap_count;
	uint32_t slot_count;
	uint32_t spares;
	uint64_t paused_until;
	struct alarm_clock tends;
	struct alarm_clock reclaims;

	struct alarm_clock ticks;
	uint64_t ticked_at; /* these three in milliseconds */
	uint64_t busy_at;
	uint64_t troubled_at;
	bool is_ticking;
	bool is_kicked;
};

struct node {
	uint32_t number;
	uint32_t mtu;
	uint32_t route_mtu;
	uint32_t small_frames; /* the odds that a frame from the wire cannot grow */
	bool is_generic;
	struct bottleneck port;
	uint64_t cut_until[MOST_NODES]; /* what it sends there is lost */
	struct party parties[NAMES];

	struct node_state *state;
	struct runtime *runtime; /* NULL while it is down */
	uint32_t boots;
	uint32_t crowd;	  /* buffers that are taken as if by other traffic */
	uint32_t running; /* CPUs in its programs */
	struct service service;
};

/* The frame that a CPU has at hand. */
struct step {
	struct node *node;
	uint32_t locks;
};

struct world {
	uint32_t node_count;
	struct node nodes[MOST_NODES];
	bool is_ipv6;
	uint16_t vlan;
	uint32_t first_sequence;
	uint64_t delay;
	uint64_t patience; /* the longest that an application takes to act */

	struct faults faults;
	uint64_t calm_at;
	uint64_t allowance;	 /* from then until all has ended */
	uint64_t longest_outage; /* of a link, a service or a node */
	bool is_tight;		 /* the nodes' tables are small */
	bool is_timeless;	 /* no service ticks */
	uint32_t cancels;	 /* the odds for each operation */
	uint32_t failures;	 /* and that a handler fails its message */
	bool has_transfers;
	bool has_pipeline; /* and parcels in place of letters */
	bool has_wild_party;
	bool is_ending; /* no more receives are posted */

	struct step step;
	uint32_t stalled;
};

extern struct world world;

#define strikes(fault) (now < world.calm_at && one_in(world.faults.fault))

/* ---- machine.c ---- */

/* Lets the rest of the world, other CPUs of this node included, run up to `time`. */
void machine_stall(uint64_t time);
/* The connection of the message whose handler is running. */
const struct connection *machine_connection(void);

/* ---- state.c ---- */

void state_wipe(struct node_state *state);
void state_shrink(struct node_state *state);
void state_crowd(struct node *node, bool is_crowded);
void state_set_sequence(struct connection *connection, uint32_t sequence);
bool state_has_waiting_sends(const struct connection *connection);

struct references {
	bool connections[MOST_CONNECTIONS];
	bool heaps[MOST_HEAPS];
	bool slots[MOST_SLOTS];
};

struct references state_references(const struct node_state *state);
bool state_is_idle(const struct node_state *state);
void state_check_relays(const struct node *node);
void state_check_leaks(const struct node *node);

/* ---- kernel.c ---- */

/* What the services tell one another. The real handshake is not under test here. */
struct control {
	enum {
		CONTROL_NONE,
		CONTROL_HELLO,
		CONTROL_ACCEPT,
		CONTROL_RESET,
	} kind;
	struct party *from;
	struct party *to;
	uint32_t handle; /* the addressee's, but in a reset its peer's */
	uint32_t own_handle;
	uint64_t own_key;
};

struct packet {
	struct packet *next_free;
	struct node *from;
	struct node *to;
	uint32_t boots; /* of its node, if it is within one */
	uint32_t ifindex;
	uint32_t length;
	uint32_t capacity;
	bool is_harmed;
	struct control control;
	uint8_t bytes[FRAME_ROOM] __attribute__((aligned(8)));
};

struct packet *packet_make(struct node *from, struct node *to);
struct packet *packet_copy(const struct packet *packet);
void packet_free(struct packet *packet);
uint32_t packet_ip_at(void);
uint32_t packet_header_at(uint32_t ifindex);

/* Runs the node's programs on a packet, and frees it or sends it on. */
action kernel_receive;
struct packet *kernel_bell(struct node *node, uint32_t heap);
void kernel_stall(void);

/* ---- network.c ---- */

void network_carry(struct packet *packet);
struct spin_address address_of(const struct party *party);
struct party *party_at(const struct spin_address *address);
void mac_of(const struct node *node, uint16_t mac[3]);
uint16_t ones_sum(const uint8_t *bytes, uint32_t length, uint32_t sum);

/* ---- service.c ---- */

action node_boot;
void node_halt(struct node *node);
void service_kick(struct node *node);
void service_reclaim_soon(struct node *node);
/* If so, it calls the action again when it is back. */
bool service_is_paused(const struct node *node, action *act, void *subject);

/* ---- connection.c ---- */

void connections_tend_soon(struct node *node);
void connections_stock(struct node *node);
void connections_follow_route(struct node *node);
struct association *association_of(struct node *node, uint32_t handle);
/* The handle of the live one, or 0. */
uint32_t connection_find(const struct party *own, const struct party *peer);
uint32_t connection_ensure(struct party *own, struct party *peer);
bool connection_is_live(const struct node *node, uint32_t handle);
void connection_end(const struct party *own, const struct party *peer);
void connection_open_at_once(struct party *one, struct party *other);
action control_receive;
void control_reset(struct node *node, struct node *sender, const struct wire_header *header);

/* ---- function.c ---- */

void shipped_list(struct node *node);
void function_list(struct node *node, const char *name, const struct process_function *function);
/* NULL detaches. */
void function_attach(struct party *party, const struct process_function *function);
/* The checking function with random traits, or now and then none. */
void function_attach_any(struct party *party);

/* ---- schedule.c ---- */

/* The phases of schedule_run(), between which the fuzzer does its own. */
void world_begin(uint64_t seed, uint32_t node_count);
void world_boot(void);
void world_end(void);

#endif
