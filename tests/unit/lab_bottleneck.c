/* A lab's links, on a clock of the test's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bench/statistics.h"
#include "cli/cli.h"
#include "internal/cleanup.h"
#include "lab/bottleneck.h"
#include "lab/support.h"

#define ETHERNET 14
#define CE	 3

static void test_a_burst_is_spaced_marked_and_cut(void **state)
{
	/* 1,000 bytes take 1 ms. */
	const struct lab_link link = {
		.delay_ns = 7, .rate = 8000000, .buffer = 8000, .ecn = true
	};
	struct bottleneck bottleneck = {};

	(void)state;
	for (uint64_t i = 0; i < 8; i++) {
		const struct passage passage =
			bottleneck_enter(&bottleneck, &link, SECOND_NS, 1000);

		assert_false(passage.overflowed);
		assert_int_equal(passage.congested, i > 2);
		assert_int_equal(passage.due_ns, SECOND_NS + (i + 1) * MILLISECOND_NS + 7);
	}
	assert_true(bottleneck_enter(&bottleneck, &link, SECOND_NS, 1000).overflowed);
	assert_false(
		bottleneck_enter(&bottleneck, &link, SECOND_NS + MILLISECOND_NS, 1000).overflowed);
	/* An idle link saves nothing up. */
	assert_int_equal(bottleneck_enter(&bottleneck, &link, 2 * SECOND_NS, 1000).due_ns,
			 2 * SECOND_NS + MILLISECOND_NS + 7);
}

static void test_rounding_does_not_add_up(void **state)
{
	const struct lab_link link = { .rate = 7000000000, .buffer = 1 << 20 };
	struct bottleneck bottleneck = {};
	struct passage passage;

	(void)state;
	for (int i = 0; i < 7000; i++)
		passage = bottleneck_enter(&bottleneck, &link, 0, 100);
	assert_int_equal(passage.due_ns, 800000);
	assert_false(passage.congested);
}

static void test_the_default_buffer(void **state)
{
	(void)state;
	assert_int_equal(bottleneck_default_buffer(&(struct lab_link){ .rate = 1000 }), 65536);
	assert_int_equal(bottleneck_default_buffer(&(struct lab_link){ .rate = 1000000000 }),
			 250000);
	assert_int_equal(bottleneck_default_buffer(&(struct lab_link){
				 .delay_ns = 10 * MILLISECOND_NS, .rate = 1000000000 }),
			 2500000);
}

static uint32_t header_sum(const uint8_t *header)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < 20; i += 2)
		sum += header[i] << 8 | header[i + 1];
	return sum % 0xffff;
}

static void test_marking_keeps_every_ipv4_checksum(void **state)
{
	(void)state;
	for (uint32_t checksum = 0; checksum <= 0xffff; checksum++) {
		for (uint8_t field = 0; field <= CE; field++) {
			uint8_t frame[ETHERNET + 20] = { [12] = 0x08,
							 0x00,
							 0x45,
							 0xb8 | field,
							 [ETHERNET + 10] = checksum >> 8,
							 checksum };
			const uint32_t before = header_sum(frame + ETHERNET);

			assert_int_equal(bottleneck_mark(frame, sizeof(frame)),
					 field && field != CE);
			assert_int_equal(frame[ETHERNET + 1], 0xb8 | (field ? CE : 0));
			assert_int_equal(header_sum(frame + ETHERNET), before);
		}
	}
}

static void test_marking_ipv6_and_nothing_else(void **state)
{
	uint8_t ipv6[ETHERNET + 40] = { [12] = 0x86, 0xdd, 0x60, 0x25 };
	uint8_t arp[ETHERNET + 28] = { [12] = 0x08, 0x06, 0x00, 0x11 };

	(void)state;
	assert_false(bottleneck_mark(ipv6, ETHERNET + 1));
	assert_true(bottleneck_mark(ipv6, sizeof(ipv6)));
	assert_int_equal(ipv6[ETHERNET + 1], 0x35);
	assert_false(bottleneck_mark(arp, sizeof(arp)));
}

static void test_rates_as_text(void **state)
{
	static const char *const wrong[] = {
		"",	  "100",  "100M",      "1GB/s",	  "0Mb/s",
		"-1Mb/s", "Mb/s", "1.2.3Mb/s", "1e3Mb/s", "99999999999Gb/s",
	};
	uint64_t rate = 0;

	(void)state;
	assert_true(!cli_parse_rate("2.5Gb/s", &rate));
	assert_int_equal(rate, 2500000000);
	assert_true(!cli_parse_rate("100mbit", &rate));
	assert_int_equal(rate, 100000000);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(!cli_parse_rate(wrong[i], &rate));
}

static void test_jain_index(void **state)
{
	(void)state;
	assert_float_equal(jain_index((const double[]){ 3, 3, 3, 3 }, 4), 1, 1e-6);
	assert_float_equal(jain_index((const double[]){ 0, 5, 0, 0 }, 4), 0.25, 1e-6);
	assert_float_equal(jain_index((const double[]){ 1, 3 }, 2), 0.8, 1e-6);
	assert_true(jain_index((const double[]){ 0, 0 }, 2) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_burst_is_spaced_marked_and_cut),
		cmocka_unit_test(test_rounding_does_not_add_up),
		cmocka_unit_test(test_the_default_buffer),
		cmocka_unit_test(test_marking_keeps_every_ipv4_checksum),
		cmocka_unit_test(test_marking_ipv6_and_nothing_else),
		cmocka_unit_test(test_rates_as_text),
		cmocka_unit_test(test_jain_index),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
