/* spinet apply */
#include <signal.h>

#include "cli/apply/rollout.h"
#include "cli/print.h"

struct settings {
	bool dry_run;
	bool deletes;
	bool dot;
	bool json;
};

static const struct cli_option options[] = {
	CLI_FLAG(struct settings, dry_run, "dry-run",
		 "have every node check its part, say what would change, and change nothing"),
	CLI_FLAG(struct settings, deletes, "delete", "remove the pipeline from the file's hosts"),
	CLI_FLAG(struct settings, dot, "dot", "only draw it, for Graphviz; this needs no node"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static int report(const struct rollout *rollout, const struct settings *settings)
{
	static const struct cli_column columns[] = {
		{ "HOST", "host" },
		{ "STAGE", "stage" },
		{ "CHANGE", "change" },
		{},
	};
	AUTO_JSON json_t *stages = rollout_describe(rollout);

	if (settings->json)
		return cli_print_json(json_pack("{ss sb sO}", "pipeline", rollout->pipeline->name,
						"dry_run", settings->dry_run, "stages", stages));
	if (json_array_size(stages))
		cli_print_table("", columns, stages);
	else
		printf("no host has a stage of %s\n", rollout->pipeline->name);
	if (settings->dry_run)
		puts("a dry run: nothing has changed");
	return CLI_SUCCESS;
}

/* A signal waits until all nodes have changed, or none. Each step has a timeout. */
static bool carry_out_whole(struct rollout *rollout)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	const bool done = rollout_carry_out(rollout);

	sigprocmask(SIG_SETMASK, &before, NULL);
	return done;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	__attribute__((cleanup(pipeline_close))) struct pipeline pipeline = { 0 };
	__attribute__((cleanup(rollout_close))) struct rollout rollout = { 0 };

	if (settings->dot && (settings->dry_run || settings->deletes || settings->json))
		return cli_wrong_call("--dot goes with no other option");
	if (!pipeline_open(&pipeline, operands->items[0]))
		return CLI_FAILURE;
	if (settings->dot) {
		pipeline_draw(&pipeline);
		return CLI_SUCCESS;
	}
	if (!rollout_make(&rollout, &pipeline, settings->deletes) ||
	    (!settings->dry_run && !carry_out_whole(&rollout)))
		return CLI_FAILURE;
	return report(&rollout, settings);
}

const struct cli_command apply_command = {
	.name = "apply",
	.operands = "FILE",
	.summary = "Set up a pipeline over many nodes from one description",
	.details =
		"FILE is YAML, or - for standard input. Every node changes, or none. Each must have\n"
		"granted this host its directory: see `spinet grant`.",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings),
	.run = run,
};
