/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* No user but the node's owner can take all of anything, so the others always find room. */
#include <inttypes.h>
#include <sys/sysinfo.h>

#include "service/service.h"

#define USER_CONDUITS	 (NODE_CLIENTS / 4)
#define USER_HEAPS	 (NODE_HEAPS / 4 * 3)
#define USER_CONNECTIONS (NODE_CONNECTIONS / 4 * 3)
#define USER_FUNCTIONS	 (NODE_ATTACHMENTS / 4 * 3)

/* The kernel takes a moment to free a heap that nobody holds. */
#define FREEING_MS 1000

int quota_check_conduit(const struct service *service, uid_t user)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < service->client_bound; i++)
		count += service->clients[i].tenure == IN_USE && service->clients[i].user == user;
	if (count < USER_CONDUITS)
		return 0;
	return spinet_fail(EDQUOT, "user %u has its limit of %d sockets to the node service", user,
			   USER_CONDUITS);
}

/* A process that closes its endpoint but keeps the mapping still pays for it. */
static bool takes_memory(struct service *service, uint32_t number)
{
	const struct heap_record *heap = &service->heaps[number];

	if (heap->tenure != UNREACHABLE)
		return heap->tenure == IN_USE;
	return now_ms() - heap->ended_at > FREEING_MS && service->engine->heap_lingers &&
	       service->engine->heap_lingers(service, number);
}

/* Heaps cannot be swapped, so more would call the OOM killer. */
uint64_t quota_node_memory(void)
{
	struct sysinfo machine = { 0 };

	sysinfo(&machine);
	return (uint64_t)machine.totalram * machine.mem_unit / 4 * 3;
}

uint64_t quota_memory_of_job(struct service *service, uint32_t job)
{
	uint64_t bytes = 0;

	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		if (service->heaps[i].job == job && takes_memory(service, i))
			bytes += service->heaps[i].size - CHUNK_SIZE;
	}
	return bytes;
}

/* By reservations, and by the heaps outside them. */
uint64_t quota_memory_taken(struct service *service)
{
	uint64_t bytes = 0;

	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		if (!service->jobs[service->heaps[i].job].memory && takes_memory(service, i))
			bytes += service->heaps[i].size - CHUNK_SIZE;
	}
	for (uint32_t job = 1; job < JOB_OF_SHELF; job++)
		bytes += service->jobs[job].tenure == IN_USE ? service->jobs[job].memory : 0;
	return bytes;
}

static int check_memory(struct service *service, uint32_t number, uint64_t size)
{
	const struct job_record *job = &service->jobs[number];

	if (job->memory && quota_memory_of_job(service, number) + size > job->memory)
		return spinet_fail(EDQUOT,
				   "a heap of %" PRIu64 " MiB would take job %s over the %" PRIu64
				   " MiB that it has reserved",
				   size >> 20, job->name, job->memory >> 20);
	if (!job->memory && quota_memory_taken(service) + size > quota_node_memory())
		return spinet_fail(
			ENOMEM,
			"a heap of %" PRIu64
			" MiB would take the node's heaps over three quarters of this machine's memory",
			size >> 20);
	return 0;
}

/* Those that have no application now, but for the one that is getting one. */
static uint32_t names_kept_for(const struct service *service, uid_t user, uint32_t endpoint)
{
	uint32_t count = 0;

	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++)
		count += i != endpoint && job_keeps_name(&service->endpoints[i]) &&
			 service->endpoints[i].owner.user == user &&
			 !service->state->endpoints[i].heap;
	return count;
}

/* What a job has reserved is outside its user's quota. */
int quota_check_heap(struct service *service, const struct client *client, uint32_t job,
		     uint32_t endpoint, uint64_t size)
{
	const int error = check_memory(service, job, size);
	uint64_t own = size;
	uint32_t count = 0;

	if (error)
		return error;
	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		const struct heap_record *heap = &service->heaps[i];

		if (heap->user != client->user || !takes_memory(service, i))
			continue;
		own += service->jobs[heap->job].memory ? 0 : heap->size - CHUNK_SIZE;
		count++;
	}
	if (client->privilege == OWNER)
		return 0;
	if (count + names_kept_for(service, client->user, endpoint) >= USER_HEAPS)
		return spinet_fail(EDQUOT, "user %u has its limit of %d endpoints", client->user,
				   USER_HEAPS);
	if (own > service->settings.quota && !service->jobs[job].memory)
		return spinet_fail(EDQUOT,
				   "a heap of %" PRIu64
				   " MiB would take user %u over the node's quota of %" PRIu64
				   " MiB; `spinet load --quota` sets it",
				   size >> 20, client->user, service->settings.quota >> 20);
	return 0;
}

/* What messages still keep counts too. */
int quota_check_slot(const struct service *service, const struct client *client)
{
	uint32_t count = 0;

	for (uint32_t i = 1; i < NODE_SLOTS; i++)
		count += service->slots[i].tenure != UNUSED &&
			 service->slots[i].user == client->user;
	if (client->privilege == OWNER || count < USER_FUNCTIONS)
		return 0;
	return spinet_fail(EDQUOT, "user %u has its limit of %d functions of its own", client->user,
			   USER_FUNCTIONS);
}

uint32_t quota_connections_left(const struct service *service, const struct client *client)
{
	const struct node_state *state = service->state;
	uint32_t left = USER_CONNECTIONS;

	if (client->privilege == OWNER)
		return NODE_CONNECTIONS;
	for (uint32_t i = 1; i < NODE_CONNECTIONS && left; i++) {
		if (service->connections[i].tenure != IN_USE)
			continue;

		const uint32_t endpoint = state->connections[i].endpoint % NODE_ENDPOINTS;
		const uint32_t heap = state->endpoints[endpoint].heap % NODE_HEAPS;

		left -= heap && service->heaps[heap].user == client->user;
	}
	return left;
}
