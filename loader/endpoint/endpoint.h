/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the files of an endpoint share. */
#ifndef SPINET_ENDPOINT_ENDPOINT_H
#define SPINET_ENDPOINT_ENDPOINT_H

#include <internal/clock.h>
#include <internal/queues.h>
#include <internal/state.h>
#include <spinet/element.h>
#include <spinet/endpoint.h>

#include "base/address.h"
#include "base/bell.h"
#include "base/error.h"
#include "endpoint/arena.h"
#include "endpoint/embedding.h"

/* The service answers at once, unless it is busy with another's heap or function. */
#define SERVICE_TIMEOUT_MS 30000

/* A broadcast is one operation for its caller, and a send for each branch of its tree. */
struct broadcast;

/* See own.h. */
struct compound;
struct tenant;

enum operation_kind {
	OPERATION_RECEIVE,
	OPERATION_SEND, /* or a put; the others count as sends too */
	OPERATION_GET,
	OPERATION_ATOMIC,
	OPERATION_COUNT,
	OPERATION_TRIGGERED_RECEIVE, /* the node has room for a deferred command for each send */
	OPERATION_COMPOUND,
};

struct operation {
	uint32_t id; /* its index, and above that its `uses`; 0 while it is free */
	uint32_t uses;
	uint8_t kind;	   /* an enum operation_kind */
	uint16_t tally;	   /* that it is counted in or waits for, or 0 */
	bool is_broadcast; /* as against one of its branches */
	bool is_sent;	   /* its caller has had the SENT event */
	bool is_own;	   /* `context` is its listener */
	void *context;
	uint64_t ring;	   /* 0 unless it is a stream */
	uint64_t length;   /* of a send */
	uint64_t progress; /* the most that an event has said */
	struct broadcast *broadcast;
	uint32_t activation;   /* the address of an active message's header data, or 0 */
	spinet_peer bound_for; /* if it is sent through a function of this node's */
};

/* The indices of the sends' or the receives' operations. */
struct operation_pool {
	uint32_t count; /* in use */
	uint32_t free_count;
	uint16_t free[QUEUE_RECEIVES];
};

/* Fences and flushes wait on a counter of the accesses to a peer that have ended. */
struct tally {
	spinet_peer peer;    /* none if it is borrowed, or was last */
	uint32_t operations; /* that refer to it; with none, another peer may have it */
	uint64_t issued;
	uint64_t fence; /* what later operations wait for, or 0 */
};

struct known_peer {
	spinet_peer handle;
	struct spin_address address;
};

struct spinet_endpoint {
	char name[SPINET_MAX_NAME + 1];
	pid_t opener;
	int conduit;
	int bell;
	int alarm_fd;
	int epoll;
	struct alarm alarm;
	uint32_t heap;
	uint16_t port;
	bool is_gone; /* the service has hung up */

	uint8_t *memory; /* the queues, and from CHUNK_SIZE on the application's */
	uint64_t size;
	struct queues *queues;
	struct arena arena;
	struct arena own_arena; /* what the queues leave of their chunk */

	uint32_t command_tail;
	uint32_t unannounced; /* commands */
	uint64_t probes;
	uint64_t broadcast_number; /* of the last; it begins at random */
	uint32_t event_head;
	uint32_t events_passed; /* from there on, which a wait has found to be the application's */
	uint32_t next_orphan;	/* once the node has gone */
	time_t quiet_since;	/* 0 until a poll has found nothing */
	bool has_next;		/* `next` is the DELIVERED behind a SENT that was made up */
	struct spinet_event next;
	struct compound *ended; /* whose events are unread, oldest first */
	struct tenant *tenants;
	bool tenant_needs_room;
	uint32_t streams;
	struct sending_binding *sending_bindings;
	uint32_t tallies_used; /* ever, from FIRST_TALLY on */

	/* Few pages of the rest are ever touched. */
	struct embedding embedding;
	struct operation_pool sends;
	struct operation_pool receives;
	struct operation operations[QUEUE_SENDS + QUEUE_RECEIVES];
	struct tally tallies[ALL_COUNTERS];
	uint16_t tally_of[NODE_CONNECTIONS]; /* by index, as are the peers */
	struct known_peer peers[NODE_CONNECTIONS];
};

/* endpoint.c: where some bytes are in the heap. The error calls them `what`. */
int heap_address(const struct spinet_endpoint *endpoint, const char *what, const void *memory,
		 uint64_t size, uint64_t *address);

int check_region(uint32_t region);

/* The service gives an endpoint with a role, "admin" or "steward", a name that proves it. */
int endpoint_open_as(const char *role, const struct spinet_endpoint_options *options,
		     struct spinet_endpoint **endpoint);

/* peer.c: NULL, with an error, for a handle that is not known. */
const struct spin_address *peer_address(struct spinet_endpoint *endpoint, spinet_peer peer);
int write_address(const struct spinet_endpoint *endpoint, const struct spin_address *address,
		  char *name, size_t size);

/* Does not wait for the handshake: sends do, and fail if it does. Returns 0 if it fails itself. */
spinet_peer connect_soon(struct spinet_endpoint *endpoint, const struct spin_address *address);

/* As spinet_connect_all(), for addresses that have their ports. */
int peers_connect(struct spinet_endpoint *endpoint, const struct spin_address *addresses,
		  size_t count, spinet_peer *peers, uint32_t *statuses);

/* accumulate.c */
const char *element_name(uint32_t element);
const char *operator_name(uint32_t operation);
int check_combination(struct spinet_combination how, uint64_t length);

/* event.c. A deadline is in now_ns(); a wait for one fails with -ETIMEDOUT and no text. */
bool endpoint_is_gone(const struct spinet_endpoint *endpoint);
void endpoint_arm(struct spinet_endpoint *endpoint);
uint64_t deadline_after(int64_t timeout_ns);
uint64_t counter_value(const struct spinet_endpoint *endpoint, uint32_t counter);
int counter_await(struct spinet_endpoint *endpoint, uint32_t counter, uint64_t threshold,
		  uint64_t deadline);

/* command.c */
int commands_make_room(struct spinet_endpoint *endpoint, uint32_t commands);
void command_queue(struct spinet_endpoint *endpoint, const struct command *command);
void commands_announce(struct spinet_endpoint *endpoint);
void commands_submit(struct spinet_endpoint *endpoint, bool more);
bool commands_are_unread(const struct spinet_endpoint *endpoint);

/* operation.c */
struct room {
	uint32_t sends;
	uint32_t receives;
	uint32_t commands;
	bool are_streams;
};

int check_room(struct spinet_endpoint *endpoint, struct room wanted);
int check_ring(uint64_t size);
struct operation *operation_begin(struct spinet_endpoint *endpoint, enum operation_kind kind,
				  void *context, uint64_t ring);
struct operation *operation_find(struct spinet_endpoint *endpoint, uint32_t id);
void operation_end(struct spinet_endpoint *endpoint, struct operation *operation);

/* counter.c. With 0, `counter` means none. */
int check_counter(uint32_t counter);
int check_trigger(const struct spinet_send_options *options);
void counter_add_here(struct spinet_endpoint *endpoint, uint32_t counter);

/* send.c */
int send_prepare(const struct spinet_endpoint *endpoint, const void *data, uint64_t length,
		 const struct spinet_send_options *options, struct command *command);
struct operation *send_begin(struct spinet_endpoint *endpoint, const struct send_command *send,
			     void *context);
struct operation *send_queue(struct spinet_endpoint *endpoint, const struct command *command,
			     void *context, const void *header_data);
int check_send(struct spinet_endpoint *endpoint, spinet_peer peer,
	       const struct spinet_send_options *options);
spinet_operation send_post(struct spinet_endpoint *endpoint, spinet_peer peer,
			   struct command *command, const struct spinet_send_options *options);

/* active.c. The first is send_post(), if the peer has no binding. */
spinet_operation send_through_binding(struct spinet_endpoint *endpoint, spinet_peer peer,
				      struct command *command,
				      const struct spinet_send_options *options);
void binding_translate(const struct operation *operation, struct spinet_event *event);
void sending_bindings_release(struct spinet_endpoint *endpoint);

/* fence.c. An access needs a tally; then every send is put behind its peer's fence, if any. */
int tally_provide(struct spinet_endpoint *endpoint, spinet_peer peer);
void tally_enter(struct spinet_endpoint *endpoint, struct operation *operation,
		 struct command *command);
void tally_leave(struct spinet_endpoint *endpoint, const struct operation *operation);

/* broadcast.c. The sends of a broadcast that have not ended; returns their number. */
#define MOST_BRANCHES 32
size_t broadcast_branches(const struct broadcast *broadcast, uint32_t *ids);

/* They have been cancelled, or advanced to `bytes`. */
void broadcast_note(struct broadcast *broadcast, uint16_t kind, uint64_t bytes);

/* Takes in an event of a branch. Returns the broadcast's own operation if it now has that event. */
struct operation *broadcast_absorb(struct spinet_endpoint *endpoint, struct operation *send,
				   struct event *event);
void broadcast_release(struct spinet_endpoint *endpoint, struct broadcast *broadcast);

#endif
