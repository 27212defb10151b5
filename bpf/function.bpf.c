/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the loader links a user's handlers with: one program that calls them, and the API. */
#include "api/accumulate.h"
#include "api/arithmetic.h"
#include "api/listed.h"
#include "api/memory.h"
#include "api/messaging.h"
#include "api/output.h"
#include "api/strided.h"
#include "timing.h"

/* The loader gives these their types and sizes. */
DEFINE_MAP(message_states, ARRAY, 1, 4, 8, 0);
DEFINE_MAP(connection_states, HASH, 1, sizeof(struct peer_key), 8, 0);
DEFINE_MAP(attachment_state, ARRAY, 1, 4, 8, 0);

LINK_HANDLER(HANDLER_HEADER, spin_header_handler, struct spin_header)
LINK_HANDLER(HANDLER_PAYLOAD, spin_payload_handler, struct spin_payload)
LINK_HANDLER(HANDLER_COMPLETION, spin_completion_handler, struct spin_completion)

INLINE bool declares(uint32_t kind)
{
	return (spinet_traits.handlers >> kind) & 1;
}

INLINE void *message_state(const struct run *run)
{
	const uint32_t index = run->visit.message; /* 0 on a flow, where each CPU has its own */

	return map_find(message_states, &index);
}

INLINE void *connection_state(struct run *run)
{
	struct peer_key *key = &run->peer_key;

	CLEAR(*key);
	if (spinet_traits.on_flow) {
		COPY(key->host, run->path.to);
		key->port = NETWORK16(run->path.to_port);
	} else {
		key->connection = connection_at(run->visit.connection)->handle;
	}

	void *state = map_find(connection_states, key);

	if (state)
		return state;
	(void)map_insert(connection_states, key, spinet_node.zeros);
	return map_find(connection_states, key);
}

/* Message state is zero whenever no message has it, so no handler has to be the first. */
GLOBAL int clear_message_state(void)
{
	word_t *state = message_state(this_run());

#pragma nounroll
	for (uint32_t i = 0; state && i < (spinet_traits.state_size[STATE_MESSAGE] + 7) / 8; i++)
		WRITE_ONCE(state[i], 0);
	return 0;
}

/* Only the first function that a message meets sees its header data. */
INLINE void show_header_data(struct xdp_md *frame, const struct run *run,
			     struct workspace *workspace)
{
	const struct message *message = message_at(run->visit.message);
	const uint32_t length = message->envelope.data_length;
	const bool first = run->visit.stage ==
			   (message->stages[STAGE_NAMED].slot ? STAGE_NAMED : STAGE_ATTACHED);

	if (length && first &&
	    (run->visit.phase != PHASE_HEADER ||
	     frame_load(frame, run->payload_at - length, workspace->header_data,
			(uint32_t)wrap(length - 1, SPIN_MAX_HEADER_DATA) + 1)))
		workspace->header.data_length = length;
}

GLOBAL int show_header(struct xdp_md *frame)
{
	const struct run *run = this_run();
	struct workspace *workspace = this_workspace();
	struct spin_header *header = &workspace->header;
	const struct wire_envelope *envelope = run->visit.is_filling ?
						       &run->out.envelope :
						       &message_at(run->visit.message)->envelope;

	header->length = shown_length(envelope);
	header->operation = message_at(run->visit.message)->call.operation;
	header->tag = envelope->tag;
	header->hops = envelope->hops;
	header->data_length = 0;
	COPY(header->source, connection_at(run->visit.connection)->peer);
	show_header_data(frame, run, workspace);
	return 0;
}

INLINE void show_datagram(const struct run *run)
{
	struct spin_header *header = &this_workspace()->header;

	CLEAR(*header);
	header->length = run->payload_length;
	COPY(header->source.host, run->path.to);
	header->source.port = NETWORK16(run->path.to_port);
}

/* Returns false, with the message failed, if there is no room for the connection's state. */
INLINE bool make_context(struct spin_context *context, struct xdp_md *frame, struct run *run,
			 const uint32_t kind)
{
	struct workspace *workspace = this_workspace();

	*context = (struct spin_context){
		.frame = frame,
		.arguments = &workspace->arguments,
		.header = &workspace->header,
		.header_data = workspace->header_data,
		.payload = workspace->bytes,
		.work = workspace->work,
	};
	run->visit.phase = (uint8_t)kind;
	run->visit.sends_left = spinet_traits.sends[kind];
	run->visit.events_left = spinet_traits.events[kind];
	if (spinet_traits.emits)
		run->may_emit = spinet_traits.emits_extra +
				(kind == HANDLER_PAYLOAD ? (uint64_t)spinet_traits.emits_per_byte *
								   run->payload_length :
							   0);
	if (spinet_traits.state_size[STATE_ATTACHMENT])
		context->attachment_state = map_only(attachment_state);
	if (spinet_traits.state_size[STATE_MESSAGE]) {
		void *state = message_state(run);

		NEVER_NULL(state);
		context->message_state = state;
	}
	if (spinet_traits.state_size[STATE_CONNECTION]) {
		context->connection_state = connection_state(run);
		if (!context->connection_state) {
			run->visit.failure = SPINET_NO_RESOURCES;
			return false;
		}
	}
	return true;
}

/* A handler is verified as part of its caller. Each of these is that caller, by one path only. */
GLOBAL int run_header_handler(struct xdp_md *frame)
{
	struct spin_context context;

	if (!make_context(&context, frame, this_run(), HANDLER_HEADER))
		return SPIN_FAIL;
	return spin_header_handler(&context, context.header);
}

GLOBAL int run_payload_handler(struct xdp_md *frame)
{
	struct spin_context context;

	if (!make_context(&context, frame, this_run(), HANDLER_PAYLOAD))
		return SPIN_FAIL;
	return spin_payload_handler(&context, &this_workspace()->payload);
}

GLOBAL int run_completion_handler(struct xdp_md *frame)
{
	struct spin_context context;

	if (!make_context(&context, frame, this_run(), HANDLER_COMPLETION))
		return SPIN_FAIL;
	return spin_completion_handler(&context, &this_workspace()->completion);
}

INLINE int handle_payload(struct xdp_md *frame, struct run *run)
{
	if (!declares(HANDLER_PAYLOAD))
		return SPIN_SUCCESS;
	this_workspace()->payload = (struct spin_payload){ .offset = run->payload_offset,
							   .length = run->payload_length };
	payload_from_frame(frame, run, 0, run->payload_length);

	const int verdict = run_payload_handler(frame);

	payload_to_frame(frame, run, 0, run->payload_length);
	if (spinet_traits.on_flow && verdict == SPIN_CONSUME) {
		run->visit.verdict = SPIN_CONSUME;
		return SPIN_SUCCESS;
	}
	/* Taken for success, SPIN_DEPOSIT would deliver a message with none of its bytes stored. */
	return verdict > SPIN_DROP ? violation(run, VIOLATION_VERDICT) : verdict;
}

INLINE int handle_completion(struct xdp_md *frame, const struct spin_completion *completion)
{
	int verdict = SPIN_SUCCESS;

	if (declares(HANDLER_COMPLETION)) {
		this_workspace()->completion = *completion;
		verdict = run_completion_handler(frame);
		if (verdict > SPIN_SUCCESS)
			verdict = violation(this_run(), VIOLATION_VERDICT);
	}
	if (spinet_traits.state_size[STATE_MESSAGE])
		clear_message_state();
	return verdict;
}

INLINE int handle_header(struct xdp_md *frame)
{
	const int verdict = declares(HANDLER_HEADER) ? run_header_handler(frame) : SPIN_SUCCESS;

	if (spinet_traits.state_size[STATE_MESSAGE] && !verdict_goes_on(verdict))
		clear_message_state();
	return verdict;
}

/* A message comes back for each of its handlers. */
INLINE void handle_message(struct xdp_md *frame, struct run *run)
{
	struct visit *visit = &run->visit;
	const struct message *message = message_at(visit->message);

	if (visit->phase == PHASE_PAYLOAD)
		visit->verdict = handle_payload(frame, run);
	else if (visit->phase == PHASE_HEADER)
		visit->verdict = handle_header(frame);
	else
		visit->verdict = handle_completion(
			frame, &(struct spin_completion){ dropped_bytes(message), visit->status,
							  message->flow_controlled });
}

/* A datagram meets all three at once. The header's verdict is the one that is left in the visit. */
INLINE void handle_datagram(struct xdp_md *frame, struct run *run)
{
	struct visit *visit = &run->visit;

	visit->verdict = handle_header(frame);
	if (!verdict_goes_on(visit->verdict)) {
		visit->dropped = visit->verdict != SPIN_DEPOSIT;
		return;
	}

	const int verdict =
		run->payload_length && !visit->failure ? handle_payload(frame, run) : SPIN_SUCCESS;

	if (verdict < 0 && !visit->failure)
		visit->failure = SPINET_HANDLER_FAILED;
	visit->dropped = verdict == SPIN_DROP;
	if (handle_completion(frame,
			      &(struct spin_completion){ visit->dropped ? run->payload_length : 0,
							 visit->failure, false }) < 0)
		visit->dropped = true;
}

PROGRAM int spinet_function(struct xdp_md *frame)
{
	struct run *run = this_run();

	run->known_region.rights = 0;
	run->began_ns = is_timed() ? clock_ns() : 0;
	if (spinet_traits.on_flow) {
		show_datagram(run);
		handle_datagram(frame, run);
	} else {
		show_header(frame);
		handle_message(frame, run);
	}
	if (run->began_ns)
		end_timing();
	if (run->visit.violation) {
		trace_keep(run->visit.violation, run->visit.violator);
		run->counters.violations++;
		run->visit.violation = VIOLATION_NONE;
	}
	if (spinet_traits.on_flow)
		go_to(frame, programs, PROGRAM_FLOW);
	else if (run->visit.is_filling)
		go_to(frame, programs, PROGRAM_DEPART);
	else
		go_to(frame, programs, PROGRAM_FINISH);
	return XDP_DROP;
}
