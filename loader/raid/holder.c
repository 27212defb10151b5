/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hosts that hold an array: their names and addresses. */
#include <sys/socket.h>

#include <spinet/node.h>

#include "raid/client.h"

#define MEMBER_PREFIX  "raid."
#define WITNESS_PREFIX "raid-w."

_Static_assert(sizeof(WITNESS_PREFIX) - 1 + SPINET_RAID_MAX_NAME <= SPINET_MAX_NAME,
	       "an array's name is a part of its endpoints'");

static struct spin_address address_of(const struct spin_raid_holder *holder)
{
	struct spin_address address = { .port = holder->port };

	memcpy(address.host, holder->host, sizeof(address.host));
	return address;
}

static struct spin_raid_holder holder_at(const struct spin_address *address, const char *name)
{
	struct spin_raid_holder holder = { .port = address->port };

	memcpy(holder.host, address->host, sizeof(holder.host));
	if (strlen(name) < sizeof(holder.name))
		memcpy(holder.name, name, strlen(name));
	return holder;
}

static int holder_parse(const char *text, struct spin_raid_holder *holder)
{
	struct spin_address address;
	const int error = address_parse(text, "", &address);

	if (error)
		return error;
	if (address.endpoint[0])
		return spinet_fail(EINVAL, "%s: an array takes a HOST[:PORT], with no endpoint",
				   text);
	if (host_is_loopback(address.host))
		return spinet_fail(EINVAL,
				   "%s is a loopback address, by which no other host can reach it; "
				   "give the address of a loaded interface",
				   text);
	*holder = holder_at(&address, text);
	return 0;
}

/* Two members that called each other by different families could not connect both ways. */
int holder_parse_beside(const char *text, const struct spin_raid_holder *other,
			struct spin_raid_holder *member)
{
	const int error = holder_parse(text, member);

	if (error || host_is_ipv4(member->host) == host_is_ipv4(other->host))
		return error;
	return spinet_fail(EINVAL, "%s: the members of an array are all IPv4 or all IPv6", text);
}

/* By default it is this host, at the address that a member sees. Connecting sends nothing. */
int holder_for_witness(const char *text, const struct spin_raid_holder *member,
		       struct spin_raid_holder *witness)
{
	struct spin_address address = address_of(member);
	char name[HOST_NAME_MAX + 1] = "";
	union socket_address place;

	if (text)
		return holder_parse(text, witness);
	address.port = SPINET_DEFAULT_PORT;

	socklen_t size = address_to_socket(&address, &place);
	AUTO_CLOSE int probe = socket(place.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (probe < 0 || connect(probe, &place.any, size) < 0 ||
	    getsockname(probe, &place.any, &size) < 0)
		return spinet_fail_errno("no way leads to %s", holder_name(member).text);
	address = address_from_socket(&place);
	address.port = 0;
	gethostname(name, sizeof(name) - 1);
	*witness = holder_at(&address, name);
	return 0;
}

bool holder_is_at(const struct spin_raid_holder *one, const struct spin_raid_holder *other)
{
	return memcmp(one->host, other->host, sizeof(one->host)) == 0 &&
	       (one->port == other->port || !one->port || !other->port);
}

struct address_text holder_host(const struct spin_raid_holder *holder)
{
	const struct spin_address address = address_of(holder);

	return address_format(&address, 0);
}

struct address_text holder_name(const struct spin_raid_holder *holder)
{
	struct address_text name = holder_host(holder);

	if (holder->name[0])
		snprintf(name.text, sizeof(name.text), "%.*s", (int)sizeof(holder->name),
			 holder->name);
	return name;
}

struct address_text holder_address(const struct spinet_raid *raid,
				   const struct spin_raid_holder *holder, bool is_witness)
{
	struct spin_address address = address_of(holder);

	snprintf(address.endpoint, sizeof(address.endpoint), "%s%s",
		 is_witness ? WITNESS_PREFIX : MEMBER_PREFIX, raid->name);
	return address_format(&address, 0);
}
