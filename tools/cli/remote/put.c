/* spinet put. The file is one put however long it is, so the target checks all of it first. */
#include <sys/param.h>

#include "cli/remote/access.h"
#include "cli/transfer/deadline.h"
#include "cli/transfer/input.h"

/* A longer file goes through a ring of this size. */
#define LARGEST_BUFFER (16U << 20)

static const struct cli_option options[] = { ACCESS_TIMEOUT_OPTION, ACCESS_JSON_OPTION, {} };

struct source {
	struct input input;
	uint64_t left; /* bytes that no longer need their place in the ring */
};

static void cleanup_source(const struct source *source)
{
	cleanup_input(&source->input);
}

static int stream(struct transfer *transfer, struct source *source, struct spinet_event *last)
{
	if (spinet_advance(transfer->endpoint, transfer->operation, transfer->position) < 0)
		return cli_fail("%s", spinet_error());
	while (transfer->operation) {
		if (transfer_fill(transfer, &source->input, source->left) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (transfer_wait(transfer, last) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (last->kind == SPINET_EVENT_PROGRESS) {
			source->left = last->value;
			progress_update(&transfer->progress, source->left, source->input.length);
		}
	}
	return CLI_SUCCESS;
}

/* A put that is refused has taken nothing out of the buffer, so the next begins with the same. */
static int attempt(struct access *access, void *argument, struct spinet_event *last)
{
	struct source *source = argument;
	struct transfer *transfer = &access->transfer;
	SPINET_OPTIONS(spinet_send_options, how,
		       .ring = access->length > transfer->size ? transfer->size : 0);

	if (transfer_fill(transfer, &source->input, source->left) != CLI_SUCCESS ||
	    transfer_begin(transfer, spinet_put(transfer->endpoint, access->peer, transfer->buffer,
						access->length, EXPOSED_REGION, access->offset,
						&how)) != CLI_SUCCESS)
		return CLI_FAILURE;
	return how.ring ? stream(transfer, source, last) : access_await(access, last);
}

static int report(const struct access *access, bool json)
{
	const double seconds = access->transfer.ended - access->transfer.began;

	progress_finish("put", access->length, seconds);
	if (!json)
		return CLI_SUCCESS;
	return access_print_json(access, json_pack("{so sf}", "bytes", json_any_u64(access->length),
						   "seconds", seconds));
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct access_settings *settings = parsed;
	AUTO(source) struct source source = { .input.fd = -1 };
	AUTO(access) struct access access = { .verb = "write", .rights = "--rights w or rw" };
	const int status = access_parse(&access, operands);
	struct spinet_event last = {};

	if (status != CLI_SUCCESS)
		return status;
	deadline_start(&settings->timeout);
	if (input_open(&source.input, operands->items[3]) != CLI_SUCCESS)
		return CLI_FAILURE;
	access.length = source.input.length;
	if (access_connect(&access, MIN(access.length, LARGEST_BUFFER)) != CLI_SUCCESS ||
	    access_insist(&access, attempt, &source, &last) != CLI_SUCCESS)
		return CLI_FAILURE;
	return report(&access, settings->json);
}

const struct cli_command put_command = {
	.name = "put",
	.operands = "HOST NAME OFFSET FILE",
	.summary = "Write a file into a host's exposed region",
	.details =
		"FILE may be a pipe, or - for standard input. It ends when every byte is in the\n"
		"region. If the file does not fit, or the region is not writable, none is.",
	.min_operands = 4,
	.max_operands = 4,
	.options = options,
	CLI_SETTINGS(struct access_settings),
	.run = run,
};
