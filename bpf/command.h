/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An application's commands. Nothing in them is trusted beyond the application's own heap. */
#ifndef SPINET_BPF_COMMAND_H
#define SPINET_BPF_COMMAND_H

#include "open.h"
#include "trigger.h"

/* Applications leave this many send descriptors to handlers, which messages in flight wait on. */
#define SENDS_FOR_HANDLERS 256

/* A send waits for a descriptor, but not for ever: the commands behind it may be what frees one. */
#define LONGEST_WAIT 2000U

/* That one ring of the bell, or one tick, obeys. */
#define MOST_COMMANDS 256U

/* And this many receives to puts and replies. */
#define RECEIVES_FOR_PEERS 256

INLINE int end_command(struct run *run, uint32_t heap, uint8_t kind, uint8_t status)
{
	run->event = (struct event){
		.kind = kind,
		.status = status,
		.operation = run->command.operation,
		.connection = run->command.connection,
	};
	if (kind == EVENT_DELIVERED) {
		run->event.tag = run->command.send.tag;
		run->event.length = run->command.send.length;
		run->event.value = UINT64_MAX;
		run->event.stage = 1;
	}
	return event_post_last(heap, run->command.tally);
}

INLINE void note_handle(uint32_t heap, uint32_t operation, uint32_t index)
{
	struct queues *queues = queues_of(heap);

	if (queues)
		*ELEMENT(queues->handles, operation) = (uint16_t)index;
}

INLINE uint32_t noted_handle(uint32_t heap, uint32_t operation)
{
	const struct queues *queues = queues_of(heap);

	return queues ? *ELEMENT(queues->handles, operation) : 0;
}

/* SPINET_OK, or why the connection that a handle once named has gone. */
INLINE uint8_t connection_status(uint32_t handle)
{
	const struct connection *connection = connection_at(handle);
	const uint32_t state = READ_ONCE(connection->state);

	if (connection->handle != handle || state < CONNECTION_CONNECTING)
		return SPINET_PEER_CLOSED;
	return state == CONNECTION_CLOSED ? connection->close_status : SPINET_OK;
}

INLINE uint8_t check_send(const struct command *command, uint32_t heap)
{
	const uint8_t status = connection_status(command->connection);

	if (command->is_cancelled)
		return SPINET_CANCELLED;
	if (command->send.length > WIRE_MAX_LENGTH ||
	    command->send.data_length > SPIN_MAX_HEADER_DATA ||
	    command->send.operation == WIRE_RECYCLE || command->send.operation == WIRE_REPLY ||
	    command->send.operation > WIRE_ACTIVE)
		return SPINET_INVALID;
	if (status)
		return status;
	if (connection_at(command->connection)->endpoint != heap_at(heap)->endpoint)
		return SPINET_INVALID;
	return READ_ONCE(heap_at(heap)->sends) < QUEUE_SENDS ? SPINET_OK : SPINET_NO_RESOURCES;
}

INLINE bool may_wait(struct heap *heap)
{
	const uint32_t now = READ_ONCE(spinet_node.clock);

	if (!heap->is_waiting)
		heap->waits_since = now;
	heap->is_waiting = true;
	return now - heap->waits_since < LONGEST_WAIT;
}

/* Returns the slot of the command's filler, or a negated status; or 0 while it is not resident. */
GLOBAL int summon_filler(uint32_t heap_index)
{
	struct run *run = this_run();
	struct heap *heap = heap_at(heap_index);
	const uint32_t slot = library_slot(run->command.send.filler, heap->endpoint);
	const bool is_new = !heap->faulted_at;
	const int status =
		slot ? summon(slot, heap->endpoint, &heap->faulted_at) : SPINET_NO_FUNCTION;

	if (status == NOT_NOW) {
		if (is_new)
			tell_of_fault(run, true);
		return 0;
	}
	heap->faulted_at = 0;
	return status ? -status : (int)slot;
}

/* Returns true if the command must wait. */
GLOBAL int command_send(uint32_t heap)
{
	struct run *run = this_run();
	const struct command *command = &run->command;
	const struct send_command *send = &command->send;
	uint8_t status = check_send(command, heap);
	const int filler = send->filler && !status ? summon_filler(heap) : 0;

	if (filler < 0)
		status = (uint8_t)-filler;
	else if (send->filler && !status && !filler)
		return true;

	const uint32_t index = status ? 0 : pool_take(POOL_SENDS, 0, SENDS_FOR_HANDLERS);
	struct send_plan *plan = &run->plan;

	if (!index && !status && may_wait(heap_at(heap)))
		return true;
	if (!index)
		return end_command(run, heap, EVENT_DELIVERED,
				   status ? status : SPINET_NO_RESOURCES);
	heap_at(heap)->is_waiting = false;
	atomic_add(heap_at(heap)->sends, 1);
	CLEAR(*plan);
	plan->envelope.length = send->length;
	plan->envelope.tag = send->tag;
	envelope_name_function(&plan->envelope, command->function);
	plan->envelope.data_length = send->data_length;
	plan->envelope.operation = send->operation;
	plan->envelope.region = send->region;
	plan->source = send->source;
	plan->size = send->size;
	plan->filler = (uint16_t)filler;
	plan->argument = send->argument;
	plan->argument_size = send->argument_size;
	plan->tally = command->tally;
	plan->data = send->data;
	plan->operation = command->operation;
	plan->heap = plan->data_heap = (uint16_t)heap;
	plan->counter = (uint8_t)command->counter;
	plan->window = shared_window(send->siblings);
	note_handle(heap, command->operation, index);
	return send_launch(index, command->connection,
			   send->source.mask == NO_RING ? send->length : send->ready);
}

/*
 * Makes room in a stream or, given a `status`, ends the receive; but only if it is still that one.
 * A persistent receive lets the messages that it has taken finish.
 */
GLOBAL int receive_change(uint32_t index, uint32_t heap_index, uint32_t operation, uint32_t status,
			  uint64_t consumed)
{
	struct run *run = this_run();
	struct receive *receive = receive_at(index);
	struct heap *heap = heap_at(heap_index);
	struct lock *lock = lock_matching(heap->endpoint);

	if (receive->heap != heap_index || receive->operation != operation) {
		lock_release(lock);
		return 0;
	}
	if (status && receive->state != RECEIVE_CLOSED) {
		receive_close(heap, index);
		receive->status = (uint8_t)status;
		receive->users++;
		describe_closed(run, receive);
		lock_release(lock);
		return receive_end(index);
	}

	const uint32_t message = consumed == UNLESS_MATCHED ? 0 : receive->message;

	if (message) {
		receive->cancelled |= status == SPINET_CANCELLED;
		receive->consumed = MAX(receive->consumed, consumed);
	}
	lock_release(lock);
	return message_review(message, status != SPINET_OK);
}

/*
 * One step of the heap's seeker. A persistent receive takes the pending messages one by one before
 * it is posted, so that no later message passes them.
 */
INLINE void seek(uint32_t heap_index, bool is_new)
{
	struct heap *heap = heap_at(heap_index);
	const uint32_t index = heap->seeker;
	const uint32_t operation = READ_ONCE(receive_at(index)->operation);
	const bool is_persistent = READ_ONCE(receive_at(index)->plan.persistent);
	const int found = match_receive(heap_index, is_new);

	heap->seeker = found > 0 && is_persistent ? index : 0;
	if (found == MATCH_FULL)
		receive_change(index, heap_index, operation, SPINET_NO_RESOURCES, 0);
	if (found <= 0)
		return;

	const bool is_buffered = message_at((uint32_t)found)->is_buffered;

	message_bind((uint32_t)found, index);
	message_review((uint32_t)found, !is_buffered);
}

/* Whether messages can come from the peer that a receive or a probe names. */
INLINE uint8_t check_source(uint32_t from, uint32_t heap)
{
	const uint8_t status = from ? connection_status(from) : SPINET_OK;

	if (!from || status)
		return status;
	return connection_at(from)->endpoint == heap_at(heap)->endpoint ? SPINET_OK :
									  SPINET_INVALID;
}

INLINE uint8_t check_receive(const struct command *command, uint32_t heap)
{
	if (command->is_cancelled)
		return SPINET_CANCELLED;
	if (command->function && !named_slot(command->function, heap_at(heap)->endpoint))
		return SPINET_NO_FUNCTION;

	const uint8_t status = check_source(command->connection, heap);

	if (status)
		return status;
	return READ_ONCE(heap_at(heap)->receives) < QUEUE_RECEIVES ? SPINET_OK :
								     SPINET_NO_RESOURCES;
}

/* Makes it the heap's seeker, and says whether it has. */
GLOBAL int command_receive(uint32_t heap)
{
	struct run *run = this_run();
	const struct command *command = &run->command;
	const uint8_t status = check_receive(command, heap);
	const uint32_t index = status ? 0 : pool_take(POOL_RECEIVES, 0, RECEIVES_FOR_PEERS);
	struct receive *receive = receive_at(index);

	if (!index) {
		end_command(run, heap, EVENT_RECEIVED, status ? status : SPINET_NO_RESOURCES);
		return false;
	}
	atomic_add(heap_at(heap)->receives, 1);
	CLEAR(*receive);
	COPY(receive->plan, command->receive);
	receive->operation = command->operation;
	receive->from = command->connection;
	receive->function = command->function;
	receive->counter = command->counter;
	receive->state = RECEIVE_SEEKING;
	note_handle(heap, command->operation, index);
	heap_at(heap)->seeker = index;
	return true;
}

GLOBAL int command_count(uint32_t heap)
{
	struct run *run = this_run();
	const struct command *command = &run->command;
	struct queues *queues = queues_of(heap);
	const uint32_t counter = command->counter % QUEUE_COUNTERS;
	const bool sets = command->kind == COMMAND_SET_COUNTER;

	if (queues && !command->is_cancelled) {
		uint64_t *value = ELEMENT(queues->counters, counter);

		if (sets)
			atomic_swap(*value, command->amount);
		counter_add(heap, counter, sets ? 0 : command->amount);
	}
	return end_command(run, heap, EVENT_COUNTED,
			   command->is_cancelled ? SPINET_CANCELLED : SPINET_OK);
}

/*
 * Cancels or advances a command that is deferred, if it is. One that is cancelled becomes
 * run->command, to be obeyed for its event. A remote access behind a fence stays in its place: it
 * must not be tallied before those that the fence waits for.
 */
GLOBAL int change_deferred(uint32_t heap)
{
	struct run *run = this_run();
	struct command *command = &run->command;
	struct queues *queues = queues_of(heap);
	struct command *deferred =
		queues ? deferred_at(&queues->triggers, command->operation) : NULL;

	if (!deferred || deferred->operation != command->operation)
		return false;
	if (command->kind == COMMAND_ADVANCE_SEND) {
		deferred->send.ready = MAX(deferred->send.ready, command->bytes);
		return true;
	}
	deferred->is_cancelled = true;
	if (!deferred->tally) {
		COPY(*command, *deferred);
		trigger_remove(heap, command->trigger, command->operation);
	}
	return true;
}

INLINE void change_send(const struct command *command, uint32_t heap)
{
	const bool cancels = command->kind == COMMAND_CANCEL_SEND;

	send_change(noted_handle(heap, command->operation) % NODE_SENDS,
		    cancels ? SEND_ABORT : SEND_ADVANCE, heap, command->operation,
		    cancels ? SPINET_CANCELLED : command->bytes);
}

enum obedience {
	STEP_DONE,
	STEP_WAITS, /* for a descriptor or a filler: the command is to be obeyed again */
	STEP_NEW_SEEKER,
};

/* Obeys run->command, whatever its trigger. */
INLINE enum obedience obey(const struct command *command, uint32_t heap)
{
	if ((command->kind == COMMAND_ADVANCE_SEND || command->kind == COMMAND_CANCEL_SEND) &&
	    !change_deferred(heap))
		change_send(command, heap);
	else if (command->kind == COMMAND_CANCEL_RECEIVE)
		change_deferred(heap);

	const uint32_t kind = READ_ONCE(command->kind);

	if (kind == COMMAND_SEND)
		return command_send(heap) ? STEP_WAITS : STEP_DONE;
	if (kind == COMMAND_RECEIVE)
		return command_receive(heap) ? STEP_NEW_SEEKER : STEP_DONE;
	if (kind == COMMAND_PROBE)
		match_probe(heap, check_source(command->connection, heap));
	else if (kind == COMMAND_ADD_TO_COUNTER || kind == COMMAND_SET_COUNTER)
		command_count(heap);
	else if (kind == COMMAND_ADVANCE_RECEIVE || kind == COMMAND_CANCEL_RECEIVE)
		receive_change(noted_handle(heap, command->operation) % NODE_RECEIVES, heap,
			       command->operation,
			       kind == COMMAND_CANCEL_RECEIVE ? SPINET_CANCELLED : SPINET_OK,
			       command->bytes);
	return STEP_DONE;
}

/* A tail that is further ahead than the ring is long announces nothing. */
INLINE bool has_commands(const struct heap *heap, uint32_t tail)
{
	return tail - READ_ONCE(heap->command_head) - 1 < QUEUE_COMMANDS;
}

/* What has been triggered goes before what is new in the ring. */
INLINE enum obedience obey_one(struct run *run, struct queues *queues, uint32_t heap_index)
{
	struct heap *heap = heap_at(heap_index);
	const bool is_due = READ_ONCE(queues->triggers.is_due);
	const uint32_t counter = is_due ? trigger_find_ready(heap_index) : 0;
	enum obedience step = STEP_DONE;

	if (is_due ? !counter : !has_commands(heap, atomic_load(queues->command_tail)))
		return STEP_DONE;
	if (!counter)
		COPY(run->command, *ELEMENT(queues->commands, heap->command_head));
	if (!counter && run->command.trigger)
		trigger_defer(heap_index);
	else if (run->command.operation)
		step = obey(&run->command, heap_index);
	if (counter && step == STEP_WAITS) {
		mark_due(&queues->triggers, counter);
	} else if (counter) {
		trigger_remove(heap_index, counter, run->command.operation);
	} else {
		heap->command_head += step != STEP_WAITS;
		atomic_swap(queues->command_head, heap->command_head);
	}
	return step;
}

/*
 * Takes the next step of the visit's heap, and says whether to look for another. One CPU at a time
 * does so, which keeps them in order; it looks again after it has let go, so none is left behind.
 */
GLOBAL int obey_next(void)
{
	struct run *run = this_run();
	const uint32_t heap_index = run->visit.heap;
	struct heap *heap = heap_at(heap_index);
	struct queues *queues = READ_ONCE(heap->open) && heap_index ? queues_of(heap_index) : NULL;

	if (!queues || atomic_swap(heap->reading, 1))
		return false;

	const enum obedience step = heap->seeker ? STEP_DONE : obey_one(run, queues, heap_index);

	if (heap->seeker)
		seek(heap_index, step == STEP_NEW_SEEKER);
	atomic_swap(heap->reading, 0);
	if (step == STEP_WAITS) {
		leave_backlog();
		return false;
	}
	return READ_ONCE(heap->seeker) || READ_ONCE(queues->triggers.is_due) ||
	       has_commands(heap, READ_ONCE(queues->command_tail));
}

static long command_step(uint32_t turn SPIN_UNUSED, void *frame SPIN_UNUSED)
{
	struct run *run = this_run();
	const uint32_t is_done = !obey_next();

	run->visit.heap = (uint16_t)((run->visit.heap + is_done) % NODE_HEAPS);
	run->heaps_left -= is_done;
	return loop_while(run->heaps_left);
}

/* Reads the commands of `count` heaps from `first` on, and gives the heap that it stopped at. */
INLINE uint32_t read_commands(struct xdp_md *frame, uint32_t first, const uint32_t count)
{
	struct run *run = this_run();

	run->visit.heap = first % NODE_HEAPS;
	run->heaps_left = count;
	repeat(frame, count + MOST_COMMANDS, command_step);
	if (run->heaps_left)
		leave_backlog();
	return run->visit.heap;
}

#endif
