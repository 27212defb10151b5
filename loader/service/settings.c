/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the first `load` sets for the life of a node. */
#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <sys/sysinfo.h>

#include <spinet/node.h>

#include "service/service.h"

int settings_read(const json_t *request, struct settings *settings)
{
	const char *secret = json_text_of(request, "secret");
	const json_t *admins = json_object_get(request, "admin_group");
	const int64_t quota = json_number_of(request, "quota");
	const int64_t slots = json_number_of(request, "slots");
	const int64_t scratchpad = json_number_of(request, "scratchpad");
	const char *policy = json_text_of(request, "when_full");
	const int64_t port = json_number_of(request, "port");
	struct sysinfo machine = { 0 };

	sysinfo(&machine);
	*settings = (struct settings){
		.port = port ? (uint16_t)port : SPINET_DEFAULT_PORT,
		.slots = slots ? (uint32_t)slots : SPINET_DEFAULT_SLOTS,
		.scratchpad = scratchpad ? (uint32_t)scratchpad : SPINET_DEFAULT_SCRATCHPAD,
		.overflows = policy && strcmp(policy, "socket") == 0,
		.has_secret = secret != NULL,
		.has_admins = admins != NULL,
		.admins = (gid_t)json_integer_value(admins),
		.quota = quota > 0 ? (uint64_t)quota :
				     (uint64_t)machine.totalram * machine.mem_unit / 2,
	};
	if (secret && sodium_hex2bin(settings->secret, sizeof(settings->secret), secret,
				     strlen(secret), NULL, NULL, NULL) != 0)
		return spinet_fail(EINVAL, "the request's secret makes no sense");
	if (policy && !settings->overflows && strcmp(policy, "evict") != 0)
		return spinet_fail(EINVAL,
				   "\"%s\" is no policy for full slots; choose evict or socket",
				   policy);
	if (port < 0 || port > UINT16_MAX)
		return spinet_fail(EINVAL, "a port is from 1 to 65535, not %" PRId64, port);
	if (slots < 0 || slots > SPINET_MAX_SLOTS)
		return spinet_fail(EINVAL, "a node has 1 to %d slots", SPINET_MAX_SLOTS);
	if (scratchpad < 0 || scratchpad > SPINET_MAX_SCRATCHPAD)
		return spinet_fail(EINVAL, "a scratchpad has at most %u MiB",
				   SPINET_MAX_SCRATCHPAD >> 20);
	return 0;
}

static int refuse_change(const char *what)
{
	return spinet_fail(EBUSY, "the node was not loaded with that %s; unload it to change that",
			   what);
}

/* What a request leaves out stays as it is. */
int settings_check_same(const json_t *request, const struct settings *running)
{
	struct settings asked;
	const int error = settings_read(request, &asked);

	if (error)
		return error;
	if (json_number_of(request, "port") && asked.port != running->port)
		return spinet_fail(EBUSY,
				   "the node runs on port %u, not %u; unload it to change that",
				   running->port, asked.port);
	if (asked.has_secret && memcmp(asked.secret, running->secret, sizeof(asked.secret)) != 0)
		return refuse_change("secret");
	if (asked.has_admins && (!running->has_admins || asked.admins != running->admins))
		return refuse_change("admin group");
	if (json_number_of(request, "quota") && asked.quota != running->quota)
		return refuse_change("quota");
	if (json_text_of(request, "when_full") && asked.overflows != running->overflows)
		return refuse_change("policy for full slots");
	if (json_number_of(request, "slots") && asked.slots != running->slots)
		return refuse_change("number of slots");
	if (json_number_of(request, "scratchpad") && asked.scratchpad != running->scratchpad)
		return refuse_change("scratchpad");
	return 0;
}

json_t *settings_describe(const struct settings *settings)
{
	return json_pack("{sI sb so? sI}", "owner", (json_int_t)geteuid(), "secret",
			 settings->has_secret, "admin_group",
			 settings->has_admins ? json_integer(settings->admins) : NULL, "quota",
			 (json_int_t)settings->quota);
}
