/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Combining numbers into a peer's region. */
#ifndef SPINET_ACCUMULATE_H
#define SPINET_ACCUMULATE_H

#include <spinet/element.h>
#include <spinet/remote.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A spinet_put() that sets each element at the target to `element OPERATION operand`, exactly once.
 * Each element changes in one step, as other accumulates and atomics see it, whoever sends them.
 * `length` is in bytes, and the options name no function or header data.
 *
 * -EINVAL: the element lacks the operation, or `length` is no multiple of its size. If the target's
 * address is none, the event says SPINET_MISALIGNED, and nothing has changed.
 */
spinet_operation spinet_accumulate(struct spinet_endpoint *endpoint, spinet_peer peer,
				   const void *data, uint64_t length, uint32_t region,
				   uint64_t offset, enum spinet_operator operation,
				   enum spinet_element element,
				   const struct spinet_send_options *options);

#ifdef __cplusplus
}
#endif

#endif
