/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node's library: the functions that messages and applications may name. */
#include <string.h>

#include <internal/setup.h>

#include "base/bytes.h"
#include "service/service.h"

/* It serves where no other function does, so it is loaded with the node, and stays. */
#define DEFAULT_FUNCTION "rendezvous"

#define MOST_FUNCTIONS 127 /* beside those that jobs stage in */

#define each_listed(slot, service)                             \
	for (uint32_t slot = 1; (slot) < NODE_SLOTS; (slot)++) \
		if ((service)->slots[slot].tenure == IN_USE && (service)->slots[slot].is_listed)

static uint32_t find_in(const struct service *service, const char *name, uint32_t job)
{
	each_listed(slot, service) {
		if (service->slots[slot].job == job &&
		    strcmp(service->slots[slot].function, name) == 0)
			return slot;
	}
	return 0;
}

/* The slot that a name means to a job, or to anybody with 0; or 0. */
uint32_t library_find(const struct service *service, const char *name, uint32_t job)
{
	const uint32_t own = job ? find_in(service, name, job) : 0;

	return own ? own : find_in(service, name, 0);
}

int library_requested(const struct service *service, const char *name, uint32_t job)
{
	const uint32_t slot = name ? library_find(service, name, job) : 0;

	return slot ? (int)slot :
		      spinet_fail(
			      ENOENT,
			      "the node's library has no function %s; `spinet library show` lists them",
			      name ? name : "");
}

static int refuse_twin(const char *name, const char *other)
{
	return spinet_fail(EEXIST, "%s has the same hash as %s; choose another name", name, other);
}

/* Fails for a name that the runtime could not tell from another. */
int library_check_name(const struct service *service, const char *name, uint32_t job)
{
	const uint64_t id = name_id(name);

	each_listed(slot, service) {
		const struct slot_record *other = &service->slots[slot];

		if ((!job || !other->job || other->job == job) && name_id(other->function) == id &&
		    strcmp(other->function, name) != 0)
			return refuse_twin(name, other->function);
	}
	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *other = &service->attachments[i];

		if (other->rule.name_id == id && strcmp(other->name, name) != 0)
			return refuse_twin(name, other->name);
	}
	return 0;
}

static int list(struct service *service, uint32_t slot)
{
	struct slot_record *record = &service->slots[slot];

	if (!node_list_function(service->state, record->function, record->job, slot))
		return spinet_fail(ENOSPC, "the library has no room for %s; choose another name",
				   record->function);
	publish(record->is_listed, true);
	return 0;
}

static void unlist(struct service *service, uint32_t slot)
{
	publish(service->slots[slot].is_listed, false);
	for (size_t i = 0; i < NODE_LISTINGS; i++) {
		if (service->state->listings[i] % NODE_SLOTS == slot)
			publish(service->state->listings[i], 0);
	}
	slot_release(service, slot);
}

static int list_shipped(struct service *service, const char *name)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const int error = spinet_function_open(name, NULL, &function);
	const struct slot_order order = {
		.name = name, .function = function, .is_as_shipped = true, .view.is_shared = true
	};
	const int slot = error ? error : slot_prepare(service, &order);

	return slot < 0 ? slot : list(service, (uint32_t)slot);
}

int library_begin(struct service *service)
{
	int error = 0;

	for (size_t i = 0; spinet_shipped_function(i) && !error; i++)
		error = list_shipped(service, spinet_shipped_function(i));

	const int slot = error ? error : library_requested(service, DEFAULT_FUNCTION, 0);

	if (slot < 0)
		return slot;
	service->state->slots[slot].residence = SLOT_PINNED;
	service->state->default_slot = (uint32_t)slot;
	return load_now(service, (uint32_t)slot);
}

/* The runtime's listings change first. So of two records with one name, it has the newer. */
void library_resume(struct service *service)
{
	bool is_named[NODE_SLOTS] = { false };

	for (size_t i = 0; i < NODE_LISTINGS; i++) {
		const uint32_t slot = service->state->listings[i] % NODE_SLOTS;

		is_named[slot] = true;
		if (slot && !service->slots[slot].is_listed)
			publish(service->state->listings[i], 0);
	}
	each_listed(slot, service) {
		if (!is_named[slot])
			unlist(service, slot);
	}
}

static int check_changeable(const struct service *service, uint32_t slot)
{
	if (slot && !service->slots[slot].object)
		return spinet_fail(EEXIST,
				   "%s is a shipped function, which is the same on every node",
				   service->slots[slot].function);
	return 0;
}

/* Among the shipped and the added ones, whether for all or for jobs. */
static uint32_t find_common(const struct service *service, const char *name)
{
	return name ? library_find(service, name, JOB_OF_SHELF) : 0;
}

static bool is_common(const struct slot_record *record)
{
	return !record->job || record->job == JOB_OF_SHELF;
}

/* A function that the administrator has let in, with the source that has this digest; or 0. */
uint32_t library_find_alike(const struct service *service, const uint8_t *digest)
{
	each_listed(slot, service) {
		if (is_common(&service->slots[slot]) &&
		    memcmp(service->slots[slot].digest, digest, FUNCTION_DIGEST_SIZE) == 0)
			return slot;
	}
	return 0;
}

void library_drop_job(struct service *service, uint32_t job)
{
	each_listed(slot, service) {
		if (service->slots[slot].job == job)
			unlist(service, slot);
	}
}

static int check_addition(const struct service *service, const char *name, uint32_t job)
{
	uint32_t count = 0;

	if (name_check("a function", name))
		return -EINVAL;

	const uint32_t known = find_common(service, name);
	const int error = check_changeable(service, known);

	if (error)
		return error;
	if (known && service->slots[known].job != job)
		return spinet_fail(EEXIST, "%s is in the library for %s; remove it first", name,
				   job ? "everybody" : "jobs only");
	if (service->attachments[attachment_named(service, name)].rule.name_id)
		return spinet_fail(
			EEXIST, "%s names an attachment for receives; choose another name", name);
	each_listed(slot, service)
		count += is_common(&service->slots[slot]);
	if (!known && count >= MOST_FUNCTIONS)
		return spinet_fail(ENOSPC, "the library has its limit of %d functions",
				   MOST_FUNCTIONS);
	return library_check_name(service, name, 0);
}

/* Lists the function that has been loaded for a client, in place of any other of its name. */
int library_list_prepared(struct service *service, struct client *client)
{
	const uint32_t slot = client->prepared;
	const struct slot_record *record = &service->slots[slot];
	const uint32_t old = find_in(service, record->function, record->job);

	publish(service->state->slots[slot].residence, SLOT_EVICTED);

	const int error = list(service, slot);

	if (error)
		return error;
	client->prepared = 0;
	if (old)
		unlist(service, old);
	return 0;
}

static bool has_object(const struct slot_record *record, const struct spinet_function *function)
{
	size_t size = 0;
	size_t own_size = 0;
	const void *object = function_object(function, &size);
	AUTO_FREE char *own = record->object ? bytes_of_file(record->object, &own_size) : NULL;

	return own && own_size == size && memcmp(own, object, size) == 0;
}

int handle_add_function(struct service *service, struct client *client,
			const struct letter *request, struct letter *reply)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const char *name = json_text_of(request->body, "name");
	const uint32_t job =
		json_is_true(json_object_get(request->body, "for_jobs")) ? JOB_OF_SHELF : 0;
	int error = check_addition(service, name, job);

	(void)reply;
	if (!error && client->prepared)
		return library_list_prepared(service, client);
	if (!error && (!service->engine->is_xdp || has_companion(service)) && request->fd_count < 2)
		error = spinet_fail(EINVAL, "the request has no function for the socket engine");
	if (!error)
		error = function_of_request(request, &function);
	/* A second restore must not turn back the state. */
	if (!error && is_restoring(request->body) &&
	    has_object(&service->slots[find_common(service, name)], function))
		return 0;

	const struct slot_order order = { .name = name,
					  .function = function,
					  .shared_object =
						  request->fd_count > 1 ? request->fds[1] : 0,
					  .job = job,
					  .view.is_shared = true };

	return error ? error : load_for_client(service, client, &order);
}

int handle_remove_function(struct service *service, struct client *client,
			   const struct letter *request, struct letter *reply)
{
	const int slot =
		library_requested(service, json_text_of(request->body, "name"), JOB_OF_SHELF);
	const int error = slot < 0 ? slot : check_changeable(service, (uint32_t)slot);

	(void)reply;
	if (error)
		return error;
	client_promise(service, client, NULL);
	unlist(service, (uint32_t)slot);
	return 0;
}

static const char *state_name(const struct service *service, uint32_t slot)
{
	static const char *const names[] = {
		[SLOT_PINNED] = "pinned",    [SLOT_RESIDENT] = "resident",
		[SLOT_EVICTED] = "verified", [SLOT_UNLOADED] = "unloaded",
		[SLOT_FAILED] = "unloaded",
	};
	const struct slot_record *record = &service->slots[slot];

	if (record->is_loading || record->is_queued)
		return "loading";
	if (record->is_away)
		return "socket";
	return names[observe(service->state->slots[slot].residence) % ARRAY_SIZE(names)];
}

static const char *origin_of(const struct slot_record *record)
{
	if (!record->is_listed)
		return "bound";
	if (record->job)
		return record->job == JOB_OF_SHELF ? "for-jobs" : "staged";
	return record->object ? "added" : "shipped";
}

static json_t *describe(const struct service *service, uint32_t slot, const char *name)
{
	const struct slot_record *record = &service->slots[slot];
	const bool is_held = observe(service->state->slots[slot].residence) == SLOT_RESIDENT;
	const uint32_t job = is_held ? record->holder : record->job % JOB_OF_SHELF;

	return json_pack("{ss ss ss? ss sI sI sI so}", "name", name, "origin", origin_of(record),
			 "job", job ? service->jobs[job].name : NULL, "state",
			 state_name(service, slot), "loads", (json_int_t)record->loads, "evictions",
			 (json_int_t)record->evictions, "verify_us",
			 (json_int_t)(record->has_program ? record->verify_ns / 1000 : 0),
			 "failure", json_any_text(record->failure[0] ? record->failure : NULL));
}

int handle_library(struct service *service, struct client *client, const struct letter *request,
		   struct letter *reply)
{
	json_t *functions = json_array();
	uint32_t resident = 0;

	(void)client, (void)request;
	each_listed(slot, service)
		json_array_append_new(functions,
				      describe(service, slot, service->slots[slot].function));
	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *attachment = &service->attachments[i];

		if (attachment->is_binding)
			json_array_append_new(
				functions, describe(service, attachment->slot, attachment->name));
	}
	for (uint32_t job = 0; job < NODE_JOBS; job++)
		resident += residents_of(service, job);
	reply->body = json_pack("{si ss si so}", "slots", (int)service->settings.slots, "when_full",
				has_companion(service) ? "socket" : "evict", "resident",
				(int)resident, "functions", functions);
	return 0;
}
