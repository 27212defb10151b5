/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <poll.h>
#include <string.h>

#include <internal/clock.h>

#include "base/error.h"
#include "channel/channel.h"

/* Two hosts' clocks drift apart by less than one part in this. */
#define DRIFT 5000

/* For the cycles that wait for a listener. The kernel grants what net.core.rmem_max allows. */
#define QUEUE_BYTES (4 << 20)

int spinet_channel_listen(const char *sender, uint32_t number, struct spinet_channel **channel)
{
	AUTO(spinet_channel_close) struct spinet_channel *opened = NULL;
	struct sockaddr_in from = { .sin_family = AF_INET };
	struct sockaddr_in group;
	struct in_addr own;
	int error = channel_find_host(sender, &from.sin_addr);

	if (!error)
		error = channel_make(number, &from.sin_addr, &opened, &group, &own);
	if (error)
		return error;

	const struct ip_mreq membership = { group.sin_addr, own };
	const int fd = opened->socket;
	const int on = 1;

	/* Connected to port 0, it takes any port of that host. */
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ QUEUE_BYTES }, sizeof(int)) ||
	    bind(fd, (const void *)&group, sizeof(group)) ||
	    connect(fd, (const void *)&from, sizeof(from)) ||
	    setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &membership, sizeof(membership)))
		return spinet_fail_errno("cannot listen to channel %u of %s", number, sender);
	*channel = take_pointer(&opened);
	return 0;
}

/* The kernel stamps it by the time of day, which may be set, so only its age is taken from that. */
static int64_t arrival_of(const struct msghdr *message)
{
	const struct cmsghdr *stamp = CMSG_FIRSTHDR(message);
	struct timespec now;
	struct timespec then;

	clock_gettime(CLOCK_REALTIME, &now);
	memcpy(&then, stamp ? (const void *)CMSG_DATA(stamp) : &now, sizeof(then));

	const int64_t age =
		(now.tv_sec - then.tv_sec) * (int64_t)SECOND_NS + now.tv_nsec - then.tv_nsec;

	return (int64_t)now_ns() - (age > 0 ? age : 0);
}

/* Says whether it is news: one that a later cycle has overtaken is reported as lost already. */
static bool take(struct spinet_channel *channel, const struct cycle_header *header,
		 int64_t arrival_ns, struct spinet_cycle *cycle)
{
	const struct cycle_header *last = &channel->last;
	const bool follows = last->cycle_ns && last->opening == header->opening;
	const int64_t origin_ns =
		(int64_t)((uint64_t)arrival_ns - header->cycle * header->cycle_ns);

	if (follows && header->cycle <= last->cycle)
		return false;
	*cycle = (struct spinet_cycle){ .number = header->cycle };
	if (follows) {
		cycle->missing = header->cycle - last->cycle - 1;
		cycle->lost = header->sequence - last->sequence - 1;
		channel->origin_ns += (int64_t)((cycle->missing + 1) * header->cycle_ns / DRIFT);
	}
	if (!follows || origin_ns < channel->origin_ns)
		channel->origin_ns = origin_ns;
	cycle->delay_ns = (uint64_t)origin_ns - (uint64_t)channel->origin_ns;
	cycle->late = cycle->delay_ns > header->cycle_ns;
	channel->last = *header;
	return true;
}

static int await(int fd, uint64_t deadline_ns, bool has_deadline)
{
	const uint64_t now = now_ns();
	const uint64_t left = deadline_ns > now ? deadline_ns - now : 0;
	const struct timespec timeout = timespec_of(left);
	const int ready = ppoll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
				has_deadline ? &timeout : NULL, NULL);

	return ready < 0 ? spinet_fail_errno("waiting for a cycle") : ready;
}

int spinet_channel_receive(struct spinet_channel *channel, void *buffer, size_t size,
			   struct spinet_cycle *cycle, int64_t timeout_ns)
{
	const uint64_t deadline_ns = now_ns() + (uint64_t)timeout_ns;
	int ready;

	if (channel->router >= 0)
		return spinet_fail(EBADF, "a sender cannot receive");
	while ((ready = await(channel->socket, deadline_ns, timeout_ns >= 0)) > 0) {
		_Alignas(struct cmsghdr) char stamp[CMSG_SPACE(sizeof(struct timespec))];
		struct cycle_header header;
		struct iovec parts[] = { { &header, sizeof(header) }, { buffer, size } };
		struct msghdr message = { .msg_iov = parts,
					  .msg_iovlen = 2,
					  .msg_control = stamp,
					  .msg_controllen = sizeof(stamp) };
		const ssize_t length = recvmsg(channel->socket, &message, MSG_DONTWAIT | MSG_TRUNC);

		if (length >= (ssize_t)sizeof(header) &&
		    take(channel, &header, arrival_of(&message), cycle)) {
			cycle->length = (uint32_t)((size_t)length - sizeof(header));
			break;
		}
	}
	return ready;
}
