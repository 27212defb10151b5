/* A command's line, and the commands. Where the protocol is silent, memcached 1.6's replies rule.
 */
#ifndef SPINET_KV_LINE_H
#define SPINET_KV_LINE_H

#include "kv/cache.h"

#define MOST_WORDS 8

#define BAD_LINE    "CLIENT_ERROR bad command line format"
#define BAD_EXPTIME "CLIENT_ERROR invalid exptime argument"

struct line {
	struct cache *cache;
	struct session *session;
	struct buffer *output;

	struct text text; /* without its end */
	struct text words[MOST_WORDS];
	size_t count; /* of words; MOST_WORDS stands for any more */
	bool is_quiet;

	struct text rest; /* the input after the line */
	size_t taken;	  /* of that, by the command */
	bool is_unfinished;
};

/* Gives the next word of `text` and steps over it. At the end it has no bytes. */
struct text text_next_word(struct text *text);
bool text_is(struct text text, const char *word);

/* Like memcached, callers cut numbers down to their field. The text is followed by a zero here. */
bool string_to_unsigned(const char *string, uint64_t *number);
bool text_to_unsigned(struct text text, uint64_t *number);
bool text_to_signed(struct text text, int32_t *number);
bool text_to_length(struct text text, size_t *length);

/* A line of reply, unless the command said "noreply". */
void line_say(const struct line *line, const char *reply);

uint64_t line_expiry(const struct line *line, int32_t time);

/* `variant` is from the command's row in cache.c. */
typedef void command(struct line *line, uint32_t variant);

enum storage {
	STORE_SET,
	STORE_ADD,
	STORE_REPLACE,
	STORE_APPEND,
	STORE_PREPEND,
	STORE_CAS,
};

enum retrieval {
	WITH_UNIQUE = 1,
	WITH_TOUCH = 2,
};

/* items.c */
command command_store, command_get, command_touch, command_delete, command_count;

/* meta.c */
command command_meta;

/* stats.c */
command command_stats;

#endif
