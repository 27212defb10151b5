/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of <spinet/hold.h>. */
#include <sys/param.h>

#include <internal/clock.h>
#include <spinet/hold.h>

#include "base/address.h"
#include "base/options.h"
#include "node/remote.h"

#define FIRST_PAUSE_NS	 (4 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (200 * MILLISECOND_NS)

/* The kernel takes a second or two to clear a GiB. */
#define PATIENCE_MS 300000

/* Takes the request, and repeats it until the node has done it. */
static int insist(const char *address, json_t *body)
{
	AUTO_JSON json_t *request = body;
	const char *name = address ? strchr(address, '/') : NULL;
	AUTO_FREE char *host = name ? strndup(address, (size_t)(name - address)) : NULL;
	const uint64_t deadline = now_ms() + PATIENCE_MS;

	if (!name)
		return spinet_fail(EINVAL, "\"%s\" names no endpoint; write HOST/ENDPOINT",
				   address ? address : "");
	if (name_check("an endpoint", name + 1))
		return -EINVAL;
	if (!host || json_object_set_new(request, "name", json_string(name + 1)) < 0)
		return spinet_fail(ENOMEM, "out of memory");
	for (uint64_t pause = FIRST_PAUSE_NS; now_ms() < deadline;
	     pause = MIN(2 * pause, LONGEST_PAUSE_NS)) {
		AUTO_JSON json_t *result = NULL;
		const int error = node_request_at(host, json_copy(request), &result);

		if (error || json_is_true(json_object_get(result, "ready")))
			return error;
		pause_ns(pause);
	}
	return spinet_fail(ETIMEDOUT, "%s: its memory is still not ready", address);
}

int spinet_hold(const char *address, uint64_t bytes, const struct spinet_hold_options *options)
{
	struct spinet_hold_options how;
	const int error = options_copy(&how, options);

	if (error)
		return error;
	return insist(address,
		      json_pack("{ss sI sI so}", "op", "hold", "bytes", (json_int_t)bytes, "rights",
				(json_int_t)how.rights, "function", json_any_text(how.function)));
}

int spinet_unhold(const char *address)
{
	return insist(address, json_pack("{ss}", "op", "unhold"));
}
