/* The waits and tests. The MPI underneath sees each whole array, in which ours are inactive. */
#include "mpi/library/request.h"

#define FEW 32

/* The offloaded requests of an array that are active. */
struct batch {
	MPI_Request *handles;
	int count;
	bool has_others; /* requests of the MPI underneath */
	int own_count;
	struct own {
		struct request *request;
		int index;
	} * own, few[FEW];
};

static void batch_open(struct batch *batch, int count, MPI_Request handles[])
{
	batch->handles = handles;
	batch->count = count;
	batch->has_others = false;
	batch->own_count = 0;
	batch->own = count > FEW ? host_take((size_t)count * sizeof(struct own)) : batch->few;
	for (int i = 0; job.is_offloaded && handles && i < count; i++) {
		struct request *request = request_find(handles[i]);

		if (request && request->is_active)
			batch->own[batch->own_count++] = (struct own){ request, i };
		batch->has_others |= !request && handles[i] != MPI_REQUEST_NULL;
	}
}

static void cleanup_batch(struct batch *batch)
{
	if (batch->own != batch->few)
		free(batch->own);
}

#define BATCH(name, count, handles)    \
	AUTO(batch) struct batch name; \
	batch_open(&(name), count, handles)

static bool is_done(const struct own *own)
{
	return operation_is_done(&own->request->operation);
}

/* The first that is done, or that is not, from `first` on; or `own_count`. */
static int find(const struct batch *batch, int first, bool done)
{
	while (first < batch->own_count && is_done(&batch->own[first]) != done)
		first++;
	return first;
}

/* ---- One ---- */

static struct request *find_active(const MPI_Request *handle)
{
	struct request *request = handle ? request_find(*handle) : NULL;

	return request && request->is_active ? request : NULL;
}

static bool test(const struct request *request)
{
	if (!operation_is_done(&request->operation))
		progress_once();
	return operation_is_done(&request->operation);
}

CALL(Wait, MPI_Request *handle, MPI_Status *status)
{
	struct request *request = find_active(handle);

	if (!request)
		return NATIVE(Wait)(handle, status);
	WAIT_UNTIL(operation_is_done(&request->operation));
	return request_finish(request, handle, status, 0);
}

CALL(Test, MPI_Request *handle, int *flag, MPI_Status *status)
{
	struct request *request = find_active(handle);

	if (!request || !flag)
		return NATIVE(Test)(handle, flag, status);
	*flag = test(request);
	return *flag ? request_finish(request, handle, status, 0) : MPI_SUCCESS;
}

CALL(Request_get_status, MPI_Request handle, int *flag, MPI_Status *status)
{
	struct request *request = find_active(&handle);

	if (!request || !flag)
		return NATIVE(Request_get_status)(handle, flag, status);
	*flag = test(request);
	if (*flag)
		operation_show(&request->operation, status);
	return MPI_SUCCESS;
}

/* ---- Any ---- */

static int test_any(struct batch *batch, int *index, int *flag, MPI_Status *status)
{
	const int found = find(batch, 0, true);
	int error = MPI_SUCCESS;

	*flag = found < batch->own_count;
	*index = MPI_UNDEFINED;
	if (*flag) {
		*index = batch->own[found].index;
		return request_finish(batch->own[found].request, &batch->handles[*index], status,
				      0);
	}
	if (batch->has_others)
		error = NATIVE(Testany)(batch->count, batch->handles, index, flag, status);
	*flag = *index != MPI_UNDEFINED;
	return error;
}

CALL(Waitany, int count, MPI_Request handles[], int *index, MPI_Status *status)
{
	BATCH(batch, count, handles);
	int error;
	int flag;

	if (!batch.own_count || !index)
		return NATIVE(Waitany)(count, handles, index, status);
	WAIT_UNTIL((error = test_any(&batch, index, &flag, status)) || flag);
	return error;
}

CALL(Testany, int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
	BATCH(batch, count, handles);

	if (!batch.own_count || !index || !flag)
		return NATIVE(Testany)(count, handles, index, flag, status);
	progress_once();
	return test_any(&batch, index, flag, status);
}

/* ---- Several. Their statuses have errors only if the call's is MPI_ERR_IN_STATUS. ---- */

struct harvest {
	MPI_Status *statuses;
	int filled; /* how many of them are in use */
	int error;
};

static void reap(struct batch *batch, const struct own *own, struct harvest *harvest, int place)
{
	const bool has_statuses = harvest->statuses != MPI_STATUSES_IGNORE;
	const int error = request_finish(
		own->request, &batch->handles[own->index],
		has_statuses ? &harvest->statuses[place] : MPI_STATUS_IGNORE, MPI_ERR_IN_STATUS);

	if (error && !harvest->error) {
		harvest->error = MPI_ERR_IN_STATUS;
		for (int i = 0; has_statuses && i < harvest->filled; i++)
			harvest->statuses[i].MPI_ERROR = MPI_SUCCESS;
	}
	if (harvest->error && has_statuses)
		harvest->statuses[place].MPI_ERROR = error;
}

/* `error` is what the MPI underneath has said of the others. */
static int reap_all(struct batch *batch, MPI_Status statuses[], int error)
{
	struct harvest harvest = { statuses, batch->count, error };

	for (int i = 0; i < batch->own_count; i++)
		reap(batch, &batch->own[i], &harvest, batch->own[i].index);
	return harvest.error;
}

CALL(Waitall, int count, MPI_Request handles[], MPI_Status statuses[])
{
	BATCH(batch, count, handles);

	/* Each is put in place as it comes, while the others still travel. */
	for (int i = 0; i < batch.own_count; i++) {
		WAIT_UNTIL(is_done(&batch.own[i]));
		operation_show(&batch.own[i].request->operation, MPI_STATUS_IGNORE);
	}
	if (batch.own_count == count)
		return reap_all(&batch, statuses, MPI_SUCCESS);
	return reap_all(&batch, statuses, NATIVE(Waitall)(count, handles, statuses));
}

CALL(Testall, int count, MPI_Request handles[], int *flag, MPI_Status statuses[])
{
	BATCH(batch, count, handles);

	if (batch.own_count)
		progress_once();
	if (flag && find(&batch, 0, false) < batch.own_count) {
		*flag = false;
		return MPI_SUCCESS;
	}

	const int error = NATIVE(Testall)(count, handles, flag, statuses);

	return flag && *flag ? reap_all(&batch, statuses, error) : error;
}

static int test_some(struct batch *batch, int *done, int indices[], MPI_Status statuses[])
{
	struct harvest harvest = { .statuses = statuses };

	if (batch->has_others)
		harvest.error = NATIVE(Testsome)(batch->count, batch->handles, &harvest.filled,
						 indices, statuses);
	if (harvest.filled == MPI_UNDEFINED)
		harvest.filled = 0;
	for (int i = 0; (i = find(batch, i, true)) < batch->own_count; i++) {
		indices[harvest.filled] = batch->own[i].index;
		reap(batch, &batch->own[i], &harvest, harvest.filled);
		harvest.filled++;
	}
	*done = harvest.filled;
	return harvest.error;
}

CALL(Waitsome, int count, MPI_Request handles[], int *done, int indices[], MPI_Status statuses[])
{
	BATCH(batch, count, handles);
	int error;

	if (!batch.own_count || !done || !indices)
		return NATIVE(Waitsome)(count, handles, done, indices, statuses);
	WAIT_UNTIL((error = test_some(&batch, done, indices, statuses)) || *done);
	return error;
}

CALL(Testsome, int count, MPI_Request handles[], int *done, int indices[], MPI_Status statuses[])
{
	BATCH(batch, count, handles);

	if (!batch.own_count || !done || !indices)
		return NATIVE(Testsome)(count, handles, done, indices, statuses);
	progress_once();
	return test_some(&batch, done, indices, statuses);
}
