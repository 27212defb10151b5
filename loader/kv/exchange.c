/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kv/exchange.h"

#include <sys/param.h>

#include <internal/cleanup.h>
#include <internal/clock.h>

#include "base/options.h"

#define DEFAULT_TIMEOUT_NS (10 * SECOND_NS)

DEFINE_CLEANUP(struct spinet_kv *, spinet_kv_close)

int spinet_kv_open(const char *host, uint16_t port, const struct spinet_kv_options *options,
		   struct spinet_kv **kv)
{
	SPINET_OPTIONS(spinet_endpoint_options, heap, .heap_size = 2 * (ROOM_FOR_TEXT + 1024));
	AUTO(spinet_kv_close) struct spinet_kv *opened = calloc(1, sizeof(*opened));
	struct spinet_kv_options how;
	char *address;
	int error = options_copy(&how, options);

	if (error)
		return error;
	if (!host || !port || strchr(host, '/'))
		return spinet_fail(EINVAL, "a cache is named by its host and its port");
	if (!opened || asprintf(&address, "%s/" KV_ENDPOINT, host, port) < 0)
		return spinet_fail(ENOMEM, "out of memory");
	opened->address = address;
	opened->timeout_ns =
		how.timeout_ns ? MIN((uint64_t)how.timeout_ns, INT64_MAX) : DEFAULT_TIMEOUT_NS;
	error = spinet_endpoint_open(&heap, &opened->endpoint);
	if (error)
		return error;
	opened->request = spinet_alloc(opened->endpoint, ROOM_FOR_TEXT);
	opened->reply = spinet_alloc(opened->endpoint, ROOM_FOR_TEXT + 1);
	error = opened->request && opened->reply ? exchange_begin(opened) : -ENOMEM;
	if (!error)
		*kv = take_pointer(&opened);
	return error;
}

void spinet_kv_close(struct spinet_kv *kv)
{
	if (!kv)
		return;
	if (kv->endpoint)
		spinet_endpoint_close(kv->endpoint);
	free(kv->address);
	free(kv);
}

static void forget_peer(struct spinet_kv *kv)
{
	kv->peer = SPINET_ANY_PEER;
	if (kv->receive)
		spinet_cancel(kv->endpoint, kv->receive);
}

static int await_event(struct spinet_kv *kv, uint64_t deadline_ns, struct spinet_event *event)
{
	int count = -EINTR;

	while (count == -EINTR) {
		const uint64_t now = now_ns();

		count = spinet_wait(kv->endpoint, event, 1,
				    (int64_t)(deadline_ns - MIN(now, deadline_ns)));
	}
	if (count == 0)
		return spinet_fail(ETIMEDOUT,
				   "%s did not reply in time; is `spinet kv` running there?",
				   kv->address);
	if (count < 0)
		return count;
	if (event->kind == SPINET_EVENT_DELIVERED)
		kv->send = 0;
	if (event->kind == SPINET_EVENT_RECEIVED)
		kv->receive = 0;
	if (event->status == SPINET_PEER_CLOSED || event->status == SPINET_PEER_SILENT)
		forget_peer(kv);
	return 0;
}

int exchange_begin(struct spinet_kv *kv)
{
	struct spinet_event event;
	int error = 0;

	for (const uint64_t deadline_ns = now_ns() + kv->timeout_ns;
	     !error && (kv->send || (kv->receive && !kv->peer));)
		error = await_event(kv, deadline_ns, &event);
	return error || kv->peer ? error : spinet_connect(kv->endpoint, kv->address, &kv->peer);
}

/*
 * It takes any tag, and outlasts a call that gives up. Or the late reply would wait, and keep one
 * of the cache's few buffers from other clients.
 */
static int post_receive(struct spinet_kv *kv, bool more)
{
	SPINET_OPTIONS(spinet_receive_options, options, .ignore = SPINET_ANY_TAG, .from = kv->peer,
		       .more = more);
	const spinet_operation receive =
		spinet_receive(kv->endpoint, kv->reply, ROOM_FOR_TEXT, &options);

	kv->receive = MAX(receive, 0);
	return (int)MIN(receive, 0);
}

static int fail_with(struct spinet_kv *kv, uint32_t status)
{
	if (status == SPINET_REFUSED)
		return spinet_fail(EACCES, "%s does not answer this host; start it with --from",
				   kv->address);
	forget_peer(kv);
	return spinet_fail(ECONNRESET, "%s: %s", kv->address, spinet_status_text(status));
}

static int round_trip(struct spinet_kv *kv, uint64_t length, uint64_t tag, uint64_t deadline_ns)
{
	SPINET_OPTIONS(spinet_send_options, options, .tag = tag);
	int error = kv->receive ? 0 : post_receive(kv, true);
	const spinet_operation send =
		error ? error : spinet_send(kv->endpoint, kv->peer, kv->request, length, &options);

	kv->send = MAX(send, 0);
	for (error = (int)MIN(send, 0); !error && (kv->send || kv->receive);) {
		struct spinet_event event;

		error = await_event(kv, deadline_ns, &event);
		if (error || event.kind == SPINET_EVENT_SENT)
			continue;
		if (event.status != SPINET_OK)
			error = fail_with(kv, event.status);
		else if (event.kind == SPINET_EVENT_RECEIVED && event.tag != tag)
			error = post_receive(kv, false);
		else if (event.kind == SPINET_EVENT_RECEIVED)
			kv->reply[kv->reply_length = event.length] = '\0';
	}
	if (kv->send)
		spinet_cancel(kv->endpoint, kv->send);
	return error;
}

int exchange(struct spinet_kv *kv, uint64_t length, bool is_for_handlers)
{
	const uint64_t deadline_ns = now_ns() + kv->timeout_ns;
	const uint64_t tag = ++kv->serial << 1;

	if (is_for_handlers && length <= KV_LONGEST_MESSAGE) {
		const int error = round_trip(kv, length, tag | KV_FOR_HANDLERS, deadline_ns);

		if (error || kv->reply_length)
			return error;
	}
	return round_trip(kv, length, tag, deadline_ns);
}
