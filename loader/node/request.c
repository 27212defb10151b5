/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "node/request.h"

#include <string.h>

#include "base/bytes.h"
#include "base/error.h"
#include "function/load.h"
#include "function/shared_object.h"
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
	if (json_is_true(json_object_get(answer.body, "runs_shared_objects")) ||
	    (json_is_true(json_object_get(answer.body, "overflows")) &&
	     strcmp(json_text_of(request->body, "op"), "add-function") == 0))
		code = function_build_shared_object(function);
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
