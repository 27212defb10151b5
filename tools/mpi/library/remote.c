/* MPI's puts, gets and accumulates. */
#include <sys/param.h>

#include "mpi/library/window.h"

struct elements {
	const void *base;
	MPI_Count count;
	MPI_Datatype type;
};

struct arguments {
	enum activity activity;
	int rank;
	MPI_Aint displacement;
	MPI_Count count;
	MPI_Datatype type;
	const struct elements *data;   /* what the origin gives, or NULL */
	const struct elements *result; /* what it gets, or NULL */
	MPI_Op operation;
	const void *expected;
};

/* A buffer of the origin's, as packed bytes. */
struct origin {
	struct buffer buffer;
	uint8_t *bytes;
	uint8_t *copy; /* if they are not the buffer's own */
};

#define ELEMENTS(...) (&(const struct elements){ __VA_ARGS__ })

static struct origin origin_of(const struct elements *elements)
{
	struct origin origin = {};

	if (!elements)
		return origin;
	origin.buffer = buffer_hold(elements->base, elements->count, elements->type);
	origin.bytes = buffer_bytes(&origin.buffer).start;
	if (!origin.bytes)
		origin.bytes = origin.copy = host_take(buffer_length(&origin.buffer));
	return origin;
}

static void cleanup_origin(struct origin *origin)
{
	buffer_drop(&origin->buffer);
	free(origin->copy);
}

static void cleanup_reach(struct reach *reach)
{
	buffer_drop(&reach->elements);
}

static bool is_within(const struct target *target, MPI_Aint displacement,
		      const struct buffer *elements)
{
	const struct datatype *type = elements->type;
	const __int128 first =
		(__int128)displacement * target->exposure.unit + type->true_lower_bound;
	const __int128 last = first + (__int128)(elements->count - 1) * type->extent;

	return MIN(first, last) >= 0 &&
	       MAX(first, last) + type->true_extent <= target->exposure.size;
}

static int check_origin(const struct elements *elements)
{
	return elements ? buffer_check(elements->base, elements->count, elements->type) :
			  MPI_SUCCESS;
}

static int check_call(const struct window *window, const struct arguments *call)
{
	int error = elements_check(call->count, call->type);

	if (error || call->rank == MPI_PROC_NULL)
		return error;
	if (call->rank < 0 || call->rank >= window->comm->size)
		return MPI_ERR_RANK;
	if (call->activity == ACTIVITY_ACCUMULATE &&
	    (call->operation == MPI_OP_NULL || (!call->data && !call->result)))
		return MPI_ERR_OP;
	error = check_origin(call->data);
	return error ? error : check_origin(call->result);
}

/* The bytes that move are those of the side that gives them, and the other may have more room. */
static int carry_out(struct errand *errand, const struct arguments *call)
{
	AUTO(reach)
	struct reach reach = {
		WINDOW_DATA +
			(uint64_t)call->displacement * (uint64_t)errand->target->exposure.unit,
		buffer_hold(NULL, call->count, call->type),
	};
	AUTO(origin) struct origin data = origin_of(call->data);
	AUTO(origin) struct origin result = origin_of(call->result);
	const uint64_t room = buffer_length(&reach.elements);
	const uint64_t length = call->data ? buffer_length(&data.buffer) : room;

	if (length > room || (call->result && buffer_length(&result.buffer) < length) ||
	    (call->activity == ACTIVITY_ACCUMULATE && length != room))
		return MPI_ERR_TYPE;
	if (length == 0)
		return MPI_SUCCESS;
	if (!is_within(errand->target, call->displacement, &reach.elements))
		return MPI_ERR_RMA_RANGE;
	if (data.copy)
		buffer_pack(&data.buffer, data.copy);
	if (call->activity == ACTIVITY_ACCUMULATE)
		accumulate(errand, &reach,
			   &(struct change){ call->operation, data.bytes, call->expected,
					     result.bytes });
	for (struct walk run = { .reach = &reach };
	     call->activity != ACTIVITY_ACCUMULATE && walk_next(&run) && run.done < length;) {
		if (call->data)
			access_write(errand, run.offset, data.bytes + run.done,
				     MIN(run.length, length - run.done), NULL);
		else
			access_read(errand, run.offset, result.bytes + run.done, run.length);
	}
	if (result.copy) {
		access_flush(errand->target);
		buffer_unpack(&result.buffer, result.copy, length);
	}
	summary_count(call->activity, errand->way, length);
	return MPI_SUCCESS;
}

static int perform(struct window *window, const struct arguments *call, MPI_Request *request)
{
	struct errand errand = { .way = WAY_IN_PLACE };
	int error = check_call(window, call);

	if (request)
		*(errand.accesses = host_take(sizeof(*errand.accesses))) = 0;
	if (!error && call->rank != MPI_PROC_NULL) {
		errand.target = &window->targets[call->rank];
		error = carry_out(&errand, call);
	}
	if (error) {
		free(errand.accesses);
		return window_raise(window, error);
	}
	if (!request)
		return MPI_SUCCESS;
	return request_make(
		&(struct operation){ .comm = comm_hold(window->comm), .accesses = errand.accesses },
		false, request);
}

static struct window *choose(MPI_Win handle, const struct arguments *call)
{
	enum way why;
	struct window *window = window_find(handle, &why);

	if (!window)
		summary_count_native(call->activity, why, call->count, call->type);
	return window;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define ACCESS(name, parameters, passed, request, ...)                                         \
	CALL(name, UNWRAP parameters)                                                          \
	{                                                                                      \
		const struct arguments call = { .rank = rank,                                  \
						.displacement = displacement,                  \
						__VA_ARGS__ };                                 \
		struct window *window = choose(handle, &call);                                 \
                                                                                               \
		return window ? perform(window, &call, request) : NATIVE(name)(UNWRAP passed); \
	}

#define PLACE(Count) int rank, MPI_Aint displacement, Count count, MPI_Datatype type
#define PLACED	     rank, displacement, count, type

/* The call without a request and the one with. */
#define BOTH(plain, requested, parameters, passed, ...)                                   \
	ACCESS(plain, (UNWRAP parameters, MPI_Win handle), (UNWRAP passed, handle), NULL, \
	       .count = count, .type = type, __VA_ARGS__)                                 \
	ACCESS(requested, (UNWRAP parameters, MPI_Win handle, MPI_Request * request),     \
	       (UNWRAP passed, handle, request), request, .count = count, .type = type,   \
	       __VA_ARGS__)

#define OPERANDS(...) \
	.operation = operation, .data = operation == MPI_NO_OP ? NULL : ELEMENTS(__VA_ARGS__)

#define PUT(suffix, Count, plain, requested)                                           \
	BOTH(plain##suffix, requested##suffix,                                         \
	     (const void *base, Count own_count, MPI_Datatype own_type, PLACE(Count)), \
	     (base, own_count, own_type, PLACED), .activity = ACTIVITY_PUT,            \
	     .data = ELEMENTS(base, own_count, own_type))

#define GET(suffix, Count, plain, requested)                                     \
	BOTH(plain##suffix, requested##suffix,                                   \
	     (void *base, Count own_count, MPI_Datatype own_type, PLACE(Count)), \
	     (base, own_count, own_type, PLACED), .activity = ACTIVITY_GET,      \
	     .result = ELEMENTS(base, own_count, own_type))

#define ACCUMULATE(suffix, Count, plain, requested)                                           \
	BOTH(plain##suffix, requested##suffix,                                                \
	     (const void *base, Count own_count, MPI_Datatype own_type, PLACE(Count),         \
	      MPI_Op operation),                                                              \
	     (base, own_count, own_type, PLACED, operation), .activity = ACTIVITY_ACCUMULATE, \
	     OPERANDS(base, own_count, own_type))

#define GET_ACCUMULATE(suffix, Count, plain, requested)                                     \
	BOTH(plain##suffix, requested##suffix,                                              \
	     (const void *base, Count own_count, MPI_Datatype own_type, void *old,          \
	      Count old_count, MPI_Datatype old_type, PLACE(Count), MPI_Op operation),      \
	     (base, own_count, own_type, old, old_count, old_type, PLACED, operation),      \
	     .activity = ACTIVITY_ACCUMULATE, .result = ELEMENTS(old, old_count, old_type), \
	     OPERANDS(base, own_count, own_type))

/* NOLINTEND(bugprone-macro-parentheses) */

FOR_EACH_WIDTH(PUT, Put, Rput)
FOR_EACH_WIDTH(GET, Get, Rget)
FOR_EACH_WIDTH(ACCUMULATE, Accumulate, Raccumulate)
FOR_EACH_WIDTH(GET_ACCUMULATE, Get_accumulate, Rget_accumulate)

ACCESS(Fetch_and_op,
       (const void *base, void *old, MPI_Datatype type, int rank, MPI_Aint displacement,
	MPI_Op operation, MPI_Win handle),
       (base, old, type, rank, displacement, operation, handle), NULL,
       .activity = ACTIVITY_ACCUMULATE, .count = 1, .type = type, .result = ELEMENTS(old, 1, type),
       OPERANDS(base, 1, type))

ACCESS(Compare_and_swap,
       (const void *base, const void *expected, void *old, MPI_Datatype type, int rank,
	MPI_Aint displacement, MPI_Win handle),
       (base, expected, old, type, rank, displacement, handle), NULL,
       .activity = ACTIVITY_ACCUMULATE, .count = 1, .type = type, .data = ELEMENTS(base, 1, type),
       .result = ELEMENTS(old, 1, type), .operation = MPI_REPLACE, .expected = expected)
