/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How a message ends. Applications, handlers and the wire share these numbers. */
#ifndef SPINET_STATUS_H
#define SPINET_STATUS_H

enum spinet_status {
	SPINET_OK = 0,
	SPINET_REFUSED = 1,	    /* the receiver's header handler dropped it */
	SPINET_TOO_LONG = 2,	    /* longer than the receive that it matched */
	SPINET_TOO_SHORT = 3,	    /* shorter than that receive demands */
	SPINET_NO_RECEIVE = 4,	    /* the handler found no receive, and chose not to wait */
	SPINET_VIOLATION = 5,	    /* an access outside a region, its rights or a declaration */
	SPINET_HANDLER_FAILED = 6,  /* a handler returned an error */
	SPINET_CANCELLED = 7,	    /* by this side */
	SPINET_ABORTED = 8,	    /* the other side cancelled it, or its application ended */
	SPINET_PEER_SILENT = 9,	    /* the host does not answer */
	SPINET_PEER_CLOSED = 10,    /* the peer ended the connection, or no longer knows it */
	SPINET_NO_ENDPOINT = 11,    /* the host cannot have an endpoint of that name */
	SPINET_NO_ROUTE = 12,	    /* no loaded interface leads to the host */
	SPINET_NO_FUNCTION = 13,    /* the function or attachment that it names is not there */
	SPINET_NO_ENTRY = 14,	    /* the attachment's directory entry is empty */
	SPINET_NO_RESOURCES = 15,   /* one of a node's tables is full */
	SPINET_LOOP = 16,	    /* it was forwarded more often than a path can be long */
	SPINET_MISSED = 17,	    /* the first host has it, but not every host after it */
	SPINET_UNLOADED = 18,	    /* a node was unloaded */
	SPINET_INVALID = 19,	    /* the request made no sense to the runtime */
	SPINET_STALLED = 20,	    /* the host answers, but the path carries no full segment */
	SPINET_WRONG_SECRET = 21,   /* the two nodes do not have the same cluster secret */
	SPINET_NO_CONNECTIONS = 22, /* a node, or a user on it, has its limit of connections */
	SPINET_OTHER_ADDRESS = 23,  /* the endpoints are connected by another address of the host */
	SPINET_NO_REGION = 24,	    /* the peer has no such region open to this connection */
	SPINET_NO_RIGHT = 25,	    /* the region does not allow that access */
	SPINET_OUT_OF_BOUNDS = 26,  /* the access does not lie within the region */
	SPINET_MISALIGNED = 27,	    /* its address is no multiple of its element's size */
	SPINET_OVER_BUDGET = 28,    /* the receiver's function kept taking longer than it may */
	SPINET_BAD_PARAMETER = 29,  /* the function cannot work with its parameters or operation */
	SPINET_BAD_LENGTH = 30,	    /* nor with a message of that length */
	SPINET_BAD_DATA = 31,	    /* nor with those bytes */
	SPINET_NOT_GRANTED = 32,    /* the node has not granted that to the sender's host */
	SPINET_NO_ORIGIN = 33,	    /* a stage replies, but the message does not say who began it */
	SPINET_DISAGREED = 34, /* a group's members called a collective with different arguments */
	SPINET_REPEATED = 35,  /* the function has had that very message before */
	SPINET_OTHER_OWNER = 36, /* the endpoint is another job's or user's */
};

#endif
