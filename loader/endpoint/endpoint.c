/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening and closing an endpoint, and its memory. */
#include "endpoint/endpoint.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/conduit.h"
#include "base/options.h"
#include "endpoint/own.h"
#include "node/request.h"

#define DEFAULT_HEAP_SIZE (16U << 20)
#define HEAP_MS_PER_MIB	  4 /* the kernel zeroes it */

#define SAME(public, internal) \
	_Static_assert((uint64_t)(public) == (internal), #public " must be the runtime's")
SAME(SPINET_MAX_SENDS, QUEUE_SENDS);
SAME(SPINET_MAX_RECEIVES, QUEUE_RECEIVES);
SAME(SPINET_MAX_STREAMS, QUEUE_STREAMS);
SAME(SPINET_REGIONS, QUEUE_REGIONS);
SAME(SPINET_COUNTERS, QUEUE_COUNTERS);
SAME(SPINET_MAX_MESSAGE, WIRE_MAX_LENGTH);
SAME(SPINET_MAX_HEADER_DATA, SPIN_MAX_HEADER_DATA);
SAME(SPINET_REMOTE_WRITE, RIGHT_REMOTE_WRITE);
SAME(SPINET_EVENT_COUNTED, EVENT_COUNTED);

DEFINE_CLEANUP(struct spinet_endpoint *, spinet_endpoint_close)

static int watch(const struct spinet_endpoint *endpoint, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	return epoll_ctl(endpoint->epoll, EPOLL_CTL_ADD, fd, &event);
}

static int adopt(struct spinet_endpoint *endpoint, struct letter *reply)
{
	const char *name = json_text_of(reply->body, "name");

	if (!name || reply->fd_count != 3)
		return spinet_fail(EPROTO, "the node service's reply makes no sense");
	snprintf(endpoint->name, sizeof(endpoint->name), "%s", name);
	endpoint->heap = (uint32_t)json_number_of(reply->body, "heap");
	endpoint->port = (uint16_t)json_number_of(reply->body, "port");
	endpoint->size = (uint64_t)json_number_of(reply->body, "size");
	endpoint->alarm_fd = take_fd(&reply->fds[1]);
	endpoint->bell = take_fd(&reply->fds[2]);
	endpoint->epoll = epoll_create1(EPOLL_CLOEXEC);

	void *memory =
		mmap(NULL, endpoint->size, PROT_READ | PROT_WRITE, MAP_SHARED, reply->fds[0], 0);

	if (memory == MAP_FAILED)
		return spinet_fail_errno("cannot map the endpoint's heap");
	endpoint->memory = memory;
	endpoint->queues = memory;
	endpoint->arena.whole = (struct block){ CHUNK_SIZE, endpoint->size };
	endpoint->own_arena.whole = (struct block){ sizeof(struct queues), CHUNK_SIZE };
	if (alarm_map(endpoint->alarm_fd, &endpoint->alarm) < 0 ||
	    watch(endpoint, endpoint->alarm_fd, EPOLLIN) < 0 ||
	    watch(endpoint, endpoint->conduit, EPOLLRDHUP) < 0)
		return spinet_fail_errno("cannot watch the endpoint's events");
	return 0;
}

/* Each time by a new conduit. */
static int ask_for_heap(struct spinet_endpoint *endpoint, const char *role,
			const struct spinet_endpoint_options *how, struct letter *reply)
{
	cleanup_close(&endpoint->conduit);
	endpoint->conduit = conduit_connect();
	if (endpoint->conduit < 0)
		return endpoint->conduit;

	const uint64_t size = how->heap_size ? how->heap_size : DEFAULT_HEAP_SIZE;
	AUTO_LETTER struct letter request = {
		.body = json_pack("{ss ss* ss? sI so}", "op", "open", "role", role, "name",
				  how->name, "heap", (json_int_t)size, "job",
				  json_any_text(role ? NULL : job_or_own(how->job)))
	};

	return conduit_call(endpoint->conduit, &request,
			    SERVICE_TIMEOUT_MS + (size >> 20) * HEAP_MS_PER_MIB, reply);
}

int endpoint_open_as(const char *role, const struct spinet_endpoint_options *options,
		     struct spinet_endpoint **endpoint)
{
	struct spinet_endpoint_options how;
	int error = options_copy(&how, options);

	if (!error && how.name)
		error = name_check("an endpoint", how.name);
	if (!error && how.heap_size > SPINET_MAX_HEAP)
		error = spinet_fail(EINVAL, "a heap has at most %llu GiB, not %" PRIu64 " bytes",
				    SPINET_MAX_HEAP >> 30, how.heap_size);
	if (error)
		return error;

	AUTO(spinet_endpoint_close) struct spinet_endpoint *opened = calloc(1, sizeof(*opened));

	if (!opened)
		return spinet_fail(ENOMEM, "out of memory");
	opened->conduit = opened->bell = opened->alarm_fd = opened->epoll = -1;
	opened->opener = getpid();

	AUTO_LETTER struct letter reply = { 0 };

	error = ask_for_heap(opened, role, &how, &reply);
	/* The service died as it handed the heap over. That goes with its conduit. */
	if (error == -EALREADY)
		error = ask_for_heap(opened, role, &how, &reply);
	if (!error)
		error = adopt(opened, &reply);
	if (!error)
		*endpoint = take_pointer(&opened);
	return error;
}

int spinet_endpoint_open(const struct spinet_endpoint_options *options,
			 struct spinet_endpoint **endpoint)
{
	return endpoint_open_as(NULL, options, endpoint);
}

/* The service does the rest when the conduit closes. */
void spinet_endpoint_close(struct spinet_endpoint *endpoint)
{
	if (!endpoint)
		return;
	tenants_close(endpoint);
	for (size_t i = 0; i < QUEUE_SENDS; i++) {
		const struct operation *operation = &endpoint->operations[i];

		if (operation->id && operation->is_broadcast)
			broadcast_release(endpoint, operation->broadcast);
	}
	/* A child that closes its copy leaves the endpoint to its parent. */
	if (endpoint->queues && endpoint->opener == getpid())
		__atomic_store_n(&endpoint->queues->closed, 1, __ATOMIC_RELEASE);
	cleanup_close(&endpoint->conduit);
	cleanup_close(&endpoint->epoll);
	cleanup_close(&endpoint->alarm_fd);
	cleanup_close(&endpoint->bell);
	alarm_unmap(&endpoint->alarm);
	if (endpoint->memory)
		munmap(endpoint->memory, endpoint->size);
	sending_bindings_release(endpoint);
	arena_release(&endpoint->arena);
	arena_release(&endpoint->own_arena);
	free(endpoint);
}

const char *spinet_endpoint_name(const struct spinet_endpoint *endpoint)
{
	return endpoint->name;
}

void *spinet_alloc(struct spinet_endpoint *endpoint, uint64_t size)
{
	const uint64_t address = arena_take(&endpoint->arena, size);

	if (address)
		return endpoint->memory + address;
	errno = -spinet_fail(ENOMEM,
			     "the endpoint's heap of %" PRIu64 " bytes has no room for %" PRIu64
			     " more; open it with a larger heap_size",
			     endpoint->size - CHUNK_SIZE, size);
	return NULL;
}

void spinet_free(struct spinet_endpoint *endpoint, void *memory)
{
	arena_give(&endpoint->arena, (uintptr_t)memory - (uintptr_t)endpoint->memory);
}

int heap_address(const struct spinet_endpoint *endpoint, const char *what, const void *memory,
		 uint64_t size, uint64_t *address)
{
	*address = size ? (uintptr_t)memory - (uintptr_t)endpoint->memory : CHUNK_SIZE;
	if (*address >= CHUNK_SIZE && *address <= endpoint->size &&
	    size <= endpoint->size - *address)
		return 0;
	return spinet_fail(EFAULT,
			   "%s, of %" PRIu64
			   " bytes, is not within the endpoint's heap; get it from spinet_alloc()",
			   what, size);
}

int check_region(uint32_t region)
{
	if (region >= SPINET_REGIONS)
		return spinet_fail(EINVAL, "regions are numbered 0 to %d, not %u",
				   SPINET_REGIONS - 1, region);
	return 0;
}

int spinet_region_close(struct spinet_endpoint *endpoint, uint32_t region)
{
	const int error = check_region(region);

	if (!error)
		__atomic_store_n(&endpoint->queues->regions[region].rights, 0, __ATOMIC_SEQ_CST);
	return error;
}

int spinet_region_open(struct spinet_endpoint *endpoint, uint32_t region, void *memory,
		       uint64_t size, uint32_t rights, spinet_peer peer)
{
	const uint32_t all = SPINET_READ | SPINET_WRITE | SPINET_REMOTE_READ | SPINET_REMOTE_WRITE;
	uint64_t address;
	int error = heap_address(endpoint, "the region", memory, size, &address);

	if (!error && (!rights || (rights & ~all)))
		error = spinet_fail(EINVAL, "a region needs some of the four rights, not %#x",
				    rights);
	if (!error && region < SPINET_REGIONS && endpoint->queues->regions[region].rights)
		error = spinet_fail(EEXIST, "region %u is open; close it first", region);
	if (!error)
		error = spinet_region_close(endpoint, region);
	if (error)
		return error;

	struct region *shared = &endpoint->queues->regions[region];

	shared->address = address;
	shared->size = size;
	shared->connection = peer;
	shared->counter = 0;
	__atomic_store_n(&shared->rights, rights | ++shared->opens << RIGHT_BITS, __ATOMIC_RELEASE);
	return 0;
}

int spinet_region_count(struct spinet_endpoint *endpoint, uint32_t region, uint32_t counter)
{
	if (region >= SPINET_REGIONS || !endpoint->queues->regions[region].rights)
		return spinet_fail(ENOENT, "region %u is not open", region);

	const int error = check_counter(counter);

	if (!error)
		__atomic_store_n(&endpoint->queues->regions[region].counter, counter,
				 __ATOMIC_SEQ_CST);
	return error;
}
