/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Endpoints and their applications. An endpoint is a name. It is made for whoever mentions it
 * first, an application, an attachment or a peer, and outlasts its application; so either side may
 * start first, and a function needs no process.
 */
#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <spinet/endpoint.h>

#include "service/service.h"

/* Peers cannot take all the names. */
#define MOST_ENDPOINTS_FOR_PEERS (NODE_ENDPOINTS / 2)

/* Time for the last reports and aborts of an application that has ended to get through. */
#define LINGER_MS 1000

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

	*record = (struct endpoint_record){ .tenure = IN_USE, .closes_at = NEVER };
	snprintf(record->name, sizeof(record->name), "%s", name);
	memcpy(service->state->endpoints[index].name, record->name, sizeof(record->name));
	reclaim_soon(service); /* in case nothing comes of it */
	return index;
}

uint32_t endpoint_ensure(struct service *service, const char *name)
{
	return ensure_below(service, name, NODE_ENDPOINTS);
}

/* A name that the node made never comes back, so no message waits for one. */
uint32_t endpoint_for_peer(struct service *service, const char *name)
{
	if (name[0] != MADE_NAME_MARK)
		return ensure_below(service, name, MOST_ENDPOINTS_FOR_PEERS);

	const uint32_t index = endpoint_find(service, name);

	return service->state->endpoints[index].heap ? index : 0;
}

/* An application's end and its successor's request may arrive in either order. */
static void notice_ended_application(struct service *service, uint32_t heap)
{
	for (struct client *client = service->clients; client && heap; client = client->next) {
		char byte;

		if (client->heap == heap &&
		    recv(client->channel, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0) {
			client->heap = 0;
			application_end(service, heap);
		}
	}
}

static int choose_endpoint(struct service *service, const char *name)
{
	char made[NAME_SIZE];

	if (name && name_check("an endpoint", name))
		return -EINVAL;
	snprintf(made, sizeof(made), "%c%08" PRIx32 "%04" PRIx32, MADE_NAME_MARK,
		 randombytes_random(), randombytes_uniform(1U << 16));

	const uint32_t index = endpoint_ensure(service, name ? name : made);
	const uint32_t *heap = &service->state->endpoints[index].heap;

	if (!index)
		return spinet_fail(ENOSPC, "the node has its limit of %d endpoints",
				   NODE_ENDPOINTS - 1);
	notice_ended_application(service, *heap);
	if (*heap)
		return spinet_fail(EADDRINUSE,
				   "endpoint %s is in use by process %d; choose another name", name,
				   service->heaps[*heap].pid);
	return (int)index;
}

static int check_heap_size(const struct service *service, int64_t size)
{
	struct sysinfo machine = { 0 };
	uint64_t total = (uint64_t)size;

	sysinfo(&machine);
	if (size <= 0 || (uint64_t)size > SPINET_MAX_HEAP)
		return spinet_fail(EINVAL, "a heap has at most %llu GiB", SPINET_MAX_HEAP >> 30);
	for (uint32_t i = 1; i < NODE_HEAPS; i++)
		total += service->heaps[i].tenure == IN_USE ? service->heaps[i].size : 0;
	/* Heaps cannot be swapped, so too many would call the OOM killer. */
	if (total > (uint64_t)machine.totalram * machine.mem_unit / 4 * 3)
		return spinet_fail(
			ENOMEM,
			"a heap of %" PRId64
			" MiB would take the node's heaps over three quarters of this machine's memory",
			size >> 20);
	return 0;
}

/* Gives the reply the heap's memory, its alarm and a doorbell. */
static int make_heap(struct service *service, uint32_t heap, uint64_t size, struct letter *reply)
{
	reply->fds[0] = reply->fds[1] = -1;
	reply->fds[2] = doorbell_socket(service);
	reply->fd_count = 3;
	if (reply->fds[2] < 0)
		return reply->fds[2];

	int error = kernel_add_heap(service, heap, size, &reply->fds[0], &reply->fds[1]);

	if (error)
		return error;

	struct queues *queues =
		mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, reply->fds[0], 0);

	if (queues == MAP_FAILED) {
		error = spinet_fail_errno("cannot map a heap's queues");
		kernel_remove_heap(service, heap);
		return error;
	}
	queues->bell_size = service->state->bell_size;
	service->heaps[heap] =
		(struct heap_record){ .tenure = IN_USE, .size = size, .queues = queues };
	return 0;
}

int handle_open(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	const int64_t wanted = json_number_of(request->body, "heap");
	int error = client->heap ? spinet_fail(EBUSY, "a channel has one endpoint") :
				   check_heap_size(service, wanted);
	const int endpoint =
		error ? error : choose_endpoint(service, json_text_of(request->body, "name"));

	if (endpoint < 0)
		return endpoint;

	const uint64_t size = (((uint64_t)wanted + CHUNK_SIZE - 1) / CHUNK_SIZE + 1) * CHUNK_SIZE;
	const uint32_t heap = next_unused(service->heaps, &service->last_heap);

	if (!heap)
		return spinet_fail(ENOSPC, "the node has its limit of %d applications",
				   NODE_HEAPS - 1);
	error = make_heap(service, heap, size, reply);
	if (error)
		return error;
	service->heaps[heap].pid = client->pid;
	service->state->heaps[heap] = (struct heap){ .open = 1, .endpoint = (uint32_t)endpoint };
	publish(service->state->endpoints[endpoint].heap, heap);
	client->heap = heap;
	reply->body = json_pack("{ss sI sI si}", "name", service->endpoints[endpoint].name, "heap",
				(json_int_t)heap, "size", (json_int_t)size, "port", service->port);
	return 0;
}

/* The ticks abort what used the heap; messages that wait for the name go on waiting. */
void application_end(struct service *service, uint32_t heap)
{
	struct node_state *state = service->state;
	const uint32_t endpoint = state->heaps[heap].endpoint;

	publish(state->endpoints[endpoint].heap, 0);
	publish(state->heaps[heap].open, 0);
	publish(state->closing, state->closing + 1);
	munmap(take_pointer(&service->heaps[heap].queues), CHUNK_SIZE);
	service->heaps[heap].tenure = UNPUBLISHED;
	if (service->endpoints[endpoint].name[0] == MADE_NAME_MARK) {
		service->endpoints[endpoint].closes_at = now_ms() + LINGER_MS;
		service->tends_at = 0;
	}
	ticker_kick(service);
	reclaim_soon(service);
}
