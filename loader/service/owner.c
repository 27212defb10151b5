/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Who may connect to a job's endpoint. Each side of a handshake says whose its endpoint is, and a
 * node is believed. A connection outlasts applications, so it is judged again for each new owner.
 */
#include "service/service.h"

struct wire_owner owner_of(const struct service *service, uint32_t endpoint)
{
	return service->endpoints[endpoint % NODE_ENDPOINTS].owner;
}

static bool are_same(struct wire_owner one, struct wire_owner other)
{
	return one.user == other.user && one.job == other.job;
}

bool owner_admits(struct wire_owner callee, struct wire_owner caller)
{
	if (!callee.job || are_same(callee, caller))
		return true;
	return !caller.job && (caller.user == 0 || caller.user == callee.user);
}

/* What an application has called knows it by its owner, so that does not pass to another. */
static bool may_inherit(struct wire_owner heir, const struct connection_record *record)
{
	return record->caller != CALLED_BY_APPLICATION && owner_admits(heir, record->peer_owner) &&
	       (record->caller == CALLED_BY_PEER || owner_admits(record->peer_owner, heir));
}

void owner_change(struct service *service, uint32_t endpoint, uid_t user, uint32_t job)
{
	const struct job_record *record = &service->jobs[job];
	const struct wire_owner heir = {
		.user = job ? record->user : user,
		.job = job ? (uint32_t)(name_id(record->name) % UINT32_MAX) + 1 : 0,
	};

	if (are_same(heir, owner_of(service, endpoint)))
		return;
	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];

		if (service->connections[i].tenure == IN_USE && connection_is_live(connection) &&
		    connection->endpoint == endpoint &&
		    !may_inherit(heir, &service->connections[i]))
			connection_close(service, connection, SPINET_OTHER_OWNER, true);
	}
	service->endpoints[endpoint].owner = heir;
}
