/* spinet recv */
#include <inttypes.h>
#include <string.h>

#include "cli/transfer/deadline.h"
#include "cli/transfer/output.h"
#include "cli/transfer/transfer.h"
#include "cli/transfer/type_option.h"

#define RING (16U << 20)

struct settings {
	const char *endpoint;
	const char *type;
	struct cli_optional tag;
	struct cli_optional timeout;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, endpoint, endpoint, "endpoint", "ENDPOINT",
		   "receive on this endpoint (default: default)"),
	CLI_OPTION(struct settings, tag, number, "tag", "N",
		   "take only a message with this tag (default: any)"),
	CLI_OPTION(struct settings, type, text, "type", "DATATYPE",
		   "unpack it with this type, or with the one in @FILE"),
	CLI_OPTION(struct settings, timeout, timeout, "timeout", "T",
		   "give up after T (default: wait for ever)"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

struct receiver {
	struct output output;
	struct transfer transfer;
	struct spinet_datatype *type; /* NULL for a plain receive, which is a stream */
	bool matched;
	char peer[TRANSFER_PEER_NAME]; /* empty if unknown */
};

static void cleanup_receiver(struct receiver *receiver)
{
	spinet_datatype_free(receiver->type);
	cleanup_transfer(&receiver->transfer);
	cleanup_output(&receiver->output);
}

static int begin_plain(struct receiver *receiver, const char *endpoint,
		       struct spinet_receive_options *how)
{
	struct transfer *transfer = &receiver->transfer;

	if (transfer_open(transfer, endpoint, RING) != CLI_SUCCESS)
		return CLI_FAILURE;
	how->stream = true;
	return transfer_begin(transfer,
			      spinet_receive(transfer->endpoint, transfer->buffer, RING, how));
}

static int begin_typed(struct receiver *receiver, const char *endpoint,
		       struct spinet_receive_options *how)
{
	const uint64_t end = type_option_end(receiver->type);
	struct transfer *transfer = &receiver->transfer;

	if (output_reserve(&receiver->output, end) != CLI_SUCCESS ||
	    transfer_open_typed(transfer, endpoint, end, receiver->type) != CLI_SUCCESS)
		return CLI_FAILURE;
	memset(transfer->buffer, 0, end);
	how->shortest = spinet_datatype_size(receiver->type);
	return transfer_begin(transfer, spinet_receive_typed(transfer->endpoint, transfer->buffer,
							     end, 1, transfer->committed, how));
}

static int begin(struct receiver *receiver, const struct settings *settings)
{
	SPINET_OPTIONS(spinet_receive_options, how, .tag = settings->tag.value,
		       .ignore = settings->tag.given ? 0 : SPINET_ANY_TAG);

	return receiver->type ? begin_typed(receiver, settings->endpoint, &how) :
				begin_plain(receiver, settings->endpoint, &how);
}

/* The name is asked for at once, as the connection ends with its sender. */
static int note_match(struct receiver *receiver, const struct spinet_event *event)
{
	if (receiver->matched || event->peer == SPINET_ANY_PEER)
		return CLI_SUCCESS;
	receiver->matched = true;
	if (event->kind == SPINET_EVENT_PROGRESS && event->length != SPINET_UNKNOWN_LENGTH &&
	    output_reserve(&receiver->output, event->length) != CLI_SUCCESS)
		return CLI_FAILURE;
	if (spinet_peer_name(receiver->transfer.endpoint, event->peer, receiver->peer,
			     sizeof(receiver->peer)) < 0)
		receiver->peer[0] = '\0';
	return CLI_SUCCESS;
}

static int follow(struct receiver *receiver, struct spinet_event *event)
{
	struct transfer *transfer = &receiver->transfer;

	while (transfer->operation) {
		if (transfer_wait(transfer, event) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (event->kind == SPINET_EVENT_HANDLER)
			continue;
		if (note_match(receiver, event) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (event->kind != SPINET_EVENT_PROGRESS)
			continue;
		progress_update(&transfer->progress, event->value, event->length);
		/* Handlers may place a message that fits anywhere, so it is read only at its end.
		 */
		if (event->length > transfer->size &&
		    transfer_drain(transfer, &receiver->output, event->value) != CLI_SUCCESS)
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

static int check_whole(const struct receiver *receiver, const struct spinet_event *last)
{
	const char *reason = transfer_reason(&receiver->transfer, last->status);
	const char *peer = receiver->peer[0] ? receiver->peer : "its sender";

	if (receiver->type && (last->status == SPINET_TOO_LONG || last->status == SPINET_TOO_SHORT))
		return cli_fail("the message from %s has %" PRIu64 " bytes, but the type's size is "
				"%" PRIu64 "; they must be equal",
				peer, last->length, spinet_datatype_size(receiver->type));
	if (last->status != SPINET_OK && !receiver->matched)
		return cli_fail("no message on endpoint %s: %s",
				spinet_endpoint_name(receiver->transfer.endpoint), reason);
	if (last->status != SPINET_OK)
		return cli_fail("the message from %s did not arrive whole: %s", peer, reason);
	if (last->value > 0)
		return cli_fail(
			"the message from %s did not arrive whole: a handler dropped %" PRIu64
			" of its %" PRIu64 " bytes",
			peer, last->value, last->length);
	return CLI_SUCCESS;
}

static int read_type(struct receiver *receiver, const char *value)
{
	const int status = value ? type_option_read(value, &receiver->type) : CLI_SUCCESS;

	if (receiver->type && spinet_datatype_check(receiver->type, 0, 1) < 0)
		return cli_wrong_call("--type: %s", spinet_error());
	return status;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO(receiver) struct receiver receiver = { .output.fd = -1 };
	struct spinet_event last = {};
	int status;

	if (settings->json && strcmp(operands->items[0], "-") == 0)
		return cli_wrong_call("--json and - both need standard output; name a file");
	deadline_start(&settings->timeout);
	status = read_type(&receiver, settings->type);
	if (status != CLI_SUCCESS)
		return status;

	if (output_open(&receiver.output, operands->items[0]) != CLI_SUCCESS ||
	    begin(&receiver, settings) != CLI_SUCCESS || follow(&receiver, &last) != CLI_SUCCESS ||
	    check_whole(&receiver, &last) != CLI_SUCCESS ||
	    transfer_drain(&receiver.transfer, &receiver.output,
			   receiver.type ? receiver.transfer.size : last.length) != CLI_SUCCESS ||
	    output_publish(&receiver.output) != CLI_SUCCESS)
		return CLI_FAILURE;
	return transfer_report(&receiver.transfer, &last,
			       json_any_text(receiver.peer[0] ? receiver.peer : NULL),
			       settings->json);
}

const struct cli_command recv_command = {
	.name = "recv",
	.operands = "FILE",
	.summary = "Receive one message into a file",
	.details =
		"The file appears under its name only when it is whole. It may also be a device,\n"
		"a FIFO, or - for standard output. Either side may start first.\n\n"
		"With --type, such as 'vector(1024, 2, 8, double)', the message must have the\n"
		"type's size, and the file is the unpacked buffer with zeros in the gaps.",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .endpoint = "default"),
	.run = run,
};
