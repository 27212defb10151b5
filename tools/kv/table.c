#include "kv/table.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "internal/cleanup.h"
#include "internal/clock.h"

/* A slot for each of the smallest items that the log can hold. */
#define LOG_FOR_A_BUCKET (KV_SLOTS * 2 * KV_GRAIN)

/* What memcached takes by default, for a key, its value, and flags that are not 0. */
#define LARGEST_ITEM 1048517

/*
 * A handler holds a lock for microseconds, unless its engine has been stopped or killed. Waits are
 * counted and not timed, so that it does no harm to stop this process.
 */
#define QUICK_WAITS 100
#define SLOW_WAITS  5000 /* of a millisecond */

uint64_t table_heap_size(uint64_t size)
{
	return kv_bucket_offset(size / LOG_FOR_A_BUCKET) + size;
}

int table_open(struct table *table, struct spinet_endpoint *endpoint, uint64_t size)
{
	struct kv_settings settings = { .buckets = size / LOG_FOR_A_BUCKET };
	void *memory = spinet_alloc(endpoint, table_heap_size(size));

	if (!memory)
		return -ENOMEM;
	settings.log_size = settings.buckets * LOG_FOR_A_BUCKET;
	randombytes_buf(&settings.seed, sizeof(settings.seed));
	table->control = memory;
	table->control->settings = settings;
	table->buckets = (void *)(table->control + 1);
	table->log = (char *)memory + kv_log_offset(&settings);
	return spinet_region_open(endpoint, KV_TABLE, memory, table_heap_size(size),
				  SPINET_READ | SPINET_WRITE, SPINET_ANY_PEER);
}

void table_close(struct table *table)
{
	buffer_free(&table->copy);
}

bool table_admits(const struct table *table, size_t key_length, uint64_t length, uint32_t flags)
{
	return key_length + length + (flags ? sizeof(flags) : 0) <=
	       MIN(LARGEST_ITEM, table->control->settings.log_size / 4);
}

/* Lets a handler get on, and says whether it is still worth waiting for. */
static bool wait_on(struct table *table, uint32_t waits)
{
	table->is_stuck |= waits >= QUICK_WAITS + SLOW_WAITS;
	if (table->is_stuck)
		return false;
	if (waits < QUICK_WAITS)
		sched_yield();
	else
		pause_ns(MILLISECOND_NS);
	return true;
}

/* ---- Buckets ---- */

static struct kv_summary tags_of(const struct kv_bucket *bucket)
{
	struct kv_summary summary = {};

	for (size_t i = 0; i < ARRAY_SIZE(summary.tags); i++)
		summary.tags[i] = shared_load(bucket->summary.tags[i]);
	return summary;
}

static uint32_t slots_with(const struct kv_bucket *bucket, uint8_t tag)
{
	const struct kv_summary summary = tags_of(bucket);

	return kv_slots_with(&summary, tag);
}

uint32_t bucket_slots(const struct kv_bucket *bucket)
{
	return ~slots_with(bucket, 0);
}

bool bucket_lock(struct table *table, struct kv_bucket *bucket)
{
	for (uint32_t waits = 0; __atomic_exchange_n(&bucket->summary.lock, 1, __ATOMIC_SEQ_CST);
	     waits++) {
		if (!wait_on(table, waits))
			return false;
	}
	return true;
}

void bucket_unlock(struct kv_bucket *bucket)
{
	__atomic_store_n(&bucket->summary.lock, 0, __ATOMIC_RELEASE);
}

/* ---- Reading ---- */

bool table_copy(struct table *table, uint64_t position, bool whole, struct kv_item *item)
{
	const struct kv_settings *settings = &table->control->settings;
	const uint64_t offset = position % settings->log_size;

	memcpy(item, table->log + offset, sizeof(*item));
	/* If the log has come round, this is anything. */
	if (offset + sizeof(*item) + kv_text_length(item) > settings->log_size ||
	    item->line_length > 2 * KV_MAX_KEY || item->length > LARGEST_ITEM)
		return false;
	buffer_empty(&table->copy);
	buffer_add(&table->copy, table->log + offset + sizeof(*item),
		   whole ? kv_text_length(item) : item->line_length);
	if (table->copy.has_failed)
		return false;
	table->copy.bytes[table->copy.length] = '\0';
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return kv_is_whole(settings, position, shared_load(table->control->head));
}

static struct entry entry_of(const struct table *table, struct text key)
{
	const struct kv_settings *settings = &table->control->settings;
	uint64_t hash = settings->seed;

	for (size_t at = 0; at <= key.length; at += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, key.bytes + at, MIN(key.length - at, sizeof(word)));
		hash = kv_mix(hash, word);
	}
	return (struct entry){ .key = key,
			       .bucket = &table->buckets[kv_bucket_of(settings, hash)],
			       .tag = kv_tag_of(hash) };
}

static void look_up(struct table *table, struct entry *entry, bool whole)
{
	each_slot(slot, slots_with(entry->bucket, entry->tag))
	{
		if (!table_copy(table, shared_load(entry->bucket->positions[slot]), whole,
				&entry->item) ||
		    entry->item.key_length != entry->key.length ||
		    memcmp(table->copy.bytes, entry->key.bytes, entry->key.length) != 0)
			continue;
		entry->slot = slot;
		entry->is_found = true;
		entry->is_live = entry->item.expires > now_ms();
		return;
	}
}

struct entry table_look_up(struct table *table, struct text key, bool whole)
{
	struct entry entry = entry_of(table, key);

	look_up(table, &entry, whole);
	return entry;
}

struct text table_value(const struct table *table, const struct entry *entry)
{
	return (struct text){ table->copy.bytes + entry->item.line_length, entry->item.length };
}

bool table_is_used(const struct entry *entry)
{
	return shared_load(entry->bucket->summary.used) >> entry->slot & 1;
}

void table_mark_used(const struct entry *entry)
{
	__atomic_fetch_or(&entry->bucket->summary.used, 1U << entry->slot, __ATOMIC_RELAXED);
}

/* ---- The log ---- */

static bool may_advance(const struct kv_control *control, uint64_t from, uint64_t to)
{
	const uint64_t size = kv_part_size(&control->settings);

	for (uint64_t part = howmany(from, size); part * size < to; part++) {
		if (!kv_may_enter(&control->settings, part,
				  shared_load(control->finished[part % KV_PARTS])))
			return false;
	}
	return true;
}

static void finish(struct kv_control *control, uint64_t from, uint64_t to)
{
	const uint64_t size = kv_part_size(&control->settings);

	for (uint64_t part = from / size; part * size < to; part++)
		__atomic_fetch_add(&control->finished[part % KV_PARTS],
				   MIN(to, (part + 1) * size) - MAX(from, part * size),
				   __ATOMIC_SEQ_CST);
}

/* Writes an item, whose text is in pieces, and gives its position. */
static bool append(struct table *table, struct kv_item *item, const struct text *pieces,
		   size_t count, uint64_t *position)
{
	struct kv_control *control = table->control;
	const uint64_t size = kv_grains(item) * KV_GRAIN;
	uint64_t head;

	for (uint32_t waits = 0;; waits++) {
		head = shared_load(control->head);
		*position = kv_place(&control->settings, head, size);
		if (may_advance(control, head, *position + size) &&
		    __sync_bool_compare_and_swap(&control->head, head, *position + size))
			break;
		if (!wait_on(table, waits))
			return false;
	}
	if (!item->unique)
		item->unique = kv_unique_at(*position);

	char *pen =
		mempcpy(table->log + *position % control->settings.log_size, item, sizeof(*item));

	for (size_t i = 0; i < count; i++)
		pen = pieces[i].length ? mempcpy(pen, pieces[i].bytes, pieces[i].length) : pen;
	finish(control, head, *position + size);
	return true;
}

static void point(struct kv_bucket *bucket, uint32_t slot, const struct kv_item *item,
		  uint64_t position)
{
	__atomic_fetch_and(&bucket->summary.used, ~(1U << slot), __ATOMIC_RELAXED);
	bucket->grains[slot] = (uint16_t)kv_grains(item);
	shared_store(bucket->positions[slot], position);
}

void table_renew(struct table *table, struct kv_bucket *bucket, uint32_t slot, struct kv_item *item)
{
	const struct text text = { table->copy.bytes, table->copy.length };
	uint64_t position;

	if (append(table, item, &text, 1, &position))
		point(bucket, slot, item, position);
}

/* ---- Changing ---- */

bool table_lock(struct table *table, struct text key, bool whole, struct entry *entry)
{
	table_keep_up(table);
	*entry = entry_of(table, key);
	if (!bucket_lock(table, entry->bucket))
		return false;
	look_up(table, entry, whole);
	return true;
}

void table_unlock(const struct entry *entry)
{
	bucket_unlock(entry->bucket);
}

/* A free one, or else that of the bucket's oldest item. */
static uint32_t choose_slot(struct table *table, const struct kv_bucket *bucket)
{
	const uint32_t free = slots_with(bucket, 0);
	uint32_t oldest = 0;

	if (free)
		return (uint32_t)__builtin_ctz(free);
	for (uint32_t slot = 1; slot < KV_SLOTS; slot++)
		oldest = bucket->positions[slot] < bucket->positions[oldest] ? slot : oldest;
	table->counts.evictions++;
	return oldest;
}

bool table_store(struct table *table, struct entry *entry, struct text first, struct text second)
{
	struct kv_item *item = &entry->item;
	char numbers[32];
	uint64_t position;

	item->length = (uint32_t)(first.length + second.length);
	item->key_length = (uint16_t)entry->key.length;

	const size_t length =
		(size_t)snprintf(numbers, sizeof(numbers), " %" PRIu32 " %" PRIu32 "\r\n",
				 item->flags, item->length);
	const struct text pieces[] = {
		entry->key, { numbers, length }, first, second, { "\r\n", 2 }
	};

	item->line_length = (uint32_t)(entry->key.length + length);
	if (!append(table, item, pieces, ARRAY_SIZE(pieces), &position))
		return false;
	if (!entry->is_found)
		entry->slot = choose_slot(table, entry->bucket);
	entry->is_found = true;
	point(entry->bucket, entry->slot, item, position);
	shared_store(*bucket_tag(entry->bucket, entry->slot), entry->tag);
	return true;
}

void table_amend(struct table *table, struct entry *entry)
{
	const bool was_used = table_is_used(entry);
	struct kv_item old;

	if (table_copy(table, entry->bucket->positions[entry->slot], true, &old))
		table_renew(table, entry->bucket, entry->slot, &entry->item);
	if (was_used)
		table_mark_used(entry);
}

void table_remove(const struct entry *entry)
{
	if (entry->is_found)
		shared_store(*bucket_tag(entry->bucket, entry->slot), 0);
}

void table_flush(struct table *table)
{
	for (uint64_t i = 0; i < table->control->settings.buckets; i++) {
		struct kv_bucket *bucket = &table->buckets[i];

		if (!bucket_slots(bucket) || !bucket_lock(table, bucket))
			continue;
		for (size_t word = 0; word < ARRAY_SIZE(bucket->summary.tags); word++)
			__atomic_store_n(&bucket->summary.tags[word], 0, __ATOMIC_RELAXED);
		bucket_unlock(bucket);
	}
	table->sweep.live = table->sweep.counted = 0;
}
