/* The commands that read and change items. */
#include <inttypes.h>
#include <string.h>

#include "internal/cleanup.h"
#include "kv/items.h"

static const struct text nothing;

/* ---- Storing ---- */

/* Returns the reply that refuses it, or NULL. */
static const char *check_condition(struct own_counts *counts, const struct storage_order *order,
				   const struct entry *entry)
{
	if (!order->compares || order->kind == STORE_ADD ||
	    (storage_extends(order->kind) && !entry->is_live))
		return order->kind == STORE_SET || entry->is_live == (order->kind != STORE_ADD) ?
			       NULL :
			       "NOT_STORED";
	if (!entry->is_live) {
		counts->cas_misses++;
		return "NOT_FOUND";
	}
	if (order->unique > entry->item.unique ||
	    (order->unique < entry->item.unique &&
	     (!order->takes_older || storage_extends(order->kind)))) {
		counts->cas_badval++;
		return "EXISTS";
	}
	counts->cas_hits++;
	return NULL;
}

/* What the entry's item is to become, but for its value. */
static struct kv_item next_item(const struct storage_order *order, const struct entry *entry)
{
	const struct kv_item *old = &entry->item;
	struct kv_item item = { .expires = order->expires,
				.flags = order->flags,
				.marks = order->marks };

	if (storage_extends(order->kind)) {
		item.expires = old->expires;
		item.flags = old->flags;
	} else if (entry->is_live && order->compares && order->unique != old->unique) {
		item.expires = old->expires;
		item.marks |= (old->marks & MARK_PROMISED) | MARK_STALE;
	}
	return item;
}

static const char *store_locked(struct cache *cache, const struct storage_order *order,
				struct entry *entry)
{
	struct table *table = &cache->table;
	const char *refusal = check_condition(&cache->counts, order, entry);
	const struct text old =
		!refusal && storage_extends(order->kind) ? table_value(table, entry) : nothing;
	const bool is_before = order->kind == STORE_PREPEND;

	entry->item = next_item(order, entry);
	if (refusal)
		return refusal;
	if (!table_admits(table, entry->key.length, old.length + order->value.length,
			  entry->item.flags))
		return "NOT_STORED";
	if (!table_store(table, entry, is_before ? order->value : old,
			 is_before ? old : order->value))
		return NO_ROOM;
	table->counts.total_items++;
	return "STORED";
}

bool items_remove(struct table *table, struct text key)
{
	struct entry entry;

	if (!table_lock(table, key, false, &entry))
		return false;
	table_remove(&entry);
	table_unlock(&entry);
	return entry.is_live;
}

const char *items_store(struct line *line, struct storage_order *order)
{
	struct table *table = &line->cache->table;
	struct entry entry;

	if (!table_admits(table, order->key.length, order->value.length, order->flags)) {
		/* The old value is not what the client wants to be read. */
		if (order->kind == STORE_SET && !order->compares)
			items_remove(table, order->key);
		line->session->unwanted = order->value.length + 2;
		return "SERVER_ERROR object too large for cache";
	}
	line->taken = order->value.length + 2;
	line->is_unfinished = line->rest.length < line->taken;
	if (line->is_unfinished)
		return NULL;
	table->counts.cmd_set++;
	if (memcmp(order->value.bytes + order->value.length, "\r\n", 2) != 0)
		return "CLIENT_ERROR bad data chunk";
	if (!table_lock(table, order->key, storage_extends(order->kind), &entry))
		return NO_ROOM;

	const char *reply = store_locked(line->cache, order, &entry);

	table_unlock(&entry);
	order->unique = entry.item.unique;
	return reply;
}

void command_store(struct line *line, uint32_t variant)
{
	struct storage_order order = { .kind = variant == STORE_CAS ? STORE_SET : variant,
				       .key = line->words[1],
				       .value.bytes = line->rest.bytes,
				       .compares = variant == STORE_CAS };
	uint64_t flags;
	int32_t time;

	if (order.key.length > KV_MAX_KEY || !text_to_unsigned(line->words[2], &flags) ||
	    !text_to_signed(line->words[3], &time) ||
	    !text_to_length(line->words[4], &order.value.length) ||
	    (order.compares && !text_to_unsigned(line->words[5], &order.unique)))
		return line_say(line, BAD_LINE);
	order.flags = (uint32_t)flags;
	order.expires = line_expiry(line, time);

	const char *reply = items_store(line, &order);

	if (reply)
		line_say(line, reply);
}

/* ---- Retrieving ---- */

/* The entry and the table's copy are the item, which keeps its `unique`. */
static struct entry touch(struct cache *cache, struct text key, uint64_t expires)
{
	struct table *table = &cache->table;
	struct entry entry;

	if (table_lock(table, key, true, &entry)) {
		if (entry.is_live && entry.item.expires != expires) {
			entry.item.expires = expires;
			table_renew(table, entry.bucket, entry.slot, &entry.item);
		}
		table_unlock(&entry);
	}
	if (entry.is_live)
		table_mark_used(&entry);
	(*(entry.is_live ? &cache->counts.touch_hits : &cache->counts.touch_misses))++;
	return entry;
}

static struct entry get(struct table *table, struct text key)
{
	const struct entry entry = table_look_up(table, key, true);

	if (entry.is_live)
		table_mark_used(&entry);
	(*(entry.is_live ? &table->counts.get_hits : &table->counts.get_misses))++;
	return entry;
}

static void say_item(const struct line *line, const struct kv_item *item, bool with_unique)
{
	const struct buffer *copy = &line->cache->table.copy;
	const size_t line_end = item->line_length - 2;

	buffer_add(line->output, "VALUE ", strlen("VALUE "));
	buffer_add(line->output, copy->bytes, line_end);
	if (with_unique)
		buffer_print(line->output, " %" PRIu64, item->unique);
	buffer_add(line->output, copy->bytes + line_end, copy->length - line_end);
}

static bool has_long_key(struct text keys)
{
	while (keys.length) {
		if (text_next_word(&keys).length > KV_MAX_KEY)
			return true;
	}
	return false;
}

void command_get(struct line *line, uint32_t variant)
{
	const bool touches = variant & WITH_TOUCH;
	const struct text before = line->words[touches];
	const size_t resume = line->session->resume;
	const size_t start =
		resume ? resume : (size_t)(before.bytes - line->text.bytes) + before.length;
	struct text keys = { line->text.bytes + start, line->text.length - start };
	int32_t time = 0;

	if (touches && !text_to_signed(line->words[1], &time))
		return line_say(line, BAD_EXPTIME);
	if (!resume && has_long_key(keys))
		return line_say(line, BAD_LINE);
	for (struct text key; (key = text_next_word(&keys)).length;) {
		const struct entry entry =
			touches ? touch(line->cache, key, line_expiry(line, time)) :
				  get(&line->cache->table, key);

		if (entry.is_live)
			say_item(line, &entry.item, variant & WITH_UNIQUE);
		if (keys.length && line->output->length >= CACHE_OUTPUT_MARK) {
			line->session->resume = line->text.length - keys.length;
			line->is_unfinished = true;
			return;
		}
	}
	line->session->resume = 0;
	line_say(line, "END");
}

void command_touch(struct line *line, uint32_t variant)
{
	int32_t time;

	(void)variant;
	if (line->words[1].length > KV_MAX_KEY)
		return line_say(line, BAD_LINE);
	if (!text_to_signed(line->words[2], &time))
		return line_say(line, BAD_EXPTIME);
	line_say(line, touch(line->cache, line->words[1], line_expiry(line, time)).is_live ?
			       "TOUCHED" :
			       "NOT_FOUND");
}

/* ---- Deleting and counting ---- */

void command_delete(struct line *line, uint32_t variant)
{
	struct table *table = &line->cache->table;
	const size_t count = line->count - line->is_quiet;

	(void)variant;
	/* Old clients give a time, which must be 0. */
	if (count > 3 || (count == 3 && !text_is(line->words[2], "0")))
		return line_say(line, BAD_LINE ".  Usage: delete <key> [noreply]");
	if (line->words[1].length > KV_MAX_KEY)
		return line_say(line, BAD_LINE);

	const bool was_live = items_remove(table, line->words[1]);

	(*(was_live ? &table->counts.delete_hits : &table->counts.delete_misses))++;
	line_say(line, was_live ? "DELETED" : "NOT_FOUND");
}

/* As in memcached, a number that shrinks gets spaces, and one that grows loses its marks. */
const char *items_count(struct table *table, struct entry *entry, uint64_t amount, bool is_up,
			char digits[DIGITS_SIZE])
{
	struct kv_counts *counts = &table->counts;
	uint64_t number;

	if (!entry->is_live) {
		(*(is_up ? &counts->incr_misses : &counts->decr_misses))++;
		return "NOT_FOUND";
	}

	char *value = table->copy.bytes + entry->item.line_length;

	if (!string_to_unsigned(value, &number))
		return "CLIENT_ERROR cannot increment or decrement non-numeric value";

	const size_t length = (size_t)sprintf(digits, "%" PRIu64, kv_step(number, amount, is_up));
	const size_t spaces = entry->item.length > length ? entry->item.length - length : 0;

	memset(value, ' ', spaces);
	entry->item.unique = 0;
	if (length > entry->item.length)
		entry->item.marks = 0;
	if (!table_store(table, entry, (struct text){ digits, length },
			 (struct text){ value, spaces }))
		return NO_ROOM;
	(*(is_up ? &counts->incr_hits : &counts->decr_hits))++;
	return digits;
}

void command_count(struct line *line, uint32_t variant)
{
	struct table *table = &line->cache->table;
	struct entry entry;
	uint64_t amount;
	char digits[DIGITS_SIZE];

	if (line->words[1].length > KV_MAX_KEY)
		return line_say(line, BAD_LINE);
	if (!text_to_unsigned(line->words[2], &amount))
		return line_say(line, "CLIENT_ERROR invalid numeric delta argument");
	if (!table_lock(table, line->words[1], true, &entry))
		return line_say(line, NO_ROOM);

	const char *reply = items_count(table, &entry, amount, variant, digits);

	table_unlock(&entry);
	line_say(line, reply);
}
