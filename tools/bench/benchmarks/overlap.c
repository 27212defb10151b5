/* How much of a message arrives while its receiver computes, and what that costs the receiver. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "bench/content.h"
#include "bench/pair.h"
#include "bench/row.h"

#define LENGTH	   (4 * MIB)
#define COMPUTE_NS 20000000
#define GRAIN	   KIB /* of the share that has arrived */

/* Long enough for a send to reach the receiver's node and be left pending there. */
#define SETTLE_US 2000

enum {
	SERIES_SHARE,
	SERIES_SLOWDOWN
};

enum order {
	RECEIVE_FIRST,
	SEND_FIRST,
};

struct overlap {
	struct pair *pair;
	uint64_t steps; /* that take COMPUTE_NS */
	enum order order;
};

/* One message. The sender is a task on the other core. */
struct trial {
	struct pair *pair;
	int tcp_fd; /* the sender's, or -1 for spinet */
	atomic_bool sender_ready;
	atomic_bool may_send;
};

/* A chain of multiplications in registers: only the loss of its core can slow it. */
static void compute(uint64_t steps)
{
	uint64_t value = steps;

	for (uint64_t i = 0; i < steps; i++) {
		value = value * value + i;
		__asm__ volatile("" : "+r"(value));
	}
}

static uint64_t time_compute(uint64_t steps)
{
	const uint64_t start_ns = now_ns();

	compute(steps);
	return now_ns() - start_ns;
}

/* By the fastest of some tries, since any may be interrupted. */
static uint64_t calibrate(void)
{
	const uint64_t steps = 1000000;
	uint64_t least_ns = UINT64_MAX;

	for (int i = 0; i < 8; i++) {
		const uint64_t took_ns = time_compute(steps);

		least_ns = took_ns < least_ns ? took_ns : least_ns;
	}
	return steps * COMPUTE_NS / (least_ns + 1);
}

/* From the end: a transfer that is still going on could keep ahead of a look from the start. */
static double percent_in_place(const uint8_t *found, const uint8_t *expected)
{
	uint64_t present = 0;

	for (uint64_t end = LENGTH; end > 0; end -= GRAIN)
		if (memcmp(found + end - GRAIN, expected + end - GRAIN, GRAIN) == 0)
			present += GRAIN;
	return 100 * (double)present / LENGTH;
}

static void spin_until(const atomic_bool *flag)
{
	while (!atomic_load(flag))
		sched_yield();
}

static int send_when_told(void *argument)
{
	struct trial *trial = argument;
	struct pair *pair = trial->pair;

	atomic_store(&trial->sender_ready, true);
	spin_until(&trial->may_send);
	if (trial->tcp_fd >= 0)
		return tcp_send_all(trial->tcp_fd, pair->tcp_source, LENGTH);
	if (pair_send(pair) < 0)
		return -1;
	return application_await(&pair->sender, SPINET_EVENT_DELIVERED, WAIT_SLEEPING);
}

/*
 * Returns how long the receiver took. That includes posting the receive, because on veth a waiting
 * message may move inside that call.
 */
static int64_t post_and_compute(const struct overlap *overlap, struct trial *trial)
{
	uint64_t start_ns;
	int error = 0;

	spin_until(&trial->sender_ready);
	if (overlap->order == SEND_FIRST) {
		atomic_store(&trial->may_send, true);
		usleep(SETTLE_US);
	}
	start_ns = now_ns();
	if (trial->tcp_fd < 0)
		error = pair_post_receive(overlap->pair);
	atomic_store(&trial->may_send, true);
	compute(overlap->steps);
	return error ? error : (int64_t)(now_ns() - start_ns);
}

static int finish_spinet(struct pair *pair, double *percent)
{
	*percent = percent_in_place(pair->receiver.buffer, pair->tcp_source);
	if (application_await(&pair->receiver, SPINET_EVENT_RECEIVED, WAIT_SLEEPING) < 0)
		return -1;
	return content_check_and_clear(pair->receiver.buffer, pair->tcp_source, LENGTH);
}

/* TCP places nothing without a call. The nearest thing is what waits in the socket. */
static int finish_tcp(struct pair *pair, int fd, double *percent)
{
	int queued = 0;

	if (ioctl(fd, FIONREAD, &queued) < 0)
		return bench_fail_errno("cannot learn how much a socket holds");
	*percent = 100 * (double)queued / LENGTH;
	if (tcp_receive_all(fd, pair->tcp_target, LENGTH) < 0)
		return -1;
	return content_check_and_clear(pair->tcp_target, pair->tcp_source, LENGTH);
}

/* `link` is TCP_NO_LINK for spinet. A warm-up has no `series`. */
static int run_trial(const struct overlap *overlap, const struct tcp_link *link,
		     struct samples *series)
{
	const uint64_t alone_ns = time_compute(overlap->steps);
	struct trial trial = { .pair = overlap->pair, .tcp_fd = link->sender };
	struct task sender = {
		.work = send_when_told,
		.argument = &trial,
		.placement = TWO_CORES,
		.party = 1,
	};
	double percent = 0;
	int64_t took_ns;
	int error = -1;

	if (task_start(&sender) < 0)
		return -1;
	took_ns = post_and_compute(overlap, &trial);
	if (took_ns >= 0)
		error = link->receiver < 0 ? finish_spinet(overlap->pair, &percent) :
					     finish_tcp(overlap->pair, link->receiver, &percent);
	if (task_join(&sender) < 0 || error)
		return -1;
	if (!series)
		return 0;
	if (samples_add(&series[SERIES_SHARE], percent) < 0)
		return -1;
	return samples_add(&series[SERIES_SLOWDOWN], (double)took_ns / (double)alone_ns);
}

static int take_turn(struct contender *contender, void *shared)
{
	const struct overlap *overlap = shared;
	const struct pair *pair = overlap->pair;
	SCOPED(tcp_close) struct tcp_link link = TCP_NO_LINK;

	if (contender->role != ROLE_SPINET && tcp_open(&link, contender, 0, 1) < 0)
		return -1;
	for (uint32_t i = 0; i < pair->warm_ups + pair->repeats; i++)
		if (run_trial(overlap, &link, i < pair->warm_ups ? NULL : contender->series) < 0)
			return -1;
	return 0;
}

static const struct row rows[][2] = {
	[RECEIVE_FIRST] = {
		{ .title = "4 MiB, receive first, share in place after 20 ms of computing",
		  .unit = "%",
		  .higher_is_better = true,
		  .series = SERIES_SHARE,
		  .floors = { { STATISTIC_MEDIAN, NULL, 100 } } },
		{ .title = "4 MiB, receive first, compute slowdown",
		  .unit = "x",
		  .series = SERIES_SLOWDOWN },
	},
	[SEND_FIRST] = {
		{ .title = "4 MiB, send first, share in place after 20 ms of computing",
		  .unit = "%",
		  .higher_is_better = true,
		  .series = SERIES_SHARE,
		  .floors = { { STATISTIC_MEDIAN, NULL, 100 } } },
		{ .title = "4 MiB, send first, compute slowdown",
		  .unit = "x",
		  .series = SERIES_SLOWDOWN },
	},
};

static int run_order(const struct bench *bench, struct overlap *overlap)
{
	const struct contender spinet = {
		.name = CONTEST_SPINET,
		.turn = take_turn,
		.placement = TWO_CORES,
	};
	const struct contender tcp = {
		.name = "tcp-queued",
		.role = ROLE_REFERENCE,
		.turn = take_turn,
		.lab = overlap->pair->tcp_labs.wire,
		.placement = TWO_CORES,
		.socket_buffer = 2 * LENGTH,
	};
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest, &spinet, "two cores");
	contest_add(&contest, &tcp, "two cores; in an 8 MiB socket buffer, not yet in place");
	if (contest_run(&contest, bench, overlap) < 0 ||
	    row_report(bench, &rows[overlap->order][SERIES_SHARE], &contest) < 0)
		return -1;
	return row_report(bench, &rows[overlap->order][SERIES_SLOWDOWN], &contest);
}

static int run(const struct bench *bench)
{
	SCOPED(pair_close)
	struct pair pair = {
		.length = LENGTH,
		.span = LENGTH,
		.warm_ups = 1,
		.repeats = bench->quick ? 2 : 4,
	};
	struct overlap overlap = { .pair = &pair, .steps = calibrate() };

	if (pair_open(&pair, bench) < 0)
		return -1;
	for (overlap.order = RECEIVE_FIRST; overlap.order <= SEND_FIRST; overlap.order++)
		if (run_order(bench, &overlap) < 0)
			return -1;
	return 0;
}

const struct benchmark overlap_benchmark = { "overlap", run };
