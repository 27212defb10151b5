/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opening a message: its header handlers, then its match. The CPU that does it holds the
 * connection's turn, which keeps headers in sending order without a lock across a handler.
 */
#ifndef SPINET_BPF_OPEN_H
#define SPINET_BPF_OPEN_H

#include "order.h"
#include "segment.h"

INLINE uint16_t resident_slot(uint32_t name_id)
{
	uint32_t slot = 0;

#pragma unroll
	for (uint32_t i = 0; i < NODE_RESIDENTS; i++)
		slot |= spinet_node.residents[i].name_id == name_id ?
				spinet_node.residents[i].slot :
				0;
	return (uint16_t)slot;
}

/* Chooses the message's functions. Returns a status. */
INLINE int choose_stages(struct run *run, struct message *message)
{
	const struct wire_envelope *envelope = &message->envelope;
	const uint16_t slot = run->job.slot;

	if (run->in.kind == WIRE_ABORT)
		return SPINET_ABORTED;
	if (envelope->hops > WIRE_MAX_HOPS)
		return SPINET_LOOP;
	if (envelope->operation == WIRE_PUT || envelope->operation == WIRE_GET)
		return SPINET_OK;
	if (envelope->operation == WIRE_RECYCLE ? run->job.link != 0 :
						  envelope->operation != WIRE_SEND)
		return SPINET_INVALID;
	if (envelope->operation == WIRE_SEND && envelope->function) {
		message->stages[STAGE_NAMED].slot = resident_slot(envelope->function);
		if (!message->stages[STAGE_NAMED].slot)
			return SPINET_NO_FUNCTION;
	}
	if (!slot)
		return SPINET_NO_FUNCTION;
	message->stages[STAGE_ATTACHED].slot = slot;
	return slot_at(slot)->directed ? consult_directory(slot) : SPINET_OK;
}

/* A full list must not hold back the messages that would never join it: those are what drain it. */
INLINE bool may_become_pending(const struct job *job, const struct message *message)
{
	return READ_ONCE(endpoint_at(job->endpoint)->pending_count) < MAX_PENDING ||
	       !message->stages[STAGE_ATTACHED].slot || job->target_count ||
	       match_message(job->message, MATCH_LOOK);
}

INLINE bool reserve_for_header(const struct job *job, const struct message *message)
{
	const struct function_traits *named = traits_of(&message->stages[STAGE_NAMED]);
	const struct function_traits *attached = traits_of(&message->stages[STAGE_ATTACHED]);
	const uint32_t first = named->sends[HANDLER_HEADER];
	const uint32_t second = (uint32_t)attached->sends[HANDLER_HEADER] + job->target_count;
	const uint32_t sends = first + second + (message->envelope.operation == WIRE_GET);
	const uint32_t events =
		(uint32_t)named->events[HANDLER_HEADER] + attached->events[HANDLER_HEADER];

	return !(sends | events) || job_reserve(sends, events, (uint32_t)(first > 0) + (second > 0),
						store_pool(message->envelope.length));
}

/* Gives the turn back, with nothing done. */
INLINE void refuse_for_now(struct run *run)
{
	struct connection *connection = connection_at(run->job.connection);
	struct lock *lock = lock_connection(run->job.connection);

	/* Under the lock, for a CPU that has found the descriptor and will look at it again. */
	if (run->job.message)
		message_at(run->job.message)->connection = 0;
	connection->opening = false;
	connection->refused_turn = true;
	reply_without_message(run, connection, WIRE_BUSY);
	lock_release(lock);
	run->job.phase = PHASE_DONE;
}

/* An abort has to open its message. It must get through to a full node, to end a cycle of them. */
#define MESSAGES_FOR_ABORTS 1U

/* Makes the descriptor. After this, the message cannot be told "not now". */
GLOBAL int begin_message(void)
{
	struct run *run = this_run();
	struct job *job = &run->job;
	const struct wire_header *in = &run->in;
	const uint32_t index =
		pool_take(POOL_MESSAGES, 0, in->kind == WIRE_ABORT ? 0 : MESSAGES_FOR_ABORTS);
	struct message *message = message_at(index);

	if (!index) {
		refuse_for_now(run);
		return false;
	}
	clear_words(message, offsetof(struct message, outputs));
	/* A short message uses one word, and its reports show two. */
	clear_words(message->words, 2 * sizeof(message->words[0]));
	if (in->envelope.length > 63ULL * in->segment_size)
		CLEAR(message->words);
	COPY(message->envelope, in->envelope);
	message->sequence = in->sequence;
	message->send = in->send;
	message->segment_size = in->segment_size;
	message->segments = segments_in(in->envelope.length, in->segment_size);
	message->serial = in->serial - 1;
	message->endpoint = job->endpoint;
	message->holds = 1;
	message->timer.progressed = true;
	message->match_tag = in->envelope.tag;
	WRITE_ONCE(message->connection, in->connection);
	job->message = (uint16_t)index;
	job->status = (uint8_t)choose_stages(run, message);
	if (!job->status &&
	    !(may_become_pending(job, message) && reserve_for_header(job, message))) {
		refuse_for_now(run);
		pool_put(POOL_MESSAGES, index);
		return false;
	}
	run->counters.drops.loop += job->status == SPINET_LOOP;
	job->broken = job->status != SPINET_OK;
	return true;
}

/* A put goes to a receive that is made for it, and that no application hears of. */
INLINE int accept_put(struct run *run, const struct wire_envelope *envelope)
{
	if (!reach_region(envelope->region, RIGHT_REMOTE_WRITE) ||
	    !range_fits(envelope->tag, envelope->length, run->reach.size))
		return SPINET_VIOLATION;
	run->job.receive = (uint16_t)pool_take(POOL_RECEIVES, 0, 0);
	if (!run->job.receive)
		return SPINET_NO_RESOURCES;

	struct receive *receive = receive_at(run->job.receive);

	CLEAR(*receive);
	receive->plan.buffer = (struct span){ run->reach.span.address + envelope->tag, NO_RING };
	receive->plan.size = receive->plan.longest = envelope->length;
	receive->heap = (uint16_t)run->reach.heap;
	return SPINET_OK;
}

/* A get is answered by a put, and is delivered when that is. */
INLINE int accept_get(struct xdp_md *frame, struct run *run, const struct wire_envelope *envelope)
{
	struct wire_get get = { 0 };

	if (envelope->data_length != sizeof(get) ||
	    !frame_load(frame, run->payload_at - sizeof(get), &get, sizeof(get)))
		return SPINET_INVALID;
	if (!reach_region(envelope->region, RIGHT_REMOTE_READ) ||
	    !range_fits(envelope->tag, get.length, MIN(run->reach.size, WIRE_MAX_LENGTH)))
		return SPINET_VIOLATION;
	plan_put(run, envelope->tag, get.length, get.reply_region, get.reply_offset);
	run->plan.parent = run->job.message;
	return launch_plan(run->in.connection, 0, 1);
}

/* Decides where the bytes go, by the attached function's verdict. Returns a status. */
GLOBAL int route_message(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct job *job = &run->job;
	struct message *message = message_at(job->message);

	if (message->envelope.operation == WIRE_PUT)
		return accept_put(run, &message->envelope);
	if (message->envelope.operation == WIRE_GET)
		return accept_get(frame, run, &message->envelope);
	if (job->verdict == SPIN_CONSUME || job->receive)
		return SPINET_OK;
	if (job->target_count) {
		message->sink = SINK_ONWARD;
		return forward_to_targets(frame, message->envelope.tag);
	}
	if (job->asked && job->verdict != SPIN_PENDING)
		return SPINET_NO_RECEIVE;
	message->waiting = true;
	return SPINET_OK;
}

/* Matches the message, or lists it. From then on another CPU may bind it to a receive. */
INLINE void find_receive(struct run *run, struct message *message)
{
	struct job *job = &run->job;
	int receive = job->receive;

	if (!receive && !message->waiting)
		return;
	message->waiting = true;
	message->holds++;
	if (!receive) {
		message->flow_controlled = true;
		receive = match_message(job->message, MATCH_TAKE_OR_WAIT);
	}
	if (receive == MATCH_LISTED) {
		run->counters.messages_pending++;
		return;
	}
	message->flow_controlled = false;
	if (receive) {
		message_bind(job->message, (uint32_t)receive);
	} else {
		message->waiting = false;
		message->holds--;
		message_fail(message, SPINET_NO_RESOURCES);
	}
}

/*
 * Under the lock. A short message is not reported until its forwards end. But its sender keeps a
 * place for it meanwhile, so it is due a report well before that place comes round. Gives it, or 0.
 */
INLINE uint32_t overdue_message(const struct connection *connection)
{
	const uint32_t sequence = connection->turn - WIRE_PLACES / 2;
	const uint32_t index = *ELEMENT(connection->message_places, sequence);
	const struct message *message = message_at(index);

	return message->connection == connection->handle && message->sequence == sequence &&
			       message->completed && message->segments <= 1 ?
		       index :
		       0;
}

/* Passes the turn on, and lets the message's other packets find it. */
GLOBAL int publish(void)
{
	struct run *run = this_run();
	const struct job *job = &run->job;
	struct connection *connection = connection_at(job->connection);
	struct message *message = message_at(job->message);

	record_failure(message, job);
	message->in_order = (message->stages[STAGE_NAMED].active &&
			     traits_of(&message->stages[STAGE_NAMED])->in_order) ||
			    (message->stages[STAGE_ATTACHED].active &&
			     traits_of(&message->stages[STAGE_ATTACHED])->in_order);
	find_receive(run, message);

	struct lock *lock = lock_connection(job->connection);

	*ELEMENT(connection->message_places, connection->turn++) = job->message;
	message->flow_controlled |= connection->refused_turn;
	connection->opening = connection->refused_turn = false;
	connection->messages_received++;
	if (job->broken)
		message->missed =
			UINT64_MAX; /* some of its branches may never have been launched */
	message->published = true;
	message->holds--;
	message_update_limit(message);

	const uint32_t overdue = overdue_message(connection);

	lock_release(lock);
	keep_ticking();
	return overdue ? message_review(overdue, true) : 0;
}

INLINE void take_verdict(struct job *job, struct stage *stage)
{
	stage->active = verdict_goes_on(job->verdict);
	if (job->status || stage->active || job->verdict == SPIN_DEPOSIT)
		return;
	job->status = job->verdict == SPIN_DROP ? SPINET_REFUSED : SPINET_HANDLER_FAILED;
	job->broken = job->stage == STAGE_NAMED;
}

/* Takes a new message as far as the next handler (true), or through to its first segment (false).
 */
GLOBAL int header_step(struct xdp_md *frame)
{
	struct job *job = &this_run()->job;

	if (!job->message && !begin_message())
		return false;

	struct message *message = message_at(job->message);

#pragma nounroll
	for (uint32_t turn = 0; turn < STAGE_RECEIVE && job->stage < STAGE_RECEIVE;
	     turn++, job->stage++) {
		struct stage *stage = stage_of(message, job->stage);

		if (job->called) {
			job->called = false;
			take_verdict(job, stage);
		} else if (stage->slot && !job->status) {
			job->verdict = SPIN_PROCESS_DATA;
			job->sink = SINK_NONE;
			job->asked = false;
			if (has_handler(traits_of(stage), HANDLER_HEADER))
				return call_stage(job, stage);
			stage->active = true;
		}
	}
	job->stage = STAGE_ATTACHED;
	if (!job->status)
		job->status = (uint8_t)route_message(frame);
	release_reserved(job);
	publish();
	return admit();
}

#endif
