#include "cli/remote/access.h"

#include <inttypes.h>
#include <string.h>

#include "cli/transfer/deadline.h"

#define PATIENCE_SECONDS 2
#define RETRY_US	 20000

int access_parse_size(const char *what, const char *text, uint64_t *value)
{
	const char *expected = cli_parse_size(text, value);

	if (expected && cli_parse_u64(text, value))
		return cli_wrong_call("%s '%s': expected %s", what, text, expected);
	return CLI_SUCCESS;
}

int access_parse(struct access *access, const struct cli_list *operands)
{
	const char *expected = cli_parse_endpoint(operands->items[1], &access->name);

	access->host = operands->items[0];
	if (*access->host == '\0' || strpbrk(access->host, "/,"))
		return cli_wrong_call("HOST '%s': expected one host, with no endpoint",
				      access->host);
	if (expected)
		return cli_wrong_call("NAME '%s': expected %s", operands->items[1], expected);
	return access_parse_size("OFFSET", operands->items[2], &access->offset);
}

int access_connect(struct access *access, uint64_t size)
{
	char *formatted;
	AUTO_FREE char *address =
		asprintf(&formatted, "%s/%s", access->host, access->name) < 0 ? NULL : formatted;

	if (!address)
		return cli_fail("out of memory");
	if (access->length > UINT64_MAX - access->offset)
		return access_outcome(access, SPINET_OUT_OF_BOUNDS);
	if (transfer_open(&access->transfer, NULL, size) != CLI_SUCCESS)
		return CLI_FAILURE;

	const int error = spinet_connect(access->transfer.endpoint, address, &access->peer);

	if (error == -EINTR && deadline_passed())
		return cli_fail("%s: %s while connecting", address, deadline_text());
	return error < 0 ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
}

int access_await(struct access *access, struct spinet_event *last)
{
	int status = CLI_SUCCESS;

	while (access->transfer.operation && status == CLI_SUCCESS)
		status = transfer_wait(&access->transfer, last);
	return status;
}

int access_insist(struct access *access, access_attempt *attempt, void *context,
		  struct spinet_event *last)
{
	const double limit = monotonic_seconds() + PATIENCE_SECONDS;

	for (;;) {
		/* Asked first, as a refusal is stale once this process has been held up. */
		const bool is_last = monotonic_seconds() > limit;

		if (attempt(access, context, last) != CLI_SUCCESS)
			return CLI_FAILURE;
		if (last->status != SPINET_NO_REGION || is_last)
			return access_outcome(access, last->status);
		usleep(RETRY_US);
		if (deadline_passed())
			return access_outcome(access, last->status);
	}
}

static int refused(const struct access *access, const char *cause, const char *hint)
{
	return cli_fail("%s/%s: cannot %s %" PRIu64 " byte%s at offset %" PRIu64 ": %s%s",
			access->host, access->name, access->verb, access->length,
			access->length == 1 ? "" : "s", access->offset, cause, hint);
}

int access_outcome(const struct access *access, uint32_t status)
{
	switch (status) {
	case SPINET_OK:
		return CLI_SUCCESS;
	case SPINET_NO_REGION:
		return cli_fail("%s has no region %s; run `spinet expose %s --size SIZE` there",
				access->host, access->name, access->name);
	case SPINET_NO_RIGHT:
		return refused(access, "the region's rights do not allow it; it needs ",
			       access->rights);
	case SPINET_OUT_OF_BOUNDS:
		return refused(access, "out of bounds: the region ends before that", "");
	case SPINET_MISALIGNED:
		return refused(access, "misaligned: the offset must be a multiple of 8", "");
	default:
		return refused(access, transfer_reason(&access->transfer, status), "");
	}
}

int access_print_json(const struct access *access, json_t *report)
{
	AUTO_JSON json_t *owned = report;
	char peer[TRANSFER_PEER_NAME];

	if (spinet_peer_name(access->transfer.endpoint, access->peer, peer, sizeof(peer)) < 0)
		return cli_fail("%s", spinet_error());
	if (json_object_set_new(owned, "offset", json_any_u64(access->offset)) < 0 ||
	    json_object_set_new(owned, "peer", json_any_text(peer)) < 0)
		return cli_print_json(NULL);
	return cli_print_json(take_pointer(&owned));
}

void cleanup_access(struct access *access)
{
	cleanup_transfer(&access->transfer);
}
