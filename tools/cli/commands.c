#include "cli/cli.h"

/* In the order of --help. X(NAME) stands for NAME_command, which is defined in its own file. */
/* clang-format off */
#define COMMANDS(X) \
	X(load) \
	X(unload) \
	X(upgrade) \
	X(save) \
	X(restore) \
	X(status) \
	X(doctor) \
	X(top) \
	X(build) \
	X(check) \
	X(run) \
	X(attach) \
	X(state) \
	X(detach) \
	X(library) \
	X(reserve) \
	X(release) \
	X(jobs) \
	X(stage_in) \
	X(sensor) \
	X(trace) \
	X(directory) \
	X(apply) \
	X(grant) \
	X(revoke) \
	X(send) \
	X(recv) \
	X(call) \
	X(type) \
	X(expose) \
	X(put) \
	X(get) \
	X(fetch_add) \
	X(order) \
	X(kv) \
	X(mpi) \
	X(fabric) \
	X(router) \
	X(model) \
	X(raid) \
	X(unhold) \
	X(lab) \
	X(bench) \
	X(demo) \
	/* end */
/* clang-format on */

#define DECLARE(name) extern const struct cli_command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

static const struct cli_command *const commands[] = { COMMANDS(ADDRESS) NULL };

const struct cli_command cli_spinet = {
	.name = "spinet",
	.summary = "Run message handlers in XDP",
	.details = "Sizes take K, M or G (powers of 1024); times take us, ms or s.\n"
		   "The exit status is 0 for success, 1 for a failure and 2 for a wrong call.\n"
		   "--version prints the version.",
	.subcommands = commands,
};
