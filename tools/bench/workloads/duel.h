/* Two hosts for spinet, and two for each MPI that is installed. */
#ifndef SPINET_BENCH_DUEL_H
#define SPINET_BENCH_DUEL_H

#include "bench/application.h"
#include "bench/row.h"
#include "bench/tcp.h"
#include "bench/workloads/cases.h"
#include "lab/mpi.h"

#define DUEL_REGION 0

/* What decides which of MPI's settings are worth a turn. */
enum traffic {
	TRAFFIC_SHORT = 1, /* too short for TSO to matter, so veth's defaults are fair too */
	TRAFFIC_LONG = 2,
	TRAFFIC_UNATTENDED = 4, /* the target computes */
};

struct duel {
	const struct bench *bench;
	const struct lab *lab;
	struct application origin; /* on n0 */
	struct application target; /* on n1 */
	spinet_peer peer;	   /* the origin's connection to the target */
	spinet_peer way_back;

	bool has[MPI_KINDS];
	struct tcp_labs tcp_labs;
	struct contest contest; /* its `shared` is the duel */
};

/* Each application has a buffer of `size`. Close the duel even if this fails. */
int duel_open(struct duel *duel, const struct bench *bench, uint64_t size);
void duel_close(struct duel *duel);

/* Opens the start of the target's buffer as DUEL_REGION. */
int duel_expose(struct duel *duel, uint64_t size);

/* Sends from the origin's buffer to a posted receive, and times it until the target has it. */
int duel_time_send(struct duel *duel, uint64_t length, const struct spinet_send_options *options,
		   enum waiting waiting, uint64_t *took_ns);

/* Adds the MPIs to the contenders that are there, and runs the contest. `traffic` is a set. */
int duel_run(struct duel *duel, uint32_t traffic);

/* Reports a row, with a further floor of `limit` times each MPI unless that is 0. */
int duel_report(struct duel *duel, const struct row *row, double limit);

/* Another series of spinet's own, as a reference with a floor. */
struct baseline {
	const char *name;
	uint32_t series;
	double limit;
};

int duel_report_against(struct duel *duel, const struct row *row, const struct baseline *baseline);

static inline struct pace duel_pace(const struct duel *duel)
{
	return (struct pace){ .length_ns = pace_length_ns(duel->bench->quick) };
}

/* Keeps the sample if its step was timed. */
static inline int duel_record(struct samples *samples, const struct pace *pace, double value)
{
	return pace_is_timed(pace) ? samples_add(samples, value) : 0;
}

#endif
