/* spinet fetch-add */
#include <inttypes.h>

#include "cli/remote/access.h"
#include "cli/transfer/deadline.h"

static const struct cli_option options[] = { ACCESS_TIMEOUT_OPTION, ACCESS_JSON_OPTION, {} };

/* A negative number becomes its two's complement. */
static int parse_addend(const char *text, uint64_t *addend)
{
	const bool is_negative = text[0] == '-';

	if (cli_parse_u64(text + (is_negative || text[0] == '+'), addend) ||
	    (is_negative && *addend > 1ULL << 63))
		return cli_wrong_call("N '%s': expected a whole number from %" PRId64
				      " to %" PRIu64,
				      text, INT64_MIN, UINT64_MAX);
	*addend = is_negative ? -*addend : *addend;
	return CLI_SUCCESS;
}

static int attempt(struct access *access, void *addend, struct spinet_event *last)
{
	const spinet_operation add =
		spinet_fetch_add(access->transfer.endpoint, access->peer, *(const uint64_t *)addend,
				 EXPOSED_REGION, access->offset, NULL);

	return transfer_begin(&access->transfer, add) == CLI_SUCCESS ? access_await(access, last) :
								       CLI_FAILURE;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct access_settings *settings = parsed;
	AUTO(access)
	struct access access = { .verb = "add to",
				 .rights = "--rights rw",
				 .length = sizeof(uint64_t) };
	int status = access_parse(&access, operands);
	struct spinet_event last = {};
	uint64_t addend;

	if (status == CLI_SUCCESS)
		status = parse_addend(operands->items[3], &addend);
	if (status != CLI_SUCCESS)
		return status;
	deadline_start(&settings->timeout);
	if (access_connect(&access, 0) != CLI_SUCCESS ||
	    access_insist(&access, attempt, &addend, &last) != CLI_SUCCESS)
		return CLI_FAILURE;
	if (settings->json)
		return access_print_json(&access,
					 json_pack("{so}", "old", json_any_u64(last.value)));
	printf("%" PRIu64 "\n", last.value);
	return CLI_SUCCESS;
}

const struct cli_command fetch_add_command = {
	.name = "fetch-add",
	.operands = "HOST NAME OFFSET N",
	.summary = "Add to a word of a host's exposed region, and print its old value",
	.details =
		"The word is unsigned, has 64 bits and wraps round. N may be negative. OFFSET is\n"
		"a multiple of 8.",
	.min_operands = 4,
	.max_operands = 4,
	.options = options,
	CLI_SETTINGS(struct access_settings),
	.run = run,
};
