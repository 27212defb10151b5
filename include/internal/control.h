/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The packets that node services exchange. docs/wire.md tells how they are used. */
#ifndef SPINET_INTERNAL_CONTROL_H
#define SPINET_INTERNAL_CONTROL_H

#include <internal/wire.h>

enum control_kind {
	WIRE_HELLO = WIRE_CONTROL,
	WIRE_RETRY = 17, /* say hello again, with this cookie */
	WIRE_ACCEPT = 18,
	WIRE_CLOSE = 19, /* also refuses a hello */
	WIRE_RESET = 20, /* the first 16 bytes of a packet whose connection is unknown, sent back */
	WIRE_PING = 21,	 /* draws a pong; from a new address, a retry first */
	WIRE_PONG = 22,
};

enum control_flag {
	/* A short hello that follows a long one, and the retry that it draws. */
	CONTROL_ESCORT = 1,
	/* The sender runs generic XDP, which a veth would hand a batch of packets as one. */
	CONTROL_UNBATCHED = 2,
};

/* Whose an endpoint is. Zeros, which also mean root, until it has had an application. */
struct wire_owner {
	uint32_t user;
	uint32_t job; /* a hash of its name, or 0 */
};

/*
 * Each side chooses the handle and the key that packets to it must carry. Zeros may follow, to
 * show that the path carries `largest_segment`.
 */
struct wire_control {
	uint8_t version;
	uint8_t kind;
	uint16_t largest_segment;
	uint32_t connection; /* the addressee's, as in every packet; 0 in a hello */
	uint64_t key;
	uint32_t own_connection;
	uint16_t status; /* why it closes */
	uint16_t flags;
	uint64_t own_key;
	uint64_t born; /* the sender's wall clock in ns: tells a late hello from a new one */
	uint64_t cookie;
	char endpoint[32];
	char own_endpoint[32];
	struct wire_owner owner; /* of the sender's */
	uint8_t proof[16];	 /* of the cluster secret, in a hello and an accept */
};

#endif
