/* Sends and receives. The MPI underneath gets those with wrong arguments, and raises the error. */
#include "mpi/library/message.h"

/* The arguments for one direction. */
struct half {
	const void *base;
	MPI_Count count;
	MPI_Datatype type;
	int rank;
	int tag;
};

#define HALF(...) (&(const struct half){ __VA_ARGS__ })

static bool address(const struct comm *comm, int rank, int tag, struct envelope *envelope)
{
	if (rank < 0 || rank >= comm->size || tag < 0 || tag > job.largest_tag)
		return false;
	*envelope = (struct envelope){ comm->context, comm->job_ranks[rank], tag };
	return true;
}

bool message_source(const struct comm *comm, int source, int tag, struct envelope *envelope)
{
	if (!address(comm, source == MPI_ANY_SOURCE ? 0 : source, tag == MPI_ANY_TAG ? 0 : tag,
		     envelope))
		return false;
	if (source == MPI_ANY_SOURCE)
		envelope->rank = TRANSPORT_ANY;
	if (tag == MPI_ANY_TAG)
		envelope->tag = TRANSPORT_ANY;
	return true;
}

static bool has_peer(const struct half *half)
{
	return half && half->rank != MPI_PROC_NULL;
}

static bool is_sound(const struct half *half)
{
	return buffer_check(half->base, half->count, half->type) == MPI_SUCCESS;
}

/* False if the call is for the MPI underneath. */
static bool prepare(struct operation *operation, MPI_Comm handle, enum mode mode,
		    const struct half *send, const struct half *receive)
{
	enum way why;
	struct comm *comm = comm_find(handle, &why);
	const bool sends = has_peer(send);
	const bool receives = has_peer(receive);

	if (!comm && sends)
		summary_count_native(ACTIVITY_SEND, why, send->count, send->type);
	if (!comm && receives)
		summary_count_native(ACTIVITY_RECEIVE, why, receive->count, receive->type);
	if (!comm || (!sends && !receives))
		return false;
	*operation = (struct operation){ .mode = mode, .is_from_nobody = receive && !receives };
	if (sends &&
	    !(is_sound(send) && address(comm, send->rank, send->tag, &operation->send.envelope)))
		return false;
	if (receives && !(is_sound(receive) && message_source(comm, receive->rank, receive->tag,
							      &operation->receive.envelope)))
		return false;
	if (sends)
		operation->send.buffer = buffer_hold(send->base, send->count, send->type);
	if (receives)
		operation->receive.buffer =
			buffer_hold(receive->base, receive->count, receive->type);
	operation->comm = comm_hold(comm);
	return true;
}

static int block(struct operation *operation, MPI_Status *status)
{
	operation_start(operation);

	/* A rank that only sends must still take back the room of what has been delivered. */
	if (operation_is_done(operation))
		transport_progress();
	return operation_await(operation, status);
}

static int begin(struct operation *operation, MPI_Request *request)
{
	operation_start(operation);
	return request_make(operation, false, request);
}

static int keep(struct operation *operation, MPI_Request *request)
{
	return request_make(operation, true, request);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define SEND(suffix, Count, name, mode)                                                         \
	CALL(name##suffix, const void *base, Count count, MPI_Datatype type, int rank, int tag, \
	     MPI_Comm comm)                                                                     \
	{                                                                                       \
		struct operation operation;                                                     \
                                                                                                \
		if (!prepare(&operation, comm, mode, HALF(base, count, type, rank, tag), NULL)) \
			return NATIVE(name##suffix)(base, count, type, rank, tag, comm);        \
		return block(&operation, MPI_STATUS_IGNORE);                                    \
	}

#define SEND_REQUEST(suffix, Count, name, mode, how)                                              \
	CALL(name##suffix, const void *base, Count count, MPI_Datatype type, int rank, int tag,   \
	     MPI_Comm comm, MPI_Request *request)                                                 \
	{                                                                                         \
		struct operation operation;                                                       \
                                                                                                  \
		if (!request ||                                                                   \
		    !prepare(&operation, comm, mode, HALF(base, count, type, rank, tag), NULL))   \
			return NATIVE(name##suffix)(base, count, type, rank, tag, comm, request); \
		return how(&operation, request);                                                  \
	}

#define RECEIVE(suffix, Count, name, End, how)                                                \
	CALL(name##suffix, void *base, Count count, MPI_Datatype type, int rank, int tag,     \
	     MPI_Comm comm, End *end)                                                         \
	{                                                                                     \
		struct operation operation;                                                   \
                                                                                              \
		if (!prepare(&operation, comm, MODE_STANDARD, NULL,                           \
			     HALF(base, count, type, rank, tag)))                             \
			return NATIVE(name##suffix)(base, count, type, rank, tag, comm, end); \
		return how(&operation, end);                                                  \
	}

#define EXCHANGE(suffix, Count, name, End, how)                                                   \
	CALL(name##suffix, const void *data, Count count, MPI_Datatype type, int rank, int tag,   \
	     void *room, Count room_count, MPI_Datatype room_type, int source, int source_tag,    \
	     MPI_Comm comm, End *end)                                                             \
	{                                                                                         \
		struct operation operation;                                                       \
                                                                                                  \
		if (!prepare(&operation, comm, MODE_STANDARD, HALF(data, count, type, rank, tag), \
			     HALF(room, room_count, room_type, source, source_tag)))              \
			return NATIVE(name##suffix)(data, count, type, rank, tag, room,           \
						    room_count, room_type, source, source_tag,    \
						    comm, end);                                   \
		return how(&operation, end);                                                      \
	}

#define REPLACE(suffix, Count, name, End, how)                                                    \
	CALL(name##suffix, void *base, Count count, MPI_Datatype type, int rank, int tag,         \
	     int source, int source_tag, MPI_Comm comm, End *end)                                 \
	{                                                                                         \
		struct operation operation;                                                       \
                                                                                                  \
		if (!prepare(&operation, comm, MODE_REPLACED, HALF(base, count, type, rank, tag), \
			     HALF(base, count, type, source, source_tag)))                        \
			return NATIVE(name##suffix)(base, count, type, rank, tag, source,         \
						    source_tag, comm, end);                       \
		return how(&operation, end);                                                      \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

FOR_EACH_WIDTH(SEND, Send, MODE_STANDARD)
FOR_EACH_WIDTH(SEND, Rsend, MODE_STANDARD)
FOR_EACH_WIDTH(SEND, Ssend, MODE_SYNCHRONOUS)
FOR_EACH_WIDTH(SEND, Bsend, MODE_BUFFERED)

FOR_EACH_WIDTH(SEND_REQUEST, Isend, MODE_STANDARD, begin)
FOR_EACH_WIDTH(SEND_REQUEST, Irsend, MODE_STANDARD, begin)
FOR_EACH_WIDTH(SEND_REQUEST, Issend, MODE_SYNCHRONOUS, begin)
FOR_EACH_WIDTH(SEND_REQUEST, Ibsend, MODE_BUFFERED, begin)

FOR_EACH_WIDTH(SEND_REQUEST, Send_init, MODE_STANDARD, keep)
FOR_EACH_WIDTH(SEND_REQUEST, Rsend_init, MODE_STANDARD, keep)
FOR_EACH_WIDTH(SEND_REQUEST, Ssend_init, MODE_SYNCHRONOUS, keep)
FOR_EACH_WIDTH(SEND_REQUEST, Bsend_init, MODE_BUFFERED, keep)

FOR_EACH_WIDTH(RECEIVE, Recv, MPI_Status, block)
FOR_EACH_WIDTH(RECEIVE, Irecv, MPI_Request, begin)
FOR_EACH_WIDTH(RECEIVE, Recv_init, MPI_Request, keep)

FOR_EACH_WIDTH(EXCHANGE, Sendrecv, MPI_Status, block)
FOR_EACH_WIDTH(REPLACE, Sendrecv_replace, MPI_Status, block)

#if MPI_VERSION >= 4
FOR_EACH_WIDTH(EXCHANGE, Isendrecv, MPI_Request, begin)
FOR_EACH_WIDTH(REPLACE, Isendrecv_replace, MPI_Request, begin)
#endif
