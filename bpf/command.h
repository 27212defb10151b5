/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An application's commands. Nothing in them is trusted beyond the application's own heap. */
#ifndef SPINET_BPF_COMMAND_H
#define SPINET_BPF_COMMAND_H

#include "open.h"

/* Applications leave this many send descriptors to handlers, which messages in flight wait on. */
#define SENDS_FOR_HANDLERS 256

/* A send waits for a descriptor, but not for ever: the commands behind it may be what frees one. */
#define LONGEST_WAIT 2000U

/* That one ring of the bell, or one tick, obeys. */
#define MOST_COMMANDS 256U

/* Has the next tick read on. */
INLINE void leave_backlog(void)
{
	WRITE_ONCE(spinet_node.backlog, true);
	WRITE_ONCE(spinet_node.trouble, true);
	keep_ticking();
}

INLINE int refuse_command(struct run *run, uint32_t heap, uint8_t kind, uint8_t status)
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
	}
	return event_post(heap);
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

	if (command->send.length > WIRE_MAX_LENGTH ||
	    command->send.data_length > SPIN_MAX_HEADER_DATA)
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

/* Returns true if the command must wait. */
GLOBAL int command_send(uint32_t heap)
{
	struct run *run = this_run();
	const struct command *command = &run->command;
	const struct send_command *send = &command->send;
	const uint8_t status = check_send(command, heap);
	const uint32_t index = status ? 0 : pool_take(POOL_SENDS, 0, SENDS_FOR_HANDLERS);
	struct send_plan *plan = &run->plan;

	if (!index && !status && may_wait(heap_at(heap)))
		return true;
	if (!index)
		return refuse_command(run, heap, EVENT_DELIVERED,
				      status ? status : SPINET_NO_RESOURCES);
	heap_at(heap)->is_waiting = false;
	atomic_add(heap_at(heap)->sends, 1);
	CLEAR(*plan);
	plan->envelope.length = send->length;
	plan->envelope.tag = send->tag;
	plan->envelope.function = command->function;
	plan->envelope.data_length = (uint16_t)send->data_length;
	plan->source = send->source;
	plan->data = send->data;
	plan->operation = command->operation;
	plan->heap = plan->data_heap = (uint16_t)heap;
	plan->counter = (uint8_t)command->counter;
	plan->window = shared_window(send->siblings);
	note_handle(heap, command->operation, index);
	return send_launch(index, command->connection,
			   send->source.mask == NO_RING ? send->length : 0);
}

GLOBAL int command_receive(uint32_t heap)
{
	struct run *run = this_run();
	const struct command *command = &run->command;
	const uint16_t slot = command->function ? resident_slot(command->function) : 0;

	if (command->function && !slot)
		return refuse_command(run, heap, EVENT_RECEIVED, SPINET_NO_FUNCTION);
	if (command->connection && connection_status(command->connection))
		return refuse_command(run, heap, EVENT_RECEIVED,
				      connection_status(command->connection));

	const uint32_t index = READ_ONCE(heap_at(heap)->receives) < QUEUE_RECEIVES ?
				       pool_take(POOL_RECEIVES, 0, 0) :
				       0;
	struct receive *receive = receive_at(index);

	if (!index)
		return refuse_command(run, heap, EVENT_RECEIVED, SPINET_NO_RESOURCES);
	atomic_add(heap_at(heap)->receives, 1);
	CLEAR(*receive);
	COPY(receive->plan, command->receive);
	/* Only a function that places the bytes itself can take more than its buffer holds. */
	if (receive->plan.buffer.mask == NO_RING && !receive->plan.discard &&
	    !has_handler(&slot_at(slot)->traits, HANDLER_PAYLOAD))
		receive->plan.longest = MIN(receive->plan.longest, receive->plan.size);
	receive->operation = command->operation;
	receive->from = command->connection;
	receive->slot = slot;
	receive->counter = (uint8_t)command->counter;
	note_handle(heap, command->operation, index);

	const int message = match_receive(index, heap);

	if (message == MATCH_LISTED)
		return 0;
	if (!message) {
		run->event = (struct event){ .kind = EVENT_RECEIVED,
					     .status = SPINET_NO_RESOURCES,
					     .operation = command->operation };
		return receive_end(index);
	}
	message_bind((uint32_t)message, index);
	return message_review((uint32_t)message, true);
}

/* Makes room in a stream or, given a `status`, ends the receive; but only if it is still that one.
 */
GLOBAL int receive_change(uint32_t index, uint32_t heap_index, uint32_t operation, uint32_t status,
			  uint64_t consumed)
{
	struct run *run = this_run();
	struct receive *receive = receive_at(index);
	struct heap *heap = heap_at(heap_index);
	struct lock *lock = lock_endpoint(heap->endpoint);

	if (receive->heap != heap_index || receive->operation != operation) {
		lock_release(lock);
		return 0;
	}

	const bool unposts = status && receive->posted;
	const uint32_t message = receive->message;

	if (unposts)
		receive_unpost(heap, index);
	receive->cancelled |= status == SPINET_CANCELLED;
	receive->consumed = MAX(receive->consumed, consumed);
	lock_release(lock);
	if (!unposts)
		return message_review(message, status != SPINET_OK);
	run->event = (struct event){ .kind = EVENT_RECEIVED,
				     .status = (uint8_t)status,
				     .operation = operation };
	return receive_end(index);
}

/* Returns false if the command must wait. */
INLINE bool obey(const struct command *command, uint32_t heap)
{
	const uint32_t operation = command->operation;
	const uint32_t kind = command->kind;

	if (!operation)
		return true;
	if (kind == COMMAND_SEND)
		return !command_send(heap);
	if (kind == COMMAND_RECEIVE)
		command_receive(heap);
	else if (kind == COMMAND_ADVANCE_SEND || kind == COMMAND_CANCEL_SEND)
		send_change(noted_handle(heap, operation) % NODE_SENDS,
			    kind == COMMAND_CANCEL_SEND ? SEND_CANCEL : SEND_ADVANCE, heap,
			    operation, command->bytes);
	else if (kind == COMMAND_ADVANCE_RECEIVE || kind == COMMAND_CANCEL_RECEIVE)
		receive_change(noted_handle(heap, operation) % NODE_RECEIVES, heap, operation,
			       kind == COMMAND_CANCEL_RECEIVE ? SPINET_CANCELLED : SPINET_OK,
			       command->bytes);
	return true;
}

/* A tail that is further ahead than the ring is long announces nothing. */
INLINE bool has_commands(const struct heap *heap, uint32_t tail)
{
	return tail - READ_ONCE(heap->command_head) - 1 < QUEUE_COMMANDS;
}

/*
 * Obeys the next command of the job's heap, and says whether to look for another. One CPU at a time
 * does so, which keeps them in order; it looks again after it has let go, so none is left behind.
 */
GLOBAL int obey_next(void)
{
	struct run *run = this_run();
	const uint32_t heap_index = run->job.heap;
	struct heap *heap = heap_at(heap_index);
	struct queues *queues = READ_ONCE(heap->open) && heap_index ? queues_of(heap_index) : NULL;
	bool waits = false;

	if (!queues || atomic_swap(heap->reading, 1))
		return false;
	if (has_commands(heap, atomic_load(queues->command_tail))) {
		const struct command *command = ELEMENT(queues->commands, heap->command_head);

		COPY(run->command, *command);
		waits = !obey(&run->command, heap_index);
		heap->command_head += !waits;
		atomic_swap(queues->command_head, heap->command_head);
	}
	atomic_swap(heap->reading, 0);
	if (waits)
		leave_backlog();
	return !waits && has_commands(heap, READ_ONCE(queues->command_tail));
}

static long command_step(uint32_t turn SPIN_UNUSED, void *frame SPIN_UNUSED)
{
	struct run *run = this_run();
	const uint32_t is_done = !obey_next();

	run->job.heap = (uint16_t)((run->job.heap + is_done) % NODE_HEAPS);
	run->heaps_left -= is_done;
	return loop_while(run->heaps_left);
}

/* Reads the commands of `count` heaps from `first` on, and gives the heap that it stopped at. */
INLINE uint32_t read_commands(struct xdp_md *frame, uint32_t first, const uint32_t count)
{
	struct run *run = this_run();

	run->job.heap = first % NODE_HEAPS;
	run->heaps_left = count;
	repeat(frame, count + MOST_COMMANDS, command_step);
	if (run->heaps_left)
		leave_backlog();
	return run->job.heap;
}

#endif
