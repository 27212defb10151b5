/* Requests on connections that the handlers do not take. A message has one command. */
#include <string.h>
#include <sys/param.h>

#include "cli/cli.h"
#include "internal/cleanup.h"
#include "internal/clock.h"
#include "kv/server.h"

/* A client posts its receive first, so a reply seldom waits, and then nobody wants it. */
#define REPLY_PATIENCE_MS 10000

#define EVENTS_IN_A_TURN 64

static int post(struct server *server, struct desk *desk)
{
	SPINET_OPTIONS(spinet_receive_options, options, .ignore = SPINET_ANY_TAG, .context = desk);

	desk->gives_up_ms = 0;
	if (spinet_receive(server->endpoint, desk->bytes, DESK_SIZE, &options) < 0)
		return cli_fail("%s", spinet_error());
	return CLI_SUCCESS;
}

/* The header handler has not seen a message that came before the server started. */
static int answer(struct server *server, struct desk *desk, const struct spinet_event *event)
{
	SPINET_OPTIONS(spinet_send_options, options, .tag = event->tag, .context = desk);
	struct buffer *output = &server->output;

	if (event->status != SPINET_OK || !networks_admit_peer(server, event->peer))
		return post(server, desk);
	cache_step_whole(&server->cache, (struct text){ desk->bytes, event->length }, output,
			 DESK_SIZE);
	if (!output->length)
		return post(server, desk);
	memcpy(desk->bytes, output->bytes, output->length);
	desk->reply =
		spinet_send(server->endpoint, event->peer, desk->bytes, output->length, &options);
	desk->gives_up_ms = now_ms() + REPLY_PATIENCE_MS;
	return desk->reply < 0 ? post(server, desk) : CLI_SUCCESS;
}

/* The descriptor becomes ready again only once all is read. Till then the server must not sleep. */
static int serve(struct server *server, struct watcher *watcher)
{
	(void)watcher;
	for (uint32_t i = 0; i < EVENTS_IN_A_TURN; i++) {
		struct spinet_event event;
		const int count = spinet_wait(server->endpoint, &event, 1, 0);

		server->has_events = count > 0;
		if (count <= 0)
			return count ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
		if ((event.kind == SPINET_EVENT_RECEIVED &&
		     answer(server, event.context, &event)) ||
		    (event.kind == SPINET_EVENT_DELIVERED && post(server, event.context)))
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

int messages_open(struct server *server)
{
	for (struct desk *desk = server->desks; desk < server->desks + DESKS; desk++) {
		desk->bytes = spinet_alloc(server->endpoint, DESK_SIZE);
		if (!desk->bytes)
			return cli_fail("%s", spinet_error());
		if (post(server, desk))
			return CLI_FAILURE;
	}
	if (server_watch(server, &server->messages,
			 (struct watcher){ spinet_event_fd(server->endpoint), serve },
			 "wait for messages"))
		return CLI_FAILURE;
	return serve(server, &server->messages);
}

uint64_t messages_tend(struct server *server, uint64_t now)
{
	uint64_t due = server->has_events ? now : KV_NEVER;

	for (struct desk *desk = server->desks; desk < server->desks + DESKS; desk++) {
		if (desk->gives_up_ms && desk->gives_up_ms <= now) {
			spinet_cancel(server->endpoint, desk->reply);
			desk->gives_up_ms = 0;
		}
		if (desk->gives_up_ms)
			due = MIN(due, desk->gives_up_ms);
	}
	return due;
}
