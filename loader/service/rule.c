/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which attachment takes a connection or a datagram. */
#include <inttypes.h>
#include <string.h>

#include "service/service.h"

static int read_name(const struct service *service, const json_t *request, struct rule *rule)
{
	const char *name = json_text_of(request, "name");

	*rule = (struct rule){ .name_id = name_id(name) };
	if (json_object_get(request, "from") || json_object_get(request, "forward"))
		return spinet_fail(EINVAL, "an attachment for receives has no sender and no entry");
	if (library_find(service, name, 0))
		return spinet_fail(EEXIST,
				   "%s names a function of the library; choose another name", name);
	return library_check_name(service, name, 0);
}

int rule_read(const struct service *service, const json_t *request, struct rule *rule)
{
	const char *endpoint = json_text_of(request, "endpoint");
	const json_t *from = json_object_get(request, "from");
	const int64_t port = json_number_of(request, "udp");
	const int is_offloaded = offload_is_asked(service, request);

	if (is_offloaded < 0)
		return is_offloaded;
	if (json_is_true(json_object_get(request, "receives")))
		return read_name(service, request, rule);
	if (port < 0 || port > UINT16_MAX)
		return spinet_fail(EINVAL, "a port is from 1 to 65535, not %" PRId64, port);
	*rule = (struct rule){ .udp_port = (uint16_t)port,
			       .has_from = from != NULL,
			       .is_offloaded = is_offloaded != 0 };
	if (!rule->udp_port && name_check("an endpoint", endpoint))
		return -EINVAL;
	if (!rule->udp_port)
		memcpy(rule->endpoint, endpoint, strlen(endpoint));
	if (rule->udp_port == service->settings.port && !is_offloaded)
		return spinet_fail(EINVAL, "UDP port %u is the node's own; a flow needs another",
				   service->settings.port);

	const int error = from ? address_from_json(from, &rule->from) : 0;

	if (!error && rule->udp_port && rule->from.endpoint[0])
		return spinet_fail(EINVAL, "a flow comes from HOST[:PORT], not from an endpoint");
	return error;
}

/* 0 if the rule does not take the connection; otherwise the more it says, the higher. */
static uint32_t specificity(const struct rule *rule, const char *endpoint,
			    const struct spin_address *peer)
{
	const struct spin_address *from = &rule->from;

	if (strcmp(rule->endpoint, endpoint) != 0)
		return 0;
	if (!rule->has_from)
		return 1;
	if (memcmp(from->host, peer->host, sizeof(peer->host)) != 0 ||
	    (from->port && from->port != peer->port) ||
	    (from->endpoint[0] && memcmp(from->endpoint, peer->endpoint, NAME_SIZE) != 0))
		return 0;
	return 2 + (from->port != 0) + (from->endpoint[0] ? 2U : 0U);
}

uint16_t rule_slot_for(const struct service *service, const struct connection *connection)
{
	uint32_t best = 0;
	uint32_t slot = 0;

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *attachment = &service->attachments[i];
		const uint32_t score = specificity(&attachment->rule,
						   service->endpoints[connection->endpoint].name,
						   &connection->peer);

		if (score > best) {
			best = score;
			slot = attachment->slot;
		}
	}
	return (uint16_t)slot;
}

static struct flow_key flow_key_of(const struct rule *rule)
{
	struct flow_key key = { .source_port = htons(rule->from.port),
				.port = htons(rule->udp_port) };

	memcpy(key.host, rule->from.host, sizeof(key.host));
	return key;
}

/* Makes the runtime's view of a rule's port what the attachments say now. */
static void apply_flow_rules(struct service *service, const struct rule *changed)
{
	const struct flow_key changed_key = flow_key_of(changed);
	bool is_gone = changed->has_from;
	uint32_t value = 0;

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *attachment = &service->attachments[i];
		const struct flow_key key = flow_key_of(&attachment->rule);

		if (attachment->rule.udp_port != changed->udp_port || attachment->offloaded)
			continue;
		value |= attachment->rule.has_from ? FLOW_HAS_SOURCES : attachment->slot;
		if (attachment->rule.has_from && memcmp(&key, &changed_key, sizeof(key)) == 0) {
			service->engine->put(service, MAP_FLOW_SOURCES, &key, &attachment->slot,
					     BPF_ANY);
			is_gone = false;
		}
	}
	if (is_gone)
		service->engine->remove(service, MAP_FLOW_SOURCES, &changed_key);
	publish(service->state->flows[changed_key.port], (uint16_t)value);
	if (!value)
		service->engine->take_port(service, changed->udp_port, false);
}

void rule_apply(struct service *service, const struct rule *changed)
{
	if (changed->udp_port && !changed->is_offloaded)
		apply_flow_rules(service, changed);
	for (uint32_t i = 1; i < NODE_CONNECTIONS && changed->endpoint[0]; i++) {
		struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection_is_live(connection) &&
		    strcmp(service->endpoints[connection->endpoint].name, changed->endpoint) == 0)
			publish(connection->slot, rule_slot_for(service, connection));
	}
}
