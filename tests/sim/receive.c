/* An application's receives, and what must be in their buffers. */
#include "sim/application.h"

#define LEAST_RING (16U << 10)

static uint8_t *buffer_of(const struct operation *operation)
{
	return operation->application->memory + operation->command.receive.buffer.address;
}

static bool is_stream(const struct operation *operation)
{
	return operation->command.receive.buffer.mask != NO_RING;
}

static bool tag_matches(const struct operation *operation, const struct letter *letter)
{
	const struct receive_command *receive = &operation->command.receive;

	return !((receive->tag ^ letter->tag) & ~receive->ignore);
}

/* Its forwarder's ring fills while it waits, so it must not wait for a relative to end. */
static bool holds_others_up(const struct letter *letter)
{
	return letter->length > RING_SIZE / 2 && letter->root->next_relative;
}

/* One that names a connection counts only for the letter that it was posted for. */
static bool could_take(const struct operation *operation, const struct letter *letter)
{
	return operation->command.kind == COMMAND_RECEIVE && !operation->has_ended &&
	       operation->application == letter->to->application &&
	       tag_matches(operation, letter) &&
	       (operation == letter->receive ||
		(!operation->command.connection && !holds_others_up(letter)));
}

/* A vector, as the `unpack` function reads it. */
static void lay_out(struct operation *operation, uint32_t length)
{
	struct receive_command *receive = &operation->command.receive;
	struct spinet_layout layout = {
		.version = SPINET_LAYOUT_VERSION,
		.root = { .kind = SPINET_LAYOUT_STRIDED, .size = length },
	};

	operation->block = (uint32_t)between(length / 200 + 1, length);
	operation->stride = operation->block + (uint32_t)between(0, 40);
	layout.root.unit = operation->block;
	layout.root.stride = operation->stride;
	receive->size = (uint64_t)((length - 1) / operation->block + 1) * operation->stride;
	receive->argument_size = sizeof(layout);
	receive->argument = application_allocate(operation->application, sizeof(layout));
	memcpy(operation->application->memory + receive->argument, &layout, sizeof(layout));
	operation->command.function = name_id("unpack");
}

static void choose_buffer(struct operation *operation, uint32_t length)
{
	struct receive_command *receive = &operation->command.receive;

	receive->buffer.mask = NO_RING;
	receive->size = receive->longest = length + (one_in(2) ? up_to(2000) : 0);
	if (one_in(6)) {
		receive->size = LEAST_RING << between(0, 3);
		receive->buffer.mask = receive->size - 1;
		receive->longest = WIRE_MAX_LENGTH;
	} else if (one_in(20)) {
		receive->discard = true;
		receive->size = 0;
	} else if (length && !receive->ignore && one_in(10)) {
		lay_out(operation, length);
	} else if (length && !world.has_wild_party && one_in(40)) {
		receive->size = receive->longest = length - 1;
	} else if (!world.has_wild_party && one_in(40)) {
		receive->shortest = length + 1;
	}
	if (!operation->block && one_in(5))
		operation->command.function = name_id("greeter");
	receive->buffer.address = application_allocate(operation->application, receive->size);
	memset(buffer_of(operation), CANARY, receive->size);
}

static struct operation *post(const struct letter *letter)
{
	struct party *party = letter->to;
	struct operation *operation = operation_make(party->application, COMMAND_RECEIVE);
	struct receive_command *receive = &operation->command.receive;
	const bool is_free = !holds_others_up(letter);

	receive->tag = letter->tag;
	/* A forward that took its parent's receive would wait for the parent for ever. */
	if (!world.has_wild_party && is_free && one_in(8) && !letter->root->next_relative)
		receive->ignore = TAG_NUMBER;
	if (letter->from && is_free && one_in(4))
		operation->command.connection = connection_find(party, letter->from);
	choose_buffer(operation, letter->length);
	trace("%s posts operation %u for m%u: %lu bytes%s%s%s", party->name, operation->id,
	      letter->number, receive->size, is_stream(operation) ? ", a stream" : "",
	      receive->ignore ? ", any of its class" : "", operation->block ? ", unpacked" : "");
	application_command(party->application, &operation->command);
	if (one_in(world.cancels))
		after(up_to(world.patience + 50 * world.delay), operation_cancel, operation);
	return operation;
}

void receive_provide(void *subject)
{
	struct letter *letter = subject;

	if (!letter->to->application || letter->received.has_come || world.is_ending)
		return;
	EACH_OPERATION(operation) {
		if (could_take(operation, letter)) {
			letter->receive = operation;
			return;
		}
	}
	letter->receive = post(letter);
}

void receive_provide_soon(struct letter *letter)
{
	after(up_to(world.patience), receive_provide, letter);
}

/* ---- Bytes ---- */

/* Where a byte of the message belongs, and how many from there on lie together. */
static uint64_t locate(const struct operation *operation, uint64_t offset, uint64_t *run)
{
	const struct receive_command *receive = &operation->command.receive;

	if (operation->block) {
		*run = operation->block - offset % operation->block;
		return offset / operation->block * operation->stride + offset % operation->block;
	}
	*run = receive->size - (offset & receive->buffer.mask);
	return offset & receive->buffer.mask;
}

/* Checks bytes of the message, and makes them canaries, so that a later write shows. */
static void consume(struct operation *operation, uint64_t end)
{
	const struct letter *letter = operation->letter;
	const uint64_t hole_end = (uint64_t)letter->hole_offset + letter->hole_length;

	for (uint64_t offset = operation->progress, run; offset < end; offset += run) {
		uint8_t *bytes = buffer_of(operation) + locate(operation, offset, &run);
		const bool is_hole = offset >= letter->hole_offset && offset < hole_end;

		run = MIN(run, end - offset);
		if (offset < hole_end)
			run = MIN(run, (is_hole ? hole_end : letter->hole_offset) - offset);
		demand(is_hole ? is_canary(bytes, run) :
				 memcmp(bytes, letter->output + offset, run) == 0,
		       "operation %u has wrong bytes of m%u, between %lu and %lu", operation->id,
		       letter->number, offset, offset + run);
		memset(bytes, CANARY, run);
	}
	operation->progress = MAX(operation->progress, end);
}

/* After a failure, the message's own places may hold anything. */
static void discard_rest(const struct operation *operation)
{
	const struct receive_command *receive = &operation->command.receive;
	const uint64_t length = operation->letter->length;

	if (length > receive->longest || length < receive->shortest || receive->discard)
		return;
	for (uint64_t offset = operation->progress, run; offset < length; offset += run) {
		uint8_t *bytes = buffer_of(operation) + locate(operation, offset, &run);

		run = MIN(run, length - offset);
		memset(bytes, CANARY, run);
	}
}

void receive_check_untouched(const struct operation *operation)
{
	const uint64_t size = operation->command.receive.size;
	const uint8_t *buffer = buffer_of(operation);

	demand(is_canary(buffer - MARGIN, MARGIN) && is_canary(buffer + size, MARGIN),
	       "bytes beside the buffer of operation %u have been written", operation->id);
	demand(!operation->has_ended || operation->parcel || is_canary(buffer, size),
	       "the buffer of operation %u has been written outside its message, or too late",
	       operation->id);
}

void receive_advance(struct operation *operation)
{
	if (!is_stream(operation) || operation->advanced == operation->progress)
		return;
	operation->advanced = operation->progress;
	application_command(operation->application,
			    &(struct command){ .kind = COMMAND_ADVANCE_RECEIVE,
					       .operation = operation->id,
					       .bytes = operation->advanced });
}

/* ---- Events ---- */

static struct letter *identify(struct operation *operation, const struct event *event)
{
	struct party *party = operation->application->party;
	const uint32_t from = operation->command.connection;
	struct letter *letter = letter_find(
		event->tag, association_of(party->node, event->connection)->peer, party);

	demand(letter && (letter->length == event->length ||
			  ((event->status || event->kind == EVENT_PROGRESS) &&
			   letter_may_have_length(letter, event->length))),
	       "operation %u gets a message that nobody sent", operation->id);
	demand(tag_matches(operation, letter) && (!from || from == event->connection) &&
		       (!operation->letter || operation->letter == letter),
	       "operation %u gets m%u, which is not for it", operation->id, letter->number);
	demand(letter->is_opened && !letter->received.has_come,
	       "m%u is received twice, or before its header handler", letter->number);
	return operation->letter = letter;
}

static void end_without_message(const struct operation *operation, uint8_t status)
{
	const uint32_t from = operation->command.connection;

	demand((status == SPINET_CANCELLED && operation->is_cancelled) ||
		       ((status == SPINET_PEER_CLOSED || status == SPINET_PEER_SILENT) && from &&
			!connection_is_live(operation->application->party->node, from)),
	       "operation %u ends with no message and status %u, which had no cause", operation->id,
	       status);
	demand(!operation->letter, "operation %u has lost its message", operation->id);
}

static void end_with_message(struct operation *operation, const struct event *event)
{
	const struct receive_command *receive = &operation->command.receive;
	struct letter *letter = identify(operation, event);
	const bool is_too_long = letter->length > receive->longest;
	const bool is_too_short = letter->length < receive->shortest;

	letter->received = (struct ending){ true, event->status };
	letter->excuses |=
		(is_too_long ? EXCUSE(SPINET_TOO_LONG) : 0) |
		(is_too_short ? EXCUSE(SPINET_TOO_SHORT) : 0) |
		(operation->is_cancelled ? EXCUSE(SPINET_CANCELLED) | EXCUSE(SPINET_ABORTED) : 0);
	if (event->status)
		return discard_rest(operation);
	demand(!is_too_long && !is_too_short, "m%u does not fit the receive that took it",
	       letter->number);
	demand(!letter->running && (letter->completion.has_come || !letter->is_active ||
				    !(letter->traits.handlers >> HANDLER_COMPLETION & 1)),
	       "m%u is received before its handlers have ended", letter->number);
	demand(letter->is_greeted == (operation->command.function == name_id("greeter")),
	       "m%u has not met its receive's function", letter->number);
	demand(event->value == letter->hole_length, "m%u is said to lack %lu bytes, not %u",
	       letter->number, event->value, letter->hole_length);
	if (!receive->discard)
		consume(operation, letter->length);
}

void receive_take_event(struct operation *operation, const struct event *event)
{
	if (event->kind == EVENT_PROGRESS) {
		demand(is_stream(operation) && event->value <= identify(operation, event)->length,
		       "operation %u has a stray PROGRESS", operation->id);
		return consume(operation, event->value);
	}
	demand(event->kind == EVENT_RECEIVED, "operation %u has a stray event of kind %u",
	       operation->id, event->kind);
	if (event->tag)
		end_with_message(operation, event);
	else
		end_without_message(operation, event->status);
	operation->has_ended = true;
	receive_check_untouched(operation);
	EACH_LETTER(letter) {
		if (letter->receive == operation && letter->wants_receive &&
		    !letter->received.has_come)
			receive_provide_soon(letter);
	}
}
