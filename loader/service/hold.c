/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Held endpoints: heaps that have no client. A heap takes long to make, and whoever asks may be on
 * another host. So a request is answered at once, and is repeated until the answer is "ready".
 */
#include <string.h>

#include <spinet/endpoint.h>

#include "service/service.h"

#define ALL_RIGHTS (SPINET_READ | SPINET_WRITE | SPINET_REMOTE_READ | SPINET_REMOTE_WRITE)

/* Of the last heap that came to nothing, until its request is repeated. */
static struct {
	char name[NAME_SIZE];
	int error;
	char text[256];
} failure;

static const char *name_of(const struct service *service, uint32_t heap)
{
	return service->endpoints[service->state->heaps[heap].endpoint % NODE_ENDPOINTS].name;
}

uint32_t hold_named(const struct service *service, const char *name)
{
	for (uint32_t i = 1; i < NODE_HEAPS && name; i++) {
		if (service->heaps[i].tenure == IN_USE && service->heaps[i].hold.bytes &&
		    strcmp(name_of(service, i), name) == 0)
			return i;
	}
	return 0;
}

/* Its heap is made. The region comes last, so a peer that can read it finds the function there. */
int hold_establish(struct service *service, uint32_t number, int error)
{
	const struct heap_record *heap = &service->heaps[number];

	if (!error && heap->hold.function[0])
		error = binding_make(service, number, heap->hold.function);
	if (error) {
		memcpy(failure.name, name_of(service, number), NAME_SIZE);
		snprintf(failure.text, sizeof(failure.text), "%s", spinet_error());
		return failure.error = error;
	}

	struct region *region = &heap->queues->regions[0];

	*region = (struct region){ .address = CHUNK_SIZE, .size = heap->hold.bytes, .opens = 1 };
	publish(region->rights, heap->hold.rights | region->opens << RIGHT_BITS);
	return 0;
}

static int read_terms(const struct service *service, const json_t *request, struct hold *terms)
{
	const char *function = json_text_of(request, "function");
	const int64_t rights = json_number_of(request, "rights");
	const int slot = function ? library_requested(service, function, 0) : 0;

	*terms = (struct hold){ .bytes = (uint64_t)json_number_of(request, "bytes"),
				.rights = rights ? (uint32_t)rights : ALL_RIGHTS };
	if (slot < 0)
		return slot;
	if (rights & ~ALL_RIGHTS)
		return spinet_fail(EINVAL, "a region needs some of the four rights, not %#x",
				   terms->rights);
	snprintf(terms->function, sizeof(terms->function), "%s", function ? function : "");
	return name_check("an endpoint", json_text_of(request, "name"));
}

static bool are_same(const struct hold *one, const struct hold *other)
{
	return one->bytes == other->bytes && one->rights == other->rights &&
	       strcmp(one->function, other->function) == 0;
}

int handle_hold(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	const char *name = json_text_of(request->body, "name");
	struct hold terms;
	int number = read_terms(service, request->body, &terms);

	if (number < 0)
		return number;
	if (failure.error && strcmp(failure.name, name) == 0) {
		failure.name[0] = '\0';
		return spinet_fail(failure.error, "%s", failure.text);
	}
	number = (int)hold_named(service, name);
	if (number && !are_same(&service->heaps[number].hold, &terms))
		return spinet_fail(EEXIST, "%s is held already, with another size or purpose",
				   name);

	/* Nothing else that an application may ask for, such as a job. */
	AUTO_JSON json_t *only_name = json_pack("{ss}", "name", name);

	if (!number)
		number = heap_begin(service, client, only_name, terms.bytes, &terms);
	if (number < 0)
		return number;
	reply->body = json_pack("{sb}", "ready", service->heaps[number].is_handed);
	return 0;
}

/* All that other hosts have held here counts against the quota as one user's. */
int handle_hold_for_peer(struct service *service, struct client *client,
			 const struct letter *request, struct letter *reply)
{
	struct client peers = { .privilege = ANY_USER, .user = (uid_t)-1 };

	(void)client;
	return handle_hold(service, &peers, request, reply);
}

int handle_unhold(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const char *name = json_text_of(request->body, "name");
	const uint32_t number = hold_named(service, name);

	if (!number)
		return spinet_fail(ENOENT, "%s is not held", name ? name : "");
	reply->body = json_pack("{sb}", "ready", service->heaps[number].is_handed);
	if (!service->heaps[number].is_handed)
		return 0;
	client_promise(service, client, reply->body);
	application_end(service, number);
	return 0;
}
