/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sys/timerfd.h>

#include <internal/clock.h>

#include "base/error.h"
#include "base/options.h"
#include "channel/channel.h"

#define SHORTEST_CYCLE_NS 10000

static int find_listeners(const char *const *names, size_t count, json_t *addresses)
{
	if (count < 1 || count > SPINET_MAX_LISTENERS)
		return spinet_fail(EINVAL, "a channel has 1 to %d listeners, not %zu",
				   SPINET_MAX_LISTENERS, count);
	for (size_t i = 0; i < count; i++) {
		struct in_addr address;
		const int error = channel_find_host(names[i], &address);

		if (error)
			return error;
		json_array_append_new(addresses, json_integer(ntohl(address.s_addr)));
	}
	return 0;
}

/* Returns the socket's port, by which the router tells the owner's datagrams from others'. */
static int aim(struct spinet_channel *channel, const struct sockaddr_in *group, struct in_addr own)
{
	struct sockaddr_in name = { 0 };

	/* Unlike a sleep, it has no slack. */
	channel->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (channel->timer < 0 ||
	    setsockopt(channel->socket, IPPROTO_IP, IP_MULTICAST_IF, &own, sizeof(own)) ||
	    connect(channel->socket, (const void *)group, sizeof(*group)) ||
	    getsockname(channel->socket, (void *)&name, &(socklen_t){ sizeof(name) }))
		return spinet_fail_errno("cannot connect a channel's socket");
	return ntohs(name.sin_port);
}

int spinet_channel_open(uint32_t number, uint32_t bytes, const char *const *listeners, size_t count,
			const struct spinet_channel_options *options,
			struct spinet_channel **channel)
{
	AUTO(spinet_channel_close) struct spinet_channel *opened = NULL;
	AUTO_JSON json_t *addresses = json_array();
	struct spinet_channel_options how;
	struct sockaddr_in group;
	struct in_addr own;
	int error = options_copy(&how, options);
	const uint64_t cycle_ns = !error && how.cycle_ns ? how.cycle_ns : SPINET_DEFAULT_CYCLE_NS;

	if (cycle_ns < SHORTEST_CYCLE_NS || cycle_ns > SECOND_NS)
		error = spinet_fail(EINVAL, "a channel's cycle is from 10 us to 1 s");
	if (!error)
		error = find_listeners(listeners, count, addresses);
	if (!error)
		error = channel_make(number, NULL, &opened, &group, &own);
	if (error)
		return error;

	const int port = aim(opened, &group, own);

	if (port < 0)
		return port;
	opened->router = router_connect();
	error = router_ask_on(opened->router,
			      json_pack("{ss si sI sI si sO}", "request", "reserve", "number",
					number, "bytes", (json_int_t)bytes, "cycle_ns",
					(json_int_t)cycle_ns, "port", port, "listeners", addresses),
			      NULL);
	if (error)
		return error;
	opened->bytes = bytes;
	opened->began_ns = now_ns();
	opened->last = (struct cycle_header){ .opening = opened->began_ns,
					      .cycle_ns = (uint32_t)cycle_ns };
	*channel = take_pointer(&opened);
	return 0;
}

static uint64_t present_cycle(const struct spinet_channel *channel)
{
	return (now_ns() - channel->began_ns) / channel->last.cycle_ns;
}

static void await_next_cycle(const struct spinet_channel *channel)
{
	const uint64_t start = channel->began_ns + channel->next_cycle * channel->last.cycle_ns;
	const struct itimerspec alarm = { .it_value = timespec_of(start) };
	uint64_t rings;

	while (now_ns() < start) {
		timerfd_settime(channel->timer, TFD_TIMER_ABSTIME, &alarm, NULL);
		(void)!read(channel->timer, &rings, sizeof(rings));
	}
}

int64_t spinet_channel_send(struct spinet_channel *channel, const void *data, size_t length)
{
	struct iovec parts[] = { { &channel->last, sizeof(channel->last) },
				 { (void *)data, length } };

	if (channel->router < 0)
		return spinet_fail(EBADF, "a listener cannot send");
	if (length > channel->bytes)
		return spinet_fail(EMSGSIZE,
				   "%zu bytes are over the %u that the channel has a cycle", length,
				   channel->bytes);

	/* The router speaks only to end the reservation. Its reason stays for the next call. */
	const int news = router_answer(channel->router, NULL, MSG_DONTWAIT | MSG_PEEK);

	if (news != -EAGAIN)
		return news < 0 ? news : spinet_fail(EPROTO, "the router is of another release");
	await_next_cycle(channel);
	channel->last.cycle = present_cycle(channel);
	channel->last.sequence++;
	channel->next_cycle = channel->last.cycle + 1;

	/* With no room for it the cycle is lost, and the listeners learn that. */
	if (sendmsg(channel->socket, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
		    MSG_DONTWAIT) < 0 &&
	    errno != EAGAIN && errno != ENOBUFS)
		return spinet_fail_errno("cannot send on the channel");
	return (int64_t)channel->last.cycle;
}
