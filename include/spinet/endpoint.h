/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Endpoints: sending and receiving. They need no privilege. One thread at a time may use an
 * endpoint. A send or a receive is an operation: it goes on with no further call, and ends in one
 * event, DELIVERED or RECEIVED, whether it succeeded or not.
 */
#ifndef SPINET_ENDPOINT_H
#define SPINET_ENDPOINT_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_MAX_NAME	       31		/* bytes in the name of an endpoint */
#define SPINET_MAX_MESSAGE     (1ULL << 40)	/* bytes */
#define SPINET_MAX_HEAP	       (64ULL << 30)	/* bytes */
#define SPINET_MAX_SENDS       1024		/* unfinished, on one endpoint */
#define SPINET_MAX_RECEIVES    10240		/* unfinished, on one endpoint */
#define SPINET_MAX_STREAMS     128		/* among those sends and receives */
#define SPINET_MAX_HEADER_DATA 1024		/* bytes */
#define SPINET_MAX_BROADCAST   512		/* peers */
#define SPINET_MIN_RING	       (64ULL << 10)	/* bytes in the buffer of a stream */
#define SPINET_REGIONS	       64		/* numbered from 0 */
#define SPINET_COUNTERS	       256		/* numbered from 1; 0 means none */
#define SPINET_ANY_PEER	       ((spinet_peer)0) /* never the handle of a connection */
#define SPINET_UNKNOWN_LENGTH  UINT64_MAX	/* of a message that a function is still emitting */
#define SPINET_ANY_TAG	       UINT64_MAX	/* as the bits of a tag to ignore */

struct spinet_endpoint;
struct spinet_event;

/* The handle of a connection. */
typedef uint32_t spinet_peer;

/* The handle of a send or a receive: positive, until its last event has been read. */
typedef int64_t spinet_operation;

/* ---- Endpoints and their memory ---- */

struct spinet_endpoint_options {
	size_t size;
	const char *name; /* letters, digits, '.', '_' and '-'; default: one that the node makes */
	uint64_t heap_size; /* default: 16 MiB */
	const char *job;    /* whose reservation it uses; default: $SPINET_JOB. "" is none. */
};

/*
 * Opens an endpoint on the node of the calling thread's network namespace. Messages that were sent
 * to its name earlier are waiting for it. -EADDRINUSE: another application, or another
 * job, has that name.
 */
int spinet_endpoint_open(const struct spinet_endpoint_options *options,
			 struct spinet_endpoint **endpoint);

/* Closes its groups, aborts its unfinished operations and frees its heap. */
void spinet_endpoint_close(struct spinet_endpoint *endpoint);

/* The name that it was given, or that the node made. */
const char *spinet_endpoint_name(const struct spinet_endpoint *endpoint);

/* Memory in the heap, aligned to 64 bytes. Every buffer given to the calls below must be there. */
void *spinet_alloc(struct spinet_endpoint *endpoint, uint64_t size);
void spinet_free(struct spinet_endpoint *endpoint, void *memory);

enum spinet_rights {
	SPINET_READ = 1, /* by this endpoint's handlers */
	SPINET_WRITE = 2,
	SPINET_REMOTE_READ = 4, /* by a peer: see remote.h */
	SPINET_REMOTE_WRITE = 8,
};

/* Lets handlers and peers reach memory by number: for one peer's messages, or SPINET_ANY_PEER's. */
int spinet_region_open(struct spinet_endpoint *endpoint, uint32_t region, void *memory,
		       uint64_t size, uint32_t rights, spinet_peer peer);

/* From now on `counter`, or none if 0, gains 1 for each put or atomic of a peer that succeeds. */
int spinet_region_count(struct spinet_endpoint *endpoint, uint32_t region, uint32_t counter);

/* Later accesses fail. A put or get that has begun goes on to its end. */
int spinet_region_close(struct spinet_endpoint *endpoint, uint32_t region);

struct spinet_bind_options {
	size_t size;
	const char *const *parameters; /* "KEY=VALUE"; the list ends with NULL */
};

/*
 * Runs a function of the node's library on every message that comes to the endpoint from now on,
 * until the endpoint closes. It has parameters and state of its own, and reaches the endpoint's
 * regions, counters and events. It replaces the one that was bound before, which stays after a
 * failure. -ENOENT: no such function. -EEXIST: an administrator's attachment takes that traffic.
 */
int spinet_bind(struct spinet_endpoint *endpoint, const char *function,
		const struct spinet_bind_options *options);

/* Messages under way keep the function. It is no error if none is bound. */
int spinet_unbind(struct spinet_endpoint *endpoint);

/* ---- Connections ---- */

/*
 * Connects to "HOST[:PORT][/ENDPOINT]"; the endpoint is "default" if absent, and an IPv6 address
 * with a port goes in brackets. The peer's application need not have started. A host that does not
 * answer is -ETIMEDOUT after 4 seconds.
 */
int spinet_connect(struct spinet_endpoint *endpoint, const char *address, spinet_peer *peer);

/*
 * Connects to many at once. Returns how many failed: those have SPINET_ANY_PEER in `peers` and the
 * reason in `statuses`. A name that is malformed or unknown fails the whole call instead.
 */
int spinet_connect_all(struct spinet_endpoint *endpoint, const char *const *addresses, size_t count,
		       spinet_peer *peers, uint32_t *statuses);

/* Writes "ADDRESS/ENDPOINT" for a peer, such as the source of a message. */
int spinet_peer_name(struct spinet_endpoint *endpoint, spinet_peer peer, char *name, size_t size);

/* ---- Operations. -EAGAIN: too many are unfinished; read events, and try again. ---- */

struct spinet_send_options {
	size_t size;
	uint64_t tag;
	void *context; /* comes back in its events */
	/*
	 * Makes it a stream: `data` is a ring of this many bytes, a power of two, with byte N of
	 * the message at N % ring. Nothing is sent until spinet_advance() says that it is there.
	 */
	uint64_t ring;
	/* One of the receiver's library that sees it first, and cannot reach the application. */
	const char *function;
	/* For its first header handler. Up to 32 bytes are copied; more must be in the heap. */
	const void *header_data;
	uint32_t header_data_length;
	/*
	 * Makes it a triggered operation: the node starts it, with no call, once this counter is at
	 * least `threshold`. Those of one counter start by rising threshold, and then as posted.
	 */
	uint32_t trigger;
	uint64_t threshold;
	/*
	 * A library function, such as "pack", whose payload handler makes each segment from
	 * SPIN_SEND, the `source_size` bytes at `data`, and SPIN_ARGUMENT. It runs again for a
	 * repeat.
	 */
	const char *filler;
	uint64_t source_size;
	const void *argument; /* in the heap */
	uint64_t argument_length;
	uint32_t counter; /* gains 1 when it is delivered */
	/* Saves a system call: it may wait for a poll, a wait, or the next call without this. */
	bool more;
	uint8_t padding[3];
};

/*
 * Starts a message of `length` bytes to a peer. Events: SENT when the buffer is free, then
 * DELIVERED. A stream has PROGRESS events too.
 */
spinet_operation spinet_send(struct spinet_endpoint *endpoint, spinet_peer peer, const void *data,
			     uint64_t length, const struct spinet_send_options *options);

/*
 * Sends to many, down a tree of their nodes. The peers have one port and one endpoint name, and
 * the options no function or header data. `statuses`, if not NULL, has room for `count`, and gets
 * each peer's outcome before DELIVERED is read; that event's status is SPINET_MISSED if any failed.
 * The counter gains its 1 as that event is read. The hosts below a dead forwarder are sent the
 * message directly, as this endpoint's events are read; none gets it twice.
 */
spinet_operation spinet_broadcast(struct spinet_endpoint *endpoint, const spinet_peer *peers,
				  size_t count, const void *data, uint64_t length,
				  const struct spinet_send_options *options, uint32_t *statuses);

struct spinet_receive_options {
	size_t size;
	uint64_t tag;
	uint64_t ignore; /* the bits of the tag that need not match */
	void *context;
	spinet_peer from;  /* default: any. A broadcast comes from the parent in its tree. */
	uint32_t counter;  /* gains 1 when it has a whole message */
	uint64_t shortest; /* a shorter message fails, and so does a longer one than */
	uint64_t longest;  /* this, by default the buffer's size */
	/* Handles the message: one of the library, or an attachment that is for receives. */
	const char *function;
	const void *argument; /* in the heap: that function's SPIN_ARGUMENT */
	uint64_t argument_length;
	/*
	 * The buffer, whose size is a power of two, is a ring for a message of any length: byte N
	 * is at N % size. The sender is held back until spinet_advance() frees room.
	 */
	bool stream;
	bool discard;  /* take a message of any length and keep none of it; needs no buffer */
	bool truncate; /* a longer message succeeds, and its bytes beyond `longest` are dropped */
	/*
	 * It stays posted until it is cancelled, and each message has an ARRIVED event. Senders are
	 * held back while 512 of those are unread. Every message goes to the start of the buffer,
	 */
	bool persistent;
	/*
	 * or with this to the next multiple of 16 bytes after the one before. Then it needs
	 * `longest`, and ends when there is less room than that.
	 */
	bool append;
	bool quiet; /* a persistent receive has no event for a message that succeeds */
	bool more;  /* as for a send */
	uint8_t padding[1];
};

/*
 * Takes the oldest waiting message that matches, or else the next to arrive. Events: RECEIVED; a
 * stream has PROGRESS events before it, the first as soon as it has matched.
 */
spinet_operation spinet_receive(struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
				const struct spinet_receive_options *options);

/*
 * Says which message a receive with the `tag`, `ignore` and `from` of these options would take, and
 * leaves it waiting. Returns 1 with its `tag`, `length` and `peer` in *found, or 0 if none has come
 * by the timeout. -ECONNRESET: the connection of `from` has closed. Or fails as spinet_wait().
 * The `value` in *found is the number of all the messages that wait for the endpoint.
 */
int spinet_probe(struct spinet_endpoint *endpoint, const struct spinet_receive_options *options,
		 struct spinet_event *found, int64_t timeout_ns);

/* For a stream: the message's first `bytes` are in the ring (send), or out of it (receive). */
int spinet_advance(struct spinet_endpoint *endpoint, spinet_operation operation, uint64_t bytes);

/*
 * Asks for an early end. The operation's last event says whether it came in time. A persistent
 * receive first finishes the messages that it has taken.
 */
int spinet_cancel(struct spinet_endpoint *endpoint, spinet_operation operation);

/* Cancels a receive only if no message has matched it yet, and so never loses one. */
int spinet_withdraw(struct spinet_endpoint *endpoint, spinet_operation receive);

/* ---- Events and counters ---- */

enum spinet_event_kind {
	SPINET_EVENT_SENT = 1,	    /* the buffer is free; a failed send may go straight to */
	SPINET_EVENT_DELIVERED = 2, /* every receiver has completed it, or `status` says why not */
	SPINET_EVENT_RECEIVED = 3,  /* all that the message wrote is visible */
	SPINET_EVENT_PROGRESS = 4,  /* a stream's first `value` bytes have left, or have arrived */
	SPINET_EVENT_HANDLER = 5,   /* spin_post_event()'s `tag` and `value` */
	SPINET_EVENT_ARRIVED = 6,   /* as RECEIVED, for one message of a persistent receive */
	SPINET_EVENT_COUNTED = 7,   /* the end of a change of a counter */
	SPINET_EVENT_COLLECTED = 8, /* the end of a collective: see group.h */
};

/*
 * Programs keep arrays of these, so the size never changes. A later release brings a new kind only
 * to a program that has asked for it, by a call or an option that is as new.
 */
struct spinet_event {
	uint32_t kind;	 /* an enum spinet_event_kind */
	uint32_t status; /* an enum spinet_status */
	spinet_operation operation;
	void *context;
	uint64_t tag;
	uint64_t length; /* of the whole message; before its end, maybe SPINET_UNKNOWN_LENGTH */
	/*
	 * RECEIVED, ARRIVED: the bytes that were dropped or cut off. DELIVERED: an atomic's old
	 * value, or the first cause of SPINET_MISSED. COLLECTED: the rank at fault.
	 */
	uint64_t value;
	spinet_peer peer;
	/* DELIVERED with a failure: where. The peer is 1, its forwards 2, and so on. */
	uint32_t stage;
	/* ARRIVED: of the message in the buffer. DELIVERED: the branch of `stage`. */
	uint64_t offset;
};

/*
 * Reads up to `most` events and returns their number, which may be 0. It makes no system call, but
 * for one after each second or two with no event, to see that the node is still there.
 */
int spinet_poll(struct spinet_endpoint *endpoint, struct spinet_event *events, size_t most);

/*
 * The same, but sleeps for the first. Returns 0 at the timeout, -EINTR if a signal handler ran, and
 * -ENOTCONN once the node is gone and every event has been read.
 */
int spinet_wait(struct spinet_endpoint *endpoint, struct spinet_event *events, size_t most,
		int64_t timeout_ns);

/*
 * A descriptor for poll() or epoll. After spinet_wait() with a timeout of 0 has returned 0, it
 * becomes readable with the next event or change of a counter, or when the node goes. The endpoint
 * owns it.
 */
int spinet_event_fd(const struct spinet_endpoint *endpoint);

/* A counter's value. Makes no system call. */
uint64_t spinet_counter(const struct spinet_endpoint *endpoint, uint32_t counter);

/*
 * Each changes a counter, and starts what that triggers. Of the options, `context`, `trigger`,
 * `threshold` and `more` apply. It counts as a send, and its event is COUNTED.
 */
spinet_operation spinet_counter_add(struct spinet_endpoint *endpoint, uint32_t counter,
				    uint64_t amount, const struct spinet_send_options *options);
spinet_operation spinet_counter_set(struct spinet_endpoint *endpoint, uint32_t counter,
				    uint64_t value, const struct spinet_send_options *options);

/* Sleeps until a counter is at least `threshold`. -ETIMEDOUT, or as spinet_wait(). */
int spinet_counter_wait(struct spinet_endpoint *endpoint, uint32_t counter, uint64_t threshold,
			int64_t timeout_ns);

#ifdef __cplusplus
}
#endif

#endif
