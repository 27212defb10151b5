/* Addresses and names. Only the parser that looks no name up is called, so nothing is sent. */
#include <arpa/inet.h>
#include <spinet/endpoint.h>

#include "base/address.h"
#include "cli/words.h"
#include "fuzz/support/fuzz.h"

/* A part must not be read as another number than the one that it shows. */
static void compare_with_text(const struct spin_address *address, const char *text)
{
	AUTO_FREE char *place = strndup(text, strcspn(text, "/"));
	char *host = place + (place[0] == '[');
	uint8_t bytes[16];

	require(strcmp(address->endpoint, strchr(text, '/') ? strchr(text, '/') + 1 : "") == 0);
	if (address->port) {
		char *colon = strrchr(place, ':');

		require(colon[1 + strspn(colon + 1, "0123456789")] == '\0');
		require(strtoul(colon + 1, NULL, 10) == address->port);
		*colon = '\0';
	}
	host[strcspn(host, "]")] = '\0';
	if (inet_pton(AF_INET, host, bytes) == 1)
		require(host_is_ipv4(address->host) && memcmp(address->host + 12, bytes, 4) == 0);
	else
		require(inet_pton(AF_INET6, host, bytes) == 1 &&
			memcmp(address->host, bytes, 16) == 0);
}

static void try_address(const char *text)
{
	AUTO_JSON json_t *json = json_string_nocheck(text);
	AUTO_JSON json_t *printed = NULL;
	struct spin_address address, again;

	forget_error();
	if (refused(address_from_json(json, &address)))
		return;
	compare_with_text(&address, text);
	require(address.endpoint[0] == '\0' || name_is_sound(address.endpoint));
	printed = address_to_json(&address);
	require(address_from_json(printed, &again) == 0);
	require(memcmp(&again, &address, sizeof(address)) == 0);
}

/* The library, the command line and the network's check must mean the same by a name. */
static void try_name(const char *text)
{
	char padded[SPINET_MAX_NAME + 1] = {};
	const char *field;

	forget_error();

	const bool is_name = !refused(name_check("an endpoint", text));

	memcpy(padded, text, strnlen(text, sizeof(padded)));
	require(is_name == !cli_parse_endpoint(text, &field));
	require(text[0] == MADE_NAME_MARK ? !is_name : is_name == name_is_sound(padded));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = fuzz_text(data, size);

	try_address(text);
	try_name(text);
	return 0;
}
