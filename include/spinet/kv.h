/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A client of `spinet kv`, over a reliable connection: whatever the network loses or repeats, an
 * operation that succeeds has been carried out exactly once. Each call waits for its reply, and one
 * thread at a time may use a client. A key is 1 to 250 bytes, with no space, CR or LF, or the call
 * fails with -EINVAL.
 *
 * Any call may fail with -EACCES if the cache does not answer this host, or with -ETIMEDOUT or
 * -ECONNRESET; after those two, the operation may or may not have been carried out. The client
 * stays of use, and connects again if it must.
 */
#ifndef SPINET_KV_H
#define SPINET_KV_H

#include <spinet/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_KV_PORT 11211

struct spinet_kv;

struct spinet_kv_options {
	size_t size;
	int64_t timeout_ns; /* for each call; default: 10 s. May be SPINET_FOREVER. */
};

/* Its size never changes. */
struct spinet_kv_item {
	const void *value; /* from a get: it holds until the client's next call, which may use it */
	uint64_t length;
	uint32_t flags; /* the client's own */
	/* To store: 0 for never, seconds from now up to 30 days, or a Unix time. A get leaves 0. */
	int32_t expiry;
	uint64_t unique; /* from spinet_kv_gets(), for spinet_kv_cas() */
};

/*
 * Connects to the cache that has `port` on "HOST[:NODE_PORT]". The cache need not have started. The
 * client has an endpoint of its own, on the node of the calling thread's network namespace.
 */
int spinet_kv_open(const char *host, uint16_t port, const struct spinet_kv_options *options,
		   struct spinet_kv **kv);
void spinet_kv_close(struct spinet_kv *kv);

/* -ENOENT: the key has no item. The second gives `unique` too, and wakes the cache's process. */
int spinet_kv_get(struct spinet_kv *kv, const char *key, struct spinet_kv_item *item);
int spinet_kv_gets(struct spinet_kv *kv, const char *key, struct spinet_kv_item *item);

/* Stores an item. This and the other calls that store fail with -E2BIG if it is too large. */
int spinet_kv_set(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item);

/* Stores it only if the key has none, else -EEXIST. */
int spinet_kv_add(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item);

/* Stores it only if the key has one, else -ENOENT. */
int spinet_kv_replace(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item);

/* Stores it only if the key's item still has this `unique`, else -EEXIST or -ENOENT. */
int spinet_kv_cas(struct spinet_kv *kv, const char *key, const struct spinet_kv_item *item);

/*
 * Each adds to an item's value, and keeps its flags and expiry. -ENOENT: there is none, or the two
 * together are too large.
 */
int spinet_kv_append(struct spinet_kv *kv, const char *key, const void *bytes, uint64_t length);
int spinet_kv_prepend(struct spinet_kv *kv, const char *key, const void *bytes, uint64_t length);

/* Gives an item a new expiry. -ENOENT: there is none. */
int spinet_kv_touch(struct spinet_kv *kv, const char *key, int32_t expiry);

/* Removes an item. -ENOENT: there was none. */
int spinet_kv_delete(struct spinet_kv *kv, const char *key);

/*
 * Each changes a value that is a decimal number, and gives the new one unless `number` is NULL. The
 * first wraps round at 2^64, and the second stops at 0. -ENOENT: no item. -EDOM: not a number.
 */
int spinet_kv_incr(struct spinet_kv *kv, const char *key, uint64_t amount, uint64_t *number);
int spinet_kv_decr(struct spinet_kv *kv, const char *key, uint64_t amount, uint64_t *number);

#ifdef __cplusplus
}
#endif

#endif
