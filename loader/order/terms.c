/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whether another member has been given the same group, and if not, what the difference is. */
#include <errno.h>

#include <internal/clock.h>

#include "base/address.h"
#include "order/member.h"

/* A name may be a loopback address on that host alone, as Debian's /etc/hosts has it. */
static bool has_same_host(const struct terms *own, uint32_t i, const struct terms *other,
			  uint32_t j)
{
	const struct spin_address *a = &own->hosts[i];
	const struct spin_address *b = &other->hosts[j];

	return a->port == b->port && memcmp(a->endpoint, b->endpoint, sizeof(a->endpoint)) == 0 &&
	       (memcmp(a->host, b->host, sizeof(a->host)) == 0 ||
		((host_is_loopback(a->host) || host_is_loopback(b->host)) &&
		 own->spellings[i] == other->spellings[j]));
}

/* Of two lists of one length; that length if there is none. */
static uint32_t first_difference(const struct terms *own, const struct terms *other)
{
	uint32_t rank = 0;

	while (rank < own->count && has_same_host(own, rank, other, rank))
		rank++;
	return rank;
}

bool terms_are_shared(const struct member *member, const struct bulletin *bulletin)
{
	const struct terms *own = &member->settings.terms;
	const struct terms *other = &bulletin->terms;

	return bulletin->version == GOSSIP_VERSION && other->count == own->count &&
	       other->resilience == own->resilience && other->silence == own->silence &&
	       first_difference(own, other) == own->count;
}

static struct address_text host_text(const struct terms *terms, uint32_t rank, uint16_t usual_port)
{
	struct spin_address address = terms->hosts[rank];

	if (!name_is_sound(address.endpoint))
		address.endpoint[0] = 0;
	return address_format(&address, usual_port);
}

void terms_fail(struct member *member, const struct bulletin *bulletin)
{
	const struct terms *own = &member->settings.terms;
	const struct terms *other = &bulletin->terms;
	const uint32_t sender = bulletin->rank % ORDER_MEMBERS;
	const uint32_t odd = first_difference(own, other);
	const uint16_t port = own->hosts[member->settings.self].port;
	const struct address_text address = host_text(other, sender, port);
	const char *who = address.text;

	each_bit(rank, all_ranks(member))
		if (has_same_host(own, rank, other, sender))
			who = member->settings.names[rank];

	if (bulletin->version != GOSSIP_VERSION)
		member_fail(member, EINVAL,
			    "the members disagree on the protocol: one has version %u, this one %u",
			    (uint32_t)bulletin->version, GOSSIP_VERSION);
	else if (other->count != own->count)
		member_fail(member, EINVAL,
			    "the members disagree on the list: %s has %u hosts, this member %u",
			    who, other->count, own->count);
	else if (odd < own->count)
		member_fail(
			member, EINVAL,
			"the members disagree on the list: for rank %u, %s has %s, this member %s (%s)",
			odd, who, host_text(other, odd, port).text, host_text(own, odd, port).text,
			member->settings.names[odd]);
	else if (other->resilience != own->resilience)
		member_fail(member, EINVAL,
			    "the members disagree on the resilience: %s has %u, this member %u",
			    who, other->resilience, own->resilience);
	else
		member_fail(member, EINVAL,
			    "the members disagree on the silence: %s has %g ms, this member %g ms",
			    who, (double)other->silence / MILLISECOND_NS,
			    (double)own->silence / MILLISECOND_NS);
}
