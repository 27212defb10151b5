#include "bench/workloads/stream.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "bench/content.h"

#define PATIENCE_NS   (BENCH_PATIENCE_S * SECOND_NS)
#define LOOK_EVERY_NS (20 * MILLISECOND_NS)
#define TCP_PIECE     (256 * KIB)

typedef int progress_taker(struct stream *stream, spinet_operation operation, uint64_t bytes);

static uint64_t period_of(const struct stream *stream)
{
	return 2 * stream->ring;
}

int stream_open(struct stream *stream, const struct lab *nodes)
{
	char name[16];

	stream->tcp_source = content_alloc(period_of(stream));
	stream->tcp_target = content_alloc(TCP_PIECE);
	if (!stream->tcp_source || !stream->tcp_target)
		return -1;
	content_fill(stream->tcp_source, period_of(stream));
	if (!nodes)
		return 0;
	snprintf(name, sizeof(name), "from-n%u", stream->from);
	if (application_open(&stream->sender, nodes, stream->from, period_of(stream)) < 0 ||
	    application_open_as(&stream->receiver, name, nodes, stream->to, stream->ring) < 0)
		return -1;
	memcpy(stream->sender.buffer, stream->tcp_source, period_of(stream));
	return application_connect_to(&stream->sender, &stream->receiver, &stream->peer);
}

void stream_close(struct stream *stream)
{
	application_close(&stream->sender);
	application_close(&stream->receiver);
	free(stream->tcp_source);
	free(stream->tcp_target);
}

/* The next bytes of the stream, which must not cross the end of a ring. */
static int check_next(struct stream *stream, const uint8_t *found, uint64_t length)
{
	if (content_check(found, stream->tcp_source + stream->checked % period_of(stream), length) <
	    0)
		return -1;
	stream->checked += length;
	return 0;
}

static int refill(struct stream *stream, spinet_operation send, uint64_t left)
{
	return application_check(
		&stream->sender,
		spinet_advance(stream->sender.endpoint, send, left + period_of(stream)),
		"advance a send");
}

static int drain(struct stream *stream, spinet_operation receive, uint64_t arrived)
{
	while (stream->checked < arrived) {
		const uint64_t at = stream->checked % stream->ring;
		const uint64_t length = MIN(arrived - stream->checked, stream->ring - at);

		if (check_next(stream, stream->receiver.buffer + at, length) < 0)
			return -1;
	}
	return application_check(&stream->receiver,
				 spinet_advance(stream->receiver.endpoint, receive, arrived),
				 "advance a receive");
}

static int cancel(const struct application *application, spinet_operation operation)
{
	const uint64_t deadline = now_ns() + PATIENCE_NS;
	struct spinet_event event = {};
	int result = spinet_cancel(application->endpoint, operation);

	while (result >= 0 && event.kind != SPINET_EVENT_DELIVERED &&
	       event.kind != SPINET_EVENT_RECEIVED) {
		if (now_ns() > deadline)
			return bench_fail("n%u: a cancelled stream did not end in %d s",
					  application->host, BENCH_PATIENCE_S);
		result = spinet_wait(application->endpoint, &event, 1, LOOK_EVERY_NS);
	}
	return application_check(application, result, "cancel a stream");
}

static int follow(struct stream *stream, const struct application *application,
		  spinet_operation operation, progress_taker *take_progress)
{
	while (!stream->stopping) {
		struct spinet_event event;
		const int count = spinet_wait(application->endpoint, &event, 1, LOOK_EVERY_NS);

		if (count < 0)
			return application_check(application, count, "read events");
		if (count == 0)
			continue;
		/* The other end may be the first to see that it is time to stop. */
		if (event.kind != SPINET_EVENT_PROGRESS)
			return stream->stopping ?
				       0 :
				       bench_fail("n%u: a stream ended: %s", application->host,
						  spinet_status_text(event.status));
		if (take_progress(stream, operation, event.value) < 0)
			return -1;
	}
	return cancel(application, operation);
}

static int send_by_spinet(void *argument)
{
	struct stream *stream = argument;
	const struct application *from = &stream->sender;
	SPINET_OPTIONS(spinet_send_options, options, .tag = stream->tag, .ring = period_of(stream));
	const spinet_operation send = spinet_send(from->endpoint, stream->peer, from->buffer,
						  SPINET_MAX_MESSAGE, &options);

	if (application_check(from, send, "send") < 0 || refill(stream, send, 0) < 0)
		return -1;
	return follow(stream, from, send, refill);
}

static int receive_by_spinet(void *argument)
{
	struct stream *stream = argument;
	const struct application *to = &stream->receiver;
	SPINET_OPTIONS(spinet_receive_options, options, .tag = stream->tag, .stream = true);
	spinet_operation receive;

	memset(to->buffer, 0, stream->ring);
	receive = spinet_receive(to->endpoint, to->buffer, stream->ring, &options);
	if (application_check(to, receive, "post a receive") < 0)
		return -1;
	return follow(stream, to, receive, drain);
}

static int send_by_tcp(void *argument)
{
	struct stream *stream = argument;

	for (uint64_t at = 0; !stream->stopping;) {
		const ssize_t sent = send(stream->link.sender, stream->tcp_source + at,
					  MIN(period_of(stream) - at, TCP_PIECE), MSG_NOSIGNAL);

		if (sent < 0)
			return stream->stopping ? 0 : bench_fail_errno("cannot send by TCP");
		at = (at + (uint64_t)sent) % period_of(stream);
	}
	return 0;
}

static int receive_by_tcp(void *argument)
{
	struct stream *stream = argument;

	for (;;) {
		const uint64_t most = MIN(stream->ring - stream->checked % stream->ring, TCP_PIECE);
		const ssize_t taken = recv(stream->link.receiver, stream->tcp_target, most, 0);

		if (stream->stopping)
			return 0;
		if (tcp_check_received(taken) < 0 ||
		    check_next(stream, stream->tcp_target, (uint64_t)taken) < 0)
			return -1;
	}
}

static bool is_tcp(const struct stream *stream)
{
	return strcmp(stream->carrier->name, CONTEST_SPINET) != 0;
}

static int prepare(struct stream *stream)
{
	const enum placement placement = stream->carrier->placement;

	stream->checked = 0;
	stream->stopping = false;
	stream->tag++;
	stream->link = TCP_NO_LINK;
	stream->tasks[0] =
		(struct task){ .work = is_tcp(stream) ? receive_by_tcp : receive_by_spinet,
			       .argument = stream,
			       .placement = placement };
	stream->tasks[1] = (struct task){ .work = is_tcp(stream) ? send_by_tcp : send_by_spinet,
					  .argument = stream,
					  .placement = placement,
					  .party = 1 };
	return is_tcp(stream) ? tcp_open(&stream->link, stream->carrier, stream->from, stream->to) :
				0;
}

static struct task *task_at(struct stream *streams, size_t index)
{
	return &streams[index / 2].tasks[index % 2];
}

static void measure(struct stream *streams, size_t count, struct stream_times times)
{
	uint64_t start_ns;
	double elapsed_ns;

	usleep(times.warm_up_ms * 1000);
	start_ns = now_ns();
	for (size_t i = 0; i < count; i++)
		streams[i].rate = (double)streams[i].checked;
	usleep(times.timed_ms * 1000);
	elapsed_ns = (double)(now_ns() - start_ns);
	for (size_t i = 0; i < count; i++)
		streams[i].rate = 8 * ((double)streams[i].checked - streams[i].rate) / elapsed_ns;
}

static void stop(struct stream *stream)
{
	/* What TCP has queued must not go on into the next turn. */
	const struct linger at_once = { .l_onoff = true };

	stream->stopping = true;
	if (!is_tcp(stream))
		return;
	setsockopt(stream->link.sender, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	shutdown(stream->link.sender, SHUT_RDWR);
	shutdown(stream->link.receiver, SHUT_RDWR);
}

static int run_prepared(struct stream *streams, size_t count, struct stream_times times)
{
	size_t started = 0;
	int error;

	while (started < 2 * count && task_start(task_at(streams, started)) == 0)
		started++;
	error = started < 2 * count ? -1 : 0;
	if (!error)
		measure(streams, count, times);
	for (size_t i = 0; i < count; i++)
		stop(&streams[i]);
	for (size_t i = 0; i < started; i++)
		if (task_join(task_at(streams, i)) < 0)
			error = -1;
	return error;
}

int streams_run(struct stream *streams, size_t count, struct stream_times times)
{
	size_t prepared = 0;
	int error = 0;

	while (prepared < count && !error)
		error = prepare(&streams[prepared++]);
	if (!error)
		error = run_prepared(streams, count, times);
	for (size_t i = 0; i < prepared; i++)
		tcp_close(&streams[i].link);
	return error;
}
