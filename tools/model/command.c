/* spinet model */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/print.h"
#include "model/loggp.h"

#define MOST_ENDPOINTS (1U << 20)
#define MOST_BYTES     (1ULL << 40)
#define MOST_SWITCHES  64

/* A Slim Fly's longest way has two hops between routers. */
#define USUAL_SWITCHES 3

struct settings {
	uint64_t endpoints; /* 0 for a range of them */
	uint64_t bytes;
	uint64_t switches; /* 0 if not given */
	const char *from;
	bool one_core;
	bool json;
};

#define OPTION(...) CLI_OPTION(struct settings, __VA_ARGS__)

static const struct cli_option options[] = {
	OPTION(endpoints, count, "endpoints", "N", "from 2 to 1048576 (default: a range of them)"),
	OPTION(bytes, size, "size", "SIZE", "of the message (default: 8)"),
	OPTION(from, text, "from", "FILE", "take the parameters from `spinet bench model --json`"),
	OPTION(switches, count, "switches", "N",
	       "on a message's way, with the slides' (default: 3)"),
	CLI_FLAG(struct settings, one_core, "one-core", "all hosts share one core, as in a lab"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static bool read_measured(const char *path, const json_t *rows, const char *name, double *value)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const json_t *figure = json_object_get(row, "spinet");
		const char *title = json_text_of(row, "case");

		if (title && strcmp(title, name) == 0 && json_is_number(figure) &&
		    json_number_value(figure) >= 0 && json_number_value(figure) < 1e9) {
			*value = json_number_value(figure);
			return true;
		}
	}
	return !cli_fail("%s: it has no time for %s; make it with `spinet bench model --json`",
			 path, name);
}

static bool read_machine(const char *path, struct loggp *machine)
{
	json_error_t error;
	AUTO_JSON json_t *rows = json_load_file(path, 0, &error);

	if (!rows && error.line < 1)
		return !cli_fail("%s", error.text);
	if (!rows)
		return !cli_fail("%s:%d: not the JSON of `spinet bench`: %s", path, error.line,
				 error.text);
	*machine = (struct loggp){ 0 };
#define READ_MEASURED(name, field) &&read_measured(path, rows, name, &machine->field)
	return true EACH_MEASURED(READ_MEASURED);
}

static void predict(const struct settings *settings, const struct loggp *machine,
		    enum pattern pattern, uint64_t endpoints, json_t *rows)
{
	struct question question = { pattern, false, settings->one_core, endpoints,
				     settings->bytes };
	const double on_hosts = loggp_predict(machine, &question);

	question.in_handlers = true;
	json_array_append_new(rows,
			      json_pack("{ss sI sf sf}", "pattern", pattern_name(pattern),
					"endpoints", (json_int_t)endpoints, "handlers_us",
					loggp_predict(machine, &question), "hosts_us", on_hosts));
}

static json_t *predict_all(const struct settings *settings, const struct loggp *machine)
{
	json_t *rows = json_array();

	predict(settings, machine, PATTERN_PING_PONG, 2, rows);
	for (enum pattern pattern = PATTERN_BROADCAST; pattern < PATTERNS; pattern++) {
		if (settings->endpoints)
			predict(settings, machine, pattern, settings->endpoints, rows);
		for (uint64_t count = 16; !settings->endpoints && count <= MOST_ENDPOINTS;
		     count *= 16)
			predict(settings, machine, pattern, count, rows);
	}
	return rows;
}

static void print_rows(const struct settings *settings, const struct loggp *machine,
		       const json_t *rows)
{
	printf("A model's predictions for %" PRIu64 " bytes, not measurements.\n", settings->bytes);
	printf("From %s: L %.4g us, o %.4g us, g %.4g us, G %.4g ns a byte, m %.4g us.\n\n",
	       settings->from ? settings->from : "sPIN's slides", machine->latency,
	       machine->overhead, machine->gap, 1000 * machine->per_byte, machine->handler);
	puts("PATTERN    ENDPOINTS  HANDLERS us  HOSTS us     RATIO");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const double handlers = cli_member_real(row, "handlers_us");
		const double hosts = cli_member_real(row, "hosts_us");

		printf("%-10s %-10" PRId64 " %-12.4g %-12.4g %.2f\n", json_text_of(row, "pattern"),
		       json_number_of(row, "endpoints"), handlers, hosts,
		       hosts > 0 ? handlers / hosts : 1);
	}
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	struct loggp machine =
		loggp_of_slides(settings->switches ? (uint32_t)settings->switches : USUAL_SWITCHES);

	(void)operands;
	if (settings->endpoints == 1 || settings->endpoints > MOST_ENDPOINTS)
		return cli_wrong_call("--endpoints is from 2 to %u", MOST_ENDPOINTS);
	if (settings->bytes > MOST_BYTES || settings->switches > MOST_SWITCHES)
		return cli_wrong_call("--size is at most 1024G, and --switches at most %d",
				      MOST_SWITCHES);
	if (settings->from && settings->switches)
		return cli_wrong_call("a measured L has its switches in it; drop --switches");
	if (settings->from && !read_machine(settings->from, &machine))
		return CLI_FAILURE;

	AUTO_JSON json_t *rows = predict_all(settings, &machine);

	if (!settings->json) {
		print_rows(settings, &machine, rows);
		return CLI_SUCCESS;
	}
	return cli_print_json(json_pack("{ss ss sI sb s{sf sf sf sf sf} sO}", "model", "LogGP",
					"source", settings->from ? "bench" : "slides", "bytes",
					(json_int_t)settings->bytes, "one_core", settings->one_core,
					"parameters_us", "L", machine.latency, "o",
					machine.overhead, "g", machine.gap, "G", machine.per_byte,
					"m", machine.handler, "predictions", rows));
}

const struct cli_command model_command = {
	.name = "model",
	.summary = "Predict ping-pong, broadcast and allreduce by the LogGP model",
	.details =
		"It compares handlers with hosts whose processes pass messages on. The parameters are\n"
		"those of sPIN's slides, or measured ones. The times are predictions, not measurements.",
	.options = options,
	CLI_SETTINGS(struct settings, .bytes = 8),
	.run = run,
};
