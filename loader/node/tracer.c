/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of <spinet/trace.h>. */
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include <internal/clock.h>
#include <internal/tracing.h>
#include <spinet/trace.h>

#include "base/address.h"
#include "base/options.h"
#include "base/trace_text.h"
#include "node/request.h"
#include "node/ring_reader.h"

#define USUAL_BUFFER  (8ULL << 20)
#define PACKET_BUFFER (32ULL << 20)

/* The reader looks this often. To wake it would cost each packet more than its record does. */
#define LOOK_MS 2

struct spinet_tracer {
	int conduit;
	struct ring_reader ring;
	uint16_t port;
	bool is_stopped;
	bool is_orphaned; /* the node has gone */
	uint64_t lost;
	json_t *earlier_lines;
	size_t earlier_read;
	uint64_t last_earlier; /* its number: the ring may have it too */

	/* The record at hand, and what it points to. */
	struct spinet_trace_record record;
	json_t *text;
	struct address_text peer;
	union {
		struct traced_head head;
		struct traced_line line;
		struct traced_run run;
		struct traced_packet packet;
		uint8_t bytes[LARGEST_TRACED];
	} raw;
};

DEFINE_CLEANUP(struct spinet_tracer *, spinet_tracer_close)

/* Each time by a new conduit. */
static int start(struct spinet_tracer *tracer, const struct spinet_tracer_options *options)
{
	cleanup_close(&tracer->conduit);
	tracer->conduit = conduit_connect();
	if (tracer->conduit < 0)
		return tracer->conduit;

	const int kinds = (options->lines ? TRACE_LINES : 0) | (options->runs ? TRACE_RUNS : 0) |
			  (options->packets ? TRACE_PACKETS : 0) |
			  (options->times ? TRACE_TIMES : 0);
	const uint64_t usual = options->packets ? PACKET_BUFFER : USUAL_BUFFER;
	const uint64_t size = options->buffer ? options->buffer : usual;
	AUTO_LETTER struct letter request = { .body = json_pack("{ss si sI}", "op", "start-tracer",
								"kinds", kinds, "buffer",
								(json_int_t)size) };
	AUTO_LETTER struct letter reply = { 0 };
	const int error = conduit_call(tracer->conduit, &request, MANAGEMENT_TIMEOUT_MS, &reply);

	if (error)
		return error;
	tracer->port = (uint16_t)json_number_of(reply.body, "port");
	tracer->last_earlier = (uint64_t)json_number_of(reply.body, "last_line");
	tracer->earlier_lines = json_incref(json_object_get(reply.body, "lines"));
	return reply.fd_count ? ring_reader_open(&tracer->ring, reply.fds[0], size) : 0;
}

int spinet_tracer_open(const struct spinet_tracer_options *options, struct spinet_tracer **tracer)
{
	struct spinet_tracer_options how;
	int error = options_copy(&how, options);

	if (error)
		return error;

	AUTO(spinet_tracer_close) struct spinet_tracer *own = calloc(1, sizeof(*own));

	if (!own)
		return spinet_fail(ENOMEM, "out of memory");
	own->conduit = -1;
	error = start(own, &how);
	/* The service died as it handed the ring over. That goes with its conduit. */
	if (error == -EALREADY)
		error = start(own, &how);
	if (!error)
		*tracer = take_pointer(&own);
	return error;
}

void spinet_tracer_close(struct spinet_tracer *tracer)
{
	if (!tracer)
		return;
	ring_reader_close(&tracer->ring);
	cleanup_close(&tracer->conduit);
	json_decref(tracer->earlier_lines);
	json_decref(tracer->text);
	free(tracer);
}

int spinet_tracer_stop(struct spinet_tracer *tracer)
{
	AUTO_LETTER struct letter request = { .body = json_pack("{ss}", "op", "stop-tracer") };
	AUTO_LETTER struct letter reply = { 0 };
	const int error = conduit_call(tracer->conduit, &request, MANAGEMENT_TIMEOUT_MS, &reply);

	if (error)
		return error;
	tracer->is_stopped = true;
	tracer->lost = MAX(tracer->lost, (uint64_t)json_number_of(reply.body, "lost"));
	return 0;
}

uint64_t spinet_tracer_lost(const struct spinet_tracer *tracer)
{
	return tracer->lost;
}

#define ENDED(name) ((name)[sizeof(name) - 1] = '\0', (name))

static void read_earlier_line(struct spinet_tracer *tracer)
{
	const json_t *line = json_array_get(tracer->earlier_lines, tracer->earlier_read++);

	tracer->record = (struct spinet_trace_record){
		.kind = SPINET_TRACE_LINE,
		.time_ns = (uint64_t)json_number_of(line, "time_ns"),
		.attachment = json_text_of(line, "attachment"),
		.text = json_text_of(line, "text"),
		.earlier = true,
	};
}

static bool read_line(struct spinet_tracer *tracer)
{
	struct traced_line *line = &tracer->raw.line;

	json_decref(tracer->text);
	tracer->text = trace_record_text(&line->record);
	tracer->record = (struct spinet_trace_record){ .kind = SPINET_TRACE_LINE,
						       .attachment = ENDED(line->name),
						       .text = json_string_value(tracer->text) };
	return tracer->text && line->record.number > tracer->last_earlier;
}

static bool read_run(struct spinet_tracer *tracer)
{
	static const char *const handlers[] = { "header", "payload", "completion", "datagram" };
	struct traced_run *run = &tracer->raw.run;

	(void)ENDED(run->peer.endpoint);
	tracer->peer =
		address_format(&run->peer, run->handler == HANDLERS_OF_DATAGRAM ? 0 : tracer->port);
	tracer->record = (struct spinet_trace_record){
		.kind = SPINET_TRACE_RUN,
		.attachment = ENDED(run->name),
		.handler = handlers[run->handler % ARRAY_SIZE(handlers)],
		.endpoint = ENDED(run->endpoint),
		.peer = tracer->peer.text,
		.sequence = run->sequence,
		.tag = run->tag,
		.offset = run->offset,
		.length = run->length,
		.duration_ns = run->duration,
		.verdict = run->verdict,
		.status = run->status,
		.over_budget = run->is_over_budget,
	};
	return true;
}

static bool read_packet(struct spinet_tracer *tracer)
{
	const struct traced_packet *packet = &tracer->raw.packet;

	tracer->record = (struct spinet_trace_record){
		.kind = SPINET_TRACE_PACKET,
		.frame = tracer->raw.bytes + sizeof(*packet),
		.length = packet->length,
		.captured = MIN(MIN(packet->captured, packet->length), SPIN_MAX_SEGMENT),
		.ifindex = packet->ifindex,
		.outgoing = packet->is_outgoing,
	};
	return true;
}

/* 1 with a record, or 0 if there is none now. */
static int take_record(struct spinet_tracer *tracer)
{
	const struct traced_head *head = &tracer->raw.head;
	int length;

	if (tracer->earlier_read < json_array_size(tracer->earlier_lines)) {
		read_earlier_line(tracer);
		return 1;
	}
	while ((length = ring_reader_take(&tracer->ring, &tracer->raw, sizeof(tracer->raw))) > 0) {
		tracer->lost = MAX(tracer->lost, head->lost);
		if ((head->kind == TRACE_LINES && read_line(tracer)) ||
		    (head->kind == TRACE_RUNS && read_run(tracer)) ||
		    (head->kind == TRACE_PACKETS && read_packet(tracer))) {
			tracer->record.time_ns = head->time;
			return 1;
		}
	}
	return length;
}

int spinet_tracer_next(struct spinet_tracer *tracer, const struct spinet_trace_record **record,
		       int64_t timeout_ns)
{
	const uint64_t deadline = timeout_ns > 0 ? now_ns() + (uint64_t)timeout_ns : 0;
	int result;

	*record = &tracer->record;
	while ((result = take_record(tracer)) == 0 && !tracer->is_stopped) {
		struct pollfd hangup = { .fd = tracer->conduit, .events = POLLRDHUP };
		const bool waits = timeout_ns < 0 || now_ns() < deadline;

		if (tracer->is_orphaned)
			return spinet_fail(ENOTCONN, "the node has been unloaded");

		const int ready = poll(&hangup, 1, waits ? LOOK_MS : 0);

		if (ready < 0)
			return spinet_fail(errno, "cannot wait for a record: %s", strerror(errno));
		if (ready == 0 && !waits)
			break;
		tracer->is_orphaned = ready > 0;
	}
	return result;
}
