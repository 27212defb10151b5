#include "support/app.h"

#include <inttypes.h>

#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define MOST_BACKLOG 32768

void app_close(struct app *app)
{
	if (app->endpoint)
		spinet_endpoint_close(take_pointer(&app->endpoint));
}

static void release(void *subject)
{
	struct app *app = subject;

	app_close(app);
	free(app->backlog);
	free(app);
}

struct app *app_open(uint32_t host, const char *name)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name, .heap_size = APP_HEAP);
	ENTER_HOST(host);
	struct app *app = calloc(1, sizeof(*app));

	assert_non_null(app);
	bed_defer(release, app);
	app->host = host;
	app->backlog = calloc(MOST_BACKLOG, sizeof(*app->backlog));
	assert_non_null(app->backlog);
	assert_succeeds(spinet_endpoint_open(&options, &app->endpoint));
	return app;
}

const char *address_of(uint32_t host, const char *endpoint)
{
	const struct lab_address address = lab_host_address(host);

	return word("%s/%s", address.ipv4_text, endpoint);
}

spinet_peer app_connect(struct app *app, uint32_t host, const char *endpoint)
{
	spinet_peer peer;

	assert_succeeds(spinet_connect(app->endpoint, address_of(host, endpoint), &peer));
	assert_int_not_equal(peer, SPINET_ANY_PEER);
	return peer;
}

struct couple couple_between(struct app *sender, struct app *receiver)
{
	const char *name = spinet_endpoint_name(receiver->endpoint);

	return (struct couple){ sender, receiver, app_connect(sender, receiver->host, name) };
}

struct couple couple_open(void)
{
	struct app *sender = app_open(0, "source");

	return couple_between(sender, app_open(1, "sink"));
}

uint8_t *app_buffer(struct app *app, uint64_t size)
{
	uint8_t *bytes = spinet_alloc(app->endpoint, size ? size : 1);

	if (!bytes)
		fail_msg("no buffer of %" PRIu64 " bytes: %s", size, spinet_error());
	return memset(bytes, UNTOUCHED, size);
}

uint8_t *app_pattern(struct app *app, uint64_t length, uint64_t seed)
{
	uint8_t *bytes = app_buffer(app, length);

	pattern_fill(bytes, length, seed);
	return bytes;
}

void *app_copy(struct app *app, const void *bytes, uint64_t length)
{
	return memcpy(app_buffer(app, length), bytes, length);
}

uint8_t *app_region(struct app *app, uint32_t region, uint64_t size, uint32_t rights)
{
	uint8_t *bytes = app_buffer(app, size);

	assert_succeeds(
		spinet_region_open(app->endpoint, region, bytes, size, rights, SPINET_ANY_PEER));
	return bytes;
}

spinet_operation send_with(const struct couple *couple, uint64_t length,
			   const struct spinet_send_options *options)
{
	const uint8_t *data = app_pattern(couple->sender, length, options->tag);
	const spinet_operation send =
		spinet_send(couple->sender->endpoint, couple->peer, data, length, options);

	assert_succeeds(send);
	return send;
}

spinet_operation send_tagged(const struct couple *couple, uint64_t length, uint64_t tag)
{
	return send_with(couple, length, SEND_OPTIONS(.tag = tag));
}

struct posted post_with(struct app *app, uint64_t size,
			const struct spinet_receive_options *options)
{
	uint8_t *bytes = app_buffer(app, size);
	const spinet_operation receive = spinet_receive(app->endpoint, bytes, size, options);

	assert_succeeds(receive);
	return (struct posted){ receive, bytes };
}

struct posted post_tagged(struct app *app, uint64_t size, uint64_t tag)
{
	return post_with(app, size, RECEIVE_OPTIONS(.tag = tag));
}

/* Reads one event at a time, since reading an operation's last event frees its handle. */
static bool extend_backlog(struct app *app, int64_t timeout_ns)
{
	int count;

	assert_true(app->backlog_count < MOST_BACKLOG);
	count = spinet_wait(app->endpoint, &app->backlog[app->backlog_count], 1, timeout_ns);
	assert_succeeds(count);
	app->backlog_count += count;
	return count > 0;
}

static struct spinet_event take_from_backlog(struct app *app, size_t index)
{
	struct spinet_event *place = &app->backlog[index];
	const struct spinet_event event = *place;

	memmove(place, place + 1, (--app->backlog_count - index) * sizeof(*place));
	return event;
}

struct spinet_event await_event(struct app *app, uint32_t kind, spinet_operation operation)
{
	for (size_t i = 0;; i++) {
		if (i == app->backlog_count && !extend_backlog(app, PATIENCE_NS))
			fail_msg("n%u/%s has no event of kind %u for operation %" PRId64, app->host,
				 spinet_endpoint_name(app->endpoint), kind, operation);
		if (app->backlog[i].kind == kind && app->backlog[i].operation == operation)
			return take_from_backlog(app, i);
	}
}

static struct spinet_event with_status(struct spinet_event event, uint32_t status)
{
	if (event.status != status)
		fail_msg("a %s ends with \"%s\", not with \"%s\"",
			 event.kind == SPINET_EVENT_RECEIVED ? "receive" : "send",
			 spinet_status_text(event.status), spinet_status_text(status));
	return event;
}

struct spinet_event await_delivered(struct app *app, spinet_operation operation, uint32_t status)
{
	return with_status(await_event(app, SPINET_EVENT_DELIVERED, operation), status);
}

struct spinet_event await_received(struct app *app, struct posted posted, uint32_t status)
{
	return with_status(await_event(app, SPINET_EVENT_RECEIVED, posted.operation), status);
}

struct spinet_event await_message(struct app *app, struct posted posted, uint64_t length,
				  uint64_t tag)
{
	const struct spinet_event event = await_received(app, posted, SPINET_OK);

	assert_int_equal(event.length, length);
	assert_int_equal(event.tag, tag);
	assert_int_equal(event.value, 0);
	assert_pattern(posted.bytes, length, tag);
	return event;
}

void assert_no_event(struct app *app, uint32_t kind)
{
	for (size_t i = 0; i < app->backlog_count || extend_backlog(app, QUIET_NS); i++)
		assert_int_not_equal(app->backlog[i].kind, kind);
}

void assert_message_travels(const struct couple *couple, uint64_t length, uint64_t tag)
{
	const struct posted posted = post_tagged(couple->receiver, length, tag);

	await_delivered(couple->sender, send_tagged(couple, length, tag), SPINET_OK);
	await_message(couple->receiver, posted, length, tag);
}

struct held hold_message(const struct couple *couple)
{
	const uint32_t host = couple->receiver->host;
	const uint64_t before = status_number(host, "counters segments_received");
	struct held held = { .couple = *couple };

	held.posted = post_tagged(couple->receiver, HELD_LENGTH, HELD_TAG);
	held.send =
		send_with(couple, HELD_LENGTH, SEND_OPTIONS(.tag = HELD_TAG, .ring = HELD_LENGTH));
	assert_succeeds(spinet_advance(couple->sender->endpoint, held.send, HELD_LENGTH / 2));
	assert_eventually(status_number(host, "counters segments_received") >=
			  before + HELD_LENGTH / 2 / SEGMENT);
	return held;
}

void release_held(const struct held *held)
{
	assert_succeeds(spinet_advance(held->couple.sender->endpoint, held->send, HELD_LENGTH));
	await_delivered(held->couple.sender, held->send, SPINET_OK);
}

void await_held_failure(const struct held *held, uint32_t sender, uint32_t receiver)
{
	await_delivered(held->couple.sender, held->send, sender);
	await_received(held->couple.receiver, held->posted, receiver);
}
