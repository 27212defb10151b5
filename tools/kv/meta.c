/* The meta commands: mg, ms, md, ma and mn. */
#include <inttypes.h>
#include <string.h>

#include "internal/cleanup.h"
#include "kv/meta_flags.h"

#define BAD_FLAG "CLIENT_ERROR invalid or duplicate flag"

static const struct text nothing;

static void say_code(const struct line *line, const struct meta *meta, const char *code)
{
	buffer_print(line->output, "%s", code);
	meta_say_flags(line, meta, &(struct outcome){ .letters = "" });
	line_say(line, "");
}

/* Begins the reply for an item. */
static void say_found(const struct line *line, const struct meta *meta, size_t length,
		      struct outcome *outcome)
{
	if (meta->has['v'])
		buffer_print(line->output, "VA %zu", length);
	else
		buffer_print(line->output, "HD");
	meta_say_flags(line, meta, outcome);
}

static void say_value(const struct line *line, const struct meta *meta, struct text value)
{
	line_say(line, "");
	if (!meta->has['v'])
		return;
	buffer_add(line->output, value.bytes, value.length);
	line_say(line, "");
}

static bool create(struct table *table, struct entry *entry, struct text value)
{
	entry->item = (struct kv_item){ .expires = KV_NEVER };
	return table_store(table, entry, value, nothing);
}

typedef void locked_command(struct line *line, const struct meta *meta, struct entry *entry);

static void run_locked(struct line *line, const char *vague, locked_command *run)
{
	struct meta meta;
	struct entry entry;
	const char *error = meta_read(line, 2, vague, &meta);

	if (error)
		return line_say(line, error);
	if (!table_lock(&line->cache->table, meta.key, true, &entry))
		return line_say(line, NO_ROOM);
	run(line, &meta, &entry);
	table_unlock(&entry);
}

/* The first client to find an item new, stale or soon to expire wins the task of replacing it. */
static void get(struct line *line, const struct meta *meta, struct entry *entry)
{
	struct table *table = &line->cache->table;
	struct kv_item *item = &entry->item;
	struct outcome outcome = { .letters = "cfhklstNRT",
				   .item = item,
				   .is_new = !entry->is_live,
				   .was_used = entry->is_live && table_is_used(entry) };
	const struct text value = entry->is_live ? table_value(table, entry) : nothing;

	(*(entry->is_live ? &table->counts.get_hits : &table->counts.get_misses))++;
	if (!entry->is_live && !(meta->has['N'] && create(table, entry, nothing)))
		return meta->has['q'] ? (void)0 : say_code(line, meta, "EN");

	const struct kv_item before = *item;

	say_found(line, meta, value.length, &outcome);

	const bool wins = !(item->marks & MARK_PROMISED) &&
			  (outcome.is_new || outcome.is_due || item->marks & MARK_STALE);

	buffer_print(line->output, "%s%s%s", item->marks & MARK_PROMISED ? " Z" : "",
		     item->marks & MARK_STALE ? " X" : "", wins ? " W" : "");
	say_value(line, meta, value);
	if (wins)
		item->marks |= MARK_PROMISED;
	if (wins || item->expires != before.expires)
		table_amend(table, entry);
	if (!meta->has['u'])
		table_mark_used(entry);
}

static void remove_item(struct line *line, const struct meta *meta, struct entry *entry)
{
	struct table *table = &line->cache->table;
	struct kv_item *item = &entry->item;

	if (!entry->is_live || (meta->has['C'] && meta->unique != item->unique)) {
		table->counts.delete_misses++;
		return say_code(line, meta, entry->is_live ? "EX" : "NF");
	}
	if (meta->has['I']) {
		item->unique = 0;
		item->marks = (item->marks & MARK_BINARY) | MARK_STALE;
		item->expires = meta->has['T'] ? line_expiry(line, meta->time) : item->expires;
		table_amend(table, entry);
	} else {
		table_remove(entry);
	}
	table->counts.delete_hits++;
	if (!meta->has['q'])
		say_code(line, meta, "HD");
}

static void count(struct line *line, const struct meta *meta, struct entry *entry)
{
	struct table *table = &line->cache->table;
	struct outcome outcome = { .letters = "ctNT",
				   .item = &entry->item,
				   .is_new = !entry->is_live };
	const size_t start = line->output->length;
	char digits[DIGITS_SIZE];

	if (meta->has['M'] && !strchr("I+D-", meta->mode))
		return line_say(line, "CLIENT_ERROR invalid mode for ma M token");
	if (entry->is_live && entry->item.length && meta->unique &&
	    meta->unique != entry->item.unique)
		return say_code(line, meta, "EX");
	if (entry->is_live || !meta->has['N']) {
		const char *reply = items_count(table, entry, meta->amount,
						meta->mode != 'D' && meta->mode != '-', digits);

		if (reply != digits)
			return entry->is_live ? line_say(line, reply) : say_code(line, meta, "NF");
	} else if (!create(table, entry,
			   (struct text){ digits,
					  (size_t)sprintf(digits, "%" PRIu64, meta->initial) })) {
		return say_code(line, meta, "NS");
	}

	const uint64_t expires = entry->item.expires;

	say_found(line, meta, strlen(digits), &outcome);
	say_value(line, meta, (struct text){ digits, strlen(digits) });
	if (entry->item.expires != expires)
		table_amend(table, entry);
	if (meta->has['q'] && !outcome.is_new)
		line->output->length = start;
}

static const char *code_of(const char *reply)
{
	static const char *const codes[][2] = { { "STORED", "HD" },
						{ "NOT_STORED", "NS" },
						{ "EXISTS", "EX" },
						{ "NOT_FOUND", "NF" } };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		if (strcmp(reply, codes[i][0]) == 0)
			return codes[i][1];
	}
	return NULL;
}

static void set(struct line *line)
{
	static const char modes[] = "SERAP"; /* by enum storage */
	struct meta meta;
	size_t length;

	if (line->words[1].length > KV_MAX_KEY || !text_to_length(line->words[2], &length))
		return line_say(line, BAD_LINE);

	const char *reply = meta_read(line, 3, NULL, &meta);
	const char *mode = reply ? NULL : strchr(modes, meta.has['M'] ? meta.mode : 'S');

	if (!mode) {
		line->session->unwanted = length + 2;
		return line_say(line, reply ? reply : "CLIENT_ERROR invalid mode for ms M token");
	}

	const enum storage kind = (enum storage)(mode - modes);
	struct storage_order order = {
		.kind = kind,
		.key = meta.key,
		.value = { line->rest.bytes, length },
		.flags = (uint32_t)meta.client_flags,
		.marks = meta.has['b'] ? MARK_BINARY : 0,
		.expires = line_expiry(line, meta.time),
		.compares = storage_extends(kind) ? meta.unique : meta.has['C'],
		.takes_older = meta.has['I'] && meta.unique,
		.unique = meta.unique,
	};

	reply = items_store(line, &order);
	if (!reply || (meta.has['q'] && strcmp(reply, "STORED") == 0))
		return;
	if (!code_of(reply))
		return line_say(line, reply);
	buffer_print(line->output, "%s", code_of(reply));
	meta_say_flags(line, &meta,
		       &(struct outcome){ .letters = "c",
					  .item = &(struct kv_item){ .unique = order.unique } });
	line_say(line, "");
}

void command_meta(struct line *line, uint32_t variant)
{
	if (variant == 'g')
		run_locked(line, NULL, get);
	else if (variant == 'd')
		run_locked(line, BAD_FLAG, remove_item);
	else if (variant == 'a')
		run_locked(line, BAD_FLAG, count);
	else if (variant == 's')
		set(line);
	else
		line_say(line, "MN");
}
