/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of <spinet/node.h> that only ask the node service. */
#include <string.h>

#include <spinet/node.h>

#include "base/address.h"
#include "base/error.h"
#include "base/options.h"
#include "endpoint/endpoint.h"
#include "function/load.h"
#include "function/native.h"
#include "node/request.h"
#include "offload/build.h"

int node_request_on(int conduit, struct letter *request, char **report)
{
	AUTO_LETTER struct letter reply = { 0 };
	const int error = conduit_call(conduit, request, MANAGEMENT_TIMEOUT_MS, &reply);

	if (error || !report)
		return error;
	*report = json_dumps(reply.body, JSON_COMPACT | JSON_ENCODE_ANY);
	return *report ? 0 : spinet_fail(ENOMEM, "out of memory");
}

int node_request(json_t *request, char **report)
{
	AUTO_LETTER struct letter letter = { .body = request };
	AUTO_CLOSE int conduit = conduit_connect();

	return conduit < 0 ? conduit : node_request_on(conduit, &letter, report);
}

int spinet_node_status(char **report)
{
	return node_request(json_pack("{ss}", "op", "status"), report);
}

int spinet_node_trace(char **report)
{
	return node_request(json_pack("{ss}", "op", "trace"), report);
}

static int describe_rule(const struct spinet_attach_options *options, json_t *request)
{
	struct spin_address from;

	if ((options->endpoint != NULL) + (options->udp_port != 0) + options->receives != 1)
		return spinet_fail(
			EINVAL, "an attachment is for one of an endpoint, a UDP port and receives");
	if (options->receives)
		json_object_set_new(request, "receives", json_true());
	else if (options->endpoint)
		json_object_set_new(request, "endpoint", json_any_text(options->endpoint));
	else
		json_object_set_new(request, "udp", json_integer(options->udp_port));
	if (options->forward)
		json_object_set_new(request, "forward", json_integer(options->entry));
	if (options->engine)
		json_object_set_new(request, "engine", json_any_text(options->engine));
	if (options->budget_ns)
		json_object_set_new(request, "budget_ns",
				    json_integer((json_int_t)options->budget_ns));
	if (options->application)
		json_object_set_new(request, "application", json_true());
	if (!options->from)
		return 0;

	const int error = address_parse(options->from, "", &from);

	if (!error)
		json_object_set_new(request, "from", address_to_json(&from));
	return error;
}

/* Gives a file of its instructions. */
static int build_for_nic(const struct spinet_function *function)
{
	AUTO_OFFLOAD_BUILD struct offload_build build = { 0 };
	const int error = offload_build(function, &build);
	const int file = error ? error :
				 file_of_bytes(build.code.instructions,
					       build.code.count * sizeof(struct bpf_insn));

	return file < 0 && !error ?
		       spinet_fail(file, "cannot pass the function on: %s", strerror(-file)) :
		       file;
}

/* On a node that offloads, a flow's function goes to the NICs unless another engine is named. */
static bool goes_to_nic(json_t *request)
{
	const bool is_flow = json_object_get(request, "udp") != NULL;
	const bool is_free = is_flow && !json_object_get(request, "application");

	if (!json_object_get(request, "engine"))
		json_object_set_new(request, "engine", json_string(is_free ? "offload" : "native"));
	return is_flow && strcmp(json_text_of(request, "engine"), "offload") == 0;
}

/* The caller compiles it, with the caller's rights: source can make a compiler read any file. */
static int add_code(int conduit, const struct spinet_function *function, struct letter *request)
{
	AUTO_LETTER struct letter question = { .body = json_pack("{ss}", "op", "engine") };
	AUTO_LETTER struct letter answer = { 0 };
	const int error = conduit_call(conduit, &question, MANAGEMENT_TIMEOUT_MS, &answer);
	int code;

	if (error)
		return error;
	if (json_is_true(json_object_get(answer.body, "runs_native")) ||
	    (json_is_true(json_object_get(answer.body, "overflows")) &&
	     strcmp(json_text_of(request->body, "op"), "add-function") == 0))
		code = function_build_native(function);
	else if (json_is_true(json_object_get(answer.body, "offloads")) &&
		 goes_to_nic(request->body))
		code = build_for_nic(function);
	else
		return 0;
	request->fds[request->fd_count++] = code;
	return code < 0 ? code : 0;
}

int node_request_with_code(int conduit, const char *op, const char *name,
			   const struct spinet_function *function, json_t *details, int code)
{
	size_t size = 0;
	const void *object = function_object(function, &size);
	AUTO_LETTER struct letter request = {
		.body = json_pack("{ss so so so}", "op", op, "name", json_any_text(name),
				  "function", json_any_text(function_name(function)), "set",
				  json_deep_copy(function_assignments(function))),
		.fds = { file_of_bytes(object, size), code },
		.fd_count = code < 0 ? 1 : 2,
	};

	if (request.fds[0] < 0)
		return spinet_fail(request.fds[0], "cannot pass the function on: %s",
				   strerror(-request.fds[0]));
	json_object_update(request.body, details);

	AUTO_CLOSE int own = conduit < 0 ? conduit_connect() : -1;

	conduit = conduit < 0 ? own : conduit;

	const int error = conduit < 0 ? conduit :
			  code < 0    ? add_code(conduit, function, &request) :
					0;

	return error ? error : node_request_on(conduit, &request, NULL);
}

int node_request_with(int conduit, const char *op, const char *name,
		      const struct spinet_function *function, json_t *details)
{
	return node_request_with_code(conduit, op, name, function, details, -1);
}

int spinet_attach(const char *name, const struct spinet_function *function,
		  const struct spinet_attach_options *options)
{
	AUTO_JSON json_t *rule = json_object();
	struct spinet_attach_options how;
	int error = options_copy(&how, options);

	if (!error)
		error = describe_rule(&how, rule);

	/* The service knows an application by its conduit. */
	const int conduit = !error && how.application ? how.application->conduit : -1;

	return error ? error : node_request_with(conduit, "attach", name, function, rule);
}

int spinet_library_add(const char *name, const struct spinet_function *function,
		       const struct spinet_library_options *options)
{
	struct spinet_library_options how;
	const int error = options_copy(&how, options);
	AUTO_JSON json_t *details = json_pack("{sb}", "for_jobs", !error && how.for_jobs);

	return error ? error : node_request_with(-1, "add-function", name, function, details);
}

int spinet_library_remove(const char *name)
{
	return node_request(
		json_pack("{ss so}", "op", "remove-function", "name", json_any_text(name)), NULL);
}

int spinet_library_show(char **report)
{
	return node_request(json_pack("{ss}", "op", "library"), report);
}

int spinet_detach(const char *name)
{
	return node_request(json_pack("{ss so}", "op", "detach", "name", json_any_text(name)),
			    NULL);
}

int spinet_attachment_state(const char *name, char **report)
{
	return node_request(json_pack("{ss so}", "op", "state", "name", json_any_text(name)),
			    report);
}
