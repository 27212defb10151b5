/* spinet send */
#include <inttypes.h>
#include <spinet/active.h>
#include <spinet/directory.h>

#include "cli/transfer/deadline.h"
#include "cli/transfer/input.h"
#include "cli/transfer/targets.h"
#include "cli/transfer/type_option.h"
#include "internal/function_cleanup.h"

/* A file up to this size is held whole, and moves with no further help. Others go through a ring.
 */
#define LARGEST_BUFFER (32U << 20)

struct settings {
	const char *endpoint;
	const char *type;
	const char *through;
	struct cli_list assignments;
	uint64_t tag;
	struct cli_optional timeout;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, endpoint, endpoint, "endpoint", "ENDPOINT",
		   "the receivers' endpoint (default: default)"),
	CLI_OPTION(struct settings, tag, u64, "tag", "N", "the message's tag (default: 0)"),
	CLI_OPTION(struct settings, type, text, "type", "DATATYPE",
		   "gather it with this type, or with the one in @FILE"),
	CLI_OPTION(struct settings, through, text, "through", "FUNCTION",
		   "send the output of this function of this node's library"),
	CLI_OPTION(struct settings, assignments, list, "set", "KEY=VALUE",
		   "a call parameter of that function; may be repeated"),
	CLI_OPTION(struct settings, timeout, timeout, "timeout", "T",
		   "give up after T (default: wait as long as the hosts answer)"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

struct sender {
	struct input input;
	struct targets targets;
	struct transfer transfer;
	struct spinet_datatype *type; /* NULL if the whole file is the message */
	uint64_t left;		      /* bytes that no longer need their place in the ring */
};

static void cleanup_sender(struct sender *sender)
{
	cleanup_transfer(&sender->transfer);
	spinet_datatype_free(sender->type);
	cleanup_targets(&sender->targets);
	cleanup_input(&sender->input);
}

static bool is_stream(const struct sender *sender)
{
	return !sender->type && sender->input.length > LARGEST_BUFFER;
}

static uint64_t message_length(const struct sender *sender)
{
	return sender->type ? spinet_datatype_size(sender->type) : sender->input.length;
}

/* A message is delivered only when its forwards are, so an echo's answer must find a receive. */
static spinet_operation discard_next_answer(const struct sender *sender)
{
	SPINET_OPTIONS(spinet_receive_options, any, .ignore = SPINET_ANY_TAG, .discard = true);

	return spinet_receive(sender->transfer.endpoint, NULL, 0, &any);
}

static spinet_operation send_plain(struct sender *sender, const struct spinet_send_options *how)
{
	const struct transfer *transfer = &sender->transfer;
	struct targets *targets = &sender->targets;

	if (targets->reached == 1)
		return spinet_send(transfer->endpoint, targets->peers[0], transfer->buffer,
				   sender->input.length, how);
	return spinet_broadcast(transfer->endpoint, targets->peers, targets->reached,
				transfer->buffer, sender->input.length, how, targets->statuses);
}

static spinet_operation send_typed(struct sender *sender, const struct spinet_send_options *how)
{
	const struct transfer *transfer = &sender->transfer;
	struct targets *targets = &sender->targets;

	if (targets->reached == 1)
		return spinet_send_typed(transfer->endpoint, targets->peers[0], transfer->buffer,
					 transfer->size, 1, transfer->committed, how);
	return spinet_broadcast_typed(transfer->endpoint, targets->peers, targets->reached,
				      transfer->buffer, transfer->size, 1, transfer->committed, how,
				      targets->statuses);
}

static int begin(struct sender *sender, uint64_t tag)
{
	struct transfer *transfer = &sender->transfer;
	SPINET_OPTIONS(spinet_send_options, how, .tag = tag,
		       .ring = is_stream(sender) ? transfer->size : 0);

	if (!is_stream(sender) &&
	    input_read(&sender->input, transfer->buffer, transfer->size) != CLI_SUCCESS)
		return CLI_FAILURE;
	if (discard_next_answer(sender) < 0)
		return cli_fail("%s", spinet_error());

	transfer->began = monotonic_seconds();
	return transfer_begin(transfer,
			      sender->type ? send_typed(sender, &how) : send_plain(sender, &how));
}

static int follow(struct sender *sender, struct spinet_event *event)
{
	struct transfer *transfer = &sender->transfer;

	while (transfer->operation) {
		if (is_stream(sender) &&
		    transfer_fill(transfer, &sender->input, sender->left) != CLI_SUCCESS)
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

static int read_type(struct sender *sender, const char *value)
{
	const int status = value ? type_option_read(value, &sender->type) : CLI_SUCCESS;
	const int64_t low = sender->type ? spinet_datatype_true_lower_bound(sender->type) : 0;

	if (low < 0)
		return cli_wrong_call("--type: the type begins %" PRId64
				      " bytes before its file, as "
				      "it has a negative stride or displacement",
				      -low);
	return status;
}

static int open_buffer(struct sender *sender)
{
	const struct input *input = &sender->input;

	if (!sender->type)
		return transfer_open(&sender->transfer, NULL,
				     is_stream(sender) ? LARGEST_BUFFER : input->length);

	const uint64_t end = type_option_end(sender->type);

	if (input->length < end)
		return cli_fail("%s has %" PRIu64 " bytes, but the type reaches to %" PRIu64,
				input->name, input->length, end);
	return transfer_open_typed(&sender->transfer, NULL, end, sender->type);
}

static int bind_function(const struct sender *sender, const struct settings *settings)
{
	const struct cli_list *assignments = &settings->assignments;
	AUTO(spinet_function_close) struct spinet_function *function = NULL;

	if (assignments->count && spinet_function_open(settings->through, NULL, &function) < 0)
		return cli_fail("%s", spinet_error());
	for (size_t i = 0; i < assignments->count; i++) {
		if (spinet_function_set(function, assignments->items[i]) < 0)
			return cli_wrong_call("%s", spinet_error());
	}

	SPINET_OPTIONS(spinet_active_options, how, .function = settings->through,
		       .parameters = function);

	return spinet_bind_sending(sender->transfer.endpoint, sender->targets.peers[0], &how) < 0 ?
		       cli_fail("%s", spinet_error()) :
		       CLI_SUCCESS;
}

/* A message to one host may fail before that, or at a later stage of a pipeline. */
static int check_outcome(const struct sender *sender, const struct settings *settings,
			 const struct spinet_event *last)
{
	const struct transfer *transfer = &sender->transfer;
	const char *host = sender->targets.reached_hosts[0];
	char stage[TRANSFER_PEER_NAME];

	if (settings->through && last->status != SPINET_OK && !last->stage)
		return cli_fail("%s: not delivered: %s, on this node: %s", host, settings->through,
				transfer_reason(transfer, last->status));
	if (sender->targets.reached > 1 || last->status != SPINET_MISSED || last->stage < 2 ||
	    deadline_passed())
		return targets_outcome(&sender->targets, transfer, last->status);

	const bool is_named =
		spinet_stage_name(transfer->endpoint, last, stage, sizeof(stage)) == 0;

	return cli_fail("%s: not delivered: lost on the way, at stage %u%s%s: %s", host,
			last->stage, is_named ? ", " : "", is_named ? stage : "",
			spinet_status_text((uint32_t)last->value));
}

static int prepare(struct sender *sender, const struct settings *settings, const char *hosts,
		   const char *path)
{
	int status = targets_parse(&sender->targets, hosts, settings->endpoint);

	if (status != CLI_SUCCESS)
		return status;
	if (settings->assignments.count && !settings->through)
		return cli_wrong_call("--set needs the function of --through");
	if (settings->through && (sender->targets.hosts.count > 1 || settings->type))
		return cli_wrong_call("--through is for one host, and no --type");
	deadline_start(&settings->timeout);
	status = read_type(sender, settings->type);
	if (status != CLI_SUCCESS)
		return status;
	if (input_open(&sender->input, path) != CLI_SUCCESS || open_buffer(sender) != CLI_SUCCESS)
		return CLI_FAILURE;
	status = targets_connect(&sender->targets, sender->transfer.endpoint);
	return status == CLI_SUCCESS && settings->through ? bind_function(sender, settings) :
							    status;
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
	    check_outcome(&sender, settings, &last) != CLI_SUCCESS)
		return CLI_FAILURE;
	last.length = message_length(&sender);
	last.tag = settings->tag;
	return transfer_report(&sender.transfer, &last, targets_json(&sender.targets),
			       settings->json);
}

const struct cli_command send_command = {
	.name = "send",
	.operands = "HOST[,HOST...] FILE",
	.summary = "Send a file as one message",
	.details =
		"Several hosts make a broadcast; @HOSTFILE reads them from a host file. FILE may\n"
		"be a pipe, or - for standard input. It ends when every host has the message, or\n"
		"names those that failed. Either side may start first.\n\n"
		"With --type, such as 'vector(1024, 2, 8, double)', FILE is a buffer from offset 0,\n"
		"and the message is the bytes of it that the type lists.",
	.min_operands = 2,
	.max_operands = 2,
	.options = options,
	CLI_SETTINGS(struct settings, .endpoint = "default"),
	.run = run,
};
