/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receives and probes. */
#include <inttypes.h>
#include <sys/param.h>

#include <internal/wire.h>

#include "base/options.h"
#include "endpoint/endpoint.h"

/* Nothing wakes a probe when its peer's connection closes, so it asks again this often. */
#define PROBE_AGAIN_NS ((int64_t)(500 * MILLISECOND_NS))

static int check_persistence(uint64_t size, const struct spinet_receive_options *options)
{
	if (options->stream && (options->persistent || options->truncate))
		return spinet_fail(EINVAL, "a stream can be neither persistent nor truncated");
	if ((options->append || options->quiet) && !options->persistent)
		return spinet_fail(EINVAL, "only a persistent receive can append, or be quiet");
	if (options->append && (options->discard || !options->longest || options->longest > size))
		return spinet_fail(
			EINVAL,
			"a receive that appends needs a buffer, and a `longest` that fits it");
	return 0;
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
		.truncate = options->truncate,
		.persistent = options->persistent,
		.append = options->append,
		.quiet = options->quiet,
	};
	if (receive->longest > room && !options->function)
		return spinet_fail(
			EINVAL, "a buffer of %" PRIu64 " bytes cannot take a message of %" PRIu64,
			size, receive->longest);
	if (receive->shortest > receive->longest && !options->truncate)
		return spinet_fail(EINVAL,
				   "no message has at least %" PRIu64 " bytes and at most %" PRIu64,
				   receive->shortest, receive->longest);

	int error = is_stream ? check_ring(size) : 0;

	if (!error)
		error = check_persistence(size, options);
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

	const uint64_t ring = command.receive.buffer.mask + 1;

	if (!error)
		error = check_room(
			endpoint,
			(struct room){ .receives = 1, .commands = 1, .are_streams = ring });
	if (error)
		return error;
	command.operation = operation_begin(endpoint, OPERATION_RECEIVE, how.context, ring)->id;
	command.connection = how.from;
	command.function = how.function ? name_id(how.function) : 0;
	command.counter = (uint16_t)how.counter;
	command_queue(endpoint, &command);
	commands_submit(endpoint, how.more);
	return command.operation;
}

/* Says whether there is such a message, once the commands before the probe have been obeyed. */
static int probe_once(struct spinet_endpoint *endpoint,
		      const struct spinet_receive_options *options)
{
	const struct event *answer = &endpoint->queues->probed;
	int error = check_room(endpoint, (struct room){ .commands = 1 });

	if (error)
		return error;
	command_queue(endpoint,
		      &(struct command){
			      .kind = COMMAND_PROBE,
			      .operation = UINT32_MAX,
			      .connection = options->from,
			      .receive = { .tag = options->tag, .ignore = options->ignore },
		      });
	commands_announce(endpoint);
	error = counter_await(endpoint, COUNTER_PROBES, ++endpoint->probes,
			      deadline_after((int64_t)(SERVICE_TIMEOUT_MS * MILLISECOND_NS)));
	if (error == -ETIMEDOUT)
		return spinet_fail(ETIMEDOUT, "the node has not answered the probe");
	if (error || answer->kind == EVENT_PROBED)
		return error ? error : 1;
	if (answer->status == SPINET_INVALID)
		return spinet_fail(EINVAL, "the probe names a peer of another endpoint");
	return answer->status ? spinet_fail(ECONNRESET, "no message can come from that peer: %s",
					    spinet_status_text(answer->status)) :
				0;
}

/* Returns 0 when it is time to probe again. */
static int await_news(struct spinet_endpoint *endpoint, uint64_t news, spinet_peer from,
		      uint64_t deadline)
{
	const uint64_t again = deadline_after(from ? PROBE_AGAIN_NS : SPINET_FOREVER);
	const int error = counter_await(endpoint, COUNTER_NEWS, news + 1, MIN(deadline, again));

	return error == -ETIMEDOUT ? 0 : error;
}

int spinet_probe(struct spinet_endpoint *endpoint, const struct spinet_receive_options *options,
		 struct spinet_event *found, int64_t timeout_ns)
{
	const uint64_t deadline = deadline_after(timeout_ns);
	const struct event *answer = &endpoint->queues->probed;
	struct spinet_receive_options how;
	int result = options_copy(&how, options);

	while (result == 0) {
		const uint64_t news = counter_value(endpoint, COUNTER_NEWS);

		result = probe_once(endpoint, &how);
		if (result == 0 && now_ns() >= deadline)
			return 0;
		if (result == 0)
			result = await_news(endpoint, news, how.from, deadline);
	}
	if (result > 0)
		*found = (struct spinet_event){ .tag = answer->tag,
						.length = answer->length,
						.value = answer->value,
						.peer = answer->connection };
	return result;
}
