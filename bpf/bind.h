/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A matched message: whether it fits its receive, and that receive's header handler. */
#ifndef SPINET_BPF_BIND_H
#define SPINET_BPF_BIND_H

#include "message.h"

/* ---- Under the connection's lock ---- */

/* Only a function that places the bytes itself can take more than its buffer holds. */
INLINE uint64_t longest_for(const struct receive_command *plan, const struct stage *stage)
{
	if (plan->buffer.mask != NO_RING || plan->discard || handles_payload(stage))
		return plan->longest;
	return MIN(plan->longest, plan->size);
}

/*
 * A function that forwards a message must see all of it, so then it cannot be truncated. An
 * open-ended message is held to what has come of it, and what is emitted as it is made.
 */
INLINE void check_length(struct message *message)
{
	const struct receive_command *plan = &receive_at(message->receive)->plan;
	const uint64_t longest = longest_for(plan, &message->stages[STAGE_RECEIVE]);
	const bool is_open = is_open_ended(&message->envelope);
	const uint64_t length = is_open ? (uint64_t)message->base * message->segment_size :
					  message->envelope.length;

	if (message->emitter ||
	    (message->greeting && traits_of(&message->stages[STAGE_RECEIVE])->emits))
		return;
	if (is_open || plan->truncate)
		message->placed = MIN(message->placed, longest);
	if (length < plan->shortest && !is_open)
		message_fail(message, SPINET_TOO_SHORT);
	else if (length > longest && !(plan->truncate && message->output_count == message->relays))
		message_fail(message, SPINET_TOO_LONG);
}

INLINE void fit_receive(struct message *message)
{
	const struct stage *stage = &message->stages[STAGE_RECEIVE];

	if (stage->active && !message->greeting && traits_of(stage)->emits)
		message->emitter = STAGE_RECEIVE;
	check_length(message);
	message->limit = 0;
	message_update_limit(message);
}

INLINE void take_function(struct message *message, uint32_t slot)
{
	const struct function_traits *traits = &slot_at(slot)->traits;

	/* It was cut before anybody knew the function; and what is emitted comes in no segments. */
	if (message->emitter || is_miscut_for(message, slot))
		message_fail(message, SPINET_INVALID);
	message->stages[STAGE_RECEIVE].slot = (uint16_t)slot;
	message->stages[STAGE_RECEIVE].active = true;
	message->greeting = has_handler(traits, HANDLER_HEADER) ? GREETING_DUE : GREETING_NONE;
	message->in_order |= traits->in_order;
}

INLINE bool claim_greeting(struct visit *visit, struct message *message)
{
	if (message->greeting != GREETING_DUE || message->status || message->broken)
		return false;
	message->greeting = GREETING_RUNNING;
	message->holds++;
	visit->phase = PHASE_HEADER;
	visit->stage = STAGE_RECEIVE;
	visit->receive = message->receive;
	visit->sink = message->sink;
	return true;
}

/* ---- Not under a lock ---- */

/* Gives a waiting message the receive that was matched to it, and ends the matcher's hold. */
GLOBAL int message_bind(uint32_t index, uint32_t receive_index)
{
	struct run *run = this_run();
	struct message *message = message_at(index);
	const struct receive *receive = receive_at(receive_index);
	const uint32_t slot =
		receive->function ? named_slot(receive->function, message->endpoint) : 0;

	if (receive->plan.buffer.mask != NO_RING) {
		describe_receive(run, EVENT_PROGRESS, receive, message);
		if (slot_at(slot)->traits.emits)
			run->event.length = SPIN_UNKNOWN_LENGTH;
		event_post(receive->heap);
	}

	struct lock *lock = lock_connection(message->connection);

	message->receive = (uint16_t)receive_index;
	message->sink = receive->plan.discard ? SINK_DISCARD : SINK_RECEIVE;
	if (slot)
		take_function(message, slot);
	else if (receive->function)
		message_fail(message, SPINET_NO_FUNCTION);
	fit_receive(message);
	plan_greeting(message);
	if (message->segments > WIRE_EAGER)
		count_sender(connection_at(message->connection), 0);
	message->waiting = false;
	message->holds--;

	const bool has_faulted = message->greeting == GREETING_FAULTED;

	lock_release(lock);
	if (has_faulted)
		tell_of_fault(run, true);
	return 0;
}

/* Ends the hold of claim_greeting(). If the handler could not run, the tick tries again. */
GLOBAL int end_greeting(uint32_t has_run)
{
	const struct visit *visit = &this_run()->visit;
	struct message *message = message_at(visit->message);
	struct lock *lock = lock_connection(visit->connection);

	message->greeting = has_run ? GREETING_NONE : GREETING_DUE;
	if (has_run) {
		record_failure(message, visit);
		fit_receive(message);
	}
	message->flow_controlled |= !has_run;
	message->holds--;
	lock_release(lock);
	return 0;
}

#endif
