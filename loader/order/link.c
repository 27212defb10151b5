/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "order/link.h"

#include <ctype.h>
#include <inttypes.h>
#include <netdb.h>

#include <internal/wire.h>

#include "endpoint/endpoint.h"

#define BULLETIN_RECEIVES (2 * ORDER_MEMBERS)
#define REPEAT_RECEIVES	  MOST_IN_FLIGHT
#define EVENTS_AT_ONCE	  64

/* A send's context is its rank and its parcel. */
#define ANSWER_PARCEL (BULLETIN_PARCEL + 1)

static void *context_of(uint32_t rank, uint32_t parcel)
{
	return (void *)(uintptr_t)(parcel * ORDER_MEMBERS + rank); /* NOLINT(*-int-to-ptr) */
}

static bool send_to(void *subject, uint32_t rank, uint64_t tag, const void *bytes, uint32_t length,
		    uint32_t parcel)
{
	struct order_link *link = subject;
	spinet_peer *peer = &link->peers[rank];
	SPINET_OPTIONS(spinet_send_options, options, .tag = tag,
		       .context = context_of(rank, parcel), .more = true);

	if (!*peer)
		*peer = connect_soon(link->endpoint, &link->member->settings.terms.hosts[rank]);

	const spinet_operation send =
		*peer ? spinet_send(link->endpoint, *peer, bytes, length, &options) : 0;

	if (parcel == BULLETIN_PARCEL)
		link->bulletins[rank] = send;
	return send > 0;
}

static uint64_t receive_size(const struct member_settings *settings, uint64_t tag)
{
	return tag == TAG_BULLETIN ? sizeof(struct bulletin) : parcel_size(settings);
}

static uint64_t inbox_size(const struct member_settings *settings)
{
	return (BULLETIN_RECEIVES + 1) * receive_size(settings, TAG_BULLETIN) +
	       REPEAT_RECEIVES * receive_size(settings, TAG_REPEAT);
}

/* Of a later version's bulletin, the start is enough to say so. */
static spinet_operation post(struct order_link *link, uint8_t *buffer, uint64_t tag)
{
	SPINET_OPTIONS(spinet_receive_options, options, .tag = tag, .context = buffer,
		       .truncate = true, .more = true);

	return spinet_receive(link->endpoint, buffer, receive_size(&link->member->settings, tag),
			      &options);
}

/* What came for an earlier process of this name is pending, and would hold its senders up. */
static int post_all(struct order_link *link)
{
	SPINET_OPTIONS(spinet_receive_options, sweep, .tag = ORDER_OPEN, .ignore = ~ORDER_OPEN,
		       .discard = true, .persistent = true, .quiet = true);
	uint8_t *buffer = link->inbox + sizeof(struct bulletin);
	spinet_operation result = spinet_receive(link->endpoint, NULL, 0, &sweep);

	for (uint32_t i = 0; result > 0 && i < BULLETIN_RECEIVES + REPEAT_RECEIVES; i++) {
		const uint64_t tag = i < BULLETIN_RECEIVES ? TAG_BULLETIN : TAG_REPEAT;

		result = post(link, buffer, tag);
		buffer += receive_size(&link->member->settings, tag);
	}
	return result < 0 ? (int)result : 0;
}

static uint32_t spelling_of(const char *name)
{
	char lower[NI_MAXHOST] = "";

	for (size_t i = 0; name[i] && i < sizeof(lower) - 1; i++)
		lower[i] = (char)tolower((unsigned char)name[i]);
	return (uint32_t)name_id(lower);
}

static bool are_one_endpoint(const struct spin_address *a, const struct spin_address *b)
{
	return a->port == b->port && memcmp(a->endpoint, b->endpoint, sizeof(a->endpoint)) == 0 &&
	       (memcmp(a->host, b->host, sizeof(a->host)) == 0 ||
		(host_is_own(a->host) && host_is_own(b->host)));
}

static int resolve(const struct order_link *link, const struct spinet_hosts *hosts,
		   struct terms *terms)
{
	for (uint32_t rank = 0; rank < terms->count; rank++) {
		struct spin_address *address = &terms->hosts[rank];
		const int error = address_parse(spinet_hosts_addresses(hosts)[rank],
						DEFAULT_ENDPOINT, address);

		if (error)
			return error;
		if (!address->port)
			address->port = link->endpoint->port;
		terms->spellings[rank] = spelling_of(spinet_hosts_name(hosts, rank));
		for (uint32_t other = 0; other < rank; other++)
			if (are_one_endpoint(address, &terms->hosts[other]))
				return spinet_fail(EINVAL, "%s and %s are the same member",
						   spinet_hosts_name(hosts, other),
						   spinet_hosts_name(hosts, rank));
	}
	return 0;
}

int order_link_open(struct order_link *link, const struct spinet_hosts *hosts,
		    struct member_settings *settings, struct member *member)
{
	const uint64_t size = member_heap_size(settings) + inbox_size(settings);
	SPINET_OPTIONS(spinet_endpoint_options, options, .heap_size = size);
	const int rank = spinet_hosts_open_endpoint(hosts, &options, &link->endpoint);
	int error = rank < 0 ? rank : resolve(link, hosts, &settings->terms);
	uint8_t *heap = error ? NULL : spinet_alloc(link->endpoint, size);

	if (!heap)
		return error ? error : -ENOMEM;
	settings->self = (uint32_t)rank;
	settings->send = send_to;
	settings->link = link;
	link->member = member;
	link->inbox = heap + member_heap_size(settings);
	link->answer = (struct bulletin *)link->inbox;
	if (!member_init(member, settings, heap, now_ns()))
		return spinet_fail(ENOMEM, "there is no memory for a history of %" PRIu64 " KiB",
				   settings->history >> 10);
	error = spinet_region_open(link->endpoint, ORDER_REGION, heap, member_region_size(settings),
				   SPINET_READ | SPINET_WRITE, SPINET_ANY_PEER);
	if (!error)
		error = spinet_bind(link->endpoint, "order", NULL);
	return error ? error : post_all(link);
}

/*
 * A bulletin may be waiting at a host that has no member. The node would withdraw it only when its
 * service gets to that, and a process that starts there sooner would take it for a living one's.
 */
void order_link_close(struct order_link *link)
{
	each_bit(rank, link->member ? link->member->telling : 0)
		spinet_cancel(link->endpoint, link->bulletins[rank]);
	spinet_endpoint_close(link->endpoint);
}

static void answer(struct order_link *link, spinet_peer stranger)
{
	SPINET_OPTIONS(spinet_send_options, options, .tag = TAG_BULLETIN,
		       .context = context_of(0, ANSWER_PARCEL));

	if (!link->answer)
		return;
	*link->answer = link->member->own;
	if (spinet_send(link->endpoint, stranger, link->answer, sizeof(*link->answer), &options) >
	    0)
		link->answer = NULL;
}

static void take_delivered(struct order_link *link, const struct spinet_event *event)
{
	const uint32_t rank = (uintptr_t)event->context % ORDER_MEMBERS;
	const uint32_t parcel = (uint32_t)((uintptr_t)event->context / ORDER_MEMBERS);

	if (parcel == ANSWER_PARCEL) {
		link->answer = (struct bulletin *)link->inbox;
		return;
	}
	if (event->status != SPINET_OK && event->peer == link->peers[rank])
		link->peers[rank] = 0;
	member_sent(link->member, rank, parcel, event->status == SPINET_OK);
}

static void take_received(struct order_link *link, const struct spinet_event *event)
{
	const size_t bulletins = (BULLETIN_RECEIVES + 1) * sizeof(struct bulletin);
	uint8_t *buffer = event->context;
	const uint64_t tag = buffer < link->inbox + bulletins ? TAG_BULLETIN : TAG_REPEAT;
	const uint64_t size = receive_size(&link->member->settings, tag);
	const uint64_t length = MIN(event->length, size);

	if (event->status == SPINET_OK && tag == TAG_REPEAT) {
		member_take_repeat(link->member, buffer, length);
	} else if (event->status == SPINET_OK) {
		memset(buffer + length, 0, size - length);
		if (member_hear(link->member, event->context))
			answer(link, event->peer);
	}
	if (post(link, buffer, tag) < 0 && !endpoint_is_gone(link->endpoint))
		member_fail(link->member, EIO, "%s", spinet_error());
}

/* Returns whether there may be more. */
static bool take_events(struct order_link *link)
{
	struct spinet_event events[EVENTS_AT_ONCE];
	const int count = spinet_poll(link->endpoint, events, EVENTS_AT_ONCE);
	bool has_heard = false;

	if (count < 0)
		member_fail(link->member, -count, "%s", spinet_error());
	for (int i = 0; i < count; i++) {
		if (events[i].kind == SPINET_EVENT_DELIVERED) {
			take_delivered(link, &events[i]);
		} else if (events[i].kind == SPINET_EVENT_RECEIVED && events[i].context) {
			take_received(link, &events[i]);
			has_heard = true;
		}
	}
	if (has_heard)
		member_tend(link->member, now_ns());
	else
		member_work(link->member);
	commands_submit(link->endpoint, false);
	return count == EVENTS_AT_ONCE;
}

void order_link_work(struct order_link *link)
{
	while (take_events(link))
		;
}
