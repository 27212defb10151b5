/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends, and what remote accesses and broadcasts share with them. */
#include <inttypes.h>

#include <internal/wire.h>

#include "base/options.h"
#include "endpoint/endpoint.h"

static int check_options(uint64_t length, const struct spinet_send_options *options)
{
	if (length > SPINET_MAX_MESSAGE)
		return spinet_fail(EMSGSIZE, "a message has at most 1 TiB, not %" PRIu64 " bytes",
				   length);
	if (options->header_data_length > SPINET_MAX_HEADER_DATA)
		return spinet_fail(EMSGSIZE, "header data has at most %d bytes, not %u",
				   SPINET_MAX_HEADER_DATA, options->header_data_length);
	if (options->header_data_length && !options->header_data)
		return spinet_fail(EFAULT, "the header data has a length, but is NULL");
	if (options->filler && options->ring)
		return spinet_fail(EINVAL, "a stream cannot have a filler");
	if (options->argument_length > UINT32_MAX)
		return spinet_fail(EMSGSIZE, "a filler's argument must be under 4 GiB");

	int error = options->ring ? check_ring(options->ring) : 0;

	if (!error)
		error = check_counter(options->counter);
	return error ? error : check_trigger(options);
}

static int find_in_heap(const struct spinet_endpoint *endpoint, const void *data,
			const struct spinet_send_options *options, struct send_command *send)
{
	const uint64_t size = options->filler ? options->source_size :
			      options->ring   ? options->ring :
						send->length;
	int error = heap_address(endpoint, "the send's buffer", data, size, &send->source.address);

	if (!error)
		error = heap_address(endpoint, "the filler's argument", options->argument,
				     options->argument_length, &send->argument);
	if (!error && options->header_data_length > COPIED_HEADER_DATA)
		error = heap_address(endpoint, "the header data", options->header_data,
				     options->header_data_length, &send->data);
	return error;
}

int send_prepare(const struct spinet_endpoint *endpoint, const void *data, uint64_t length,
		 const struct spinet_send_options *options, struct command *command)
{
	const int error = check_options(length, options);

	*command = (struct command){
		.kind = COMMAND_SEND,
		.function = options->function ? name_id(options->function) : 0,
		.counter = (uint16_t)options->counter,
		.trigger = options->trigger,
		.threshold = options->threshold,
		.send = { .source.mask = options->ring ? options->ring - 1 : NO_RING,
			  .length = length,
			  .tag = options->tag,
			  .size = options->source_size,
			  .argument_size = (uint32_t)options->argument_length,
			  .filler = options->filler ? name_id(options->filler) : 0,
			  .data_length = (uint16_t)options->header_data_length },
	};
	return error ? error : find_in_heap(endpoint, data, options, &command->send);
}

struct operation *send_begin(struct spinet_endpoint *endpoint, const struct send_command *send,
			     void *context)
{
	const enum operation_kind kind = send->operation == WIRE_GET	? OPERATION_GET :
					 send->operation == WIRE_ATOMIC ? OPERATION_ATOMIC :
									  OPERATION_SEND;
	struct operation *operation =
		operation_begin(endpoint, kind, context, send->source.mask + 1);

	operation->length = kind == OPERATION_SEND ? send->length : send->size;
	return operation;
}

/* `header_data`, unless it is NULL, is short and is copied. */
struct operation *send_queue(struct spinet_endpoint *endpoint, const struct command *command,
			     void *context, const void *header_data)
{
	struct operation *operation = send_begin(endpoint, &command->send, context);
	uint8_t *copy = endpoint->queues->header_data[operation->id % QUEUE_SENDS];
	struct command queued = *command;

	if (header_data) {
		memcpy(copy, header_data, command->send.data_length);
		queued.send.data = (uint64_t)(copy - endpoint->memory);
	}
	queued.operation = operation->id;
	tally_enter(endpoint, operation, &queued);
	command_queue(endpoint, &queued);
	return operation;
}

int check_send(struct spinet_endpoint *endpoint, spinet_peer peer,
	       const struct spinet_send_options *options)
{
	if (peer == SPINET_ANY_PEER)
		return spinet_fail(EINVAL,
				   "a send needs a peer, from spinet_connect() or an event");
	return check_room(endpoint,
			  (struct room){ .sends = 1, .commands = 1, .are_streams = options->ring });
}

spinet_operation send_post(struct spinet_endpoint *endpoint, spinet_peer peer,
			   struct command *command, const struct spinet_send_options *options)
{
	int error = check_send(endpoint, peer, options);

	if (!error && !is_matched(command->send.operation) && !command->trigger)
		error = tally_provide(endpoint, peer);
	if (error)
		return error;
	command->connection = peer;

	const bool copies = options->header_data_length <= COPIED_HEADER_DATA;
	const uint32_t id = send_queue(endpoint, command, options->context,
				       copies ? options->header_data : NULL)
				    ->id;

	commands_submit(endpoint, options->more);
	return id;
}

spinet_operation spinet_send(struct spinet_endpoint *endpoint, spinet_peer peer, const void *data,
			     uint64_t length, const struct spinet_send_options *options)
{
	struct spinet_send_options how;
	struct command command;
	int error = options_copy(&how, options);

	if (!error)
		error = send_prepare(endpoint, data, length, &how, &command);
	return error ? error : send_through_binding(endpoint, peer, &command, &how);
}
