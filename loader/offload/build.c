/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "offload/build.h"

#include <string.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "function/source.h"

int offload_build(const struct spinet_function *function, struct offload_build *build)
{
	int error = offload_check_declarations(function);

	if (!error)
		error = offload_compile(function, &build->object);
	if (!error)
		error = offload_extract(&build->object, "spin_nic_function", &build->code,
					&build->first);
	if (error)
		return error;
	error = offload_review(&build->code, &build->review);
	if (error)
		return spinet_fail(error, "%s: %s", function_name(function), spinet_error());
	return build->review.count ? offload_refuse(build) : 0;
}

void offload_build_clear(struct offload_build *build)
{
	object_close(&build->object);
	free(build->code.instructions);
}

/* The driver's rules come on top of the verifier's, which any kernel can apply. */
static int verify(const struct spinet_function *function, const struct offload_build *build)
{
	static const struct offload_hosts own = { .count = 1 };
	const uint32_t size = function_traits(function)->state_size[STATE_ATTACHMENT];
	AUTO_CLOSE int counters = offload_create_map(0, "spinet_nic", OFFLOAD_COUNTERS_SIZE);
	AUTO_CLOSE int state =
		counters < 0 ? counters : offload_create_map(0, "spin_attachment", size ? size : 1);
	struct offload_program program = {
		.flows = { { .code = build->code, .port = 1, .state = state } },
		.flow_count = 1,
		.own = &own,
		.counters = counters,
	};

	if (state == -EPERM)
		return spinet_fail(
			state,
			"%s: it keeps the NIC's rules, but only root may have the kernel "
			"verify it; use sudo",
			function_name(function));
	if (state < 0)
		return spinet_fail_errno("%s: cannot make its maps", function_name(function));

	AUTO_CLOSE int loaded = offload_load(&program);
	const struct source_place place =
		program.refused_at == SIZE_MAX ?
			source_of_object(&build->object) :
			source_of_instruction(&build->object, build->first + program.refused_at);
	AUTO_FREE char *log = loaded < 0 && spinet_error_log() ? strdup(spinet_error_log()) : NULL;

	if (loaded >= 0)
		return 0;

	const int error = source_fail(
		&place, "Bound each index, and keep loops short: on a NIC it follows every turn.",
		"the kernel's verifier refuses this: %s", spinet_error());

	if (log)
		spinet_keep_log(log);
	return error;
}

int spinet_function_verify_offload(const struct spinet_function *function)
{
	AUTO_OFFLOAD_BUILD struct offload_build build = { 0 };
	const int error = offload_build(function, &build);

	return error ? error : verify(function, &build);
}
