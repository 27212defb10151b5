/*
 * Barrier, broadcast, reduce and allreduce. Whether one is offloaded depends only on what MPI makes
 * all ranks pass alike: the communicator, and a reduction's type and operation.
 */
#include "mpi/library/request.h"

struct arguments {
	enum collective_kind kind;
	const void *data;
	void *result; /* a broadcast's one buffer is both */
	MPI_Count count;
	MPI_Datatype type;
	MPI_Op operation;
	int root;
};

static const enum activity activities[] = {
	[COLLECTIVE_BARRIER] = ACTIVITY_BARRIER,
	[COLLECTIVE_BROADCAST] = ACTIVITY_BROADCAST,
	[COLLECTIVE_REDUCE] = ACTIVITY_REDUCE,
	[COLLECTIVE_ALLREDUCE] = ACTIVITY_ALLREDUCE,
};

static bool reduces(const struct arguments *call)
{
	return call->kind == COLLECTIVE_REDUCE || call->kind == COLLECTIVE_ALLREDUCE;
}

/* NULL if the call is for the MPI underneath. */
static struct comm *choose(const struct arguments *call, MPI_Comm handle, struct plan *plan)
{
	enum way why;
	struct comm *comm = comm_find(handle, &why);

	if (elements_check(call->count, call->type) ||
	    (comm && (call->root < 0 || call->root >= comm->size)))
		return NULL;
	if (comm && !comm->team)
		why = WAY_NO_GROUP;
	else if (comm && reduces(call) &&
		 !datatype_combination(call->type, call->operation, &plan->combination))
		why = WAY_OPERATION;
	else if (comm)
		return comm;
	summary_count_native(activities[call->kind], why, call->count, call->type);
	return NULL;
}

static bool suits_handlers(const struct plan *plan, const uint8_t *start)
{
	const uintptr_t unit = plan->kind == COLLECTIVE_BROADCAST ?
				       1 :
				       spinet_element_size(plan->combination.element);

	return heap_has(start, plan->length) && ((uintptr_t)start & (unit - 1)) == 0;
}

/* A rank that is given no result still needs a place to work in, which its own buffer is not. */
static enum way place(struct operation *operation, struct plan *plan)
{
	const struct buffer *data = &operation->send.buffer;
	const struct buffer *result = &operation->receive.buffer;
	const bool only_reads = plan->kind == COLLECTIVE_BROADCAST && !result->type;

	plan->result = buffer_bytes(result->type ? result : data).start;
	plan->data = data->type ? buffer_bytes(data).start : plan->result;
	if (plan->length == 0 ||
	    ((result->type || only_reads) && suits_handlers(plan, plan->data) &&
	     suits_handlers(plan, plan->result)))
		return WAY_IN_PLACE;

	uint8_t *staged = heap_take(plan->length);

	operation->stage = staged ? staged : host_take(plan->length);
	plan->data = plan->result = operation->stage;
	if (data->type)
		buffer_pack(data, operation->stage);
	return staged ? WAY_STAGED : WAY_HELD;
}

static bool start(struct operation *operation, const struct arguments *call, MPI_Comm handle)
{
	struct plan plan = { .kind = call->kind, .root = (uint32_t)call->root };
	struct comm *comm = choose(call, handle, &plan);

	if (!comm)
		return false;

	const bool is_root = comm->rank == call->root;
	const bool gives = call->kind != COLLECTIVE_BROADCAST || is_root;
	const bool gets = call->kind == COLLECTIVE_BROADCAST ? !is_root :
			  call->kind == COLLECTIVE_REDUCE    ? is_root :
							       true;
	const void *data = gets && call->data == MPI_IN_PLACE ? call->result : call->data;

	if ((gives && buffer_check(data, call->count, call->type)) ||
	    (gets && buffer_check(call->result, call->count, call->type)))
		return false;
	*operation = (struct operation){ .comm = comm_hold(comm) };
	if (gives)
		operation->send.buffer = buffer_hold(data, call->count, call->type);
	if (gets)
		operation->receive.buffer = buffer_hold(call->result, call->count, call->type);
	plan.length = buffer_length(gives ? &operation->send.buffer : &operation->receive.buffer);
	summary_count(activities[call->kind], place(operation, &plan), plan.length);
	operation->collective = collective_start(comm->team, &plan);
	return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* The blocking call and the one that is not, from their parameters, arguments and meaning. */
#define COLLECTIVE(blocking, immediate, parameters, passed, ...)                            \
	CALL(blocking, UNWRAP parameters)                                                   \
	{                                                                                   \
		struct operation running;                                                   \
                                                                                            \
		if (!start(&running, &(struct arguments){ __VA_ARGS__ }, comm))             \
			return NATIVE(blocking)(UNWRAP passed);                             \
		return operation_await(&running, MPI_STATUS_IGNORE);                        \
	}                                                                                   \
	CALL(immediate, UNWRAP parameters, MPI_Request *request)                            \
	{                                                                                   \
		struct operation running;                                                   \
                                                                                            \
		if (!request || !start(&running, &(struct arguments){ __VA_ARGS__ }, comm)) \
			return NATIVE(immediate)(UNWRAP passed, request);                   \
		return request_make(&running, false, request);                              \
	}

#define BROADCAST(suffix, Count, blocking, immediate)                                              \
	COLLECTIVE(blocking##suffix, immediate##suffix,                                            \
		   (void *base, Count count, MPI_Datatype type, int root, MPI_Comm comm),          \
		   (base, count, type, root, comm), COLLECTIVE_BROADCAST, base, base, count, type, \
		   MPI_OP_NULL, root)

#define REDUCE(suffix, Count, blocking, immediate)                                              \
	COLLECTIVE(blocking##suffix, immediate##suffix,                                         \
		   (const void *data, void *result, Count count, MPI_Datatype type,             \
		    MPI_Op operation, int root, MPI_Comm comm),                                 \
		   (data, result, count, type, operation, root, comm), COLLECTIVE_REDUCE, data, \
		   result, count, type, operation, root)

#define ALLREDUCE(suffix, Count, blocking, immediate)                                        \
	COLLECTIVE(blocking##suffix, immediate##suffix,                                      \
		   (const void *data, void *result, Count count, MPI_Datatype type,          \
		    MPI_Op operation, MPI_Comm comm),                                        \
		   (data, result, count, type, operation, comm), COLLECTIVE_ALLREDUCE, data, \
		   result, count, type, operation, 0)

/* NOLINTEND(bugprone-macro-parentheses) */

COLLECTIVE(Barrier, Ibarrier, (MPI_Comm comm), (comm), COLLECTIVE_BARRIER, NULL, NULL, 0, MPI_BYTE,
	   MPI_OP_NULL, 0)
FOR_EACH_WIDTH(BROADCAST, Bcast, Ibcast)
FOR_EACH_WIDTH(REDUCE, Reduce, Ireduce)
FOR_EACH_WIDTH(ALLREDUCE, Allreduce, Iallreduce)
