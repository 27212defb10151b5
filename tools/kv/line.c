#include "kv/line.h"

#include <ctype.h>
#include <string.h>

#include "internal/cleanup.h"
#include "internal/clock.h"

#define LONGEST_NUMBER 255

struct text text_next_word(struct text *text)
{
	const char *end = text->bytes + text->length;
	const char *start = text->bytes;

	while (start < end && *start == ' ')
		start++;

	const char *space = memchr(start, ' ', (size_t)(end - start));
	const char *stop = space ? space : end;

	*text = (struct text){ stop, (size_t)(end - stop) };
	return (struct text){ start, (size_t)(stop - start) };
}

bool text_is(struct text text, const char *word)
{
	return text.length == strlen(word) && memcmp(text.bytes, word, text.length) == 0;
}

static bool ends_well(const char *string, const char *end)
{
	return !errno && end != string && (!*end || isspace((unsigned char)*end));
}

bool string_to_unsigned(const char *string, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(string, &end, 10);
	return ends_well(string, end) &&
	       (*number <= INT64_MAX || !memchr(string, '-', (size_t)(end - string)));
}

/* One that is too long becomes empty, which is no number. */
static void terminate(struct text text, char string[LONGEST_NUMBER + 1])
{
	*(char *)mempcpy(string, text.bytes, text.length <= LONGEST_NUMBER ? text.length : 0) =
		'\0';
}

bool text_to_unsigned(struct text text, uint64_t *number)
{
	char string[LONGEST_NUMBER + 1];

	terminate(text, string);
	return string_to_unsigned(string, number);
}

bool text_to_signed(struct text text, int32_t *number)
{
	char string[LONGEST_NUMBER + 1];
	char *end;

	terminate(text, string);
	errno = 0;
	*number = (int32_t)strtoll(string, &end, 10);
	return ends_well(string, end);
}

bool text_to_length(struct text text, size_t *length)
{
	int32_t number;

	if (!text_to_signed(text, &number) || number < 0 || number > INT32_MAX - 2)
		return false;
	*length = (size_t)number;
	return true;
}

void line_say(const struct line *line, const char *reply)
{
	if (line->is_quiet)
		return;
	buffer_add(line->output, reply, strlen(reply));
	buffer_add(line->output, "\r\n", 2);
}

uint64_t line_expiry(const struct line *line, int32_t time)
{
	return kv_expiry(&line->cache->table.control->settings, time, now_ms());
}
