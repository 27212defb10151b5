/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "run/passage.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <internal/clock.h>

#include "base/bytes.h"
#include "base/error.h"
#include "datatype/type.h"
#include "function/file.h"

#define STREAM_RING (4ULL << 20)
#define OPERATION   1U

/* In virtual time, and longer than any limit of the runtime's, which would name the cause. */
#define LONGEST_STANDSTILL_NS (60 * SECOND_NS)

/* The most that can reach the receive. */
static uint64_t longest_of(const struct passage *passage)
{
	const struct function_traits *traits = passage->traits;
	const uint64_t runs = passage->length / WIRE_MIN_SEGMENT + 2;

	if (!traits->emits)
		return passage->length;
	return MIN(passage->length * traits->emits_per_byte + runs * traits->emits_extra,
		   SPINET_MAX_MESSAGE);
}

static uint64_t output_size_of(const struct spinet_run_options *options, uint64_t length)
{
	uint64_t end;

	if (options->type && datatype_find_end(options->type, 0, 1, &end) == 0)
		return MAX(options->output_size, end);
	return options->output_size ? options->output_size : length;
}

static bool is_streamed(const struct spinet_run_options *options, uint64_t length)
{
	return length > SPINET_RUN_WHOLE && !options->output_size && !options->type;
}

static uint64_t receive_size_of(const struct spinet_run_options *options, uint64_t length)
{
	return is_streamed(options, length) ? STREAM_RING :
					      MAX(output_size_of(options, length), length);
}

static int check_type(const struct spinet_datatype *type, uint64_t length)
{
	if (type->data.size != length)
		return spinet_fail(EINVAL,
				   "the type has %" PRIu64 " bytes of data, and the input %" PRIu64,
				   type->data.size, length);
	return spinet_datatype_check(type, 0, 1);
}

static int check_memory(const struct spinet_run_options *options, uint64_t length)
{
	const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	const uint64_t most = MIN(memory / 4 * 3, SPINET_MAX_HEAP);
	uint64_t total = MIN(receive_size_of(options, length), most + 1);

	for (size_t i = 0; i < options->region_count; i++)
		total += MIN(options->region_sizes[i], most + 1);
	if (total > most)
		return spinet_fail(ENOMEM,
				   "the receive and the regions need over %" PRIu64
				   " MiB, which is all that a heap may have on this machine",
				   most >> 20);
	return 0;
}

int passage_check(const struct passage *passage)
{
	const struct spinet_run_options *options = passage->options;
	const uint64_t length = passage->length;

	if (length > SPINET_MAX_MESSAGE)
		return spinet_fail(EMSGSIZE, "a message has at most 1 TiB, not %" PRIu64 " bytes",
				   length);
	if (options->region_count > QUEUE_REGIONS)
		return spinet_fail(EINVAL, "an endpoint has at most %d regions", QUEUE_REGIONS);

	const int error = options->type ? check_type(options->type, length) : 0;

	return error ? error : check_memory(options, longest_of(passage));
}

/* The bytes of a span from `offset`, as far as `end` or the end of its ring. */
static uint8_t *piece_of(const struct run_heap *heap, const struct span *span, uint64_t offset,
			 uint64_t end, size_t *size)
{
	const uint64_t within = offset & span->mask;

	*size = MIN(end - offset - 1, span->mask - within) + 1;
	return heap->memory + span->address + within;
}

static int read_input(struct passage *passage, uint64_t end)
{
	while (passage->read < end) {
		size_t size;
		uint8_t *bytes = piece_of(&passage->node->heaps[ENDPOINT_SENDER],
					  &passage->send.source, passage->read, end, &size);
		const ssize_t count = TEMP_FAILURE_RETRY(read(passage->input, bytes, size));

		if (count < 0)
			return spinet_fail_errno("cannot read the input");
		if (count == 0)
			return spinet_fail(
				EIO, "the input ended after %" PRIu64 " of its %" PRIu64 " bytes",
				passage->read, passage->length);
		passage->read += (uint64_t)count;
	}
	return 0;
}

static int write_output(struct passage *passage, uint64_t end)
{
	while (passage->written < end) {
		size_t size;
		uint8_t *bytes = piece_of(&passage->node->heaps[ENDPOINT_FUNCTION],
					  &passage->receive.buffer, passage->written, end, &size);

		if (passage->output >= 0 && file_write_all(passage->output, bytes, size) < 0)
			return spinet_fail_errno("cannot write the output");
		/* What the function does not deposit in the next turn of the ring is zeros too. */
		if (passage->receive.buffer.mask != NO_RING)
			memset(bytes, 0, size);
		passage->written += size;
	}
	return 0;
}

static int advance(struct passage *passage, enum run_endpoint endpoint, uint64_t bytes)
{
	const struct command command = {
		.kind = endpoint == ENDPOINT_SENDER ? COMMAND_ADVANCE_SEND :
						      COMMAND_ADVANCE_RECEIVE,
		.operation = OPERATION,
		.bytes = bytes,
	};

	return run_node_command(passage->node, endpoint, &command);
}

/* The sender needs none of the bytes before `freed` again. */
static int feed(struct passage *passage, uint64_t freed)
{
	const int error = read_input(passage, MIN(freed + STREAM_RING, passage->length));

	return error ? error : advance(passage, ENDPOINT_SENDER, passage->read);
}

static int drain(struct passage *passage, uint64_t arrived)
{
	const int error = write_output(passage, arrived);

	return error ? error : advance(passage, ENDPOINT_FUNCTION, arrived);
}

static int post_send(struct passage *passage)
{
	struct command command = { .kind = COMMAND_SEND,
				   .operation = OPERATION,
				   .connection = SENDING_END };
	int error = run_node_add_heap(passage->node, ENDPOINT_SENDER, STREAM_RING);

	command.send = passage->send = (struct send_command){
		.source = { CHUNK_SIZE, passage->length > STREAM_RING ? STREAM_RING - 1 : NO_RING },
		.length = passage->length,
		.tag = passage->options->tag,
	};
	if (!error)
		error = read_input(passage, MIN(passage->length, STREAM_RING));
	if (!error)
		error = run_node_command(passage->node, ENDPOINT_SENDER, &command);
	return error || passage->send.source.mask == NO_RING ? error : feed(passage, 0);
}

/* After the queues come the layout, the buffer and the regions, each from a new chunk. */
static int make_receiving_heap(struct passage *passage)
{
	const struct spinet_run_options *options = passage->options;
	struct region regions[QUEUE_REGIONS] = {};
	uint64_t end = passage->receive.buffer.address + passage->receive.size;

	for (size_t i = 0; i < options->region_count; i++) {
		regions[i] = (struct region){ .address = roundup(end, CHUNK_SIZE),
					      .size = options->region_sizes[i],
					      .rights = RIGHT_READ | RIGHT_WRITE };
		end = regions[i].address + regions[i].size;
	}

	const int error = run_node_add_heap(passage->node, ENDPOINT_FUNCTION, end - CHUNK_SIZE);

	if (!error)
		memcpy(run_node_queues(passage->node, ENDPOINT_FUNCTION)->regions, regions,
		       sizeof(regions));
	return error;
}

/* It takes any tag, so no verdict can leave the message pending. */
static int post_receive(struct passage *passage)
{
	const struct spinet_run_options *options = passage->options;
	const uint64_t longest = longest_of(passage);
	const uint64_t size = receive_size_of(options, longest);
	struct command command = { .kind = COMMAND_RECEIVE,
				   .operation = OPERATION,
				   .function = options->type ? name_id("unpack") : 0 };
	AUTO(program) struct program layout = {};
	int error = options->type ? datatype_compile(options->type, 0, &layout) : 0;

	if (error)
		return error;
	passage->output_size = output_size_of(options, passage->length);
	command.receive = passage->receive = (struct receive_command){
		.buffer = { CHUNK_SIZE + roundup(MAX(layout.size, 1), CHUNK_SIZE),
			    is_streamed(options, longest) ? size - 1 : NO_RING },
		.size = size,
		.longest = longest,
		.ignore = UINT64_MAX,
		.argument = CHUNK_SIZE,
		.argument_size = layout.size,
	};
	error = make_receiving_heap(passage);
	if (error)
		return error;
	if (layout.size)
		memcpy(passage->node->heaps[ENDPOINT_FUNCTION].memory + CHUNK_SIZE, layout.bytes,
		       layout.size);
	return run_node_command(passage->node, ENDPOINT_FUNCTION, &command);
}

static int take_event(struct passage *passage, enum run_endpoint endpoint,
		      const struct event *event)
{
	if (event->kind == EVENT_PROGRESS)
		return endpoint == ENDPOINT_SENDER ? feed(passage, event->value) :
						     drain(passage, event->value);
	if (event->kind == EVENT_DELIVERED)
		passage->delivered = *event;
	if (event->kind == EVENT_RECEIVED)
		passage->received = *event;
	if (event->kind == EVENT_HANDLER) {
		journal_note_event(passage->journal, event);
		run_node_queues(passage->node, endpoint)->handler_events_read++;
	}
	return 0;
}

static int take_events(struct passage *passage, enum run_endpoint endpoint)
{
	const struct queues *queues = run_node_queues(passage->node, endpoint);
	uint32_t *head = &passage->events_read[endpoint];
	int error = 0;

	while (!error && *head != queues->event_tail)
		error = take_event(passage, endpoint, &queues->events[(*head)++ % QUEUE_EVENTS]);
	return error;
}

/* Only a receive hears of dropped bytes, and the function may have taken none. */
static void watch_message(struct passage *passage)
{
	const struct node_state *state = passage->node->state;
	const uint16_t index = state->connections[RECEIVING_END].message_places[0];

	if (!index || passage->is_retired)
		return;
	passage->dropped = state->messages[index].dropped;
	passage->is_retired = state->messages[index].connection != RECEIVING_END;
}

static int step(struct passage *passage)
{
	struct run_node *node = passage->node;
	struct wire_frame *frame = wire_take(&node->wire);

	if (!frame)
		return run_node_tick(node);
	journal_note_frame(passage->journal, &frame->frame);

	int error = run_node_deliver(node, frame);

	journal_read_trace(passage->journal, node->state);
	watch_message(passage);
	if (!passage->fault.count)
		passage->fault = guard_last_fault(passage->guard);
	if (!error)
		error = take_events(passage, ENDPOINT_SENDER);
	return error ? error : take_events(passage, ENDPOINT_FUNCTION);
}

static bool has_ended(const struct passage *passage)
{
	const struct pool *sends = &passage->node->state->pools[POOL_SENDS];

	return passage->delivered.kind && sends->free_count == sends->highest;
}

/* Each segment is counted once, and a message has a bounded number, as do its handlers' sends. */
static int carry(struct passage *passage)
{
	const struct run_node *node = passage->node;
	const struct counters *counters = runtime_counters(node->runtime);
	uint64_t moved_at = node->now_ns;
	uint64_t progress = 0;
	int error = 0;

	while (!error && !has_ended(passage)) {
		if (progress != counters->segments_received + counters->messages_completed) {
			progress = counters->segments_received + counters->messages_completed;
			moved_at = node->now_ns;
		}
		if (node->now_ns - moved_at > LONGEST_STANDSTILL_NS)
			return spinet_fail(EDEADLK,
					   "the message has stopped, and nothing can move it on");
		error = step(passage);
	}
	return error;
}

int passage_run(struct passage *passage)
{
	int error = post_receive(passage);

	if (!error)
		error = post_send(passage);
	if (!error)
		error = carry(passage);
	if (error || passage->delivered.status || !passage->received.kind)
		return error;
	if (passage->traits->emits)
		passage->output_size = output_size_of(passage->options, passage->received.length);
	return write_output(passage, passage->output_size);
}
