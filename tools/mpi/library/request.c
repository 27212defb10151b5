/* Requests: making, starting, cancelling and freeing them, and the progress of all. */
#include "mpi/library/request.h"

#include <sched.h>

#include "internal/clock.h"

/* In turns with nothing to do: ranks may share a core, and native requests must get on. */
#define YIELD_EVERY  16
#define NATIVE_EVERY 64
#define SLEEP_AFTER  50000
#define SLEEP_NS     50000

SLIST_HEAD(request_list, request);

static struct handles known = HANDLES_EMPTY;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct request_list spare;
static struct request_list orphans; /* freed by the program, but not done */
static atomic_bool has_orphans;

static struct request *pop(struct request_list *list)
{
	pthread_mutex_lock(&lock);

	struct request *request = SLIST_FIRST(list);

	if (request)
		SLIST_REMOVE_HEAD(list, link);
	pthread_mutex_unlock(&lock);
	return request;
}

static void push(struct request_list *list, struct request *request)
{
	pthread_mutex_lock(&lock);
	SLIST_INSERT_HEAD(list, request, link);
	pthread_mutex_unlock(&lock);
}

int request_make(const struct operation *operation, bool is_persistent, MPI_Request *handle)
{
	struct request *request = pop(&spare);

	if (!request) {
		request = host_take(sizeof(*request));
		NATIVE(Recv_init)(NULL, 0, MPI_BYTE, 0, 0, job.self, &request->handle);
		handles_add(&known, &request->key, (uintptr_t)request->handle);
	}
	request->operation = *operation;
	request->is_persistent = is_persistent;
	request->is_active = !is_persistent;
	*handle = request->handle;
	return MPI_SUCCESS;
}

struct request *request_find(MPI_Request handle)
{
	return handle == MPI_REQUEST_NULL ? NULL : handles_find(&known, (uintptr_t)handle);
}

static void retire(struct request *request)
{
	operation_drop(&request->operation);
	push(&spare, request);
}

int request_finish(struct request *request, MPI_Request *handle, MPI_Status *status, int as)
{
	const int error = operation_show(&request->operation, status);

	operation_end(&request->operation);
	request->is_active = false;
	if (error)
		comm_raise(request->operation.comm, as ? as : error);
	if (!request->is_persistent) {
		*handle = MPI_REQUEST_NULL;
		retire(request);
	}
	return error;
}

void requests_close(void)
{
	for (struct request *request; (request = pop(&spare)); free(request)) {
		handles_remove(&known, (uintptr_t)request->handle);
		NATIVE(Request_free)(&request->handle);
	}
}

static void adopt_orphan(struct request *request)
{
	if (operation_is_done(&request->operation)) {
		operation_show(&request->operation, MPI_STATUS_IGNORE);
		operation_end(&request->operation);
		retire(request);
	} else {
		push(&orphans, request);
		has_orphans = true;
	}
}

static void look_after_orphans(void)
{
	struct request_list taken;

	if (!has_orphans)
		return;
	pthread_mutex_lock(&lock);
	taken = orphans;
	SLIST_INIT(&orphans);
	has_orphans = false;
	pthread_mutex_unlock(&lock);
	for (struct request *request; (request = pop(&taken));)
		adopt_orphan(request);
}

void progress_turn(uint64_t *idle)
{
	static _Thread_local uint32_t turns;
	const bool has_news = transport_progress();

	*idle = has_news ? 0 : *idle + 1;
	if (has_news || *idle % NATIVE_EVERY == 0)
		look_after_orphans();
	if (++turns % NATIVE_EVERY == 0 || *idle > SLEEP_AFTER)
		native_progress();
	if (*idle > SLEEP_AFTER)
		pause_ns(SLEEP_NS);
	else if (*idle % YIELD_EVERY == YIELD_EVERY - 1)
		sched_yield();
}

void progress_once(void)
{
	transport_progress();
	native_progress();
	look_after_orphans();
}

CALL(Request_free, MPI_Request *handle)
{
	struct request *request = handle ? request_find(*handle) : NULL;

	if (!request)
		return NATIVE(Request_free)(handle);
	*handle = MPI_REQUEST_NULL;
	if (request->is_active)
		adopt_orphan(request);
	else
		retire(request);
	return MPI_SUCCESS;
}

/* A send is never cancelled, as in both MPIs underneath. */
CALL(Cancel, MPI_Request *handle)
{
	struct request *request = handle ? request_find(*handle) : NULL;

	if (!request)
		return NATIVE(Cancel)(handle);
	if (request->operation.incoming)
		incoming_cancel(request->operation.incoming);
	return MPI_SUCCESS;
}

static int start(MPI_Request *handle)
{
	struct request *request = handle ? request_find(*handle) : NULL;

	if (!request)
		return NATIVE(Start)(handle);
	if (request->is_active)
		return comm_raise(request->operation.comm, MPI_ERR_REQUEST);
	request->is_active = true;
	operation_start(&request->operation);
	return MPI_SUCCESS;
}

CALL(Start, MPI_Request *handle)
{
	return start(handle);
}

CALL(Startall, int count, MPI_Request handles[])
{
	int error = MPI_SUCCESS;

	if (!job.is_offloaded || count < 0 || !handles)
		return NATIVE(Startall)(count, handles);
	for (int i = 0; i < count && !error; i++)
		error = start(&handles[i]);
	return error;
}
