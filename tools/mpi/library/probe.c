/* Probes, and the receives of what a matched probe has taken. */
#include "mpi/library/message.h"

/* The program holds it by an empty message of the MPI underneath, which Fortran can convert. */
struct matched {
	struct handle key;
	MPI_Request sending;
	struct comm *comm;
	struct arrival *arrival;
};

struct search {
	struct comm *comm;
	struct envelope from;
	MPI_Message *message; /* NULL for a probe that only looks */
	MPI_Status *status;
};

static struct handles known = HANDLES_EMPTY;

static void hand_out(struct comm *comm, struct arrival *arrival, MPI_Message *message)
{
	struct matched *matched = host_take(sizeof(*matched));
	const int tag = native_own_tag();

	*matched = (struct matched){ .comm = comm_hold(comm), .arrival = arrival };
	NATIVE(Isend)(NULL, 0, MPI_BYTE, 0, tag, job.self, &matched->sending);
	NATIVE(Mprobe)(0, tag, job.self, message, MPI_STATUS_IGNORE);
	handles_add(&known, &matched->key, (uintptr_t)*message);
}

static bool is_offloaded(struct search *search, int source, int tag, MPI_Comm comm)
{
	enum way why;

	search->comm = comm_find(comm, &why);
	return search->comm && message_source(search->comm, source, tag, &search->from);
}

static bool look(const struct search *search)
{
	struct arrival *arrival = NULL;
	struct outcome found;

	if (!transport_probe(&search->from, &found, search->message ? &arrival : NULL))
		return false;
	status_set(search->status, search->comm, &found);
	if (arrival)
		hand_out(search->comm, arrival, search->message);
	return true;
}

/* Each look is a system call, so a few turns go between two. */
static int await(const struct search *search)
{
	for (uint64_t idle = 0; !look(search);)
		for (int turn = 0; turn < 8; turn++)
			progress_turn(&idle);
	return MPI_SUCCESS;
}

static int look_once(const struct search *search, int *flag)
{
	progress_once();
	*flag = look(search);
	return MPI_SUCCESS;
}

CALL(Probe, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
	struct search search = { .status = status };

	if (!is_offloaded(&search, source, tag, comm))
		return NATIVE(Probe)(source, tag, comm, status);
	return await(&search);
}

CALL(Iprobe, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
	struct search search = { .status = status };

	if (!flag || !is_offloaded(&search, source, tag, comm))
		return NATIVE(Iprobe)(source, tag, comm, flag, status);
	return look_once(&search, flag);
}

CALL(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
	struct search search = { .message = message, .status = status };

	if (!message || !is_offloaded(&search, source, tag, comm))
		return NATIVE(Mprobe)(source, tag, comm, message, status);
	return await(&search);
}

CALL(Improbe, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
     MPI_Status *status)
{
	struct search search = { .message = message, .status = status };

	if (!flag || !message || !is_offloaded(&search, source, tag, comm))
		return NATIVE(Improbe)(source, tag, comm, flag, message, status);
	*message = MPI_MESSAGE_NULL;
	return look_once(&search, flag);
}

/* False if the call is for the MPI underneath. */
static bool start(struct operation *operation, void *base, MPI_Count count, MPI_Datatype type,
		  MPI_Message *message)
{
	AUTO_FREE struct matched *matched = message && !buffer_check(base, count, type) ?
						    handles_remove(&known, (uintptr_t)*message) :
						    NULL;

	if (!matched)
		return false;
	NATIVE(Mrecv)(NULL, 0, MPI_BYTE, message, MPI_STATUS_IGNORE);
	NATIVE(Wait)(&matched->sending, MPI_STATUS_IGNORE);
	*operation = (struct operation){ .comm = matched->comm,
					 .receive.buffer = buffer_hold(base, count, type) };

	const struct bytes bytes = buffer_bytes(&operation->receive.buffer);

	operation->incoming = incoming_start_with(matched->arrival, &bytes);
	return true;
}

static int begin(struct operation *operation, MPI_Request *request)
{
	return request_make(operation, false, request);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RECEIVE(suffix, Count, name, End, how)                                               \
	CALL(name##suffix, void *base, Count count, MPI_Datatype type, MPI_Message *message, \
	     End *end)                                                                       \
	{                                                                                    \
		struct operation operation;                                                  \
                                                                                             \
		if (!start(&operation, base, count, type, message))                          \
			return NATIVE(name##suffix)(base, count, type, message, end);        \
		return how(&operation, end);                                                 \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

FOR_EACH_WIDTH(RECEIVE, Mrecv, MPI_Status, operation_await)
FOR_EACH_WIDTH(RECEIVE, Imrecv, MPI_Request, begin)
