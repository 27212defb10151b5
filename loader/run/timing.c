/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* spinet_function_time(): a node of its own for the function, on the engine that is asked for. */
#include <internal/setup.h>
#include <spinet/run.h>

#include "base/options.h"
#include "function/load.h"
#include "function/shared_object.h"
#include "run/samples.h"
#include "socket/guard.h"
#include "socket/shared_object.h"

DEFINE_CLEANUP(struct shared_object *, shared_object_close)

#define AUTO_RUN_NODE __attribute__((cleanup(run_node_close)))

static uint16_t segment_for(const struct spinet_function *function)
{
	const uint16_t largest = largest_segment(USUAL_MTU, true);

	return (uint16_t)(largest - largest % function_traits(function)->unit);
}

static int time_in_kernel(const struct spinet_function *function, json_t **report)
{
	AUTO_RUN_NODE struct run_node node = {};
	int error = run_node_open(&node, &run_in_kernel, segment_for(function));

	if (!error)
		error = run_kernel_load(&node, SLOT_FUNCTION, function);
	return error ? error : samples_time(&node, report);
}

static int time_in_process(const struct spinet_function *function, bool drops_privileges,
			   json_t **report)
{
	struct process_function loaded = { .traits = *function_traits(function) };
	AUTO_CLOSE int file = function_build_shared_object(function);
	AUTO(shared_object_close) struct shared_object *object = NULL;
	AUTO(guard_destroy) struct guard *guard = NULL;
	AUTO_RUN_NODE struct run_node node = {};
	int error = file < 0 ? file : 0;

	if (!error && drops_privileges)
		error = privileges_drop();
	if (!error)
		error = shared_object_open(file, &loaded, &object);
	if (!error)
		error = guard_create(&guard);
	if (!error)
		error = run_node_open(&node, &run_in_process, segment_for(function));
	if (!error)
		error = run_process_load(&node, SLOT_FUNCTION, &loaded);
	return error ? error : samples_time(&node, report);
}

int spinet_function_time(const struct spinet_function *function,
			 const struct spinet_time_options *options, char **json)
{
	struct spinet_time_options how;
	AUTO_JSON json_t *report = NULL;
	int error = options_copy(&how, options);

	if (!error)
		error = how.in_process ? time_in_process(function, how.drop_privileges, &report) :
					 time_in_kernel(function, &report);
	if (error)
		return error;
	*json = json_dumps(report, JSON_COMPACT);
	return *json ? 0 : spinet_fail(ENOMEM, "out of memory");
}
