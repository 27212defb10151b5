/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Status and state. The runtime goes on meanwhile, so they are no snapshot. */
#include <string.h>

#include <internal/counters.h>

#include "function/state.h"
#include "service/service.h"

static json_t *peer_text(const struct service *service, const struct spin_address *peer)
{
	return json_any_text(address_format(peer, service->settings.port).text);
}

static json_t *describe_interfaces(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		if (service->interfaces[link].ifindex)
			json_array_append_new(list, interface_describe(service, link));
	}
	return list;
}

static json_t *describe_endpoints(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++) {
		const struct endpoint *endpoint = &service->state->endpoints[i];
		const struct heap_record *heap = &service->heaps[endpoint->heap];

		if (service->endpoints[i].tenure != IN_USE)
			continue;
		json_array_append_new(
			list,
			json_pack("{ss sb si sI si si}", "name", service->endpoints[i].name, "held",
				  heap->hold.bytes != 0, "pid", (int)heap->pid, "heap_bytes",
				  (json_int_t)(heap->size ? heap->size - CHUNK_SIZE : 0),
				  "receives",
				  (int)observe(service->state->heaps[endpoint->heap].posted_count),
				  "pending", (int)observe(endpoint->pending_count)));
	}
	return list;
}

static json_t *with_times(json_t *description, const struct timed *timed)
{
	json_object_set_new(description, "timed_runs", json_any_u64(timed->runs));
	json_object_set_new(description, "timed_ns", json_any_u64(timed->ns));
	return description;
}

static json_t *describe_attachments(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct meter *meter = &service->state->meters[i];

		if (!service->attachments[i].name[0])
			continue;

		json_t *attachment = attachment_describe(&service->attachments[i]);

		json_object_set_new(attachment, "over_budget", json_any_u64(meter->over_budget));
		json_array_append_new(list, with_times(attachment, &meter->timed));
	}
	return list;
}

static json_t *describe_connection(const struct service *service,
				   const struct connection *connection)
{
	const bool is_open = observe(connection->state) == CONNECTION_OPEN;
	const uint32_t attachment = service->state->slots[connection->slot].attachment;
	const char *interface = connection->link ? service->interfaces[connection->link].name :
				is_open		 ? "local" :
						   "";

	return json_pack("{ss so ss so ss? sI sI sI sI sI sI sI sI si sI sI}", "endpoint",
			 service->endpoints[connection->endpoint].name, "peer",
			 peer_text(service, &connection->peer), "state",
			 is_open ? "open" : "connecting", "interface", json_any_text(interface),
			 "attachment", attachment ? service->attachments[attachment].name : NULL,
			 "messages_sent", (json_int_t)connection->messages_sent,
			 "messages_received", (json_int_t)connection->messages_received,
			 "segments_sent", (json_int_t)connection->segments_sent,
			 "segments_received", (json_int_t)connection->segments_received,
			 "bytes_sent", (json_int_t)connection->bytes_sent, "bytes_received",
			 (json_int_t)connection->bytes_received, "drops",
			 (json_int_t)connection->drops, "repeats", (json_int_t)connection->repeats,
			 "segment_bytes", is_open ? connection->largest_segment : 0,
			 "round_trip_us", (json_int_t)connection->rtt_us, "window",
			 (json_int_t)connection->window);
}

static json_t *describe_connections(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		const struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection_is_live(connection))
			json_array_append_new(list,
					      with_times(describe_connection(service, connection),
							 &connection->timed_handlers));
	}
	return list;
}

static int in_use(const struct pool *pool)
{
	const int count = (int)observe(pool->highest) - (int)observe(pool->free_count);

	return count > 0 ? count : 0;
}

void counters_add(struct counters *total, const struct counters *part)
{
#define ADD_COUNTER(name) total->name += part->name;
#define ADD_DROP(name)	  ADD_COUNTER(drops.name)
	EACH_COUNTER(ADD_COUNTER)
	EACH_DROP(ADD_DROP)
}

int handle_status(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const struct pool *pools = service->state->pools;
	struct counters total = service->counters;
	const int error = service->engine->add_counters(service, &total);
	AUTO_JSON json_t *counters = json_object();
	AUTO_JSON json_t *drops = json_object();

	(void)client, (void)request;
#define SHOW_COUNTER(name) json_object_set_new(counters, #name, json_any_u64(total.name));
#define SHOW_DROP(name)	   json_object_set_new(drops, #name, json_any_u64(total.drops.name));
	EACH_COUNTER(SHOW_COUNTER)
	EACH_DROP(SHOW_DROP)
	reply->body = json_pack(
		"{si s{si si sI} so so so so so s{si si si si} sO sO}", "port",
		service->settings.port, "service", "pid", (int)getpid(), "standby_pid",
		(int)service->standby_pid, "restarts", (json_int_t)service->restarts, "trust",
		settings_describe(&service->settings), "interfaces", describe_interfaces(service),
		"endpoints", describe_endpoints(service), "attachments",
		describe_attachments(service), "connections", describe_connections(service),
		"in_flight", "sends", in_use(&pools[POOL_SENDS]), "messages",
		in_use(&pools[POOL_MESSAGES]), "receives", in_use(&pools[POOL_RECEIVES]), "buffers",
		in_use(&pools[POOL_BUFFERS]), "counters", counters, "drops", drops);
	json_object_set_new(reply->body, "tracers", json_integer(tracer_count(service)));
	json_object_set_new(reply->body, "grants", grants_describe(service));
	json_object_set_new(reply->body, "scratchpad", json_integer(service->settings.scratchpad));
	json_object_set_new(reply->body, "slots", json_integer(service->settings.slots));
	return error;
}

struct reading {
	const struct service *service;
	const struct shape *layout;
	json_t *states;
};

static void add_fields(const void *key, const void *value, void *context)
{
	const struct reading *reading = context;

	(void)key;
	json_object_update_new(reading->states, state_fields(reading->layout, value));
}

/* Where two endpoints have connected more than once, the open connection's state is shown. */
static void add_peer_state(const void *peer, const void *value, void *context)
{
	const struct peer_key *key = peer;
	const struct reading *all = context;
	const struct connection *connection = connection_by_handle(all->service, key->connection);
	const struct spin_address *known = peer_by_handle(all->service, key->connection);
	struct spin_address sender = { .port = key->port };

	memcpy(sender.host, key->host, sizeof(sender.host));
	if (key->connection && !known)
		return;

	AUTO_JSON json_t *name = known ? peer_text(all->service, known) : address_to_json(&sender);

	if ((connection && connection_is_live(connection)) ||
	    !json_object_get(all->states, json_string_value(name)))
		json_object_set_new(all->states, json_string_value(name),
				    state_fields(all->layout, value));
}

static int read_scope(struct service *service, const struct attachment *attachment,
		      const struct spinet_function *function, enum state_scope scope,
		      json_t *states)
{
	AUTO(shape_free) struct shape *layout = state_layout(function, scope);
	struct reading reading = { service, layout, states };

	if (!layout)
		return 0;
	if (attachment->offloaded)
		return offload_visit_state(service, attachment->offloaded, add_fields, &reading);
	return service->engine->visit_state(service, attachment->slot, scope,
					    scope == STATE_CONNECTION ? add_peer_state : add_fields,
					    &reading);
}

/* An attachment's, or else that of a function of the library, which a stage stands for. */
static int open_subject(const struct service *service, const json_t *request,
			struct attachment *subject, struct spinet_function **function)
{
	const char *name = json_text_of(request, "name");
	const int number = attachment_requested(service, request);

	if (number > 0) {
		*subject = service->attachments[number];
		return attachment_function(subject, function);
	}

	const uint16_t stage = name ? directory_stage(service, name) : 0;

	if (stage && service->directory[stage - 1].function[0])
		name = service->directory[stage - 1].function;
	subject->slot = name ? library_find(service, name, 0) : 0;
	return subject->slot ? slot_function(service, subject->slot, function) : number;
}

static int read_state(struct service *service, const struct attachment *subject,
		      const struct spinet_function *function, struct letter *reply)
{
	reply->body = json_pack("{s{} s{}}", "state", "connections");
	if (subject->slot && !observe(service->slots[subject->slot].has_program))
		return 0;

	const int error = read_scope(service, subject, function, STATE_ATTACHMENT,
				     json_object_get(reply->body, "state"));

	return error ? error :
		       read_scope(service, subject, function, STATE_CONNECTION,
				  json_object_get(reply->body, "connections"));
}

int handle_state(struct service *service, struct client *client, const struct letter *request,
		 struct letter *reply)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	struct attachment subject = { 0 };
	const int error = open_subject(service, request->body, &subject, &function);

	(void)client;
	return error ? error : read_state(service, &subject, function, reply);
}

int handle_job_state(struct service *service, struct client *client, const struct letter *request,
		     struct letter *reply)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const char *name = json_text_of(request->body, "name");
	const int job = job_requested(service, client, json_text_of(request->body, "job"));

	if (job < 0)
		return job;

	const uint32_t slot = name ? library_find(service, name, (uint32_t)job) : 0;

	if (!slot || service->slots[slot].job != (uint32_t)job)
		return spinet_fail(ENOENT, "job %s has staged in no function %s",
				   service->jobs[job].name, name ? name : "");

	const int error = slot_function(service, slot, &function);

	return error ? error :
		       read_state(service, &(struct attachment){ .slot = slot }, function, reply);
}
