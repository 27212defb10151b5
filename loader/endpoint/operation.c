/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The table of unfinished operations, and the calls that change one. */
#include <inttypes.h>
#include <sys/param.h>

#include "endpoint/own.h"

static int check_limit(uint32_t count, uint32_t limit, const char *what)
{
	return count <= limit ?
		       0 :
		       spinet_fail(EAGAIN, "the endpoint has its limit of %u unfinished %s", limit,
				   what);
}

int check_room(struct spinet_endpoint *endpoint, struct room wanted)
{
	if (endpoint_is_gone(endpoint))
		return spinet_fail(ENOTCONN, "the node has been unloaded");

	int error = check_limit(endpoint->sends.count + wanted.sends, QUEUE_SENDS, "sends");

	if (!error)
		error = check_limit(endpoint->receives.count + wanted.receives, QUEUE_RECEIVES,
				    "receives");
	if (!error && wanted.are_streams)
		error = check_limit(endpoint->streams + wanted.sends + wanted.receives,
				    QUEUE_STREAMS, "streams");
	return error ? error : commands_make_room(endpoint, wanted.commands);
}

int check_ring(uint64_t size)
{
	if (size >= SPINET_MIN_RING && (size & (size - 1)) == 0)
		return 0;
	return spinet_fail(EINVAL,
			   "a stream's ring is a power of two of at least %llu bytes, not %" PRIu64,
			   SPINET_MIN_RING, size);
}

static struct operation_pool *pool_for(struct spinet_endpoint *endpoint, uint32_t kind)
{
	return kind == OPERATION_RECEIVE ? &endpoint->receives : &endpoint->sends;
}

struct operation *operation_begin(struct spinet_endpoint *endpoint, enum operation_kind kind,
				  void *context, uint64_t ring)
{
	struct operation_pool *pool = pool_for(endpoint, kind);
	const uint32_t first = kind == OPERATION_RECEIVE ? QUEUE_SENDS : 0;
	const uint32_t index =
		pool->free_count ? pool->free[--pool->free_count] : first + pool->count;
	struct operation *operation = &endpoint->operations[index];
	const uint32_t uses = operation->uses % (UINT32_MAX / QUEUE_OPERATIONS) + 1;

	*operation = (struct operation){
		.id = uses * QUEUE_OPERATIONS + index,
		.uses = uses,
		.kind = (uint8_t)kind,
		.context = context,
		.ring = ring,
	};
	pool->count++;
	endpoint->streams += ring != 0;
	return operation;
}

struct operation *operation_find(struct spinet_endpoint *endpoint, uint32_t id)
{
	const uint32_t index = id % QUEUE_OPERATIONS;

	if (!id || index >= ARRAY_SIZE(endpoint->operations))
		return NULL;
	return endpoint->operations[index].id == id ? &endpoint->operations[index] : NULL;
}

void operation_end(struct spinet_endpoint *endpoint, struct operation *operation)
{
	struct operation_pool *pool = pool_for(endpoint, operation->kind);

	if (operation->is_broadcast)
		broadcast_release(endpoint, operation->broadcast);
	if (operation->activation)
		arena_give(&endpoint->own_arena, operation->activation);
	tally_leave(endpoint, operation);
	endpoint->streams -= operation->ring != 0;
	pool->count--;
	pool->free[pool->free_count++] = (uint16_t)(operation->id % QUEUE_OPERATIONS);
	operation->id = 0;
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
static int tell(struct spinet_endpoint *endpoint, const struct operation *operation, uint16_t kind,
		uint64_t bytes)
{
	uint32_t ids[SPINET_MAX_BROADCAST];

	ids[0] = operation->id;

	const size_t count =
		operation->is_broadcast ? broadcast_branches(operation->broadcast, ids) : 1;
	const int error = check_room(endpoint, (struct room){ .commands = (uint32_t)count });

	if (error)
		return error;
	if (operation->is_broadcast)
		broadcast_note(operation->broadcast, kind, bytes);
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

	const bool is_send = found->kind != OPERATION_RECEIVE;
	const uint64_t most =
		is_send ? MIN(found->progress + found->ring, found->length) : found->progress;

	if (bytes > most)
		return spinet_fail(EINVAL,
				   "the stream can be advanced to %" PRIu64 " bytes, not %" PRIu64
				   ", by the events read so far",
				   most, bytes);
	return tell(endpoint, found, is_send ? COMMAND_ADVANCE_SEND : COMMAND_ADVANCE_RECEIVE,
		    bytes);
}

int spinet_cancel(struct spinet_endpoint *endpoint, spinet_operation operation)
{
	const struct operation *found = unfinished(endpoint, operation);

	if (!found)
		return -ENOENT;
	if (found->kind == OPERATION_COMPOUND) {
		struct compound *compound = found->context;

		if (!compound->event.kind)
			compound->cancel(compound);
		return 0;
	}
	return tell(endpoint, found,
		    found->kind == OPERATION_RECEIVE ? COMMAND_CANCEL_RECEIVE : COMMAND_CANCEL_SEND,
		    0);
}

int spinet_withdraw(struct spinet_endpoint *endpoint, spinet_operation receive)
{
	const struct operation *found = unfinished(endpoint, receive);

	if (!found)
		return -ENOENT;
	if (found->kind != OPERATION_RECEIVE)
		return spinet_fail(EINVAL, "only a receive can be withdrawn");
	return tell(endpoint, found, COMMAND_CANCEL_RECEIVE, UNLESS_MATCHED);
}
