/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Passes a message down a tree, each segment as it arrives. The header data lists the hosts below
 * this one, numbered from 1. They are split into runs, and the first host of each run gets the
 * message with the rest of its run as header data.
 */
#include <spinet/handler.h>

#define HOST_BYTES ((uint32_t)sizeof(((struct spin_address *)0)->host))

/* Halving the 63 hosts of the largest subtree gives runs of 32, 16, 8, 4, 2 and 1. */
#define MOST_CHILDREN 6
SPIN_MOST_SENDS(.header = MOST_CHILDREN);

/*
 * Up to this length the tree is binomial, which reaches all hosts in the fewest steps. Beyond it
 * the tree is binary, so that no link carries more than two copies.
 */
SPIN_PARAMETER(uint64_t, binomial_up_to, 4096);

SPIN_INLINE void forward_to_run(const struct spin_context *ctx, uint32_t first, uint32_t hosts)
{
	const struct spin_branch branch = {
		.first = first,
		.hosts = hosts,
		.data_offset = first * HOST_BYTES,
		.data_length = (hosts - 1) * HOST_BYTES,
	};
	struct spin_address child = {};

	spin_header_data(ctx, (first - 1) * HOST_BYTES, &child.host);
	spin_forward_branch(ctx, &child, &branch);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	const bool binary = header->length > binomial_up_to;
	uint32_t left = header->data_length / HOST_BYTES;

	if (header->data_length % HOST_BYTES != 0 || left >= SPIN_MAX_BRANCH_HOSTS)
		return SPIN_FAIL;

	/* The largest run has the farthest to go, so it leaves first. */
	for (uint32_t child = 0; child < MOST_CHILDREN && left > 0; child++) {
		const uint32_t hosts = binary && child == 1 ? left : (left + 1) / 2;

		left -= hosts;
		forward_to_run(ctx, left + 1, hosts);
	}
	return SPIN_DEPOSIT;
}
