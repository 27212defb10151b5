/*
 * The log evicts by itself, oldest first, and needs nobody's help. But most of it may be values
 * that have been replaced. So the process passes over the index once for each part of the log that
 * is written, and saves items that are about to be overwritten by writing them again.
 */
#include "internal/clock.h"
#include "kv/table.h"

/* A pass takes one part, and begins up to one late. The rest is for a process that lags. */
#define PARTS_OF_WARNING 4

/* The buckets of one call, so that clients are served in between. */
#define EASY_TURN   1024
#define URGENT_TURN 65536

/* All is saved only while that leaves room: the fuller the log, the more is copied for each set. */
static bool has_room(const struct table *table)
{
	return table->sweep.live <= table->control->settings.log_size / 3 * 2;
}

/* Under the lock. Says whether the slot keeps its item. */
static bool review(struct table *table, struct kv_bucket *bucket, uint32_t slot, bool checks_expiry)
{
	const struct kv_settings *settings = &table->control->settings;
	const uint64_t position = bucket->positions[slot];
	const uint64_t head = shared_load(table->control->head);
	const bool is_saved = !kv_is_whole(settings, position,
					   head + PARTS_OF_WARNING * kv_part_size(settings)) &&
			      (has_room(table) || shared_load(bucket->summary.used) >> slot & 1);
	struct kv_item item;

	if (kv_is_whole(settings, position, head)) {
		if (!is_saved && !checks_expiry)
			return true;
		if (table_copy(table, position, is_saved, &item)) {
			if (item.expires <= now_ms())
				return false;
			if (is_saved)
				table_renew(table, bucket, slot, &item);
			return true;
		}
	}
	table->counts.evictions++;
	return false;
}

/* Reading an item misses the CPU's cache, so each pass looks for expiry in one slot only. */
static void visit(struct table *table, struct kv_bucket *bucket, uint64_t pass)
{
	if (!bucket_slots(bucket) || !bucket_lock(table, bucket))
		return;
	each_slot(slot, bucket_slots(bucket))
	{
		if (review(table, bucket, slot, slot == pass % KV_SLOTS))
			table->sweep.counted += (uint64_t)bucket->grains[slot] * KV_GRAIN;
		else
			shared_store(*bucket_tag(bucket, slot), 0);
	}
	bucket_unlock(bucket);
}

/* Goes on until it is at most `lag` bytes behind the head. Says whether it ran out of turns. */
static bool sweep_to(struct table *table, uint64_t lag, uint32_t turns)
{
	const struct kv_settings *settings = &table->control->settings;
	const uint64_t part = kv_part_size(settings);
	const uint64_t step = part / settings->buckets;
	struct sweep *sweep = &table->sweep;

	for (; turns; turns--) {
		const uint64_t behind = shared_load(table->control->head) - sweep->reached;

		if (behind < lag + step)
			return false;
		/* A pass sees all that any before it would have. */
		if (behind > PARTS_OF_WARNING * part)
			sweep->reached += (behind / part - 1) * part;
		visit(table, &table->buckets[sweep->reached % part / step], sweep->reached / part);
		sweep->reached += step;
		if (sweep->reached % part == 0) {
			sweep->live = sweep->counted;
			sweep->counted = 0;
		}
	}
	return true;
}

bool table_sweep(struct table *table)
{
	return sweep_to(table, 0, EASY_TURN);
}

void table_keep_up(struct table *table)
{
	sweep_to(table, kv_part_size(&table->control->settings), URGENT_TURN);
}
