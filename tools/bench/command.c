/* spinet bench */
#include "bench/output/report.h"
#include "bench/output/table.h"
#include "bench/pktgen/options.h"
#include "bench/supervise.h"

#define DEFAULT_ROUNDS 7
#define QUICK_ROUNDS   2
#define MOST_ROUNDS    1000

/* clang-format off */
#define BENCHMARKS(X) \
	X(latency) \
	X(bulk) \
	X(cores) \
	X(unpack) \
	X(overlap) \
	X(broadcast) \
	X(node) \
	X(faults) \
	X(jobs) \
	X(loss) \
	X(delay) \
	X(incast) \
	X(share) \
	X(scale) \
	X(datatypes) \
	X(rma) \
	X(accumulate) \
	X(rate) \
	X(matching) \
	X(mpi) \
	X(collectives) \
	X(kv) \
	X(order) \
	X(routing) \
	X(isochronous) \
	X(model) \
	X(pipeline) \
	X(raid) \
	X(overhead) \
	X(pktgen) \
	/* end */
/* clang-format on */

#define DECLARE(name) extern const struct benchmark name##_benchmark;
#define ADDRESS(name) &name##_benchmark,
#define WORD(name)    " " #name

BENCHMARKS(DECLARE)

static const struct benchmark *const benchmarks[] = { BENCHMARKS(ADDRESS) };

struct settings {
	uint32_t rounds; /* 0 if not given */
	bool quick;
	bool json;
	const char *report;
	const char *timeline;
	struct pktgen_options pktgen;
};

static const char *cli_parse_rounds(const char *text, void *field)
{
	const uint32_t *rounds = field;

	if (cli_parse_u32(text, field) || *rounds < 1 || *rounds > MOST_ROUNDS)
		return "a number from 1 to 1000";
	return NULL;
}

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, rounds, rounds, "rounds", "N",
		   "give each contender N turns (default 7, or 2 with --quick)"),
	CLI_FLAG(struct settings, quick, "quick", "take shorter turns, and fewer cases"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	CLI_OPTION(struct settings, report, text, "report", "DIR",
		   "also write the tables, plots and JSON to this folder"),
	CLI_OPTION(struct settings, timeline, text, "timeline", "FILE",
		   "draw the timeline of jobs there, as SVG"),
	PKTGEN_OPTIONS(struct settings, pktgen),
	{},
};

static const char *first_unknown(const struct cli_list *names)
{
	for (size_t i = 0; i < names->count; i++) {
		bool known = false;

		for (size_t j = 0; j < ARRAY_SIZE(benchmarks); j++)
			known |= strcmp(names->items[i], benchmarks[j]->name) == 0;
		if (!known)
			return names->items[i];
	}
	return NULL;
}

static bool is_wanted(const struct benchmark *benchmark, const struct cli_list *names)
{
	for (size_t i = 0; i < names->count; i++)
		if (strcmp(names->items[i], benchmark->name) == 0)
			return true;
	return names->count == 0;
}

static int run_one(const struct benchmark *benchmark, const struct settings *settings, json_t *rows)
{
	const uint32_t usual_rounds = settings->quick ? QUICK_ROUNDS : DEFAULT_ROUNDS;
	const struct bench outline = { .rounds = settings->rounds ? settings->rounds : usual_rounds,
				       .quick = settings->quick,
				       .timeline = settings->timeline,
				       .pktgen = &settings->pktgen };
	AUTO_JSON json_t *own_rows = json_array();
	const int error = bench_supervise(benchmark, &outline, own_rows);

	if (!settings->json)
		table_print_rows(own_rows);
	return json_array_extend(rows, own_rows) < 0 ? bench_fail("out of memory") : error;
}

static int run(const void *parsed, const struct cli_list *names)
{
	const struct settings *settings = parsed;
	const char *unknown = first_unknown(names);
	AUTO_JSON json_t *rows = json_array();
	int status = CLI_SUCCESS;

	if (unknown)
		return cli_wrong_call("no benchmark is called '%s'; there are:" BENCHMARKS(WORD),
				      unknown);
	if (pktgen_check_options(&settings->pktgen,
				 names->count == 1 && is_wanted(&pktgen_benchmark, names)))
		return CLI_WRONG_CALL;
	if (geteuid() != 0)
		return cli_fail(
			"benchmarks make labs and load programs, which needs root; use sudo");
	if (settings->report && report_prepare(settings->report) < 0)
		return CLI_FAILURE;

	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++)
		if (is_wanted(benchmarks[i], names) && run_one(benchmarks[i], settings, rows) < 0)
			status = CLI_FAILURE;
	if (settings->report && report_write(settings->report, rows) < 0)
		status = CLI_FAILURE;

	if (settings->json)
		return cli_print_json(take_pointer(&rows)) == CLI_SUCCESS ? status : CLI_FAILURE;
	table_print_floors(rows);
	if (json_array_size(rows) && !settings->pktgen.interface)
		puts("The links are veth, not NICs: all hosts share this machine's cores.");
	return status;
}

const struct cli_command bench_command = {
	.name = "bench",
	.operands = "[NAME...]",
	.summary = "Measure spinet beside its peers",
	.details = "With no NAME, all run, in about 15 minutes:\n" BENCHMARKS(
		WORD) ".\n"
		      "They need root, and an otherwise idle machine. A missed floor is reported;\n"
		      "only a wrong byte or an error makes the exit status 1. Only pktgen with\n"
		      "--interface sends anything outside a lab.",
	.choices = BENCHMARKS(WORD),
	.max_operands = CLI_UNLIMITED,
	.options = options,
	CLI_SETTINGS(struct settings, .rounds = 0),
	.run = run,
};
