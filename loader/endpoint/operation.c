/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends and receives: each call checks its arguments, writes a command and rings the doorbell. */
#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

#include <internal/wire.h>

#include "base/options.h"
#include "endpoint/endpoint.h"

/* The doorbell's ring is full only for as long as softirq takes to drain it. */
#define RING_ATTEMPTS 1000

static uint32_t unread_commands(const struct spinet_endpoint *endpoint)
{
	return endpoint->command_tail -
	       __atomic_load_n(&endpoint->queues->command_head, __ATOMIC_ACQUIRE);
}

bool commands_are_unread(const struct spinet_endpoint *endpoint)
{
	return unread_commands(endpoint) != 0;
}

/* If the bell is lost after all, the next wait or a long enough poll rings it again. */
void commands_announce(struct spinet_endpoint *endpoint)
{
	const uint32_t size = __atomic_load_n(&endpoint->queues->bell_size, __ATOMIC_RELAXED);

	__atomic_store_n(&endpoint->queues->command_tail, endpoint->command_tail, __ATOMIC_RELEASE);
	for (int attempt = 0; attempt < RING_ATTEMPTS; attempt++) {
		const int error = bell_ring(endpoint->bell, endpoint->heap, size);

		if (error != -ENOBUFS && error != -EAGAIN)
			return;
		sched_yield();
	}
}

static void command_queue(struct spinet_endpoint *endpoint, const struct command *command)
{
	endpoint->queues->commands[endpoint->command_tail++ % QUEUE_COMMANDS] = *command;
}

int check_room(struct spinet_endpoint *endpoint, uint32_t sends, uint32_t receives,
	       uint32_t commands)
{
	if (endpoint_is_gone(endpoint))
		return spinet_fail(ENOTCONN, "the node has been unloaded");
	if (endpoint->sends + sends > SPINET_MAX_SENDS)
		return spinet_fail(EAGAIN, "the endpoint has its limit of %d unfinished sends",
				   SPINET_MAX_SENDS);
	if (endpoint->receives + receives > SPINET_MAX_RECEIVES)
		return spinet_fail(EAGAIN, "the endpoint has its limit of %d unfinished receives",
				   SPINET_MAX_RECEIVES);
	/* Softirq reads them, so it only has to be given the CPU. */
	for (int attempt = 0; unread_commands(endpoint) + commands > QUEUE_COMMANDS; attempt++) {
		if (attempt == RING_ATTEMPTS)
			return spinet_fail(EAGAIN,
					   "the node has not read the endpoint's commands yet");
		pause_ns(MILLISECOND_NS);
		commands_announce(endpoint);
	}
	return 0;
}

struct operation *operation_begin(struct spinet_endpoint *endpoint, bool is_send, void *context)
{
	const uint32_t index = endpoint->free[--endpoint->free_count];
	struct operation *operation = &endpoint->operations[index];
	const uint32_t uses = operation->uses % (UINT32_MAX / QUEUE_OPERATIONS) + 1;

	*operation = (struct operation){
		.id = uses * QUEUE_OPERATIONS + index,
		.uses = uses,
		.is_send = is_send,
		.context = context,
	};
	endpoint->sends += is_send;
	endpoint->receives += !is_send;
	return operation;
}

struct operation *operation_find(struct spinet_endpoint *endpoint, uint32_t id)
{
	struct operation *operation = &endpoint->operations[id % QUEUE_OPERATIONS];

	return id && operation->id == id ? operation : NULL;
}

void operation_end(struct spinet_endpoint *endpoint, struct operation *operation)
{
	if (operation->is_broadcast)
		broadcast_release(endpoint, operation->broadcast);
	endpoint->sends -= operation->is_send;
	endpoint->receives -= !operation->is_send;
	endpoint->free[endpoint->free_count++] = (uint16_t)(operation->id % QUEUE_OPERATIONS);
	operation->id = 0;
}

static int check_ring(uint64_t size)
{
	if (size >= SPINET_MIN_RING && (size & (size - 1)) == 0)
		return 0;
	return spinet_fail(EINVAL,
			   "a stream's ring is a power of two of at least %llu bytes, not %" PRIu64,
			   SPINET_MIN_RING, size);
}

static int check_counter(uint32_t counter)
{
	if (counter < SPINET_COUNTERS)
		return 0;
	return spinet_fail(EINVAL, "counters are numbered 1 to %d, not %u", SPINET_COUNTERS - 1,
			   counter);
}

int send_prepare(const struct spinet_endpoint *endpoint, const void *data, uint64_t length,
		 const struct spinet_send_options *options, struct command *command)
{
	*command = (struct command){
		.kind = COMMAND_SEND,
		.function = options->function ? name_id(options->function) : 0,
		.counter = options->counter,
		.send = { .source.mask = options->ring ? options->ring - 1 : NO_RING,
			  .length = length,
			  .tag = options->tag,
			  .data_length = options->header_data_length },
	};
	if (length > SPINET_MAX_MESSAGE)
		return spinet_fail(EMSGSIZE, "a message has at most 1 TiB, not %" PRIu64 " bytes",
				   length);
	if (options->header_data_length > SPINET_MAX_HEADER_DATA)
		return spinet_fail(EMSGSIZE, "header data has at most %d bytes, not %u",
				   SPINET_MAX_HEADER_DATA, options->header_data_length);

	int error = options->ring ? check_ring(options->ring) : 0;

	if (!error)
		error = check_counter(options->counter);
	if (!error)
		error = heap_address(endpoint, "the send's buffer", data,
				     options->ring ? options->ring : length,
				     &command->send.source.address);
	return error ? error :
		       heap_address(endpoint, "the header data", options->header_data,
				    options->header_data_length, &command->send.data);
}

struct operation *send_begin(struct spinet_endpoint *endpoint, const struct send_command *send,
			     void *context)
{
	struct operation *operation = operation_begin(endpoint, true, context);

	operation->ring = send->source.mask + 1;
	operation->length = send->length;
	return operation;
}

struct operation *send_queue(struct spinet_endpoint *endpoint, struct command *command,
			     void *context)
{
	struct operation *operation = send_begin(endpoint, &command->send, context);

	command->operation = operation->id;
	command_queue(endpoint, command);
	return operation;
}

spinet_operation spinet_send(struct spinet_endpoint *endpoint, spinet_peer peer, const void *data,
			     uint64_t length, const struct spinet_send_options *options)
{
	struct spinet_send_options how;
	struct command command;
	int error = options_copy(&how, options);

	if (!error && peer == SPINET_ANY_PEER)
		error = spinet_fail(EINVAL,
				    "a send needs a peer, from spinet_connect() or an event");
	if (!error)
		error = send_prepare(endpoint, data, length, &how, &command);
	if (!error)
		error = check_room(endpoint, 1, 0, 1);
	if (error)
		return error;
	command.connection = peer;
	send_queue(endpoint, &command, how.context);
	commands_announce(endpoint);
	return command.operation;
}

static int receive_prepare(const struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
			   const struct spinet_receive_options *options,
			   struct receive_command *receive)
{
	const bool is_stream = options->stream && !options->discard;
	const uint64_t room = is_stream || options->discard ? SPINET_MAX_MESSAGE : size;

	*receive = (struct receive_command){
		.buffer.mask = is_stream ? size - 1 : NO_RING,
		.size = options->discard ? 0 : size,
		.shortest = options->shortest,
		.longest = options->longest ? options->longest : room,
		.tag = options->tag,
		.ignore = options->ignore,
		.argument_size = options->argument_length,
		.discard = options->discard,
	};
	if (receive->longest > room && !options->function)
		return spinet_fail(
			EINVAL, "a buffer of %" PRIu64 " bytes cannot take a message of %" PRIu64,
			size, receive->longest);

	int error = is_stream ? check_ring(size) : 0;

	if (!error)
		error = check_counter(options->counter);
	if (!error)
		error = heap_address(endpoint, "the receive's buffer", buffer, receive->size,
				     &receive->buffer.address);
	return error ? error :
		       heap_address(endpoint, "the receive's argument", options->argument,
				    options->argument_length, &receive->argument);
}

spinet_operation spinet_receive(struct spinet_endpoint *endpoint, void *buffer, uint64_t size,
				const struct spinet_receive_options *options)
{
	struct spinet_receive_options how;
	struct command command = { .kind = COMMAND_RECEIVE };
	int error = options_copy(&how, options);

	if (!error)
		error = receive_prepare(endpoint, buffer, size, &how, &command.receive);
	if (!error)
		error = check_room(endpoint, 0, 1, 1);
	if (error)
		return error;

	struct operation *operation = operation_begin(endpoint, false, how.context);

	operation->ring = command.receive.buffer.mask + 1;
	command.operation = operation->id;
	command.connection = how.from;
	command.function = how.function ? name_id(how.function) : 0;
	command.counter = how.counter;
	command_queue(endpoint, &command);
	commands_announce(endpoint);
	return command.operation;
}

static struct operation *unfinished(struct spinet_endpoint *endpoint, spinet_operation id)
{
	struct operation *operation =
		id == (uint32_t)id ? operation_find(endpoint, (uint32_t)id) : NULL;

	if (!operation)
		(void)spinet_fail(ENOENT, "operation %" PRId64 " has ended, or never began", id);
	return operation;
}

/* Gives a command to an operation, or to each send of a broadcast. */
static int tell(struct spinet_endpoint *endpoint, const struct operation *operation, uint32_t kind,
		uint64_t bytes)
{
	uint32_t ids[MOST_BRANCHES] = { operation->id };
	const size_t count =
		operation->is_broadcast ? broadcast_branches(operation->broadcast, ids) : 1;
	const int error = check_room(endpoint, 0, 0, (uint32_t)count);

	if (error)
		return error;
	for (size_t i = 0; i < count; i++)
		command_queue(
			endpoint,
			&(struct command){ .kind = kind, .operation = ids[i], .bytes = bytes });
	commands_announce(endpoint);
	return 0;
}

int spinet_advance(struct spinet_endpoint *endpoint, spinet_operation operation, uint64_t bytes)
{
	const struct operation *found = unfinished(endpoint, operation);

	if (!found)
		return -ENOENT;
	if (!found->ring)
		return spinet_fail(EINVAL, "only a stream can be advanced");

	const uint64_t most = found->is_send ? MIN(found->progress + found->ring, found->length) :
					       found->progress;

	if (bytes > most)
		return spinet_fail(EINVAL,
				   "the stream can be advanced to %" PRIu64 " bytes, not %" PRIu64
				   ", by the events read so far",
				   most, bytes);
	return tell(endpoint, found,
		    found->is_send ? COMMAND_ADVANCE_SEND : COMMAND_ADVANCE_RECEIVE, bytes);
}

int spinet_cancel(struct spinet_endpoint *endpoint, spinet_operation operation)
{
	const struct operation *found = unfinished(endpoint, operation);

	if (!found)
		return -ENOENT;
	return tell(endpoint, found, found->is_send ? COMMAND_CANCEL_SEND : COMMAND_CANCEL_RECEIVE,
		    0);
}
