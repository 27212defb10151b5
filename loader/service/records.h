/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All that the node service knows.
 *
 * It may be killed at any instruction. All that must last is in `struct service` and in pinned
 * descriptors, which standby.c keeps; what is marked "own" is made again by whoever takes over.
 */
#ifndef SPINET_SERVICE_RECORDS_H
#define SPINET_SERVICE_RECORDS_H

#include <jansson.h>
#include <pthread.h>
#include <sys/un.h>

#include <internal/clock.h>
#include <internal/control.h>
#include <internal/state.h>

#include "function/identity.h"
#include "service/engine.h"
#include "service/offload.h"
#include "service/socket_engine.h"
#include "service/xdp_engine.h"

#define publish(place, value) __atomic_store_n(&(place), (value), __ATOMIC_SEQ_CST)
#define observe(place)	      __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

#define NAME_SIZE	 32
#define CLOSED_PEERS	 1024 /* whose names and connection state are kept */
#define NODE_CLIENTS	 4096
#define NODE_GRANTS	 1024
#define MOST_DESCRIPTORS 65536
#define NEVER		 UINT64_MAX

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
};

struct ticker {
	int bell;
	int alarm;
	/* Own. */
	pthread_t thread;
	bool running;
	bool stopping;
	int kick;
	int news; /* it tells the main thread by this */
};

enum privilege {
	ANY_USER,
	ADMIN, /* a member of the node's admin group */
	OWNER, /* root, or the user who loaded the node */
};

struct client {
	enum tenure tenure;
	enum privilege privilege;
	int conduit;
	pid_t pid;
	uid_t user;
	uint32_t heap;	   /* its endpoint's, or 0 */
	uint32_t attempts; /* at its request, by services that died over it */
	/* Own. */
	int64_t request;   /* the id of the one at hand */
	uint32_t prepared; /* the slot that is being loaded for it, or has been */
	json_t *awaited;   /* the handles that its "connect" waits for, or negated statuses */
};

/* The result of a request that cannot be done twice, for a service that finds it done. */
struct promise {
	uint32_t client; /* 0 if there is none */
	int64_t request;
	size_t size;
	char result[4096]; /* JSON; the longest is that of a change of the whole directory */
};

struct endpoint_record {
	enum tenure tenure;
	uint32_t job;		 /* whose it is until the release, or 0 */
	struct wire_owner owner; /* that of its last application */
	char name[NAME_SIZE];
};

/* The terms on which a heap is kept with no application. */
struct hold {
	uint64_t bytes; /* of its region; 0 if it is an application's */
	uint32_t rights;
	char function[NAME_SIZE];
};

struct heap_record {
	enum tenure tenure;
	pid_t pid;
	uid_t user;
	uint32_t job; /* until that is released */
	int memory;
	uint64_t size;
	struct hold hold;
	uint64_t ended_at;     /* 0 while it has an application */
	bool is_handed;	       /* to its application */
	bool is_making;	       /* own: a thread is at it */
	struct queues *queues; /* own */
};

enum caller {
	CALLED_BY_HANDLER,
	CALLED_BY_APPLICATION,
	CALLED_BY_PEER,
};

/* The runtime's `state` tells an IN_USE connection's story; these are the service's notes. */
struct connection_record {
	enum tenure tenure;
	bool is_spare;	      /* it is counted in `spares` */
	bool is_moving;	      /* the peer has not yet answered at this host's new address */
	bool is_watched;      /* by a group whose member has died here; it closes whatever comes */
	bool awaits_echo;     /* of the short hello that has just escorted a long one */
	uint8_t small_echoes; /* retries that have come in place of an accept */
	uint8_t silent_looks; /* in a row, at a peer that a receive waits for */
	uint8_t caller;	      /* enum caller */
	uint16_t mtu_bound;   /* what the handshake tries after larger packets have vanished */
	uint32_t waited_ms;   /* between hellos; 0 until the service has begun the handshake */
	uint32_t progress_seen;
	uint32_t repeats_seen;
	uint32_t messages_seen; /* one more than it had carried at `idle_since` */
	uint64_t idle_since;
	uint64_t due;	    /* of the next hello; or, once it is unpublished, of reuse */
	uint64_t closes_at; /* 0 unless its application has gone for good */
	uint64_t cookie;
	uint64_t born;
	uint64_t peer_born;
	struct wire_owner peer_owner; /* at the handshake */
};

struct closed_peer {
	uint32_t handle;
	struct spin_address address;
};

/* An administrator's attachment has only the first two. */
struct slot_record {
	enum tenure tenure;
	bool has_program;
	bool is_away;		  /* that is in the companion's process */
	bool is_listed;		  /* it is the library's, under `function` */
	char function[NAME_SIZE]; /* the name in the library */
	int object;	   /* a file of the function with its parameters, or 0 for one as shipped */
	int shared_object; /* a file; 0 if it is shipped, or none is needed */
	uid_t user;	   /* who bound it */
	uint32_t job;	   /* that brought or bound it, or 0 */
	uint32_t holder;   /* the job in one of whose slots it is resident, or 0 */
	uint32_t budget_ns;
	uint8_t digest[FUNCTION_DIGEST_SIZE];
	uint32_t loads;
	uint32_t evictions;
	uint64_t verify_ns;
	uint64_t retries_at; /* after a failure */
	char failure[160];
	/* Own. */
	bool is_queued; /* for the verifier */
	bool is_loading;
};

/* Which traffic an attachment takes. */
struct rule {
	char endpoint[NAME_SIZE]; /* empty for a flow */
	struct spin_address from; /* zeros where anything goes */
	uint16_t udp_port;
	uint8_t has_from;
	uint8_t is_offloaded;
	uint32_t zero;	  /* rules have no padding, and compare as bytes */
	uint64_t name_id; /* by which receives ask for it, or 0 */
};

struct attachment {
	char name[NAME_SIZE]; /* empty while unused */
	struct rule rule;
	uint32_t slot;
	bool is_binding;    /* that application has made it, from the library */
	uint32_t offloaded; /* in place of a slot: its function among the NICs' */
	uint32_t heap;	    /* of the application that it ends with, or 0 */
	int object;	    /* a file of its function's */
	int code;	    /* one of what the socket engine runs for it, or 0 */
	int description;    /* a file of what `status` shows */
};

struct directory_record {
	struct directory_entry entry; /* its action is 0 while it is empty */
	char name[NAME_SIZE];
	char pipeline[NAME_SIZE];
	char function[NAME_SIZE];
	char recycles_into[NAME_SIZE];
};

/* The `job` of the library's functions that run only where a job stages them in. */
#define JOB_OF_SHELF (NODE_JOBS - 1)

struct usage {
	uint64_t packets;
	uint64_t bytes;
};

struct job_record {
	enum tenure tenure; /* UNPUBLISHED while it is being released */
	char name[NAME_SIZE];
	uid_t user;
	uint32_t slots;
	uint32_t budget_ns;
	uint64_t memory; /* 0 if none is reserved */
	uint64_t reserved_at;
	struct usage usage; /* less that of its connections that are still there */
};

/* What a change of the directory has replaced. */
struct directory_journal {
	uint64_t revision; /* that the change makes; 0 while this is not to be trusted */
	bool has[DIRECTORY_ENTRIES];
	struct directory_record before[DIRECTORY_ENTRIES];
};

struct grant_record {
	uint8_t host[16];
	uint8_t bits;	/* of its network, as an IPv6 prefix */
	uint8_t rights; /* 0 while unused */
};

/* What `load` sets once, for the life of the node. */
struct settings {
	uint16_t port;
	bool has_secret;
	bool has_admins;
	bool overflows; /* the policy is "socket" */
	gid_t admins;
	uint64_t quota;	     /* of heap, for each user but the owner */
	uint32_t slots;	     /* for resident functions */
	uint32_t scratchpad; /* bytes */
	uint8_t secret[32];
};

struct service {
	uint8_t pins[MOST_DESCRIPTORS / 8];
	int process; /* a pidfd of the service, */
	int standby; /* and of its standby */
	pid_t standby_pid;
	uint32_t restarts;
	uint32_t false_starts; /* takeovers in a row that never came to serve */
	int listener;
	struct sockaddr_un address; /* of the listener; cleared once its file is removed */
	bool is_running;	    /* the first load has succeeded */
	bool is_accepting;
	bool ending;
	uint64_t deaf_until; /* to hellos, while a restore has functions yet to come */

	const struct engine *engine; /* NULL until the first load */
	struct xdp_engine xdp;
	struct socket_engine socket;
	struct offload_engine offload;
	int state_file;
	struct settings settings;
	struct interface interfaces[NODE_LINKS];
	struct ticker ticker;
	int control[2]; /* UDP sockets, IPv4 and IPv6; -1 if the kernel lacks one */
	uint8_t cookie_key[16];
	struct counters counters; /* the drops of those sockets */

	struct client clients[NODE_CLIENTS];
	struct promise promise;
	struct endpoint_record endpoints[NODE_ENDPOINTS];
	struct heap_record heaps[NODE_HEAPS];
	struct connection_record connections[NODE_CONNECTIONS];
	struct slot_record slots[NODE_SLOTS];
	struct job_record jobs[JOB_OF_SHELF];
	struct attachment attachments[NODE_ATTACHMENTS];
	struct rule changing[2]; /* those of the last attach or detach, which may be half applied */
	struct directory_record directory[DIRECTORY_ENTRIES];
	struct directory_journal journals[2]; /* of the last change, and of one under way */
	uint64_t directory_changes;
	struct grant_record grants[NODE_GRANTS];
	uint32_t grant_bound;		/* none is at or above it */
	uint32_t tracers[NODE_TRACERS]; /* the number of each one's client, or 0 */
	struct closed_peer closed[CLOSED_PEERS];
	uint32_t closed_count;
	uint32_t spares;
	uint64_t unsettled[NODE_CONNECTIONS / 64]; /* a bit for each that connections_tend() sees */
	uint32_t client_bound;			   /* no client is at or above it */

	/* Each table is used in rotation, so that a number rests long before it comes again. */
	uint32_t last_heap;
	uint32_t last_connection;
	uint32_t last_slot;
	uint32_t last_job;

	/* Own. */
	int epoll;
	bool has_steward;
	int made_heaps[2];   /* a pipe, by which threads hand in their work */
	int loaded_slots[2]; /* and another */
	uint32_t loaders;    /* threads that write to that */
	struct node_state *state;
	struct mnl_socket *netlink;
	struct mnl_socket *monitor;
	bool routes_changed; /* and not only neighbours, since paths were last followed */

	/* When each chore is next due, or NEVER. */
	uint64_t tends_at;
	uint64_t reclaims_at;
	uint64_t follows_at;
	uint64_t watches_at;
	uint64_t retries_at;
};

#define each_client(client, service)                                              \
	for (struct client * (client) = (service)->clients;                       \
	     (client) < (service)->clients + (service)->client_bound; (client)++) \
		if ((client)->tenure == IN_USE)

#endif
