/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the runtime knows about a function: the loader reads it from the function's declarations. */
#ifndef SPINET_INTERNAL_TRAITS_H
#define SPINET_INTERNAL_TRAITS_H

#include <stdint.h>

enum handler_kind {
	HANDLER_HEADER,
	HANDLER_PAYLOAD,
	HANDLER_COMPLETION,
	HANDLER_KINDS,
};

enum state_scope {
	STATE_MESSAGE,
	STATE_CONNECTION,
	STATE_ATTACHMENT,
	STATE_SCOPES,
};

struct function_traits {
	uint32_t state_size[STATE_SCOPES]; /* 0 where none is declared */
	uint16_t unit;			   /* 1 if none is declared */
	uint8_t handlers;		   /* a bit for each enum handler_kind that it has */
	uint8_t access;			   /* an enum spin_access */
	uint8_t sends[4];		   /* by enum handler_kind */
	uint8_t events[4];
	uint8_t in_order;
	uint8_t on_flow; /* set by the attachment, not by the function */
	uint8_t emits;
	uint8_t emits_per_byte;
	uint16_t emits_extra;
	uint16_t parameters_size; /* of its SPIN_CALL_PARAMETERS */
	uint32_t budget_ns;	  /* for one packet, or 0; the attachment's too */
};

/*
 * The key of connection state. A connection is known by its handle alone, which is never used
 * twice; a flow's peer by host and port.
 */
struct peer_key {
	uint8_t host[16];
	uint32_t connection;
	uint16_t port;
	uint16_t zero;
};

/* Message state is an array with an element for each of a node's incoming messages. */
#define NODE_MESSAGES 4096

/* The most peers that an attachment keeps state for. A flow forgets the least recently seen. */
#define STATE_CONNECTIONS 32768
#define STATE_FLOW_PEERS  4096

#endif
