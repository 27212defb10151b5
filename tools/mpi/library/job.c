/* MPI_Init() and MPI_Finalize(). Every rank has a node and reaches all others, or none uses one. */
#include <string.h>

#include "internal/clock.h"
#include "mpi/library/comm.h"
#include "mpi/library/memory.h"
#include "mpi/library/request.h"
#include "mpi/settings.h"

/* No rank leaves the MPI_Init() underneath much before the others. */
#define ROLL_CALL_S 30

/* The larger of the two MPIs' limits, as the one that answers may be the other. */
#define LONGEST_VERSION 8192

struct job job;

static bool has_begun;
static char obstacle[768]; /* why nothing is offloaded; the same on every rank */

/* A script hides its MPI from `spinet mpi`, and the two share no handle or constant. */
static void require_own_mpi(void)
{
	char version[LONGEST_VERSION] = "";
	int length;

	PMPI_Get_library_version(version, &length);
	if ((strncmp(version, "Open MPI", strlen("Open MPI")) == 0) != IS_OPEN_MPI)
		transport_die("the program does not use %s; name its MPI with --mpi",
			      IS_OPEN_MPI ? "openmpi" : "mpich");
}

/* A rank without this library would leave the others in their first collective for ever. */
static void require_all_ranks(void)
{
	const uint64_t deadline = now_ns() + ROLL_CALL_S * SECOND_NS;
	MPI_Request all_have_come;
	int is_done = 0;

	NATIVE(Ibarrier)(MPI_COMM_WORLD, &all_have_come);
	while (NATIVE(Test)(&all_have_come, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
	       !is_done) {
		if (now_ns() > deadline)
			transport_die("some rank has not answered MPI_Init() in %d s; "
				      "every rank must run under spinet mpi",
				      ROLL_CALL_S);
		pause_ns(MILLISECOND_NS / 20);
	}
}

/* Makes the failure of the lowest rank that has one known to all. */
static bool all_succeed(const char *failure)
{
	char host[MPI_MAX_PROCESSOR_NAME] = "";
	int length;
	int ranks;
	int rank;

	PMPI_Comm_size(job.world, &ranks);
	PMPI_Comm_rank(job.world, &rank);

	int first = failure ? rank : ranks;

	NATIVE(Allreduce)(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, job.world);
	if (first == ranks)
		return true;
	if (failure) {
		PMPI_Get_processor_name(host, &length);
		snprintf(obstacle, sizeof(obstacle), "rank %d on %s: %s", rank, host, failure);
	}
	NATIVE(Bcast)(obstacle, sizeof(obstacle), MPI_CHAR, first, job.world);
	return false;
}

/* Every rank finds the same. */
static bool spans_hosts(const struct transport_address *all, int ranks)
{
	for (int rank = 1; rank < ranks; rank++)
		if (strcmp(all[rank].host, all->host) != 0)
			return true;
	snprintf(obstacle, sizeof(obstacle), "all its ranks are on one host, %s", all->host);
	return false;
}

static bool connect_ranks(void)
{
	const char *heap = getenv(MPI_HEAP_VARIABLE);
	struct transport_address own = {};
	int ranks;
	int rank;

	if (!all_succeed(transport_open(heap ? strtoull(heap, NULL, 10) : MPI_DEFAULT_HEAP, &own)))
		return false;
	PMPI_Comm_size(job.world, &ranks);
	PMPI_Comm_rank(job.world, &rank);

	AUTO_FREE struct transport_address *all = host_take((size_t)ranks * sizeof(*all));

	PMPI_Allgather(&own, sizeof(own), MPI_BYTE, all, sizeof(own), MPI_BYTE, job.world);
	return spans_hosts(all, ranks) && all_succeed(transport_connect(all, ranks, rank)) &&
	       all_succeed(native_hook() ? NULL : "this build of MPI has no hook in its waits");
}

static void go_without(void)
{
	const bool is_strict = !comm_agree(job.world, !getenv(MPI_STRICT_VARIABLE));
	int rank;

	native_unhook();
	transport_close();
	PMPI_Comm_rank(job.world, &rank);
	if (rank == 0)
		fprintf(stderr, "spinet: %s: %s\n",
			is_strict ? "the job cannot be offloaded" :
				    "the job runs with nothing offloaded",
			obstacle);
	if (is_strict) {
		NATIVE(Barrier)(job.world);
		exit(EXIT_FAILURE);
	}
}

/*
 * MPI_Finalize() deletes the attributes of MPI_COMM_SELF, newest first. So this runs after the
 * program's own functions of that kind, which may still communicate.
 */
static int end(MPI_Comm self, int key, void *value, void *extra)
{
	MPI_Request all_have_come;
	int is_done = 0;

	(void)self, (void)key, (void)value, (void)extra;
	if (job.is_offloaded) {
		NATIVE(Ibarrier)(job.world, &all_have_come);
		WAIT_UNTIL(NATIVE(Test)(&all_have_come, &is_done, MPI_STATUS_IGNORE) || is_done);

		/* No rank may hear of it when another closes its endpoint. */
		native_unhook();
		job.is_offloaded = false;
		NATIVE(Barrier)(job.world);
		requests_close();
		if (!memory_is_lent())
			transport_close();
	}
	summary_print(*obstacle ? obstacle : NULL);
	PMPI_Comm_free(&job.self);
	PMPI_Comm_free(&job.world);
	return MPI_SUCCESS;
}

static void await_end(void)
{
	int key;

	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end, &key, NULL);
	PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	PMPI_Comm_free_keyval(&key);
}

static int begin(int error)
{
	int *largest_tag = NULL;
	int level = 0;
	int is_set = 0;

	if (error != MPI_SUCCESS || has_begun)
		return error;
	has_begun = true;
	require_all_ranks();
	NATIVE(Comm_dup)(MPI_COMM_WORLD, &job.world);
	NATIVE(Comm_dup)(MPI_COMM_SELF, &job.self);
	PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&largest_tag, &is_set);
	job.largest_tag = *largest_tag;
	PMPI_Query_thread(&level);
	job.has_threads = !comm_agree(job.world, level != MPI_THREAD_MULTIPLE);
	summary_open();
	job.is_offloaded = connect_ranks();
	if (job.is_offloaded)
		comms_open();
	else
		go_without();
	await_end();
	return MPI_SUCCESS;
}

CALL(Init, int *argc, char ***argv)
{
	require_own_mpi();
	return begin(NATIVE(Init)(argc, argv));
}

CALL(Init_thread, int *argc, char ***argv, int required, int *provided)
{
	require_own_mpi();
	return begin(NATIVE(Init_thread)(argc, argv, required, provided));
}

#if MPI_VERSION >= 4
CALL(Session_init, MPI_Info info, MPI_Errhandler handler, MPI_Session *session)
{
	const char *rank = getenv("PMI_RANK");

	if (getenv(MPI_STRICT_VARIABLE) || !rank || strcmp(rank, "0") == 0)
		fputs("spinet: the communicators of a session are not offloaded\n", stderr);
	if (getenv(MPI_STRICT_VARIABLE))
		exit(EXIT_FAILURE);
	return NATIVE(Session_init)(info, handler, session);
}
#endif
