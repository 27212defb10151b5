#include "cli/transfer/transfer.h"

#include <string.h>
#include <sys/param.h>

#include "cli/transfer/deadline.h"

/* Room in the heap beside the buffer: for a broadcast's lists of hosts. */
#define HEAP_SPARE (128U << 10)

/* How long a cancelled operation may take to end. */
#define GRACE_NS 500000000

#define SIGN_OF_LIFE_NS 1000000000

int transfer_open_with_spare(struct transfer *transfer, const char *name, uint64_t size,
			     uint64_t spare)
{
	const uint64_t more = HEAP_SPARE + spare;
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name,
		       .heap_size = size <= SPINET_MAX_HEAP - more ? size + more : size);
	const int error = spinet_endpoint_open(&options, &transfer->endpoint);

	if (error == -EINTR && deadline_passed())
		return cli_fail("%s while opening an endpoint", deadline_text());
	if (error < 0)
		return cli_fail("%s", spinet_error());
	transfer->size = size;
	transfer->buffer = spinet_alloc(transfer->endpoint, size ? size : 1);
	transfer->began = monotonic_seconds();
	return transfer->buffer ? CLI_SUCCESS : cli_fail("%s", spinet_error());
}

int transfer_open(struct transfer *transfer, const char *name, uint64_t size)
{
	return transfer_open_with_spare(transfer, name, size, 0);
}

int transfer_open_typed(struct transfer *transfer, const char *name, uint64_t size,
			const struct spinet_datatype *type)
{
	const int64_t layout = spinet_datatype_layout_size(type);

	if (layout < 0)
		return cli_fail("%s", spinet_error());
	if (transfer_open_with_spare(transfer, name, size, (uint64_t)layout) != CLI_SUCCESS)
		return CLI_FAILURE;
	if (spinet_datatype_commit(transfer->endpoint, type, 0, &transfer->committed) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

int transfer_begin(struct transfer *transfer, spinet_operation operation)
{
	if (operation < 0)
		return cli_fail("%s", spinet_error());
	transfer->operation = operation;
	return CLI_SUCCESS;
}

static void note_event(struct transfer *transfer, const struct spinet_event *event)
{
	if (event->operation != transfer->operation)
		return;
	if (event->kind == SPINET_EVENT_DELIVERED || event->kind == SPINET_EVENT_RECEIVED) {
		transfer->operation = 0;
		transfer->ended = monotonic_seconds();
	}
}

/* Cancels, and returns whether the operation's last event came in time. */
static bool cancel(struct transfer *transfer, struct spinet_event *last)
{
	const double limit = monotonic_seconds() + GRACE_NS / 1e9;

	spinet_cancel(transfer->endpoint, transfer->operation);
	while (transfer->operation && monotonic_seconds() < limit) {
		const int count = spinet_wait(transfer->endpoint, last, 1, GRACE_NS);

		if (count > 0)
			note_event(transfer, last);
		else if (count != -EINTR)
			break;
	}
	return transfer->operation == 0;
}

int transfer_wait(struct transfer *transfer, struct spinet_event *event)
{
	const int64_t patience = isatty(STDERR_FILENO) ? SIGN_OF_LIFE_NS : SPINET_FOREVER;

	while (!deadline_passed()) {
		const int count = spinet_wait(transfer->endpoint, event, 1, patience);

		if (count > 0) {
			note_event(transfer, event);
			return CLI_SUCCESS;
		}
		if (count == 0)
			progress_wait(&transfer->progress, monotonic_seconds() - transfer->began);
		if (count < 0 && count != -EINTR)
			return cli_fail("%s", spinet_error());
	}
	transfer->cancelled = true;
	if (!cancel(transfer, event)) {
		*event = (struct spinet_event){ .operation = transfer->operation,
						.status = SPINET_CANCELLED };
		transfer->operation = 0;
	}
	return CLI_SUCCESS;
}

int transfer_report(const struct transfer *transfer, const struct spinet_event *last, json_t *peer,
		    bool json)
{
	const double seconds = transfer->ended - transfer->began;
	AUTO_JSON json_t *owned = peer;

	progress_finish(last->kind == SPINET_EVENT_RECEIVED ? "received" : "sent", last->length,
			seconds);
	if (!json)
		return CLI_SUCCESS;
	return cli_print_json(json_pack("{s:o, s:f, s:o, s:O?}", "bytes",
					json_any_u64(last->length), "seconds", seconds, "tag",
					json_any_u64(last->tag), "peer", owned));
}

const char *transfer_reason(const struct transfer *transfer, uint32_t status)
{
	if (transfer->cancelled && status == SPINET_CANCELLED)
		return deadline_text();
	return spinet_status_text(status);
}

/* The bytes from the position up to `end` that lie in one piece in the ring, a chunk at most. */
static uint64_t next_piece(const struct transfer *transfer, uint64_t end, uint8_t **bytes)
{
	const uint64_t within = transfer->position % transfer->size;

	*bytes = transfer->buffer + within;
	return MIN(end - transfer->position, MIN(transfer->size - within, TRANSFER_CHUNK));
}

static int advance(struct transfer *transfer, uint64_t length)
{
	transfer->position += length;
	if (transfer->operation &&
	    spinet_advance(transfer->endpoint, transfer->operation, transfer->position) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

int transfer_fill(struct transfer *transfer, const struct input *input, uint64_t left)
{
	const uint64_t end = MIN(left + transfer->size, input->length);

	while (transfer->position < end) {
		uint8_t *bytes;
		const uint64_t length = next_piece(transfer, end, &bytes);

		if (input_read(input, bytes, length) != CLI_SUCCESS ||
		    advance(transfer, length) != CLI_SUCCESS)
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

int transfer_drain(struct transfer *transfer, const struct output *output, uint64_t end)
{
	while (transfer->position < end) {
		uint8_t *bytes;
		const uint64_t length = next_piece(transfer, end, &bytes);

		if (output_write(output, bytes, length) != CLI_SUCCESS)
			return CLI_FAILURE;
		/* A handler may leave bytes out, which must not show the ring's last turn. */
		if (transfer->operation)
			memset(bytes, 0, length);
		if (advance(transfer, length) != CLI_SUCCESS)
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

/* Cancels an unfinished operation, and gives the peer a moment to hear of it. */
static void transfer_abort(struct transfer *transfer)
{
	struct spinet_event last;

	if (transfer->operation)
		cancel(transfer, &last);
	transfer->operation = 0;
}

void cleanup_transfer(struct transfer *transfer)
{
	transfer_abort(transfer);
	spinet_datatype_release(transfer->committed);
	if (transfer->endpoint)
		spinet_endpoint_close(transfer->endpoint);
}
