/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Binding a function of the node's library to an endpoint. */
#include "base/conduit.h"
#include "base/options.h"
#include "endpoint/endpoint.h"

/* The verifier may have other functions to see to first. */
#define BIND_TIMEOUT_MS (4 * SERVICE_TIMEOUT_MS)

static int ask(struct spinet_endpoint *endpoint, json_t *body)
{
	AUTO_LETTER struct letter request = { .body = body };
	AUTO_LETTER struct letter reply = { 0 };

	return conduit_call(endpoint->conduit, &request, BIND_TIMEOUT_MS, &reply);
}

int spinet_bind(struct spinet_endpoint *endpoint, const char *function,
		const struct spinet_bind_options *options)
{
	struct spinet_bind_options how;
	const int error = options_copy(&how, options);

	if (error)
		return error;

	json_t *assignments = json_array();

	for (size_t i = 0; how.parameters && how.parameters[i]; i++)
		json_array_append_new(assignments, json_any_text(how.parameters[i]));
	return ask(endpoint, json_pack("{ss so so}", "op", "bind", "function",
				       json_any_text(function), "set", assignments));
}

int spinet_unbind(struct spinet_endpoint *endpoint)
{
	return ask(endpoint, json_pack("{ss}", "op", "unbind"));
}
