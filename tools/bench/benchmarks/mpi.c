/* One MPI program, with `spinet mpi` and without. */
#include "bench/labs.h"
#include "bench/row.h"
#include "bench/workloads/cases.h"
#include "bench/workloads/ranks.h"
#include "bench/xdp/ceiling.h"

#define NAME_SIZE 24

static const char *const progress_threads[MPI_KINDS][2] = {
	[KIND_OPENMPI] = { "OMPI_MCA_btl_tcp_progress_thread=1" },
	[KIND_MPICH] = { "MPIR_CVAR_ASYNC_PROGRESS=1" },
};

struct match {
	const struct bench *bench;
	enum mpi_kind mpi;
	const char *plain; /* with wire-sized packets */
	char threaded[NAME_SIZE];
	char as_it_comes[NAME_SIZE];
	struct contest contest;
};

static void match_free(struct match *match)
{
	contest_free(&match->contest);
}

static int turn(struct contender *contender, void *shared)
{
	const struct match *match = shared;

	return ranks_run(match->bench, contender, match->mpi,
			 contender->method ? progress_threads[match->mpi] : NULL);
}

static void add(struct match *match, struct contender contender, const char *note)
{
	contender.turn = turn;
	contest_add(&match->contest, &contender, "%s%s",
		    machine_placement_text(contender.placement), note);
}

static void add_contenders(struct match *match, const struct lab *nodes,
			   const struct tcp_labs *labs)
{
	struct contender spinet = { .name = CONTEST_SPINET, .lab = nodes, .placement = TWO_CORES };
	struct contender peer = {
		.name = match->plain, .role = ROLE_PEER, .lab = labs->wire, .placement = TWO_CORES
	};

	add(match, spinet, "");
	spinet.placement = THREADED;
	if (!match->bench->quick)
		add(match, spinet, "");
	add(match, peer, "");
	peer.name = match->threaded;
	peer.method = 1;
	add(match, peer, ", progress thread");
	peer.name = match->as_it_comes;
	peer.role = ROLE_REFERENCE;
	peer.lab = labs->tso;
	peer.method = 0;
	add(match, peer, ", no GRO");
}

static int report(struct match *match)
{
	const enum statistic median = STATISTIC_MEDIAN;
	const struct row rows[PROGRAM_SERIES] = {
		[PROGRAM_LATENCY] = { "8 B, one way", "us",
				      .floors = { { median, match->plain, 0.7 },
						  { median, match->as_it_comes, 0.7 },
						  { median, match->threaded, 0.7 } } },
		[PROGRAM_BANDWIDTH] = { "4 MiB", "Gb/s", true,
					.floors = { { median, match->plain, 1 } } },
		[PROGRAM_OVERLAP] = { "4 MiB, arrived while computing", "%", true,
				      .floors = { { median, NULL, 95 } } },
		[PROGRAM_HALO_WAITING] = { "halo, waiting", "us",
					   .floors = { { median, match->plain, 0.35 } } },
		[PROGRAM_HALO_CALLS] = { "halo, in all of MPI's calls", .unit = "us" },
		[PROGRAM_ALLREDUCE] = { "8 B allreduce", .unit = "us" },
	};

	for (uint32_t series = 0; series < PROGRAM_SERIES; series++) {
		struct row row = rows[series];
		char title[80];

		snprintf(title, sizeof(title), "%s: %s", match->plain, row.title);
		row.title = title;
		row.series = series;
		if (row_report(match->bench, &row, &match->contest) < 0)
			return -1;
	}
	return 0;
}

static int run(const struct bench *bench)
{
	const struct lab *nodes = NULL;
	struct tcp_labs labs;

	for (enum mpi_kind mpi = 0; mpi < MPI_KINDS; mpi++) {
		SCOPED(match_free) struct match match = { bench, mpi, .plain = mpi_kind_name(mpi) };

		if (!ranks_can_run(mpi))
			continue;
		if (!nodes && (!(nodes = labs_make(bench, NETWORK_NODES, 2)) ||
			       ranks_make_labs(bench, 2, &labs) < 0))
			return -1;
		snprintf(match.threaded, NAME_SIZE, "%s-thread", match.plain);
		snprintf(match.as_it_comes, NAME_SIZE, "%s-tso", match.plain);
		add_contenders(&match, nodes, &labs);
		if (ceiling_add(&match.contest, bench, PROGRAM_LATENCY, ERRAND_ROUND_TRIP) < 0 ||
		    ceiling_add(&match.contest, bench, PROGRAM_BANDWIDTH,
				(struct errand){ ERRAND_GBPS, 1, PROGRAM_LENGTH }) < 0 ||
		    ceiling_add(&match.contest, bench, PROGRAM_ALLREDUCE,
				(struct errand){ ERRAND_US, 2, sizeof(uint64_t) }) < 0 ||
		    contest_run(&match.contest, bench, &match) < 0 || report(&match) < 0)
			return -1;
	}
	return 0;
}

const struct benchmark mpi_benchmark = { "mpi", run };
