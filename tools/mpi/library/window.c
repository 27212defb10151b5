/* Making and freeing windows, and their epochs. */
#include "mpi/library/window.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

/* In the lock's word, above the number of ranks that share it or are trying to. */
#define EXCLUSIVE_BIT (UINT64_C(1) << 32)

static struct handles known = HANDLES_EMPTY;

struct window *window_find(MPI_Win handle, enum way *why)
{
	struct window *window = job.is_offloaded ? handles_find(&known, (uintptr_t)handle) : NULL;

	*why = window ? window->why : WAY_WINDOW_KIND;
	return window && window->comm ? window : NULL;
}

int window_raise(const struct window *window, int error)
{
	PMPI_Win_call_errhandler(window->handle, error);
	return error;
}

void window_flush(const struct window *window)
{
	for (int rank = 0; rank < window->comm->size; rank++)
		access_flush(&window->targets[rank]);
}

/* ---- Making and freeing ---- */

/* Gives the region's number, or -1. */
static int open_memory(struct window *window, uint64_t size)
{
	const uint64_t exposed = WINDOW_DATA + roundup(size, WINDOW_DATA);
	struct spinet_endpoint *endpoint = transport_lock();
	int region = -1;

	window->memory = heap_take_locked(exposed + WINDOW_ROOM);
	for (uint32_t next = 0; window->memory && region < 0 && next < SPINET_REGIONS; next++)
		if (spinet_region_open(endpoint, next, window->memory, exposed,
				       SPINET_REMOTE_READ | SPINET_REMOTE_WRITE,
				       SPINET_ANY_PEER) == 0)
			region = (int)next;
	transport_unlock();
	if (window->memory) {
		memset(window->memory, 0, WINDOW_DATA);
		window->room = window->memory + exposed;
	}
	return region;
}

static void close_memory(struct window *window, int64_t region)
{
	struct spinet_endpoint *endpoint = transport_lock();

	if (region >= 0)
		spinet_region_close(endpoint, (uint32_t)region);
	memory_give_locked(window->memory);
	transport_unlock();
}

static void meet_targets(struct window *window, const struct exposure *own, MPI_Comm handle)
{
	const size_t count = (size_t)window->comm->size;
	AUTO_FREE struct exposure *all = host_take(count * sizeof(*all));

	PMPI_Allgather(own, sizeof(*own), MPI_BYTE, all, sizeof(*own), MPI_BYTE, handle);
	window->targets = host_take(count * sizeof(*window->targets));
	for (size_t rank = 0; rank < count; rank++)
		window->targets[rank] = (struct target){ .window = window,
							 .job_rank = window->comm->job_ranks[rank],
							 .exposure = all[rank] };
}

/* It is offloaded if every rank has room for it. */
static struct window *window_make(MPI_Aint size, MPI_Aint unit, MPI_Comm handle)
{
	struct window *window = host_take(sizeof(*window));
	struct exposure own = { size, unit, -1 };

	*window = (struct window){ .room_lock = PTHREAD_MUTEX_INITIALIZER };
	if (!comm_find(handle, &window->why))
		return window;
	if (size >= 0 && unit > 0 && unit <= INT_MAX)
		own.region = open_memory(window, (uint64_t)size);
	window->why = WAY_NO_WINDOW;
	if (comm_agree(handle, own.region >= 0))
		window->comm = comm_make(handle, false, &window->why);
	if (window->comm)
		meet_targets(window, &own, handle);
	else
		close_memory(window, own.region);
	return window;
}

static void window_destroy(struct window *window)
{
	if (window->comm) {
		close_memory(window, window->targets[window->comm->rank].exposure.region);
		comm_drop(window->comm);
	}
	free(window->targets);
	free(window);
}

static int window_enter(struct window *window, int error, const MPI_Win *handle)
{
	if (error) {
		window_destroy(window);
		return error;
	}
	window->handle = *handle;
	handles_add(&known, &window->key, (uintptr_t)*handle);
	return MPI_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ALLOCATE(name, Unit)                                                                    \
	CALL(name, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base,          \
	     MPI_Win *handle)                                                                   \
	{                                                                                       \
		struct window *window = window_make(size, unit, comm);                          \
                                                                                                \
		if (!window->comm)                                                              \
			return window_enter(window,                                             \
					    NATIVE(name)(size, unit, info, comm, base, handle), \
					    handle);                                            \
		*(void **)base = window->memory + WINDOW_DATA;                                  \
		return window_enter(                                                            \
			window,                                                                 \
			PMPI_Win_create(*(void **)base, size, (int)unit, info, comm, handle),   \
			handle);                                                                \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATE(Win_allocate, int)
#if MPI_VERSION >= 4
ALLOCATE(Win_allocate_c, MPI_Aint)
#endif

CALL(Win_free, MPI_Win *handle)
{
	struct window *window = handle ? handles_remove(&known, (uintptr_t)*handle) : NULL;

	if (window && window->comm) {
		window_flush(window);
		comm_barrier(window->comm);
	}

	const int error = NATIVE(Win_free)(handle);

	if (window)
		window_destroy(window);
	return error;
}

CALL(Win_get_attr, MPI_Win handle, int key, void *value, int *flag)
{
	static int flavour = MPI_WIN_FLAVOR_ALLOCATE;
	const int error = NATIVE(Win_get_attr)(handle, key, value, flag);
	enum way why;

	if (!error && key == MPI_WIN_CREATE_FLAVOR && window_find(handle, &why))
		*(int **)value = &flavour;
	return error;
}

/* ---- Active targets ---- */

static int fence(struct window *window)
{
	window_flush(window);
	comm_barrier(window->comm);
	return MPI_SUCCESS;
}

/* The group's ranks in the window, which the caller frees; or NULL if one is not there. */
static int *ranks_of(const struct window *window, MPI_Group group, int *count)
{
	MPI_Group all;

	PMPI_Group_size(group, count);

	AUTO_FREE int *numbers = host_take((size_t)*count * sizeof(*numbers));
	AUTO_FREE int *ranks = host_take((size_t)*count * sizeof(*ranks));

	for (int i = 0; i < *count; i++)
		numbers[i] = i;
	PMPI_Win_get_group(window->handle, &all);
	PMPI_Group_translate_ranks(group, *count, numbers, all, ranks);
	PMPI_Group_free(&all);
	for (int i = 0; i < *count; i++)
		if (ranks[i] == MPI_UNDEFINED)
			return NULL;
	return take_pointer(&ranks);
}

static int post(struct window *window, MPI_Group group, int promises)
{
	int count;
	AUTO_FREE int *ranks = ranks_of(window, group, &count);

	if (!ranks || window->completions)
		return window_raise(window, ranks ? MPI_ERR_RMA_SYNC : MPI_ERR_GROUP);
	window->completions = host_take((size_t)count * sizeof(void *));
	window->completion_count = count;
	for (int i = 0; i < count; i++) {
		window->completions[i] = comm_expect(window->comm, ranks[i], SIGNAL_COMPLETE);
		if (!(promises & MPI_MODE_NOCHECK))
			outgoing_release(comm_signal(window->comm, ranks[i], SIGNAL_POST));
	}
	return MPI_SUCCESS;
}

static int start(struct window *window, MPI_Group group, int promises)
{
	if (window->started)
		return window_raise(window, MPI_ERR_RMA_SYNC);
	window->started = ranks_of(window, group, &window->started_count);
	if (!window->started)
		return window_raise(window, MPI_ERR_GROUP);
	for (int i = 0; i < window->started_count && !(promises & MPI_MODE_NOCHECK); i++) {
		struct incoming *posted =
			comm_expect(window->comm, window->started[i], SIGNAL_POST);

		WAIT_UNTIL(incoming_outcome(posted));
		incoming_release(posted);
	}
	return MPI_SUCCESS;
}

static int complete(struct window *window)
{
	if (!window->started)
		return window_raise(window, MPI_ERR_RMA_SYNC);
	for (int i = 0; i < window->started_count; i++) {
		access_flush(&window->targets[window->started[i]]);
		outgoing_release(comm_signal(window->comm, window->started[i], SIGNAL_COMPLETE));
	}
	free(take_pointer(&window->started));
	return MPI_SUCCESS;
}

static bool end_exposure(struct window *window)
{
	while (window->completion_count &&
	       incoming_outcome(window->completions[window->completion_count - 1]))
		incoming_release(window->completions[--window->completion_count]);
	if (!window->completion_count)
		free(take_pointer(&window->completions));
	return !window->completions;
}

/* With no flag, it waits. */
static int await_origins(struct window *window, int *flag)
{
	if (!window->completions)
		return window_raise(window, MPI_ERR_RMA_SYNC);
	if (flag) {
		progress_once();
		*flag = end_exposure(window);
	} else {
		WAIT_UNTIL(end_exposure(window));
	}
	return MPI_SUCCESS;
}

/* ---- Passive targets ---- */

static uint64_t add_to_lock(struct target *target, uint64_t amount)
{
	const struct spinet_atomic add = { SPINET_ATOMIC_ADD, sizeof(uint64_t), amount, 0, 0 };

	return access_word(target, WINDOW_LOCK, &add);
}

static bool try_lock(struct target *target, enum holding holding)
{
	const struct spinet_atomic seize = { SPINET_ATOMIC_COMPARE_SWAP, sizeof(uint64_t),
					     EXCLUSIVE_BIT, 0, 0 };

	if (holding == HOLDS_EXCLUSIVE && access_word(target, WINDOW_LOCK, &seize) != 0)
		return false;
	if (holding == HOLDS_SHARED && add_to_lock(target, 1) >= EXCLUSIVE_BIT) {
		add_to_lock(target, (uint64_t)-1);
		return false;
	}
	target->holding = holding;
	return true;
}

static void release(struct target *target)
{
	access_flush(target);
	if (target->holding != HOLDS_UNCHECKED)
		add_to_lock(target,
			    target->holding == HOLDS_SHARED ? (uint64_t)-1 : -EXCLUSIVE_BIT);
	target->holding = HOLDS_NOTHING;
}

/* All or none: a rank that waited with some of them could block the one that it waits for. */
static int lock_range(struct window *window, int first, int end, enum holding holding)
{
	struct target *targets = window->targets;

	for (int rank = first; rank < end; rank++)
		if (targets[rank].holding != HOLDS_NOTHING)
			return window_raise(window, MPI_ERR_RMA_SYNC);
	for (int rank = first; rank < end;) {
		struct target *wanted = &targets[rank++];

		if (try_lock(wanted, holding))
			continue;
		for (rank--; rank > first;)
			release(&targets[--rank]);
		WAIT_UNTIL(add_to_lock(wanted, 0) < (holding == HOLDS_SHARED ? EXCLUSIVE_BIT : 1));
	}
	return MPI_SUCCESS;
}

static int unlock_range(struct window *window, int first, int end)
{
	for (int rank = first; rank < end; rank++) {
		if (window->targets[rank].holding == HOLDS_NOTHING)
			return window_raise(window, MPI_ERR_RMA_SYNC);
		release(&window->targets[rank]);
	}
	return MPI_SUCCESS;
}

static bool is_target(const struct window *window, int rank)
{
	return rank >= 0 && rank < window->comm->size;
}

static int refuse_rank(const struct window *window, int rank)
{
	return rank == MPI_PROC_NULL ? MPI_SUCCESS : window_raise(window, MPI_ERR_RANK);
}

static enum holding holding_for(int kind, int promises)
{
	return promises & MPI_MODE_NOCHECK ? HOLDS_UNCHECKED :
	       kind == MPI_LOCK_SHARED	   ? HOLDS_SHARED :
					     HOLDS_EXCLUSIVE;
}

static int lock(struct window *window, int kind, int rank, int promises)
{
	if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE)
		return window_raise(window, MPI_ERR_LOCKTYPE);
	if (!is_target(window, rank))
		return refuse_rank(window, rank);
	return lock_range(window, rank, rank + 1, holding_for(kind, promises));
}

static int unlock(struct window *window, int rank)
{
	return is_target(window, rank) ? unlock_range(window, rank, rank + 1) :
					 refuse_rank(window, rank);
}

static int flush(struct window *window, int rank)
{
	if (!is_target(window, rank))
		return refuse_rank(window, rank);
	access_flush(&window->targets[rank]);
	return MPI_SUCCESS;
}

static int flush_all(struct window *window)
{
	window_flush(window);
	return MPI_SUCCESS;
}

/* A program may spin on this until its memory changes. */
static int synchronize(void)
{
	progress_once();
	atomic_thread_fence(memory_order_seq_cst);
	return MPI_SUCCESS;
}

/* `own` is what the call does to an offloaded `window`. */
#define EPOCH(name, passed, own, ...)                                \
	CALL(name, __VA_ARGS__)                                      \
	{                                                            \
		enum way why;                                        \
		struct window *window = window_find(handle, &why);   \
                                                                     \
		return window ? (own) : NATIVE(name)(UNWRAP passed); \
	}

EPOCH(Win_fence, (promises, handle), fence(window), int promises, MPI_Win handle)
EPOCH(Win_post, (group, promises, handle), post(window, group, promises), MPI_Group group,
      int promises, MPI_Win handle)
EPOCH(Win_start, (group, promises, handle), start(window, group, promises), MPI_Group group,
      int promises, MPI_Win handle)
EPOCH(Win_complete, (handle), complete(window), MPI_Win handle)
EPOCH(Win_wait, (handle), await_origins(window, NULL), MPI_Win handle)
EPOCH(Win_test, (handle, flag), await_origins(window, flag), MPI_Win handle, int *flag)
EPOCH(Win_lock, (kind, rank, promises, handle), lock(window, kind, rank, promises), int kind,
      int rank, int promises, MPI_Win handle)
EPOCH(Win_unlock, (rank, handle), unlock(window, rank), int rank, MPI_Win handle)
EPOCH(Win_lock_all, (promises, handle),
      lock_range(window, 0, window->comm->size, holding_for(MPI_LOCK_SHARED, promises)),
      int promises, MPI_Win handle)
EPOCH(Win_unlock_all, (handle), unlock_range(window, 0, window->comm->size), MPI_Win handle)
EPOCH(Win_flush, (rank, handle), flush(window, rank), int rank, MPI_Win handle)
EPOCH(Win_flush_local, (rank, handle), flush(window, rank), int rank, MPI_Win handle)
EPOCH(Win_flush_all, (handle), flush_all(window), MPI_Win handle)
EPOCH(Win_flush_local_all, (handle), flush_all(window), MPI_Win handle)
EPOCH(Win_sync, (handle), synchronize(), MPI_Win handle)
