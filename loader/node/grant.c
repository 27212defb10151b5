/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that give rights to other hosts. */
#include <ctype.h>
#include <string.h>

#include <spinet/directory.h>

#include "base/address.h"
#include "base/error.h"
#include "node/request.h"

#define HOST_BITS 128U
#define IPV4_BITS 32U

static int add_network(json_t *networks, const char *text)
{
	const char *slash = strchr(text, '/');
	AUTO_FREE char *host = strndup(text, strcspn(text, "/"));
	struct spin_address address;
	const int error =
		host ? address_parse(host, "", &address) : spinet_fail(ENOMEM, "out of memory");

	if (error)
		return error;

	const unsigned long most = host_is_ipv4(address.host) ? IPV4_BITS : HOST_BITS;
	char *end = NULL;
	const unsigned long bits = slash ? strtoul(slash + 1, &end, 10) : most;

	if (address.port || (slash && (!isdigit((unsigned char)slash[1]) || *end || bits > most)))
		return spinet_fail(EINVAL, "%s: write HOST, or ADDRESS/BITS with at most %lu bits",
				   text, most);
	json_array_append_new(networks, json_pack("{so sI}", "host", address_to_json(&address),
						  "bits", (json_int_t)(HOST_BITS - most + bits)));
	return 0;
}

static int change_grants(const char *op, const char *right, const char *const *hosts, size_t count)
{
	AUTO_JSON json_t *networks = json_array();

	for (size_t i = 0; i < count; i++) {
		const int error = add_network(networks, hosts[i]);

		if (error)
			return error;
	}
	return node_request(json_pack("{ss so sO}", "op", op, "right", json_any_text(right),
				      "networks", networks),
			    NULL);
}

int spinet_grant(const char *right, const char *const *hosts, size_t count)
{
	return change_grants("grant", right, hosts, count);
}

int spinet_revoke(const char *right, const char *const *hosts, size_t count)
{
	return change_grants("revoke", right, hosts, count);
}
