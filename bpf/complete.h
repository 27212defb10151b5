/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Completing a message: its completion handlers, its receive's event, and its last report. */
#ifndef SPINET_BPF_COMPLETE_H
#define SPINET_BPF_COMPLETE_H

#include "acknowledge.h"
#include "segment.h"

/* Under the lock: makes run->in the packet that the sender would send now. */
INLINE void make_packet(struct run *run, const struct message *message, uint32_t index)
{
	struct wire_header *in = &run->in;

	CLEAR(*in);
	in->kind = message->buffer ? WIRE_SEGMENT : WIRE_PROBE;
	in->segment_size = message->segment_size;
	in->connection = message->connection;
	in->sequence = message->sequence;
	in->send = message->send;
	in->message = (uint16_t)index;
	in->serial = message->serial;
	run->payload_at = 0;
	run->payload_length = message->buffer ? (uint32_t)message->envelope.length : 0;
	run->visit.is_replay = true;
}

/*
 * For a message that can go on with no packet at hand. The ticket may be stale. If the message goes
 * while its buffer is read, admit() does not find it, and the bytes are not used.
 */
GLOBAL int message_resume(struct xdp_md *frame, uint32_t index)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	struct message *message = message_at(index);
	const uint32_t handle = READ_ONCE(message->connection);
	struct lock *lock = lock_connection(handle);
	const uint32_t buffer = message->buffer;

	if (handle && message->connection == handle && message->published) {
		visit->connection = handle % NODE_CONNECTIONS;
		visit->message = (uint16_t)index;
		visit->endpoint = message->endpoint;
		if (message_is_ripe(message))
			begin_completion(visit, message);
		else if (message_can_replay(message))
			make_packet(run, message, index);
	}
	lock_release(lock);
	if (!visit->is_replay ||
	    (buffer && !chunk_read(frame, 0, buffer_address(buffer), 0, run->payload_length)))
		return 0;
	return admit();
}

/* Tells a peer whose next message has met a function fault to send it again. */
GLOBAL int wake_peer(uint32_t index)
{
	struct run *run = this_run();
	const struct connection *connection = connection_at(index);
	struct lock *lock = lock_connection(index);

	if (READ_ONCE(connection->state) == CONNECTION_OPEN && connection->faulted_at) {
		begin_packet(&run->out, connection, WIRE_REPORT);
		describe_connection(&run->out.report, connection);
		run->out.segment_size = WIRE_MIN_SEGMENT;
		run->out.sequence = connection->turn;
		run->out.report.state = WIRE_READY;
		run->visit.connection = index % NODE_CONNECTIONS;
		run->visit.replying = true;
	}
	lock_release(lock);
	return 0;
}

/* There is no room for what the handlers may do. The tick tries again. */
INLINE bool postpone_completion(struct visit *visit, struct message *message)
{
	struct lock *lock = lock_connection(visit->connection);

	message->completing = false;
	message->flow_controlled = true;
	lock_release(lock);
	visit->phase = PHASE_DONE;
	return false;
}

/* Nothing else ends a get whose reply has been accepted, so its buffer is not written later. */
INLINE int end_get(void)
{
	const struct visit *visit = &this_run()->visit;
	struct connection *connection = connection_at(visit->connection);
	struct message *reply = message_at(visit->message);
	struct lock *lock = lock_connection(visit->connection);
	const uint32_t index = reply->get;
	const uint32_t handle = reply->connection;

	reply->get = 0;
	/* No report may have said so, and with the get gone nothing would ask for one. */
	pass_turn(connection, send_at(index)->sequence + 1);
	send_retire(connection, send_at(index), index);
	lock_release(lock);
	return send_end(index, handle, visit->status, 0, 0);
}

/* Under the lock: a message that has completed has no more for its forwards. */
INLINE void publish_end(struct message *message)
{
	const uint64_t length = message->envelope.length;

	if (message->base == message->segments)
		atomic_swap(message->ready, length | READY_IS_ALL);
	if (!message->status)
		atomic_swap(message->output,
			    (message->emitter ? message->emitted : length) | READY_IS_ALL);
}

GLOBAL int end_completion(void)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;
	struct connection *connection = connection_at(visit->connection);
	struct message *message = message_at(visit->message);

	if (message->emitter && message->receive && !visit->status &&
	    message->emitted < receive_at(message->receive)->plan.shortest)
		visit->status = SPINET_TOO_SHORT;
	/* The application first: a sender that hears "delivered" may rely on the event. */
	if (message->receive) {
		describe_received(run, message, visit->status);
		receive_end(message->receive);
	}
	if (message->get)
		end_get();
	if (is_turned_away(&message->envelope, visit->status))
		run->counters.not_now++;
	else if (visit->status)
		run->counters.messages_failed++;
	else
		run->counters.messages_completed++;

	struct lock *lock = lock_connection(visit->connection);

	record_failure(message, visit);
	message->receive = 0;
	message->completed = true;
	message->timer.progressed = true;

	const bool forwards = message->outputs_live;

	if (forwards)
		publish_end(message);
	/* A short message's forwards end so soon that one report says both; else it is asked. */
	if (!forwards || message->segments > FEW_SEGMENTS || message->is_awaited)
		queue_report(connection, message, visit->message);

	const uint32_t frames = promise_frames(connection);

	lock_release(lock);
	if (forwards)
		message_poke_outputs(visit->message);
	want_frames(run, visit->connection, frames);
	visit->phase = PHASE_DONE;
	return visit->status ? message_review(visit->message, false) : 0;
}

/* The service and its tick learn of a close only after the application has gone on. */
GLOBAL int receiver_has_closed(uint32_t index)
{
	const struct receive *receive = receive_at(index);
	const struct queues *queues = receive->operation ? queues_of(receive->heap) : NULL;

	return queues && READ_ONCE(queues->closed);
}

/* Takes a ripe message as far as the next handler (true), or through to its end here (false). */
GLOBAL int completion_step(void)
{
	struct visit *visit = &this_run()->visit;
	struct message *message = message_at(visit->message);

	if (visit->called)
		visit->stage++;
	else if (!reserve_for_handlers(message, HANDLER_COMPLETION))
		return postpone_completion(visit, message);
	else if (!visit->status && message->receive && receiver_has_closed(message->receive))
		visit->status = SPINET_ABORTED;
	visit->called = false;
	visit->receive = message->receive;
	visit->sink = message->sink;
#pragma nounroll
	for (uint32_t turn = 0; turn < STAGES && visit->stage < STAGES; turn++, visit->stage++) {
		const struct stage *stage = stage_of(message, visit->stage);
		const struct function_traits *traits = traits_of(stage);

		/* This call also clears the function's message state for the next message. */
		if (stage->active &&
		    (has_handler(traits, HANDLER_COMPLETION) || traits->state_size[STATE_MESSAGE]))
			return call_stage(visit, stage);
	}
	release_reserved(visit);
	return end_completion();
}

#endif
