/* The hosts of a `send`, and how each fared. Calls print their errors and return the exit status.
 */
#ifndef SPINET_CLI_TRANSFER_TARGETS_H
#define SPINET_CLI_TRANSFER_TARGETS_H

#include "cli/cli.h"
#include "cli/transfer/transfer.h"

struct targets {
	struct cli_list hosts; /* as the user wrote them */
	char *addresses[SPINET_MAX_BROADCAST];

	/* Those that answered. */
	size_t reached;
	const char *reached_hosts[SPINET_MAX_BROADCAST];
	spinet_peer peers[SPINET_MAX_BROADCAST];
	uint32_t statuses[SPINET_MAX_BROADCAST];
	json_t *names; /* "ADDRESS/ENDPOINT" for each */
};

int targets_parse(struct targets *targets, const char *list, const char *endpoint);

/* Names each host that does not answer. It is a failure only if none does. */
int targets_connect(struct targets *targets, struct spinet_endpoint *endpoint);

/* Names each host that missed a send with this last status. Any host left out is a failure. */
int targets_outcome(const struct targets *targets, const struct transfer *transfer,
		    uint32_t status);

/* The peer's name, or an array of them after a broadcast. */
json_t *targets_json(const struct targets *targets);

void cleanup_targets(struct targets *targets);

#endif
