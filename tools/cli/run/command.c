/* spinet run */
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <spinet/run.h>

#include "cli/function_options.h"
#include "cli/run/output.h"
#include "cli/run/report.h"
#include "cli/run/sanitizers.h"
#include "cli/transfer/input.h"
#include "cli/transfer/io.h"
#include "cli/transfer/type_option.h"
#include "cli/words.h"

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)

struct regions {
	uint64_t sizes[SPINET_REGIONS];
	size_t count;
};

struct settings {
	const char *output;
	const char *type;
	uint64_t tag;
	uint64_t segment;
	uint64_t output_size;
	struct regions regions;
	struct cli_optional seed;
	bool shuffle;
	bool debug;
	bool sanitize;
	bool json;
	struct function_settings function;
};

static const char *cli_parse_segment(const char *text, void *field)
{
	const uint64_t *size = field;

	if (cli_parse_size(text, field) || *size < SPINET_RUN_MIN_SEGMENT ||
	    *size > SPINET_RUN_MAX_SEGMENT)
		return "a size from 512 to 3072";
	return NULL;
}

static const char *cli_parse_region(const char *text, void *field)
{
	struct regions *regions = field;

	if (regions->count == ARRAY_SIZE(regions->sizes))
		return "at most 64 regions";
	return cli_parse_size(text, &regions->sizes[regions->count++]);
}

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, output, text, "output", "OUTPUT",
		   "write what the receive got to OUTPUT", .letter = 'o'),
	CLI_FLAG(struct settings, shuffle, "shuffle", "let the segments arrive in a random order"),
	CLI_OPTION(struct settings, seed, number, "seed", "N", "shuffle in the order that N gives"),
	CLI_OPTION(struct settings, segment, segment, "segment", "SIZE",
		   "cut segments of SIZE, 512 to 3072 (default: 1408)"),
	CLI_OPTION(struct settings, tag, u64, "tag", "N",
		   "give the message the tag N (default: 0)"),
	CLI_OPTION(struct settings, type, text, "type", "DATATYPE",
		   "unpack the message, as recv does"),
	CLI_OPTION(struct settings, output_size, nonzero_size, "output-size", "SIZE",
		   "make the output SIZE long, not as long as FILE"),
	CLI_OPTION(struct settings, regions, region, "region", "SIZE",
		   "open a region of zeros; may be repeated, for regions 0, 1, ..."),
	CLI_FLAG(struct settings, debug, "debug",
		 "build the handlers for gdb, with no optimisation"),
	CLI_FLAG(struct settings, sanitize, "sanitize", "check the handlers with ASan and UBSan"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	FUNCTION_OPTIONS(struct settings, function),
	{},
};

/* "-" stands for the stream `standard`. */
static bool find_file(const char *path, int standard, struct stat *status)
{
	return (strcmp(path, "-") == 0 ? fstat(standard, status) : stat(path, status)) == 0;
}

static int spare_operands(const char *output, const struct cli_list *operands)
{
	struct stat target;
	struct stat operand;

	if (!find_file(output, STDOUT_FILENO, &target) || !S_ISREG(target.st_mode))
		return CLI_SUCCESS;
	for (size_t i = 0; i < operands->count; i++)
		if (find_file(operands->items[i], STDIN_FILENO, &operand) &&
		    is_same_file(&target, &operand))
			return cli_fail("the output would overwrite %s; name another with -o",
					operands->items[i]);
	return CLI_SUCCESS;
}

/* Where the output is standard output, the report moves to standard error. */
static void move_report_aside(const char *path)
{
	struct stat output;

	if (find_file(path, STDOUT_FILENO, &output) && is_standard_output(&output) &&
	    (strcmp(path, "-") == 0 || !S_ISCHR(output.st_mode)))
		dup2(STDERR_FILENO, STDOUT_FILENO);
}

static uint64_t choose_seed(const struct cli_optional *seed)
{
	uint32_t random = 0;

	if (seed->given)
		return seed->value;
	return getrandom(&random, sizeof(random), 0) < 0 ? (uint64_t)getpid() : random;
}

static int fail_with_reason(const char *text)
{
	AUTO_JSON json_t *report = json_loads(text, JSON_ALLOW_NUL, NULL);
	const bool may_be_the_stream = json_number_of(report, "status") == SPINET_VIOLATION &&
				       json_is_true(json_object_get(report, "streamed"));

	fflush(stdout);
	return cli_fail("%s%s", cli_member_text(report, "error"),
			may_be_the_stream ? "\n  A file this long is streamed, so bytes must keep "
					    "their place; --output-size keeps it whole." :
					    "");
}

static int pass_through(const struct settings *settings, const struct spinet_function *function,
			const struct spinet_datatype *type, const struct input *input,
			struct run_output *output)
{
	SPINET_OPTIONS(
		spinet_run_options, how, .tag = settings->tag, .segment = settings->segment,
		.output_size = settings->output_size, .type = type,
		.region_sizes = settings->regions.sizes, .region_count = settings->regions.count,
		.seed = choose_seed(&settings->seed),
		.shuffle = settings->shuffle || settings->seed.given, .debug = settings->debug,
		.sanitize = settings->sanitize, .drop_privileges = true);
	AUTO_FREE char *report = NULL;

	/* A sanitizer that finds something leaves no time for the report. */
	if (how.sanitize && how.shuffle && !settings->seed.given)
		cli_note("shuffling with --seed %llu", (unsigned long long)how.seed);

	const int result =
		spinet_run(function, input->fd, input->length, output->file.fd, &how, &report);

	if (result < 0)
		return cli_function_failure(&settings->function);

	int status = result == SPINET_OK ? run_output_publish(output) : CLI_SUCCESS;

	if (status == CLI_SUCCESS)
		status = cli_print_report(report, settings->json, run_print_report);
	return result == SPINET_OK ? status : fail_with_reason(report);
}

static int open_output(const char *path, const struct cli_list *operands, struct run_output *output)
{
	int status = spare_operands(path, operands);

	if (status == CLI_SUCCESS)
		status = run_output_open(output, path);
	if (status == CLI_SUCCESS)
		move_report_aside(path);
	return status;
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO(run_output) struct run_output output = { .file.fd = -1, .conduit = -1 };
	AUTO(spinet_datatype_free) struct spinet_datatype *type = NULL;
	AUTO_FUNCTION struct spinet_function *function = NULL;
	AUTO(input) struct input input = { .fd = -1 };
	int status =
		settings->sanitize ? run_with_sanitizers(settings->function.compiler) : CLI_SUCCESS;

	if (status == CLI_SUCCESS && settings->type)
		status = type_option_read(settings->type, &type);
	if (status == CLI_SUCCESS)
		status = cli_open_function(operands->items[0], &settings->function, &function);
	if (status == CLI_SUCCESS && settings->output)
		status = open_output(settings->output, operands, &output);
	if (status == CLI_SUCCESS)
		status = input_open(&input, operands->items[1]);
	if (status == CLI_SUCCESS)
		status = pass_through(settings, function, type, &input, &output);
	return status;
}

const struct cli_command run_command = {
	.name = "run",
	.operands = "FUNCTION FILE",
	.summary = "Pass a file through a function, with no network and no root",
	.details =
		"FILE is one message, and goes through the runtime into a receive. Prints the\n"
		"result and the state, and exits 1 if the message fails. FILE and OUTPUT may be -.\n"
		"Started as root, it runs the handlers as nobody.\n"
		"To debug: gdb --args spinet run --debug f.c FILE, then `break f.c:LINE` and `run`.",
	.min_operands = 2,
	.max_operands = 2,
	.options = options,
	CLI_SETTINGS(struct settings, .output = NULL),
	.run = run,
};
