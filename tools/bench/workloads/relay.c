#include "bench/workloads/relay.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "../../../handlers/broadcast/layout.h"
#include "bench/content.h"
#include "bench/tcp.h"

/* The most that one child gets before the next has its share. */
#define PIECE (256 * KIB)

struct tree;

struct relay {
	struct tree *tree;
	uint32_t host;
	struct tcp_link link; /* from its parent */
	struct task task;
	uint64_t arrival_ns; /* the origin reads it after `all_have_it` */
};

struct tree {
	const struct relay_job *job;
	uint32_t parents[RELAY_HOSTS];
	struct relay relays[RELAY_HOSTS]; /* the first is unused */
	uint32_t started;		  /* the last host whose task runs */
	atomic_uint lacking;
	sem_t all_have_it;
};

void relay_plan_tree(uint32_t hosts, uint64_t length, uint32_t *parents)
{
	for (uint32_t host = 1; host < hosts; host++)
		parents[host] = forwarder_of(host, hosts, length > BINOMIAL_UP_TO);
}

static int pass_on(const struct tree *tree, uint32_t host, const uint8_t *bytes, uint64_t length)
{
	for (uint32_t child = RELAY_RECEIVERS; child > host; child--)
		if (tree->parents[child] == host &&
		    tcp_send_all(tree->relays[child].link.sender, bytes, length) < 0)
			return -1;
	return 0;
}

static uint64_t next_piece(const struct relay_job *job, uint64_t done)
{
	return job->length - done < PIECE ? job->length - done : PIECE;
}

static int relay_message(struct relay *relay)
{
	struct tree *tree = relay->tree;
	uint8_t *buffer = tree->job->buffers[relay->host];

	for (uint64_t done = 0; done < tree->job->length;) {
		const int64_t taken = tcp_receive_some(relay->link.receiver, buffer + done,
						       next_piece(tree->job, done));

		relay->arrival_ns = now_ns();
		if (taken < 0 || pass_on(tree, relay->host, buffer + done, (uint64_t)taken) < 0)
			return -1;
		done += (uint64_t)taken;
	}
	if (atomic_fetch_sub(&tree->lacking, 1) == 1)
		sem_post(&tree->all_have_it);
	return 0;
}

static int run_relay(void *argument)
{
	struct relay *relay = argument;
	const struct relay_job *job = relay->tree->job;

	for (uint32_t i = 0; i < job->warm_ups + job->repeats; i++)
		if (relay_message(relay) < 0)
			return -1;
	return 0;
}

static int await_receivers(struct tree *tree)
{
	const struct timespec deadline = timespec_of(now_ns() + BENCH_PATIENCE_S * SECOND_NS);

	if (TEMP_FAILURE_RETRY(sem_clockwait(&tree->all_have_it, CLOCK_MONOTONIC, &deadline)) < 0)
		return bench_fail_errno("a broadcast over TCP did not reach every host");
	return 0;
}

/* Returns the nanoseconds until the last host had it. */
static int64_t originate(struct tree *tree)
{
	const struct relay_job *job = tree->job;
	uint64_t last_ns = 0;
	uint64_t start_ns;

	atomic_store(&tree->lacking, RELAY_RECEIVERS);
	start_ns = now_ns();
	for (uint64_t done = 0; done < job->length; done += PIECE)
		if (pass_on(tree, 0, job->buffers[0] + done, next_piece(job, done)) < 0)
			return -1;
	if (await_receivers(tree) < 0)
		return -1;
	for (uint32_t host = 1; host < RELAY_HOSTS; host++) {
		if (content_check_and_clear(job->buffers[host], job->buffers[0], job->length) < 0)
			return -1;
		if (tree->relays[host].arrival_ns > last_ns)
			last_ns = tree->relays[host].arrival_ns;
	}
	return (int64_t)(last_ns - start_ns);
}

/* On two cores, the origin's first child and its subtree get one, and the rest the other. */
static uint32_t party_of(uint32_t host)
{
	return host > RELAY_RECEIVERS / 2;
}

static int start_relays(struct tree *tree, const struct contender *contender)
{
	for (uint32_t host = 1; host < RELAY_HOSTS; host++)
		tree->relays[host] =
			(struct relay){ .tree = tree, .host = host, .link = TCP_NO_LINK };
	for (uint32_t host = 1; host < RELAY_HOSTS; host++)
		if (tcp_open(&tree->relays[host].link, contender, tree->parents[host], host) < 0)
			return -1;
	for (uint32_t host = 1; host < RELAY_HOSTS; host++) {
		struct relay *relay = &tree->relays[host];

		relay->task = (struct task){
			.work = run_relay,
			.argument = relay,
			.placement = contender->placement,
			.party = party_of(host),
		};
		if (task_start(&relay->task) < 0)
			return -1;
		tree->started = host;
	}
	return 0;
}

/* Ending the streams wakes the relays that still wait after a failure. */
static int stop_relays(struct tree *tree)
{
	int error = 0;

	for (uint32_t host = 1; host <= tree->started; host++)
		shutdown(tree->relays[host].link.sender, SHUT_RDWR);
	for (uint32_t host = 1; host <= tree->started; host++)
		error |= task_join(&tree->relays[host].task);
	for (uint32_t host = 1; host < RELAY_HOSTS; host++)
		tcp_close(&tree->relays[host].link);
	return error;
}

int relay_take_turn(struct contender *contender, const struct relay_job *job)
{
	struct tree tree = { .job = job };
	int error;

	relay_plan_tree(RELAY_HOSTS, job->length, tree.parents);
	sem_init(&tree.all_have_it, 0, 0);
	error = start_relays(&tree, contender);
	for (uint32_t i = 0; i < job->warm_ups + job->repeats && !error; i++) {
		const int64_t took_ns = originate(&tree);

		if (took_ns < 0)
			error = -1;
		else if (i >= job->warm_ups)
			error = samples_add(&contender->series[0], (double)took_ns / 1000);
	}
	error |= stop_relays(&tree);
	sem_destroy(&tree.all_have_it);
	return error;
}
