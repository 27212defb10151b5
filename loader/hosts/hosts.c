/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A list of hosts, and its text. */
#include "hosts/hosts.h"

#include <ctype.h>
#include <string.h>

#include "base/address.h"
#include "base/options.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:"
#define LONGEST_HOST	263 /* a DNS name, and a port */

struct entry {
	char *host;
	size_t slot;
};

struct spinet_hosts {
	char endpoint[SPINET_MAX_NAME + 1];
	json_t *slots; /* so far, by host in lower case */
	size_t count;
	size_t capacity;
	struct entry *entries;
	char **addresses;
};

int hosts_create(const char *endpoint, struct spinet_hosts **hosts)
{
	const char *name = endpoint ? endpoint : DEFAULT_ENDPOINT;
	const int error = name_check("an endpoint", name);

	if (error)
		return error;
	*hosts = calloc(1, sizeof(**hosts));
	if (!*hosts)
		return spinet_fail(ENOMEM, "out of memory");
	memcpy((*hosts)->endpoint, name, strlen(name) + 1);
	(*hosts)->slots = json_object();
	return 0;
}

void spinet_hosts_free(struct spinet_hosts *hosts)
{
	if (!hosts)
		return;
	for (size_t i = 0; i < hosts->count; i++) {
		free(hosts->entries[i].host);
		free(hosts->addresses[i]);
	}
	json_decref(hosts->slots);
	free(hosts->entries);
	free(hosts->addresses);
	free(hosts);
}

static int check_host(const char *host)
{
	const bool has_brackets = *host == '[';
	const char *rest = host + has_brackets + strspn(host + has_brackets, HOST_CHARACTERS);

	if (has_brackets && *rest == ']')
		rest += 1 + strspn(rest + 1, ":0123456789");
	else if (has_brackets)
		rest = host;
	if (*rest == '[')
		return spinet_fail(EINVAL, "\"%.64s\": ranges are not expanded; name each host",
				   host);
	if (*rest || !*host || *host == '-' || strlen(host) > LONGEST_HOST)
		return spinet_fail(EINVAL, "\"%.64s\" is no host name or address", host);
	return 0;
}

static bool make_room(struct spinet_hosts *hosts)
{
	const size_t capacity = hosts->capacity ? 2 * hosts->capacity : 16;

	if (hosts->count < hosts->capacity)
		return true;

	struct entry *entries = reallocarray(hosts->entries, capacity, sizeof(*entries));

	if (!entries)
		return false;
	hosts->entries = entries;

	char **addresses = reallocarray(hosts->addresses, capacity, sizeof(*addresses));

	if (!addresses)
		return false;
	hosts->addresses = addresses;
	hosts->capacity = capacity;
	return true;
}

/* Returns the number of the host's next slot. */
static int take_slot(struct spinet_hosts *hosts, const char *host)
{
	char key[LONGEST_HOST + 1] = "";

	for (size_t i = 0; host[i]; i++)
		key[i] = (char)tolower((unsigned char)host[i]);

	const json_int_t slot = json_integer_value(json_object_get(hosts->slots, key));

	if (json_object_set_new(hosts->slots, key, json_integer(slot + 1)) < 0)
		return spinet_fail(ENOMEM, "out of memory");
	return (int)slot;
}

int hosts_add(struct spinet_hosts *hosts, const char *host, const char *endpoint)
{
	char name[2 * SPINET_MAX_NAME];
	char *address;
	int error = check_host(host);

	if (!error && hosts->count == SPINET_MAX_HOSTS)
		error = spinet_fail(E2BIG, "a list has at most %d slots", SPINET_MAX_HOSTS);

	const int slot = error ? error : take_slot(hosts, host);

	if (slot < 0)
		return slot;
	snprintf(name, sizeof(name), slot ? "%s.%d" : "%s", hosts->endpoint, slot);
	endpoint = endpoint ? endpoint : name;
	error = name_check("an endpoint", endpoint + (*endpoint == MADE_NAME_MARK));
	if (error)
		return error;

	AUTO_FREE char *copy = strdup(host);

	if (!copy || !make_room(hosts) || asprintf(&address, "%s/%s", host, endpoint) < 0)
		return spinet_fail(ENOMEM, "out of memory");
	hosts->entries[hosts->count] = (struct entry){ take_pointer(&copy), (size_t)slot };
	hosts->addresses[hosts->count++] = address;
	return 0;
}

static int add_item(struct spinet_hosts *hosts, char *item)
{
	while (isspace((unsigned char)*item))
		item++;
	for (size_t end = strlen(item); end && isspace((unsigned char)item[end - 1]); end--)
		item[end - 1] = '\0';
	if (!*item)
		return spinet_fail(EINVAL, "entry %zu of the list of hosts is empty",
				   hosts->count + 1);

	const char *host = strsep(&item, "/");

	return hosts_add(hosts, host, item);
}

int spinet_hosts_parse(const char *list, const char *endpoint, struct spinet_hosts **hosts)
{
	if (list && *list == '@')
		return spinet_hosts_read(list + 1, endpoint, hosts);

	AUTO_FREE char *copy = strdup(list ? list : "");
	AUTO(spinet_hosts_free) struct spinet_hosts *made = NULL;
	int error = copy ? hosts_create(endpoint, &made) : spinet_fail(ENOMEM, "out of memory");

	for (char *rest = copy; rest && !error;)
		error = add_item(made, strsep(&rest, ","));
	if (!error)
		*hosts = take_pointer(&made);
	return error;
}

size_t spinet_hosts_count(const struct spinet_hosts *hosts)
{
	return hosts->count;
}

const char *const *spinet_hosts_addresses(const struct spinet_hosts *hosts)
{
	return (const char *const *)hosts->addresses;
}

const char *spinet_hosts_name(const struct spinet_hosts *hosts, size_t index)
{
	return index < hosts->count ? hosts->entries[index].host : NULL;
}

size_t spinet_hosts_slot(const struct spinet_hosts *hosts, size_t index)
{
	return index < hosts->count ? hosts->entries[index].slot : 0;
}

int spinet_hosts_open_endpoint(const struct spinet_hosts *hosts,
			       const struct spinet_endpoint_options *options,
			       struct spinet_endpoint **endpoint)
{
	struct spinet_endpoint_options how;
	size_t taken = 0;
	int error = options_copy(&how, options);

	how.size = sizeof(how);
	for (size_t i = 0; i < hosts->count && !error; i++) {
		struct spin_address address;

		error = address_parse(hosts->addresses[i], "", &address);
		if (error || !host_is_own(address.host))
			continue;
		how.name = address.endpoint;
		error = spinet_endpoint_open(&how, endpoint);
		if (error != -EADDRINUSE)
			return error ? error : (int)i;
		error = 0;
		taken++;
	}
	if (error)
		return error;
	if (taken)
		return spinet_fail(EADDRINUSE,
				   "other applications have all of this host's slots in the list "
				   "(%zu)",
				   taken);
	return spinet_fail(EADDRNOTAVAIL, "none of the %zu entries of the list is this host",
			   hosts->count);
}
