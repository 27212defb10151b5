/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "node/remote.h"

#include <string.h>

#include "endpoint/endpoint.h"
#include "node/request.h"

DEFINE_CLEANUP(struct spinet_endpoint *, spinet_endpoint_close)

static int ask_here(json_t *request, json_t **result)
{
	AUTO_LETTER struct letter letter = { .body = json_incref(request) };
	AUTO_LETTER struct letter reply = { 0 };
	AUTO_CLOSE int conduit = conduit_connect();
	const int error = conduit < 0 ?
				  conduit :
				  conduit_call(conduit, &letter, MANAGEMENT_TIMEOUT_MS, &reply);

	if (!error)
		*result = take_pointer(&reply.body);
	return error;
}

static int fail_by_status(uint32_t status)
{
	return spinet_fail(status == SPINET_NOT_GRANTED ? EACCES :
			   status == SPINET_PEER_SILENT ? ETIMEDOUT :
			   status == SPINET_NO_ROUTE	? ENETUNREACH :
							  ECONNRESET,
			   "%s", spinet_status_text(status));
}

/* Gives the length of the reply. */
static int await_reply(struct spinet_endpoint *endpoint)
{
	const uint64_t deadline = deadline_after((int64_t)(MANAGEMENT_TIMEOUT_MS * MILLISECOND_NS));
	struct spinet_event event;

	for (uint64_t now = now_ns(); now < deadline; now = now_ns()) {
		const int count = spinet_wait(endpoint, &event, 1, (int64_t)(deadline - now));

		if (count < 0)
			return count;
		if (count && event.status)
			return fail_by_status(event.status);
		if (count && event.kind == SPINET_EVENT_RECEIVED)
			return (int)event.length;
	}
	return spinet_fail(ETIMEDOUT, "the node service does not answer");
}

static int take_reply(const char *text, size_t length, json_t **result)
{
	AUTO_JSON json_t *reply = json_loadb(text, length, 0, NULL);
	const int64_t error = json_number_of(reply, "errno");

	if (error > 0 && error <= UINT8_MAX && json_text_of(reply, "error"))
		return spinet_fail((int)error, "%s", json_text_of(reply, "error"));
	if (!json_object_get(reply, "result"))
		return spinet_fail(EPROTO, "the node service's reply makes no sense");
	*result = json_incref(json_object_get(reply, "result"));
	return 0;
}

static int exchange(struct spinet_endpoint *endpoint, spinet_peer peer, const json_t *request,
		    json_t **result)
{
	SPINET_OPTIONS(spinet_receive_options, from_peer, .from = peer);
	char *question = spinet_alloc(endpoint, LONGEST_REMOTE_LETTER);
	char *answer = spinet_alloc(endpoint, LONGEST_REMOTE_LETTER);

	if (!question || !answer)
		return -ENOMEM;

	const size_t length = json_dumpb(request, question, LONGEST_REMOTE_LETTER, JSON_COMPACT);

	if (!length || length > LONGEST_REMOTE_LETTER)
		return spinet_fail(EMSGSIZE, "a request to another node has at most %u bytes",
				   LONGEST_REMOTE_LETTER);

	spinet_operation outcome =
		spinet_receive(endpoint, answer, LONGEST_REMOTE_LETTER, &from_peer);

	if (outcome > 0)
		outcome = spinet_send(endpoint, peer, question, length, NULL);
	if (outcome > 0)
		outcome = await_reply(endpoint);
	return outcome < 0 ? (int)outcome : take_reply(answer, (size_t)outcome, result);
}

static int ask_there(struct spin_address address, const json_t *request, json_t **result)
{
	SPINET_OPTIONS(spinet_endpoint_options, how, .heap_size = 2ULL * LONGEST_REMOTE_LETTER);
	AUTO(spinet_endpoint_close) struct spinet_endpoint *endpoint = NULL;
	spinet_peer peer = SPINET_ANY_PEER;
	uint32_t status = SPINET_OK;
	int error = endpoint_open_as("admin", &how, &endpoint);

	if (error)
		return error;
	memcpy(address.endpoint, STEWARD_ENDPOINT, sizeof(STEWARD_ENDPOINT));

	const struct address_text steward = address_format(&address, 0);

	error = spinet_connect_all(endpoint, &(const char *){ steward.text }, 1, &peer, &status);
	if (error)
		return error < 0 ? error : fail_by_status(status);
	return exchange(endpoint, peer, request, result);
}

static bool is_this_node(const struct spin_address *address)
{
	AUTO_JSON json_t *request = json_pack("{ss}", "op", "status");
	AUTO_JSON json_t *status = NULL;

	return host_is_own(address->host) &&
	       (!address->port || (ask_here(request, &status) == 0 &&
				   json_number_of(status, "port") == address->port));
}

int node_request_at(const char *host, json_t *request, json_t **result)
{
	AUTO_JSON json_t *own = request;
	struct spin_address address;
	int error = host ? address_parse(host, "", &address) : 0;

	if (!error && !own)
		error = spinet_fail(ENOMEM, "out of memory");
	if (!error && host && address.endpoint[0])
		error = spinet_fail(EINVAL, "%s: name a node by HOST[:PORT], with no endpoint",
				    host);
	if (error)
		return error;
	if (!host || is_this_node(&address))
		return ask_here(own, result);
	error = ask_there(address, own, result);
	return error ? spinet_fail(error, "%s: %s", host, spinet_error()) : 0;
}
