#include "support/computations.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "bench/peer/peer.h"
#include "support/function_source.h"
#include "support/pattern.h"

#define LONGEST_RESULT (9 * LONGEST_INPUT)

struct algorithm {
	const char *function;
	uint64_t block; /* that lengths must be multiples of */
	size_t shortest_key;
	size_t longest_key;
	peer_compute *oracles[2];
};

static const struct algorithm algorithms[] = {
	{ "md5", 1, 0, 0, { openssl_compute, tomcrypt_compute } },
	{ "sha256", 1, 0, 0, { openssl_compute, tomcrypt_compute } },
	{ "crc32c", 1, 0, 0, { isal_compute } },
	{ "des", 8, 8, 8, { openssl_compute, tomcrypt_compute } },
	{ "rc6", 16, 8, 128, { tomcrypt_compute } },
	{ "chacha20", 1, 32, 32, { openssl_compute, tomcrypt_compute } },
};

struct client client_open(const char *address)
{
	struct client client = { .app = app_open(0, NULL) };

	assert_succeeds(spinet_connect(client.app->endpoint, address, &client.peer));
	client.input = app_buffer(client.app, LONGEST_INPUT);
	client.result = app_buffer(client.app, LONGEST_RESULT);
	return client;
}

uint32_t client_call_as(struct client *client, const char *function, const char *const *assignments,
			uint64_t length, struct spinet_active_options how)
{
	struct spinet_endpoint *endpoint = client->app->endpoint;
	AUTO_OPENED struct spinet_function *parameters = NULL;
	spinet_operation receive = 0;
	struct spinet_event end;

	if (assignments)
		assert_succeeds(spinet_function_open(function, NULL, &parameters));
	for (; assignments && *assignments; assignments++)
		assert_succeeds(spinet_function_set(parameters, *assignments));
	how.size = sizeof(how);
	how.function = function;
	how.parameters = parameters;
	how.reply = !how.c.length;
	if (how.reply)
		assert_succeeds(receive = spinet_receive(endpoint, client->result, LONGEST_RESULT,
							 RECEIVE_OPTIONS(.tag = client->tag)));

	const spinet_operation send =
		spinet_send_active(endpoint, client->peer, client->input, length, &how,
				   SEND_OPTIONS(.tag = client->tag));

	assert_succeeds(send);
	end = await_event(client->app, SPINET_EVENT_DELIVERED, send);

	const uint32_t status = end.status == SPINET_MISSED ? (uint32_t)end.value : end.status;

	if (!how.reply)
		return status;
	if (status != SPINET_OK)
		spinet_cancel(endpoint, receive);
	end = await_event(client->app, SPINET_EVENT_RECEIVED, receive);
	/* No part of a failed call's output passes for a result. */
	assert_int_equal(end.status == SPINET_OK, status == SPINET_OK);
	client->result_length = end.length;
	client->tag++;
	client->app->backlog_count = 0; /* only SENT events */
	return status;
}

uint32_t client_call(struct client *client, const char *function, const char *const *assignments,
		     uint64_t length)
{
	return client_call_as(client, function, assignments, length,
			      (struct spinet_active_options){});
}

void assert_result(const struct client *client, uint32_t status, const void *expected,
		   uint64_t length)
{
	assert_string_equal(spinet_status_text(status), spinet_status_text(SPINET_OK));
	assert_int_equal(client->result_length, length);
	assert_true(memcmp(client->result, expected, length) == 0);
}

static void assign_bytes(char text[300], const char *name, const uint8_t *bytes, size_t length)
{
	const int used = sprintf(text, "%s=", name);

	sodium_bin2hex(text + used, 300 - used, bytes, length);
}

static uint32_t call_like(struct client *client, const struct computation *what, uint64_t length)
{
	const bool has_nonce = strcmp(what->function, "chacha20") == 0;
	char key[300], nonce[300], counter[32];

	assign_bytes(key, "key", what->key, what->key_length);
	assign_bytes(nonce, "nonce", what->nonce, sizeof(what->nonce));
	sprintf(counter, "counter=%u", what->counter);
	return client_call(client, what->function,
			   what->key_length ?
				   WORDS(key, what->decrypt ? "mode=decrypt" : "mode=encrypt",
					 has_nonce ? nonce : NULL, counter) :
				   NULL,
			   length);
}

static void assert_agree(struct client *client, const struct algorithm *algorithm, uint64_t length,
			 uint64_t seed, bool decrypt)
{
	AUTO_FREE uint8_t *expected = malloc(length + PEER_LONGEST_DIGEST);
	struct computation what = {
		.function = algorithm->function,
		.key_length = algorithm->shortest_key +
			      seed % (algorithm->longest_key - algorithm->shortest_key + 1),
		.counter = (uint32_t)(seed * 2654435761U) / 2,
		.decrypt = decrypt,
	};

	pattern_fill(what.key, sizeof(what.key), seed + 1);
	pattern_fill(what.nonce, sizeof(what.nonce), seed + 2);

	const uint32_t status = call_like(client, &what, length);

	for (size_t i = 0; i < ARRAY_SIZE(algorithm->oracles) && algorithm->oracles[i]; i++) {
		const int64_t made = algorithm->oracles[i](&what, client->input, length, expected);

		assert_true(made >= 0);
		if (status != SPINET_OK || client->result_length != (uint64_t)made ||
		    memcmp(client->result, expected, made) != 0)
			fail_msg("%s of %" PRIu64 " bytes (seed %" PRIu64
				 ", decrypt %d) differs from library %zu: %s",
				 what.function, length, seed, decrypt, i,
				 spinet_status_text(status));
	}
}

void assert_libraries_agree(struct client *client, uint64_t length)
{
	pattern_fill(client->input, length + 16, length);
	for (size_t i = 0; i < ARRAY_SIZE(algorithms); i++) {
		const struct algorithm *algorithm = &algorithms[i];
		const uint64_t below = length / algorithm->block * algorithm->block;

		for (uint64_t whole = below; whole < length + algorithm->block;
		     whole += algorithm->block)
			for (int decrypt = 0; decrypt <= (algorithm->block > 1); decrypt++)
				assert_agree(client, algorithm, whole, length,
					     algorithm->block > 1 ? decrypt : length % 2);
	}
}

void fill_compressible(uint8_t *bytes, uint64_t length, uint64_t seed)
{
	pattern_fill(bytes, length, seed);
	for (uint64_t at = 1; at + 3 < length;) {
		const uint64_t far = 1 + (bytes[at] | bytes[at + 1] << 8) % 600;
		const uint64_t distance = bytes[at + 2] % 4 ? far : 1 + far % 3;
		const uint64_t end = at + bytes[at + 3] % 40;
		const uint64_t noise = 1 + bytes[at + 2] / 4 % 12;

		for (; at < end && at < length && distance <= at; at++)
			bytes[at] = bytes[at - distance];
		at += noise;
	}
}

uint64_t assert_round_trip(struct client *client, uint64_t length)
{
	AUTO_FREE uint8_t *original = malloc(length + 1);

	memcpy(original, client->input, length);
	assert_int_equal(client_call(client, "compress", NULL, length), SPINET_OK);

	const uint64_t packed = client->result_length;

	assert_in_range(packed, 14, 14 + length + 2 * ((length + KIB - 1) / KIB));
	memcpy(client->input, client->result, packed);
	assert_result(client, client_call(client, "decompress", NULL, packed), original, length);
	return packed;
}
