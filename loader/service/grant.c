/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What other hosts may do here beyond sending messages. A connection carries its peer's rights. */
#include <string.h>

#include "service/service.h"

#define HOST_BITS	 128
#define IPV4_PREFIX_BITS 96

static const struct right {
	const char *name;
	enum grant bit;
} rights[] = {
	{ "call", GRANT_CALL },
	{ "directory", GRANT_DIRECTORY },
	{ "hold", GRANT_HOLD },
};

static void keep_prefix(uint8_t *host, uint32_t bits)
{
	for (uint32_t i = bits / 8; i < HOST_BITS / 8; i++)
		host[i] &= i == bits / 8 ? (uint8_t)(0xff00 >> bits % 8) : 0;
}

uint8_t grants_of(const struct service *service, const struct spin_address *peer)
{
	uint8_t granted = 0;

	for (uint32_t i = 0; i < service->grant_bound; i++) {
		const struct grant_record *grant = &service->grants[i];
		struct spin_address network = *peer;

		keep_prefix(network.host, grant->bits);
		/* An IPv6 network has no IPv4 hosts, though they are kept as addresses in ::/0. */
		if (memcmp(network.host, grant->host, sizeof(grant->host)) == 0 &&
		    host_is_ipv4(peer->host) == host_is_ipv4(grant->host))
			granted |= grant->rights;
	}
	return granted;
}

void grants_apply(struct service *service)
{
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = connection_if_remote(service, i);

		if (connection)
			publish(connection->grants, grants_of(service, &connection->peer));
	}
}

static json_t *describe_network(const struct grant_record *grant)
{
	struct spin_address address = { 0 };

	memcpy(address.host, grant->host, sizeof(address.host));
	if (grant->bits == HOST_BITS)
		return address_to_json(&address);
	return json_sprintf("%s/%d", address_format(&address, 0).text,
			    grant->bits - (host_is_ipv4(grant->host) ? IPV4_PREFIX_BITS : 0));
}

json_t *grants_describe(const struct service *service)
{
	json_t *description = json_object();

	for (const struct right *right = rights; right < rights + ARRAY_SIZE(rights); right++) {
		json_t *networks = json_array();

		for (uint32_t i = 0; i < service->grant_bound; i++) {
			if (service->grants[i].rights & right->bit)
				json_array_append_new(networks,
						      describe_network(&service->grants[i]));
		}
		json_object_set_new(description, right->name, networks);
	}
	return description;
}

static int read_right(const json_t *request)
{
	const char *name = json_text_of(request, "right");
	char known[64] = "";

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		const size_t used = strlen(known);

		if (name && strcmp(name, rights[i].name) == 0)
			return (int)rights[i].bit;
		snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "", rights[i].name);
	}
	return spinet_fail(EINVAL, "there is no right \"%s\"; there are %s", name ? name : "",
			   known);
}

static int read_network(const json_t *network, struct grant_record *grant)
{
	const int64_t bits = json_number_of(network, "bits");
	struct spin_address address;
	const int error = address_from_json(json_object_get(network, "host"), &address);

	if (error || bits < 0 || bits > HOST_BITS)
		return error ? error : spinet_fail(EINVAL, "the request's network makes no sense");
	*grant = (struct grant_record){ .bits = (uint8_t)bits };
	keep_prefix(address.host, grant->bits);
	memcpy(grant->host, address.host, sizeof(grant->host));
	return 0;
}

/* The record of a network; else a free one, which becomes that network's; else NULL. */
static struct grant_record *record_for(struct grant_record *grants,
				       const struct grant_record *network)
{
	struct grant_record *unused = NULL;

	for (struct grant_record *grant = grants; grant < grants + NODE_GRANTS; grant++) {
		if (!grant->rights)
			unused = unused ? unused : grant;
		else if (grant->bits == network->bits &&
			 memcmp(grant->host, network->host, sizeof(grant->host)) == 0)
			return grant;
	}
	if (unused)
		*unused = *network;
	return unused;
}

static int change_one(struct grant_record *grants, const json_t *named, uint8_t right, bool gives)
{
	struct grant_record network;
	const int error = read_network(named, &network);
	struct grant_record *grant = error ? NULL : record_for(grants, &network);

	if (error)
		return error;
	if (!gives && (!grant || !(grant->rights & right))) {
		AUTO_JSON json_t *text = describe_network(&network);

		return spinet_fail(ENOENT,
				   "%s has no such grant of its own; `spinet grant` lists them",
				   json_string_value(text));
	}
	if (!grant)
		return spinet_fail(ENOSPC, "the node has its limit of %d grants; name networks",
				   NODE_GRANTS);
	grant->rights = gives ? grant->rights | right : grant->rights & (uint8_t)~right;
	return 0;
}

/* On a copy, so that it is all or nothing. */
static int change_grants(struct service *service, const struct client *client,
			 const json_t *request, bool gives)
{
	const json_t *networks = json_object_get(request, "networks");
	const int right = read_right(request);
	struct grant_record grants[NODE_GRANTS] = { 0 };
	uint32_t bound = NODE_GRANTS;
	int error = right < 0 ? right : 0;

	memcpy(grants, service->grants, service->grant_bound * sizeof(*grants));
	for (size_t i = 0; i < json_array_size(networks) && !error; i++)
		error = change_one(grants, json_array_get(networks, i), (uint8_t)right, gives);
	if (error)
		return error;
	while (bound && !grants[bound - 1].rights)
		bound--;
	client_promise(service, client, NULL);
	memcpy(service->grants, grants, bound * sizeof(*grants));
	publish(service->grant_bound, bound);
	grants_apply(service);
	return 0;
}

int handle_grant(struct service *service, struct client *client, const struct letter *request,
		 struct letter *reply)
{
	(void)reply;
	return change_grants(service, client, request->body, true);
}

int handle_revoke(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	(void)reply;
	return change_grants(service, client, request->body, false);
}
