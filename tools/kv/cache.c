/* Finding a command in the input, and those that are about no item. */
#include <string.h>
#include <sys/param.h>

#include "internal/cleanup.h"
#include "internal/clock.h"
#include "kv/line.h"

/* A client whose line is longer is not speaking this protocol, and is cut off. */
#define LONGEST_LINE (16U << 10)
#define LONGEST_GET  (8U << 20)

void cache_follow_clock(struct cache *cache)
{
	if (cache->flushes_ms == KV_NEVER || now_ms() < cache->flushes_ms)
		return;
	cache->flushes_ms = KV_NEVER;
	table_flush(&cache->table);
}

static void command_flush(struct line *line, uint32_t variant)
{
	int32_t time = 0;

	(void)variant;
	if (line->count > 1U + line->is_quiet && !text_to_signed(line->words[1], &time))
		return line_say(line, BAD_EXPTIME);
	line->cache->counts.cmd_flush++;
	line->cache->flushes_ms = time > 0 ? line_expiry(line, time) : 0;
	cache_follow_clock(line->cache);
	line_say(line, "OK");
}

static void command_verbosity(struct line *line, uint32_t variant)
{
	uint64_t level;

	(void)variant;
	line_say(line, text_to_unsigned(line->words[1], &level) ? "OK" : BAD_LINE);
}

static void command_version(struct line *line, uint32_t variant)
{
	(void)variant;
	line_say(line, "VERSION " CACHE_VERSION);
}

static void command_quit(struct line *line, uint32_t variant)
{
	(void)variant;
	line->session->has_ended = true;
}

static void command_shutdown(struct line *line, uint32_t variant)
{
	(void)variant;
	line_say(line, "ERROR: shutdown not enabled");
}

static const struct row {
	const char *name;
	command *run;
	uint32_t variant;
	uint8_t fewest; /* words, with the name */
	uint8_t most;
	uint8_t quiet_from; /* with at least so many, the last may be "noreply"; or 0 */
} rows[] = {
	{ "get", command_get, 0, 2, MOST_WORDS, 0 },
	{ "set", command_store, STORE_SET, 5, 6, 5 },
	{ "gets", command_get, WITH_UNIQUE, 2, MOST_WORDS, 0 },
	{ "gat", command_get, WITH_TOUCH, 2, MOST_WORDS, 0 },
	{ "gats", command_get, WITH_TOUCH | WITH_UNIQUE, 2, MOST_WORDS, 0 },
	{ "add", command_store, STORE_ADD, 5, 6, 5 },
	{ "replace", command_store, STORE_REPLACE, 5, 6, 5 },
	{ "append", command_store, STORE_APPEND, 5, 6, 5 },
	{ "prepend", command_store, STORE_PREPEND, 5, 6, 5 },
	{ "cas", command_store, STORE_CAS, 6, 7, 6 },
	{ "delete", command_delete, 0, 2, 4, 3 },
	{ "incr", command_count, true, 3, 4, 3 },
	{ "decr", command_count, false, 3, 4, 3 },
	{ "touch", command_touch, 0, 3, 4, 3 },
	{ "mg", command_meta, 'g', 2, MOST_WORDS, 0 },
	{ "ms", command_meta, 's', 2, MOST_WORDS, 0 },
	{ "md", command_meta, 'd', 2, MOST_WORDS, 0 },
	{ "ma", command_meta, 'a', 2, MOST_WORDS, 0 },
	{ "mn", command_meta, 'n', 1, MOST_WORDS, 0 },
	{ "flush_all", command_flush, 0, 1, 3, 2 },
	{ "verbosity", command_verbosity, 0, 2, 3, 2 },
	{ "stats", command_stats, 0, 1, MOST_WORDS, 0 },
	{ "version", command_version, 0, 1, MOST_WORDS, 0 },
	{ "quit", command_quit, 0, 1, MOST_WORDS, 0 },
	{ "shutdown", command_shutdown, 0, 1, MOST_WORDS, 0 },
};

static const struct row *row_named(struct text name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		if (text_is(name, rows[i].name))
			return &rows[i];
	}
	return NULL;
}

static void run(struct line *line)
{
	struct text left = line->text;

	while (line->count < MOST_WORDS &&
	       (line->words[line->count] = text_next_word(&left)).length)
		line->count++;

	const struct row *row = row_named(line->words[0]);
	const struct text last = line->words[line->count ? line->count - 1 : 0];

	/* A web page can make a browser post commands here. */
	if (!row && last.length >= 5 && memcmp(last.bytes, "HTTP/", 5) == 0)
		return command_quit(line, 0);
	if (!row || line->count < row->fewest || line->count > row->most)
		return line_say(line, "ERROR");
	line->is_quiet =
		row->quiet_from && line->count >= row->quiet_from && text_is(last, "noreply");
	row->run(line, row->variant);
}

static bool is_endless(struct text input)
{
	if (input.length <= LONGEST_LINE)
		return false;

	struct text left = input;
	const struct row *row = row_named(text_next_word(&left));

	return !row || row->run != command_get || input.length > LONGEST_GET;
}

size_t cache_step(struct cache *cache, struct session *session, struct text input,
		  struct buffer *output)
{
	const size_t skipped = MIN(session->unwanted, input.length);

	session->unwanted -= skipped;
	if (skipped || !input.length)
		return skipped;

	const char *end = memchr(input.bytes, '\n', input.length);

	if (!end) {
		session->has_ended = is_endless(input);
		return 0;
	}

	const size_t size = (size_t)(end - input.bytes) + 1;
	const size_t length = size - (size > 1 && end[-1] == '\r' ? 2 : 1);
	struct line line = {
		.cache = cache,
		.session = session,
		.output = output,
		.text = { input.bytes, strnlen(input.bytes, length) },
		.rest = { end + 1, input.length - size },
	};

	cache_follow_clock(cache);
	run(&line);
	if (line.is_unfinished)
		return 0;
	cache->table.counts.requests++;
	return size + line.taken;
}

size_t cache_step_whole(struct cache *cache, struct text input, struct buffer *output, size_t limit)
{
	struct session session = {};
	size_t taken;

	buffer_empty(output);
	do
		taken = cache_step(cache, &session, input, output);
	while (session.resume && output->length <= limit && !output->has_failed);
	if (output->length > limit || output->has_failed) {
		buffer_empty(output);
		buffer_print(output, "SERVER_ERROR out of memory writing get response\r\n");
		return 0;
	}
	return session.has_ended ? 0 : MIN(taken + session.unwanted, input.length);
}
