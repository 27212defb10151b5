#include "bench/workloads/drill.h"

#include "bench/content.h"
#include "bench/machine.h"
#include "bench/workloads/cases.h"

#define SHORT_IN_A_ROW 200
#define SAMPLES	       4

const struct drill_case drill_cases[DRILL_CASES] = {
	{ "barrier", DRILL_BARRIER, 0 },
	{ "broadcast, 8 B", DRILL_BROADCAST, 8 },
	{ "allreduce, one double", DRILL_SUM_OF_DOUBLES, 8 },
	{ "broadcast, 4 MiB", DRILL_BROADCAST, DRILL_LONGEST },
	{ "allreduce, 4 MiB of int64", DRILL_SUM_OF_INTEGERS, DRILL_LONGEST },
	{ "allreduce, 4 MiB of doubles", DRILL_SUM_OF_DOUBLES, DRILL_LONGEST },
};

static const struct drill_case *const barrier = &drill_cases[0];

/* Under 2 to the 40, so that sums of doubles are exact; and new in each round. */
static uint64_t number_for(uint64_t round, uint64_t index)
{
	return (round * DRILL_LONGEST + index + 1) * 0x9e3779b97f4a7c15 >> 24;
}

static uint64_t word_for(const struct drill_case *what, uint64_t number)
{
	const double real = (double)number;

	if (what->kind == DRILL_SUM_OF_DOUBLES)
		memcpy(&number, &real, sizeof(number));
	return number;
}

static void fill(const struct drill *drill, const struct drill_case *what, uint64_t round)
{
	uint64_t *words = what->kind == DRILL_BROADCAST ? drill->output : drill->input;

	for (uint64_t i = 0; i < what->length / sizeof(*words); i++)
		words[i] = word_for(what, number_for(round, i) + drill->rank);
}

static int check(const struct drill *drill, const struct drill_case *what, uint64_t round)
{
	const uint64_t *words = drill->output;

	for (uint64_t i = 0; i < what->length / sizeof(*words); i++) {
		const uint64_t number = number_for(round, i);
		const uint64_t sum = DRILL_HOSTS * number + DRILL_HOSTS * (DRILL_HOSTS - 1) / 2;
		const uint64_t wanted = what->kind == DRILL_BROADCAST ?
						number + round % DRILL_HOSTS :
						word_for(what, sum);

		if (words[i] != wanted)
			return content_check_word(words[i], wanted);
	}
	return 0;
}

struct cost {
	uint64_t ns;
	uint64_t busy_ns;
};

static int read_busy(const struct drill *drill, uint64_t *busy_ns)
{
	return drill->rank == 0 ? machine_busy_ns(busy_ns) : 0;
}

/* Between two barriers. The first collective's input and the last one's check are outside them. */
static int time_in_a_row(struct drill *drill, const struct drill_case *what, uint64_t first,
			 uint32_t count, struct cost *cost)
{
	uint64_t busy_before = 0;

	fill(drill, what, first);
	if (drill->call(drill, barrier, 0) < 0 || read_busy(drill, &busy_before) < 0 ||
	    drill->call(drill, barrier, 0) < 0)
		return -1;

	const uint64_t start_ns = now_ns();

	for (uint64_t round = first; round < first + count; round++) {
		if (round > first && check(drill, what, round - 1) < 0)
			return -1;
		if (round > first)
			fill(drill, what, round);
		if (drill->call(drill, what, (uint32_t)(round % DRILL_HOSTS)) < 0)
			return -1;
	}
	if (drill->call(drill, barrier, 0) < 0)
		return -1;
	cost->ns = now_ns() - start_ns;
	if (read_busy(drill, &cost->busy_ns) < 0 || drill->call(drill, barrier, 0) < 0)
		return -1;
	cost->busy_ns -= busy_before;
	return check(drill, what, first + count - 1);
}

/* The first sample warms up. */
static int run_case(struct drill *drill, uint32_t index)
{
	const struct drill_case *what = &drill_cases[index];
	const uint32_t count = what->length == DRILL_LONGEST ? 1 : SHORT_IN_A_ROW;
	const uint32_t samples = drill->quick ? 1 : SAMPLES;
	uint64_t busy_ns = 0;

	for (uint64_t sample = 0; sample <= samples; sample++) {
		struct cost cost = { 0 };

		if (time_in_a_row(drill, what, sample * count, count, &cost) < 0)
			return -1;
		if (!sample || drill->rank)
			continue;
		busy_ns += cost.busy_ns;
		if (drill->keep(drill, index, as_us(cost.ns) / count, count * what->length) < 0)
			return -1;
	}
	if (drill->rank)
		return 0;
	return drill->keep(drill, DRILL_CASES + index, as_us(busy_ns) / samples / count, 0);
}

int drill_run(struct drill *drill)
{
	for (uint32_t index = 0; index < DRILL_CASES; index++)
		if (run_case(drill, index) < 0)
			return -1;
	return 0;
}
