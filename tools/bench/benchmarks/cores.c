/* Two connections between the same nodes, each sent on from a core of its own, beside one. */
#include "bench/application.h"
#include "bench/content.h"
#include "bench/row.h"
#include "bench/workloads/cases.h"
#include "bench/xdp/ceiling.h"

#define LENGTH	    (32 * MIB)
#define CONNECTIONS 2
#define ALONE	    "one-connection"

struct connection {
	struct application sender;
	struct application receiver;
	spinet_peer peer;
};

struct connections {
	struct connection each[CONNECTIONS];
	uint32_t repeats;
};

static int open_connection(struct connection *connection, const struct lab *lab, const char *name)
{
	if (application_open_as(&connection->sender, name, lab, 0, LENGTH) < 0 ||
	    application_open_as(&connection->receiver, name, lab, 1, LENGTH) < 0)
		return -1;
	content_fill(connection->sender.buffer, LENGTH);
	return application_connect_to(&connection->sender, &connection->receiver,
				      &connection->peer);
}

static void close_connections(struct connections *connections)
{
	for (size_t i = 0; i < CONNECTIONS; i++) {
		application_close(&connections->each[i].sender);
		application_close(&connections->each[i].receiver);
	}
}

static int carry(void *argument)
{
	struct connection *connection = argument;
	struct application *from = &connection->sender;
	struct application *to = &connection->receiver;

	if (application_check(to, spinet_receive(to->endpoint, to->buffer, LENGTH, NULL),
			      "post a receive") < 0 ||
	    application_check(
		    from, spinet_send(from->endpoint, connection->peer, from->buffer, LENGTH, NULL),
		    "send") < 0 ||
	    application_await(to, SPINET_EVENT_RECEIVED, WAIT_SLEEPING) < 0)
		return -1;
	return application_await(from, SPINET_EVENT_DELIVERED, WAIT_SLEEPING);
}

static int carry_together(struct connection *each, uint32_t count, struct samples *samples)
{
	const uint64_t start_ns = now_ns();

	if (tasks_run_abreast(carry, &each[0], count > 1 ? &each[1] : NULL) < 0 ||
	    samples_add(samples, as_gbps(count * LENGTH, now_ns() - start_ns)) < 0)
		return -1;
	for (uint32_t i = 0; i < count; i++)
		if (content_check_and_clear(each[i].receiver.buffer, each[i].sender.buffer, LENGTH))
			return -1;
	return 0;
}

/* The method is the number of connections. */
static int take_turn(struct contender *contender, void *shared)
{
	struct connections *connections = shared;

	for (uint32_t i = 0; i < connections->repeats; i++)
		if (carry_together(connections->each, contender->method, &contender->series[0]) < 0)
			return -1;
	return 0;
}

static int run(const struct bench *bench)
{
	static const struct row row = { .title = "32 MiB on each of two connections",
					.unit = "Gb/s",
					.higher_is_better = true,
					.aims = { { STATISTIC_MEDIAN, ALONE, 1.7 } } };
	const struct lab_config path = { .topology.hosts = 2,
					 .queues = (uint32_t)sysconf(_SC_NPROCESSORS_CONF) };
	const struct lab *lab = labs_make_path(bench, NETWORK_NODES, &path);
	SCOPED(close_connections)
	struct connections connections = { .repeats = bench->quick ? 3 : 8 };
	SCOPED(contest_free) struct contest contest = {};

	if (!lab || open_connection(&connections.each[0], lab, "first") < 0 ||
	    open_connection(&connections.each[1], lab, "second") < 0)
		return -1;
	contest_add(&contest,
		    &(struct contender){ .name = CONTEST_SPINET,
					 .turn = take_turn,
					 .placement = TWO_CORES,
					 .method = CONNECTIONS },
		    "%s", machine_placement_text(TWO_CORES));
	contest_add(&contest,
		    &(struct contender){
			    .name = ALONE, .role = ROLE_REFERENCE, .turn = take_turn, .method = 1 },
		    "%s", machine_placement_text(ONE_CORE));
	if (ceiling_add_abreast(&contest, bench, LENGTH) < 0 ||
	    contest_run(&contest, bench, &connections) < 0)
		return -1;
	return row_report(bench, &row, &contest);
}

const struct benchmark cores_benchmark = { "cores", run };
