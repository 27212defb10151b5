/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Functions in slots, and the rules that bind them to traffic. */
#include <bpf/bpf.h>
#include <malloc.h>
#include <string.h>

#include <spinet/node.h>

#include "service/service.h"

DEFINE_CLEANUP(struct spinet_function *, spinet_function_close)

/* Every node has these, for senders and receives to name. The first serves where nothing else does.
 */
static const char *const residents[] = { "rendezvous", "broadcast", "unpack" };

_Static_assert(ARRAY_SIZE(residents) <= NODE_RESIDENTS, "the runtime has no room for them");

/* Returns the slot, which nothing names yet. `view` gets the traits. */
static int fill_slot(struct service *service, const struct spinet_function *function,
		     struct function_load_options options, struct slot view)
{
	struct loaded_function *loaded = NULL;
	const uint32_t slot = next_unused(service->slots, &service->last_slot);

	if (!slot)
		return spinet_fail(
			ENOSPC,
			"all %d slots hold functions that are attached, or that messages still use",
			NODE_SLOTS - 1);
	options.node = service->object;

	int error = function_load(function, &options, &loaded);

	if (error)
		return error;

	const int program = function_program(loaded);

	if (bpf_map_update_elem(kernel_map(service, "functions"), &slot, &program, BPF_ANY)) {
		error = spinet_fail_errno("cannot put the function in a slot");
		function_unload(loaded);
		return error;
	}
	view.traits = *function_traits(loaded);
	service->state->slots[slot] = view;
	service->slots[slot] = (struct slot_record){ IN_USE, loaded };
	return (int)slot;
}

int residents_load(struct service *service)
{
	for (size_t i = 0; i < ARRAY_SIZE(residents); i++) {
		AUTO(spinet_function_close) struct spinet_function *function = NULL;
		const int error = spinet_function_open(residents[i], NULL, &function);
		const int slot =
			error ? error :
				fill_slot(service, function, (struct function_load_options){ 0 },
					  (struct slot){ 0 });

		if (slot < 0)
			return slot;
		service->state->residents[i] =
			(struct resident){ name_id(residents[i]), (uint32_t)slot };
	}
	service->state->default_slot = service->state->residents[0].slot;
	return 0;
}

uint32_t attachment_named(const struct service *service, const char *name)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS && name; i++) {
		if (strcmp(service->attachments[i].name, name) == 0)
			return i;
	}
	return 0;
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

uint16_t attachment_slot_for(const struct service *service, const struct connection *connection)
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

void attachments_forget_peer(const struct service *service, uint32_t handle)
{
	const struct peer_key key = { .connection = handle };

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *attachment = &service->attachments[i];

		if (attachment->rule.endpoint[0])
			function_forget_peer(service->slots[attachment->slot].function, &key);
	}
}

static struct flow_key flow_key_of(const struct rule *rule)
{
	struct flow_key key = { .source_port = htons(rule->from.port),
				.port = htons(rule->udp_port) };

	memcpy(key.host, rule->from.host, sizeof(key.host));
	return key;
}

/* Makes the runtime's view of a rule's port what the attachments say now. */
static void apply_flow_rules(const struct service *service, const struct rule *changed)
{
	const int sources = kernel_map(service, "flow_sources");
	const struct flow_key changed_key = flow_key_of(changed);
	bool is_gone = changed->has_from;
	uint32_t value = 0;

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *attachment = &service->attachments[i];
		const struct flow_key key = flow_key_of(&attachment->rule);

		if (attachment->rule.udp_port != changed->udp_port)
			continue;
		value |= attachment->rule.has_from ? FLOW_HAS_SOURCES : attachment->slot;
		if (attachment->rule.has_from && memcmp(&key, &changed_key, sizeof(key)) == 0) {
			bpf_map_update_elem(sources, &key, &attachment->slot, BPF_ANY);
			is_gone = false;
		}
	}
	if (is_gone)
		bpf_map_delete_elem(sources, &changed_key);
	publish(service->state->flows[changed_key.port], (uint16_t)value);
}

static void apply_rules(const struct service *service, const struct rule *changed)
{
	if (changed->udp_port)
		apply_flow_rules(service, changed);
	for (uint32_t i = 1; i < NODE_CONNECTIONS && changed->endpoint[0]; i++) {
		struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection_is_live(connection) &&
		    strcmp(service->endpoints[connection->endpoint].name, changed->endpoint) == 0)
			publish(connection->slot, attachment_slot_for(service, connection));
	}
}

/* Puts `next`, which may be empty, in an attachment's place. */
static void replace(struct service *service, uint32_t number, const struct attachment *next)
{
	const struct attachment old = service->attachments[number];

	service->attachments[number] = *next;
	apply_rules(service, &next->rule);
	apply_rules(service, &old.rule);
	if (next->slot)
		publish(service->state->attachments[number], next->slot);
	directory_follow_attachments(service);
	publish(service->state->attachments[number], next->slot);
	json_decref(old.description);
	if (old.slot) {
		service->slots[old.slot].tenure = UNPUBLISHED;
		reclaim_soon(service);
	}
}

static int read_rule(const struct service *service, const json_t *request, struct rule *rule)
{
	const char *endpoint = json_text_of(request, "endpoint");
	const json_t *from = json_object_get(request, "from");

	*rule = (struct rule){ .udp_port = (uint16_t)json_number_of(request, "udp"),
			       .has_from = from != NULL };
	if (!rule->udp_port && name_check("an endpoint", endpoint))
		return -EINVAL;
	if (!rule->udp_port)
		memcpy(rule->endpoint, endpoint, strlen(endpoint));
	if (rule->udp_port == service->port)
		return spinet_fail(EINVAL, "UDP port %u is the node's own; a flow needs another",
				   service->port);

	const int error = from ? address_from_json(from, &rule->from) : 0;

	if (!error && rule->udp_port && rule->from.endpoint[0])
		return spinet_fail(EINVAL, "a flow comes from HOST[:PORT], not from an endpoint");
	return error;
}

static int check_alone(const struct service *service, uint32_t number, const struct rule *rule)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *other = &service->attachments[i];

		if (i != number && other->slot && memcmp(&other->rule, rule, sizeof(*rule)) == 0)
			return spinet_fail(
				EEXIST,
				"attachment %s already takes that traffic; detach it, or swap it by using its name",
				other->name);
	}
	return 0;
}

static int read_function(const struct letter *request, struct spinet_function **function)
{
	const json_t *assignments = json_object_get(request->body, "set");
	const char *name = json_text_of(request->body, "function");
	size_t size = 0;
	AUTO_FREE char *object = request->fd_count ? bytes_of_file(request->fds[0], &size) : NULL;
	int error = object && name ? function_from_object(name, object, size, function) :
				     spinet_fail(EINVAL, "the request has no function");

	for (size_t i = 0; i < json_array_size(assignments) && !error; i++) {
		const char *assignment = json_string_value(json_array_get(assignments, i));

		error = spinet_function_set(*function, assignment ? assignment : "");
	}
	return error;
}

/* What `status` shows of it. */
static json_t *describe(const json_t *request, const struct spinet_function *function)
{
	static const char *const keys[] = {
		"name", "function", "endpoint", "udp", "from", "forward"
	};
	json_t *description = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set(description, keys[i], json_object_get(request, keys[i]));
	json_object_set_new(description, "parameters", function_parameters(function));
	return description;
}

/* Gives the number of the attachment of that name, or of a free one. */
static int choose_attachment(const struct service *service, const json_t *request,
			     struct rule *rule)
{
	const char *name = json_text_of(request, "name");
	const uint32_t known = attachment_named(service, name);
	const uint32_t number = known ? known : attachment_named(service, "");
	int error = name_check("an attachment", name);

	if (!error && !number)
		error = spinet_fail(ENOSPC, "the node has its limit of %d attachments",
				    NODE_ATTACHMENTS - 1);
	if (!error)
		error = directory_check_entry(json_number_of(request, "forward"));
	if (!error)
		error = read_rule(service, request, rule);
	if (!error)
		error = check_alone(service, number, rule);
	return error ? error : (int)number;
}

int handle_attach(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const json_t *forward = json_object_get(request->body, "forward");
	struct attachment next = { 0 };
	const int number = choose_attachment(service, request->body, &next.rule);
	const int error = number < 0 ? number : read_function(request, &function);

	(void)client, (void)reply;
	if (error)
		return error;

	const struct function_load_options options = {
		.previous = service->slots[service->attachments[number].slot].function,
		.on_flow = next.rule.udp_port != 0,
	};
	const int slot = fill_slot(service, function, options,
				   (struct slot){ .directed = forward != NULL,
						  .entry = (uint16_t)json_integer_value(forward),
						  .attachment = (uint32_t)number });

	if (slot < 0)
		return slot;
	snprintf(next.name, sizeof(next.name), "%s", json_text_of(request->body, "name"));
	next.slot = (uint32_t)slot;
	next.description = describe(request->body, function);
	replace(service, (uint32_t)number, &next);
	malloc_trim(0);
	return 0;
}

int attachment_requested(const struct service *service, const json_t *request)
{
	const char *name = json_text_of(request, "name");
	const uint32_t number = name && *name ? attachment_named(service, name) : 0;

	return number ? (int)number :
			spinet_fail(ENOENT, "there is no attachment %s; `spinet status` lists them",
				    name ? name : "");
}

int handle_detach(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const int number = attachment_requested(service, request->body);

	(void)client, (void)reply;
	if (number < 0)
		return number;
	replace(service, (uint32_t)number, &(struct attachment){ 0 });
	return 0;
}
