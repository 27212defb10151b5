/* The floating point of handlers, on the node's engine, against the CPU's. */
#include "support/app.h"
#include "support/command.h"
#include "support/numbers.h"

/* For each operation and width: over ten million in all. */
#define SEEDED_PAIRS ((size_t)420000)

#define COMPLEX_BYTES MIB

static struct couple set_up(const char *function)
{
	bed_pair();
	spinet_ok(1, "attach", function, fixture(function), "--endpoint", "sink");
	return couple_open();
}

static void pass_through(const struct couple *couple, const void *data, void *results,
			 uint64_t length, uint64_t tag)
{
	const struct posted posted = { spinet_receive(couple->receiver->endpoint, results, length,
						      RECEIVE_OPTIONS(.tag = tag)),
				       results };

	await_delivered(couple->sender,
			spinet_send(couple->sender->endpoint, couple->peer, data, length,
				    SEND_OPTIONS(.tag = tag)),
			SPINET_OK);
	await_received(couple->receiver, posted, SPINET_OK);
}

TEST(test_special_and_seeded_operands)
{
	const size_t count = SPECIAL_PAIRS + SEEDED_PAIRS;
	const uint64_t length = count * sizeof(struct pair);
	const struct couple couple = set_up("calculator");
	struct pair *pairs = (struct pair *)app_buffer(couple.sender, length);
	struct pair *results = (struct pair *)app_buffer(couple.receiver, length);
	uint64_t seed = 1;

	for (uint32_t bits = 32; bits <= 64; bits += 32) {
		for (uint32_t operation = 0; operation < IEEE_OPERATIONS; operation++) {
			for (size_t i = 0; i < count; i++)
				pairs[i] = i < SPECIAL_PAIRS ? special_pair(bits, operation, i) :
							       seeded_pair(bits, operation, &seed);
			pass_through(&couple, pairs, results, length, bits + operation);
			for (size_t i = 0; i < count; i++)
				assert_calculated(bits, operation, pairs[i], results[i].a);
		}
	}
}

static void assert_complex(const struct couple *couple, enum spinet_element element)
{
	static uint8_t firsts[COMPLEX_BYTES / 2];
	static uint8_t seconds[COMPLEX_BYTES / 2];
	static uint8_t expected[COMPLEX_BYTES];
	const struct spinet_combination sum = { SPINET_SUM, element };
	const struct spinet_combination product = { SPINET_PRODUCT, element };
	const size_t size = spinet_element_size(element);
	uint8_t *data = app_buffer(couple->sender, COMPLEX_BYTES);
	uint8_t *results = app_buffer(couple->receiver, COMPLEX_BYTES);

	seeded_elements(product, firsts, seconds, sizeof(firsts), element);
	for (size_t at = 0; at < sizeof(firsts); at += size) {
		memcpy(data + 2 * at, firsts + at, size);
		memcpy(data + 2 * at + size, seconds + at, size);
		cpu_accumulate(sum, memcpy(expected + 2 * at, firsts + at, size), seconds + at,
			       size);
		cpu_accumulate(product, memcpy(expected + 2 * at + size, firsts + at, size),
			       seconds + at, size);
	}
	pass_through(couple, data, results, COMPLEX_BYTES, 4 * size);
	assert_accumulated(product, results, expected, COMPLEX_BYTES);
}

TEST(test_complex_sums_and_products)
{
	const struct couple couple = set_up("complex");

	assert_complex(&couple, SPINET_FLOAT_COMPLEX);
	assert_complex(&couple, SPINET_DOUBLE_COMPLEX);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_special_and_seeded_operands),
		BED_TEST(test_complex_sums_and_products),
	};

	bed_begin("handler_float", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
