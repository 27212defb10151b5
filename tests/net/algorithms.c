/* The shipped ciphers, hashes, compressor and `alu`. Loading them costs, so all share one lab. */
#include <string.h>

#include "bench/peer/peer.h"
#include "support/computations.h"
#include "support/pattern.h"

#define KEY8  "key=0123456789abcdef"
#define KEY32 "key=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

/* Of blocks, of the hashes' padding, of the compressor's blocks, of segments, and of the window. */
static const uint64_t boundaries[] = {
	1,   8,	  16,	   32,		 56,	  64,	       120,
	128, KIB, SEGMENT, SEGMENT + 56, 2 * KIB, 2 * SEGMENT, 128 * SEGMENT
};

static const char *const operations[] = { "add", "subtract", "multiply", "min", "max",
					  "and", "or",	     "xor",	 "copy" };

static uint32_t operate(size_t operation, uint32_t a, uint32_t b, bool is_signed)
{
	const bool less = is_signed ? (int32_t)a < (int32_t)b : a < b;
	const uint32_t results[] = { a + b, a - b, a * b, less ? a : b, less ? b : a, a & b,
				     a | b, a ^ b, a };

	return results[operation];
}

static void check_alu_with_constants(struct client *client)
{
	const uint32_t *words = (uint32_t *)client->input;
	uint32_t expected[SEGMENT];

	pattern_fill(client->input, sizeof(expected), 1);
	for (size_t operation = 0; operation < ARRAY_SIZE(operations); operation++) {
		for (int is_signed = 0; is_signed <= 1; is_signed++) {
			const uint64_t length =
				(is_signed ? SEGMENT : 3 * SEGMENT) + 4 * operation - 8;
			const int64_t operand = is_signed ? -123456789 : 3000000001;

			for (size_t i = 0; i < length / 4; i++)
				expected[i] =
					operate(operation, words[i], (uint32_t)operand, is_signed);
			assert_result(client,
				      client_call(client, "alu",
						  WORDS(word("operation=%s", operations[operation]),
							word("operand=%ld", operand),
							is_signed ? NULL : "type=uint32"),
						  length),
				      expected, length);
		}
	}
}

/* C = A op B, all in the scratchpad, with the operation as the message's sub-operation. */
static void check_alu_with_vectors(struct client *client)
{
	const struct spinet_vector a = { 4, 2 * SEGMENT + 4 }, b = { MIB, a.length },
				   c = { 2 * MIB, a.length };
	uint32_t words[2][SEGMENT], expected[SEGMENT];

	for (size_t i = 0; i < 2; i++) {
		pattern_fill(words[i], a.length, i);
		memcpy(client->input, words[i], a.length);
		assert_int_equal(client_call_as(client, NULL, NULL, a.length,
						(struct spinet_active_options){ .c = i ? b : a }),
				 SPINET_OK);
	}
	for (uint32_t operation = 0; operation < ARRAY_SIZE(operations); operation++) {
		const struct spinet_active_options how = {
			.operation = operation + 1, .a = a, .b = b, .c = c
		};

		for (size_t i = 0; i < a.length / 4; i++)
			expected[i] = operate(operation, words[0][i], words[1][i], true);
		assert_int_equal(client_call_as(client, "alu", NULL, 0, how), SPINET_OK);
		assert_result(client,
			      client_call_as(client, NULL, NULL, 0,
					     (struct spinet_active_options){ .a = c }),
			      expected, c.length);
	}
	assert_int_equal(client_call_as(client, "alu", NULL, b.length + 4,
					(struct spinet_active_options){ .b = b }),
			 SPINET_BAD_LENGTH);
	assert_int_equal(client_call_as(client, "alu", NULL, 4,
					(struct spinet_active_options){ .operation = 10 }),
			 SPINET_BAD_PARAMETER);
}

static void check_refusals(struct client *client)
{
	static const struct {
		const char *function;
		const char *assignments[3];
		uint64_t length;
		uint32_t status;
	} refusals[] = {
		{ "des", { KEY8 }, 2 * SEGMENT + 4, SPINET_BAD_LENGTH },
		{ "des", {}, 8, SPINET_BAD_PARAMETER },
		{ "des", { "key=01234567890123" }, 8, SPINET_BAD_PARAMETER },
		{ "rc6", { KEY8 }, 24, SPINET_BAD_LENGTH },
		{ "rc6", { "key=01234567890123" }, 16, SPINET_BAD_PARAMETER },
		{ "chacha20", { KEY8 }, 1, SPINET_BAD_PARAMETER },
		{ "chacha20", { KEY32, "nonce=01" }, 1, SPINET_BAD_PARAMETER },
		{ "chacha20", { KEY32, "counter=0xffffffff" }, 65, SPINET_BAD_LENGTH },
		{ "chacha20", { KEY32, "counter=0xffffffff" }, 64, SPINET_OK },
		{ "alu", {}, 6, SPINET_BAD_LENGTH },
		{ "alu", { "operand=4G" }, 4, SPINET_BAD_PARAMETER },
		{ "decompress", {}, 0, SPINET_BAD_DATA },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		const uint32_t status = client_call(client, refusals[i].function,
						    refusals[i].assignments, refusals[i].length);

		if (status != refusals[i].status)
			fail_msg("row %zu: %s", i, spinet_status_text(status));
	}
}

static void check_tag_in_nonce(struct client *client)
{
	struct computation what = { "chacha20", .key_length = 32,
				    .nonce = { 9, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8 ^ 0xf0 } };
	const uint64_t tag = client->tag;
	uint8_t expected[100];

	for (uint8_t i = 0; i < 32; i++)
		what.key[i] = i;
	assert_int_equal(openssl_compute(&what, client->input, 100, expected), 100);
	client->tag = 0x0102030405060708;
	assert_result(
		client,
		client_call(client, "chacha20",
			    WORDS(KEY32, "nonce=0900000000000000000000f0", "tag_in_nonce=true"),
			    100),
		expected, 100);
	client->tag = tag;
}

static void check_compression(struct client *client)
{
	memset(client->input, 0, MIB);
	assert_true(assert_round_trip(client, MIB) < MIB / 7);
	fill_compressible(client->input, 100000, 1);
	assert_true(assert_round_trip(client, 100000) < 80000);
	pattern_fill(client->input, 100000, 1);
	assert_round_trip(client, 100000);
}

/* A flipped bit may give another way to write the same bytes, but never other bytes. */
static void check_damage(struct client *client)
{
	uint8_t original[200];

	fill_compressible(original, sizeof(original), 3);
	memcpy(client->input, original, sizeof(original));

	const uint64_t packed = assert_round_trip(client, sizeof(original));

	for (uint64_t at = 0; at < packed; at++) {
		uint32_t status;

		assert_int_equal(client_call(client, "decompress", NULL, at), SPINET_BAD_DATA);
		client->input[at] ^= 1 << at % 8;
		status = client_call(client, "decompress", NULL, packed);
		client->input[at] ^= 1 << at % 8;
		if (status != SPINET_BAD_DATA)
			assert_result(client, status, original, sizeof(original));
	}
	assert_int_equal(client_call(client, "decompress", NULL, packed + 1), SPINET_BAD_DATA);

	/* By now much of the output has left. */
	fill_compressible(client->input, 300000, 4);

	const uint64_t longer = assert_round_trip(client, 300000);

	client->input[longer - 1] ^= 1;
	assert_int_equal(client_call(client, "decompress", NULL, longer), SPINET_BAD_DATA);
}

TEST(test_results_on_a_rough_link)
{
	bed_rough_pair();

	struct client client = client_open(address_of(1, "call"));

	for (size_t i = 0; i < ARRAY_SIZE(boundaries); i++) {
		for (uint64_t length = boundaries[i] - 1; length <= boundaries[i] + 1; length++) {
			assert_libraries_agree(&client, length);
			fill_compressible(client.input, length, length);
			assert_round_trip(&client, length);
		}
	}
	check_alu_with_constants(&client);
	check_alu_with_vectors(&client);
	check_refusals(&client);
	check_tag_in_nonce(&client);
	check_compression(&client);
	check_damage(&client);
	assert_faults_happened();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { BED_TEST(test_results_on_a_rough_link) };

	bed_begin("algorithms", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("algorithms", tests, NULL, NULL);
}
