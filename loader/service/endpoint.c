/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An endpoint is a name. It is made for whoever mentions it first, an application, an attachment or
 * a peer, and outlasts its application; so either side may start first, and a function needs no
 * process.
 */
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "node/remote.h"
#include "service/service.h"

/* Peers cannot take all the names. */
#define MOST_ENDPOINTS_FOR_PEERS (NODE_ENDPOINTS / 2)

uint32_t endpoint_find(const struct service *service, const char *name)
{
	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++) {
		if (service->endpoints[i].tenure == IN_USE &&
		    strcmp(service->endpoints[i].name, name) == 0)
			return i;
	}
	return 0;
}

static uint32_t ensure_below(struct service *service, const char *name, uint32_t bound)
{
	uint32_t last = 0;
	uint32_t index = endpoint_find(service, name);

	if (index)
		return index;
	index = next_unused(service->endpoints, &last);
	if (!index || index >= bound)
		return 0;

	struct endpoint_record *record = &service->endpoints[index];

	record->job = service->state->endpoints[index].job = 0;
	record->owner = (struct wire_owner){ 0 };
	memset(record->name, 0, sizeof(record->name));
	snprintf(record->name, sizeof(record->name), "%s", name);
	memcpy(service->state->endpoints[index].name, record->name, sizeof(record->name));
	service->state->endpoints[index].stage = directory_stage(service, name);
	publish(record->tenure, IN_USE);
	reclaim_soon(service); /* in case nothing comes of it */
	return index;
}

/* A name that the node made never comes back, so no message waits for one. */
uint32_t endpoint_for_peer(struct service *service, const char *name)
{
	if (strcmp(name, STEWARD_ENDPOINT) == 0)
		return ensure_below(service, name, NODE_ENDPOINTS);
	if (name[0] != MADE_NAME_MARK)
		return ensure_below(service, name, MOST_ENDPOINTS_FOR_PEERS);

	const uint32_t index = endpoint_find(service, name);

	return service->state->endpoints[index].heap ? index : 0;
}

/* An application's end and its successor's request may arrive in either order. */
static const struct client *living_user_of(struct service *service, uint32_t endpoint)
{
	each_client(client, service)
	{
		if (!client->heap || service->state->heaps[client->heap].endpoint != endpoint)
			continue;
		if (!client_has_left(client))
			return client;
		client_drop(service, client);
	}
	return NULL;
}

/* Gives the number of the endpoint with that name, if it has no application. */
static int vacant_endpoint(struct service *service, const char *name)
{
	const uint32_t index = ensure_below(service, name, NODE_ENDPOINTS);

	if (!index)
		return spinet_fail(ENOSPC, "the node has its limit of %d endpoints",
				   NODE_ENDPOINTS - 1);

	if (hold_named(service, name))
		return spinet_fail(EADDRINUSE,
				   "endpoint %s is held by the node; choose another name", name);

	const struct client *user = living_user_of(service, index);

	if (user)
		return spinet_fail(EADDRINUSE,
				   "endpoint %s is in use by process %d; choose another name", name,
				   user->pid);
	return (int)index;
}

static int made_endpoint(struct service *service, const char *prefix)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s%08" PRIx32 "%04" PRIx32, prefix, randombytes_random(),
		 randombytes_uniform(1U << 16));
	return vacant_endpoint(service, name);
}

/* Gives the number of an endpoint that has no application. With no name, it makes one. */
int endpoint_for_application(struct service *service, const char *name)
{
	if (!name)
		return made_endpoint(service, (const char[]){ MADE_NAME_MARK, '\0' });
	return name_check("an endpoint", name) ? -EINVAL : vacant_endpoint(service, name);
}

/* The same for the names by which another node knows whom it is talking to. */
int endpoint_for_role(struct service *service, const struct client *client, const char *role)
{
	if (strcmp(role, "steward") == 0 && client->pid == getpid())
		return vacant_endpoint(service, STEWARD_ENDPOINT);
	if (strcmp(role, "admin") == 0 && client->privilege >= ADMIN)
		return made_endpoint(service, ADMIN_ENDPOINT_PREFIX);
	return spinet_fail(EPERM, "managing another node needs root or this node's admin group; "
				  "run it with sudo");
}
