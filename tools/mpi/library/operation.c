/* An operation from its start to its status. */
#include "mpi/library/request.h"

/*
 * A copy frees the program's buffer at once. Bytes that are in the heap need none, but a short
 * message must not wait for its receive, as programs rely on that.
 */
static void start_send(struct operation *operation)
{
	const struct buffer *buffer = &operation->send.buffer;
	const uint64_t length = buffer_length(buffer);
	const bool must_copy = operation->mode == MODE_BUFFERED ||
			       operation->mode == MODE_REPLACED ||
			       (operation->mode == MODE_STANDARD && length <= TRANSPORT_EAGER);
	struct bytes bytes = must_copy ? buffer_bytes(buffer) : buffer_bytes_or_layout(buffer);
	uint32_t flags = operation->mode == MODE_SYNCHRONOUS ? SEND_SYNCHRONOUS : 0;
	enum way way = WAY_IN_PLACE;

	if (length == 0) {
		flags |= SEND_COPY;
	} else if (must_copy || !heap_has(bytes.start, bytes.size)) {
		uint8_t *copy = heap_take(length);

		way = copy ? WAY_STAGED : WAY_HELD;
		if (!copy && (must_copy || !bytes.start))
			copy = host_take(length);
		if (copy) {
			buffer_pack(buffer, copy);
			bytes.start = copy;
			flags |= SEND_COPY;
		}
	}
	summary_count(ACTIVITY_SEND, way, length);
	operation->outgoing = outgoing_start(&operation->send.envelope, &bytes, flags);
	if (operation->mode == MODE_BUFFERED)
		outgoing_release(take_pointer(&operation->outgoing));
}

void operation_start(struct operation *operation)
{
	const bool sends_first = operation->mode == MODE_REPLACED;

	if (operation->send.buffer.type && sends_first)
		start_send(operation);
	if (operation->receive.buffer.type) {
		const struct bytes bytes = buffer_bytes_or_layout(&operation->receive.buffer);

		operation->incoming = incoming_start(&operation->receive.envelope, &bytes);
	}
	if (operation->send.buffer.type && !sends_first)
		start_send(operation);
}

bool operation_is_done(const struct operation *operation)
{
	return (!operation->outgoing || outgoing_is_done(operation->outgoing)) &&
	       (!operation->incoming || incoming_outcome(operation->incoming)) &&
	       (!operation->accesses || *operation->accesses == 0) &&
	       (!operation->collective || collective_is_done(operation->collective));
}

static void fill_status(MPI_Status *status, int source, int tag, uint64_t length, bool is_cancelled)
{
	if (status == MPI_STATUS_IGNORE)
		return;
	status->MPI_SOURCE = source;
	status->MPI_TAG = tag;
	PMPI_Status_set_elements_x(status, MPI_BYTE, (MPI_Count)length);
	PMPI_Status_set_cancelled(status, is_cancelled);
}

void status_set(MPI_Status *status, const struct comm *comm, const struct outcome *outcome)
{
	if (outcome->is_cancelled)
		fill_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, true);
	else if (status != MPI_STATUS_IGNORE)
		fill_status(status, comm_rank_of(comm, outcome->envelope.rank),
			    outcome->envelope.tag, outcome->length, false);
}

int operation_show(struct operation *operation, MPI_Status *status)
{
	const struct buffer *buffer = &operation->receive.buffer;
	const struct outcome *outcome =
		operation->incoming ? incoming_outcome(operation->incoming) : NULL;

	if (!operation->is_shown && outcome && outcome->packed)
		buffer_unpack(buffer, outcome->packed, outcome->length);
	if (!operation->is_shown && operation->stage && buffer->type)
		buffer_unpack(buffer, operation->stage, buffer_length(buffer));
	operation->is_shown = true;
	if (outcome)
		status_set(status, operation->comm, outcome);
	else
		fill_status(status, operation->is_from_nobody ? MPI_PROC_NULL : MPI_ANY_SOURCE,
			    MPI_ANY_TAG, 0, false);
	return outcome && outcome->is_truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

void operation_end(struct operation *operation)
{
	if (operation->incoming) {
		const struct outcome *outcome = incoming_outcome(operation->incoming);

		if (!outcome->is_cancelled)
			summary_count(ACTIVITY_RECEIVE, (enum way)outcome->route, outcome->length);
		incoming_release(take_pointer(&operation->incoming));
	}
	if (operation->outgoing)
		outgoing_release(take_pointer(&operation->outgoing));
	if (operation->stage)
		memory_give(take_pointer(&operation->stage));
	free(take_pointer(&operation->collective));
	free(take_pointer(&operation->accesses));
	operation->is_shown = false;
}

void operation_drop(struct operation *operation)
{
	buffer_drop(&operation->send.buffer);
	buffer_drop(&operation->receive.buffer);
	comm_drop(operation->comm);
}

int operation_await(struct operation *operation, MPI_Status *status)
{
	WAIT_UNTIL(operation_is_done(operation));

	const int error = operation_show(operation, status);

	operation_end(operation);
	if (error)
		comm_raise(operation->comm, error);
	operation_drop(operation);
	return error;
}
