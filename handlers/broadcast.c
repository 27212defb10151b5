/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Passes a message down a tree, each segment as it arrives. The header data lists the hosts below
 * this one, numbered from 1. They are split into runs, and the first host of each run gets the
 * message with the rest of its run as header data.
 *
 * A stamp may come before the list. It lets the origin send a detour to the hosts below a dead
 * forwarder, whether or not that had served them: each takes only the first copy that it sees.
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

#define STAMP_MARK 0xff /* which begins no host's address */

struct stamp {
	uint8_t mark;
	uint8_t zero[3];
	uint32_t age_ms; /* in a detour, the most that the broadcast can have; else 0 */
	uint64_t number; /* the broadcast's, plus the host's in its tree */
};

#define REMEMBERED 4096U

/* For so long after a detour, a forwarder that was only cut off may still bring its own copy. */
#define WARY_NS (60 * 1000000000ULL)

struct copy {
	uint64_t number;   /* 0 if it was not taken */
	uint64_t taken_ns; /* its lowest bit is set once it has succeeded */
};

struct memory {
	uint64_t count;
	uint64_t wary_until_ns;
	struct copy copies[REMEMBERED];
};

struct place {
	uint64_t number;
	uint64_t index;
};

SPIN_ATTACHMENT_STATE(struct memory);
SPIN_MESSAGE_STATE(struct place);

SPIN_INLINE struct copy *copy_at(const struct spin_context *ctx, uint64_t index)
{
	return &spin_attachment_state(ctx)->copies[spin_index(index % REMEMBERED, REMEMBERED)];
}

SPIN_LOOP_BODY(find_other_copy, ctx, index, uint64_t *, taken_ns)
{
	const struct place *own = spin_message_state(ctx);
	const struct copy *copy = copy_at(ctx, index);

	if (copy->number != own->number || index == own->index)
		return SPIN_CONTINUE;
	*taken_ns = copy->taken_ns;
	return SPIN_BREAK;
}

/* A copy is noted before it looks for others, so two CPUs cannot both take theirs. */
SPIN_INLINE int take_copy(const struct spin_context *ctx, const struct stamp *stamp)
{
	struct memory *memory = spin_attachment_state(ctx);
	const uint64_t now_ns = spin_clock(ctx);
	const uint64_t index = spin_add(&memory->count, 1) % REMEMBERED;
	struct copy *own = copy_at(ctx, index);
	const uint64_t forgotten_ns = own->taken_ns;
	uint64_t other_ns = 0;

	*spin_message_state(ctx) = (struct place){ stamp->number, index };
	if (stamp->age_ms)
		memory->wary_until_ns = now_ns + WARY_NS;
	own->taken_ns = now_ns & ~1ULL;
	spin_swap(&own->number, stamp->number);
	if (now_ns < memory->wary_until_ns)
		spin_loop(ctx, REMEMBERED, find_other_copy, &other_ns);
	if (!other_ns &&
	    !(stamp->age_ms && forgotten_ns && forgotten_ns + stamp->age_ms * 1000000ULL >= now_ns))
		return SPIN_PROCESS_DATA;
	own->number = 0;
	return other_ns & 1 ? spin_fail(ctx, SPINET_REPEATED) : SPIN_FAIL;
}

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
	const bool binary = header->length > binomial_up_to;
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
		const uint32_t hosts = binary && child == 1 ? left : (left + 1) / 2;

		left -= hosts;
		forward_to_run(ctx, stamp, left + 1, hosts);
	}
	return verdict;
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	const struct place *own = spin_message_state(ctx);
	struct copy *copy = copy_at(ctx, own->index);

	if (completion->status == SPINET_OK && copy->number == own->number)
		copy->taken_ns |= 1;
	return SPIN_SUCCESS;
}
