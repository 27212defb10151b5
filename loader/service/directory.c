/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The forwarding directory. The runtime's copy is a hash map, whose elements change atomically. */
#include <inttypes.h>
#include <string.h>

#include "service/service.h"

static const char *const actions[] = {
	"clear",
	[DIRECTORY_STORE] = "store",
	[DIRECTORY_RECYCLE] = "recycle",
	[DIRECTORY_FORWARD] = "forward",
};

int directory_check_entry(int64_t entry)
{
	if (entry >= 0 && entry < DIRECTORY_ENTRIES)
		return 0;
	return spinet_fail(EINVAL, "the directory has entries 0 to %d, not %" PRId64,
			   DIRECTORY_ENTRIES - 1, entry);
}

static int store_entry(struct service *service, uint32_t number,
		       const struct directory_record *record)
{
	const struct engine *engine = service->engine;
	int error = 0;

	if (record->entry.action)
		error = engine->put(service, MAP_DIRECTORY, &number, &record->entry, BPF_ANY);
	else
		engine->remove(service, MAP_DIRECTORY, &number);
	if (error)
		return spinet_fail(error, "cannot set entry %u of the directory: %s", number,
				   strerror(-error));
	service->directory[number] = *record;
	return 0;
}

/* Recycling is forwarding within the node, to the attachment's endpoint and past its other rules.
 */
static void aim_at_attachment(const struct service *service, struct directory_record *record)
{
	const uint32_t number = attachment_named(service, record->recycles_into);
	const struct rule *rule = &service->attachments[number].rule;
	struct spin_address *target = &record->entry.targets[0];

	record->entry.count = 1;
	record->entry.attachment = rule->endpoint[0] ? number : 0;
	host_from_ipv4(target->host, &(uint32_t){ htonl(INADDR_LOOPBACK) });
	memcpy(target->endpoint, rule->endpoint, NAME_SIZE);
}

void directory_follow_attachments(struct service *service)
{
	for (uint32_t number = 0; number < DIRECTORY_ENTRIES; number++) {
		if (service->directory[number].entry.action != DIRECTORY_RECYCLE)
			continue;

		struct directory_record record = service->directory[number];

		aim_at_attachment(service, &record);
		store_entry(service, number, &record);
	}
}

/* The attachment need not exist yet, so that stages can be set up in any order. */
static int read_recycle(const struct service *service, const char *name,
			struct directory_record *record)
{
	if (name_check("an attachment", name))
		return -EINVAL;
	if (service->attachments[attachment_named(service, name)].rule.udp_port)
		return spinet_fail(
			EINVAL,
			"%s is attached to a flow; recycle into one that is attached to an endpoint",
			name);
	memcpy(record->recycles_into, name, strlen(name));
	aim_at_attachment(service, record);
	return 0;
}

static int read_forward(const json_t *targets, struct directory_entry *entry)
{
	int error = 0;

	if (json_array_size(targets) == 0 || json_array_size(targets) > SPIN_MAX_SENDS)
		return spinet_fail(EINVAL, "an entry forwards to 1 to %d endpoints, not %zu",
				   SPIN_MAX_SENDS, json_array_size(targets));
	for (; entry->count < json_array_size(targets) && !error; entry->count++)
		error = address_from_json(json_array_get(targets, entry->count),
					  &entry->targets[entry->count]);
	return error;
}

int handle_set_entry(struct service *service, struct client *client, const struct letter *request,
		     struct letter *reply)
{
	const json_t *targets = json_object_get(request->body, "targets");
	const char *action = json_text_of(request->body, "action");
	const int64_t number = json_number_of(request->body, "entry");
	struct directory_record record = { 0 };
	int error = directory_check_entry(number);

	(void)client, (void)reply;
	for (uint16_t i = 0; action && i < ARRAY_SIZE(actions); i++) {
		if (strcmp(action, actions[i]) == 0)
			record.entry.action = i;
	}
	if (!error && record.entry.action == DIRECTORY_RECYCLE)
		error = read_recycle(service, json_string_value(json_array_get(targets, 0)),
				     &record);
	if (!error && record.entry.action == DIRECTORY_FORWARD)
		error = read_forward(targets, &record.entry);
	return error ? error : store_entry(service, (uint32_t)number, &record);
}

static json_t *describe_targets(const struct directory_record *record)
{
	json_t *targets = json_array();

	if (record->entry.action == DIRECTORY_RECYCLE)
		json_array_append_new(targets, json_string(record->recycles_into));
	for (uint32_t i = 0; record->entry.action == DIRECTORY_FORWARD && i < record->entry.count;
	     i++)
		json_array_append_new(targets, address_to_json(&record->entry.targets[i]));
	return targets;
}

int handle_directory(struct service *service, struct client *client, const struct letter *request,
		     struct letter *reply)
{
	(void)client, (void)request;
	reply->body = json_array();
	for (int number = 0; number < DIRECTORY_ENTRIES; number++) {
		const struct directory_record *record = &service->directory[number];

		if (record->entry.action)
			json_array_append_new(reply->body,
					      json_pack("{si ss so}", "entry", number, "action",
							actions[record->entry.action], "targets",
							describe_targets(record)));
	}
	return 0;
}
