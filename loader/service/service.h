/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the parts of the node service share. One thread does everything but the ticking.
 *
 * The service writes the runtime's tables through its mapping, and takes none of their locks. So
 * whatever it removes goes in steps: it is unpublished; a grace period lets running programs end;
 * and it is freed once no descriptor refers to it. reclaim.c does the last two.
 */
#ifndef SPINET_SERVICE_SERVICE_H
#define SPINET_SERVICE_SERVICE_H

#include <net/if.h>
#include <pthread.h>

#include <internal/clock.h>
#include <internal/counters.h>
#include <internal/netlink.h>
#include <internal/state.h>

#include "base/address.h"
#include "base/channel.h"
#include "base/error.h"
#include "function/load.h"

#define publish(place, value) __atomic_store_n(&(place), (value), __ATOMIC_SEQ_CST)
#define observe(place)	      __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

#define NAME_SIZE    32
#define CLOSED_PEERS 1024 /* whose names and connection state are kept */
#define NEVER	     UINT64_MAX

enum tenure {
	UNUSED,
	IN_USE,
	UNPUBLISHED,
	UNREACHABLE, /* and a grace period has passed */
};

struct interface {
	char name[IF_NAMESIZE];
	uint32_t ifindex; /* 0 while unused */
	uint32_t mtu;
	int attachment; /* the BPF link: closing it detaches the program */
};

struct doorbell {
	struct mnl_socket *netlink; /* in its namespace; NULL while there is no doorbell */
	int namespace_fd;
	int attachments[2];
};

struct ticker {
	pthread_t thread;
	bool running;
	bool stopping;
	int bell;
	int alarm;
	int kick;
	int news; /* it tells the main thread by this */
};

struct client {
	struct client *next;
	int channel;
	pid_t pid;
	bool is_root;
	uint32_t heap;	 /* its endpoint's, or 0 */
	int64_t request; /* the id of the one at hand */
	json_t *awaited; /* the handles that its "connect" waits for */
};

struct endpoint_record {
	enum tenure tenure;
	char name[NAME_SIZE];
	uint64_t closes_at; /* for a name that the node made: when its connections end */
};

struct heap_record {
	enum tenure tenure;
	pid_t pid;
	uint64_t size;
	struct queues *queues;
};

/* The runtime's `state` tells an IN_USE connection's story; these are the handshake's notes. */
struct connection_record {
	enum tenure tenure;
	bool is_spare;		  /* it is counted in `spares` */
	uint16_t largest_segment; /* that its route carries */
	uint32_t pause_ms;
	uint64_t due;	   /* of the next hello; or, once it is unpublished, of reuse */
	uint64_t gives_up; /* 0 until the service has taken it over from a handler */
	uint64_t cookie;
	uint64_t born;
	uint64_t peer_born;
	uint64_t messages_seen; /* one more than it had carried at `idle_since` */
	uint64_t idle_since;
};

struct closed_peer {
	uint32_t handle;
	struct spin_address address;
};

struct slot_record {
	enum tenure tenure;
	struct loaded_function *function;
};

/* Which traffic an attachment takes. */
struct rule {
	char endpoint[NAME_SIZE]; /* empty for a flow */
	struct spin_address from; /* zeros where anything goes */
	uint16_t udp_port;
	uint16_t has_from;
	uint32_t zero; /* no padding, so that rules compare as bytes */
};

struct attachment {
	char name[NAME_SIZE]; /* empty while unused */
	struct rule rule;
	uint32_t slot;
	json_t *description;
};

struct directory_record {
	struct directory_entry entry; /* its action is 0 while it is empty */
	char recycles_into[NAME_SIZE];
};

struct service {
	int epoll;
	bool ending;
	struct client *clients;

	/* The node in the kernel; `state` is NULL until the first load. */
	struct bpf_object *object;
	struct node_state *state;
	uint16_t port;
	struct interface interfaces[NODE_LINKS];
	struct doorbell doorbell;
	struct ticker ticker;
	struct mnl_socket *netlink;
	struct mnl_socket *monitor;
	int control[2]; /* UDP sockets, IPv4 and IPv6; -1 if the kernel lacks one */
	uint8_t cookie_key[16];
	struct counters counters; /* the drops of those sockets */

	struct endpoint_record endpoints[NODE_ENDPOINTS];
	struct heap_record heaps[NODE_HEAPS];
	struct connection_record connections[NODE_CONNECTIONS];
	struct slot_record slots[NODE_SLOTS];
	struct attachment attachments[NODE_ATTACHMENTS];
	struct directory_record directory[DIRECTORY_ENTRIES];
	struct closed_peer closed[CLOSED_PEERS];
	uint32_t closed_count;
	uint32_t spares;

	/* Each table is used in rotation, so that a number rests long before it comes again. */
	uint32_t last_heap;
	uint32_t last_connection;
	uint32_t last_slot;

	uint64_t tends_at;    /* when connections next need a look */
	uint64_t reclaims_at; /* NEVER while there is nothing to free */
};

/*
 * A request's handler returns 0 with the result in reply->body, or a failure. REPLY_LATER leaves
 * the client waiting for client_reply().
 */
enum {
	REPLY_LATER = 1
};
typedef int request_handler(struct service *service, struct client *client,
			    const struct letter *request, struct letter *reply);

request_handler handle_load, handle_unload, handle_open, handle_connect, handle_peer, handle_attach,
	handle_detach, handle_state, handle_set_entry, handle_directory, handle_status,
	handle_trace;

/* The next free element of a table of records that begin with their tenure, from 1; or 0. */
#define next_unused(table, last) \
	next_unused_in(&(table)[0].tenure, sizeof((table)[0]), ARRAY_SIZE(table), (last))
uint32_t next_unused_in(const enum tenure *first, size_t stride, uint32_t count, uint32_t *last);

/* loop.c */
typedef void watcher(struct service *service);
int service_watch(struct service *service, int fd, watcher *on_readable);
void client_reply(struct client *client, int error, struct letter *reply);

/* kernel.c */
int kernel_load(struct service *service);
int kernel_map(const struct service *service, const char *name);
int kernel_program(const struct service *service, const char *name);
uint32_t kernel_state_id(const struct service *service);
int kernel_add_heap(const struct service *service, uint32_t heap, uint64_t size, int *memory,
		    int *alarm);
void kernel_remove_heap(const struct service *service, uint32_t heap);
void kernel_await_grace(const struct service *service);
int kernel_attach(const struct service *service, const char *program, uint32_t ifindex,
		  bool generic);

/* doorbell.c */
int doorbell_create(struct service *service);
void doorbell_destroy(struct service *service);
int doorbell_socket(const struct service *service);

/* ticker.c */
int ticker_start(struct service *service);
void ticker_stop(struct service *service);
void ticker_kick(const struct service *service);

/* node.c */
void node_end(struct service *service);

/* interface.c */
int interface_load(struct service *service, const char *name, const char *engine, json_t *reports);
void interface_unload(struct service *service, uint32_t link);
uint32_t interface_named(const struct service *service, const char *name);
uint32_t interface_count(const struct service *service);
void interfaces_refresh(struct service *service);
const char *engine_name(const struct service *service);

/* route.c */
struct route {
	bool is_local;
	uint32_t link;
	uint32_t mtu;
	uint8_t next_hop[16];
};
int route_find(const struct service *service, const uint8_t *host, struct route *route);
int route_neighbour(const struct service *service, const struct route *route, void *mac);
void addresses_refresh(const struct service *service);

/* endpoint.c */
uint32_t endpoint_find(const struct service *service, const char *name);
uint32_t endpoint_ensure(struct service *service, const char *name);
uint32_t endpoint_for_peer(struct service *service, const char *name);
void application_end(struct service *service, uint32_t heap);

/* connection.c */
struct connection *connection_by_handle(const struct service *service, uint32_t handle);
struct connection *connection_find(struct service *service, uint32_t endpoint,
				   const struct spin_address *peer);
struct connection *connection_ensure(struct service *service, uint32_t endpoint,
				     const struct spin_address *peer);
struct connection_record *record_of(struct service *service, const struct connection *connection);
bool connection_is_live(const struct connection *connection);
void connection_open(struct service *service, struct connection *connection);
void connection_close(struct service *service, struct connection *connection, uint8_t status,
		      bool tells_peer);
void connections_close_on(struct service *service, uint32_t link, uint8_t status);
void connections_tend(struct service *service);
const struct spin_address *peer_by_handle(const struct service *service, uint32_t handle);

/* handshake.c */
int handshake_listen(struct service *service);
void handshake_begin(struct service *service, struct connection *connection);
void handshake_hello(struct service *service, const struct connection *connection);
void handshake_goodbye(const struct service *service, const struct connection *connection,
		       uint8_t status);

/* attachment.c */
int residents_load(struct service *service);
uint16_t attachment_slot_for(const struct service *service, const struct connection *connection);
uint32_t attachment_named(const struct service *service, const char *name);
int attachment_requested(const struct service *service, const json_t *request);
void attachments_forget_peer(const struct service *service, uint32_t handle);

/* directory.c */
int directory_check_entry(int64_t entry);
void directory_follow_attachments(struct service *service);

/* reclaim.c */
void reclaim_soon(struct service *service);
void reclaim(struct service *service);

#endif
