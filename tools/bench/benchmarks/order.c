/* Totally ordered broadcast, beside Corosync and the socket engine; and the death of a sequencer.
 */
#include <signal.h>
#include <spinet/spinet.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "bench/labs.h"
#include "bench/row.h"
#include "bench/workloads/corosync.h"
#include "bench/xdp/ceiling.h"

#define COROSYNC    "corosync"
#define REAL_TIME   2U /* in a method, beside the number of a cluster */
#define FEW_HOSTS   3
#define PATIENCE_NS ((int64_t)(BENCH_PATIENCE_S * SECOND_NS))

/* ---- spinet's members ---- */

struct participant {
	struct seat *seat;
	struct spinet_ordered *member;
};

DEFINE_CLEANUP(struct spinet_hosts *, spinet_hosts_free)
DEFINE_CLEANUP(struct spinet_ordered *, spinet_ordered_close)

static struct spinet_ordered *open_member(uint32_t count)
{
	SPINET_OPTIONS(spinet_ordered_options, options, .timeout_ns = PATIENCE_NS);
	AUTO(spinet_hosts_free) struct spinet_hosts *hosts = NULL;
	struct spinet_ordered *member = NULL;
	char list[ORDER_MOST_HOSTS * (INET_ADDRSTRLEN + 1)] = "";

	for (uint32_t host = 0; host < count; host++)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), ",%s",
			 lab_host_address(host).ipv4_text);
	if (spinet_hosts_parse(list + 1, "order", &hosts) < 0 ||
	    spinet_ordered_open(hosts, &options, &member) < 0)
		cli_note("cannot join the group: %s", spinet_error());
	return member;
}

static int await_kind(struct spinet_ordered *member, uint32_t kind)
{
	struct spinet_ordered_event event = {};
	int result = 1;

	while (result > 0 && event.kind != kind)
		result = spinet_ordered_receive(member, &event, PATIENCE_NS);
	return result > 0 ? 0 :
			    bench_fail("%s", result ? spinet_error() : "the group stands still");
}

static void *join(struct seat *seat, uint32_t hosts)
{
	AUTO_FREE struct participant *participant = malloc(sizeof(*participant));

	if (participant)
		*participant = (struct participant){ seat, open_member(hosts) };
	return participant && participant->member ? take_pointer(&participant) : NULL;
}

static int await_group(void *subject, uint32_t hosts)
{
	const struct participant *participant = subject;

	(void)hosts;
	return await_kind(participant->member, SPINET_ORDERED_CHANGE);
}

static int send_message(void *subject, const void *data, size_t length)
{
	const struct participant *participant = subject;
	const int error = spinet_ordered_send(participant->member, data, length);

	return error && error != -EAGAIN ? bench_fail("cannot send: %s", spinet_error()) : !error;
}

static int receive(void *subject, int timeout_ms)
{
	const struct participant *participant = subject;
	struct spinet_ordered_event event;
	int result = spinet_ordered_receive(participant->member, &event,
					    timeout_ms * (int64_t)MILLISECOND_NS);

	for (; result > 0; result = spinet_ordered_receive(participant->member, &event, 0))
		if (event.kind == SPINET_ORDERED_MESSAGE &&
		    seat_take(participant->seat, event.data, event.length) < 0)
			return -1;
	return result < 0 ? bench_fail("cannot receive: %s", spinet_error()) : 0;
}

static void leave(void *subject)
{
	AUTO_FREE struct participant *participant = subject;

	spinet_ordered_close(participant->member);
}

static const struct order_system spinet_system = { join, await_group, send_message, receive,
						   leave };

/* ---- Latency and rate ---- */

struct field {
	const struct bench *bench;
	uint32_t hosts;
	const struct lab *nodes;
	struct corosync clusters[2];
};

static void clear_field(struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(field->clusters); i++)
		corosync_stop(&field->clusters[i]);
}

static int spinet_turn(struct contender *contender, void *shared)
{
	const struct field *field = shared;

	return order_take_turn(field->bench, contender, &spinet_system, field->hosts);
}

static int corosync_turn(struct contender *contender, void *shared)
{
	const struct field *field = shared;

	if (corosync_place(&field->clusters[contender->method % REAL_TIME],
			   contender->method & REAL_TIME) < 0)
		return -1;
	return order_take_turn(field->bench, contender, &corosync_system, field->hosts);
}

static void add_placements(struct contest *contest, struct contender contender, const char *setting)
{
	static const enum placement placements[] = { ONE_CORE, ANY_CORE };

	for (size_t i = 0; i < ARRAY_SIZE(placements); i++) {
		contender.placement = placements[i];
		contest_add(contest, &contender, "%s%s%s", setting, *setting ? ", " : "",
			    machine_placement_text(contender.placement));
	}
}

/* A host has room for one daemon, so each transport gets a lab. Neither uses TSO. */
static int add_corosync(struct contest *contest, struct field *field)
{
	static const char *const transports[] = { "knet", "udpu" };
	static const enum network networks[] = { NETWORK_WIRE, NETWORK_TSO };

	for (uint32_t i = 0; i < ARRAY_SIZE(transports); i++) {
		struct corosync *cluster = &field->clusters[i];

		cluster->lab = labs_make(field->bench, networks[i], field->hosts);
		cluster->transport = transports[i];
		cluster->hosts = field->hosts;
		if (corosync_start(cluster, field->bench) < 0)
			return -1;

		struct contender peer = { .name = COROSYNC,
					  .role = ROLE_PEER,
					  .turn = corosync_turn,
					  .lab = cluster->lab,
					  .method = i };

		add_placements(contest, peer, transports[i]);
		/* On one core, its token would keep its own clients from running. */
		peer.method |= REAL_TIME;
		peer.placement = ANY_CORE;
		contest_add(contest, &peer, "%s, real-time, %s", transports[i],
			    machine_placement_text(peer.placement));
	}
	return 0;
}

static int report(const struct field *field, struct contest *contest, bool has_floors)
{
	static const struct row rows[] = {
		{ "until all have it", "us", false, SERIES_LATENCY,
		  .floors = { { STATISTIC_MEDIAN, COROSYNC, 0.5 } } },
		{ "all sending", "k/s", true, SERIES_RATE,
		  .floors = { { STATISTIC_MEDIAN, COROSYNC, 2 } } },
		{ "CPU time for each", "us", false, .series = SERIES_CPU },
	};
	char title[64];

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct row row = rows[i];

		snprintf(title, sizeof(title), "64 B among %u hosts, %s", field->hosts, row.title);
		row.title = title;
		row.floors[0] = has_floors ? row.floors[0] : (struct floor){};
		if (row_report(field->bench, &row, contest) < 0)
			return -1;
	}
	return 0;
}

/* ---- A new sequencer ---- */

static struct spinet_ordered *open_on(const struct lab *lab, uint32_t host)
{
	IN_HOST const int previous = lab_enter(lab, host);

	return previous < 0 ? NULL : open_member(FEW_HOSTS);
}

static void kill_child(const pid_t *child)
{
	if (*child > 0 && kill(*child, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(*child, NULL, 0));
}

static int failover_turn(struct contender *contender, void *shared)
{
	SCOPED(kill_child) pid_t sequencer = fork();

	(void)shared;
	if (sequencer == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (open_on(contender->lab, 0))
			pause();
		_exit(CLI_FAILURE);
	}
	if (sequencer < 0)
		return bench_fail_errno("cannot start a sequencer");

	AUTO(spinet_ordered_close) struct spinet_ordered *sender = open_on(contender->lab, 1);
	AUTO(spinet_ordered_close) struct spinet_ordered *other = open_on(contender->lab, 2);

	if (!sender || !other || await_kind(sender, SPINET_ORDERED_CHANGE) < 0)
		return -1;

	const uint64_t start_ns = now_ns();
	const pid_t victim = sequencer;

	sequencer = 0;
	kill_child(&victim);
	/* Its handlers outlive it by a moment, so a message sent at once might still be theirs. */
	if (await_kind(sender, SPINET_ORDERED_CHANGE) < 0)
		return -1;
	if (spinet_ordered_send(sender, "", 0) < 0)
		return bench_fail("cannot send: %s", spinet_error());
	if (await_kind(other, SPINET_ORDERED_MESSAGE) < 0)
		return -1;
	return samples_add(&contender->series[0], (double)(now_ns() - start_ns) / MILLISECOND_NS);
}

static int run_failover(const struct bench *bench, const struct lab *lab)
{
	const struct row row = { .title = "from the sequencer's death to the next message",
				 .unit = "ms",
				 .floors = { { STATISTIC_P99, NULL, 1000 } } };
	const struct contender spinet = {
		.name = CONTEST_SPINET, .turn = failover_turn, .lab = lab, .placement = ANY_CORE
	};
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest, &spinet, "%s", machine_placement_text(spinet.placement));
	return contest_run(&contest, bench, NULL) < 0 ? -1 : row_report(bench, &row, &contest);
}

static int run_among(const struct bench *bench, uint32_t hosts, bool has_corosync)
{
	SCOPED(clear_field) struct field field = { .bench = bench, .hosts = hosts };
	SCOPED(contest_free) struct contest contest = {};
	struct contender contender = { .name = CONTEST_SPINET, .turn = spinet_turn };

	if (machine_pin(ANY_CORE, 0) < 0 || (has_corosync && add_corosync(&contest, &field) < 0) ||
	    !(contender.lab = field.nodes = labs_make(bench, NETWORK_NODES, hosts)))
		return -1;
	add_placements(&contest, contender, "");
	contender.name = "socket-engine";
	contender.role = ROLE_PEER;
	contender.lab = labs_make(bench, NETWORK_SOCKET, hosts);
	add_placements(&contest, contender, "");
	if (!contender.lab ||
	    ceiling_add(&contest, bench, SERIES_LATENCY,
			(struct errand){ ERRAND_US, hosts - 1, ORDER_LENGTH }) < 0 ||
	    contest_run(&contest, bench, &field) < 0 ||
	    report(&field, &contest, has_corosync && hosts == FEW_HOSTS) < 0)
		return -1;
	return hosts == FEW_HOSTS ? run_failover(bench, field.nodes) : 0;
}

static int run(const struct bench *bench)
{
	const bool has_corosync = corosync_can_run();

	if (run_among(bench, FEW_HOSTS, has_corosync) < 0)
		return -1;
	return bench->quick ? 0 : run_among(bench, ORDER_MOST_HOSTS, has_corosync);
}

const struct benchmark order_benchmark = { "order", run };
