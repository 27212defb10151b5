/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connecting, and the addresses behind handles. */
#include <string.h>
#include <sys/param.h>

#include "base/conduit.h"
#include "endpoint/endpoint.h"

#define PEERS_AT_ONCE 512U /* fit one request */

static void remember(struct spinet_endpoint *endpoint, spinet_peer peer,
		     const struct spin_address *address)
{
	if (peer)
		endpoint->peers[peer % NODE_CONNECTIONS] = (struct known_peer){ peer, *address };
}

/* Returns how many failed. */
static int connect_some(struct spinet_endpoint *endpoint, const struct spin_address *addresses,
			size_t count, spinet_peer *peers, uint32_t *statuses)
{
	json_t *list = json_array();
	int failed = 0;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, address_to_json(&addresses[i]));

	AUTO_LETTER struct letter request = { .body = json_pack("{ss so}", "op", "connect", "peers",
								list) };
	AUTO_LETTER struct letter reply = { 0 };
	const int error = conduit_call(endpoint->conduit, &request, SERVICE_TIMEOUT_MS, &reply);

	if (error)
		return error;
	if (json_array_size(reply.body) != count)
		return spinet_fail(ENOMEM, "out of memory");
	for (size_t i = 0; i < count; i++) {
		peers[i] = (spinet_peer)json_number_of(json_array_get(reply.body, i), "peer");
		statuses[i] = (uint32_t)json_number_of(json_array_get(reply.body, i), "status");
		remember(endpoint, peers[i], &addresses[i]);
		failed += statuses[i] != SPINET_OK;
	}
	return failed;
}

spinet_peer connect_soon(struct spinet_endpoint *endpoint, const struct spin_address *address)
{
	AUTO_LETTER struct letter request = { .body = json_pack("{ss s[o] sb}", "op", "connect",
								"peers", address_to_json(address),
								"soon", true) };
	AUTO_LETTER struct letter reply = { 0 };

	if (conduit_call(endpoint->conduit, &request, SERVICE_TIMEOUT_MS, &reply))
		return 0;
	return (spinet_peer)json_integer_value(json_array_get(reply.body, 0));
}

int peers_connect(struct spinet_endpoint *endpoint, const struct spin_address *addresses,
		  size_t count, spinet_peer *peers, uint32_t *statuses)
{
	int failed = 0;

	for (size_t done = 0; done < count; done += PEERS_AT_ONCE) {
		const int result =
			connect_some(endpoint, addresses + done, MIN(count - done, PEERS_AT_ONCE),
				     peers + done, statuses + done);

		if (result < 0)
			return result;
		failed += result;
	}
	return failed;
}

int spinet_connect_all(struct spinet_endpoint *endpoint, const char *const *addresses, size_t count,
		       spinet_peer *peers, uint32_t *statuses)
{
	AUTO_FREE struct spin_address *parsed = calloc(count + 1, sizeof(*parsed));

	if (!parsed)
		return spinet_fail(ENOMEM, "out of memory");
	for (size_t i = 0; i < count; i++) {
		const int error = address_parse(addresses[i], DEFAULT_ENDPOINT, &parsed[i]);

		if (error)
			return error;
		if (!parsed[i].port)
			parsed[i].port = endpoint->port;
	}
	return peers_connect(endpoint, parsed, count, peers, statuses);
}

int spinet_connect(struct spinet_endpoint *endpoint, const char *address, spinet_peer *peer)
{
	uint32_t status = SPINET_OK;
	const int failed = spinet_connect_all(endpoint, &address, 1, peer, &status);

	if (failed <= 0)
		return failed;
	return spinet_fail(status == SPINET_PEER_SILENT ? ETIMEDOUT :
			   status == SPINET_NO_ROUTE	? ENETUNREACH :
							  ECONNREFUSED,
			   "%s: %s", address, spinet_status_text(status));
}

const struct spin_address *peer_address(struct spinet_endpoint *endpoint, spinet_peer peer)
{
	const struct known_peer *known = &endpoint->peers[peer % NODE_CONNECTIONS];

	if (peer && known->handle == peer)
		return &known->address;

	AUTO_LETTER struct letter request = { .body = json_pack("{ss sI}", "op", "peer", "peer",
								(json_int_t)peer) };
	AUTO_LETTER struct letter reply = { 0 };
	struct spin_address address;

	if (conduit_call(endpoint->conduit, &request, SERVICE_TIMEOUT_MS, &reply) ||
	    address_from_json(reply.body, &address))
		return NULL;
	remember(endpoint, peer, &address);
	return &known->address;
}

int write_address(const struct spinet_endpoint *endpoint, const struct spin_address *address,
		  char *name, size_t size)
{
	const struct address_text text = address_format(address, endpoint->port);

	if (strlen(text.text) >= size)
		return spinet_fail(ERANGE, "the name %s needs more than %zu bytes", text.text,
				   size);
	memcpy(name, text.text, strlen(text.text) + 1);
	return 0;
}

int spinet_peer_name(struct spinet_endpoint *endpoint, spinet_peer peer, char *name, size_t size)
{
	const struct spin_address *address = peer_address(endpoint, peer);

	return address ? write_address(endpoint, address, name, size) : -ENOENT;
}
