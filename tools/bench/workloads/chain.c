#include "bench/workloads/chain.h"

#include <semaphore.h>
#include <sys/socket.h>

#include "bench/content.h"
#include "bench/tcp.h"

/* The most that a stage of TCP's takes at once, so that it stays in the cache. */
#define PIECE (128 * KIB)

struct turn;

/* A host after the origin. With spinet only the last has a thread. */
struct stage {
	struct turn *turn;
	uint32_t host;
	struct tcp_link link; /* from the host before */
	struct task task;
	bool started;
};

struct turn {
	const struct chain *chain;
	struct contender *contender;
	struct stage stages[CHAIN_HOSTS];
	sem_t ready; /* the last host has checked one result, and waits for the next */
	uint64_t arrival_ns;
};

static uint32_t messages(const struct turn *turn)
{
	return turn->chain->warm_ups + turn->chain->repeats;
}

static int await_ready(struct turn *turn)
{
	const struct timespec deadline = timespec_of(now_ns() + BENCH_PATIENCE_S * SECOND_NS);

	if (TEMP_FAILURE_RETRY(sem_clockwait(&turn->ready, CLOCK_MONOTONIC, &deadline)) < 0)
		return bench_fail_errno("a message did not pass the last stage");
	return 0;
}

/* `settle`, if not NULL, follows each message and is not timed. */
static int originate(struct turn *turn, int (*send)(struct turn *), int (*settle)(struct turn *))
{
	struct samples *series = turn->contender->series;

	if (await_ready(turn) < 0)
		return -1;
	for (uint32_t i = 0; i < messages(turn); i++) {
		const uint64_t start_ns = now_ns();

		if (send(turn) < 0 || await_ready(turn) < 0 || (settle && settle(turn) < 0))
			return -1;

		const double took_ns = (double)(turn->arrival_ns - start_ns);

		if (i >= turn->chain->warm_ups &&
		    (samples_add(&series[CHAIN_LATENCY], took_ns / 1000) < 0 ||
		     samples_add(&series[CHAIN_RATE], 8.0 * (double)turn->chain->length / took_ns) <
			     0))
			return -1;
	}
	return 0;
}

/* On two cores, a last host that polls has one to itself. Otherwise they alternate. */
static int start_stage(struct turn *turn, uint32_t host, int (*work)(void *))
{
	struct stage *stage = &turn->stages[host];
	const bool polls = turn->contender->method == WAIT_POLLING;

	stage->turn = turn;
	stage->host = host;
	stage->task = (struct task){
		.work = work,
		.argument = stage,
		.placement = turn->contender->placement,
		.party = polls ? host == CHAIN_STAGES : host,
	};
	stage->started = task_start(&stage->task) == 0;
	return stage->started ? 0 : -1;
}

static int join_stages(struct turn *turn)
{
	int error = 0;

	for (uint32_t host = 1; host < CHAIN_HOSTS; host++)
		if (turn->stages[host].started)
			error |= task_join(&turn->stages[host].task);
	sem_destroy(&turn->ready);
	return error;
}

/* ---- spinet ---- */

static int take_results(void *argument)
{
	struct turn *turn = ((struct stage *)argument)->turn;
	const struct chain *chain = turn->chain;
	struct application *end = chain->end;

	for (uint32_t i = 0; i < messages(turn); i++) {
		if (spinet_receive(end->endpoint, end->buffer, chain->expected_length, NULL) < 0)
			return application_check(end, -1, "post a receive");
		sem_post(&turn->ready);
		if (application_await(end, SPINET_EVENT_RECEIVED, turn->contender->method) < 0)
			return -1;
		turn->arrival_ns = now_ns();
		if (content_check_and_clear(end->buffer, chain->expected, chain->expected_length) <
		    0)
			return -1;
	}
	return sem_post(&turn->ready);
}

static int send_message(struct turn *turn)
{
	const struct chain *chain = turn->chain;

	return application_check(chain->origin,
				 spinet_send(chain->origin->endpoint, chain->first_stage,
					     chain->origin->buffer, chain->length, NULL),
				 "send");
}

static int await_delivery(struct turn *turn)
{
	return application_await(turn->chain->origin, SPINET_EVENT_DELIVERED, WAIT_SLEEPING);
}

int chain_spinet_turn(struct contender *contender, void *shared)
{
	struct turn turn = { .chain = shared, .contender = contender };
	int error;

	sem_init(&turn.ready, 0, 0);
	error = start_stage(&turn, CHAIN_STAGES, take_results);
	if (!error)
		error = originate(&turn, send_message, await_delivery);
	return error | join_stages(&turn);
}

/* ---- TCP ---- */

static int64_t receive_some(const struct stage *stage, uint8_t *bytes, uint64_t most)
{
	const bool polls =
		stage->host == CHAIN_STAGES && stage->turn->contender->method == WAIT_POLLING;
	ssize_t taken;

	do
		taken = recv(stage->link.receiver, bytes, most < PIECE ? most : PIECE,
			     polls ? MSG_DONTWAIT : 0);
	while (taken < 0 && (errno == EINTR || (polls && errno == EAGAIN)));
	return tcp_check_received(taken);
}

/* The compiler makes vector instructions of this. Returns the bytes that were whole words. */
static uint64_t add_to_words(uint8_t *bytes, uint64_t length, uint32_t operand)
{
	uint32_t *words = (uint32_t *)bytes;

	for (uint64_t i = 0; i < length / 4; i++)
		words[i] += operand;
	return length / 4 * 4;
}

static int pass_on(void *argument)
{
	const struct stage *stage = argument;
	const int next = stage->turn->stages[stage->host + 1].link.sender;
	AUTO_FREE uint8_t *piece = content_alloc(PIECE);
	uint64_t held = 0;

	for (uint64_t left = messages(stage->turn) * stage->turn->chain->length;
	     piece && left > 0;) {
		const int64_t taken = receive_some(stage, piece + held, PIECE - held);

		if (taken < 0)
			return -1;
		held += (uint64_t)taken;

		const uint64_t whole = add_to_words(piece, held, chain_operand(stage->host));

		if (tcp_send_all(next, piece, whole) < 0)
			return -1;
		held -= whole;
		left -= whole;
		memmove(piece, piece + whole, held);
	}
	return piece ? 0 : -1;
}

static int keep_results(void *argument)
{
	const struct stage *stage = argument;
	struct turn *turn = stage->turn;
	const struct chain *chain = turn->chain;

	for (uint32_t i = 0; i < messages(turn); i++) {
		sem_post(&turn->ready);
		for (uint64_t got = 0, done = 0; done < chain->length;) {
			const int64_t taken =
				receive_some(stage, chain->result + got, chain->length - got);

			if (taken < 0)
				return -1;
			got += (uint64_t)taken;
			done += add_to_words(chain->result + done, got - done,
					     chain_operand(stage->host));
		}
		turn->arrival_ns = now_ns();
		if (content_check_and_clear(chain->result, chain->expected, chain->length) < 0)
			return -1;
	}
	return sem_post(&turn->ready);
}

static int send_bytes(struct turn *turn)
{
	return tcp_send_all(turn->stages[1].link.sender, turn->chain->message, turn->chain->length);
}

int chain_tcp_turn(struct contender *contender, void *shared)
{
	struct turn turn = { .chain = shared, .contender = contender };
	int error = 0;

	sem_init(&turn.ready, 0, 0);
	for (uint32_t host = 1; host < CHAIN_HOSTS; host++) {
		turn.stages[host].link = TCP_NO_LINK;
		if (!error)
			error = tcp_open(&turn.stages[host].link, contender, host - 1, host);
	}
	for (uint32_t host = 1; host < CHAIN_HOSTS && !error; host++)
		error = start_stage(&turn, host, host < CHAIN_STAGES ? pass_on : keep_results);
	if (!error)
		error = originate(&turn, send_bytes, NULL);

	/* Ending the streams wakes the stages that still wait after a failure. */
	for (uint32_t host = 1; host < CHAIN_HOSTS; host++)
		shutdown(turn.stages[host].link.sender, SHUT_RDWR);
	error |= join_stages(&turn);
	for (uint32_t host = 1; host < CHAIN_HOSTS; host++)
		tcp_close(&turn.stages[host].link);
	return error;
}
