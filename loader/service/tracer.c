/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tracers. Each lasts as long as its client's conduit, so one that is killed leaves nothing on. */
#include <internal/tracing.h>
#include <spinet/trace.h>

#include "service/service.h"

static void set_kinds(struct service *service, uint32_t tracer, uint8_t kinds)
{
	struct node_state *state = service->state;
	uint32_t all = 0;

	publish(state->tracers[tracer], kinds);
	for (uint32_t i = 0; i < NODE_TRACERS; i++)
		all |= state->tracers[i];
	publish(state->tracing, all);
}

/* The ring goes with a grace period, so the next tracer gets nothing that was meant for this. */
static void silence(struct service *service, uint32_t tracer)
{
	set_kinds(service, tracer, 0);
	service->engine->remove_ring(service, tracer);
}

static void release(struct service *service, uint32_t tracer)
{
	silence(service, tracer);
	publish(service->tracers[tracer], 0);
}

/* With client 0, a free one. NODE_TRACERS if there is none. */
static uint32_t tracer_of(const struct service *service, uint32_t client)
{
	uint32_t tracer = 0;

	while (tracer < NODE_TRACERS && service->tracers[tracer] != client)
		tracer++;
	return tracer;
}

static uint32_t number_of(const struct service *service, const struct client *client)
{
	return (uint32_t)(client - service->clients);
}

void tracer_end(struct service *service, const struct client *client)
{
	const uint32_t tracer = tracer_of(service, number_of(service, client));

	if (tracer < NODE_TRACERS && service->is_running)
		release(service, tracer);
}

void tracers_resume(struct service *service)
{
	for (uint32_t tracer = 0; tracer < NODE_TRACERS; tracer++) {
		const uint32_t client = service->tracers[tracer];

		if (client && service->clients[client].tenure != IN_USE)
			release(service, tracer);
	}
}

uint32_t tracer_count(const struct service *service)
{
	uint32_t count = 0;

	for (uint32_t tracer = 0; tracer < NODE_TRACERS; tracer++)
		count += observe(service->state->tracers[tracer]) != 0;
	return count;
}

static int check_wishes(const struct client *client, int64_t kinds, int64_t size)
{
	if (kinds <= 0 || (kinds & ~(int64_t)(TRACE_RECORDS | TRACE_TIMES)))
		return spinet_fail(EINVAL, "a tracer must ask for lines, runs, packets or times");
	/* With a connection's key, anybody can forge its packets. */
	if ((kinds & TRACE_PACKETS) && client->privilege < OWNER)
		return spinet_fail(
			EPERM,
			"capturing packets needs root, as they hold the connections' keys; run it with sudo");
	if (size < (int64_t)SPINET_TRACE_MIN_BUFFER || size > (int64_t)SPINET_TRACE_MAX_BUFFER ||
	    (size & (size - 1)))
		return spinet_fail(EINVAL, "a tracer's buffer is a power of two from 64K to 256M");
	return 0;
}

int handle_start_tracer(struct service *service, struct client *client,
			const struct letter *request, struct letter *reply)
{
	const int64_t kinds = json_number_of(request->body, "kinds");
	const int64_t size = json_number_of(request->body, "buffer");
	const int error = check_wishes(client, kinds, size);

	if (error)
		return error;

	/* A service that was killed may have begun this request, or even handed the ring over. */
	const uint32_t begun = tracer_of(service, number_of(service, client));

	if (begun < NODE_TRACERS && observe(service->state->tracers[begun]))
		return spinet_fail(EALREADY, "a conduit has one tracer");
	tracer_end(service, client);

	const uint32_t tracer = tracer_of(service, 0);

	if (tracer == NODE_TRACERS)
		return spinet_fail(
			EBUSY,
			"the node has its limit of %d tracers; end a `spinet trace` or `top`",
			NODE_TRACERS);
	publish(service->tracers[tracer], number_of(service, client));
	if (kinds & TRACE_RECORDS) {
		const int ring = service->engine->add_ring(service, tracer, (uint64_t)size);

		if (ring < 0) {
			publish(service->tracers[tracer], 0);
			return ring;
		}
		reply->fds[reply->fd_count++] = ring;
	}
	publish(service->state->trace_losses[tracer], 0);
	set_kinds(service, tracer, (uint8_t)kinds);

	const uint64_t last_line = observe(service->state->trace_count);

	reply->body = json_pack(
		"{si sI so}", "port", service->settings.port, "last_line", (json_int_t)last_line,
		"lines", kinds & TRACE_LINES ? trace_lines(service, last_line) : json_array());
	return 0;
}

/* The tracer keeps its mapping of the ring, and can read on to the end. */
int handle_stop_tracer(struct service *service, struct client *client, const struct letter *request,
		       struct letter *reply)
{
	const uint32_t tracer = tracer_of(service, number_of(service, client));

	(void)request;
	if (tracer == NODE_TRACERS)
		return 0;
	silence(service, tracer);
	reply->body = json_pack("{sI}", "lost",
				(json_int_t)observe(service->state->trace_losses[tracer]));
	client_promise(service, client, reply->body);
	publish(service->tracers[tracer], 0);
	return 0;
}
