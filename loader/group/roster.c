/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "group/roster.h"

#include <string.h>
#include <strings.h>

#include <spinet/group.h>

static int add_member(const struct spinet_endpoint *endpoint, struct roster *roster,
		      const char *text)
{
	struct member *member = &roster->members[roster->count];
	const int error = address_parse(text, endpoint->name, &member->address);

	if (error)
		return error;
	if (!member->address.port)
		member->address.port = endpoint->port;
	snprintf(member->text, sizeof(member->text), "%s", text);
	for (uint32_t rank = 0; rank < roster->count; rank++) {
		const struct member *earlier = &roster->members[rank];

		if (memcmp(&earlier->address, &member->address, sizeof(member->address)) == 0)
			return spinet_fail(EINVAL, "ranks %u (%s) and %u (%s) are one endpoint",
					   rank, earlier->text, roster->count, text);
	}
	roster->count++;
	return 0;
}

static int find_own_rank(const struct spinet_endpoint *endpoint, struct roster *roster)
{
	for (uint32_t rank = 0; rank < roster->count; rank++) {
		const struct member *member = &roster->members[rank];

		if (strcmp(member->address.endpoint, endpoint->name) != 0 ||
		    member->address.port != endpoint->port || !host_is_own(member->address.host))
			continue;
		if (*roster->owner)
			return spinet_fail(EINVAL,
					   "ranks %u (%s) and %u (%s) are both this endpoint",
					   roster->rank, roster->owner, rank, member->text);
		roster->rank = rank;
		memcpy(roster->owner, member->text, sizeof(roster->owner));
	}
	return *roster->owner ?
		       0 :
		       spinet_fail(EADDRNOTAVAIL,
				   "none of the %u members is the endpoint %s of this host",
				   roster->count, endpoint->name);
}

int roster_make(const struct spinet_endpoint *endpoint, const char *const *members, size_t count,
		struct roster **roster)
{
	if (count == 0 || count > SPINET_MAX_MEMBERS)
		return spinet_fail(EINVAL, "a group has 1 to %d members, not %zu",
				   SPINET_MAX_MEMBERS, count);

	AUTO_FREE struct roster *made = calloc(1, roster_size(count));
	int error = 0;

	if (!made)
		return spinet_fail(ENOMEM, "out of memory");
	made->version = GROUP_VERSION;
	for (size_t i = 0; i < count && !error; i++)
		error = add_member(endpoint, made, members[i]);
	if (!error)
		error = find_own_rank(endpoint, made);
	if (!error)
		*roster = take_pointer(&made);
	return error;
}

/* A host may be spelt in two ways; and one name may be a loopback address on that host alone. */
static bool is_same_member(const struct member *own, const struct member *other)
{
	const struct spin_address *a = &own->address;
	const struct spin_address *b = &other->address;
	const bool has_loopback = host_is_loopback(a->host) || host_is_loopback(b->host);

	return a->port == b->port && memcmp(a->endpoint, b->endpoint, sizeof(a->endpoint)) == 0 &&
	       (memcmp(a->host, b->host, sizeof(a->host)) == 0 ||
		(has_loopback && strncasecmp(own->text, other->text, MEMBER_TEXT) == 0));
}

static int name_difference(const struct roster *own, const struct roster *other, uint32_t rank)
{
	const struct member *a = &own->members[rank];
	const struct member *b = &other->members[rank];
	const bool look_alike = strncmp(a->text, b->text, MEMBER_TEXT) == 0;
	const struct address_text first = address_format(&a->address, 0);
	const struct address_text second = address_format(&b->address, 0);

	return spinet_fail(
		EPROTO, "the members disagree on the list: rank %u is %s for %s, but %.*s for %.*s",
		rank, look_alike ? first.text : a->text, own->owner, MEMBER_TEXT,
		look_alike ? second.text : b->text, MEMBER_TEXT, other->owner);
}

int roster_compare(const struct roster *own, const struct roster *other, uint64_t length)
{
	if (length < sizeof(*other) || other->version != GROUP_VERSION ||
	    length != roster_size(other->count))
		return spinet_fail(EPROTO,
				   "a member has a libspinet whose groups are not those of %s",
				   own->owner);
	if (other->count != own->count)
		return spinet_fail(
			EPROTO,
			"the members disagree on the list: it has %u members for %s, but "
			"%u for %.*s",
			own->count, own->owner, other->count, MEMBER_TEXT, other->owner);
	for (uint32_t rank = 0; rank < own->count; rank++) {
		if (!is_same_member(&own->members[rank], &other->members[rank]))
			return name_difference(own, other, rank);
	}
	return 0;
}
