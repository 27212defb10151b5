/* spinet reserve, release, jobs and stage-in */
#include <errno.h>
#include <spinet/job.h>
#include <string.h>

#include "cli/function_options.h"
#include "cli/print.h"

static const struct cli_column job_columns[] = {
	{ "JOB", "job" },	  { "USER", "user" },
	{ "SLOTS", "slots" },	  { "RESIDENT", "resident" },
	{ "MEMORY", "memory" },	  { "ENDPOINTS", "endpoints" },
	{ "SLOT-MS", "slot_ms" }, { "PACKETS", "packets" },
	{ "BYTES", "bytes" },	  {},
};

struct reserve_settings {
	uint32_t slots;
	uint64_t memory;
	const char *user;
	uint64_t budget_ns;
};

static const struct cli_option reserve_options[] = {
	CLI_OPTION(struct reserve_settings, slots, u32, "slots", "N", "how many slots; required"),
	CLI_OPTION(struct reserve_settings, memory, size, "memory", "SIZE",
		   "memory for its heaps, in place of its user's quota"),
	CLI_OPTION(struct reserve_settings, user, text, "user", "USER",
		   "whose job it is (default: the caller)"),
	CLI_OPTION(struct reserve_settings, budget_ns, nonzero_time, "budget", "T",
		   "the time for one packet in a function that it stages in (default: 1ms)"),
	{},
};

static int reserve(const void *parsed, const struct cli_list *operands)
{
	const struct reserve_settings *settings = parsed;
	SPINET_OPTIONS(spinet_reserve_options, how, .memory = settings->memory,
		       .user = settings->user, .budget_ns = settings->budget_ns);

	if (!settings->slots)
		return cli_wrong_call("say how many slots, at least one, with --slots N");

	const int error = spinet_job_reserve(operands->items[0], settings->slots, &how);

	if (!error)
		return CLI_SUCCESS;
	cli_note("%s", spinet_error());
	return error == -EAGAIN ? CLI_TRY_LATER : CLI_FAILURE;
}

const struct cli_command reserve_command = {
	.name = "reserve",
	.operands = "JOB",
	.summary = "Give a job slots of its own",
	.details =
		"All or nothing. The exit status is 75 if other jobs have too much now, and 1 if\n"
		"the node could never give that much. Programs that run with SPINET_JOB=JOB use\n"
		"these slots, from which nobody else can evict their functions.",
	.min_operands = 1,
	.max_operands = 1,
	.options = reserve_options,
	CLI_SETTINGS(struct reserve_settings),
	.run = reserve,
};

static void print_usage(json_t *job)
{
	AUTO_JSON json_t *rows = json_pack("[O]", job);

	if (json_is_object(job))
		cli_print_table("", job_columns, rows);
}

static int release(const void *parsed, const struct cli_list *operands)
{
	const struct cli_report_settings *settings = parsed;
	AUTO_FREE char *report = NULL;

	if (spinet_job_release(operands->items[0], &report) < 0)
		return cli_fail("%s", spinet_error());
	if (strcmp(report, "null") != 0)
		return cli_print_report(report, settings->json, print_usage);
	if (settings->json)
		puts(report);
	else
		cli_note("job %s has no reservation here, so nothing changed", operands->items[0]);
	return CLI_SUCCESS;
}

const struct cli_command release_command = {
	.name = "release",
	.operands = "JOB",
	.summary = "Take back all that a job has, and report its usage",
	.details = "Its endpoints end, even if their processes still run. It may be repeated.",
	.min_operands = 1,
	.max_operands = 1,
	.options = cli_report_options,
	CLI_SETTINGS(struct cli_report_settings),
	.run = release,
};

static void print_jobs(json_t *report)
{
	json_t *jobs = json_object_get(report, "jobs");

	printf("%lld of %lld slots free\n",
	       json_integer_value(json_object_get(report, "free_slots")),
	       json_integer_value(json_object_get(report, "slots")));
	if (json_array_size(jobs))
		cli_print_table("", job_columns, jobs);
}

static void print_names(json_t *report)
{
	json_t *job;
	size_t i;

	json_array_foreach(json_object_get(report, "jobs"), i, job)
		puts(cli_member_text(job, "job"));
}

struct list_settings {
	bool json;
	bool names;
};

static const struct cli_option list_options[] = {
	CLI_FLAG(struct list_settings, names, "names", "print only their names, one a line"),
	CLI_FLAG(struct list_settings, json, "json", "report in JSON"),
	{},
};

static int list(const void *parsed, const struct cli_list *operands)
{
	const struct list_settings *settings = parsed;
	AUTO_FREE char *report = NULL;

	(void)operands;
	if (settings->names && settings->json)
		return cli_wrong_call("choose one of --names and --json");
	if (spinet_jobs_show(&report) < 0)
		return cli_fail("%s", spinet_error());
	return cli_print_report(report, settings->json, settings->names ? print_names : print_jobs);
}

const struct cli_command jobs_command = {
	.name = "jobs",
	.summary = "List the reservations, and what each job has used",
	.options = list_options,
	CLI_SETTINGS(struct list_settings),
	.run = list,
};

struct stage_settings {
	struct function_settings function;
	const char *job;
};

static const struct cli_option stage_options[] = {
	FUNCTION_OPTIONS(struct stage_settings, function),
	CLI_OPTION(struct stage_settings, job, text, "job", "JOB",
		   "the job (default: $SPINET_JOB)"),
	{},
};

static int stage_in(const void *parsed, const struct cli_list *operands)
{
	const struct stage_settings *settings = parsed;
	AUTO_FUNCTION struct spinet_function *function = NULL;
	const int status = cli_open_function(operands->items[1], &settings->function, &function);

	if (status != CLI_SUCCESS)
		return status;
	if (spinet_job_stage_in(settings->job, operands->items[0], function) < 0)
		return cli_function_failure(&settings->function);
	return CLI_SUCCESS;
}

const struct cli_command stage_in_command = {
	.name = "stage-in",
	.operands = "NAME FUNCTION",
	.summary = "Load a job's function into one of its slots",
	.details =
		"FUNCTION is C source or an object, whose source the administrator has listed with\n"
		"`library add --for-jobs`, or a shipped function. At the job's endpoints, and\n"
		"nowhere else, NAME then means this function. It needs no root.",
	.min_operands = 2,
	.max_operands = 2,
	.options = stage_options,
	CLI_SETTINGS(struct stage_settings),
	.run = stage_in,
};
