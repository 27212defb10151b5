/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "run/samples.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include <internal/clock.h>
#include <internal/tracing.h>

#include "base/error.h"
#include "base/trace_text.h"

#define SHORT_MESSAGE 64U
#define MOST_SEGMENTS 256U
#define BUFFER_BYTES  ((uint64_t)CHUNK_SIZE)
#define OPERATION     1U

/* However slow the function, a message should take about the first, and a trial the second. */
#define MESSAGE_NS (4 * MILLISECOND_NS)
#define TRIAL_NS   (200 * MILLISECOND_NS)

#define FEWEST_SAMPLES 3U
#define LONG_SAMPLES   8U
#define SHORT_SAMPLES  100U

/* In virtual time, and longer than any limit of the runtime's, which would name the cause. */
#define LONGEST_MESSAGE_NS (60 * SECOND_NS)

_Static_assert(MOST_SEGMENTS *WIRE_MAX_SEGMENT <= BUFFER_BYTES, "a sample must fit its buffers");

struct sampler {
	struct run_node *node;
	uint32_t events_read[ENDPOINT_ELSEWHERE];
	bool is_posted;		/* a receive is there, as the last message took none */
	struct event delivered; /* of the message at hand; its kind is 0 until it has come */
	uint64_t total_ns;
};

/* The sender has bytes that look random. Every region of the function's is the same zeros. */
static int make_heaps(struct run_node *node)
{
	static const uint8_t seed[randombytes_SEEDBYTES];
	int error = run_node_add_heap(node, ENDPOINT_SENDER, BUFFER_BYTES);

	if (!error)
		error = run_node_add_heap(node, ENDPOINT_FUNCTION, 2 * BUFFER_BYTES);
	if (error)
		return error;
	randombytes_buf_deterministic(node->heaps[ENDPOINT_SENDER].memory + CHUNK_SIZE,
				      BUFFER_BYTES, seed);
	for (size_t i = 0; i < QUEUE_REGIONS; i++)
		run_node_queues(node, ENDPOINT_FUNCTION)->regions[i] =
			(struct region){ .address = CHUNK_SIZE + BUFFER_BYTES,
					 .size = BUFFER_BYTES,
					 .rights = RIGHT_READ | RIGHT_WRITE };
	return 0;
}

static int post(struct sampler *sampler, uint64_t length)
{
	const struct command receive = { .kind = COMMAND_RECEIVE,
					 .operation = OPERATION,
					 .receive = { .buffer = { CHUNK_SIZE, NO_RING },
						      .size = BUFFER_BYTES,
						      .longest = BUFFER_BYTES,
						      .ignore = UINT64_MAX } };
	const struct command send = { .kind = COMMAND_SEND,
				      .operation = OPERATION,
				      .connection = SENDING_END,
				      .send = { .source = { CHUNK_SIZE, NO_RING },
						.length = length } };
	const int error = sampler->is_posted ?
				  0 :
				  run_node_command(sampler->node, ENDPOINT_FUNCTION, &receive);

	sampler->is_posted = true;
	return error ? error : run_node_command(sampler->node, ENDPOINT_SENDER, &send);
}

static void take_events(struct sampler *sampler, enum run_endpoint endpoint)
{
	struct queues *queues = run_node_queues(sampler->node, endpoint);
	uint32_t *head = &sampler->events_read[endpoint];

	while (*head != queues->event_tail) {
		const struct event *event = &queues->events[(*head)++ % QUEUE_EVENTS];

		if (event->kind == EVENT_DELIVERED)
			sampler->delivered = *event;
		sampler->is_posted &= event->kind != EVENT_RECEIVED;
		queues->handler_events_read += event->kind == EVENT_HANDLER;
	}
}

/* Whether it is a packet for an end of a connection that is the function's (1) or not (0). */
static bool is_packet_for(const struct frame *frame, uint32_t side)
{
	struct packet_view packet;

	return wire_read_packet(frame, &packet) && packet.header.connection % 2 == side;
}

/* The function's side has the packets that come to it, and the blanks that it fills. */
static int step(struct sampler *sampler)
{
	struct run_node *node = sampler->node;
	struct wire_frame *frame = wire_take(&node->wire);

	if (!frame)
		return run_node_tick(node);

	const bool has_come = is_packet_for(&frame->frame, 1);
	const bool is_blank = frame->frame.ifindex == BLANK_IFINDEX;
	const size_t waiting = node->wire.ready.count;
	const int error = run_node_deliver(node, frame);

	if (has_come || (is_blank && node->wire.ready.count > waiting &&
			 is_packet_for(&node->wire.ready.tail->frame, 0)))
		sampler->total_ns += node->frame_ns;
	take_events(sampler, ENDPOINT_SENDER);
	take_events(sampler, ENDPOINT_FUNCTION);
	return error;
}

static int explain_failure(const struct sampler *sampler, uint64_t length)
{
	const struct node_state *state = sampler->node->state;
	const struct trace_record *last = &state->trace[state->trace_count % NODE_TRACE_LINES];
	AUTO_JSON json_t *violation = last->violation ? trace_record_text(last) : NULL;

	return spinet_fail(ENOMSG, "a sample message of %llu bytes fails: %s",
			   (unsigned long long)length,
			   violation ? json_string_value(violation) :
				       spinet_status_text(sampler->delivered.status));
}

static bool has_ended(const struct sampler *sampler)
{
	const struct run_node *node = sampler->node;
	const struct pool *sends = &node->state->pools[POOL_SENDS];

	return sampler->delivered.kind && sends->free_count == sends->highest &&
	       !node->wire.ready.count;
}

/* Gives the handlers' time, or all that the function's side took: timing the first adds to it. */
static int pass_message(struct sampler *sampler, uint64_t length, bool of_handlers, uint64_t *ns)
{
	struct run_node *node = sampler->node;
	struct timed *handlers = &node->state->connections[RECEIVING_END].timed_handlers;
	const uint64_t limit = node->now_ns + LONGEST_MESSAGE_NS;
	int error = post(sampler, length);

	node->state->tracing = of_handlers ? TRACE_TIMES : 0;
	sampler->delivered.kind = 0;
	sampler->total_ns = handlers->ns = 0;
	while (!error && !has_ended(sampler))
		error = node->now_ns < limit ? step(sampler) :
					       spinet_fail(ENOMSG, "a sample message never ends");
	*ns = of_handlers ? handlers->ns : sampler->total_ns;
	return error || !sampler->delivered.status ? error : explain_failure(sampler, length);
}

/*
 * Passes up to `most` messages of each kind, and describes one of their `parts` of `bytes`.
 * Whatever else the machine does only adds time, so the quickest message counts.
 */
static int try_messages(struct sampler *sampler, uint32_t parts, uint32_t bytes, uint32_t most,
			json_t **result)
{
	const uint64_t deadline = now_ns() + TRIAL_NS;
	uint64_t least[2] = { UINT64_MAX, UINT64_MAX }; /* in all, and in handlers */

	for (uint32_t i = 0; i < 2 * most && (i < 2 * FEWEST_SAMPLES || now_ns() < deadline); i++) {
		uint64_t ns = 0;
		const int error = pass_message(sampler, (uint64_t)parts * bytes, i % 2, &ns);

		if (error)
			return error;
		least[i % 2] = MIN(least[i % 2], ns / parts);
	}

	const uint64_t total = MAX(least[0], 1);

	*result = json_pack("{sI sI sI sI}", "bytes", (json_int_t)bytes, "handler_ns",
			    (json_int_t)MIN(least[1], total), "total_ns", (json_int_t)total,
			    "per_second", (json_int_t)(SECOND_NS / total));
	return 0;
}

static int time_segments(struct sampler *sampler, json_t **result)
{
	const uint32_t size = sampler->node->segment;
	uint64_t ns = 0;
	const int error = pass_message(sampler, size, false, &ns);

	return error ? error :
		       try_messages(sampler,
				    (uint32_t)MIN(MESSAGE_NS / (ns + 1) + 1, MOST_SEGMENTS), size,
				    LONG_SAMPLES, result);
}

/* A function may be meant for long messages or for short ones only, so one kind is enough. */
int samples_time(struct run_node *node, json_t **report)
{
	struct sampler sampler = { .node = node };
	AUTO_JSON json_t *segment = NULL;
	AUTO_JSON json_t *message = NULL;
	int error = make_heaps(node);

	node->is_timed = true;
	if (!error)
		error = try_messages(&sampler, 1, SHORT_MESSAGE, SHORT_SAMPLES, &message);
	if (!error || error == -ENOMSG)
		error = time_segments(&sampler, &segment);
	if (error && !(error == -ENOMSG && message))
		return error;
	*report = json_pack("{sO? sO?}", "segment", segment, "message", message);
	return 0;
}
