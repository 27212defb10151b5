/* The figures of `spinet bench`: summaries, the choice among settings, floors and the peer's tree.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bench/content.h"
#include "bench/output/plot.h"
#include "bench/row.h"
#include "bench/workloads/relay.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_near(value, expected) assert_float_equal((value), (expected), 1e-4)

/* Adds first, first + step, ... in a scrambled order. `count` must not be a multiple of 7. */
static void add_steps(struct samples *samples, double first, double step, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		assert_int_equal(samples_add(samples, first + step * (i * 7 % count)), 0);
}

static struct summary summary_of(double first, double step, uint32_t count, bool higher_is_better)
{
	SCOPED(samples_free) struct samples samples = {};

	add_steps(&samples, first, step, count);
	return samples_summarize(&samples, higher_is_better);
}

TEST(test_median_of_odd_and_even_counts)
{
	assert_near(summary_of(42, 0, 1, false).median, 42);
	assert_near(summary_of(1, 1, 5, false).median, 3);
	assert_near(summary_of(1, 1, 4, false).median, 2.5);
}

TEST(test_p99_is_the_bad_end)
{
	assert_near(summary_of(1, 1, 1000, false).p99, 990);
	assert_near(summary_of(1, 1, 1000, true).p99, 11);
	assert_near(summary_of(1, 1, 99, false).p99, 99);
	assert_near(summary_of(1, 1, 99, true).p99, 1);
}

TEST(test_spread_is_the_middle_half_over_the_median)
{
	assert_near(summary_of(10, 10, 5, false).spread, 20.0 / 30);
	assert_near(summary_of(3, 0, 5, false).spread, 0);
	assert_near(summary_of(-2, 1, 5, false).spread, 0);
}

/* Three samples: `step` below the median, on it, and above it. */
static void enter(struct contest *contest, const char *name, enum role role, double median,
		  double step)
{
	const struct contender contender = { .name = name, .role = role };

	contest_add(contest, &contender, "about %g", median);
	add_steps(&contest->contenders[contest->count - 1].series[0], median - step, step, 3);
}

static json_t *judge(const struct row *row)
{
	SCOPED(contest_free) struct contest contest = {};

	enter(&contest, CONTEST_SPINET, ROLE_SPINET, 10, 2);
	enter(&contest, "peer", ROLE_PEER, 22, 1);
	enter(&contest, "peer", ROLE_PEER, 20, 10);
	enter(&contest, "peer", ROLE_PEER, 40, 30);
	enter(&contest, "ceiling", ROLE_REFERENCE, 5, 0);
	return row_build("test", row, &contest);
}

static void assert_peer(json_t *row, double median, double p99, const char *setting)
{
	double found[4] = {};
	const char *text = NULL;

	assert_int_equal(json_unpack(row, "{s{sf!} s{sf!} s{s{sf sf ss}}}", "peers", "peer",
				     &found[0], "references", "ceiling", &found[1], "details",
				     "peer", "p99", &found[2], "ratio", &found[3], "setting",
				     &text),
			 0);
	assert_near(found[0], median);
	assert_near(found[1], 5);
	assert_near(found[2], p99);
	assert_near(found[3], 10 / median);
	assert_string_equal(text, setting);
}

static bool is_met(const json_t *row, size_t index)
{
	const json_t *floor = json_array_get(json_object_get(row, "floors"), index);

	assert_non_null(floor);
	return json_is_true(json_object_get(floor, "met"));
}

TEST(test_times_meet_the_peers_best_median_and_best_tail)
{
	const struct row times = { "case", "us",
				   .floors = { { STATISTIC_MEDIAN, "peer", 0.5 },
					       { STATISTIC_P99, "peer", 0.5 },
					       { STATISTIC_MEDIAN, NULL, 10 },
					       { STATISTIC_MEDIAN, NULL, 9 } } };
	AUTO_JSON json_t *row = judge(&times);

	assert_peer(row, 20, 23, "about 20");
	assert_true(is_met(row, 0));
	assert_false(is_met(row, 1));
	assert_true(is_met(row, 2));
	assert_false(is_met(row, 3));
}

TEST(test_rates_are_judged_the_other_way)
{
	const struct row rates = { "case", "Gb/s", .higher_is_better = true,
				   .floors = { { STATISTIC_MEDIAN, "peer", 0.25 },
					       { STATISTIC_MEDIAN, "peer", 0.3 } } };
	AUTO_JSON json_t *row = judge(&rates);

	assert_peer(row, 40, 21, "about 40");
	assert_true(is_met(row, 0));
	assert_false(is_met(row, 1));
}

TEST(test_no_row_without_samples)
{
	const struct row absent_peer = { "case", "us", .floors = { { STATISTIC_MEDIAN, "x", 1 } } };
	const struct row empty_series = { "case", "us", .series = 1 };

	assert_null(judge(&absent_peer));
	assert_null(judge(&empty_series));
}

TEST(test_a_plot_escapes_its_text_and_shows_a_near_miss)
{
	const struct row times = { "<a>", "us", .aims = { { STATISTIC_MEDIAN, "peer", 0.499 } } };
	AUTO_JSON json_t *rows = json_pack("[o]", judge(&times));
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&text, &size);

	plot_draw(file, rows);
	assert_int_equal(fclose(file), 0);
	assert_non_null(strstr(text, ">&#60;a&#62; (us; lower is better)<"));
	assert_non_null(strstr(text, ">aim: median at most 0.499x peer: 0.5000x, MISSED<"));
}

TEST(test_wrong_and_stale_bytes_fail)
{
	uint8_t sent[100];
	uint8_t found[100];

	content_fill(sent, sizeof(sent));
	memcpy(found, sent, sizeof(found));
	found[99] ^= 2;
	assert_true(content_check_and_clear(found, sent, sizeof(sent)) < 0);
	found[99] ^= 2;
	assert_int_equal(content_check_and_clear(found, sent, sizeof(sent)), 0);
	assert_true(content_check_and_clear(found, sent, sizeof(sent)) < 0);
}

TEST(test_relays_use_the_trees_of_the_broadcast_function)
{
	static const uint32_t binomial[RELAY_HOSTS] = { 0, 0, 0, 0, 3, 0, 5, 5, 7 };
	static const uint32_t binary[RELAY_HOSTS] = { 0, 0, 1, 1, 3, 0, 5, 5, 7 };
	uint32_t parents[RELAY_HOSTS] = {};

	relay_plan_tree(RELAY_HOSTS, 4096, parents);
	assert_memory_equal(parents, binomial, sizeof(parents));
	relay_plan_tree(RELAY_HOSTS, 4097, parents);
	assert_memory_equal(parents, binary, sizeof(parents));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_median_of_odd_and_even_counts),
		cmocka_unit_test(test_p99_is_the_bad_end),
		cmocka_unit_test(test_spread_is_the_middle_half_over_the_median),
		cmocka_unit_test(test_times_meet_the_peers_best_median_and_best_tail),
		cmocka_unit_test(test_rates_are_judged_the_other_way),
		cmocka_unit_test(test_no_row_without_samples),
		cmocka_unit_test(test_a_plot_escapes_its_text_and_shows_a_near_miss),
		cmocka_unit_test(test_wrong_and_stale_bytes_fail),
		cmocka_unit_test(test_relays_use_the_trees_of_the_broadcast_function),
	};

	return cmocka_run_group_tests_name("bench statistics", tests, NULL, NULL);
}
