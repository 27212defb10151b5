#include "sim/application.h"

#include "sim/pipeline.h"

#define MOST_APPLICATIONS (4 * MOST_NODES * NAMES)
#define RING_AGAIN	  (2 * MS)

static struct application applications[MOST_APPLICATIONS];
static uint32_t application_count;

/* Numbered from 1, and fewer than `handles`, so that no two share an element there. */
static struct operation operations[QUEUE_OPERATIONS - 1];
static uint32_t operation_count;

bool is_canary(const uint8_t *bytes, uint64_t length)
{
	return !length || (bytes[0] == CANARY && memcmp(bytes, bytes + 1, length - 1) == 0);
}

void applications_begin(void)
{
	application_count = operation_count = 0;
}

static struct application *make_application(struct party *party)
{
	static uint8_t *memories[MOST_APPLICATIONS];
	const uint32_t number = application_count++;
	struct service *service = &party->node->service;

	demand(number < MOST_APPLICATIONS && service->heap_count + 1 < MOST_HEAPS,
	       "the simulator has run out of heaps");
	if (!memories[number])
		memories[number] = memory_reserve(HEAP_SIZE);
	applications[number] = (struct application){
		.party = party,
		.heap = ++service->heap_count,
		.memory = memories[number],
		.queues = memset(memories[number], 0, offsetof(struct queues, commands)),
		/* Early buffers lie across the end of a chunk. */
		.brk = 2 * CHUNK_SIZE - up_to(CHUNK_SIZE / 8),
		.is_alive = true,
	};
	return service->heaps[service->heap_count] = &applications[number];
}

void application_start(void *subject)
{
	struct party *party = subject;
	struct node *node = party->node;

	if (!node->runtime || party->application)
		return;

	struct application *application = party->application = make_application(party);

	trace("%s has an application, in heap %u", party->name, application->heap);
	/* With so much unread, a few handler events fill their share of the ring. */
	if (!world.is_timeless && one_in(4))
		application->backlog = QUEUE_HANDLER_EVENTS - (uint32_t)between(1, 4);
	application->queues->handler_events_read = -application->backlog;
	application->queues->armed = true;
	transfers_open_regions(application);
	accesses_open_region(application);
	runtime_set_heap(node->runtime, application->heap, application->memory, HEAP_SIZE);
	node->state->heaps[application->heap] =
		(struct heap){ .open = true, .endpoint = party->endpoint };
	node->state->endpoints[party->endpoint].heap = application->heap;
	EACH_LETTER(letter) {
		if (letter->to == party && letter->wants_receive)
			receive_provide_soon(letter);
		/* A stalled CPU may have begun a handler's run when there was nobody to tell. */
		letter->may_lack_event |= letter->to == party && world.stalled;
	}
	parcels_provide(party);
}

void application_kill(struct party *party)
{
	struct application *application = take_pointer(&party->application);
	struct node_state *state = party->node->state;

	if (!application)
		return;
	application->is_alive = false;
	party->deaths++;
	pipeline.is_disturbed = true;
	letters_bereave(party);
	state->endpoints[party->endpoint].heap = 0;
	state->heaps[application->heap].open = false;
	state->closing++;
}

uint64_t application_allocate(struct application *application, uint64_t size)
{
	const uint64_t address = application->brk + MARGIN;

	application->brk = address + size + MARGIN;
	demand(application->brk <= HEAP_SIZE, "the simulator has run out of heap");
	memset(application->memory + address - MARGIN, CANARY, MARGIN);
	memset(application->memory + address + size, CANARY, MARGIN);
	return address;
}

/* ---- Commands ---- */

static void ring_again(void *subject)
{
	struct application *application = subject;

	if (alarm_is_due(&application->rings_again) && application->is_alive &&
	    application->queues->command_head != application->command_tail)
		application_ring(application);
}

void application_ring(struct application *application)
{
	struct packet *bell = kernel_bell(application->party->node, application->heap);

	if (bell)
		after(2 * US, kernel_receive, bell);
	if (world.faults.lost_bell)
		alarm_set(&application->rings_again, now + RING_AGAIN, ring_again, application);
}

void application_command(struct application *application, const struct command *command)
{
	struct queues *queues = application->queues;

	demand(application->command_tail - queues->command_head < QUEUE_COMMANDS,
	       "the commands of %s are not being read", application->party->name);
	queues->commands[application->command_tail++ % QUEUE_COMMANDS] = *command;
	queues->command_tail = application->command_tail;
	application_ring(application);
}

struct operation *operation_make(struct application *application, uint16_t kind)
{
	demand(operation_count < ARRAY_SIZE(operations), "the simulator has run out of operations");

	const uint32_t id = ++operation_count;

	operations[id - 1] = (struct operation){ .id = id,
						 .application = application,
						 .command = { .kind = kind, .operation = id } };
	return &operations[id - 1];
}

struct operation *operation_next(const struct operation *operation)
{
	const uint32_t next = operation ? operation->id : 0;

	return next < operation_count ? &operations[next] : NULL;
}

static bool is_send(const struct operation *operation)
{
	return operation->command.kind == COMMAND_SEND;
}

static bool is_unfinished(const struct operation *operation)
{
	return operation->application->is_alive && !operation->has_ended;
}

void operation_cancel(void *subject)
{
	struct operation *operation = subject;
	const uint16_t kind = is_send(operation) ? COMMAND_CANCEL_SEND : COMMAND_CANCEL_RECEIVE;

	/* One that has ended may be cancelled too: its application need not have read that yet. */
	if (!operation->application->is_alive)
		return;
	trace("%s cancels operation %u", operation->application->party->name, operation->id);
	operation->is_cancelled = true;
	if (is_send(operation) && operation->letter)
		operation->letter->is_cancelled |= !operation->has_ended;
	application_command(operation->application,
			    &(struct command){ .kind = kind, .operation = operation->id });
}

/* ---- Events ---- */

static void take_handler_event(struct application *application, const struct event *event)
{
	struct party *party = application->party;
	struct letter *letter = letter_find(
		event->tag, association_of(party->node, event->connection)->peer, party);

	demand(letter && letter->events_due && event->value == letter->number,
	       "%s gets an event that no handler posted", party->name);
	letter->events_due--;
	application->handler_events++;
	demand(application->handler_events - application->queues->handler_events_read <=
		       QUEUE_HANDLER_EVENTS,
	       "handlers' events overrun their share of the ring of %s", party->name);
}

static void take_event(struct application *application, const struct event *event)
{
	const char *name = application->party->name;

	trace("%s gets event %u of operation %u: m%d status %u cause %u value %#lx", name,
	      event->kind, event->operation, event->tag ? (uint16_t)event->tag : -1, event->status,
	      event->cause, event->value);
	digest_add((uint64_t)event->operation << 16 | (uint64_t)event->kind << 8 | event->status);
	if (event->kind == EVENT_HANDLER)
		return take_handler_event(application, event);

	struct operation *operation = &operations[MIN(event->operation - 1, operation_count)];

	demand(event->operation - 1 < operation_count && operation->application == application,
	       "%s gets an event of operation %u, which is not its own", name, event->operation);
	/* CPUs post in any order, so the library drops what a last event has overtaken. */
	if (operation->has_ended && (world.faults.stall || world.faults.slow_handler) &&
	    (event->kind == EVENT_SENT || event->kind == EVENT_PROGRESS))
		return;
	demand(!operation->has_ended, "operation %u has an event after its last", operation->id);
	if (operation->parcel)
		parcel_take_event(operation, event);
	else if (operation->target)
		access_take_event(operation, event);
	else if (is_send(operation))
		send_take_event(operation, event);
	else
		receive_take_event(operation, event);
}

void applications_watch(const struct node *node)
{
	for (uint32_t i = 0; i < NAMES; i++) {
		struct application *application = node->parties[i].application;

		while (application && !node->parties[i].is_wild &&
		       application->event_head != application->queues->event_tail)
			take_event(application,
				   &application->queues
					    ->events[application->event_head++ % QUEUE_EVENTS]);
	}
	transfers_watch(node);
}

/* An application acts only when its alarm has sounded, so a lost wake-up leaves it stuck. */
static void wake(void *subject)
{
	struct application *application = subject;

	if (!alarm_is_due(&application->wakes) || !application->is_alive)
		return;
	applications_watch(application->party->node);
	application->events_at_wake = application->event_head;
	application->queues->handler_events_read =
		application->handler_events - application->backlog;
	application->queues->armed = true;
	EACH_OPERATION(operation) {
		if (operation->application == application && !operation->has_ended)
			(is_send(operation) ? send_advance : receive_advance)(operation);
	}
}

void application_wake_soon(struct application *application)
{
	if (!application->party->is_wild)
		alarm_set(&application->wakes, now + US + up_to(world.patience), wake, application);
}

/* ---- The end ---- */

void applications_check_sends_ended(void)
{
	EACH_OPERATION(operation) {
		demand(!is_send(operation) || !is_unfinished(operation),
		       "all is quiet%s, but the send of operation %u has not ended",
		       world.is_timeless ? " on a clean link with no ticks" : "", operation->id);
	}
}

void applications_cancel_receives(void)
{
	EACH_OPERATION(operation) {
		if (is_unfinished(operation))
			operation_cancel(operation);
	}
}

void applications_check_ends(void)
{
	EACH_OPERATION(operation) {
		demand(!is_unfinished(operation), "operation %u never ends", operation->id);
		if (!is_send(operation))
			receive_check_untouched(operation);
	}
	for (uint32_t i = 0; i < application_count; i++) {
		const struct application *application = &applications[i];
		const struct party *party = application->party;

		if (!application->is_alive || party->is_wild)
			continue;
		demand(application->events_at_wake == application->event_head,
		       "%s was not woken for its last event", party->name);
		demand(party->node->state->heaps[application->heap].handler_events ==
			       application->handler_events,
		       "leak: room for handlers' events of %s is still reserved", party->name);
	}
}
