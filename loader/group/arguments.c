/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that start collectives, and the checks of their arguments. */
#include <inttypes.h>

#include "base/options.h"
#include "group/group.h"

struct request {
	struct spinet_group *group;
	struct plan plan;
	struct prelude prelude;
	void *context;
};

static int begin(struct request *request, struct spinet_group *group, struct call call,
		 const struct spinet_collective_options *options)
{
	struct spinet_collective_options how;
	const int error = options_copy(&how, options);

	call.tree = how.tree;
	*request = (struct request){
		.group = group,
		.plan = { .call = call,
			  .number = group->next,
			  .costs = group->costs,
			  .hops = group->hops,
			  .size = group->roster->count,
			  .rank = group->roster->rank },
		.context = how.context,
	};
	if (error)
		return error;
	if (how.tree > SPINET_TREE_CHAIN)
		return spinet_fail(EINVAL, "there is no tree %u", how.tree);
	if (how.tree && call.kind != CALL_BROADCAST)
		return spinet_fail(EINVAL, "only a broadcast's tree can be chosen");
	if (call.root >= request->plan.size)
		return spinet_fail(EINVAL, "the root is %u, but the group's ranks are 0 to %u",
				   call.root, request->plan.size - 1);
	if (call.length >> TAG_LENGTH_BITS)
		return spinet_fail(EMSGSIZE, "a collective's length is under 64 GiB, not %" PRIu64,
				   call.length);
	return 0;
}

static spinet_operation start(struct request *request, int error)
{
	return error ? error :
		       collective_start(request->group, &request->plan, request->prelude,
					request->context);
}

static bool overlap(uint64_t a, uint64_t a_length, uint64_t b, uint64_t b_length)
{
	return a < b + b_length && b < a + a_length;
}

spinet_operation spinet_group_barrier(struct spinet_group *group,
				      const struct spinet_collective_options *options)
{
	struct request request;

	return start(&request,
		     begin(&request, group, (struct call){ .kind = CALL_BARRIER }, options));
}

spinet_operation spinet_group_broadcast(struct spinet_group *group, void *data, uint64_t length,
					uint32_t root,
					const struct spinet_collective_options *options)
{
	const struct call call = { CALL_BROADCAST, root, .length = length };
	struct request request;
	int error = begin(&request, group, call, options);

	if (!error)
		error = heap_address(group->endpoint, "the broadcast's data", data, length,
				     &request.plan.target);
	return start(&request, error);
}

uint32_t spinet_group_tree(const struct spinet_group *group, uint64_t length)
{
	const uint64_t longest = 1ULL << TAG_LENGTH_BITS;
	const struct way way =
		broadcast_way(group->costs, group->roster->count,
			      length < longest ? length : longest, SPINET_TREE_CHEAPEST);

	if (length <= LONGEST_SHORT || way.radix > 1)
		return SPINET_TREE_KARY;
	return way.radix == BINOMIAL ? SPINET_TREE_BINOMIAL : SPINET_TREE_CHAIN;
}

/* ---- Reductions ---- */

static int locate_result(struct request *request, void *result)
{
	struct plan *plan = &request->plan;
	const uint64_t length = plan->call.length;
	const uint32_t size = spinet_element_size(plan->call.how.element);
	const int error =
		heap_address(request->group->endpoint, "the result", result, length, &plan->target);

	if (error)
		return error;
	if (plan->target & (size - 1))
		return spinet_fail(EINVAL,
				   "the result's address is no multiple of the %u bytes in one %s",
				   size, element_name(plan->call.how.element));
	if (plan->target != plan->source && overlap(plan->target, length, plan->source, length))
		return spinet_fail(EINVAL, "the result overlaps the data, but is not the same");
	return 0;
}

static spinet_operation reduce(struct spinet_group *group, const void *data, void *result,
			       struct call call, const struct spinet_collective_options *options)
{
	struct request request;
	int error = begin(&request, group, call, options);

	if (!error)
		error = check_combination(call.how, call.length);
	if (!error)
		error = heap_address(group->endpoint, "the data", data, call.length,
				     &request.plan.source);
	if (error)
		return error;

	const bool gets_result = call.kind == CALL_ALLREDUCE || request.plan.rank == call.root;
	const bool combines = plan_needs_operands(&request.plan);

	if (!gets_result && combines && !result && call.length) {
		result = request.prelude.scratch = spinet_alloc(group->endpoint, call.length);
		if (!result)
			return -ENOMEM;
	}
	if (gets_result || result)
		error = locate_result(&request, result);
	request.prelude.to = result;
	request.prelude.from = data;
	request.prelude.length = combines ? call.length : 0;
	return start(&request, error);
}

spinet_operation spinet_group_reduce(struct spinet_group *group, const void *data, void *result,
				     uint64_t length, enum spinet_operator operation,
				     enum spinet_element element, uint32_t root,
				     const struct spinet_collective_options *options)
{
	const struct call call = { CALL_REDUCE, root, 0, { operation, element }, length };

	return reduce(group, data, result, call, options);
}

spinet_operation spinet_group_allreduce(struct spinet_group *group, const void *data, void *result,
					uint64_t length, enum spinet_operator operation,
					enum spinet_element element,
					const struct spinet_collective_options *options)
{
	const struct call call = { CALL_ALLREDUCE, 0, 0, { operation, element }, length };

	return reduce(group, data, result, call, options);
}

/* ---- Blocks ---- */

static spinet_operation move_blocks(struct spinet_group *group, const void *own, const void *blocks,
				    struct call call,
				    const struct spinet_collective_options *options)
{
	struct spinet_endpoint *endpoint = group->endpoint;
	const bool scatters = call.kind == CALL_SCATTER;
	struct request request;
	struct plan *plan = &request.plan;
	uint64_t *own_at = scatters ? &plan->target : &plan->source;
	uint64_t *blocks_at = scatters ? &plan->source : &plan->target;
	int error = begin(&request, group, call, options);

	if (!error)
		error = heap_address(endpoint, "the member's own block", own, call.length, own_at);
	if (error || (call.kind != CALL_ALLGATHER && plan->rank != call.root))
		return start(&request, error);
	error = heap_address(endpoint, "the array of blocks", blocks, plan->size * call.length,
			     blocks_at);
	if (error)
		return error;

	const uint64_t place = *blocks_at + plan->rank * call.length;

	if (*own_at != place && overlap(*own_at, call.length, *blocks_at, plan->size * call.length))
		return spinet_fail(EINVAL, "the member's own block overlaps another's");
	request.prelude = (struct prelude){ .to = endpoint->memory + (scatters ? *own_at : place),
					    .from = endpoint->memory + (scatters ? place : *own_at),
					    .length = call.length };
	return start(&request, 0);
}

spinet_operation spinet_group_gather(struct spinet_group *group, const void *own, void *blocks,
				     uint64_t length, uint32_t root,
				     const struct spinet_collective_options *options)
{
	return move_blocks(group, own, blocks, (struct call){ CALL_GATHER, root, .length = length },
			   options);
}

spinet_operation spinet_group_scatter(struct spinet_group *group, const void *blocks, void *own,
				      uint64_t length, uint32_t root,
				      const struct spinet_collective_options *options)
{
	return move_blocks(group, own, blocks,
			   (struct call){ CALL_SCATTER, root, .length = length }, options);
}

spinet_operation spinet_group_allgather(struct spinet_group *group, const void *own, void *blocks,
					uint64_t length,
					const struct spinet_collective_options *options)
{
	return move_blocks(group, own, blocks, (struct call){ CALL_ALLGATHER, .length = length },
			   options);
}
