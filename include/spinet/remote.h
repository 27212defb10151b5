/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Remote memory: reading and writing a region that a peer has opened, with no call from its
 * application. An access counts as a send, takes a send's options but for `tag`, and ends in one
 * DELIVERED event, whose `tag` is the offset. One that the target refuses changes nothing there:
 * SPINET_NO_REGION, SPINET_NO_RIGHT, SPINET_OUT_OF_BOUNDS or SPINET_MISALIGNED.
 *
 * Atomics to one peer happen in the order of the calls. Nothing else is ordered without a fence.
 */
#ifndef SPINET_REMOTE_H
#define SPINET_REMOTE_H

#include <spinet/atomic.h>
#include <spinet/base.h>
#include <spinet/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Needs SPINET_REMOTE_WRITE. It has a SENT event too. If the options name a library `function`,
 * that one's handlers place the bytes, with these `length` bytes of the region as SPIN_RECEIVE.
 */
spinet_operation spinet_put(struct spinet_endpoint *endpoint, spinet_peer peer, const void *data,
			    uint64_t length, uint32_t region, uint64_t offset,
			    const struct spinet_send_options *options);

/* Needs SPINET_REMOTE_READ. Up to 8 bytes within one aligned 64-bit word are read at once. */
spinet_operation spinet_get(struct spinet_endpoint *endpoint, spinet_peer peer, void *buffer,
			    uint64_t length, uint32_t region, uint64_t offset,
			    const struct spinet_send_options *options);

/*
 * Changes an aligned word exactly once, and needs both remote rights. The old word is the event's
 * `value`, and is also stored at `result`, in the heap, unless that is NULL.
 */
spinet_operation spinet_atomic(struct spinet_endpoint *endpoint, spinet_peer peer,
			       const struct spinet_atomic *atomic, void *result, uint32_t region,
			       uint64_t offset, const struct spinet_send_options *options);

/* The common case: adds to a 64-bit word. */
spinet_operation spinet_fetch_add(struct spinet_endpoint *endpoint, spinet_peer peer,
				  uint64_t value, uint32_t region, uint64_t offset,
				  const struct spinet_send_options *options);

/*
 * Later accesses and sends to the peer start only when the earlier accesses to it have ended,
 * well or not. It returns at once; the node does the waiting. SPINET_ANY_PEER fences each peer by
 * itself. Triggered operations pass fences, and neither a fence nor a flush waits for them.
 */
int spinet_fence(struct spinet_endpoint *endpoint, spinet_peer peer);

/*
 * Sleeps until the earlier accesses to the peer, or with SPINET_ANY_PEER to all, have ended. Their
 * events are still to be read. -EIO: one has failed since the last flush. Else as
 * spinet_counter_wait().
 */
int spinet_flush(struct spinet_endpoint *endpoint, spinet_peer peer, int64_t timeout_ns);

#ifdef __cplusplus
}
#endif

#endif
