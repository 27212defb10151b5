/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An application's heap: making it, handing it over, and what its end means for others. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include <spinet/endpoint.h>

#include "service/service.h"

/* Time for the last reports and aborts of an application that has ended to get through. */
#define LINGER_MS 1000

/* The kernel takes about a second to clear a GiB, and handshakes cannot wait for that. */
struct heap_order {
	struct service *service;
	uint32_t heap;
	struct heap_files files;
	int error;
	char text[256];
};

static void make_heap(struct heap_order *order)
{
	struct service *service = order->service;

	order->error = service->engine->add_heap(service, order->heap,
						 service->heaps[order->heap].size, &order->files);
	if (order->error)
		snprintf(order->text, sizeof(order->text), "%s", spinet_error());
	if (write(service->made_heaps[1], &order, sizeof(void *)) != sizeof(void *))
		abort(); /* the pipe holds more than there are heaps */
}

static void *make_heap_aside(void *order)
{
	make_heap(order);
	return NULL;
}

static void order_heap(struct heap_order *order)
{
	pthread_t thread;

	if (order->service->engine->is_xdp &&
	    pthread_create(&thread, NULL, make_heap_aside, order) == 0)
		pthread_detach(thread);
	else
		make_heap(order);
}

/* Gives the number of a heap that is being made: for the client, or with `hold` for nobody. */
int heap_begin(struct service *service, const struct client *client, const json_t *request,
	       uint64_t wanted, const struct hold *hold)
{
	const uint64_t size = (wanted + CHUNK_SIZE - 1) / CHUNK_SIZE * CHUNK_SIZE;

	if (!wanted || wanted > SPINET_MAX_HEAP)
		return spinet_fail(EINVAL, "a heap has at most %llu GiB", SPINET_MAX_HEAP >> 30);

	const char *role = json_text_of(request, "role");
	const char *job_name = json_text_of(request, "job");
	const int job = job_name ? job_requested(service, client, job_name) : 0;
	const int endpoint =
		job < 0 ? job :
		role	? endpoint_for_role(service, client, role) :
			  endpoint_for_application(service, json_text_of(request, "name"));
	int error = endpoint < 0 ? endpoint :
				   quota_check_heap(service, client, (uint32_t)job,
						    (uint32_t)endpoint, size);

	if (!error)
		error = job_claim_endpoint(service, (uint32_t)job, (uint32_t)endpoint);
	if (error)
		return error;
	owner_change(service, (uint32_t)endpoint, hold ? 0 : client->user, (uint32_t)job);

	const uint32_t heap = next_unused(service->heaps, &service->last_heap);

	if (!heap)
		return spinet_fail(ENOSPC, "the node has its limit of %d applications",
				   NODE_HEAPS - 1);

	struct heap_order *order = malloc(sizeof(*order));

	if (!order)
		return spinet_fail(ENOMEM, "out of memory");
	*order = (struct heap_order){ service, heap, { -1, -1, -1 }, 0, "" };
	service->state->heaps[heap] = (struct heap){ .endpoint = (uint32_t)endpoint };
	service->heaps[heap] = (struct heap_record){ .pid = hold ? 0 : client->pid,
						     .hold = hold ? *hold : (struct hold){ 0 },
						     .user = client->user,
						     .job = (uint32_t)job,
						     .size = size + CHUNK_SIZE,
						     .is_making = true };
	publish(service->heaps[heap].tenure, IN_USE);
	order_heap(order);
	return (int)heap;
}

int handle_open(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	(void)reply;
	if (client->heap)
		return spinet_fail(EALREADY, "a conduit has one endpoint");

	const int heap = heap_begin(service, client, request->body,
				    (uint64_t)json_number_of(request->body, "heap"), NULL);

	if (heap < 0)
		return heap;
	publish(client->heap, (uint32_t)heap);
	return REPLY_LATER;
}

/*
 * A group's neighbours keep a receive posted for each other, in the group's space. Only the closing
 * of their connection tells one that the other has died.
 */
static void mark_watched(struct service *service, uint32_t heap)
{
	for (uint32_t i = 1; i < NODE_RECEIVES; i++) {
		const struct receive *receive = &service->state->receives[i];
		const uint32_t from = observe(receive->from);

		if (observe(receive->heap) == heap && receive->plan.space && from &&
		    connection_by_handle(service, from))
			service->connections[from % NODE_CONNECTIONS].is_watched = true;
	}
}

/* Has each connection of an endpoint close at a time; or with 0, not after all. */
static void schedule_closing(struct service *service, uint32_t endpoint, uint64_t time)
{
	const bool is_made = service->endpoints[endpoint].name[0] == MADE_NAME_MARK;
	const bool has_pending = observe(service->state->endpoints[endpoint].pending_count);

	for (uint32_t i = 1; i < NODE_CONNECTIONS; i++) {
		struct connection *connection = &service->state->connections[i];
		struct connection_record *record = &service->connections[i];

		if (record->tenure != IN_USE || connection->endpoint != endpoint)
			continue;
		if (!time && record->is_watched && connection_is_live(connection))
			connection_close(service, connection, SPINET_ABORTED, true);
		/* An attachment may be serving its peers with no application. */
		if (!time || is_made || has_pending || record->is_watched || !connection->slot) {
			record->closes_at = time;
			connection_tend_soon(service, i);
		}
	}
}

bool application_is_coming(const struct service *service, uint32_t endpoint)
{
	for (uint32_t i = 1; i < NODE_HEAPS; i++) {
		if (service->heaps[i].is_making && service->state->heaps[i].endpoint == endpoint)
			return true;
	}
	return false;
}

static int hand_over(struct service *service, uint32_t number, struct letter *reply)
{
	struct heap_record *heap = &service->heaps[number];
	const uint32_t endpoint = service->state->heaps[number].endpoint;

	heap->memory = pin(service, fcntl(reply->fds[0], F_DUPFD_CLOEXEC, 0));
	heap->queues = service_map(heap->memory, CHUNK_SIZE);
	if (!heap->queues)
		return spinet_fail_errno("cannot map a heap's queues");
	heap->queues->bell_size = service->state->bell_size;
	schedule_closing(service, endpoint, 0);
	publish(service->state->heaps[number].open, 1);
	publish(service->state->endpoints[endpoint].heap, number);
	reply->body = json_pack("{ss sI sI si}", "name", service->endpoints[endpoint].name, "heap",
				(json_int_t)number, "size", (json_int_t)heap->size, "port",
				service->settings.port);
	publish(heap->is_handed, true);
	return 0;
}

static struct client *client_with(struct service *service, uint32_t heap)
{
	each_client(client, service)
	{
		if (client->heap == heap)
			return client;
	}
	return NULL;
}

static void take_made_heap(struct service *service)
{
	AUTO_FREE struct heap_order *order = NULL;

	if (read(service->made_heaps[0], &order, sizeof(void *)) != sizeof(void *))
		return;

	const struct heap_files *files = &order->files;
	AUTO_LETTER struct letter reply = { .fds = { files->memory, files->alarm, files->bell },
					    .fd_count = 3 };
	struct client *client = client_with(service, order->heap);
	const bool is_held = service->heaps[order->heap].hold.bytes;
	int error = order->error ? spinet_fail(order->error, "%s", order->text) : 0;

	service->heaps[order->heap].is_making = false;
	if ((client || is_held) && !error)
		error = hand_over(service, order->heap, &reply);
	if (is_held)
		error = hold_establish(service, order->heap, error);
	if (client && error)
		client->heap = 0;
	if (!(client || is_held) || error)
		application_end(service, order->heap);
	if (client)
		client_reply(service, client, error, &reply);
}

/*
 * The ticks abort what used the heap. Messages that wait for the name go on waiting if the
 * application closed it. If it died, and no other comes at once, its peers are told.
 */
void application_end(struct service *service, uint32_t number)
{
	struct heap_record *heap = &service->heaps[number];
	struct node_state *state = service->state;
	const uint32_t endpoint = state->heaps[number].endpoint;

	if (heap->is_making)
		return;
	attachments_end_with(service, number);
	if (heap->queues && (!observe(heap->queues->closed) ||
			     service->endpoints[endpoint].name[0] == MADE_NAME_MARK)) {
		mark_watched(service, number);
		schedule_closing(service, endpoint, now_ms() + LINGER_MS);
	}
	if (state->endpoints[endpoint].heap == number)
		publish(state->endpoints[endpoint].heap, 0);
	publish(state->heaps[number].open, 0);
	publish(state->closing, state->closing + 1);
	if (heap->queues)
		munmap(take_pointer(&heap->queues), CHUNK_SIZE);
	unpin(service, &heap->memory);
	heap->ended_at = now_ms();
	publish(heap->tenure, UNPUBLISHED);
	ticker_kick(service);
	reclaim_soon(service);
}

static int resume_heap(struct service *service, uint32_t number)
{
	struct heap_record *heap = &service->heaps[number];
	struct client *client = client_with(service, number);

	heap->is_making = false;
	heap->queues = heap->memory > 0 ? service_map(heap->memory, CHUNK_SIZE) : NULL;
	if (client && heap->is_handed)
		return heap->queues ? 0 : spinet_fail_errno("cannot map a heap's queues");
	if (heap->hold.bytes && heap->queues && heap->queues->regions[0].rights)
		return 0;
	if (client)
		client->heap = 0; /* its request is still there */
	application_end(service, number);
	return 0;
}

int applications_resume(struct service *service)
{
	int error = pipe2(service->made_heaps, O_CLOEXEC) < 0 ?
			    spinet_fail_errno("the node service cannot make a pipe") :
			    service_watch(service, service->made_heaps[0], take_made_heap);

	for (uint32_t i = 1; i < NODE_HEAPS && !error; i++) {
		if (service->heaps[i].tenure == IN_USE && !heap_is_own(service, i))
			error = resume_heap(service, i);
	}
	return error;
}
