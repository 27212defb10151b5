/* spinet get. One half of the buffer fills while the other is written out. */
#include <sys/param.h>

#include "cli/remote/access.h"
#include "cli/transfer/deadline.h"
#include "cli/transfer/output.h"

#define PIECE (8U << 20)

static const struct cli_option options[] = { ACCESS_TIMEOUT_OPTION, {} };

static uint8_t *place_of(const struct access *access, uint64_t position)
{
	return access->transfer.buffer + position % (2ULL * PIECE);
}

static uint64_t piece_at(const struct access *access, uint64_t position)
{
	return MIN(access->length - position, PIECE);
}

static int begin_piece(struct access *access, uint64_t position)
{
	return transfer_begin(&access->transfer,
			      spinet_get(access->transfer.endpoint, access->peer,
					 place_of(access, position), piece_at(access, position),
					 EXPOSED_REGION, access->offset + position, NULL));
}

/* The empty piece at the end is refused if any other would be, and before anything is printed. */
static int check_range(struct access *access, void *unused, struct spinet_event *last)
{
	(void)unused;
	return begin_piece(access, access->length) == CLI_SUCCESS ? access_await(access, last) :
								    CLI_FAILURE;
}

static int copy_out(struct access *access, const struct output *output)
{
	struct spinet_event last = {};

	if (access->length && begin_piece(access, 0) != CLI_SUCCESS)
		return CLI_FAILURE;
	for (uint64_t done = 0; done < access->length; done += piece_at(access, done)) {
		const uint64_t next = done + piece_at(access, done);

		if (access_await(access, &last) != CLI_SUCCESS ||
		    access_outcome(access, last.status) != CLI_SUCCESS ||
		    (next < access->length && begin_piece(access, next) != CLI_SUCCESS) ||
		    output_write(output, place_of(access, done), next - done) != CLI_SUCCESS)
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct access_settings *settings = parsed;
	AUTO(output) struct output output = { .fd = -1 };
	AUTO(access) struct access access = { .verb = "read", .rights = "--rights r or rw" };
	int status = access_parse(&access, operands);
	struct spinet_event last = {};

	if (status == CLI_SUCCESS)
		status = access_parse_size("LENGTH", operands->items[3], &access.length);
	if (status != CLI_SUCCESS)
		return status;
	deadline_start(&settings->timeout);
	if (output_open(&output, "-") != CLI_SUCCESS ||
	    access_connect(&access, MIN(access.length, 2ULL * PIECE)) != CLI_SUCCESS ||
	    access_insist(&access, check_range, NULL, &last) != CLI_SUCCESS)
		return CLI_FAILURE;
	return copy_out(&access, &output);
}

const struct cli_command get_command = {
	.name = "get",
	.operands = "HOST NAME OFFSET LENGTH",
	.summary = "Copy bytes of a host's exposed region to standard output",
	.details = "If the range does not lie within the region, or the region is not readable,\n"
		   "nothing is written.",
	.min_operands = 4,
	.max_operands = 4,
	.options = options,
	CLI_SETTINGS(struct access_settings),
	.run = run,
};
