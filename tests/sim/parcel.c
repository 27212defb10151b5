/* The two ends of a pipeline: what its origins send and are told, and what its receives get. */
#include "sim/pipeline.h"

#define PARCEL_TAG (1ULL << 48)
#define LEAST_RING (64U << 10)

static struct parcel parcels[MOST_PARCELS];
static uint32_t parcel_count;

void parcels_begin(void)
{
	parcel_count = 0;
}

struct parcel *parcel_tagged(uint64_t tag)
{
	demand(tag - PARCEL_TAG < parcel_count, "a parcel that nobody sent has come");
	return &parcels[tag - PARCEL_TAG];
}

struct supply parcel_supply(const struct parcel *parcel, uint32_t place)
{
	struct supply supply = { parcel->bytes, parcel->length, true };

	for (uint32_t i = parcel->first_place; i < place; i++) {
		const struct passage *passage = &parcel->passages[i];

		if (pipeline.places[i].has_function)
			supply = (struct supply){
				passage->output,
				pipeline.places[i].traits.emits ? passage->made : supply.length,
				passage->has_succeeded,
			};
	}
	return supply;
}

static void provide(void *subject)
{
	struct parcel *parcel = subject;
	struct application *application = parcel->to->application;

	if (!application || parcel->received.has_come || world.is_ending)
		return;

	struct operation *operation = operation_make(application, COMMAND_RECEIVE);
	struct receive_command *receive = &operation->command.receive;
	const bool is_flat = parcel->number < 4 && one_in(4);

	operation->parcel = parcel;
	receive->tag = PARCEL_TAG + parcel->number;
	receive->size = is_flat ? NOISE_SPAN : LEAST_RING << between(0, 1);
	receive->longest = is_flat ? receive->size : WIRE_MAX_LENGTH;
	receive->buffer.mask = is_flat ? NO_RING : receive->size - 1;
	receive->buffer.address = application_allocate(application, receive->size);
	trace("%s posts operation %u for p%u", parcel->to->name, operation->id, parcel->number);
	application_command(application, &operation->command);
}

void parcels_provide(const struct party *party)
{
	for (struct parcel *parcel = parcels; parcel < parcels + parcel_count; parcel++) {
		if (parcel->to == party)
			provide(parcel);
	}
}

/* It passes the sending end's function, as an active message to its own endpoint; or none. */
static void activate(struct operation *operation, const struct parcel *parcel)
{
	struct command *command = &operation->command;
	struct {
		struct wire_active active;
		uint64_t place;
	} data = { 0 };

	if (parcel->first_place == 0) {
		data.active.onward = command->connection;
		data.active.call.parameters_size = sizeof(data.place);
		command->connection = connection_ensure(parcel->from, parcel->from);
		command->function = name_id("sending");
	}
	command->send.operation = WIRE_ACTIVE;
	command->send.data_length =
		(uint16_t)(sizeof(data.active) + data.active.call.parameters_size);
	command->send.data = application_allocate(operation->application, sizeof(data));
	memcpy(operation->application->memory + command->send.data, &data, sizeof(data));
}

void parcel_send(struct party *from, uint32_t length)
{
	if (parcel_count == MOST_PARCELS)
		return;

	const bool replies = pipeline.action == DIRECTORY_REPLY;
	struct parcel *parcel = &parcels[parcel_count];
	struct operation *operation = operation_make(from->application, COMMAND_SEND);
	struct send_command *send = &operation->command.send;

	*parcel = (struct parcel){
		.number = parcel_count++,
		.from = from,
		.to = replies ? from : pipeline.sink,
		.bytes = noise(),
		.length = length,
		.first_place = replies || !one_in(3),
		.doomed_at = MOST_PLACES,
		.send = operation,
	};
	for (uint32_t i = 0; i < pipeline.place_count; i++)
		parcel->passages[i] =
			(struct passage){ .output = noise(), .appetite = (uint32_t)between(0, 7) };
	trace("%s sends p%u: operation %u, %u bytes, from place %u", from->name, parcel->number,
	      operation->id, length, parcel->first_place);
	operation->parcel = parcel;
	operation->command.connection = connection_ensure(from, pipeline.places[1].party);
	*send = (struct send_command){
		.source = { application_allocate(from->application, length), NO_RING },
		.length = length,
		.tag = PARCEL_TAG + parcel->number,
	};
	memcpy(from->application->memory + send->source.address, parcel->bytes, length);
	if (replies || parcel->first_place == 0 || one_in(2))
		activate(operation, parcel);
	application_command(from->application, &operation->command);
	after(up_to(world.patience), provide, parcel);
	if (one_in(world.cancels))
		after(up_to(world.patience + 50 * world.delay), operation_cancel, operation);
}

static bool has_excuse(const struct parcel *parcel)
{
	return pipeline.is_disturbed || world.is_tight || parcel->send->is_cancelled ||
	       world.longest_outage > SILENCE_LIMIT * MS / 2;
}

static void check_delivery(const struct parcel *parcel, const struct event *event)
{
	const uint32_t stage = parcel->doomed_at + 1 - parcel->first_place;
	const uint8_t cause = event->stage > 1 ? event->cause : event->status;

	if (!event->status)
		demand(parcel->doomed_at == MOST_PLACES &&
			       parcel_supply(parcel, pipeline.place_count).is_whole &&
			       (parcel->received.has_come ? !parcel->received.status :
							    pipeline.is_disturbed),
		       "p%u is called delivered, but has not reached its end", parcel->number);
	else
		demand(has_excuse(parcel) || (parcel->doomed_at < MOST_PLACES &&
					      event->stage == stage && cause == SPINET_BAD_DATA),
		       "p%u is said to have failed at stage %u with status %u, which had no cause",
		       parcel->number, event->stage, cause);
}

static void check_output(struct operation *operation, uint64_t end)
{
	const struct receive_command *receive = &operation->command.receive;
	const uint8_t *buffer = operation->application->memory + receive->buffer.address;
	const struct supply supply = parcel_supply(operation->parcel, pipeline.place_count);

	for (uint64_t offset = operation->progress, run; offset < end; offset += run) {
		run = MIN(end - offset, receive->size - (offset & receive->buffer.mask));
		demand(end <= supply.length && !memcmp(buffer + (offset & receive->buffer.mask),
						       supply.bytes + offset, run),
		       "operation %u has wrong bytes of p%u, between %lu and %lu", operation->id,
		       operation->parcel->number, offset, offset + run);
	}
	operation->progress = MAX(operation->progress, end);
}

static void check_reception(struct operation *operation, const struct event *event)
{
	struct parcel *parcel = operation->parcel;
	const struct supply supply = parcel_supply(parcel, pipeline.place_count);

	if (event->tag)
		parcel->received = (struct ending){ true, event->status };
	if (event->status) {
		demand(has_excuse(parcel) || parcel->doomed_at < MOST_PLACES || !event->tag,
		       "p%u fails in its receive with status %u, which had no cause",
		       parcel->number, event->status);
		return;
	}
	demand(supply.is_whole && event->length == supply.length && !event->value,
	       "a part of p%u passes for the whole in its receive", parcel->number);
	check_output(operation, event->length);
}

void parcel_take_event(struct operation *operation, const struct event *event)
{
	operation->has_ended = event->kind == EVENT_DELIVERED || event->kind == EVENT_RECEIVED;
	if (event->kind == EVENT_DELIVERED)
		check_delivery(operation->parcel, event);
	else if (event->kind == EVENT_RECEIVED)
		check_reception(operation, event);
	else if (event->kind == EVENT_PROGRESS)
		check_output(operation, event->value);
}
