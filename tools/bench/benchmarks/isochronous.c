/* A paced stream over two hops, beside traffic that fills them: with a reservation, and without. */
#include <sched.h>
#include <spinet/channel.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "bench/labs.h"
#include "bench/row.h"

#define LISTENER    2
#define LINK_RATE   100000000
#define CYCLE_NS    SPINET_DEFAULT_CYCLE_NS
#define CYCLES	    4000
#define CYCLE_BYTES 512

/* Twice what the links carry. */
#define FLOOD_BYTES  1400
#define FLOOD_GAP_NS (FLOOD_BYTES * 8 * SECOND_NS / LINK_RATE / 2)

#define SILENCE_NS (100 * MILLISECOND_NS)

enum {
	BYTES_ARRIVED,
	ON_TIME,
	JITTER
};

struct stream {
	const struct lab *lab;
	struct spinet_channel *sending; /* either these two, */
	struct spinet_channel *listening;
	int from; /* or these */
	int to;
	atomic_bool is_over; /* the sender has ended */
	uint32_t sent;
	int64_t offsets_ns[CYCLES]; /* of each arrival, from its cycle's number of cycles */
	uint32_t arrived;
};

static int flood(void *argument)
{
	static const uint8_t datagram[FLOOD_BYTES];
	struct stream *stream = argument;
	struct sockaddr_in address;
	AUTO_CLOSE int sink = labs_server_socket(stream->lab, LISTENER, SOCK_DGRAM, &address);
	AUTO_CLOSE int source = labs_socket(stream->lab, 0, SOCK_DGRAM);

	if (sink < 0 || source < 0)
		return -1;
	for (uint64_t due_ns = now_ns(); !atomic_load(&stream->is_over); pause_ns(FLOOD_GAP_NS)) {
		for (; due_ns < now_ns(); due_ns += FLOOD_GAP_NS)
			sendto(source, datagram, sizeof(datagram), 0, (const void *)&address,
			       sizeof(address));
	}
	return 0;
}

/* As a channel does: in the present cycle if that is unused, and else at the start of the next. */
static int64_t send_plainly(const struct stream *stream, uint64_t start_ns, int64_t last)
{
	const uint64_t due_ns = start_ns + (uint64_t)(last + 1) * CYCLE_NS;
	const struct timespec due = timespec_of(due_ns);
	uint64_t data[CYCLE_BYTES / sizeof(uint64_t)] = { 0 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	data[0] = (now_ns() - start_ns) / CYCLE_NS;
	return send(stream->from, data, sizeof(data), 0) < 0 ? -1 : (int64_t)data[0];
}

static int become_real_time(void)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) < 0)
		return bench_fail_errno("cannot make a real-time thread");
	return 0;
}

static int send_cycles(void *argument)
{
	static const uint8_t data[CYCLE_BYTES];
	struct stream *stream = argument;
	const uint64_t start_ns = now_ns();
	int64_t first = -1;

	if (become_real_time() < 0)
		return -1;
	for (int64_t cycle = -1; cycle - first < CYCLES - 1; stream->sent++) {
		cycle = stream->sending ? spinet_channel_send(stream->sending, data, sizeof(data)) :
					  send_plainly(stream, start_ns, cycle);
		if (cycle < 0)
			return bench_fail("a cycle could not be sent: %s", spinet_error());
		first = first < 0 ? cycle : first;
	}
	return 0;
}

/* Returns 1, or 0 after SILENCE_NS. */
static int receive(const struct stream *stream, uint64_t *number)
{
	struct spinet_cycle cycle = {};

	if (!stream->listening) {
		if (recv(stream->to, number, sizeof(*number), 0) >= 0)
			return 1;
		return errno == EAGAIN || errno == EINTR ? 0 : bench_fail_errno("cannot listen");
	}

	const int64_t result =
		spinet_channel_receive(stream->listening, NULL, 0, &cycle, SILENCE_NS);

	*number = cycle.number;
	return result < 0 ? bench_fail("cannot listen: %s", spinet_error()) : result > 0;
}

/* A silence is the end only if the sender had ended before it, and is not just held up. */
static int listen_to_cycles(void *argument)
{
	struct stream *stream = argument;
	uint64_t number = 0;

	if (become_real_time() < 0)
		return -1;
	while (stream->arrived < CYCLES) {
		const bool was_over = atomic_load(&stream->is_over);
		const int result = receive(stream, &number);

		if (result > 0)
			stream->offsets_ns[stream->arrived++] =
				(int64_t)(now_ns() - number * CYCLE_NS);
		else if (result < 0 || was_over)
			return result;
	}
	return 0;
}

static int open_channel(struct stream *stream)
{
	const struct lab_address listener = lab_host_address(LISTENER);
	const char *const names[] = { listener.ipv4_text };
	IN_HOST const int outside = lab_enter(stream->lab, LISTENER);

	if (outside < 0 ||
	    spinet_channel_listen(lab_host_address(0).ipv4_text, 0, &stream->listening) < 0)
		return bench_fail("%s", spinet_error());

	IN_HOST const int previous = lab_enter(stream->lab, 0);

	if (previous < 0 ||
	    spinet_channel_open(0, CYCLE_BYTES, names, 1, NULL, &stream->sending) < 0)
		return bench_fail("%s", spinet_error());
	return 0;
}

static int open_sockets(struct stream *stream)
{
	const struct timeval silence = { .tv_usec = SILENCE_NS / 1000 };
	struct sockaddr_in address;

	stream->to = labs_server_socket(stream->lab, LISTENER, SOCK_DGRAM, &address);
	stream->from = labs_socket(stream->lab, 0, SOCK_DGRAM);
	if (stream->to < 0 || stream->from < 0 ||
	    setsockopt(stream->to, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof(silence)) < 0 ||
	    connect(stream->from, (const void *)&address, sizeof(address)) < 0)
		return bench_fail_errno("cannot make the stream's sockets");
	return 0;
}

static void close_stream(struct stream *stream)
{
	spinet_channel_close(stream->sending);
	spinet_channel_close(stream->listening);
	cleanup_close(&stream->from);
	cleanup_close(&stream->to);
}

/* A cycle is on time if it reaches the listener within one cycle of the quickest. */
static int judge(const struct stream *stream, struct samples *series)
{
	int64_t best_ns = INT64_MAX;
	uint32_t on_time = 0;

	for (uint32_t i = 0; i < stream->arrived; i++)
		best_ns = stream->offsets_ns[i] < best_ns ? stream->offsets_ns[i] : best_ns;
	for (uint32_t i = 0; i < stream->arrived; i++) {
		on_time += stream->offsets_ns[i] - best_ns <= CYCLE_NS;
		if (samples_add(&series[JITTER], (double)(stream->offsets_ns[i] - best_ns) / 1000) <
		    0)
			return -1;
	}
	if (samples_add(&series[BYTES_ARRIVED], 100.0 * stream->arrived / stream->sent) < 0)
		return -1;
	return samples_add(&series[ON_TIME], 100.0 * on_time / CYCLES);
}

static int turn(struct contender *contender, void *shared)
{
	SCOPED(close_stream) struct stream stream = { .lab = contender->lab, .from = -1, .to = -1 };
	struct task tasks[] = { { .work = flood },
				{ .work = listen_to_cycles },
				{ .work = send_cycles } };
	int error = contender->role == ROLE_SPINET ? open_channel(&stream) : open_sockets(&stream);
	size_t started = 0;

	(void)shared;
	for (; started < ARRAY_SIZE(tasks) && !error; started += !error) {
		tasks[started].argument = &stream;
		tasks[started].placement = ANY_CORE;
		error = task_start(&tasks[started]);
		pause_ns(SILENCE_NS / 4);
	}
	while (started-- > 0) {
		atomic_store(&stream.is_over, tasks[started].work != send_cycles);
		error |= task_join(&tasks[started]);
	}
	return error ? -1 : judge(&stream, contender->series);
}

static int run(const struct bench *bench)
{
	static const struct row rows[] = {
		{ "bytes that arrive, of those sent", "%", true, BYTES_ARRIVED,
		  .floors = { { STATISTIC_MEDIAN, NULL, 100 } } },
		{ .title = "cycles on time",
		  .unit = "%",
		  .higher_is_better = true,
		  .series = ON_TIME },
		{ .title = "jitter: a cycle's delay beyond the least",
		  .unit = "us",
		  .series = JITTER },
	};
	const struct lab *lab =
		labs_make_path(bench, NETWORK_WIRE,
			       &(struct lab_config){ .fabric = "torus:5", .link.rate = LINK_RATE });
	struct contender stream = {
		.name = CONTEST_SPINET, .turn = turn, .lab = lab, .placement = ANY_CORE
	};
	SCOPED(contest_free) struct contest contest = {};

	contest_add(&contest, &stream, "a channel");
	stream.name = "unreserved";
	stream.role = ROLE_PEER;
	contest_add(&contest, &stream, "paced UDP");

	int error = lab ? contest_run(&contest, bench, NULL) : -1;

	for (size_t i = 0; i < ARRAY_SIZE(rows) && !error; i++)
		error = row_report(bench, &rows[i], &contest);
	return error;
}

const struct benchmark isochronous_benchmark = { "isochronous", run };
