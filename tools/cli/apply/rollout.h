/* What each node's directory needs so that it holds a pipeline, or none of it; and doing that. */
#ifndef SPINET_CLI_APPLY_ROLLOUT_H
#define SPINET_CLI_APPLY_ROLLOUT_H

#include "cli/apply/pipeline.h"

struct node_plan {
	const yaml_node_t *host; /* its first mention */
	json_t *directory;	 /* as it was read */
	json_t *entries;	 /* the change */
	json_t *differences;	 /* a boolean for each of those: whether it changes anything */
	int32_t depth;		 /* of its deepest stage */
	uint64_t revision;	 /* that the change has made, or 0 */
};

struct rollout {
	const struct pipeline *pipeline;
	struct node_plan *nodes; /* in the order in which they change */
	size_t count;
};

/*
 * Reads every node's directory, and has the node check its change. Each call says why it fails, if
 * it does. Close the rollout in either case.
 */
bool rollout_make(struct rollout *rollout, const struct pipeline *pipeline, bool deletes);
void rollout_close(struct rollout *rollout);

/* Changes every node, or takes back what it has changed. */
bool rollout_carry_out(struct rollout *rollout);

/* [{"host", "stage", "change": "added" | "changed" | "unchanged" | "removed"}] */
json_t *rollout_describe(const struct rollout *rollout);

#endif
