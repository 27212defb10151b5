/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the parts of the engine's process share. It has one thread. */
#ifndef SPINET_SOCKET_HOST_H
#define SPINET_SOCKET_HOST_H

#include "base/bell.h"
#include "socket/call.h"
#include "socket/guard.h"
#include "socket/inbox.h"
#include "socket/outbox.h"
#include "socket/shared_object.h"
#include "socket/start.h"

/* What an epoll event is about, in the order in which they are served. */
enum source {
	SOURCE_IPV4, /* of a port */
	SOURCE_IPV6,
	SOURCE_BELL, /* of a heap */
	SOURCE_DETOURS,
	SOURCE_CALLS,
	SOURCES,
};

struct host_heap {
	void *memory; /* NULL while there is no such heap */
	uint64_t size;
	int alarm;
	int bell;
};

struct host_port {
	uint16_t number; /* 0 while unused */
	int sockets[2];
};

/* Frames within the node, each after its length. */
struct local_frames {
	size_t used;
	uint8_t bytes[1 << 20];
};

/* Beside a node in XDP. */
struct host_detours {
	struct alarm alarm;
	int bell;
	uint32_t done;
	bool has_more;
};

struct host {
	struct host_files files;
	int epoll;
	const struct node_state *state;
	struct runtime *runtime;
	struct guard *guard;
	uint64_t faults; /* of the guard's, that have been traced */
	struct inbox *inbox;
	struct outbox *outbox;

	struct host_heap heaps[NODE_HEAPS];
	struct host_port ports[NODE_ATTACHMENTS]; /* the flows' */
	struct shared_object *objects[NODE_SLOTS];
	uint64_t not_passed;
	struct host_detours detours;

	uint32_t blanks;
	uint32_t filling; /* one of `local`, while the other is being run */
	struct local_frames local[2];
};

/* host.c */
int host_watch(const struct host *host, int fd, enum source source, uint32_t subject);
void host_unwatch(const struct host *host, int fd);

/* traffic.c */
void traffic_receive(struct host *host, uint16_t port, bool ipv6);
void traffic_ring(struct host *host, uint32_t heap);
/* Runs a bounded number of blanks and local frames, sends all, and says whether more wait. */
bool traffic_end_turn(struct host *host);

/* detours.c. The first gives how long the process may sleep, as epoll has it. */
int detours_patience(const struct host *host);
void detours_serve(struct host *host);

/* serve.c */
struct host_port *host_port(struct host *host, uint16_t number);
void serve_reply(const struct host *host, struct reply *reply, int error);
/* Says whether the service is still there. */
bool serve_call(struct host *host);

#endif
