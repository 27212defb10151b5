/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carrying out what a handler asked for, once it has returned: its sends and its events. */
#ifndef SPINET_BPF_INTENT_H
#define SPINET_BPF_INTENT_H

#include "message.h"
#include "route.h"
#include "stage.h"
#include "work.h"

INLINE void begin_plan(struct run *run, uint64_t length, uint64_t tag)
{
	struct send_plan *plan = &run->plan;

	CLEAR(*plan);
	plan->envelope.length = length;
	plan->envelope.tag = tag;
	/* Whatever a handler sends is one hop further, so that handlers cannot answer for ever. */
	plan->envelope.hops =
		run->visit.message ? message_at(run->visit.message)->envelope.hops + 1 : 1;
	plan->source.mask = NO_RING;
	plan->window = WINDOW;
}

/* Gives the plan a buffer of its own, or NULL. */
INLINE uint8_t *plan_buffer(struct run *run)
{
	/* Nothing holds a flow back, so it gets only the buffers that messages do not need. */
	if (!run->visit.message &&
	    pool_available(&spinet_node.pools[POOL_BUFFERS]) < NODE_BUFFERS * 3 / 8)
		return NULL;
	run->plan.buffer = (uint16_t)pool_spend(POOL_BUFFERS, &run->visit.buffers);
	if (!run->plan.buffer)
		return NULL;
	run->plan.data = buffer_address(run->plan.buffer);
	return heap_bytes(0, run->plan.data, BUFFER_SIZE);
}

/* Makes the visit's message wait for the planned send, which stands for some hosts of its tree. */
INLINE void adopt_output(struct run *run, uint32_t send, uint32_t first, uint32_t hosts)
{
	struct message *message = message_at(run->visit.message);
	struct lock *lock = lock_connection(message->connection);

	run->plan.output = message->output_count;
	*ELEMENT(message->outputs, message->output_count++) = (struct output){
		.send = (uint16_t)send,
		.first = (uint8_t)first,
		.hosts = (uint8_t)hosts,
	};
	message->outputs_live++;
	if (run->visit.stage == STAGE_NAMED)
		message->relays++;
	lock_release(lock);
}

/* Launches run->plan, or frees its buffer. Returns a status, like the rest of this file. */
GLOBAL int launch_plan(uint32_t connection, uint32_t first, uint32_t hosts)
{
	struct run *run = this_run();
	const struct send_plan *plan = &run->plan;
	const bool fits = !plan->parent || message_at(plan->parent)->output_count < SPIN_MAX_SENDS;
	const uint32_t send = fits ? pool_spend(POOL_SENDS, &run->visit.sends) : 0;

	if (!send) {
		if (plan->buffer)
			pool_put(POOL_BUFFERS, plan->buffer);
		return SPINET_NO_RESOURCES;
	}
	if (plan->parent)
		adopt_output(run, send, first, hosts);
	return send_launch(send, connection, plan->follows ? 0 : plan->envelope.length);
}

/* A message's forwards read its stage's store, as it fills. */
INLINE int plan_following(struct run *run, uint64_t tag)
{
	struct visit *visit = &run->visit;
	struct message *message = message_at(visit->message);
	struct stage *stage = stage_of(message, visit->stage);
	const bool is_open = is_open_ended(&message->envelope);

	if (!stage->store)
		stage->store = (uint16_t)(store_pool(message->most) == POOL_RINGS ?
						  pool_spend(POOL_RINGS, &visit->rings) :
						  pool_spend(POOL_BUFFERS, &visit->buffers));
	if (!stage->store)
		return SPINET_NO_RESOURCES;
	begin_plan(run, is_open ? message->most : READ_ONCE(message->envelope.length), tag);
	run->plan.envelope.flags = is_open ? WIRE_OPEN_ENDED : 0;
	run->plan.source = store_span(stage->store, message->most);
	run->plan.heap = (uint16_t)store_heap(message->most);
	run->plan.parent = visit->message;
	run->plan.follows = FOLLOWS_INPUT;
	/* Its own sender's frames come in by the same port. */
	run->plan.window =
		shared_window(MAX((uint32_t)visit->intent_count + visit->target_count, 2U));
	return SPINET_OK;
}

/* A datagram is whole, so its forward has a copy and nothing waits for it. */
INLINE int plan_datagram(struct xdp_md *frame, struct run *run, uint64_t tag)
{
	begin_plan(run, run->payload_length, tag);
	if (!plan_buffer(run))
		return SPINET_NO_RESOURCES;
	run->plan.source.address = run->plan.data;
	if (run->payload_length)
		chunk_write(frame, 0, run->plan.data, run->payload_at, run->payload_length);
	return SPINET_OK;
}

GLOBAL int plan_forward(struct xdp_md *frame, uint64_t tag)
{
	struct run *run = this_run();

	return run->visit.message ? plan_following(run, tag) : plan_datagram(frame, run, tag);
}

/* Gives the plan a part of the header data, as the handler left it. */
GLOBAL int plan_header_data(uint32_t offset, uint32_t length)
{
	struct run *run = this_run();
	const uint8_t *data = this_workspace()->header_data;
	word_t *buffer = (word_t *)plan_buffer(run);

	if (!buffer)
		return SPINET_NO_RESOURCES;
#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_HEADER_DATA / 8 && i * 8 < length; i++)
		buffer[i] = *(const word_t *)(data + wrap(offset + i * 8, SPIN_MAX_HEADER_DATA));
	run->plan.envelope.data_length = (uint16_t)length;
	return SPINET_OK;
}

INLINE int intent_branch(struct xdp_md *frame, struct run *run, const struct spin_branch *branch,
			 uint32_t connection)
{
	const struct wire_envelope *envelope = &message_at(run->visit.message)->envelope;
	int status = plan_forward(frame, envelope->tag);

	if (!status && branch->data_length)
		status = plan_header_data(branch->data_offset, branch->data_length);
	if (run->visit.stage == STAGE_NAMED)
		envelope_name_function(&run->plan.envelope, envelope_function(envelope));
	return status ? status : launch_plan(connection, branch->first, branch->hosts);
}

INLINE int plan_object(struct run *run, const struct noted_intent *noted)
{
	begin_plan(run, noted->intent.object_size, noted->intent.tag);

	uint8_t *buffer = plan_buffer(run);

	if (!buffer)
		return SPINET_NO_RESOURCES;
	copy_words(buffer, noted->object, sizeof(noted->object));
	run->plan.source.address = run->plan.data;
	return SPINET_OK;
}

INLINE int plan_work(struct run *run, const struct spin_intent *intent)
{
	begin_plan(run, intent->work.length, intent->tag);
	if (!plan_buffer(run))
		return SPINET_NO_RESOURCES;
	work_to_chunk(0, run->plan.data, intent->work.from, intent->work.length);
	run->plan.source.address = run->plan.data;
	return SPINET_OK;
}

/* A send of the bytes where run->reach begins, with its operation's `region` and `tag`. */
INLINE void plan_from_reach(struct run *run, uint64_t length, uint8_t operation, uint64_t region,
			    uint64_t tag)
{
	begin_plan(run, length, tag);
	run->plan.envelope.operation = operation;
	run->plan.envelope.region = (uint16_t)MIN(region, UINT16_MAX);
	run->plan.source.address = run->reach.span.address;
	run->plan.heap = (uint16_t)run->reach.heap;
}

INLINE int plan_transfer(struct run *run, const struct spin_intent *intent)
{
	const struct spin_transfer *transfer = &intent->transfer;
	const bool puts = intent->kind == SPIN_INTENT_PUT;

	if (!reach_region(transfer->region, puts ? RIGHT_READ : RIGHT_WRITE) ||
	    !range_fits(transfer->offset, transfer->length, run->reach.size))
		return SPINET_VIOLATION;
	run->reach.span.address += transfer->offset;
	plan_from_reach(run, puts ? transfer->length : 0, puts ? WIRE_PUT : WIRE_GET,
			transfer->remote_region, transfer->remote_offset);
	run->plan.counter = (uint8_t)transfer->counter;
	if (puts)
		return SPINET_OK;

	uint64_t *length = (uint64_t *)plan_buffer(run);

	if (!length)
		return SPINET_NO_RESOURCES;
	*length = run->plan.size = transfer->length;
	run->plan.envelope.data_length = sizeof(*length);
	return SPINET_OK;
}

GLOBAL int carry_out(struct xdp_md *frame, uint32_t number)
{
	struct run *run = this_run();
	const struct noted_intent *noted = ELEMENT(run->intents, number);
	const struct spin_intent *intent = &noted->intent;
	const uint32_t connection = intent->to_sender ?
					    connection_at(run->visit.connection)->handle :
					    connect_to(&intent->to);
	int status = SPINET_OK;

	if (!connection)
		return SPINET_NO_RESOURCES;
	if (intent->kind == SPIN_INTENT_BRANCH)
		return intent_branch(frame, run, &intent->branch, connection);
	if (intent->kind == SPIN_INTENT_FORWARD)
		status = plan_forward(frame, intent->tag);
	else if (intent->kind == SPIN_INTENT_SEND)
		status = plan_object(run, noted);
	else if (intent->kind == SPIN_INTENT_SEND_WORK)
		status = plan_work(run, intent);
	else
		status = plan_transfer(run, intent);
	return status ? status : launch_plan(connection, 0, 1);
}

/*
 * Makes a planned forward one of the message's output, which is whole only once the message has
 * completed. An empty one has no last byte to keep back, so it is open-ended instead.
 */
INLINE void plan_output(struct send_plan *plan, const struct message *message)
{
	const struct stage *stage = &message->stages[STAGE_ATTACHED];

	plan->follows = FOLLOWS_OUTPUT;
	if (message->emitter || (!message->most && stage->active &&
				 has_handler(traits_of(stage), HANDLER_COMPLETION))) {
		plan->envelope.length = MAX(message->most, 1);
		plan->envelope.flags = WIRE_OPEN_ENDED;
	}
}

/* Makes the plan an active message, with the origin or with all that the visit's message has. */
GLOBAL int plan_active(uint32_t has_all)
{
	struct run *run = this_run();
	const word_t *parameters = (const word_t *)this_workspace()->parameters;
	struct wire_active *active = (struct wire_active *)plan_buffer(run);

	if (!active)
		return SPINET_NO_RESOURCES;
	run->plan.envelope.operation = WIRE_ACTIVE;
	run->plan.envelope.data_length = sizeof(*active);
	if (!has_all) {
		CLEAR(*active);
		COPY(active->origin, run->active.origin);
		return SPINET_OK;
	}
	COPY(*active, run->active);
	copy_words(active + 1, parameters, SPIN_MAX_CALL_PARAMETERS);
	run->plan.envelope.data_length += (uint16_t)run->active.call.parameters_size;
	return SPINET_OK;
}

/* Sends vector A to the visit's own endpoint, to be dealt with as the visit's message asks. */
GLOBAL int feed_from_scratchpad(void)
{
	struct run *run = this_run();
	const struct message *message = message_at(run->visit.message);
	const struct wire_vector *input = &message->call.vectors[VECTOR_A];

	begin_plan(run, input->length, message->envelope.tag);
	envelope_name_function(&run->plan.envelope, envelope_function(&message->envelope));
	run->plan.source.address = OWN_HEAP_ADDRESS + input->offset;
	run->plan.heap = (uint16_t)READ_ONCE(spinet_node.own_heaps[OWN_SCRATCHPAD]);
	run->plan.parent = run->visit.message;

	const int status = plan_active(true);

	return status ? status : launch_plan(run->targets[0], 0, 1);
}

/* Sends the message, or the datagram, to each of run->targets. */
GLOBAL int forward_to_targets(struct xdp_md *frame, uint64_t tag)
{
	struct run *run = this_run();

#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < run->visit.target_count; i++) {
		int status = plan_forward(frame, tag);

		if (status)
			return status;
		if (run->visit.message)
			plan_output(&run->plan, message_at(run->visit.message));
		if (run->visit.is_active)
			status = plan_active(false);
		if (run->visit.recycle_into) {
			run->plan.envelope.operation = WIRE_RECYCLE;
			run->plan.envelope.function = run->visit.recycle_into;
		}
		if (!status)
			status = launch_plan(run->targets[i], 0, 1);
		if (status)
			return status;
	}
	return SPINET_OK;
}

GLOBAL int post_handler_events(void)
{
	struct run *run = this_run();
	struct visit *visit = &run->visit;

#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_EVENTS && i < visit->event_count && visit->events; i++) {
		run->event = (struct event){
			.kind = EVENT_HANDLER,
			.connection = connection_at(visit->connection)->handle,
			.tag = run->events[i].tag,
			.value = run->events[i].value,
			.length = shown_length(&message_at(visit->message)->envelope),
		};
		visit->events--;
		event_post(visit->heap);
	}
	return 0;
}

/* After a handler of a message. A violation cancels all that it asked for. */
GLOBAL int collect(struct xdp_md *frame)
{
	struct visit *visit = &this_run()->visit;

#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < visit->intent_count && !visit->failure; i++)
		visit->failure = (uint8_t)carry_out(frame, i);
	if (visit->event_count && !visit->failure)
		post_handler_events();
	visit->intent_count = visit->event_count = 0;
	note_failure(visit);
	visit->failure = SPINET_OK;
	return 0;
}

#endif
