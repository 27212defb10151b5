/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The node that runs here, by its status alone; or the room for one. */
#include <netinet/in.h>

#include "base/conduit.h"
#include "checkup/parts.h"

/* Other drops come of loss and repeats, or of what a function decides. */
static const struct telling_drop {
	const char *reason;
	const char *what;
	const char *fix;
} telling_drops[] = {
	{ "checksum", "had a wrong checksum",
	  "look for errors in `ip -s link`; a sender behind a veth needs `ethtool -K IFACE tx off`" },
	{ "version", "were not in this release's wire format",
	  "run one release on every host, and keep other traffic off the node's port" },
	{ "loop", "were forwarded in a circle",
	  "compare `spinet directory show` on the hosts that forward" },
	{ "no_entry", "went to an empty entry of the directory",
	  "fill it with `spinet directory set`" },
};

static bool port_is_taken(int family)
{
	const struct sockaddr_in6 any6 = { .sin6_family = AF_INET6,
					   .sin6_port = htons(SPINET_DEFAULT_PORT) };
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = any6.sin6_port };
	AUTO_CLOSE int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const int result = family == AF_INET ? bind(fd, (const void *)&any, sizeof(any)) :
					       bind(fd, (const void *)&any6, sizeof(any6));

	return result < 0 && errno == EADDRINUSE;
}

static void check_port(struct checkup *checkup)
{
	if (port_is_taken(AF_INET) || port_is_taken(AF_INET6))
		checkup_add(checkup, "port", FINDING_FAILED,
			    "end what `ss -ulpn` shows there, or use `spinet load --port`",
			    "another socket has UDP port %d", SPINET_DEFAULT_PORT);
	else
		checkup_add(checkup, "port", FINDING_OK, NULL, "UDP port %d is free",
			    SPINET_DEFAULT_PORT);
}

static void check_drops(struct checkup *checkup, const json_t *drops)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(telling_drops); i++) {
		const struct telling_drop *drop = &telling_drops[i];
		const long long count = json_number_of(drops, drop->reason);

		if (count)
			checkup_add(checkup, "drops", FINDING_WARNING, drop->fix,
				    "packets that %s: %lld", drop->what, count);
		any |= count != 0;
	}
	if (!any)
		checkup_add(checkup, "drops", FINDING_OK, NULL, "none that points to a fault");
}

static void check_service(struct checkup *checkup, const json_t *status)
{
	static const char *const engines[] = { "native", "generic", "socket" };
	const json_t *service = json_object_get(status, "service");
	const json_t *first = json_array_get(json_object_get(status, "interfaces"), 0);
	const char *engine = json_text_of(first, "engine");

	/* Behind an offloading NIC, the native engine is the one to check. */
	for (size_t i = 0; i < ARRAY_SIZE(engines) && engine; i++) {
		if (strcmp(engine, engines[i]) == 0)
			checkup->engine = engines[i];
	}
	if (json_number_of(service, "standby_pid"))
		checkup_add(checkup, "node", FINDING_OK, NULL,
			    "it answers: engine %s, UDP port %lld", engine ? engine : "none",
			    (long long)json_number_of(status, "port"));
	else
		checkup_add(checkup, "node", FINDING_WARNING,
			    "raise its limit of processes, then unload and load it",
			    "its service has no standby, so the node would end with it");
}

json_t *checkup_node(struct checkup *checkup)
{
	AUTO_FREE char *text = NULL;
	const int error = spinet_node_status(&text);
	json_t *status = error ? NULL : json_loads(text, JSON_ALLOW_NUL, NULL);

	if (status) {
		check_service(checkup, status);
		check_drops(checkup, json_object_get(status, "drops"));
	} else if (conduit_found_nobody(error)) {
		checkup_add(checkup, "node", FINDING_OK, NULL,
			    "none is loaded in this network namespace");
		check_port(checkup);
	} else {
		checkup_add(
			checkup, "node", FINDING_FAILED,
			"if `spinet-node` is stopped, continue it; if it is stuck, kill it, and its standby takes over",
			"%s", error ? spinet_error() : "its status cannot be read");
	}
	return status;
}
