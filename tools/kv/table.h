/* The process's side of the table that handlers/kv/layout.h describes. One thread uses it. */
#ifndef SPINET_KV_TABLE_H
#define SPINET_KV_TABLE_H

#include <spinet/endpoint.h>

#include "../../handlers/kv/layout.h"
#include "kv/buffer.h"

#define TABLE_SMALLEST (1ULL << 20)
#define TABLE_LARGEST  (48ULL << 30)

#define shared_load(place)	   __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define shared_store(place, value) __atomic_store_n(&(place), (value), __ATOMIC_SEQ_CST)

struct text {
	const char *bytes;
	size_t length;
};

/* See sweep.c. */
struct sweep {
	uint64_t reached; /* the position in the log that it has made up for */
	uint64_t live;	  /* bytes in items, as of the last pass, */
	uint64_t counted; /* and so far in this one */
};

struct table {
	struct kv_control *control;
	struct kv_bucket *buckets;
	char *log;
	struct buffer copy; /* the text of the item that was read last, with a zero after it */
	struct sweep sweep;
	struct kv_counts counts;
	bool is_stuck; /* a handler has not ended, so a change may have been left out */
};

/* A key's place. */
struct entry {
	struct text key;
	struct kv_bucket *bucket;
	uint32_t slot;
	uint8_t tag;
	bool is_found; /* the key has `slot`, */
	bool is_live;  /* and its `item` has not expired */
	struct kv_item item;
};

/* `size` is the log's. The index is extra. */
uint64_t table_heap_size(uint64_t size);

/* Makes it in a new heap, and opens its region. Fails as libspinet does. */
int table_open(struct table *table, struct spinet_endpoint *endpoint, uint64_t size);
void table_close(struct table *table);

/* Whether an item of such a size may be stored. */
bool table_admits(const struct table *table, size_t key_length, uint64_t length, uint32_t flags);

/* With `whole`, the copy gets a live item's value too. */
struct entry table_look_up(struct table *table, struct text key, bool whole);
struct text table_value(const struct table *table, const struct entry *entry);
bool table_is_used(const struct entry *entry);
void table_mark_used(const struct entry *entry);

/* The same, for the changes below. These fail only if the table is stuck. */
bool table_lock(struct table *table, struct text key, bool whole, struct entry *entry);
void table_unlock(const struct entry *entry);

/* Stores two texts as one value, with the entry's `flags`, `expires` and, if not 0, `unique`. */
bool table_store(struct table *table, struct entry *entry, struct text first, struct text second);

/* Writes the key's item again, with the same value and the rest as the entry now has it. */
void table_amend(struct table *table, struct entry *entry);

void table_remove(const struct entry *entry);
void table_flush(struct table *table);

/* ---- For those who walk the index ---- */

static inline uint8_t *bucket_tag(struct kv_bucket *bucket, uint32_t slot)
{
	return (uint8_t *)bucket->summary.tags + slot;
}

/* A bit for each slot that is in use. */
uint32_t bucket_slots(const struct kv_bucket *bucket);

#define each_slot(slot, slots)                 \
	for (uint32_t left_ = (slots), (slot); \
	     left_ && ((slot) = (uint32_t)__builtin_ctz(left_), true); left_ &= left_ - 1)

bool bucket_lock(struct table *table, struct kv_bucket *bucket);
void bucket_unlock(struct kv_bucket *bucket);

/* Reads an item, and its line or its whole text into the copy. False if it has been overwritten. */
bool table_copy(struct table *table, uint64_t position, bool whole, struct kv_item *item);

/* Writes the whole copy to the log's head, and has the slot name that. */
void table_renew(struct table *table, struct kv_bucket *bucket, uint32_t slot,
		 struct kv_item *item);

/* sweep.c: makes up for some of what has been written, and says whether more is left. */
bool table_sweep(struct table *table);

/* The same before a write, as far as it is urgent. */
void table_keep_up(struct table *table);

#endif
