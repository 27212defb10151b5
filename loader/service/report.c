/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Status and state. The runtime goes on meanwhile, so they are no snapshot. */
#include <bpf/bpf.h>
#include <string.h>

#include <internal/counters.h>

#include "service/service.h"

static json_t *peer_text(const struct service *service, const struct spin_address *peer)
{
	return json_any_text(address_format(peer, service->port).text);
}

static json_t *describe_interfaces(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		const struct interface *interface = &service->interfaces[link];

		if (interface->ifindex)
			json_array_append_new(list, json_pack("{so ss si}", "name",
							      json_any_text(interface->name),
							      "engine", engine_name(service), "mtu",
							      (int)interface->mtu));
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
			json_pack("{ss si sI si si}", "name", service->endpoints[i].name, "pid",
				  (int)heap->pid, "heap_bytes",
				  (json_int_t)(heap->size ? heap->size - CHUNK_SIZE : 0),
				  "receives",
				  (int)observe(service->state->heaps[endpoint->heap].posted_count),
				  "pending", (int)observe(endpoint->pending_count)));
	}
	return list;
}

static json_t *describe_attachments(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++)
		json_array_append(list, service->attachments[i].description);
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

	return json_pack("{ss so ss so ss? sI sI sI sI sI}", "endpoint",
			 service->endpoints[connection->endpoint].name, "peer",
			 peer_text(service, &connection->peer), "state",
			 is_open ? "open" : "connecting", "interface", json_any_text(interface),
			 "attachment", attachment ? service->attachments[attachment].name : NULL,
			 "messages_sent", (json_int_t)connection->messages_sent,
			 "messages_received", (json_int_t)connection->messages_received,
			 "segments_sent", (json_int_t)connection->segments_sent,
			 "segments_received", (json_int_t)connection->segments_received, "repeats",
			 (json_int_t)connection->repeats);
}

static json_t *describe_connections(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		const struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection_is_live(connection))
			json_array_append_new(list, describe_connection(service, connection));
	}
	return list;
}

/* Each CPU's counters are the beginning of its run. */
static int sum_counters(const struct service *service, struct counters *total)
{
	const struct bpf_map *runs = bpf_object__find_map_by_name(service->object, "runs");
	const size_t size = (bpf_map__value_size(runs) + 7) / 8 * 8;
	const int cpus = libbpf_num_possible_cpus();
	AUTO_FREE uint8_t *values = cpus > 0 ? calloc((size_t)cpus, size) : NULL;

	if (!values || bpf_map_lookup_elem(bpf_map__fd(runs), &(uint32_t){ 0 }, values))
		return spinet_fail_errno("cannot read the node's counters");
	for (size_t cpu = 0; cpu < (size_t)cpus; cpu++) {
		const struct counters *own = (const void *)(values + cpu * size);

#define ADD_COUNTER(name) total->name += own->name;
#define ADD_DROP(name)	  total->drops.name += own->drops.name;
		EACH_COUNTER(ADD_COUNTER)
		EACH_DROP(ADD_DROP)
	}
	return 0;
}

static int in_use(const struct pool *pool)
{
	const int count = (int)observe(pool->highest) - (int)observe(pool->free_count);

	return count > 0 ? count : 0;
}

int handle_status(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const struct pool *pools = service->state->pools;
	struct counters total = service->counters;
	const int error = sum_counters(service, &total);
	AUTO_JSON json_t *counters = json_object();
	AUTO_JSON json_t *drops = json_object();

	(void)client, (void)request;
#define SHOW_COUNTER(name) json_object_set_new(counters, #name, json_any_u64(total.name));
#define SHOW_DROP(name)	   json_object_set_new(drops, #name, json_any_u64(total.drops.name));
	EACH_COUNTER(SHOW_COUNTER)
	EACH_DROP(SHOW_DROP)
	reply->body = json_pack(
		"{si s{si} so so so so s{si si} sO sO}", "port", service->port, "service", "pid",
		(int)getpid(), "interfaces", describe_interfaces(service), "endpoints",
		describe_endpoints(service), "attachments", describe_attachments(service),
		"connections", describe_connections(service), "in_flight", "sends",
		in_use(&pools[POOL_SENDS]), "messages", in_use(&pools[POOL_MESSAGES]), "counters",
		counters, "drops", drops);
	return error;
}

struct peer_states {
	const struct service *service;
	json_t *states;
};

/* Where two endpoints have connected more than once, the open connection's state is shown. */
static void add_peer_state(const struct peer_key *key, json_t *state, void *context)
{
	const struct peer_states *all = context;
	const struct connection *connection = connection_by_handle(all->service, key->connection);
	const struct spin_address *known = peer_by_handle(all->service, key->connection);
	struct spin_address sender = { .port = key->port };
	AUTO_JSON json_t *owned = state;

	memcpy(sender.host, key->host, sizeof(sender.host));
	if (key->connection && !known)
		return;

	AUTO_JSON json_t *name = known ? peer_text(all->service, known) : address_to_json(&sender);

	if ((connection && connection_is_live(connection)) ||
	    !json_object_get(all->states, json_string_value(name)))
		json_object_set(all->states, json_string_value(name), owned);
}

int handle_state(struct service *service, struct client *client, const struct letter *request,
		 struct letter *reply)
{
	const int number = attachment_requested(service, request->body);

	(void)client;
	if (number < 0)
		return number;

	const struct loaded_function *function =
		service->slots[service->attachments[number].slot].function;
	struct peer_states all = { service, json_object() };

	function_connection_states(function, add_peer_state, &all);
	reply->body = json_pack("{so so}", "state", function_attachment_state(function),
				"connections", all.states);
	return reply->body ? 0 : spinet_fail(EIO, "cannot read the attachment's state");
}
