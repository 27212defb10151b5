/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How the node service and the engine's process talk: one packet for a call, and one for its reply.
 * The engine runs unverified code, so the service trusts nothing in a reply.
 */
#ifndef SPINET_SOCKET_CALL_H
#define SPINET_SOCKET_CALL_H

#include <stddef.h>

#include <internal/runtime.h>

enum call_kind {
	CALL_NOTHING,  /* its reply shows that every frame before it has been run */
	CALL_ADD_HEAP, /* with the memory; and the alarm's sounding end and the bell, or neither */
	CALL_REMOVE_HEAP,  /* `subject` is the heap */
	CALL_FIND_PORT,	   /* `subject` is the port; -ENOENT if it is not taken */
	CALL_TAKE_PORT,	   /* with its socket for IPv4 and, if there is one, for IPv6 */
	CALL_RELEASE_PORT, /* also one that is not taken */
	CALL_FOLLOW_ADDRESSES,
	CALL_PUT, /* `subject` is the map */
	CALL_GET,
	CALL_REMOVE,
	CALL_LOAD_FUNCTION, /* `subject` is the slot; with the shared object, and any first state */
	CALL_UNLOAD_FUNCTION,
	CALL_DUMP_STATE, /* with a file, to be filled with a peer_key and a value for each state */
	CALL_FORGET_PEER,
	CALL_COUNTERS,
	CALL_ADD_RING, /* `subject` is the tracer; with the memory */
	CALL_REMOVE_RING,
	CALL_SERVE_DETOURS, /* with the alarm and the bell of their heap */
	CALL_KINDS,
};

#define CALL_FILES 3

union map_key {
	struct connection_key connection;
	struct flow_key flow;
	struct peer_key peer;
};

union map_value {
	struct directory_entry entry;
};

struct call {
	uint64_t number;
	uint32_t kind;
	uint32_t subject;
	uint64_t argument; /* a heap's or a ring's size, a put's flags, or a scope */
	struct function_traits traits;
	struct inheritance from;
	union map_key key;
	union map_value value;
};

struct reply {
	uint64_t number;
	int32_t error;
	union {
		union map_value value;
		struct counters counters;
		char text[1024]; /* of the error */
	};
};

struct call_files {
	int fds[CALL_FILES];
	uint32_t count;
};

/* Closes each that is not negative. */
void call_files_close(struct call_files *files);
#define AUTO_CALL_FILES __attribute__((cleanup(call_files_close)))

/* Neither waits. -EAGAIN: no call yet; -EPIPE: the end; -EMFILE: the call has lost its files. */
int call_send(int conduit, const struct call *call, const struct call_files *files);
int call_receive(int conduit, struct call *call, struct call_files *files);

#endif
