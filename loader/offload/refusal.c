/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says what a NIC cannot do, and at which of the user's lines. */
#include <errno.h>

#include "base/error.h"
#include "function/private.h"
#include "function/source.h"
#include "function/text.h"
#include "offload/build.h"

#define MOST_SHOWN 8

#define ON_THE_HOST "Leave that to a function on the host: attach --engine native."

/* What bpf/offload/api.h calls in place of what a NIC lacks. */
static const struct lack {
	const char *symbol;
	struct offload_fault fault;
} lacks[] = {
	{ "spin_nic_lacks_regions",
	  { "the NIC cannot reach a region, which is the host's memory", ON_THE_HOST } },
	{ "spin_nic_lacks_peers",
	  { "the NIC cannot redirect or make a frame, so it sends only to SPIN_SENDER",
	    ON_THE_HOST } },
	{ "spin_nic_lacks_room",
	  { "a reply from the NIC is 64 bytes at most",
	    "Change the payload, and return it with spin_forward()." } },
	{ "spin_nic_lacks_application",
	  { "the NIC cannot reach an application's counters or events",
	    "Count in attachment state." } },
	{ "spin_nic_lacks_work", { "the NIC has no room for a work area", ON_THE_HOST } },
	{ "spin_nic_lacks_clock", { "the NIC has no helper for a clock", ON_THE_HOST } },
	{ "spin_nic_lacks_trace",
	  { "the NIC cannot write to the trace", "Try the function with `spinet run`." } },
	{ "spin_nic_lacks_pipelines",
	  { "the NIC sees only datagrams, which have no emitted output and no call parameters",
	    ON_THE_HOST } },
	{ "spin_nic_lacks_floats",
	  { "floating point needs 64-bit products, which the NIC lacks", ON_THE_HOST } },
};

_Static_assert(SPIN_NIC_MAX_REPLY == 64, "lacks[] says so");

int offload_check_declarations(const struct spinet_function *function)
{
	static const uint32_t limits[STATE_SCOPES] = {
		[STATE_MESSAGE] = OFFLOAD_STACK, [STATE_ATTACHMENT] = OFFLOAD_STATE
	};

	for (enum state_scope scope = 0; scope < STATE_SCOPES; scope++) {
		const uint32_t size = function->traits.state_size[scope];
		struct text symbol = {};

		if (size <= limits[scope])
			continue;
		text_append(&symbol, DECLARATION_PREFIX "%s_state", state_names[scope]);

		const struct source_place place = source_of_symbol(&function->object, symbol.bytes);

		if (scope == STATE_CONNECTION)
			return source_fail(&place, "Use attachment state, and --from for a sender.",
					   "the NIC has no map that forgets old senders, so it "
					   "keeps no connection state");
		return source_fail(&place, "Make it smaller.",
				   "%s state has %u bytes, and the NIC has room for %u",
				   state_names[scope], size, limits[scope]);
	}
	return 0;
}

static const struct offload_fault *fault_of(const struct offload_build *build,
					    const struct offload_finding *finding)
{
	const struct object_symbol *callee =
		finding->fault == &offload_fault_call ?
			offload_referent(&build->object, build->first + finding->at) :
			NULL;

	for (size_t i = 0; callee && i < ARRAY_SIZE(lacks); i++) {
		if (strcmp(callee->name, lacks[i].symbol) == 0)
			return &lacks[i].fault;
	}
	return finding->fault;
}

struct complaint {
	const struct offload_fault *fault;
	size_t instruction;
	uint32_t line;
};

static int compare_complaints(const void *first, const void *second)
{
	const struct complaint *one = first;
	const struct complaint *other = second;

	if (one->line != other->line)
		return one->line < other->line ? -1 : 1;
	return strcmp(one->fault->problem, other->fault->problem);
}

int offload_refuse(const struct offload_build *build)
{
	struct complaint complaints[OFFLOAD_FINDINGS];
	const size_t count = build->review.count;
	struct text message = {};
	size_t shown = 0;

	for (size_t i = 0; i < count; i++) {
		const struct offload_finding *finding = &build->review.findings[i];
		const size_t at = build->first + finding->at;

		complaints[i] =
			(struct complaint){ fault_of(build, finding), at,
					    source_of_instruction(&build->object, at).line };
	}
	qsort(complaints, count, sizeof(*complaints), compare_complaints);
	for (const struct complaint *next = complaints; next < complaints + count; next++) {
		if (next > complaints && compare_complaints(next - 1, next) == 0)
			continue;
		if (shown++ == MOST_SHOWN) {
			text_append(&message, "\nand more");
			break;
		}

		const struct source_place place =
			source_of_instruction(&build->object, next->instruction);

		source_fail(&place, next->fault->advice, "%s", next->fault->problem);
		text_append(&message, "%s%s", shown > 1 ? "\n" : "", spinet_error());
	}
	return spinet_fail(EINVAL, "%s", message.bytes);
}
