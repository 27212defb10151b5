/* The command `stats`. To tools that ask by memcached's classes of size, all items are of class 1.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <spinet/node.h>

#include "cli/json.h"
#include "internal/cleanup.h"
#include "internal/clock.h"
#include "kv/items.h"

#define CLASSES	     64
#define LONGEST_DUMP (2U << 20)

/* A larger table is estimated from these. */
#define MOST_BUCKETS_COUNTED 65536

static void say_number(const struct line *line, const char *name, uint64_t number)
{
	buffer_print(line->output, "STAT %s %" PRIu64 "\r\n", name, number);
}

static struct kv_counts count_handlers(const struct cache *cache)
{
	struct kv_counts counts = {};

	for (size_t i = 0; i < ARRAY_SIZE(cache->attachments) && cache->attachments[i]; i++) {
		AUTO_FREE char *text = NULL;

		if (spinet_attachment_state(cache->attachments[i], &text) < 0)
			continue;

		AUTO_JSON json_t *report = json_loads(text, 0, NULL);
		const json_t *state = json_object_get(report, "state");

#define ADD_COUNT(name) counts.name += (uint64_t)json_number_of(state, #name);
		KV_EACH_COUNT(ADD_COUNT)
	}
	return counts;
}

struct census {
	uint64_t items;
	uint64_t bytes;
};

static struct census take_census(const struct table *table)
{
	const struct kv_settings *settings = &table->control->settings;
	const uint64_t buckets = MIN(settings->buckets, MOST_BUCKETS_COUNTED);
	struct census census = {};

	for (const struct kv_bucket *bucket = table->buckets; bucket < table->buckets + buckets;
	     bucket++) {
		each_slot(slot, bucket_slots(bucket))
		{
			const uint64_t position = shared_load(bucket->positions[slot]);

			if (!kv_is_whole(settings, position, shared_load(table->control->head)))
				continue;
			census.items++;
			census.bytes += (uint64_t)shared_load(bucket->grains[slot]) * KV_GRAIN;
		}
	}
	return (struct census){ census.items * settings->buckets / buckets,
				census.bytes * settings->buckets / buckets };
}

static void say_general(const struct line *line)
{
	const struct cache *cache = line->cache;
	const struct census census = take_census(&cache->table);
	const struct kv_counts handlers = count_handlers(cache);
	struct kv_counts all = cache->table.counts;

#define MERGE_COUNT(name) \
	all.name += handlers.name - MIN(handlers.name, cache->handlers_reset.name);
	KV_EACH_COUNT(MERGE_COUNT)
	say_number(line, "pid", (uint64_t)getpid());
	say_number(line, "uptime", (now_ms() - cache->started_ms) / 1000);
	say_number(line, "time", (uint64_t)time(NULL));
	line_say(line, "STAT version " CACHE_VERSION);
	say_number(line, "pointer_size", 8 * sizeof(void *));
	say_number(line, "threads", 1);
	say_number(line, "curr_connections", cache->connections);
	say_number(line, "limit_maxbytes", cache->table.control->settings.log_size);
	say_number(line, "bytes", census.bytes);
	say_number(line, "curr_items", census.items);
	say_number(line, "cmd_get", all.get_hits + all.get_misses);
	say_number(line, "cmd_touch", cache->counts.touch_hits + cache->counts.touch_misses);
#define SAY_OWN(name) say_number(line, #name, cache->counts.name);
	EACH_OWN_COUNT(SAY_OWN)
#define SAY_SHARED(name) say_number(line, #name, all.name);
	KV_EACH_COUNT(SAY_SHARED)
	say_number(line, "handler_requests", all.requests - cache->table.counts.requests);
}

static void say_settings(const struct line *line)
{
	say_number(line, "maxbytes", line->cache->table.control->settings.log_size);
	say_number(line, "tcpport", line->cache->port);
	say_number(line, "udpport", line->cache->port);
	line_say(line, "STAT evictions on\r\nSTAT cas_enabled yes\r\nSTAT binding_protocol ascii");
}

static void say_items(const struct line *line)
{
	const struct census census = take_census(&line->cache->table);

	if (census.items)
		say_number(line, "items:1:number", census.items);
}

static void say_keys(const struct line *line, uint64_t most)
{
	struct table *table = &line->cache->table;
	const struct kv_settings *settings = &table->control->settings;
	const size_t longest = line->output->length + LONGEST_DUMP;
	struct kv_item item;

	for (uint64_t i = 0; i < settings->buckets && most && line->output->length < longest; i++) {
		const struct kv_bucket *bucket = &table->buckets[i];

		each_slot(slot, bucket_slots(bucket))
		{
			if (!most ||
			    !table_copy(table, shared_load(bucket->positions[slot]), false,
					&item) ||
			    item.expires <= now_ms() || item.marks & MARK_BINARY ||
			    strcspn(table->copy.bytes, " \n") < item.key_length)
				continue;
			most--;
			buffer_print(line->output, "ITEM %.*s [%" PRIu32 " b; %" PRIu64 " s]\r\n",
				     (int)item.key_length, table->copy.bytes, item.length,
				     item.expires == KV_NEVER ?
					     0 :
					     (item.expires + settings->unix_ms) / 1000);
		}
	}
}

/* Returns the last line. */
static const char *dump(const struct line *line)
{
	uint64_t class;
	uint64_t most;

	if (line->count < 4)
		return "CLIENT_ERROR bad command line";
	if (!text_to_unsigned(line->words[2], &class) || !text_to_unsigned(line->words[3], &most))
		return BAD_LINE;
	if (class >= CLASSES)
		return "CLIENT_ERROR Illegal slab id";
	if (class == 1)
		say_keys(line, most ? most : UINT64_MAX);
	return "END";
}

static const char *reset(struct cache *cache)
{
	cache->handlers_reset = count_handlers(cache);
	cache->table.counts = (struct kv_counts){};
	cache->counts = (struct own_counts){};
	return "RESET";
}

void command_stats(struct line *line, uint32_t variant)
{
	const struct text subject = line->words[1];
	const char *last = "END";

	(void)variant;
	if (line->count == 1)
		say_general(line);
	else if (text_is(subject, "settings"))
		say_settings(line);
	else if (text_is(subject, "items"))
		say_items(line);
	else if (text_is(subject, "slabs"))
		say_number(line, "total_malloced", line->cache->table.control->settings.log_size);
	else if (text_is(subject, "sizes"))
		line_say(line, "STAT sizes_status disabled");
	else if (text_is(subject, "cachedump"))
		last = dump(line);
	else
		last = text_is(subject, "reset") ? reset(line->cache) : "ERROR";
	line_say(line, last);
}
