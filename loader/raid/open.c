/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Handles, and finding an array by its name. */
#include <sodium.h>

#include <spinet/hold.h>

#include "base/options.h"
#include "hosts/hosts.h"
#include "raid/client.h"

#define CLUSTER_VARIABLE "SPINET_CLUSTER"
#define HOSTS_AT_ONCE	 (SPIN_RAID_MEMBERS / 2)
#define STRIPS_SIZE	 ((uint64_t)STRIP_CHUNKS * CHUNK)
#define MAILBOXES_SIZE	 (HOLDERS * sizeof(struct mailbox))

_Static_assert(SPINET_RAID_MAX_MEMBERS == SPIN_RAID_MEMBERS, "the header states the limit");
_Static_assert(sizeof(struct spin_raid_front) <= SPIN_RAID_JOURNAL_AT, "the journal comes after");
_Static_assert(sizeof(((struct mailbox *)0)->install) <= SPINET_MAX_HEADER_DATA,
	       "a label is installed by one run of a handler");

void spinet_raid_close(struct spinet_raid *raid)
{
	if (!raid)
		return;
	if (raid->endpoint)
		spinet_endpoint_close(raid->endpoint);
	free(raid->witness);
	free(raid);
}

/* Gives the handle a new endpoint, with strips of this size. */
static int equip(struct spinet_raid *raid, uint64_t strips_size)
{
	SPINET_OPTIONS(spinet_endpoint_options, how, .heap_size = strips_size + 2 * MAILBOXES_SIZE);

	if (raid->endpoint)
		spinet_endpoint_close(take_pointer(&raid->endpoint));

	const int error = spinet_endpoint_open(&how, &raid->endpoint);

	if (error)
		return error;
	raid->strips = spinet_alloc(raid->endpoint, strips_size);
	raid->mailboxes = spinet_alloc(raid->endpoint, MAILBOXES_SIZE);
	return raid->strips && raid->mailboxes ? 0 : -ENOMEM;
}

/* A handle with no label and no endpoint yet. */
int raid_new(const char *name, const struct spinet_raid_options *options, struct spinet_raid **raid)
{
	AUTO(spinet_raid_close) struct spinet_raid *made = calloc(1, sizeof(*made));
	struct spinet_raid_options given;
	const int error = options_copy(&given, options);

	if (error)
		return error;
	if (name_check("an array", name) || strlen(name) > SPINET_RAID_MAX_NAME)
		return spinet_fail(EINVAL,
				   "\"%s\" is no name for an array: use 1 to %d letters, digits, "
				   "'.', '_' or '-'",
				   name ? name : "", SPINET_RAID_MAX_NAME);
	if (!made || sodium_init() < 0 ||
	    (given.witness && !(made->witness = strdup(given.witness))))
		return spinet_fail(ENOMEM, "out of memory");
	snprintf(made->name, sizeof(made->name), "%s", name);
	made->force = given.force;
	randombytes_buf(&made->serial, sizeof(made->serial));
	*raid = take_pointer(&made);
	return 0;
}

struct search {
	struct address_text addresses[2 * HOSTS_AT_ONCE];
	uint32_t count;
	uint32_t silent; /* hosts, so far */
	bool tidies;
	bool has_tidied;
	bool has_unreadable; /* a label that is damaged, or of a later release */
};

static int add_host(const struct spinet_raid *raid, struct search *search, const char *host)
{
	struct spin_address address;
	const int error = address_parse(host, "", &address);
	struct spin_raid_holder holder = { .port = address.port };

	if (error)
		return error;
	memcpy(holder.host, address.host, sizeof(holder.host));
	search->addresses[search->count++] = holder_address(raid, &holder, true);
	search->addresses[search->count++] = holder_address(raid, &holder, false);
	return 0;
}

/* The contacts are borrowed for it. Those that it cannot connect to count as silent. */
static int read_candidates(struct spinet_raid *raid, const struct search *search,
			   uint32_t *answered)
{
	const char *addresses[ARRAY_SIZE(search->addresses)];
	spinet_peer peers[ARRAY_SIZE(search->addresses)];
	uint32_t statuses[ARRAY_SIZE(search->addresses)];

	for (uint32_t i = 0; i < search->count; i++)
		addresses[i] = search->addresses[i].text;

	const int failed =
		spinet_connect_all(raid->endpoint, addresses, search->count, peers, statuses);

	for (uint32_t i = 0; i < search->count && failed >= 0; i++)
		raid->contacts[i] = (struct contact){ .peer = peers[i], .silence = statuses[i] };
	return failed < 0 ? failed : raid_read_heads(raid, (1U << search->count) - 1, answered);
}

/* Asks the hosts that were added. Adopts a label if one has it. */
static int ask_hosts(struct spinet_raid *raid, struct search *search)
{
	const struct spin_raid_label *newest = NULL;
	uint32_t answered = 0;
	int error;

	while ((error = read_candidates(raid, search, &answered)) == AGAIN &&
	       !(error = raid_back_off(raid)))
		;
	for (uint32_t i = 0; i < search->count; i += 2)
		search->silent += raid->contacts[i].silence != 0;
	each_bit(i, error ? 0 : answered) {
		const struct spin_raid_label *label = &head_of(raid, i)->label;

		if (label_is_sound(label) && (!newest || label->shape.epoch > newest->shape.epoch))
			newest = label;
		search->has_unreadable |= label->id && !label_is_sound(label);
		if (search->tidies && !label->id)
			search->has_tidied |= spinet_unhold(search->addresses[i].text) == 0;
	}
	memset(raid->contacts, 0, sizeof(raid->contacts));
	search->count = 0;
	if (newest)
		raid_adopt(raid, newest);
	return error;
}

/* A silent host holds up those that are asked with it, so the first are asked a few at a time. */
static int ask_list(struct spinet_raid *raid, struct search *search, const char *list)
{
	AUTO(spinet_hosts_free) struct spinet_hosts *hosts = NULL;
	int error = spinet_hosts_parse(list, NULL, &hosts);
	const size_t count = error ? 0 : spinet_hosts_count(hosts);

	for (size_t i = 0; i < count && !error && !raid->label.id; i++) {
		if (spinet_hosts_slot(hosts, i) == 0)
			error = add_host(raid, search, spinet_hosts_name(hosts, i));
		if (!error && search->count &&
		    (i + 1 == count || search->count >= 2 * MIN(i / 2 + 1, HOSTS_AT_ONCE)))
			error = ask_hosts(raid, search);
	}
	return error;
}

/*
 * Adopts some label of the array, from which a survey finds the newest. If it `tidies`, it frees
 * the memory with no label that a creator's death has left, and then need not find one.
 */
int raid_find(struct spinet_raid *raid, const struct spinet_raid_options *options, bool tidies)
{
	struct search search = { .tidies = tidies };
	struct spinet_raid_options given;
	int error = options_copy(&given, options);
	const char *list = given.hosts ? given.hosts : getenv(CLUSTER_VARIABLE);

	if (!error)
		error = equip(raid, CHUNK);
	if (!error)
		error = add_host(raid, &search, "127.0.0.1");
	if (!error)
		error = ask_hosts(raid, &search);
	if (!error && !raid->label.id && list && *list)
		error = ask_list(raid, &search, list);
	/* An endpoint can know a host by one address only, and the label's may be another. */
	if (!error)
		error = equip(raid, STRIPS_SIZE);
	if (error || raid->label.id || search.has_tidied)
		return error;
	if (search.has_unreadable)
		return spinet_fail(EPROTO,
				   "every label of %s that was found is damaged, or of a later "
				   "release; name another member with --at",
				   raid->name);
	if (!list || !*list)
		return spinet_fail(ENOENT,
				   "this host knows no array %s; name one of its members with "
				   "--at or in " CLUSTER_VARIABLE,
				   raid->name);
	return spinet_fail(ENOENT, "there is no array %s on this host or on %s%s", raid->name, list,
			   search.silent ? ", of which not all answer" : "");
}

int spinet_raid_open(const char *name, const struct spinet_raid_options *options,
		     struct spinet_raid **raid)
{
	AUTO(spinet_raid_close) struct spinet_raid *found = NULL;
	int error = raid_new(name, options, &found);

	if (!error)
		error = raid_find(found, options, false);
	if (!error)
		*raid = take_pointer(&found);
	return error;
}

uint64_t spinet_raid_size(const struct spinet_raid *raid)
{
	return raid->label.bytes;
}
