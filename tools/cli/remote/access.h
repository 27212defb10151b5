/*
 * What `put`, `get` and `fetch-add` share: accesses, one at a time, to region 0 of an endpoint.
 * Each call prints its own error, and returns the exit status.
 */
#ifndef SPINET_CLI_REMOTE_ACCESS_H
#define SPINET_CLI_REMOTE_ACCESS_H

#include <spinet/remote.h>

#include "cli/transfer/transfer.h"
#include "cli/words.h"

#define EXPOSED_REGION 0

struct access_settings {
	struct cli_optional timeout;
	bool json;
};

#define ACCESS_TIMEOUT_OPTION                                                \
	CLI_OPTION(struct access_settings, timeout, timeout, "timeout", "T", \
		   "give up after T (default: wait as long as the host answers)")
#define ACCESS_JSON_OPTION CLI_FLAG(struct access_settings, json, "json", "report in JSON")

struct access {
	const char *verb;   /* for messages: "cannot VERB 8 bytes" */
	const char *rights; /* that it needs, as `expose --rights` spells them */
	const char *host;
	const char *name;
	uint64_t offset;
	uint64_t length;
	struct transfer transfer;
	spinet_peer peer;
};

/* Reads an operand that is a size, or a number in hexadecimal. */
int access_parse_size(const char *what, const char *text, uint64_t *value);

/* Reads HOST NAME OFFSET. */
int access_parse(struct access *access, const struct cli_list *operands);

/* Once the length is set. The transfer gets a buffer of `size` bytes. */
int access_connect(struct access *access, uint64_t size);

/* Waits for the last event of the transfer's operation. */
int access_await(struct access *access, struct spinet_event *last);

/* Makes an attempt, and again for a moment while the region is not there: `expose` may be starting.
 */
typedef int access_attempt(struct access *access, void *context, struct spinet_event *last);
int access_insist(struct access *access, access_attempt *attempt, void *context,
		  struct spinet_event *last);

/* Tells why, unless the status is SPINET_OK. */
int access_outcome(const struct access *access, uint32_t status);

/* Prints the members of `report`, which is taken, and the offset and the peer. */
int access_print_json(const struct access *access, json_t *report);

void cleanup_access(struct access *access);

#endif
