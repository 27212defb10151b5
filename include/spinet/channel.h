/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Isochronous channels of a fabric: so many bytes in each cycle, from one sender to its listeners,
 * along reserved links. Nothing is repeated: a listener is told of a cycle that is late or missing.
 * They need no privilege and no node. One thread at a time may use a channel.
 */
#ifndef SPINET_CHANNEL_H
#define SPINET_CHANNEL_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_CHANNELS		64  /* of one sending host, numbered from 0 */
#define SPINET_MAX_LISTENERS	256 /* hosts, of one channel */
#define SPINET_DEFAULT_CYCLE_NS 125000

struct spinet_channel;

struct spinet_channel_options {
	size_t size;
	uint64_t cycle_ns; /* from 10 us to 1 s; default: SPINET_DEFAULT_CYCLE_NS */
};

/*
 * Reserves `bytes` in each cycle, up to the fabric's MTU less 52, on every link from this host to
 * the listeners' hosts. The reservation ends when the channel is closed, or its process or host
 * dies. -ENOSPC: a link would have over 80% reserved, and the error names it. -EADDRINUSE: this
 * host has a channel of that number. -EHOSTUNREACH: the fabric has no way to a listener.
 */
int spinet_channel_open(uint32_t number, uint32_t bytes, const char *const *listeners, size_t count,
			const struct spinet_channel_options *options,
			struct spinet_channel **channel);

/*
 * Sends in the present cycle if that is unused, and else sleeps until the next. Returns the cycle's
 * number. After a link has failed, the channel is reserved again along other ways, without the
 * listeners that are cut off. If all are, or it does not fit, this fails from then on as
 * spinet_channel_open() would.
 */
int64_t spinet_channel_send(struct spinet_channel *channel, const void *data, size_t length);

/*
 * Listens to a channel of the host `sender`, which need not have opened it yet. -EHOSTUNREACH: that
 * is no host of this fabric.
 */
int spinet_channel_listen(const char *sender, uint32_t number, struct spinet_channel **channel);

/* Its size never changes. */
struct spinet_cycle {
	uint64_t number;
	uint64_t missing; /* cycles since the last one received that brought nothing, */
	uint64_t lost;	  /* and those of them in which the sender had sent */
	/* How much later in its cycle it reached this host than the quickest have lately. */
	uint64_t delay_ns;
	uint32_t length;
	bool late; /* that delay is over one cycle */
	uint8_t padding[3];
};

/*
 * Waits for the next cycle that brings data. Returns 1, 0 at the timeout, or -EINTR if a signal
 * handler ran. Bytes beyond `size` are dropped; `length` counts them.
 */
int spinet_channel_receive(struct spinet_channel *channel, void *buffer, size_t size,
			   struct spinet_cycle *cycle, int64_t timeout_ns);

/* For a sender's channel and a listener's alike. */
void spinet_channel_close(struct spinet_channel *channel);

#ifdef __cplusplus
}
#endif

#endif
