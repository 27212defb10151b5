/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The directory, and its changes. The service's records are the truth, and the runtime's map is
 * made from them. A change first keeps the records that it replaces, which serves both to undo it
 * and to take it back if the service is killed half way.
 */
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "service/service.h"

/* What a request would make of the directory. */
struct draft {
	struct directory_record records[DIRECTORY_ENTRIES];
	bool is_given[DIRECTORY_ENTRIES];
};

static void draft_free(struct draft *draft)
{
	if (draft)
		sodium_memzero(draft, sizeof(*draft));
	free(draft);
}

DEFINE_CLEANUP(struct draft *, draft_free)

int directory_check_entry(int64_t entry)
{
	if (entry >= 0 && entry < DIRECTORY_ENTRIES)
		return 0;
	return spinet_fail(EINVAL, "the directory has entries 0 to %d, not %" PRId64,
			   DIRECTORY_ENTRIES - 1, entry);
}

/* One more than the number of the entry with that name, or 0. */
static uint16_t find_stage(const struct directory_record *records, const char *name)
{
	for (uint16_t i = 0; i < DIRECTORY_ENTRIES && name[0]; i++) {
		if (strcmp(records[i].name, name) == 0)
			return i + 1;
	}
	return 0;
}

/* A directory that was never changed is not looked at, and so takes no memory. */
uint16_t directory_stage(const struct service *service, const char *name)
{
	return service->directory_changes ? find_stage(service->directory, name) : 0;
}

static json_int_t revision_of(const struct service *service)
{
	return (json_int_t)service->directory_changes + 1;
}

/* ---- The runtime's copy ---- */

/* Recycling is forwarding within the node: to a stage, or to an attachment past its other rules. */
static void aim_within_node(const struct service *service, const char *name,
			    struct directory_entry *entry)
{
	const uint32_t number = attachment_named(service, name);
	const char *endpoint = service->attachments[number].rule.endpoint;
	const bool is_stage = find_stage(service->directory, name);

	entry->count = is_stage || endpoint[0];
	entry->attachment = is_stage ? 0 : number;
	host_from_ipv4(entry->targets[0].host, &(uint32_t){ htonl(INADDR_LOOPBACK) });
	memcpy(entry->targets[0].endpoint, is_stage ? name : endpoint, NAME_SIZE);
}

static int copy_entry(struct service *service, uint32_t number)
{
	const struct directory_record *record = &service->directory[number];
	struct directory_entry entry = record->entry;

	if (!entry.action) {
		service->engine->remove(service, MAP_DIRECTORY, &number);
		return 0;
	}
	if (entry.action == DIRECTORY_RECYCLE)
		aim_within_node(service, record->recycles_into, &entry);

	const int error = service->engine->put(service, MAP_DIRECTORY, &number, &entry, BPF_ANY);

	return error ? spinet_fail(error, "cannot set entry %u of the directory: %s", number,
				   strerror(-error)) :
		       0;
}

/* The entries that `which` marks, those that recycle, and the endpoints' stages. */
static int copy_entries(struct service *service, const bool *which)
{
	int error = 0;

	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		const bool is_due = (which && which[i]) ||
				    service->directory[i].entry.action == DIRECTORY_RECYCLE;
		const int result = is_due ? copy_entry(service, i) : 0;

		error = error ? error : result;
	}
	for (uint32_t i = 1; i < NODE_ENDPOINTS; i++) {
		if (service->endpoints[i].tenure == IN_USE)
			publish(service->state->endpoints[i].stage,
				find_stage(service->directory, service->endpoints[i].name));
	}
	return error;
}

/* Messages that need the directory wait from one of these to the other. */
static void close_directory(struct node_state *state)
{
	publish(state->directory_edition, state->directory_edition | 1);
}

static void open_directory(struct node_state *state)
{
	publish(state->directory_edition, (state->directory_edition | 1) + 1);
}

void directory_follow_attachments(struct service *service)
{
	bool recycles = false;

	for (uint32_t i = 0; i < DIRECTORY_ENTRIES && service->directory_changes; i++)
		recycles |= service->directory[i].entry.action == DIRECTORY_RECYCLE;
	if (!recycles)
		return;
	close_directory(service->state);
	copy_entries(service, NULL);
	open_directory(service->state);
}

/* ---- Changes ---- */

static struct directory_journal *journal_for(struct service *service, json_int_t revision)
{
	return &service->journals[(uint64_t)revision % ARRAY_SIZE(service->journals)];
}

/* What it holds may be secret. */
static void wipe(struct directory_journal *journal)
{
	publish(journal->revision, 0);
	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		if (journal->has[i])
			sodium_memzero(&journal->before[i], sizeof(journal->before[i]));
		journal->has[i] = false;
	}
}

static void take_back(struct service *service, const struct directory_journal *journal)
{
	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		if (journal->has[i])
			service->directory[i] = journal->before[i];
	}
	copy_entries(service, journal->has);
}

void directory_resume(struct service *service)
{
	struct directory_journal *other = journal_for(service, revision_of(service) + 1);

	if (other->revision > (uint64_t)revision_of(service))
		take_back(service, other);
	wipe(other);
	directory_follow_attachments(service);
	open_directory(service->state);
}

static bool differs(const struct service *service, const struct draft *draft, uint32_t number)
{
	return memcmp(&draft->records[number], &service->directory[number],
		      sizeof(draft->records[0])) != 0;
}

static bool changes_anything(const struct service *service, const struct draft *draft)
{
	return memcmp(draft->records, service->directory, sizeof(draft->records)) != 0;
}

static int commit(struct service *service, const struct draft *draft)
{
	struct directory_journal *journal = journal_for(service, revision_of(service) + 1);

	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		journal->has[i] = differs(service, draft, i);
		if (journal->has[i])
			journal->before[i] = service->directory[i];
	}
	publish(journal->revision, (uint64_t)revision_of(service) + 1);
	close_directory(service->state);
	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		if (journal->has[i])
			service->directory[i] = draft->records[i];
	}

	const int error = copy_entries(service, journal->has);

	if (error)
		take_back(service, journal);
	else
		publish(service->directory_changes, service->directory_changes + 1);
	wipe(journal_for(service, revision_of(service) + 1));
	open_directory(service->state);
	return error;
}

static struct draft *draft_of(const struct service *service)
{
	struct draft *draft = calloc(1, sizeof(*draft));

	if (draft)
		memcpy(draft->records, service->directory, sizeof(draft->records));
	return draft;
}

/* From the top, away from the numbers that people choose. */
static int free_entry(const struct draft *draft)
{
	for (int i = DIRECTORY_ENTRIES - 1; i >= 0; i--) {
		if (!draft->records[i].entry.action)
			return i;
	}
	return spinet_fail(ENOSPC, "all %d entries of the directory are in use", DIRECTORY_ENTRIES);
}

/* Gives the number of the entry that a record is for; DIRECTORY_ENTRIES if it clears nothing. */
static int place_of(const struct draft *draft, const json_t *entry,
		    const struct directory_record *record)
{
	const int namesake = find_stage(draft->records, record->name) - 1;
	const int64_t number = json_number_of(entry, "entry");

	if (json_object_get(entry, "entry")) {
		if (directory_check_entry(number))
			return -EINVAL;
		if (namesake >= 0 && namesake != number)
			return spinet_fail(EINVAL, "entry %d already has the name %s", namesake,
					   record->name);
		return (int)number;
	}
	if (!record->name[0])
		return spinet_fail(EINVAL, "an entry needs a number or a name");
	if (namesake >= 0)
		return namesake;
	return record->entry.action ? free_entry(draft) : DIRECTORY_ENTRIES;
}

/* Says whether the entry changes anything. */
static int draft_entry(const struct service *service, struct draft *draft, json_t *entry)
{
	struct directory_record record;
	const int error = entry_read(service, entry, &record);
	const int number = error ? error : place_of(draft, entry, &record);

	if (number < 0 || number == DIRECTORY_ENTRIES)
		return number < 0 ? number : false;
	if (draft->is_given[number])
		return spinet_fail(EINVAL, "entry %d is set twice", number);
	if (!record.entry.action)
		memset(&record, 0, sizeof(record));
	draft->is_given[number] = record.entry.action;
	draft->records[number] = record;
	return differs(service, draft, (uint32_t)number);
}

static int refuse_stale(const struct service *service, int64_t revision)
{
	return spinet_fail(ESTALE,
			   "the directory has changed meanwhile: it is at revision %" PRId64
			   ", not %" PRId64,
			   (int64_t)revision_of(service), revision);
}

int handle_change_directory(struct service *service, struct client *client,
			    const struct letter *request, struct letter *reply)
{
	const json_t *entries = json_object_get(request->body, "entries");
	const int64_t revision = json_number_of(request->body, "revision");
	AUTO(draft_free) struct draft *draft = draft_of(service);
	AUTO_JSON json_t *changed = json_array();

	if (!draft)
		return spinet_fail(ENOMEM, "out of memory");
	if (!json_is_array(entries) || json_array_size(entries) > 2 * (size_t)DIRECTORY_ENTRIES)
		return spinet_fail(EINVAL, "the entries are a JSON array, of at most %d",
				   2 * DIRECTORY_ENTRIES);
	if (revision && revision != revision_of(service))
		return refuse_stale(service, revision);
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const int result = draft_entry(service, draft, json_array_get(entries, i));

		if (result < 0) {
			reply->body = json_pack("{si si so}", "index", (int)i, "errno", -result,
						"error", json_any_text(spinet_error()));
			return 0;
		}
		json_array_append_new(changed, json_boolean(result));
	}

	const bool commits = !json_is_true(json_object_get(request->body, "check")) &&
			     changes_anything(service, draft);

	reply->body = json_pack("{sI sO}", "revision", revision_of(service) + commits, "changed",
				changed);
	if (!commits)
		return 0;
	client_promise(service, client, reply->body);
	return commit(service, draft);
}

int handle_undo_directory(struct service *service, struct client *client,
			  const struct letter *request, struct letter *reply)
{
	const struct directory_journal *journal = journal_for(service, revision_of(service));
	const int64_t revision = json_number_of(request->body, "revision");
	AUTO(draft_free) struct draft *draft = draft_of(service);

	(void)reply;
	if (!draft)
		return spinet_fail(ENOMEM, "out of memory");
	if (revision != revision_of(service))
		return refuse_stale(service, revision);
	if (journal->revision != (uint64_t)revision)
		return spinet_fail(ENOENT, "the directory has no change to take back");
	for (uint32_t i = 0; i < DIRECTORY_ENTRIES; i++) {
		if (journal->has[i])
			draft->records[i] = journal->before[i];
	}
	client_promise(service, client, NULL);
	return commit(service, draft);
}

/* The key of the cookies lasts as long as the node, and its hash tells nothing of it. */
static json_t *node_identity(const struct service *service)
{
	uint8_t hash[crypto_generichash_BYTES_MIN];
	char text[2 * sizeof(hash) + 1];

	crypto_generichash(hash, sizeof(hash), service->cookie_key, sizeof(service->cookie_key),
			   NULL, 0);
	return json_string(sodium_bin2hex(text, sizeof(text), hash, sizeof(hash)));
}

int handle_directory(struct service *service, struct client *client, const struct letter *request,
		     struct letter *reply)
{
	json_t *entries = json_array();

	(void)client, (void)request;
	for (uint32_t i = 0; i < DIRECTORY_ENTRIES && service->directory_changes; i++) {
		if (service->directory[i].entry.action)
			json_array_append_new(entries, entry_describe(service, i));
	}
	reply->body = json_pack("{so sI so}", "node", node_identity(service), "revision",
				revision_of(service), "entries", entries);
	return 0;
}
