/* A short message whose function is resident, has been evicted, or has never been loaded. */
#include "bench/application.h"
#include "bench/content.h"
#include "bench/row.h"

#define MESSAGES       200
#define QUICK_MESSAGES 20

/* Long enough for the nodes to have stopped ticking, which is the slower case for a fault. */
#define REST_NS	      (60 * MILLISECOND_NS)
#define RESTED_FAULTS 4

enum {
	SERIES_RESIDENT,
	SERIES_WARM,
	SERIES_RESTED,
	SERIES_COLD,
	SERIES_BYSTANDER,
};

#define UNDER_5_MS .floors = { { STATISTIC_MEDIAN, NULL, 5 } }

static const struct row rows[] = {
	{ "8 B, function resident", "ms", .series = SERIES_RESIDENT },
	{ "8 B, function evicted", "ms", .series = SERIES_WARM, UNDER_5_MS },
	{ "8 B, function evicted, idle node", "ms", .series = SERIES_RESTED, UNDER_5_MS },
	{ "8 B, function never loaded (the paper's FPGA: 96 ms)", "ms", .series = SERIES_COLD },
	{ "8 B on another connection, during a load", "ms", .series = SERIES_BYSTANDER },
};

struct parties {
	struct application origin;
	struct application bystander;
	struct application target;
	spinet_peer peer;
	spinet_peer bystanders_peer;
	uint64_t messages;
};

static void parties_close(struct parties *parties)
{
	application_close(&parties->origin);
	application_close(&parties->bystander);
	application_close(&parties->target);
}

static int parties_open(struct parties *parties, const struct lab *lab)
{
	if (application_open_as(&parties->origin, "origin", lab, 0, KIB) < 0 ||
	    application_open_as(&parties->bystander, "bystander", lab, 0, KIB) < 0 ||
	    application_open_as(&parties->target, "target", lab, 1, KIB) < 0 ||
	    application_connect_to(&parties->origin, &parties->target, &parties->peer) < 0)
		return -1;
	return application_connect_to(&parties->bystander, &parties->target,
				      &parties->bystanders_peer);
}

static uint64_t *word_of(const struct application *application, size_t index)
{
	return (uint64_t *)application->buffer + index;
}

/* The origin's messages arrive in the target's first word, and the bystander's in its second. */
static int begin(struct parties *parties, struct application *sender, const char *function)
{
	const bool is_origin = sender == &parties->origin;
	SPINET_OPTIONS(spinet_receive_options, receive, .tag = !is_origin);
	SPINET_OPTIONS(spinet_send_options, send, .tag = !is_origin, .function = function,
		       .counter = 1);

	*word_of(sender, 0) = ++parties->messages;
	if (application_check(&parties->target,
			      spinet_receive(parties->target.endpoint,
					     word_of(&parties->target, !is_origin), 8, &receive),
			      "post a receive") < 0)
		return -1;
	return application_check(sender,
				 spinet_send(sender->endpoint,
					     is_origin ? parties->peer : parties->bystanders_peer,
					     sender->buffer, 8, &send),
				 "send");
}

static int finish(struct parties *parties, struct application *sender)
{
	if (application_await(sender, SPINET_EVENT_DELIVERED, WAIT_SLEEPING) < 0 ||
	    application_await(&parties->target, SPINET_EVENT_RECEIVED, WAIT_SLEEPING) < 0)
		return -1;
	return content_check_word(*word_of(&parties->target, sender != &parties->origin),
				  *word_of(sender, 0));
}

static int time_message(struct parties *parties, struct application *sender, const char *function,
			struct samples *samples)
{
	const uint64_t began = now_ns();

	if (begin(parties, sender, function) < 0 || finish(parties, sender) < 0)
		return -1;
	return samples ? samples_add(samples, (double)(now_ns() - began) / 1e6) : 0;
}

static int time_bystander(struct parties *parties, const char *function, struct samples *samples)
{
	const uint64_t before = spinet_counter(parties->origin.endpoint, 1);
	const uint64_t deadline = now_ns() + BENCH_PATIENCE_S * SECOND_NS;
	int error = begin(parties, &parties->origin, function);

	do {
		error = error ? error : time_message(parties, &parties->bystander, NULL, samples);
		pause_ns(MILLISECOND_NS);
	} while (!error && spinet_counter(parties->origin.endpoint, 1) == before &&
		 now_ns() < deadline);
	return error ? error : finish(parties, &parties->origin);
}

static int check_faults(const struct lab *lab, json_int_t expected)
{
	AUTO_JSON json_t *status = labs_node_status(lab, 1);
	const json_int_t faults =
		json_number_of(json_object_get(status, "counters"), "function_faults");

	return faults == expected ? 0 :
				    bench_fail("n1 had %lld faults, not %lld", faults, expected);
}

/* Two functions take turns in one slot, so each message to the other is a fault. */
static int take_turn(struct contender *contender, void *shared)
{
	static const char *const functions[] = { "count", "histogram" };
	const struct bench *bench = shared;
	const uint32_t messages = bench->quick ? QUICK_MESSAGES : MESSAGES;
	const struct lab *lab = labs_make_path(
		bench, NETWORK_NODES, &(struct lab_config){ .topology.hosts = 2, .slots = 1 });
	SCOPED(parties_close) struct parties parties = {};
	struct application *origin = &parties.origin;
	struct samples *series = contender->series;

	if (!lab || parties_open(&parties, lab) < 0 ||
	    time_message(&parties, origin, NULL, NULL) < 0 ||
	    time_message(&parties, origin, functions[0], &series[SERIES_COLD]) < 0 ||
	    time_bystander(&parties, functions[1], &series[SERIES_BYSTANDER]) < 0)
		return -1;
	for (uint32_t i = 0; i < messages + RESTED_FAULTS; i++) {
		const bool rests = i >= messages;

		pause_ns(rests ? REST_NS : 0);
		if (time_message(&parties, origin, functions[i % 2],
				 &series[rests ? SERIES_RESTED : SERIES_WARM]) < 0 ||
		    time_message(&parties, origin, functions[i % 2], &series[SERIES_RESIDENT]) < 0)
			return -1;
	}
	return check_faults(lab, 2 + messages + RESTED_FAULTS);
}

static int run(const struct bench *bench)
{
	const struct contender node = { .name = CONTEST_SPINET,
					.turn = take_turn,
					.placement = ANY_CORE };
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest, &node, "one slot, `count` and `histogram` in turn");
	if (contest_run(&contest, bench, (void *)bench) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (row_report(bench, &rows[i], &contest) < 0)
			return -1;
	return 0;
}

const struct benchmark faults_benchmark = { "faults", run };
