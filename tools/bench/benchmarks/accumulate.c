/* Sums into a remote array, beside a put of the same bytes. */
#include "bench/workloads/duel.h"
#include "bench/workloads/operands.h"
#include "bench/xdp/ceiling.h"

static const struct {
	const char *title;
	enum spinet_element element;
	double floor; /* times the put */
} accesses[ACCESSES] = {
	[ACCESS_PUT] = { .title = "1 MiB put" },
	[ACCESS_SUM_INT32] = { "1 MiB sum of int32", SPINET_INT32, 0.6 },
	[ACCESS_SUM_INT64] = { "1 MiB sum of int64", SPINET_INT64, 0.6 },
	[ACCESS_SUM_DOUBLE] = { "1 MiB sum of double", SPINET_DOUBLE, 0.2 },
};

static int access_array(struct duel *duel, enum access access)
{
	struct application *origin = &duel->origin;
	const spinet_operation operation =
		access == ACCESS_PUT ?
			spinet_put(origin->endpoint, duel->peer, origin->buffer, OPERANDS_LENGTH,
				   DUEL_REGION, 0, NULL) :
			spinet_accumulate(origin->endpoint, duel->peer, origin->buffer,
					  OPERANDS_LENGTH, DUEL_REGION, 0, SPINET_SUM,
					  accesses[access].element, NULL);

	if (application_check(origin, operation, "begin an access") < 0)
		return -1;
	return application_await(origin, SPINET_EVENT_DELIVERED, WAIT_SLEEPING);
}

static int time_accesses(struct duel *duel, enum access access, struct samples *samples)
{
	SCOPED(operands_free) struct operands operands = {};

	if (operands_make(&operands, access) < 0)
		return -1;
	memcpy(duel->origin.buffer, operands.sent, OPERANDS_LENGTH);
	memcpy(duel->target.buffer, operands.before, OPERANDS_LENGTH);
	for (struct pace pace = duel_pace(duel); pace_step(&pace);) {
		const uint64_t start_ns = now_ns();

		if (access_array(duel, access) < 0 ||
		    duel_record(samples, &pace, as_gbps(OPERANDS_LENGTH, now_ns() - start_ns)) <
			    0 ||
		    operands_check(&operands, duel->target.buffer) < 0)
			return -1;
	}
	return 0;
}

static int spinet_turn(struct contender *contender, void *shared)
{
	for (enum access access = 0; access < ACCESSES; access++)
		if (time_accesses(shared, access, &contender->series[access]) < 0)
			return -1;
	return 0;
}

static int run(const struct bench *bench)
{
	SCOPED(duel_close) struct duel duel = {};

	if (duel_open(&duel, bench, OPERANDS_LENGTH) < 0 || duel_expose(&duel, OPERANDS_LENGTH) < 0)
		return -1;
	contest_add_spinet(&duel.contest, duel.lab, spinet_turn);
	for (enum access access = 0; access < ACCESSES; access++)
		if (ceiling_add(&duel.contest, bench, access,
				(struct errand){ ERRAND_GBPS, 1, OPERANDS_LENGTH }) < 0)
			return -1;
	if (duel_run(&duel, TRAFFIC_LONG) < 0)
		return -1;
	for (enum access access = 0; access < ACCESSES; access++) {
		const struct baseline put = { "spinet-put", ACCESS_PUT, accesses[access].floor };
		const struct row row = {
			.title = accesses[access].title,
			.unit = "Gb/s",
			.higher_is_better = true,
			.series = access,
		};

		if (access == ACCESS_PUT ? duel_report(&duel, &row, 0) :
					   duel_report_against(&duel, &row, &put))
			return -1;
	}
	return 0;
}

const struct benchmark accumulate_benchmark = { "accumulate", run };
