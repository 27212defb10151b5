/* spinet check */
#include <inttypes.h>
#include <string.h>

#include "cli/check_timing.h"
#include "cli/function_options.h"
#include "cli/print.h"
#include "cli/words.h"

struct settings {
	const char *engine;
	struct function_settings function;
	bool no_timing;
	bool json;
};

static const struct cli_option options[] = {
	CLI_OPTION(struct settings, engine, engine, "engine", "E",
		   "offload checks it by the nfp driver's rules; socket only times it"),
	FUNCTION_OPTIONS(struct settings, function),
	CLI_FLAG(struct settings, no_timing, "no-timing", "do not time it on sample messages"),
	CLI_FLAG(struct settings, json, "json", "report in JSON"),
	{},
};

static void print_handlers(json_t *handlers)
{
	const char *name;
	json_t *handler;

	json_object_foreach(handlers, name, handler) {
		printf("  %s handler: %" PRId64 " bytes of stack", name,
		       json_number_of(handler, "stack"));
		if (json_number_of(handler, "sends") > 0)
			printf(", most sends %" PRId64, json_number_of(handler, "sends"));
		if (json_number_of(handler, "events") > 0)
			printf(", most events %" PRId64, json_number_of(handler, "events"));
		putchar('\n');
	}
}

static void print_declarations(const json_t *report)
{
	if (strcmp(cli_member_text(report, "payload"), "none") != 0)
		printf("  %s the payload\n", cli_member_text(report, "payload"));
	if (json_is_true(json_object_get(report, "in_order")))
		printf("  takes segments in order\n");
	if (json_number_of(report, "unit") > 1)
		printf("  unit: %" PRId64 " bytes\n", json_number_of(report, "unit"));
}

static void print_parameters(json_t *parameters)
{
	const char *name;
	json_t *parameter;

	json_object_foreach(parameters, name, parameter) {
		printf("  parameter %s (%s): ", name, cli_member_text(parameter, "type"));
		json_dumpf(json_object_get(parameter, "value"), stdout, JSON_ENCODE_ANY);
		putchar('\n');
	}
}

static void print_state(const char *scope, const json_t *state)
{
	const char *separator = ": ";
	const char *name;
	json_t *type;

	printf("  %s state, %" PRId64 " bytes", scope, json_number_of(state, "size"));
	json_object_foreach(json_object_get(state, "fields"), name, type) {
		printf("%s%s", separator, name);
		separator = ", ";
	}
	putchar('\n');
}

static void print_report(const json_t *report)
{
	const char *scope;
	json_t *state;

	printf("%s: ok\n", cli_member_text(report, "name"));
	print_handlers(json_object_get(report, "handlers"));
	print_declarations(report);
	print_parameters(json_object_get(report, "parameters"));
	json_object_foreach(json_object_get(report, "state"), scope, state)
		print_state(scope, state);
}

static bool is_for(const struct settings *settings, const char *engine)
{
	return settings->engine && strcmp(settings->engine, engine) == 0;
}

static int verify(const struct settings *settings, const struct spinet_function *function)
{
	if (is_for(settings, "offload"))
		return spinet_function_verify_offload(function);
	return is_for(settings, "socket") ? 0 : spinet_function_verify(function);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	AUTO_FUNCTION struct spinet_function *function = NULL;
	const int status = cli_open_function(operands->items[0], &settings->function, &function);
	AUTO_FREE char *description = NULL;
	AUTO_JSON json_t *report = NULL;

	if (status != CLI_SUCCESS)
		return status;
	if (verify(settings, function) < 0 || spinet_function_describe(function, &description) < 0)
		return cli_function_failure(&settings->function);
	report = json_loads(description, 0, NULL);
	if (!settings->no_timing && !is_for(settings, "offload"))
		check_add_timing(report, function, is_for(settings, "socket"));
	if (settings->json || !report)
		return cli_print_json(take_pointer(&report));
	print_report(report);
	check_print_timing(report, is_for(settings, "socket"));
	return CLI_SUCCESS;
}

const struct cli_command check_command = {
	.name = "check",
	.operands = "FILE",
	.summary = "Have the running kernel verify a function, and time it",
	.details =
		"FILE is C source, an object, or the name of a shipped function. Needs root, but\n"
		"no node. Nothing stays loaded.",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .json = false),
	.run = run,
};
