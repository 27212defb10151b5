#include "kv/meta_flags.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include "internal/cleanup.h"
#include "internal/clock.h"

#define MOST_META_WORDS 19
#define LONGEST_OPAQUE	32 /* with its letter */
#define BAD_TOKEN	"CLIENT_ERROR bad token in command line format"
#define BASE64		sodium_base64_VARIANT_ORIGINAL

static const char *read_token(const struct line *line, struct meta *meta, char letter,
			      struct text token)
{
	const struct text key = line->words[1];

	switch (letter) {
	case 'b':
		meta->key.bytes = meta->binary_key;
		return sodium_base642bin((uint8_t *)meta->binary_key, sizeof(meta->binary_key),
					 key.bytes, key.length, NULL, &meta->key.length, NULL,
					 BASE64) ?
			       "CLIENT_ERROR error decoding key" :
			       NULL;
	case 'C':
		return text_to_unsigned(token, &meta->unique) ? NULL : BAD_TOKEN;
	case 'D':
		return text_to_unsigned(token, &meta->amount) ?
			       NULL :
			       "CLIENT_ERROR invalid numeric delta value";
	case 'F':
		return text_to_unsigned(token, &meta->client_flags) ? NULL : BAD_LINE;
	case 'J':
		return text_to_unsigned(token, &meta->initial) ?
			       NULL :
			       "CLIENT_ERROR invalid numeric initial value";
	case 'M':
		meta->mode = token.bytes[0];
		return token.length == 1 ? NULL : "CLIENT_ERROR incorrect length for M token";
	case 'N':
		return text_to_signed(token, &meta->first_time) ? NULL : BAD_TOKEN;
	case 'R':
		return text_to_signed(token, &meta->recache_time) ? NULL : BAD_TOKEN;
	case 'T':
		return text_to_signed(token, &meta->time) ? NULL : BAD_TOKEN;
	default:
		return strchr("cfhklqstuvILOP", letter) ? NULL : "CLIENT_ERROR invalid flag";
	}
}

static size_t count_words(struct text text)
{
	size_t count = 0;

	while (text_next_word(&text).length)
		count++;
	return count;
}

const char *meta_read(const struct line *line, size_t words, const char *vague, struct meta *meta)
{
	const char *late = NULL;
	struct text left = line->text;

	if (line->words[1].length > KV_MAX_KEY)
		return BAD_LINE;
	if (count_words(left) > MOST_META_WORDS)
		return "CLIENT_ERROR options flags are too long";
	while (words--)
		text_next_word(&left);
	*meta = (struct meta){ .key = line->words[1], .flags = left, .amount = 1 };
	for (struct text flag; (flag = text_next_word(&left)).length;) {
		const uint8_t letter = (uint8_t)flag.bytes[0];
		const char *error =
			letter >= ARRAY_SIZE(meta->has) || meta->has[letter] ?
				"CLIENT_ERROR duplicate flag" :
				read_token(line, meta, (char)letter,
					   (struct text){ flag.bytes + 1, flag.length - 1 });

		if (error)
			return vague ? vague : error;
		meta->has[letter] = true;
		if (letter == 'O' && flag.length > LONGEST_OPAQUE)
			late = "CLIENT_ERROR opaque token too long";
	}
	return late;
}

/* A get that finds an item gives the key as it was stored. */
static void say_key(const struct line *line, const struct meta *meta, const struct outcome *outcome)
{
	char text[sodium_base64_ENCODED_LEN(KV_MAX_KEY, BASE64)];

	if (strchr(outcome->letters, 'k') ? outcome->item->marks & MARK_BINARY : meta->has['b']) {
		buffer_print(line->output, " k%s b",
			     sodium_bin2base64(text, sizeof(text), (const uint8_t *)meta->key.bytes,
					       meta->key.length, BASE64));
		return;
	}
	buffer_add(line->output, " k", 2);
	buffer_add(line->output, meta->key.bytes, meta->key.length);
}

static int64_t seconds_left(const struct kv_item *item)
{
	const uint64_t now = now_ms();

	return item->expires == KV_NEVER ? -1 :
					   (int64_t)howmany(MAX(item->expires, now) - now, 1000);
}

static void apply(const struct line *line, const struct meta *meta, struct outcome *outcome,
		  char letter)
{
	struct kv_item *item = outcome->item;

	switch (letter) {
	case 'c':
		return buffer_print(line->output, " c%" PRIu64, item->unique);
	case 'f':
		return buffer_print(line->output, " f%" PRIu32, item->flags);
	case 'h':
		return buffer_print(line->output, " h%d", outcome->was_used);
	case 'l':
		return buffer_print(line->output, " l0"); /* no time of use is kept */
	case 's':
		return buffer_print(line->output, " s%" PRIu32, item->length);
	case 't':
		return buffer_print(line->output, " t%" PRId64, seconds_left(item));
	case 'N':
		if (outcome->is_new)
			item->expires = line_expiry(line, meta->first_time);
		return;
	case 'R':
		outcome->is_due =
			item->expires != KV_NEVER && seconds_left(item) < meta->recache_time;
		return;
	default:
		item->expires = line_expiry(line, meta->time);
	}
}

void meta_say_flags(const struct line *line, const struct meta *meta, struct outcome *outcome)
{
	struct text left = meta->flags;

	for (struct text flag; (flag = text_next_word(&left)).length;) {
		if (flag.bytes[0] == 'k')
			say_key(line, meta, outcome);
		else if (flag.bytes[0] == 'O')
			buffer_print(line->output, " %.*s", (int)flag.length, flag.bytes);
		else if (strchr(outcome->letters, flag.bytes[0]))
			apply(line, meta, outcome, flag.bytes[0]);
	}
}
