#include "mpi/library/comm.h"

#include <string.h>

#include "internal/clock.h"
#include "mpi/library/request.h"
#include "mpi/transport/team.h"

#define CONTEXT_WORDS	 (TRANSPORT_CONTEXTS / 64)
#define LONGEST_RETRY_NS (MILLISECOND_NS / 2)

/* What a communicator's attribute points to: a struct comm, or why it has none. */
static char reasons[WAYS];
static int attribute = MPI_KEYVAL_INVALID;
static struct comm *world;

static _Atomic uint64_t used_contexts[CONTEXT_WORDS] = { 1 };
static atomic_flag is_choosing = ATOMIC_FLAG_INIT;

static bool is_reason(const void *value)
{
	return (uintptr_t)value - (uintptr_t)reasons < sizeof(reasons);
}

struct comm *comm_find(MPI_Comm handle, enum way *why)
{
	void *value = NULL;
	int is_set = 0;

	*why = handle == MPI_COMM_SELF ? WAY_ONE_HOST : WAY_UNFOLLOWED;
	if (!job.is_offloaded || handle == MPI_COMM_NULL)
		return NULL;
	if (handle == MPI_COMM_WORLD && world)
		return world;
	if (PMPI_Comm_get_attr(handle, attribute, &value, &is_set) != MPI_SUCCESS)
		return NULL;
	if (is_set && !is_reason(value))
		return value;
	if (is_set)
		*why = (enum way)((char *)value - reasons);
	else if (PMPI_Comm_test_inter(handle, &is_set) == MPI_SUCCESS && is_set)
		*why = WAY_INTERCOMMUNICATOR;
	return NULL;
}

struct comm *comm_hold(struct comm *comm)
{
	comm->users++;
	return comm;
}

void comm_drop(struct comm *comm)
{
	if (--comm->users > 0)
		return;
	if (comm->team && job.is_offloaded)
		team_close(comm->team);
	if (comm->context)
		used_contexts[comm->context / 64] &= ~(UINT64_C(1) << comm->context % 64);
	free(comm->job_ranks);
	free(comm->members);
	free(comm);
}

static int compare_members(const void *left, const void *right)
{
	return ((const struct member *)left)->job_rank - ((const struct member *)right)->job_rank;
}

int comm_rank_of(const struct comm *comm, int job_rank)
{
	const struct member wanted = { .job_rank = job_rank };
	const struct member *found = bsearch(&wanted, comm->members, (size_t)comm->size,
					     sizeof(wanted), compare_members);

	return found ? found->rank : MPI_UNDEFINED;
}

int comm_raise(const struct comm *comm, int error)
{
	PMPI_Comm_call_errhandler(comm->handle == MPI_COMM_NULL ? MPI_COMM_WORLD : comm->handle,
				  error);
	return error;
}

/* ---- The library's own messages ---- */

bool comm_agree(MPI_Comm handle, bool says_so)
{
	int all = says_so;

	NATIVE(Allreduce)(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, handle);
	return all;
}

struct outgoing *comm_signal(const struct comm *comm, int rank, enum signal signal)
{
	const struct envelope to = { comm->context, comm->job_ranks[rank], (int)signal };

	return outgoing_start(&to, &(struct bytes){}, SEND_COPY);
}

struct incoming *comm_expect(const struct comm *comm, int rank, enum signal signal)
{
	const struct envelope from = { comm->context, comm->job_ranks[rank], (int)signal };

	return incoming_start(&from, &(struct bytes){});
}

void comm_barrier(const struct comm *comm)
{
	for (int step = 1; step < comm->size; step *= 2) {
		struct incoming *incoming = comm_expect(
			comm, (comm->rank + comm->size - step) % comm->size, SIGNAL_BARRIER);
		struct outgoing *outgoing =
			comm_signal(comm, (comm->rank + step) % comm->size, SIGNAL_BARRIER);

		WAIT_UNTIL(incoming_outcome(incoming) && outgoing_is_done(outgoing));
		incoming_release(incoming);
		outgoing_release(outgoing);
	}
}

/* ---- Making one ---- */

static struct comm *describe(MPI_Comm handle)
{
	struct comm *comm = host_take(sizeof(*comm));
	MPI_Group group;
	MPI_Group all;

	*comm = (struct comm){ .users = 1, .handle = handle };
	PMPI_Comm_rank(handle, &comm->rank);
	PMPI_Comm_size(handle, &comm->size);

	const size_t size = (size_t)comm->size;
	AUTO_FREE int *ranks = host_take(size * sizeof(*ranks));

	comm->job_ranks = host_take(size * sizeof(*comm->job_ranks));
	comm->members = host_take(size * sizeof(*comm->members));
	for (int rank = 0; rank < comm->size; rank++)
		ranks[rank] = rank;
	PMPI_Comm_group(handle, &group);
	PMPI_Comm_group(job.world, &all);
	PMPI_Group_translate_ranks(group, comm->size, ranks, all, comm->job_ranks);
	PMPI_Group_free(&group);
	PMPI_Group_free(&all);
	for (int rank = 0; rank < comm->size; rank++)
		comm->members[rank] = (struct member){ comm->job_ranks[rank], rank };
	qsort(comm->members, size, sizeof(*comm->members), compare_members);
	return comm;
}

/* Every rank finds the same, with no message. */
static bool is_suitable(const struct comm *comm, enum way *why)
{
	bool spans_hosts = false;

	*why = WAY_OTHER_JOB;
	for (int rank = 0; rank < comm->size; rank++) {
		if (comm->job_ranks[rank] == MPI_UNDEFINED)
			return false;
		spans_hosts |= transport_host_of(comm->job_ranks[rank]) !=
			       transport_host_of(comm->job_ranks[0]);
	}
	*why = WAY_ONE_HOST;
	return spans_hosts;
}

/*
 * One thread of a rank chooses at a time. It takes that turn only once all ranks have come, and
 * gives it up unless all have got theirs, so it never holds it while it waits for the program.
 */
static void take_turn(MPI_Comm handle)
{
	while (job.has_threads) {
		NATIVE(Barrier)(handle);

		const bool has_turn = !atomic_flag_test_and_set(&is_choosing);

		if (comm_agree(handle, has_turn))
			return;
		if (has_turn)
			atomic_flag_clear(&is_choosing);
		pause_ns(now_ns() % LONGEST_RETRY_NS);
	}
}

/* The lowest that no rank uses, or 0. */
static uint32_t choose_context(MPI_Comm handle)
{
	uint64_t used[CONTEXT_WORDS];

	for (size_t i = 0; i < CONTEXT_WORDS; i++)
		used[i] = used_contexts[i];
	NATIVE(Allreduce)(MPI_IN_PLACE, used, CONTEXT_WORDS, MPI_UINT64_T, MPI_BOR, handle);
	for (uint32_t i = 0; i < CONTEXT_WORDS; i++) {
		if (~used[i]) {
			const uint32_t bit = (uint32_t)__builtin_ctzll(~used[i]);

			used_contexts[i] |= UINT64_C(1) << bit;
			return i * 64 + bit;
		}
	}
	return 0;
}

/* Joining makes no progress, so first all ranks must have left the MPI underneath. */
static void open_team(struct comm *comm)
{
	struct team *team = team_make(comm->size);
	bool is_open = comm_agree(comm->handle, team != NULL);

	if (is_open) {
		comm_barrier(comm);
		is_open = comm_agree(comm->handle, team_join(team, comm->job_ranks, comm->context));
	}
	if (is_open)
		comm->team = team;
	else if (team)
		team_close(team);
}

struct comm *comm_make(MPI_Comm handle, bool has_collectives, enum way *why)
{
	int is_inter = 0;

	*why = WAY_INTERCOMMUNICATOR;
	PMPI_Comm_test_inter(handle, &is_inter);
	if (is_inter)
		return NULL;

	struct comm *comm = describe(handle);

	if (is_suitable(comm, why)) {
		*why = WAY_NO_CONTEXT;
		take_turn(handle);
		comm->context = choose_context(handle);
		if (comm->context && has_collectives)
			open_team(comm);
		atomic_flag_clear(&is_choosing);
	}
	if (comm->context)
		return comm;
	comm_drop(comm);
	return NULL;
}

static int forget(MPI_Comm handle, int key, void *value, void *extra)
{
	(void)handle, (void)key, (void)extra;
	if (!is_reason(value)) {
		((struct comm *)value)->handle = MPI_COMM_NULL;
		comm_drop(value);
	}
	return MPI_SUCCESS;
}

/* `error` is the result of the call that has made it. */
static int adopt(int error, const MPI_Comm *made)
{
	enum way why;

	if (error == MPI_SUCCESS && job.is_offloaded && *made != MPI_COMM_NULL) {
		struct comm *comm = comm_make(*made, true, &why);

		PMPI_Comm_set_attr(*made, attribute, comm ? (void *)comm : &reasons[why]);
	}
	return error;
}

void comms_open(void)
{
	enum way why;

	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &attribute, NULL);
	adopt(MPI_SUCCESS, &(MPI_Comm){ MPI_COMM_WORLD });
	world = comm_find(MPI_COMM_WORLD, &why);
}

CALL(Comm_dup, MPI_Comm comm, MPI_Comm *made)
{
	return adopt(NATIVE(Comm_dup)(comm, made), made);
}

CALL(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *made)
{
	return adopt(NATIVE(Comm_dup_with_info)(comm, info, made), made);
}

CALL(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *made)
{
	return adopt(NATIVE(Comm_create)(comm, group, made), made);
}

CALL(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)
{
	return adopt(NATIVE(Comm_create_group)(comm, group, tag, made), made);
}

CALL(Comm_split, MPI_Comm comm, int colour, int key, MPI_Comm *made)
{
	return adopt(NATIVE(Comm_split)(comm, colour, key, made), made);
}

CALL(Comm_split_type, MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
	return adopt(NATIVE(Comm_split_type)(comm, type, key, info, made), made);
}

CALL(Intercomm_merge, MPI_Comm comm, int high, MPI_Comm *made)
{
	return adopt(NATIVE(Intercomm_merge)(comm, high, made), made);
}

CALL(Cart_create, MPI_Comm comm, int dimensions, const int sizes[], const int periods[],
     int reorder, MPI_Comm *made)
{
	return adopt(NATIVE(Cart_create)(comm, dimensions, sizes, periods, reorder, made), made);
}

CALL(Cart_sub, MPI_Comm comm, const int kept[], MPI_Comm *made)
{
	return adopt(NATIVE(Cart_sub)(comm, kept, made), made);
}

CALL(Graph_create, MPI_Comm comm, int nodes, const int index[], const int edges[], int reorder,
     MPI_Comm *made)
{
	return adopt(NATIVE(Graph_create)(comm, nodes, index, edges, reorder, made), made);
}

CALL(Dist_graph_create, MPI_Comm comm, int count, const int sources[], const int degrees[],
     const int targets[], const int weights[], MPI_Info info, int reorder, MPI_Comm *made)
{
	return adopt(NATIVE(Dist_graph_create)(comm, count, sources, degrees, targets, weights,
					       info, reorder, made),
		     made);
}

CALL(Dist_graph_create_adjacent, MPI_Comm comm, int in_degree, const int sources[],
     const int source_weights[], int out_degree, const int targets[], const int target_weights[],
     MPI_Info info, int reorder, MPI_Comm *made)
{
	return adopt(NATIVE(Dist_graph_create_adjacent)(comm, in_degree, sources, source_weights,
							out_degree, targets, target_weights, info,
							reorder, made),
		     made);
}
