#include "lab/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "internal/clock.h"

#define LONGEST_HOLD_NS (2 * MILLISECOND_NS)
#define LOOK_EVERY_NS	50000
#define MOST_BYTES	((uint64_t)512 << 20)

/* Ports take turns, so that a burst one way does not hold up what it draws the other way. */
#define BATCH 32

struct kept_frame {
	STAILQ_ENTRY(kept_frame) list;
	uint64_t due_ns;
	struct middle_record record; /* only as long as its frame needs */
};

void backlog_init(struct backlog *backlog, struct middle_state *state, uint32_t hosts, int socket)
{
	*backlog = (struct backlog){
		.state = state,
		.link = { state->delay_ns, state->rate, state->buffer, state->ecn },
		.hosts = hosts,
		.outlet.socket = socket,
	};
	STAILQ_INIT(&backlog->held);
	for (uint32_t host = 0; host < hosts; host++)
		STAILQ_INIT(&backlog->towards[host]);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it. */
static void count(uint64_t *counter)
{
	__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static struct kept_frame *keep(struct backlog *backlog, struct kept_frames *frames,
			       const struct middle_record *record, uint64_t due_ns)
{
	const size_t size = sizeof(*record) + record->length;
	struct kept_frame *frame = backlog->bytes < MOST_BYTES ?
					   malloc(offsetof(struct kept_frame, record) + size) :
					   NULL;

	if (!frame) {
		count(&backlog->state->overrun);
		return NULL;
	}
	frame->due_ns = due_ns;
	memcpy(&frame->record, record, size);
	backlog->bytes += record->length;
	STAILQ_INSERT_TAIL(frames, frame, list);
	return frame;
}

static void release_first(struct backlog *backlog, struct kept_frames *frames)
{
	struct kept_frame *frame = STAILQ_FIRST(frames);

	STAILQ_REMOVE_HEAD(frames, list);
	backlog->bytes -= frame->record.length;
	free(frame);
}

static void queue_for_host(struct backlog *backlog, const struct middle_record *record,
			   uint64_t time_ns, uint32_t host)
{
	const struct passage passage = bottleneck_enter(&backlog->bottlenecks[host], &backlog->link,
							time_ns, record->length);
	struct kept_frame *frame;

	if (passage.overflowed) {
		count(&backlog->state->overflowed);
		return;
	}
	frame = keep(backlog, &backlog->towards[host], record, passage.due_ns);
	if (frame && passage.congested && bottleneck_mark(frame->record.bytes, record->length))
		count(&backlog->state->marked);
}

static void queue(struct backlog *backlog, const struct middle_record *record, uint64_t time_ns)
{
	if (record->destination < backlog->hosts)
		queue_for_host(backlog, record, time_ns, record->destination);
	for (uint32_t host = 0; record->destination == MIDDLE_FLOOD && host < backlog->hosts;
	     host++)
		if (host != record->source)
			queue_for_host(backlog, record, time_ns, host);
}

static struct middle_path *path_of(const struct backlog *backlog,
				   const struct middle_record *record)
{
	return &backlog->state->paths[record->source][record->destination];
}

static void release_held(struct backlog *backlog, uint64_t time_ns)
{
	while (!STAILQ_EMPTY(&backlog->held)) {
		const struct kept_frame *frame = STAILQ_FIRST(&backlog->held);
		const struct middle_path *path = path_of(backlog, &frame->record);
		const bool overtaken =
			__atomic_load_n(&path->passed, __ATOMIC_RELAXED) > frame->record.number;

		if (!overtaken && time_ns < frame->due_ns)
			return;
		count(overtaken ? &backlog->state->reordered : &backlog->state->delayed);
		queue(backlog, &frame->record, time_ns);
		release_first(backlog, &backlog->held);
	}
}

/* By the time at which XDP saw the frame, so that a late delay line drops and marks no more. */
void backlog_add(struct backlog *backlog, const struct middle_record *record)
{
	if (record->reason == DETOUR_REORDER) {
		keep(backlog, &backlog->held, record, record->time_ns + LONGEST_HOLD_NS);
		return;
	}
	queue(backlog, record, record->time_ns);
	if (record->reason == DETOUR_DUPLICATE) {
		count(&backlog->state->duplicated);
		return;
	}
	__atomic_store_n(&path_of(backlog, record)->passed, record->number, __ATOMIC_RELAXED);
	release_held(backlog, record->time_ns);
}

static void send_to_host(struct backlog *backlog, uint32_t host, uint64_t time_ns)
{
	struct kept_frames *frames = &backlog->towards[host];

	for (uint32_t sent = 0; sent < BATCH && !STAILQ_EMPTY(frames); sent++) {
		const struct kept_frame *frame = STAILQ_FIRST(frames);

		if (frame->due_ns > time_ns)
			return;
		outlet_put(&backlog->outlet, host, frame->record.bytes, frame->record.length);
		release_first(backlog, frames);
	}
}

uint64_t backlog_send(struct backlog *backlog, uint64_t time_ns)
{
	uint64_t next_ns;

	release_held(backlog, time_ns);
	next_ns = STAILQ_EMPTY(&backlog->held) ? NEVER : time_ns + LOOK_EVERY_NS;
	for (uint32_t host = 0; host < backlog->hosts; host++) {
		const struct kept_frame *first;

		send_to_host(backlog, host, time_ns);
		first = STAILQ_FIRST(&backlog->towards[host]);
		if (first && first->due_ns < next_ns)
			next_ns = first->due_ns;
	}
	outlet_flush(&backlog->outlet);
	return next_ns;
}
