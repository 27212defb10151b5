/*
 * Sends go to the node in their order for each receiver, as far as it has room. One that is refused
 * leaves the node and keeps its bytes, until its receiver asks for them.
 */
#include "mpi/transport/state.h"

/* Of the node's 3,839 and an endpoint's 1,024, with room left for asks, answers and accesses. */
#define NODE_SHARE     2048U
#define ENDPOINT_SHARE 512U

struct outgoing {
	struct listener listener;
	TAILQ_ENTRY(outgoing) link; /* in a backlog, or among the answers */
	struct bytes bytes;
	uint64_t tag;
	int rank;
	uint32_t flags;
	uint8_t *ring; /* for bytes that are not in the heap */
	uint64_t filled;
	bool is_refused;
	bool is_wanted; /* its receiver has asked; that may be heard before the refusal */
	bool is_answer;
	bool is_done;
	bool has_ended;
	bool is_released;
};

static struct outgoing_queue answers = TAILQ_HEAD_INITIALIZER(answers);
static uint32_t in_backlogs;
static uint32_t in_node;

static struct outgoing *by_serial[SERIALS];
static uint32_t free_serials[SERIALS];
static uint32_t free_serial_count;
static uint32_t serials_made;

static uint32_t take_serial(struct outgoing *outgoing)
{
	if (!free_serial_count && serials_made == SERIALS)
		transport_die("it has its limit of %u sends that no receive has taken", SERIALS);

	const uint32_t serial =
		free_serial_count ? free_serials[--free_serial_count] : serials_made++;

	by_serial[serial] = outgoing;
	return serial;
}

static void end(struct outgoing *outgoing)
{
	by_serial[serial_of(outgoing->tag)] = NULL;
	free_serials[free_serial_count++] = serial_of(outgoing->tag);
	if (outgoing->flags & SEND_COPY)
		memory_give_locked(outgoing->bytes.start);
	outgoing->has_ended = true;
	if (outgoing->is_released)
		free(outgoing);
	else
		publish(&outgoing->is_done);
}

static void answer_if_due(struct outgoing *outgoing)
{
	if (!outgoing->is_refused || !outgoing->is_wanted)
		return;
	outgoing->is_answer = true;
	outgoing->tag = (outgoing->tag & SERIAL_MASK) | ANSWER;
	TAILQ_INSERT_TAIL(&answers, outgoing, link);
}

void sends_answer(uint32_t serial, int rank)
{
	struct outgoing *outgoing = by_serial[serial];

	if (!outgoing || outgoing->rank != rank || outgoing->is_wanted)
		transport_die("rank %d has asked for a message that is not for it", rank);
	outgoing->is_wanted = true;
	answer_if_due(outgoing);
}

static enum ring_use ring_use_of(const struct outgoing *outgoing)
{
	return outgoing->is_answer ? RING_ANSWER : RING_SEND;
}

/* The first `gone` bytes have left the ring. */
static void fill_ring(struct outgoing *outgoing, uint64_t gone)
{
	const uint64_t goal = MIN(gone + RING_SIZE, outgoing->bytes.length);

	while (outgoing->filled < goal) {
		const uint64_t at = outgoing->filled % RING_SIZE;
		const uint64_t length = MIN(goal - outgoing->filled, RING_SIZE - at);

		memcpy(outgoing->ring + at, outgoing->bytes.start + outgoing->filled, length);
		outgoing->filled += length;
	}
}

/* The send's last event may have been read already, along with this one. */
static void advance(const struct outgoing *outgoing, spinet_operation operation)
{
	const int error = spinet_advance(transport.endpoint, operation, outgoing->filled);

	if (error != -ENOENT)
		require_operation(error);
}

static void hear(struct listener *listener, const struct spinet_event *event)
{
	struct outgoing *outgoing = (struct outgoing *)listener;
	struct partner *partner = &transport.partners[outgoing->rank];

	if (event->kind == SPINET_EVENT_PROGRESS && outgoing->filled < outgoing->bytes.length) {
		fill_ring(outgoing, event->value);
		advance(outgoing, event->operation);
	}
	if (event->kind != SPINET_EVENT_DELIVERED)
		return;
	if (outgoing->ring)
		ring_give(ring_use_of(outgoing), take_pointer(&outgoing->ring));
	if (!outgoing->is_answer) {
		in_node--;
		partner->sends--;
		partner->is_asked = false;
		partner->has_moved = true;
	}
	if (!outgoing->is_answer &&
	    (event->status == SPINET_TOO_LONG || event->status == SPINET_TOO_SHORT)) {
		outgoing->is_refused = true;
		return answer_if_due(outgoing);
	}
	require_success(event, outgoing->rank);
	end(outgoing);
}

/* False if it must wait for a ring, or for the endpoint's other sends. */
static bool post(struct outgoing *outgoing)
{
	const struct bytes *bytes = &outgoing->bytes;
	const spinet_peer peer = transport_peer(outgoing->rank);
	SPINET_OPTIONS(spinet_send_options, options, .tag = outgoing->tag, .context = outgoing);
	spinet_operation operation;

	if (bytes->length && !heap_has(bytes->start, bytes->size)) {
		outgoing->ring = ring_take(ring_use_of(outgoing));
		if (!outgoing->ring)
			return false;
		outgoing->filled = 0;
		fill_ring(outgoing, 0);
		options.ring = bytes->length > RING_SIZE ? RING_SIZE : 0;
	}
	if (bytes->layout)
		operation = spinet_send_typed(transport.endpoint, peer, bytes->start, bytes->size,
					      bytes->count, bytes->layout, &options);
	else
		operation = spinet_send(transport.endpoint, peer,
					outgoing->ring ? outgoing->ring : bytes->start,
					bytes->length, &options);
	if (operation == -EAGAIN) {
		if (outgoing->ring)
			ring_give(ring_use_of(outgoing), take_pointer(&outgoing->ring));
		return false;
	}
	require_operation(operation);
	if (options.ring)
		advance(outgoing, operation);
	return true;
}

/* One slow receiver may have half of what the rank may. */
static bool has_room_for(const struct partner *partner)
{
	const uint32_t most = MAX(2, MIN(ENDPOINT_SHARE, NODE_SHARE / transport.neighbours));

	return in_node < most && partner->sends < most / 2;
}

static void post_backlog(struct partner *partner)
{
	struct outgoing *outgoing;

	while ((outgoing = TAILQ_FIRST(&partner->backlog)) && has_room_for(partner) &&
	       post(outgoing)) {
		TAILQ_REMOVE(&partner->backlog, outgoing, link);
		in_backlogs--;
		in_node++;
		partner->sends++;
		/* Not before: a sender that is ahead of the node must be held back. */
		if (outgoing->flags == SEND_COPY)
			publish(&outgoing->is_done);
	}
}

void sends_continue(bool looks)
{
	struct outgoing *answer;

	while ((answer = TAILQ_FIRST(&answers)) && post(answer))
		TAILQ_REMOVE(&answers, answer, link);
	for (int rank = 0; in_backlogs && rank < transport.ranks; rank++)
		post_backlog(&transport.partners[rank]);

	/* A receiver may be waiting for the very message that has found no room. */
	for (int rank = 0; looks && in_backlogs && rank < transport.ranks; rank++) {
		struct partner *partner = &transport.partners[rank];

		if (partner->sends && !partner->has_moved && !partner->is_asked)
			partner->is_asked = ask(rank, ASK_CLAIM);
		partner->has_moved = false;
	}
}

struct outgoing *outgoing_start(const struct envelope *to, const struct bytes *bytes,
				uint32_t flags)
{
	struct outgoing *outgoing = host_take(sizeof(*outgoing));
	struct partner *partner = &transport.partners[to->rank];

	*outgoing = (struct outgoing){
		.listener = { hear },
		.bytes = *bytes,
		.tag = tag_of(to) | (flags & SEND_SYNCHRONOUS ? SYNCHRONOUS_BIT : 0),
		.rank = to->rank,
		.flags = flags,
	};
	transport_lock();
	outgoing->tag |= (uint64_t)take_serial(outgoing) << TAG_BITS;
	TAILQ_INSERT_TAIL(&partner->backlog, outgoing, link);
	in_backlogs++;
	post_backlog(partner);

	const bool must_wait = !TAILQ_EMPTY(&partner->backlog);

	transport_unlock();

	/* A program need never wait for its sends, and only their events make room. */
	if (must_wait)
		transport_progress();
	return outgoing;
}

bool outgoing_is_done(const struct outgoing *outgoing)
{
	return is_set(&outgoing->is_done);
}

void outgoing_release(struct outgoing *outgoing)
{
	transport_lock();
	outgoing->is_released = true;
	if (outgoing->has_ended)
		free(outgoing);
	transport_unlock();
}
