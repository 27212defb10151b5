/* spinet call */
#include <inttypes.h>
#include <string.h>

#include "cli/function_options.h"
#include "cli/transfer/deadline.h"
#include "cli/transfer/targets.h"

#define LARGEST_INPUT  (8U << 20)
#define LARGEST_RESULT (32U << 20)

/* Room for the result of a short file. No function emits more for each byte. */
#define GROWTH 8

/* A result comes before its call is delivered, so only a function that gives none takes this. */
#define RESULT_PATIENCE_NS 2000000000

struct settings {
	struct function_settings function;
	const char *source;
	const char *output;
	struct cli_optional timeout;
};

static const struct cli_option options[] = {
	FUNCTION_OPTIONS(struct settings, function),
	CLI_OPTION(struct settings, source, text, "source", "FILE",
		   "for --set: the C file or object of a function that is not shipped"),
	CLI_OPTION(struct settings, output, text, "output", "OUTPUT",
		   "write the result there, and only if it is whole", .letter = 'o'),
	CLI_OPTION(struct settings, timeout, timeout, "timeout", "T",
		   "give up after T (default: wait as long as the host answers)"),
	{},
};

struct caller {
	const char *host;
	const char *name;
	struct spinet_function *function; /* NULL if it is unknown here */
	struct targets target;
	struct input input;
	struct output output;
	struct transfer request;
	struct transfer result; /* on the request's endpoint */
	struct spinet_event received;
	spinet_operation surplus;
};

static void cleanup_caller(struct caller *caller)
{
	cleanup_transfer(&caller->request);
	spinet_function_close(caller->function);
	cleanup_targets(&caller->target);
	cleanup_input(&caller->input);
	cleanup_output(&caller->output);
}

static bool is_shipped(const char *name)
{
	for (size_t i = 0; spinet_shipped_function(i); i++)
		if (strcmp(spinet_shipped_function(i), name) == 0)
			return true;
	return false;
}

/* Parameters travel as bytes, so setting them takes the function's own description. */
static int read_function(struct caller *caller, const struct settings *settings)
{
	if (settings->source || is_shipped(caller->name))
		return cli_open_function(settings->source ? settings->source : caller->name,
					 &settings->function, &caller->function);
	if (settings->function.assignments.count)
		return cli_fail("'%s' is not a shipped function; if %s's library has it, give its "
				"file with --source to set its parameters",
				caller->name, caller->host);
	return CLI_SUCCESS;
}

static int open_buffers(struct caller *caller)
{
	const uint64_t length = caller->input.length;
	struct transfer *result = &caller->result;

	/* Twice the room, because a ring is left alone until it is half full. */
	for (result->size = SPINET_MIN_RING;
	     result->size < LARGEST_RESULT && result->size / (2 * GROWTH) <= length;)
		result->size *= 2;
	if (transfer_open_with_spare(&caller->request, NULL,
				     length < LARGEST_INPUT ? length : LARGEST_INPUT,
				     result->size) != CLI_SUCCESS)
		return CLI_FAILURE;
	result->endpoint = caller->request.endpoint;
	result->buffer = spinet_alloc(result->endpoint, result->size);
	return result->buffer ? CLI_SUCCESS : cli_fail("%s", spinet_error());
}

static int prepare(struct caller *caller, const struct settings *settings, const char *path)
{
	int status;

	if (strpbrk(caller->host, ",/"))
		return cli_wrong_call("'%s' is not one host", caller->host);
	status = targets_parse(&caller->target, caller->host, "call");
	if (status == CLI_SUCCESS)
		status = read_function(caller, settings);
	if (status != CLI_SUCCESS)
		return status;
	deadline_start(&settings->timeout);
	if (input_open(&caller->input, path) != CLI_SUCCESS ||
	    output_open(&caller->output, settings->output) != CLI_SUCCESS ||
	    open_buffers(caller) != CLI_SUCCESS)
		return CLI_FAILURE;
	return targets_connect(&caller->target, caller->request.endpoint);
}

static bool is_stream(const struct caller *caller)
{
	return caller->input.length > caller->request.size;
}

static int begin(struct caller *caller, const struct settings *settings)
{
	struct transfer *request = &caller->request;
	struct transfer *result = &caller->result;
	const bool sets = settings->function.assignments.count > 0;
	SPINET_OPTIONS(spinet_receive_options, stream, .stream = true, .ignore = SPINET_ANY_TAG,
		       .from = caller->target.peers[0]);
	SPINET_OPTIONS(spinet_receive_options, surplus, .discard = true, .ignore = SPINET_ANY_TAG,
		       .from = caller->target.peers[0]);
	SPINET_OPTIONS(spinet_send_options, how, .ring = is_stream(caller) ? request->size : 0);
	SPINET_OPTIONS(spinet_active_options, active, .function = caller->name,
		       .parameters = sets ? caller->function : NULL, .reply = true);

	if ((!is_stream(caller) &&
	     input_read(&caller->input, request->buffer, request->size) != CLI_SUCCESS) ||
	    transfer_begin(result, spinet_receive(result->endpoint, result->buffer, result->size,
						  &stream)) != CLI_SUCCESS)
		return CLI_FAILURE;
	/* The call would wait for ever for a second answer to be received. */
	caller->surplus = spinet_receive(result->endpoint, NULL, 0, &surplus);
	if (caller->surplus < 0)
		return cli_fail("%s", spinet_error());
	if (transfer_begin(request, spinet_send_active(request->endpoint, caller->target.peers[0],
						       request->buffer, caller->input.length,
						       &active, &how)) != CLI_SUCCESS)
		return CLI_FAILURE;
	return is_stream(caller) ? transfer_fill(request, &caller->input, 0) : CLI_SUCCESS;
}

static int take_event(struct caller *caller, const struct spinet_event *event)
{
	if (event->operation == caller->surplus)
		return event->status != SPINET_OK ?
			       CLI_SUCCESS :
			       cli_fail(
				       "%s on %s answers with more than one message, so it has no single result",
				       caller->name, caller->host);
	if (event->kind == SPINET_EVENT_RECEIVED) {
		caller->received = *event;
		caller->result.operation = 0;
	}
	if (event->kind != SPINET_EVENT_PROGRESS)
		return CLI_SUCCESS;
	if (event->operation == caller->request.operation) {
		progress_update(&caller->request.progress, event->value, caller->input.length);
		return transfer_fill(&caller->request, &caller->input, event->value);
	}
	/* What can be held back is, so that a call that fails has mostly written nothing. */
	if (event->operation != caller->result.operation ||
	    (!caller->result.position && event->value < caller->result.size / 2))
		return CLI_SUCCESS;
	return transfer_drain(&caller->result, &caller->output, event->value);
}

static int follow(struct caller *caller, struct spinet_event *last)
{
	while (caller->request.operation)
		if (transfer_wait(&caller->request, last) != CLI_SUCCESS ||
		    take_event(caller, last) != CLI_SUCCESS)
			return CLI_FAILURE;
	while (last->status == SPINET_OK && caller->result.operation) {
		struct spinet_event event;
		const int count =
			spinet_wait(caller->result.endpoint, &event, 1, RESULT_PATIENCE_NS);

		if (count == 0)
			return cli_fail("%s on %s took the file, but gave no result", caller->name,
					caller->host);
		if (count < 0 && count != -EINTR)
			return cli_fail("%s", spinet_error());
		if (count > 0 && take_event(caller, &event) != CLI_SUCCESS)
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

/* A status cannot say which parameter or length would do, but the function's description can. */
static void explain(const struct caller *caller, uint32_t status)
{
	AUTO_FREE char *text = NULL;

	if (!caller->function || spinet_function_describe(caller->function, &text) < 0)
		return;

	AUTO_JSON json_t *description = json_loads(text, 0, NULL);
	const uint64_t unit = (uint64_t)json_integer_value(json_object_get(description, "unit"));
	const char *name;
	json_t *parameter;

	if (status == SPINET_BAD_LENGTH && unit && caller->input.length % unit)
		fprintf(stderr,
			"  %s has %" PRIu64 " bytes, which are not whole blocks of %" PRIu64 "\n",
			caller->input.name, caller->input.length, unit);
	json_object_foreach(json_object_get(description, "parameters"), name, parameter) {
		const json_t *value = json_object_get(parameter, "value");

		if (status != SPINET_BAD_PARAMETER)
			break;
		fprintf(stderr, "  parameter %s (%s): ", name, json_text_of(parameter, "type"));
		if (json_is_string(value) && !json_string_length(value))
			fputs("not set", stderr);
		else
			json_dumpf(value, stderr, JSON_ENCODE_ANY);
		fputc('\n', stderr);
	}
}

static int finish(struct caller *caller, const struct spinet_event *last)
{
	const struct spinet_event *received = &caller->received;
	uint32_t status = last->status == SPINET_MISSED ? (uint32_t)last->value : last->status;

	if (status == SPINET_OK)
		status = received->status;
	if (status != SPINET_OK) {
		cli_note("%s on %s: %s", caller->name, caller->host,
			 transfer_reason(&caller->request, status));
		explain(caller, status);
		return CLI_FAILURE;
	}
	if (received->value > 0)
		return cli_fail("%s on %s dropped %" PRIu64 " bytes", caller->name, caller->host,
				received->value);
	progress_finish("passed", caller->input.length,
			caller->request.ended - caller->request.began);
	if (transfer_drain(&caller->result, &caller->output, received->length) != CLI_SUCCESS)
		return CLI_FAILURE;
	return output_publish(&caller->output);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	AUTO(caller)
	struct caller caller = { operands->items[0], operands->items[1], .input.fd = -1,
				 .output.fd = -1 };
	struct spinet_event last = {};
	int status = prepare(&caller, parsed, operands->items[2]);

	if (status == CLI_SUCCESS)
		status = begin(&caller, parsed);
	if (status == CLI_SUCCESS)
		status = follow(&caller, &last);
	if (status == CLI_SUCCESS)
		status = finish(&caller, &last);
	if (status != CLI_SUCCESS && caller.result.position && !caller.output.target)
		cli_note("the %" PRIu64 " bytes that were written are not the whole result",
			 caller.result.position);
	return status;
}

const struct cli_command call_command = {
	.name = "call",
	.operands = "HOST FUNCTION FILE",
	.summary = "Pass a file through a function of another node, and print the result",
	.details =
		"FUNCTION is a name in HOST's library, and HOST must have granted calls to this\n"
		"host; the nodes of a lab have. FILE may be a pipe, or - for standard input.\n"
		"The result is raw bytes. Ciphers take key=HEX and mode=encrypt|decrypt:\n\n"
		"  spinet call n1 sha256 FILE | xxd -p -c 32\n"
		"  spinet call n1 des FILE --set key=0123456789abcdef -o FILE.des",
	.min_operands = 3,
	.max_operands = 3,
	.options = options,
	CLI_SETTINGS(struct settings, .output = "-"),
	.run = run,
};
