/*
 * An application's remote accesses, some behind fences. Puts and gets are transfers. Each addition
 * has an even bit of its target's word to itself, so one that is made twice sets an odd bit.
 */
#include "sim/application.h"

#define WORD_REGION    2
#define MOST_ADDITIONS 32
#define ODD_BITS       0xaaaaaaaaaaaaaaaaULL

static uint32_t addition_count;

void accesses_begin(void)
{
	addition_count = 0;
}

static uint64_t *word_of(const struct application *application)
{
	return (uint64_t *)(application->memory +
			    application->queues->regions[WORD_REGION].address);
}

void accesses_open_region(struct application *application)
{
	application->queues->regions[WORD_REGION] = (struct region){
		.address = roundup(application_allocate(application, 16), 8),
		.size = 8,
		.rights = RIGHT_REMOTE_READ | RIGHT_REMOTE_WRITE,
	};
	*word_of(application) = 0;
}

static void give_operands(struct operation *operation, const void *operands, uint16_t size)
{
	struct send_command *send = &operation->command.send;

	send->data = application_allocate(operation->application, size);
	send->data_length = size;
	memcpy(operation->application->memory + send->data, operands, size);
}

static void plan_addition(struct operation *operation)
{
	operation->bit = 1ULL << 2 * addition_count++;
	operation->command.send.operation = WIRE_ATOMIC;
	operation->command.send.region = WORD_REGION;
	give_operands(operation,
		      &(struct spinet_atomic){
			      .operation = SPINET_ATOMIC_ADD, .bytes = 8, .value = operation->bit },
		      sizeof(struct spinet_atomic));
	if (one_in(world.cancels))
		after(up_to(world.patience + 50 * world.delay), operation_cancel, operation);
}

static void plan_transfer(struct operation *operation, bool puts, const struct spin_transfer *plan)
{
	struct send_command *send = &operation->command.send;

	operation->command.counter = (uint16_t)plan->counter;
	send->operation = puts ? WIRE_PUT : WIRE_GET;
	send->region = (uint16_t)plan->remote_region;
	send->tag = plan->remote_offset;
	send->source.address =
		operation->application->queues->regions[plan->region].address + plan->offset;
	*(puts ? &send->length : &send->size) = plan->length;
	if (!puts)
		give_operands(operation, &plan->length, sizeof(plan->length));
}

static bool is_earlier_access(const struct operation *other, const struct operation *operation)
{
	return other->id < operation->id && other->application == operation->application &&
	       other->command.tally == operation->command.tally;
}

/* As the library does: a fence stays for all that follows. */
static void tally(struct operation *operation, const struct party *peer)
{
	struct command *command = &operation->command;
	uint64_t issued = 0;

	command->tally = (uint16_t)(FIRST_TALLY + peer->node->number * NAMES + peer->endpoint);
	EACH_OPERATION(other) {
		if (is_earlier_access(other, operation)) {
			issued++;
			command->threshold = other->command.threshold;
		}
	}
	if (one_in(4))
		command->threshold = issued;
	command->trigger = command->threshold ? command->tally : 0;
}

void access_post(struct party *own, struct party *peer)
{
	const bool puts = one_in(2);
	struct spin_transfer plan;

	if (!own->application || !peer->application)
		return;

	const bool transfers = one_in(2) && transfer_plan(own, peer, puts, &plan);

	if (!transfers && addition_count == MOST_ADDITIONS)
		return;

	struct operation *operation = operation_make(own->application, COMMAND_SEND);

	operation->target = peer->application;
	operation->command.connection = connection_ensure(own, peer);
	operation->command.send.source.mask = NO_RING;
	if (transfers)
		plan_transfer(operation, puts, &plan);
	else
		plan_addition(operation);
	tally(operation, peer);
	trace("%s accesses %s: operation %u of kind %u, behind %lu", own->name, peer->name,
	      operation->id, operation->command.send.operation, operation->command.threshold);
	application_command(own->application, &operation->command);
}

/* A CPU that stalls may post an event after those of the accesses that it has let through. */
static void check_fence(const struct operation *operation)
{
	uint64_t place = 0;

	EACH_OPERATION(other) {
		demand(!is_earlier_access(other, operation) || other->has_ended ||
			       place >= operation->command.threshold || world.faults.stall,
		       "operation %u has passed a fence before operation %u", operation->id,
		       other->id);
		place += is_earlier_access(other, operation);
	}
}

static void check_failure(const struct operation *operation, uint8_t status)
{
	const struct node *node = operation->application->party->node;

	demand((status == SPINET_CANCELLED && operation->is_cancelled) ||
		       (status == SPINET_NO_RESOURCES && world.is_tight) ||
		       !operation->target->is_alive ||
		       !connection_is_live(node, operation->command.connection) ||
		       operation->is_severed,
	       "the access of operation %u fails with status %u, which had no cause", operation->id,
	       status);
}

static void check_addition(const struct operation *operation, uint64_t old)
{
	demand(!(old & (ODD_BITS | operation->bit)),
	       "operation %u gets %#lx: an addition was made twice", operation->id, old);
	demand(!operation->target->is_alive ||
		       ((old | operation->bit) & ~*word_of(operation->target)) == 0,
	       "operation %u is answered with %#lx, which the word never held", operation->id, old);
}

void accesses_sever(const struct party *one, const struct party *other)
{
	EACH_OPERATION(operation) {
		const struct party *own = operation->application->party;
		const struct party *peer = operation->target ? operation->target->party : NULL;

		operation->is_severed |=
			(own == one && peer == other) || (own == other && peer == one);
	}
}

void access_take_event(struct operation *operation, const struct event *event)
{
	if (event->kind == EVENT_SENT)
		return;
	demand(event->kind == EVENT_DELIVERED, "operation %u has a stray event of kind %u",
	       operation->id, event->kind);
	check_fence(operation);
	if (event->status)
		check_failure(operation, event->status);
	else if (operation->bit)
		check_addition(operation, event->value);
	operation->has_ended = true;
	operation->was_withdrawn = event->status == SPINET_CANCELLED;
}

void accesses_check_ends(void)
{
	EACH_OPERATION(operation) {
		const uint64_t word = operation->bit ? *word_of(operation->target) : 0;

		demand(!(word & ODD_BITS), "an addition was made twice");
		demand(!operation->was_withdrawn || !(word & operation->bit) ||
			       operation->is_severed,
		       "operation %u is said to be cancelled, but was made", operation->id);
	}
}
