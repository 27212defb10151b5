#include "bench/workloads/duel.h"

#include "bench/workloads/ranks.h"

#define MOST_VARIABLES 4
#define ANY_TRAFFIC    (TRAFFIC_SHORT | TRAFFIC_LONG)

struct setting {
	enum mpi_kind mpi;
	enum placement placement;
	uint32_t traffic;
	const char *note;
	const char *variables[MOST_VARIABLES + 1];
};

#define YIELD	  "OMPI_MCA_mpi_yield_when_idle=1"
#define EAGER_BTL "OMPI_MCA_btl_tcp_eager_limit=2097152", "OMPI_MCA_btl_tcp_max_send_size=2097152"
#define EAGER_UCX "UCX_RNDV_THRESH=inf", "UCX_TCP_TX_SEG_SIZE=64k", "UCX_TCP_RX_SEG_SIZE=128k"

/* Those with no note are all that a quick run tries. MPICH cannot yield, so it needs two cores. */
static const struct setting settings[] = {
	{ KIND_OPENMPI, TWO_CORES, ANY_TRAFFIC, "", {} },
	{ KIND_OPENMPI, TWO_CORES, TRAFFIC_LONG, ", no rendezvous", { EAGER_BTL } },
	{ KIND_OPENMPI, ONE_CORE, ANY_TRAFFIC, ", yielding", { YIELD } },
	{ KIND_OPENMPI,
	  TWO_CORES,
	  TRAFFIC_UNATTENDED,
	  ", progress thread",
	  { "OMPI_MCA_btl_tcp_progress_thread=1" } },
	{ KIND_MPICH, TWO_CORES, ANY_TRAFFIC, "", {} },
	{ KIND_MPICH, TWO_CORES, TRAFFIC_LONG, ", no rendezvous", { EAGER_UCX } },
	{ KIND_MPICH,
	  TWO_CORES,
	  TRAFFIC_UNATTENDED,
	  ", progress thread",
	  { "MPIR_CVAR_ASYNC_PROGRESS=1" } },
};

static const char *const reference_names[MPI_KINDS] = {
	[KIND_OPENMPI] = "openmpi-tso",
	[KIND_MPICH] = "mpich-tso",
};

static int prepare_mpis(struct duel *duel)
{
	bool has_any = false;

	for (enum mpi_kind mpi = 0; mpi < MPI_KINDS; mpi++) {
		duel->has[mpi] = ranks_can_run(mpi);
		has_any |= duel->has[mpi];
	}
	return has_any ? ranks_make_labs(duel->bench, 2, &duel->tcp_labs) : 0;
}

int duel_open(struct duel *duel, const struct bench *bench, uint64_t size)
{
	duel->bench = bench;
	duel->lab = labs_make(bench, NETWORK_NODES, 2);
	if (!duel->lab || prepare_mpis(duel) < 0 ||
	    application_open(&duel->origin, duel->lab, 0, size) < 0 ||
	    application_open(&duel->target, duel->lab, 1, size) < 0 ||
	    application_connect(&duel->origin, 1, &duel->peer) < 0)
		return -1;
	return application_connect(&duel->target, 0, &duel->way_back);
}

void duel_close(struct duel *duel)
{
	application_close(&duel->origin);
	application_close(&duel->target);
	contest_free(&duel->contest);
}

int duel_expose(struct duel *duel, uint64_t size)
{
	struct application *target = &duel->target;

	return application_check(target,
				 spinet_region_open(target->endpoint, DUEL_REGION, target->buffer,
						    size, SPINET_REMOTE_READ | SPINET_REMOTE_WRITE,
						    SPINET_ANY_PEER),
				 "open a region");
}

int duel_time_send(struct duel *duel, uint64_t length, const struct spinet_send_options *options,
		   enum waiting waiting, uint64_t *took_ns)
{
	struct application *from = &duel->origin;
	const uint64_t start_ns = now_ns();

	if (application_check(
		    from, spinet_send(from->endpoint, duel->peer, from->buffer, length, options),
		    "send") < 0 ||
	    application_await(&duel->target, SPINET_EVENT_RECEIVED, waiting) < 0)
		return -1;
	*took_ns = now_ns() - start_ns;
	return application_await(from, SPINET_EVENT_DELIVERED, waiting);
}

static int mpi_turn(struct contender *contender, void *shared)
{
	const struct duel *duel = shared;
	const struct setting *setting = &settings[contender->method];

	return ranks_run(duel->bench, contender, setting->mpi, setting->variables);
}

static void add_setting(struct duel *duel, uint32_t method, uint32_t traffic)
{
	const struct setting *setting = &settings[method];
	const char *cores = machine_placement_text(setting->placement);
	struct contender contender = {
		.name = mpi_kind_name(setting->mpi),
		.role = ROLE_PEER,
		.turn = mpi_turn,
		.lab = duel->tcp_labs.wire,
		.placement = setting->placement,
		.method = method,
	};

	contest_add(&duel->contest, &contender, "%s%s", cores, setting->note);
	if (duel->bench->quick || (*setting->note && traffic & TRAFFIC_LONG))
		return;
	contender.lab = duel->tcp_labs.tso;
	if (traffic & TRAFFIC_LONG) {
		contender.name = reference_names[setting->mpi];
		contender.role = ROLE_REFERENCE;
	}
	contest_add(&duel->contest, &contender, "%s%s, no GRO", cores, setting->note);
}

int duel_run(struct duel *duel, uint32_t traffic)
{
	for (uint32_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (duel->has[settings[i].mpi] && settings[i].traffic & traffic &&
		    !(duel->bench->quick && *settings[i].note))
			add_setting(duel, i, traffic);
	return contest_run(&duel->contest, duel->bench, duel);
}

int duel_report(struct duel *duel, const struct row *row, double limit)
{
	struct row whole = *row;
	struct floor *next = whole.floors;

	while (next->statistic)
		next++;
	for (enum mpi_kind mpi = 0; mpi < MPI_KINDS; mpi++)
		if (duel->has[mpi] && limit > 0)
			*next++ = (struct floor){ STATISTIC_MEDIAN, mpi_kind_name(mpi), limit };
	return row_report(duel->bench, &whole, &duel->contest);
}

/* The copy borrows the samples, and is never freed. */
int duel_report_against(struct duel *duel, const struct row *row, const struct baseline *baseline)
{
	struct contest copy = duel->contest;
	struct row whole = *row;

	for (size_t i = 0; i < duel->contest.count; i++) {
		struct contender own = duel->contest.contenders[i];

		if (own.role != ROLE_SPINET)
			continue;
		own.name = baseline->name;
		own.role = ROLE_REFERENCE;
		own.series[row->series] = own.series[baseline->series];
		contest_add(&copy, &own, "%s", own.setting);
	}
	whole.floors[0] = (struct floor){ STATISTIC_MEDIAN, baseline->name, baseline->limit };
	return row_report(duel->bench, &whole, &copy);
}
