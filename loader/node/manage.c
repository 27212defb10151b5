/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of <spinet/node.h> that only ask the node service. */

#include <spinet/node.h>

#include "base/address.h"
#include "base/error.h"
#include "base/options.h"
#include "endpoint/endpoint.h"
#include "node/request.h"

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
