/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Filling a frame with a connection's next packet, and sending it. */
#ifndef SPINET_BPF_TRANSMIT_H
#define SPINET_BPF_TRANSMIT_H

#include "capture.h"
#include "enclose.h"
#include "message.h"

DEFINE_MAP(devices, DEVMAP, NODE_LINKS, 4, 4, 0); /* by link */

/* ---- Under the connection's lock ---- */

/*
 * Gives the oldest waiting send the next sequence number. If it now has more segments than frames
 * were found for, it asks: a forwarder may leave a segment unanswered, but never a probe.
 */
INLINE void admit_send(struct connection *connection, struct send *send, uint32_t index)
{
	const uint32_t frames = send->demand;

	send_leave_state(connection, send);
	send->state = SEND_OPENING;
	send->sequence = connection->next_sequence++;
	connection->taken |= place_bit(send->sequence);
	*ELEMENT(connection->send_places, send->sequence) = (uint16_t)index;
	connection->messages_sent++;
	send->timer.progressed = true;
	send_fit(connection, send); /* it may have been launched before the handshake */
	send->lacks_frames = send->ready_segments > frames;
}

/* The oldest message that is not open and has something to send, or 0. */
INLINE uint32_t next_to_open(const struct connection *connection)
{
	const uint64_t due = connection->due ? due_places(connection) : 0;

	if (due)
		return *ELEMENT(connection->send_places,
				connection->next_sequence + count_low_ones(~due));
	return has_free_place(connection) ? connection->queues[QUEUE_WAITING].head : 0;
}

/* New messages and open ones take turns, so that neither a long one nor many short ones starve. */
INLINE uint32_t next_send(struct connection *connection)
{
	const uint32_t active = connection->queues[QUEUE_ACTIVE].head;

	if (connection->queues[QUEUE_URGENT].head || !window_room(connection))
		return connection->queues[QUEUE_URGENT].head;

	const uint32_t opening = next_to_open(connection);

	if (!active || !opening)
		return active | opening;
	connection->open_first = !connection->open_first;
	return connection->open_first ? opening : active;
}

/* Repeats go before the rest. With neither, the packet stays a probe. */
INLINE void load_segment(struct run *run, struct connection *connection, struct send *send)
{
	uint32_t segment = send->missing ? take_repeat(send) : NO_SEGMENT;

	OPAQUE(segment);

	uint32_t repeated = segment != NO_SEGMENT;

	if (!repeated)
		segment = take_new_segment(send);
	if (segment == NO_SEGMENT) {
		send->tail_probes -= send->tail_probes > 0;
		if (send->state == SEND_OPEN || send->segments != 1)
			return;
		/* Opened by a probe, a short message could not be buffered. */
		segment = 0;
		repeated = true;
	}

	const uint64_t offset = (uint64_t)segment * send->segment_size;

	run->out.kind = WIRE_SEGMENT;
	run->out.index = segment;
	run->cargo.source = send->plan.source;
	run->cargo.heap = send->plan.heap;
	run->cargo.offset = offset;
	run->cargo.filler = send->plan.filler;
	run->filling = (struct filling){ send->plan.size, send->plan.argument,
					 send->plan.argument_size, send->plan.operation };
	run->cargo.length = (uint32_t)MIN(send->plan.envelope.length - offset, send->segment_size);
	connection->segments_sent++;
	connection->bytes_sent += run->cargo.length;
	connection->repeats += repeated;
	run->counters.segments_sent++;
	run->counters.bytes_sent += run->cargo.length;
	run->counters.repeats += repeated;
}

/*
 * A report that cannot become the next segment is only a cost, so on such a path most segments ask
 * for none. The last before a pause does, and so do all while few are in flight.
 */
#define SEGMENTS_FOR_A_REPORT 8U

INLINE bool can_do_without_report(const struct send *send)
{
	return send->serial % SEGMENTS_FOR_A_REPORT && send->serial != send->timed_serial &&
	       send->demand && send->in_flight > 4 * SEGMENTS_FOR_A_REPORT;
}

INLINE void load_send(struct run *run, struct connection *connection, uint32_t index, uint32_t now)
{
	struct send *send = send_at(index);
	struct wire_header *out = &run->out;

	if (send->state == SEND_WAITING)
		admit_send(connection, send, index);
	begin_packet(out, connection, send->status ? WIRE_ABORT : WIRE_PROBE);
	out->segment_size = send->segment_size;
	out->sequence = send->sequence;
	out->send = (uint16_t)index;
	out->message = send->message;
	out->serial = ++send->serial;
	out->index = send->furthest - 1;
	time_packet(connection, send, index, now);
	COPY(out->envelope, send->plan.envelope);
	out->envelope.queue = queue_seen(connection);
	if (send->state == SEND_OPEN || send->status)
		out->envelope.data_length = 0;
	run->cargo.data = send->plan.data;
	run->cargo.data_heap = send->plan.data_heap;
	run->cargo.data_length = out->envelope.data_length;

	if (send->state != SEND_OPEN && send_must_ask(send)) {
		send->tail_probes -= send->asked && send->tail_probes;
		send->asked = true;
	} else if (send->queue != QUEUE_URGENT) {
		load_segment(run, connection, send);
	}
	send->owes_probe = false;
	/* Open messages share the connection a window at a time. */
	if (out->serial % WINDOW == 0 && send->queue == QUEUE_ACTIVE)
		send_requeue(connection, send, index, QUEUE_NONE);
	send_schedule(connection, send, index);
	if (run->cargo.length && READ_ONCE(connection->clones) && can_do_without_report(send))
		out->envelope.flags |= WIRE_QUIET;
}

/* Returns the message if that was its last report, and it is to be freed. */
INLINE uint32_t load_report(struct run *run, struct connection *connection, uint32_t index)
{
	struct message *message = message_at(index);

	describe_message(&run->out, connection, message, index);
	unqueue_report(connection, message, index);
	if (!message_has_ended(message) || message_has_more_to_say(message))
		return 0;
	message_retire(connection, message, index);
	return index;
}

/* ---- Not under a lock ---- */

enum load_result {
	LOADED,
	NOTHING_TO_LOAD,
	NEEDS_LARGER_FRAME, /* the promise stands */
};

/* Sets run->out and run->cargo to the connection's next packet. A report fits any frame. */
GLOBAL int load_packet(uint32_t index, uint32_t is_large)
{
	struct run *run = this_run();
	struct connection *connection = connection_at(index);
	const uint32_t now = is_large && !READ_ONCE(connection->timed) ? clock_us() : 0;
	struct lock *lock = lock_connection(index);
	const uint32_t report = connection->reports.head;
	uint32_t retired = 0;
	uint32_t send = 0;

	if (!report && !is_large) {
		lock_release(lock);
		return NEEDS_LARGER_FRAME;
	}
	if (connection->promised)
		connection->promised--;
	if (report) {
		retired = load_report(run, connection, report);
	} else {
		send = next_send(connection);
		OPAQUE(send);
		if (send)
			load_send(run, connection, send, now);
	}
	lock_release(lock);
	if (retired)
		message_free(retired);
	if (run->cargo.length)
		keep_ticking();
	return report || send ? LOADED : NOTHING_TO_LOAD;
}

/* A copy fails only if the application has gone, and then the send is about to be aborted. */
INLINE bool write_cargo(struct xdp_md *frame, const struct cargo *cargo, uint32_t at)
{
	return (!cargo->data_length ||
		span_copy(frame, OUT_OF_HEAP, cargo->data_heap,
			  &(struct span){ cargo->data, NO_RING }, 0, at, cargo->data_length)) &&
	       span_copy(frame, OUT_OF_HEAP, cargo->heap, &cargo->source, cargo->offset,
			 at + cargo->data_length, cargo->filler ? 0 : cargo->length);
}

/* Writes run->out and run->cargo into a frame that is large enough, and gives the verdict. */
GLOBAL int transmit(struct xdp_md *frame, uint32_t index)
{
	const struct run *run = this_run();
	const struct cargo *cargo = &run->cargo;
	const uint32_t at = udp_offset(&run->path) + UDP_SIZE;
	const uint32_t body = cargo->data_length + cargo->length;
	struct wire_header *header = frame_at(frame, at, sizeof(*header));

	if (!header)
		return XDP_DROP;

	uint64_t sum = COPY_AND_SUM(*header, run->out);

	if (body) {
		if (!write_cargo(frame, cargo, at + sizeof(*header)))
			return XDP_DROP;
		sum += frame_sum(frame, at + sizeof(*header), body);
	}
	if (!frame_enclose(frame, &run->path, sizeof(*header) + body,
			   cargo->length ? ECN_CAPABLE : ECN_NONE, sum))
		return XDP_DROP;

	const uint32_t link = READ_ONCE(connection_at(index)->link);

	capture_outgoing(frame, link);
	if (link && link == run->visit.link)
		return XDP_TX;
	return frame_redirect(devices, link);
}

/*
 * Makes the frame large enough for `bytes` after a connection's headers, if it can be. The service
 * may change the path at any time, so the packet is built from a copy: at worst it is lost.
 */
INLINE bool prepare_frame(struct xdp_md *frame, struct run *run,
			  const struct connection *connection, uint32_t bytes)
{
	COPY(run->path, connection->path);

	const uint32_t length =
		udp_offset(&run->path) + UDP_SIZE + sizeof(struct wire_header) + bytes;

	return frame_length(frame) >= length || frame_resize(frame, length);
}

/* Grows the frame first and takes work then, because work that is taken cannot be put back. */
INLINE int load_into(struct xdp_md *frame, struct run *run, uint32_t index)
{
	const struct connection *connection = connection_at(index);
	const bool is_large = !READ_ONCE(connection->reports.head);
	const uint32_t current = READ_ONCE(connection->largest_segment);
	const uint32_t largest = MAX(current, connection->largest_cut);

	if (READ_ONCE(connection->state) != CONNECTION_OPEN)
		return NOTHING_TO_LOAD;
	if (!prepare_frame(frame, run, connection, is_large ? largest : 0))
		return NEEDS_LARGER_FRAME;
	return load_packet(index, is_large);
}

/* In place of a verdict: the visit's function is to run, and then depart() again. */
enum {
	DEPART_FILL = -1
};

/* The filler begins with zeros, or what it leaves out would be bytes of another's packet. */
INLINE int begin_filling(struct xdp_md *frame, struct run *run, uint32_t connection)
{
	const uint8_t link = run->visit.link;

	CLEAR(run->visit);
	run->visit.link = link;
	run->visit.connection = (uint16_t)connection;
	run->visit.slot = (uint16_t)run->cargo.filler;
	run->visit.phase = PHASE_PAYLOAD;
	run->visit.is_filling = true;
	run->payload_at = udp_offset(&run->path) + UDP_SIZE + sizeof(struct wire_header) +
			  run->cargo.data_length;
	run->payload_length = run->cargo.length;
	run->payload_offset = run->cargo.offset;
	return frame_store(frame, run->payload_at, spinet_node.zeros,
			   proven_length(run->payload_length)) ?
		       DEPART_FILL :
		       XDP_DROP;
}

/* The frames that an abort asks for are left to the tick. */
INLINE int end_filling(struct xdp_md *frame, struct run *run)
{
	const struct visit *visit = &run->visit;

	if (!visit->failure && visit->verdict == SPIN_SUCCESS)
		return transmit(frame, visit->connection);
	send_change(run->out.send, SEND_ABORT, run->cargo.heap, run->filling.operation,
		    visit->failure ? visit->failure : SPINET_HANDLER_FAILED);
	return XDP_DROP;
}

/* The one exit of every frame that the transport has consumed. */
GLOBAL int depart(struct xdp_md *frame)
{
	struct run *run = this_run();
	uint32_t connection = run->visit.turn;

	if (run->visit.is_filling)
		return end_filling(frame, run);
	run->cargo.length = run->cargo.data_length = 0;
	run->cargo.filler = 0;
	if (connection) {
		const int result = run->visit.ticketed ? NEEDS_LARGER_FRAME :
							 load_into(frame, run, connection);

		if (result == NOTHING_TO_LOAD)
			return XDP_DROP;
		if (result == NEEDS_LARGER_FRAME)
			ticket_add(TICKET_TRANSMIT, connection, 1);
	} else if (run->visit.replying &&
		   prepare_frame(frame, run, connection_at(run->visit.connection), 0)) {
		connection = run->visit.connection;
	}
	if (run->visit.ticketed)
		return fan_out(frame);
	if (run->cargo.filler)
		return begin_filling(frame, run, connection);
	return connection ? transmit(frame, connection) : XDP_DROP;
}

#endif
