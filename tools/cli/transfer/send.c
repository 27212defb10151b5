/* spinet send */
#include "cli/transfer/deadline.h"
#include "cli/transfer/input.h"
#include "cli/transfer/targets.h"

/* A file up to this size is held whole, and moves with no further help. Others go through a ring.
 */
#define LARGEST_BUFFER (32U << 20)

struct settings {
	const char *endpoint;
	uint64_t tag;
	struct cli_optional timeout;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, endpoint, endpoint, "endpoint", "ENDPOINT",
		   "the receivers' endpoint (default: default)"),
	CLI_OPTION(struct settings, tag, u64, "tag", "N", "the message's tag (default: 0)"),
	CLI_OPTION(struct settings, timeout, timeout, "timeout", "T",
		   "give up after T (default: wait as long as the hosts answer)"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

struct sender {
	struct input input;
	struct targets targets;
	struct transfer transfer;
	uint64_t filled; /* bytes of the file that have been read */
	uint64_t left;	 /* those of them that no longer need their place in the ring */
};

static void cleanup_sender(struct sender *sender)
{
	cleanup_transfer(&sender->transfer);
	cleanup_targets(&sender->targets);
	cleanup_input(&sender->input);
}

static bool is_stream(const struct sender *sender)
{
	return sender->input.length > LARGEST_BUFFER;
}

/* A message is delivered only when its forwards are, so an echo's answer must find a receive. */
static spinet_operation discard_next_answer(const struct sender *sender)
{
	SPINET_OPTIONS(spinet_receive_options, any, .ignore = SPINET_ANY_TAG, .discard = true);

	return spinet_receive(sender->transfer.endpoint, NULL, 0, &any);
}

static int fill_ring(struct sender *sender)
{
	const struct transfer *transfer = &sender->transfer;
	const uint64_t room = sender->left + transfer->size;
	const uint64_t end = room < sender->input.length ? room : sender->input.length;

	while (sender->filled < end) {
		const uint64_t length = transfer_piece(transfer, sender->filled, end);

		if (input_read(&sender->input, transfer->buffer + sender->filled % transfer->size,
			       length) != CLI_SUCCESS)
			return CLI_FAILURE;
		sender->filled += length;
		if (spinet_advance(transfer->endpoint, transfer->operation, sender->filled) < 0)
			return cli_fail("%s", spinet_error());
	}
	return CLI_SUCCESS;
}

static int begin(struct sender *sender, uint64_t tag)
{
	struct transfer *transfer = &sender->transfer;
	struct targets *targets = &sender->targets;
	const uint64_t length = sender->input.length;
	SPINET_OPTIONS(spinet_send_options, how, .tag = tag,
		       .ring = is_stream(sender) ? transfer->size : 0);

	if (!is_stream(sender) &&
	    input_read(&sender->input, transfer->buffer, length) != CLI_SUCCESS)
		return CLI_FAILURE;
	if (discard_next_answer(sender) < 0)
		return cli_fail("%s", spinet_error());

	transfer->began = monotonic_seconds();
	if (targets->reached == 1)
		return transfer_begin(transfer, spinet_send(transfer->endpoint, targets->peers[0],
							    transfer->buffer, length, &how));
	return transfer_begin(transfer,
			      spinet_broadcast(transfer->endpoint, targets->peers, targets->reached,
					       transfer->buffer, length, &how, targets->statuses));
}

static int follow(struct sender *sender, struct spinet_event *event)
{
	struct transfer *transfer = &sender->transfer;

	while (transfer->operation) {
		if (is_stream(sender) && fill_ring(sender) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (transfer_wait(transfer, event) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (event->kind == SPINET_EVENT_PROGRESS &&
		    event->operation == transfer->operation) {
			sender->left = event->value;
			progress_update(&transfer->progress, sender->left, sender->input.length);
		}
		/* If this fails the node is gone, which the send's own event will say. */
		if (event->kind == SPINET_EVENT_RECEIVED)
			discard_next_answer(sender);
	}
	return CLI_SUCCESS;
}

static int prepare(struct sender *sender, const struct settings *settings, const char *hosts,
		   const char *path)
{
	const int status = targets_parse(&sender->targets, hosts, settings->endpoint);

	if (status != CLI_SUCCESS)
		return status;
	deadline_start(&settings->timeout);
	if (input_open(&sender->input, path) != CLI_SUCCESS ||
	    transfer_open(&sender->transfer, NULL,
			  is_stream(sender) ? LARGEST_BUFFER : sender->input.length) != CLI_SUCCESS)
		return CLI_FAILURE;
	return targets_connect(&sender->targets, sender->transfer.endpoint);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO(sender) struct sender sender = { .input.fd = -1 };
	const int status = prepare(&sender, settings, operands->items[0], operands->items[1]);
	struct spinet_event last = {};

	if (status != CLI_SUCCESS)
		return status;
	if (begin(&sender, settings->tag) != CLI_SUCCESS || follow(&sender, &last) != CLI_SUCCESS ||
	    targets_outcome(&sender.targets, &sender.transfer, last.status) != CLI_SUCCESS)
		return CLI_FAILURE;
	last.length = sender.input.length;
	last.tag = settings->tag;
	return transfer_report(&sender.transfer, &last, targets_json(&sender.targets),
			       settings->json);
}

const struct cli_command send_command = {
	.name = "send",
	.operands = "HOST[,HOST...] FILE",
	.summary = "Send a file as one message",
	.details = "Several hosts make a broadcast. FILE may be a pipe, or - for standard input.\n"
		   "It ends when every host has the message, or names those that failed. Either\n"
		   "side may start first.",
	.min_operands = 2,
	.max_operands = 2,
	.options = options,
	CLI_SETTINGS(struct settings, .endpoint = "default"),
	.run = run,
};
