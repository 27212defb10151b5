/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All that administrators have set up on the node, in a form that any later release can restore. */
#include <sodium.h>
#include <string.h>

#include <internal/snapshot.h>

#include "base/bytes.h"
#include "service/service.h"

#define RESTORE_PAUSE_MS 60000

static json_t *save_settings(const struct settings *settings)
{
	char secret[2 * sizeof(settings->secret) + 1];

	sodium_bin2hex(secret, sizeof(secret), settings->secret, sizeof(settings->secret));
	return json_pack("{si ss* so* sI sI sI ss}", "port", settings->port, "secret",
			 settings->has_secret ? secret : NULL, "admin_group",
			 settings->has_admins ? json_integer(settings->admins) : NULL, "quota",
			 (json_int_t)settings->quota, "slots", (json_int_t)settings->slots,
			 "scratchpad", (json_int_t)settings->scratchpad, "when_full",
			 settings->overflows ? "socket" : "evict");
}

static json_t *save_interfaces(const struct service *service)
{
	AUTO_JSON json_t *list = json_array();

	for (uint32_t link = 1; link < NODE_LINKS; link++) {
		AUTO_JSON json_t *own = service->interfaces[link].ifindex ?
						interface_describe(service, link) :
						NULL;

		if (own && json_array_append_new(
				   list, json_pack("{sO sO}", "name", json_object_get(own, "name"),
						   "engine", json_object_get(own, "engine"))) < 0)
			return NULL;
	}
	return take_pointer(&list);
}

static json_t *save_file(int file)
{
	size_t size = 0;
	AUTO_FREE char *bytes = bytes_of_file(file, &size);

	return bytes ? json_of_bytes(bytes, size) : NULL;
}

/* Code is saved as it was built: whoever restores it may have rights that its author has not. */
static bool add_files(json_t *saved, int object, int code)
{
	return json_object_set_new(saved, "object", save_file(object)) == 0 &&
	       (!code || json_object_set_new(saved, "code", save_file(code)) == 0);
}

static json_t *save_library(const struct service *service)
{
	AUTO_JSON json_t *list = json_array();

	for (uint32_t slot = 1; slot < NODE_SLOTS; slot++) {
		const struct slot_record *record = &service->slots[slot];

		if (record->tenure != IN_USE || !record->is_listed || !record->object ||
		    record->job % JOB_OF_SHELF)
			continue;

		AUTO_JSON json_t *saved = json_pack("{ss sb}", "name", record->function, "for_jobs",
						    record->job != 0);

		if (!add_files(saved, record->object, record->shared_object) ||
		    json_array_append(list, saved) < 0)
			return NULL;
	}
	return take_pointer(&list);
}

struct state_copy {
	json_t *text;
	size_t size;
};

static void copy_state(const void *key, const void *value, void *context)
{
	struct state_copy *copy = context;

	(void)key;
	copy->text = json_of_bytes(value, copy->size);
}

static json_t *save_attachment(struct service *service, const struct attachment *attachment)
{
	struct state_copy state = { .size = attachment->slot ?
						    service->state->slots[attachment->slot]
							    .traits.state_size[STATE_ATTACHMENT] :
						    0 };
	const int code = attachment->offloaded ?
				 service->offload.functions[attachment->offloaded].code :
				 attachment->code;
	AUTO_JSON json_t *saved = attachment_describe(attachment);

	json_object_del(saved, "parameters"); /* the object has them, and the secret ones too */
	if (state.size && (service->engine->visit_state(service, attachment->slot, STATE_ATTACHMENT,
							copy_state, &state) ||
			   json_object_set_new(saved, "state", state.text) < 0))
		return NULL;
	return add_files(saved, attachment->object, code) ? take_pointer(&saved) : NULL;
}

/* Those that end with an application are that application's to make again. */
static json_t *save_attachments(struct service *service)
{
	AUTO_JSON json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_ATTACHMENTS; i++) {
		const struct attachment *attachment = &service->attachments[i];

		if (attachment->name[0] && !attachment->heap &&
		    json_array_append_new(list, save_attachment(service, attachment)) < 0)
			return NULL;
	}
	return take_pointer(&list);
}

static json_t *save_directory(const struct service *service)
{
	AUTO_JSON json_t *list = json_array();

	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		if (service->directory[i].entry.action &&
		    json_array_append_new(list, entry_save(service, i)) < 0)
			return NULL;
	}
	return take_pointer(&list);
}

/* In words: what would end with the node, and is not in the snapshot. */
static json_t *name_occupants(const struct service *service)
{
	json_t *list = json_array();

	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++) {
		const uint32_t number = service->state->endpoints[i].heap;
		const struct heap_record *heap = &service->heaps[number];
		const char *name = service->endpoints[i].name;

		if (service->endpoints[i].tenure != IN_USE || !number || heap->ended_at)
			continue;
		if (heap->hold.bytes)
			json_array_append_new(list, json_sprintf("the held memory %s", name));
		else if (heap->pid != getpid()) /* or it is the steward's */
			json_array_append_new(list, json_sprintf("the endpoint %s of process %d",
								 name, heap->pid));
	}
	for (uint32_t job = 1; job < JOB_OF_SHELF; job++) {
		if (service->jobs[job].tenure == IN_USE)
			json_array_append_new(list,
					      json_sprintf("the job %s", service->jobs[job].name));
	}
	return list;
}

int handle_save(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	(void)client, (void)request;
	reply->body = json_pack(
		"{si ss so so so so so so so}", "format", SNAPSHOT_FORMAT, "release",
		SPINET_VERSION, "settings", save_settings(&service->settings), "interfaces",
		save_interfaces(service), "library", save_library(service), "attachments",
		save_attachments(service), "directory", save_directory(service), "grants",
		grants_describe(service), "occupants", name_occupants(service));
	return reply->body ? 0 : spinet_fail(ENOMEM, "cannot read all of the node into a snapshot");
}

bool is_restoring(const json_t *request)
{
	return json_is_true(json_object_get(request, "restoring"));
}

/* A restore may take any time, but one that was killed must not leave the node deaf for good. */
void restore_follow(struct service *service, const json_t *request)
{
	if (is_restoring(request) && (!service->is_running || now_ms() < service->deaf_until))
		service->deaf_until = now_ms() + RESTORE_PAUSE_MS;
}

int handle_restored(struct service *service, struct client *client, const struct letter *request,
		    struct letter *reply)
{
	(void)client, (void)request, (void)reply;
	service->deaf_until = 0;
	return 0;
}
