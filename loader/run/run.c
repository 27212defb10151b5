/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* spinet_run(): builds the functions while it may still be root, and runs them when it is not. */
#include <inttypes.h>
#include <limits.h>
#include <sys/prctl.h>

#include <internal/setup.h>

#include "base/options.h"
#include "function/private.h"
#include "function/shared_object.h"
#include "internal/function_cleanup.h"
#include "run/passage.h"
#include "run/sanitizer.h"
#include "socket/shared_object.h"

_Static_assert(SPINET_RUN_MIN_SEGMENT == WIRE_MIN_SEGMENT &&
		       SPINET_RUN_MAX_SEGMENT == WIRE_MAX_SEGMENT,
	       "a segment has the sizes that the wire allows");

struct built_function {
	int file; /* -1 if it is not needed */
	struct process_function loaded;
	struct shared_object *object;
};

static void release_built(const struct built_function *built)
{
	shared_object_close(built->object);
	cleanup_close(&built->file);
}

#define AUTO_BUILT __attribute__((cleanup(release_built)))

static int build(const struct spinet_function *function, uint32_t flavours,
		 struct built_function *built)
{
	built->loaded.traits = function->traits;
	built->file = function_build_flavour(function, flavours);
	return built->file < 0 ? built->file : 0;
}

static int build_unpack(struct built_function *built)
{
	AUTO(spinet_function_close) struct spinet_function *unpack = NULL;
	const int error = spinet_function_open("unpack", NULL, &unpack);

	return error || !unpack ? error : build(unpack, 0, built);
}

static int load(struct run_node *node, enum run_slot slot, struct built_function *built)
{
	if (built->file < 0)
		return 0;

	const int error = shared_object_open(built->file, &built->loaded, &built->object);

	return error ? error : run_process_load(node, slot, &built->loaded);
}

/* As a sender would, it cuts the segment down to the function's unit. */
static int choose_segment(struct spinet_run_options *options, uint32_t unit)
{
	const uint64_t wanted =
		options->segment ? options->segment : largest_segment(USUAL_MTU, true);

	if (wanted < WIRE_MIN_SEGMENT || wanted > WIRE_MAX_SEGMENT)
		return spinet_fail(EINVAL, "a segment has %d to %d bytes, not %" PRIu64,
				   WIRE_MIN_SEGMENT, WIRE_MAX_SEGMENT, wanted);
	options->segment = wanted - wanted % unit;
	if (options->segment < WIRE_MIN_SEGMENT)
		return spinet_fail(EINVAL,
				   "no multiple of the function's unit, %u, lies between %d and "
				   "%" PRIu64 "; choose a larger segment",
				   unit, WIRE_MIN_SEGMENT, wanted);
	return 0;
}

static int check_options(struct spinet_run_options *options, const struct passage *passage)
{
	const int error = choose_segment(options, passage->traits->unit);

	if (!error && options->sanitize && !sanitizer_is_present())
		return spinet_fail(ENOTSUP, "this process lacks the sanitizers' runtime; preload "
					    "what spinet_sanitizer_runtime() names");
	return error ? error : passage_check(passage);
}

static int give_up_privileges(const struct spinet_run_options *options)
{
	const int error = options->drop_privileges ? privileges_drop() : 0;

	/* A change of user hides the process's files, and the symbolizer must open the function. */
	if (!error && options->drop_privileges && options->sanitize)
		prctl(PR_SET_DUMPABLE, 1);
	return error;
}

static int conclude(const struct passage *passage, const struct spinet_function *function,
		    const struct built_function *built, char **json)
{
	char place[PATH_MAX] = "";

	if (passage->fault.count)
		shared_object_locate(built->object, passage->fault.address, place, sizeof(place));

	AUTO_JSON json_t *report = passage_report(passage, function, &built->loaded, place);

	*json = report ? json_dumps(report, JSON_COMPACT) : NULL;
	return *json ? passage->delivered.status : spinet_fail(ENOMEM, "out of memory");
}

static int run_built(struct passage passage, const struct spinet_function *function,
		     struct built_function *built, struct built_function *unpack, char **json)
{
	const struct spinet_run_options *options = passage.options;
	AUTO(journal_destroy) struct journal *journal = journal_create();
	AUTO(guard_destroy) struct guard *guard = NULL;
	__attribute__((cleanup(run_node_close))) struct run_node node = {};
	int error = journal ? guard_create(&guard) : spinet_fail(ENOMEM, "out of memory");

	if (!error)
		error = run_node_open(&node, &run_in_process, (uint16_t)options->segment);
	if (!error)
		error = load(&node, SLOT_FUNCTION, built);
	if (!error)
		error = load(&node, SLOT_UNPACK, unpack);
	if (error)
		return error;
	/* The runtime would put the segments back in order, at the cost of many repeats. */
	if (options->shuffle && !function->traits.in_order)
		node.wire = (struct wire){ .receiver = RECEIVING_END,
					   .sender = SENDING_END,
					   .random = options->seed };
	passage.node = &node;
	passage.journal = journal;
	passage.guard = guard;
	error = passage_run(&passage);
	return error ? error : conclude(&passage, function, built, json);
}

int spinet_run(const struct spinet_function *function, int input, uint64_t length, int output,
	       const struct spinet_run_options *options, char **json)
{
	AUTO_BUILT struct built_function built = { .file = -1 };
	AUTO_BUILT struct built_function unpack = { .file = -1 };
	struct spinet_run_options how;
	const struct passage passage = {
		.options = &how,
		.input = input,
		.output = output,
		.length = length,
		.traits = &function->traits,
	};
	int error = options_copy(&how, options);

	if (!error)
		error = check_options(&how, &passage);
	if (!error)
		error = build(function,
			      (how.debug ? FLAVOUR_DEBUG : 0U) |
				      (how.sanitize ? FLAVOUR_SANITIZE : 0U),
			      &built);
	if (!error && how.type)
		error = build_unpack(&unpack);
	if (!error)
		error = give_up_privileges(&how);
	return error ? error : run_built(passage, function, &built, &unpack, json);
}
