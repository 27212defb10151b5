/*
 * Receives and probes. The node matches, as long as it has room. Beyond that, the newest receives
 * wait here in a backlog, and the oldest messages are claimed and wait here too. Order holds
 * because a claimed message has met every receive in the node, and is older than its sender's
 * others there.
 */
#include "mpi/transport/incoming.h"

/* Of the node's 16,127 receives and 4,094 messages, and an endpoint's 10,240 and 1,024. */
#define NODE_RECEIVE_SHARE     8192U
#define ENDPOINT_RECEIVE_SHARE 4096U
#define NODE_MESSAGE_SHARE     2048U
#define ENDPOINT_MESSAGE_SHARE 512U

/* A message of one packet can wait in the node, so its receive goes with the next command. */
#define SHORT_RECEIVE 1024

/* From here on, copying a message out takes longer than the events that let it begin early. */
#define LONG_RECEIVE (UINT64_C(256) << 10)

/* Of an endpoint's 128. The rings of a full heap must always get theirs. */
#define MOST_STREAMS 32

static TAILQ_HEAD(, incoming) backlog = TAILQ_HEAD_INITIALIZER(backlog);
static struct arrival_queue unmatched = TAILQ_HEAD_INITIALIZER(unmatched);
static uint32_t in_node;
static uint32_t streams;
static bool is_claiming; /* until no message waits in the node */

static bool matches(const struct envelope *from, const struct envelope *message)
{
	return from->context == message->context &&
	       (from->rank == TRANSPORT_ANY || from->rank == message->rank) &&
	       (from->tag == TRANSPORT_ANY || from->tag == message->tag);
}

static struct spinet_receive_options options_for(const struct envelope *from)
{
	SPINET_OPTIONS(spinet_receive_options, options, .tag = tag_of(from),
		       .ignore = SERIAL_MASK | SYNCHRONOUS_BIT |
				 (from->tag == TRANSPORT_ANY ? TAG_MASK : 0),
		       .from = transport_peer(from->rank));

	return options;
}

static struct arrival *find_unmatched(const struct envelope *from)
{
	struct arrival *arrival = TAILQ_FIRST(&unmatched);

	while (arrival && !matches(from, &arrival->envelope))
		arrival = TAILQ_NEXT(arrival, link);
	return arrival;
}

void incoming_finish(struct incoming *incoming, const struct envelope *envelope, uint64_t length,
		     const uint8_t *packed, enum route route)
{
	incoming->outcome = (struct outcome){ .envelope = *envelope,
					      .length = MIN(length, incoming->bytes.length),
					      .packed = packed,
					      .route = route,
					      .is_truncated = length > incoming->bytes.length };
	publish(&incoming->is_done);
}

static void finish_cancelled(struct incoming *incoming)
{
	incoming->outcome.is_cancelled = true;
	publish(&incoming->is_done);
}

/* ---- In the node ---- */

static void place_early(struct incoming *incoming, uint64_t arrived)
{
	memcpy(incoming->bytes.start + incoming->placed, incoming->stage + incoming->placed,
	       arrived - incoming->placed);
	incoming->placed = arrived;
}

static void hear(struct listener *listener, const struct spinet_event *event)
{
	struct incoming *incoming = (struct incoming *)listener;

	if (event->kind == SPINET_EVENT_PROGRESS)
		return place_early(incoming, event->value);
	in_node--;
	streams -= incoming->is_stream;
	incoming->operation = 0;
	if (event->status == SPINET_CANCELLED)
		return finish_cancelled(incoming);
	if (event->status == SPINET_TOO_LONG) {
		memory_give_locked(take_pointer(&incoming->stage));
		return arrival_deliver(arrival_make(event), incoming);
	}
	require_success(event, incoming->from.rank);

	const struct envelope envelope = envelope_of(event);

	if (incoming->placed)
		place_early(incoming, event->length);
	incoming_finish(incoming, &envelope, event->length,
			incoming->placed ? NULL : incoming->stage,
			incoming->stage ? ROUTE_STAGED : ROUTE_IN_PLACE);
}

/* Negative if the bytes must be staged. */
static spinet_operation post_in_place(const struct bytes *bytes,
				      const struct spinet_receive_options *options)
{
	if (bytes->layout)
		return spinet_receive_typed(transport.endpoint, bytes->start, bytes->size,
					    bytes->count, bytes->layout, options);
	if (bytes->length && !heap_has(bytes->start, bytes->length))
		return -EFAULT;
	return spinet_receive(transport.endpoint, bytes->start, bytes->length, options);
}

/*
 * A stream tells how much has come, so that a rank that waits can copy meanwhile. Its ring is never
 * used beyond the stage. Not positive if it must be posted otherwise, as when the heap ends within
 * the ring.
 */
static spinet_operation post_as_stream(struct incoming *incoming,
				       struct spinet_receive_options options)
{
	const uint64_t length = incoming->bytes.length;

	if (!incoming->stage || !incoming->bytes.start || incoming->bytes.layout ||
	    length < LONG_RECEIVE || streams == MOST_STREAMS)
		return 0;
	options.stream = true;
	options.truncate = false;
	options.longest = length;

	const uint64_t ring = UINT64_C(2) << (63 - __builtin_clzll(length - 1));
	const spinet_operation operation =
		spinet_receive(transport.endpoint, incoming->stage, ring, &options);

	incoming->is_stream = operation > 0;
	streams += incoming->is_stream;
	return operation;
}

/* A count is only a bound, so a small stage may do. A message that it cannot hold is refused. */
static spinet_operation post_staged(struct incoming *incoming,
				    struct spinet_receive_options *options)
{
	uint64_t size = incoming->bytes.length;

	incoming->stage = heap_take_locked(size);
	options->truncate = incoming->stage != NULL;
	options->more = size <= SHORT_RECEIVE;

	const spinet_operation stream = post_as_stream(incoming, *options);

	if (stream > 0)
		return stream;
	if (!incoming->stage && size > TRANSPORT_EAGER) {
		size = TRANSPORT_EAGER;
		incoming->stage = heap_take_locked(size);
	}
	return spinet_receive(transport.endpoint, incoming->stage, incoming->stage ? size : 0,
			      options);
}

static void post_backlog(void)
{
	const uint32_t most =
		MIN(ENDPOINT_RECEIVE_SHARE, NODE_RECEIVE_SHARE / transport.neighbours);
	struct incoming *incoming;

	while (in_node < most && (incoming = TAILQ_FIRST(&backlog))) {
		struct spinet_receive_options options = options_for(&incoming->from);

		TAILQ_REMOVE(&backlog, incoming, link);
		incoming->is_in_backlog = false;
		options.context = incoming;
		options.truncate = true;
		incoming->operation = post_in_place(&incoming->bytes, &options);
		if (incoming->operation < 0)
			incoming->operation = require_operation(post_staged(incoming, &options));
		in_node++;
	}
}

/* ---- Beyond the node's room ---- */

static bool probe_node(const struct spinet_receive_options *options, struct spinet_event *found)
{
	int result;

	do
		result = spinet_probe(transport.endpoint, options, found, 0);
	while (result == -EINTR);
	return require_operation(result) > 0;
}

static bool probe_oldest(spinet_peer from, struct spinet_event *found)
{
	SPINET_OPTIONS(spinet_receive_options, options, .ignore = SPINET_ANY_TAG, .from = from);

	return probe_node(&options, found);
}

/* Says whether no message of that peer is left in the node. */
static bool claim_all(spinet_peer from)
{
	struct spinet_event found;

	while (!arrivals_are_busy()) {
		if (!probe_oldest(from, &found))
			return true;

		struct arrival *arrival = arrival_claim(&found, TRANSPORT_EAGER);
		struct incoming *incoming = TAILQ_FIRST(&backlog);

		while (incoming && !matches(&incoming->from, &arrival->envelope))
			incoming = TAILQ_NEXT(incoming, link);
		if (incoming) {
			TAILQ_REMOVE(&backlog, incoming, link);
			incoming->is_in_backlog = false;
			arrival_deliver(arrival, incoming);
		} else {
			TAILQ_INSERT_TAIL(&unmatched, arrival, link);
		}
	}
	return false;
}

/* Past its limit, the node lets no later message of a sender pass one that waits. */
static bool is_crowded(void)
{
	struct spinet_event found;

	return probe_oldest(SPINET_ANY_PEER, &found) &&
	       found.value >=
		       MIN(ENDPOINT_MESSAGE_SHARE, NODE_MESSAGE_SHARE / transport.neighbours);
}

void receives_continue(bool looks)
{
	post_backlog();
	arrivals_continue();
	if (looks && !is_claiming)
		is_claiming = !TAILQ_EMPTY(&backlog) || is_crowded();
	if (is_claiming)
		is_claiming = !claim_all(SPINET_ANY_PEER);
	for (int rank = 0; transport.askers && rank < transport.ranks; rank++) {
		struct partner *partner = &transport.partners[rank];

		if (partner->has_asked && claim_all(partner->peer)) {
			partner->has_asked = false;
			transport.askers--;
		}
	}
}

/* ---- Calls ---- */

static struct incoming *incoming_make(const struct envelope *from, const struct bytes *bytes)
{
	struct incoming *incoming = host_take(sizeof(*incoming));

	*incoming = (struct incoming){ .listener = { hear }, .from = *from, .bytes = *bytes };
	return incoming;
}

struct incoming *incoming_start(const struct envelope *from, const struct bytes *bytes)
{
	struct incoming *incoming = incoming_make(from, bytes);

	transport_lock();

	struct arrival *arrival = find_unmatched(from);

	if (arrival) {
		TAILQ_REMOVE(&unmatched, arrival, link);
		arrival_deliver(arrival, incoming);
	} else {
		TAILQ_INSERT_TAIL(&backlog, incoming, link);
		incoming->is_in_backlog = true;
		post_backlog();
	}
	transport_unlock();
	return incoming;
}

struct incoming *incoming_start_with(struct arrival *arrival, const struct bytes *bytes)
{
	struct incoming *incoming = incoming_make(&arrival->envelope, bytes);

	transport_lock();
	arrival_deliver(arrival, incoming);
	transport_unlock();
	return incoming;
}

void incoming_cancel(struct incoming *incoming)
{
	transport_lock();
	if (incoming->is_in_backlog) {
		TAILQ_REMOVE(&backlog, incoming, link);
		incoming->is_in_backlog = false;
		finish_cancelled(incoming);
	} else if (incoming->operation) {
		require_operation(spinet_withdraw(transport.endpoint, incoming->operation));
	}
	transport_unlock();
}

const struct outcome *incoming_outcome(const struct incoming *incoming)
{
	return is_set(&incoming->is_done) ? &incoming->outcome : NULL;
}

void incoming_release(struct incoming *incoming)
{
	if (incoming->stage)
		memory_give(incoming->stage);
	free(incoming);
}

static bool probe(const struct envelope *from, struct outcome *found, struct arrival **taken)
{
	const struct spinet_receive_options options = options_for(from);
	struct spinet_event event;

	/* A message in the node may belong to a receive of the backlog. */
	if (!TAILQ_EMPTY(&backlog))
		claim_all(SPINET_ANY_PEER);

	struct arrival *arrival = find_unmatched(from);

	if (arrival) {
		*found = (struct outcome){ .envelope = arrival->envelope,
					   .length = arrival->length };
		if (taken) {
			TAILQ_REMOVE(&unmatched, arrival, link);
			*taken = arrival;
		}
		return true;
	}
	if (!TAILQ_EMPTY(&backlog) || (taken && arrivals_are_busy()) ||
	    !probe_node(&options, &event))
		return false;
	*found = (struct outcome){ .envelope = envelope_of(&event), .length = event.length };
	if (taken)
		*taken = arrival_claim(&event, SPINET_MAX_MESSAGE);
	return true;
}

bool transport_probe(const struct envelope *from, struct outcome *found, struct arrival **taken)
{
	transport_lock();

	const bool is_there = probe(from, found, taken);

	transport_unlock();
	return is_there;
}
