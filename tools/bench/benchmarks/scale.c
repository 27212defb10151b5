/* Time and memory at ten times the usual size, beside those at the usual size. */
#include "bench/footprint.h"
#include "bench/row.h"
#include "bench/workloads/workload.h"

#define FACTOR 10
#define USUAL  "usual"

enum {
	SERIES_TIME,
	SERIES_MEMORY,
};

struct dimension {
	const char *noun;
	uint64_t usual; /* a tenth of it with --quick */
	struct workload (*workload)(uint64_t size);
};

struct trial {
	const struct bench *bench;
	const struct dimension *dimension;
};

static struct workload one_message(uint64_t mebibytes)
{
	return (struct workload){
		.senders = 1, .receivers = 1, .messages = 1, .length = mebibytes * MIB
	};
}

static struct workload many_messages(uint64_t count)
{
	return (struct workload){ .senders = 1, .receivers = 1, .messages = count, .length = KIB };
}

static struct workload many_connections(uint64_t count)
{
	return (struct workload){
		.senders = (uint32_t)(count / WORKLOAD_MOST_ENDPOINTS),
		.receivers = WORKLOAD_MOST_ENDPOINTS,
		.messages = 1,
		.length = KIB,
	};
}

static const struct dimension dimensions[] = {
	{ "MiB in a message", 32, one_message },
	{ "messages", 10000, many_messages },
	{ "connections", 1000, many_connections },
};

/* While the endpoints are open, since their heaps count. */
static int measure_memory(const struct lab *lab, struct samples *samples)
{
	uint64_t total = 0;

	for (uint32_t host = 0; host < 2; host++) {
		const pid_t service = footprint_service(lab, host);
		uint64_t bytes;

		if (service < 0 || footprint_measure(service, &bytes) < 0)
			return -1;
		total += bytes;
	}
	return samples_add(samples, (double)total / MIB);
}

/* On new nodes, so that no connection or memory is left from the turn before. */
static int take_turn(struct contender *contender, void *shared)
{
	const struct trial *trial = shared;
	const struct lab *lab = labs_make(trial->bench, NETWORK_NODES, 2);
	SCOPED(workload_close)
	struct workload workload = trial->dimension->workload(contender->method);
	uint64_t start_ns;

	if (!lab || workload_open(&workload, lab) < 0)
		return -1;
	start_ns = now_ns();
	if (workload_run(&workload) < 0 ||
	    samples_add(&contender->series[SERIES_TIME], (double)(now_ns() - start_ns) / 1e6) < 0)
		return -1;
	if (measure_memory(lab, &contender->series[SERIES_MEMORY]) < 0)
		return -1;
	/* Before the endpoints close, whose heaps the nodes would free one by one. */
	return labs_remove(trial->bench);
}

static int report(const struct bench *bench, struct contest *contest)
{
	const char *size = contest->contenders[0].setting;
	char title[128];
	struct row row = { title, "ms", false, SERIES_TIME,
			   .floors = { { STATISTIC_MEDIAN, USUAL, 1.5 * FACTOR } } };

	snprintf(title, sizeof(title), "time for %s", size);
	if (row_report(bench, &row, contest) < 0)
		return -1;
	row = (struct row){ title, "MiB", false, SERIES_MEMORY,
			    .floors = { { STATISTIC_MEDIAN, USUAL, FACTOR } } };
	snprintf(title, sizeof(title), "memory for %s", size);
	return row_report(bench, &row, contest);
}

static int run_dimension(const struct bench *bench, const struct dimension *dimension)
{
	const uint32_t usual = (uint32_t)(dimension->usual / (bench->quick ? FACTOR : 1));
	struct contender contender = { .name = CONTEST_SPINET,
				       .turn = take_turn,
				       .placement = ANY_CORE,
				       .method = FACTOR * usual };
	SCOPED(contest_free) struct contest contest = {};
	struct trial trial = { bench, dimension };

	contest_add(&contest, &contender, "%u %s", contender.method, dimension->noun);
	contender.name = USUAL;
	contender.role = ROLE_REFERENCE;
	contender.method = usual;
	contest_add(&contest, &contender, "%u %s", contender.method, dimension->noun);
	return contest_run(&contest, bench, &trial) < 0 ? -1 : report(bench, &contest);
}

static int run(const struct bench *bench)
{
	struct bench shorter = *bench;

	/* Each turn loads two nodes and makes their heaps, which takes far longer than the work. */
	shorter.rounds = (bench->rounds + 2) / 3;
	for (size_t i = 0; i < ARRAY_SIZE(dimensions); i++)
		if (run_dimension(&shorter, &dimensions[i]) < 0)
			return -1;
	return 0;
}

const struct benchmark scale_benchmark = { "scale", run };
