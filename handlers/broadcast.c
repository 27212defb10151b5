/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Passes a message down a tree, each segment as it arrives. The header data lists the hosts below
 * this one, numbered from 1. They are split into runs, and the first host of each run gets the
 * message with the rest of its run as header data.
 *
 * A stamp may come before the list. It lets the origin send a detour to the hosts below a dead
 * forwarder, whether or not that had served them: each takes only the first copy that it sees.
 */
#include "broadcast/copies.h"

/* Halving the 63 hosts of the largest subtree gives runs of 32, 16, 8, 4, 2 and 1. */
#define MOST_CHILDREN 6
SPIN_MOST_SENDS(.header = MOST_CHILDREN);

SPIN_PARAMETER(uint64_t, binomial_up_to, BINOMIAL_UP_TO);

/* The child's stamp takes the place of its own address, which it does not need. */
SPIN_INLINE void forward_to_run(const struct spin_context *ctx, struct stamp stamp, uint32_t first,
				uint32_t hosts)
{
	const uint32_t stamps = stamp.mark == STAMP_MARK;
	const uint32_t offset = (stamps + first - 1) * HOST_BYTES;
	const struct spin_branch branch = {
		.first = first,
		.hosts = hosts,
		.data_offset = first * HOST_BYTES,
		.data_length = (stamps + hosts - 1) * HOST_BYTES,
	};
	struct spin_address child = {};

	spin_header_data(ctx, offset, &child.host);
	stamp.number += first;
	if (stamps)
		spin_set_header_data(ctx, offset, &stamp);
	spin_forward_branch(ctx, &child, &branch);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	const bool is_binary = header->length > binomial_up_to;
	struct stamp stamp = {};

	if (header->data_length >= sizeof(stamp))
		spin_header_data(ctx, 0, &stamp);

	const bool is_stamped = stamp.mark == STAMP_MARK;
	uint32_t left = header->data_length / HOST_BYTES - is_stamped;

	if (header->data_length % HOST_BYTES != 0 || left >= SPIN_MAX_BRANCH_HOSTS)
		return SPIN_FAIL;

	const int verdict = is_stamped ? take_copy(ctx, &stamp) : SPIN_DEPOSIT;

	if (verdict == SPIN_FAIL)
		return verdict;

	/* The largest run has the farthest to go, so it leaves first. */
	for (uint32_t child = 0; child < MOST_CHILDREN && left > 0; child++) {
		const uint32_t hosts = run_length(left, child, is_binary);

		left -= hosts;
		forward_to_run(ctx, stamp, left + 1, hosts);
	}
	return verdict;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	if (completion->status == SPINET_OK)
		confirm_copy(ctx);
	return SPIN_SUCCESS;
}
