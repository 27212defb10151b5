/* Claiming a message that waits in the node, and fetching one that has been refused. */
#include "mpi/transport/incoming.h"

#define MOST_CLAIMS 128

static struct arrival_queue fetches = TAILQ_HEAD_INITIALIZER(fetches); /* that lack a ring */
static struct arrival_queue unasked = TAILQ_HEAD_INITIALIZER(unasked); /* that have one */
static uint32_t claims;

struct envelope envelope_of(const struct spinet_event *event)
{
	return (struct envelope){ .context = (uint32_t)(event->tag >> CONTEXT_SHIFT),
				  .rank = rank_of_peer(event->peer),
				  .tag = (int)(event->tag & TAG_MASK) };
}

struct arrival *arrival_make(const struct spinet_event *event)
{
	struct arrival *arrival = host_take(sizeof(*arrival));

	*arrival = (struct arrival){ .envelope = envelope_of(event),
				     .tag = event->tag,
				     .length = event->length };
	return arrival;
}

static void hand_over(struct arrival *arrival, enum route route)
{
	struct incoming *taker = arrival->taker;

	taker->stage = arrival->copy;
	incoming_finish(taker, &arrival->envelope, arrival->length, arrival->copy, route);
	free(arrival);
}

/* ---- Fetching ---- */

/* The message's first `arrived` bytes are in the ring. What the receive cannot hold is dropped. */
static void empty_ring(struct arrival *arrival, uint64_t arrived)
{
	const struct bytes *bytes = &arrival->taker->bytes;
	uint8_t *place = arrival->copy ? arrival->copy : bytes->start;
	const uint64_t goal = MIN(arrived, bytes->length);

	while (arrival->fetched < goal) {
		const uint64_t at = arrival->fetched % RING_SIZE;
		const uint64_t length = MIN(goal - arrival->fetched, RING_SIZE - at);

		memcpy(place + arrival->fetched, arrival->ring + at, length);
		arrival->fetched += length;
	}
}

static void hear_fetch(struct listener *listener, const struct spinet_event *event)
{
	struct arrival *arrival = (struct arrival *)listener;

	require_success(event, arrival->envelope.rank);
	if (event->kind == SPINET_EVENT_PROGRESS) {
		empty_ring(arrival, event->value);

		/* The receive's last event may have been read already, along with this one. */
		const int error =
			spinet_advance(transport.endpoint, event->operation, event->value);

		if (error != -ENOENT)
			require_operation(error);
		return;
	}
	empty_ring(arrival, arrival->length);
	ring_give(RING_FETCH, arrival->ring);
	hand_over(arrival, ROUTE_HELD);
}

static void await_answer(struct arrival *arrival)
{
	const struct bytes *bytes = &arrival->taker->bytes;
	SPINET_OPTIONS(spinet_receive_options, options,
		       .tag = (arrival->tag & SERIAL_MASK) | ANSWER, .context = arrival,
		       .from = transport_peer(arrival->envelope.rank),
		       .stream = arrival->length > RING_SIZE, .more = true);

	arrival->listener.hear = hear_fetch;
	if (!bytes->start || bytes->layout)
		arrival->copy = host_take(MIN(arrival->length, bytes->length));
	require_operation(spinet_receive(transport.endpoint, arrival->ring, RING_SIZE, &options));
}

void arrivals_continue(void)
{
	struct arrival *arrival;

	while ((arrival = TAILQ_FIRST(&fetches)) && (arrival->ring = ring_take(RING_FETCH))) {
		TAILQ_REMOVE(&fetches, arrival, link);
		await_answer(arrival);
		TAILQ_INSERT_TAIL(&unasked, arrival, link);
	}
	while ((arrival = TAILQ_FIRST(&unasked)) &&
	       ask(arrival->envelope.rank, (arrival->tag & SERIAL_MASK) | ASK_FETCH))
		TAILQ_REMOVE(&unasked, arrival, link);
}

void arrival_deliver(struct arrival *arrival, struct incoming *taker)
{
	arrival->taker = taker;
	if (arrival->is_coming)
		return;
	if (arrival->copy)
		return hand_over(arrival, heap_has(arrival->copy, 0) ? ROUTE_STAGED : ROUTE_HELD);
	TAILQ_INSERT_TAIL(&fetches, arrival, link);
	arrivals_continue();
}

/* ---- Claiming ---- */

static void hear_claim(struct listener *listener, const struct spinet_event *event)
{
	struct arrival *arrival = (struct arrival *)listener;

	claims--;
	arrival->is_coming = false;
	if (arrival->copy || event->status != SPINET_TOO_SHORT)
		require_success(event, arrival->envelope.rank);
	if (arrival->taker)
		return arrival_deliver(arrival, arrival->taker);

	/* There is no end to these, so they must not stay in the heap. */
	if (arrival->copy && arrival->length <= TRANSPORT_EAGER) {
		uint8_t *staged = arrival->copy;

		arrival->copy = memcpy(host_take(arrival->length), staged, arrival->length);
		memory_give_locked(staged);
	}
}

struct arrival *arrival_claim(const struct spinet_event *found, uint64_t longest)
{
	struct arrival *arrival = arrival_make(found);
	SPINET_OPTIONS(spinet_receive_options, options, .tag = found->tag, .context = arrival,
		       .from = found->peer);

	arrival->listener.hear = hear_claim;
	arrival->is_coming = true;
	/* To take a synchronous message would tell its sender that a receive has begun. */
	if (!(found->tag & SYNCHRONOUS_BIT) && found->length <= longest)
		arrival->copy = heap_take_locked(found->length);
	if (!arrival->copy) {
		options.shortest = found->length + 1;
		options.truncate = true;
	}
	require_operation(spinet_receive(transport.endpoint, arrival->copy,
					 arrival->copy ? found->length : 0, &options));
	claims++;
	return arrival;
}

bool arrivals_are_busy(void)
{
	return claims >= MOST_CLAIMS;
}
