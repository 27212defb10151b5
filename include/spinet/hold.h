/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Held endpoints: memory and a function that a node keeps with no application, until it is told
 * otherwise or unloaded. The calls are for root or the admin group of the caller's node. Another
 * host's node must have granted "hold" to this one, or they fail with -EACCES.
 */
#ifndef SPINET_HOLD_H
#define SPINET_HOLD_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spinet_hold_options {
	size_t size;
	const char *function; /* of that node's library; it is bound as by spinet_bind() */
	uint32_t rights;      /* of enum spinet_rights; default: all four */
	uint8_t padding[4];
};

/*
 * Has the node of "HOST[:PORT]/ENDPOINT" hold that endpoint, with `bytes` zeros as its region 0,
 * which is open to every peer. If it is held in just that way, it stays as it is. -EEXIST: it is
 * held in another way. -EADDRINUSE: an application has it.
 */
int spinet_hold(const char *address, uint64_t bytes, const struct spinet_hold_options *options);

/* Frees a held endpoint's memory, and aborts what uses it. -ENOENT: it is not held. */
int spinet_unhold(const char *address);

#ifdef __cplusplus
}
#endif

#endif
