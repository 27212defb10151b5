/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steward takes requests from other nodes. It is a thread that is an application like any
 * other, so requests travel as messages, and the service proper hears of them through a conduit. It
 * starts when a host that has been granted something first calls.
 */
#include <sodium.h>
#include <string.h>

#include "endpoint/endpoint.h"
#include "node/remote.h"
#include "node/request.h"
#include "service/service.h"

/* For one request, and the replies that are on their way. */
#define STEWARD_HEAP (3ULL * LONGEST_REMOTE_LETTER)

static json_t *answer_for(const struct spinet_endpoint *endpoint, const char *text,
			  const struct spinet_event *received)
{
	AUTO_LETTER struct letter request = {
		.body = json_pack("{ss sI so?}", "op", "remote", "peer", (json_int_t)received->peer,
				  "request", json_loadb(text, received->length, 0, NULL)),
	};
	AUTO_LETTER struct letter reply = { 0 };
	const int error = conduit_call(endpoint->conduit, &request, MANAGEMENT_TIMEOUT_MS, &reply);

	return error ? json_pack("{si so}", "errno", -error, "error",
				 json_any_text(spinet_error())) :
		       json_pack("{sO?}", "result", reply.body);
}

/* If this fails, the caller's time runs out. */
static void answer(struct spinet_endpoint *endpoint, const char *text,
		   const struct spinet_event *received)
{
	AUTO_JSON json_t *reply = answer_for(endpoint, text, received);
	const size_t length = json_dumpb(reply, NULL, 0, JSON_COMPACT);
	char *bytes = length ? spinet_alloc(endpoint, length) : NULL;
	SPINET_OPTIONS(spinet_send_options, how, .tag = received->tag, .context = bytes);

	if (!bytes)
		return;
	json_dumpb(reply, bytes, length, JSON_COMPACT);
	if (spinet_send(endpoint, received->peer, bytes, length, &how) < 0)
		spinet_free(endpoint, bytes);
}

static void serve(struct spinet_endpoint *endpoint, char *text)
{
	SPINET_OPTIONS(spinet_receive_options, any, .ignore = SPINET_ANY_TAG);
	struct spinet_event event;

	while (spinet_receive(endpoint, text, LONGEST_REMOTE_LETTER, &any) > 0) {
		do {
			const int count = spinet_wait(endpoint, &event, 1, SPINET_FOREVER);

			if (count < 0 && count != -EINTR)
				return;
			event.kind = count > 0 ? event.kind : 0;
			if (event.kind == SPINET_EVENT_DELIVERED)
				spinet_free(endpoint, event.context);
		} while (event.kind != SPINET_EVENT_RECEIVED);
		if (event.status == SPINET_OK) {
			answer(endpoint, text, &event);
			sodium_memzero(text, event.length);
		}
	}
}

static void *run_steward(void *argument)
{
	struct service *service = argument;
	SPINET_OPTIONS(spinet_endpoint_options, how, .heap_size = STEWARD_HEAP);
	struct spinet_endpoint *endpoint = NULL;
	char *text = endpoint_open_as("steward", &how, &endpoint) == 0 ?
			     spinet_alloc(endpoint, LONGEST_REMOTE_LETTER) :
			     NULL;

	if (text)
		serve(endpoint, text);
	spinet_endpoint_close(endpoint);
	publish(service->has_steward, false);
	return NULL;
}

uint8_t steward_grants_of(const struct service *service, const struct spin_address *peer)
{
	return strncmp(peer->endpoint, ADMIN_ENDPOINT_PREFIX, strlen(ADMIN_ENDPOINT_PREFIX)) == 0 ?
		       grants_of(service, peer) :
		       0;
}

uint8_t steward_admit(struct service *service, const char *name, const struct spin_address *peer)
{
	pthread_t thread;

	if (strcmp(name, STEWARD_ENDPOINT) != 0)
		return SPINET_OK;
	if (!peer || !steward_grants_of(service, peer))
		return SPINET_NOT_GRANTED;
	if (observe(service->has_steward))
		return SPINET_OK;
	service->has_steward = true;
	if (pthread_create(&thread, NULL, run_steward, service)) {
		service->has_steward = false;
		return SPINET_NO_RESOURCES;
	}
	pthread_detach(thread);
	return SPINET_OK;
}
