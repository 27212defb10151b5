/* An application's sends: whole, streamed and broadcast. */
#include "sim/application.h"

#define HOST_BYTES sizeof(((struct spin_address *)0)->host)
#define LEAST_RING (16U << 10)

void send_add_branches(struct letter *head)
{
	const uint32_t first = (uint32_t)between(0, world.node_count - 1);
	uint32_t hosts = 1;

	head->is_broadcast = true;
	for (uint32_t i = 0; i < world.node_count; i++) {
		struct node *node = &world.nodes[(first + i) % world.node_count];

		if (node == head->to->node || one_in(8))
			continue;

		struct letter *branch = letter_derive(head, FROM_BRANCH,
						      &node->parties[head->to->endpoint - 1], true);

		branch->is_broadcast = true;
		branch->host = hosts++;
		if (one_in(2))
			receive_provide(branch);
	}
}

static void write_header_data(struct operation *operation)
{
	struct letter *letter = operation->letter;
	struct send_command *send = &operation->command.send;
	uint8_t *memory = operation->application->memory;

	if (!letter->is_broadcast && one_in(4)) {
		letter->data = noise();
		letter->data_length = send->data_length = (uint16_t)up_to(SPIN_MAX_HEADER_DATA);
		send->data = application_allocate(operation->application, send->data_length);
		memcpy(memory + send->data, letter->data, send->data_length);
	}
	if (!letter->is_broadcast)
		return;
	operation->command.function = name_id("broadcast");
	send->siblings = (uint16_t)between(1, 3);
	send->data = application_allocate(operation->application, MOST_NODES * HOST_BYTES);
	for (const struct letter *branch = letter->twin; branch; branch = branch->twin) {
		memcpy(memory + send->data + (branch->host - 1) * HOST_BYTES,
		       address_of(branch->to).host, HOST_BYTES);
		send->data_length += (uint16_t)HOST_BYTES;
	}
}

void send_post(struct letter *letter)
{
	struct application *application = letter->from->application;
	struct operation *operation = operation_make(application, COMMAND_SEND);
	struct send_command *send = &operation->command.send;
	const uint64_t ring = one_in(6) ? LEAST_RING << between(0, 3) : 0;

	trace("%s sends m%u to %s: operation %u, %u bytes, ring %lu", letter->from->name,
	      letter->number, letter->to->name, operation->id, letter->length, ring);
	operation->letter = letter;
	operation->command.connection = letter->connection =
		connection_ensure(letter->from, letter->to);
	send->length = letter->length;
	send->tag = letter->tag;
	send->source.mask = ring - 1;
	send->source.address = application_allocate(application, ring ? ring : letter->length);
	if (!ring)
		memcpy(application->memory + send->source.address, letter->bytes, letter->length);
	write_header_data(operation);
	application_command(application, &operation->command);
	send_advance(operation);
	if (one_in(world.cancels))
		after(up_to(world.patience + 50 * world.delay), operation_cancel, operation);
}

static void advance_later(void *subject)
{
	struct operation *operation = subject;

	if (operation->application->is_alive && !operation->has_ended)
		send_advance(operation);
}

/* Fills a stream's ring as far as its events allow; at times in two goes, cut anywhere. */
void send_advance(struct operation *operation)
{
	const struct send_command *send = &operation->command.send;
	const uint64_t ring = send->source.mask + 1;
	uint8_t *memory = operation->application->memory + send->source.address;
	uint64_t end = MIN(operation->progress + ring, send->length);

	if (!ring || end <= operation->advanced)
		return;
	if (one_in(3)) {
		end = between(operation->advanced, end);
		after(up_to(world.patience), advance_later, operation);
	}
	while (operation->advanced < end) {
		const uint64_t within = operation->advanced % ring;
		const uint64_t size = MIN(end - operation->advanced, ring - within);

		memcpy(memory + within, operation->letter->bytes + operation->advanced, size);
		operation->advanced += size;
	}
	application_command(operation->application, &(struct command){ .kind = COMMAND_ADVANCE_SEND,
								       .operation = operation->id,
								       .bytes = end });
}

/* The buffer is the application's again, so whatever is sent from it later arrives wrong. */
static void reuse_buffer(struct operation *operation)
{
	const struct send_command *send = &operation->command.send;
	uint8_t *memory = operation->application->memory;

	if (operation->is_sent)
		return;
	operation->is_sent = true;
	memset(memory + send->source.address, 0,
	       send->length <= send->source.mask ? send->length : send->source.mask + 1);
	memset(memory + send->data, 0, send->data_length);
}

void send_take_event(struct operation *operation, const struct event *event)
{
	struct letter *letter = operation->letter;

	demand(event->tag == letter->tag && event->length == letter->length,
	       "an event of m%u has another's tag or length", letter->number);
	if (event->kind == EVENT_PROGRESS) {
		demand(event->value <= operation->advanced, "m%u has sent more than was ready",
		       letter->number);
		operation->progress = MAX(operation->progress, event->value);
		return;
	}
	demand(event->kind == EVENT_DELIVERED || (event->kind == EVENT_SENT && !operation->is_sent),
	       "the send of m%u has a stray event of kind %u", letter->number, event->kind);
	reuse_buffer(operation);
	if (event->kind == EVENT_DELIVERED) {
		operation->has_ended = true;
		letter_check_delivery(letter, event);
	}
}
