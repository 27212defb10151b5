/*
 * Messages between the ranks of a job, with MPI's rules of matching and none of the node's limits.
 * The node matches and moves them. When it has no room for one, or the heap has none, the receiver
 * refuses it, which settles the match, and fetches it later through a buffer that is set aside.
 *
 * Nothing here calls MPI, so MPI's own waits may call transport_progress(). Any thread may make
 * any call.
 */
#ifndef SPINET_MPI_TRANSPORT_TRANSPORT_H
#define SPINET_MPI_TRANSPORT_TRANSPORT_H

#include <sys/queue.h>

#include <spinet/spinet.h>

#define TRANSPORT_CONTEXTS 4096 /* numbered from 1 */
#define TRANSPORT_ANY	   (-1) /* as a rank or a tag */

/* A standard send of up to this many bytes waits for no receive. */
#define TRANSPORT_EAGER (UINT64_C(64) << 10)

struct transport_address {
	char host[64]; /* with the port */
	char endpoint[SPINET_MAX_NAME + 1];
};

/* Ranks are those of the job. */
struct envelope {
	uint32_t context;
	int rank;
	int tag;
};

/* Bytes in one piece; or, with a layout, `count` elements within `size` bytes of the heap. */
struct bytes {
	uint8_t *start;
	uint64_t size;
	uint64_t length; /* of the message that they make */
	struct spinet_committed_type *layout;
	uint64_t count;
};

enum route {
	ROUTE_IN_PLACE,
	ROUTE_STAGED,
	ROUTE_HELD, /* by this library, for want of room */
	ROUTES,
};

struct outcome {
	struct envelope envelope;
	uint64_t length;       /* the bytes that the receive has taken, or that a probe has found */
	const uint8_t *packed; /* where they are, unless they are in place */
	enum route route;
	bool is_truncated;
	bool is_cancelled;
};

/* The context of an operation on the endpoint begins with this. It is called with the lock held. */
struct listener {
	void (*hear)(struct listener *listener, const struct spinet_event *event);
};

struct outgoing;
struct incoming;
struct arrival;

/* ---- The job. These two return NULL, or why they have failed. ---- */

const char *transport_open(uint64_t heap_size, struct transport_address *own);
const char *transport_connect(const struct transport_address *addresses, int ranks, int own);
void transport_close(void);

/* Ranks on one host have the same number. */
int transport_host_of(int rank);

/* Says whether anything has happened. It does nothing while another thread is at it. */
bool transport_progress(void);

/* Says why, and ends the rank, upon which the launcher ends the job. */
_Noreturn void transport_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- Memory ---- */

/* NULL if the heap is full. */
void *heap_take(uint64_t size);
bool heap_has(const void *start, uint64_t size);

/* From malloc(), and never NULL. */
void *host_take(uint64_t size);

/* Takes back either kind, or NULL. */
void memory_give(void *memory);

/* NULL if the heap is full. */
struct spinet_committed_type *layout_commit(const struct spinet_datatype *type, int64_t origin);
void layout_release(struct spinet_committed_type *layout);

/* ---- Sending ---- */

enum send_flags {
	SEND_SYNCHRONOUS = 1,
	SEND_COPY = 2, /* the bytes are for memory_give(), and belong to the send from now on */
};

struct outgoing *outgoing_start(const struct envelope *to, const struct bytes *bytes,
				uint32_t flags);

/* Whether MPI may call it complete. */
bool outgoing_is_done(const struct outgoing *outgoing);

/* Before it is done, only for a copy. The message goes on. */
void outgoing_release(struct outgoing *outgoing);

/* ---- Receiving. With no `start`, the bytes are left packed for the caller to place. ---- */

struct incoming *incoming_start(const struct envelope *from, const struct bytes *bytes);
struct incoming *incoming_start_with(struct arrival *arrival, const struct bytes *bytes);
void incoming_cancel(struct incoming *incoming);

/* NULL until it is done. */
const struct outcome *incoming_outcome(const struct incoming *incoming);

/* Once it is done. */
void incoming_release(struct incoming *incoming);

/* Describes what a receive would take. With `taken`, no other receive or probe sees it again. */
bool transport_probe(const struct envelope *from, struct outcome *found, struct arrival **taken);

/* ---- For other operations on the endpoint, between these two ---- */

struct spinet_endpoint *transport_lock(void);
void transport_unlock(void);

spinet_peer transport_peer(int rank);

/* As heap_take() and memory_give(), with the lock held. */
void *heap_take_locked(uint64_t size);
void memory_give_locked(void *memory);

#endif
