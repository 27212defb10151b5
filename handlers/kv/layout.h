/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The table that the function `kv` shares with the process of `spinet kv`. It is one region: the
 * control block, the buckets of the index, and the log.
 *
 * Items are appended to a log that wraps round, and never change. A position in the log only grows,
 * so an item is whole as long as `head` is at most one lap ahead of it. A reader takes no lock: it
 * copies the item, and then looks at `head`. A writer holds the lock of its key's bucket.
 *
 * A writer that stalls must not be lapped, or it would write over newer items. So each part of the
 * log counts the bytes that writers have finished with, and `head` enters a part only when its last
 * lap is complete.
 */
#ifndef SPINET_HANDLERS_KV_LAYOUT_H
#define SPINET_HANDLERS_KV_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KV_INLINE static inline __attribute__((always_inline, unused))

#define KV_TABLE	 0 /* the region */
#define KV_PARTS	 32
#define KV_PARTS_COUNTER 1 /* gains 1 as a handler enters a part, which wakes the process */
#define KV_SLOTS	 32
#define KV_GRAIN	 32U /* an item's size is a multiple of this */
#define KV_NETWORKS	 1024
#define KV_MAX_KEY	 250
#define KV_FRAME	 8U /* the bytes before the text in a datagram */

/*
 * On a connection, a request and its reply are messages with the same tag. The handlers take those
 * with this bit, and reply with no bytes if the request must come again without it.
 */
#define KV_FOR_HANDLERS 1U

/* Of a request or a reply that the handlers deal with. No segment of a message is longer. */
#define KV_LONGEST_MESSAGE 3072

#define KV_ENDPOINT "kv-%u" /* by its port */

/* Hosts whose address, under the mask, is this. */
struct kv_network {
	uint64_t address[2];
	uint64_t mask[2];
};

/* The process writes these, a word at a time. */
struct kv_settings {
	uint64_t log_size;
	uint64_t buckets;
	uint64_t seed;
	uint64_t unix_ms; /* the time of day when the monotonic clock read 0 */
	uint64_t longest_datagram;
	uint64_t networks; /* twice their number, plus the list that they are in */
};

struct kv_control {
	struct kv_settings settings;
	uint64_t head __attribute__((aligned(64)));
	uint64_t finished[KV_PARTS] __attribute__((aligned(64)));
	struct kv_network networks[2][KV_NETWORKS];
};

struct kv_summary {
	uint64_t tags[KV_SLOTS / 8]; /* a byte of each key's hash, or 0 for a free slot */
	uint32_t lock;
	uint32_t used; /* a bit for each item that has been read since it was written */
};

struct kv_bucket {
	struct kv_summary summary;
	uint64_t positions[KV_SLOTS]; /* slots fill from the first, which share the tags' cache line
				       */
	uint16_t grains[KV_SLOTS];
} __attribute__((aligned(64)));

/* It is followed by what a get sends after "VALUE ": "KEY FLAGS LENGTH\r\nDATA\r\n". */
struct kv_item {
	uint64_t unique;
	uint64_t expires; /* in monotonic milliseconds, or KV_NEVER */
	uint32_t flags;
	uint32_t length;
	uint16_t key_length;
	uint16_t marks; /* the process's; 0 for a new item */
	uint32_t line_length;
};

#define KV_NEVER UINT64_MAX

/* What the handlers and the process each count, by the names of memcached's `stats`. */
#define KV_EACH_COUNT(X) \
	X(get_hits)      \
	X(get_misses)    \
	X(cmd_set)       \
	X(total_items)   \
	X(delete_hits)   \
	X(delete_misses) \
	X(incr_hits)     \
	X(incr_misses)   \
	X(decr_hits)     \
	X(decr_misses)   \
	X(evictions)     \
	X(requests)      \
	X(refusals)

#define KV_COUNT_FIELD(name) uint64_t name;

struct kv_counts {
	KV_EACH_COUNT(KV_COUNT_FIELD)
};

/* A key's hash is the seed, mixed with each word of the key and of at least one zero after it. */
KV_INLINE uint64_t kv_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

KV_INLINE uint64_t kv_bucket_of(const struct kv_settings *settings, uint64_t hash)
{
	return (hash >> 32) * settings->buckets >> 32;
}

KV_INLINE uint64_t kv_bucket_offset(uint64_t bucket)
{
	return sizeof(struct kv_control) + bucket * sizeof(struct kv_bucket);
}

KV_INLINE uint64_t kv_log_offset(const struct kv_settings *settings)
{
	return kv_bucket_offset(settings->buckets);
}

KV_INLINE uint8_t kv_tag_of(uint64_t hash)
{
	return (uint8_t)(((hash & 0xffff) * 255 >> 16) + 1);
}

#define KV_EACH_BYTE(byte) (0x0101010101010101ULL * (uint8_t)(byte))

/* The top bit of each byte that is `byte`. */
KV_INLINE uint64_t kv_bytes_equal(uint64_t word, uint8_t byte)
{
	const uint64_t low = KV_EACH_BYTE(0x7f);

	word ^= KV_EACH_BYTE(byte);
	return ~(((word & low) + low) | word | low);
}

/* A bit for each slot with this tag. */
KV_INLINE uint32_t kv_slots_with(const struct kv_summary *summary, uint8_t tag)
{
	uint64_t slots = 0;

	for (uint32_t i = 0; i < KV_SLOTS / 8; i++)
		slots |=
			((kv_bytes_equal(summary->tags[i], tag) >> 7) * 0x0102040810204080ULL >> 56)
			<< 8 * i;
	return (uint32_t)slots;
}

KV_INLINE uint64_t kv_text_length(const struct kv_item *item)
{
	return (uint64_t)item->line_length + item->length + 2;
}

KV_INLINE uint64_t kv_grains(const struct kv_item *item)
{
	return (sizeof(*item) + kv_text_length(item) + KV_GRAIN - 1) / KV_GRAIN;
}

/* No item wraps round: one that would, leaves the end of the log empty. */
KV_INLINE uint64_t kv_place(const struct kv_settings *settings, uint64_t head, uint64_t size)
{
	const uint64_t left = settings->log_size - head % settings->log_size;

	return size > left ? head + left : head;
}

KV_INLINE bool kv_is_whole(const struct kv_settings *settings, uint64_t position, uint64_t head)
{
	return head - position <= settings->log_size;
}

KV_INLINE uint64_t kv_part_size(const struct kv_settings *settings)
{
	return settings->log_size / KV_PARTS;
}

/* Whether `head` may enter a part, which is numbered on from lap to lap. */
KV_INLINE bool kv_may_enter(const struct kv_settings *settings, uint64_t part, uint64_t finished)
{
	return finished >= part / KV_PARTS * kv_part_size(settings);
}

KV_INLINE uint64_t kv_unique_at(uint64_t position)
{
	return position / KV_GRAIN + 1;
}

#define KV_LONGEST_RELATIVE (30 * 24 * 60 * 60)

/* The protocol's `exptime` is 0 for never, seconds from now, or a Unix time. */
KV_INLINE uint64_t kv_expiry(const struct kv_settings *settings, int32_t time, uint64_t now_ms)
{
	if (time <= 0)
		return time ? 0 : KV_NEVER;

	const uint64_t ms = (uint64_t)time * 1000;

	if (time <= KV_LONGEST_RELATIVE)
		return now_ms + ms;
	return (int64_t)(ms - settings->unix_ms) > 0 ? ms - settings->unix_ms : 0;
}

KV_INLINE bool kv_network_has(const struct kv_network *network, const uint64_t *host)
{
	return !(((host[0] & network->mask[0]) ^ network->address[0]) |
		 ((host[1] & network->mask[1]) ^ network->address[1]));
}

/* What incr or decr makes of a number. */
KV_INLINE uint64_t kv_step(uint64_t number, uint64_t amount, bool is_up)
{
	if (is_up)
		return number + amount;
	return number > amount ? number - amount : 0;
}

#endif
