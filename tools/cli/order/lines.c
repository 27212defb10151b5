#include "cli/order/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool keep(struct lines *lines, const char *bytes, size_t length)
{
	const size_t needed = lines->length + length;

	if (needed > LONGEST_LINE) {
		errno = EMSGSIZE;
		return false;
	}
	if (needed > lines->room) {
		const size_t room = MIN(2 * needed, LONGEST_LINE);
		char *grown = realloc(lines->begun, room);

		if (!grown)
			return false;
		lines->begun = grown;
		lines->room = room;
	}
	if (length)
		memcpy(lines->begun + lines->length, bytes, length);
	lines->length = needed;
	return true;
}

static bool finish(struct lines *lines, const char *rest, size_t length, FILE *out)
{
	const bool is_written =
		(!lines->length || fwrite(lines->begun, 1, lines->length, out) == lines->length) &&
		fwrite(rest, 1, length, out) == length;

	lines->length = 0;
	return is_written;
}

bool lines_add(struct lines *lines, const char *piece, size_t length, bool begins_line, FILE *out)
{
	const char *end = piece + length;

	if (!begins_line && !lines->length) {
		piece = memchr(piece, '\n', length);
		if (!piece++)
			return true;
	}

	const char *last = memrchr(piece, '\n', (size_t)(end - piece));

	if (last && !finish(lines, piece, (size_t)(last + 1 - piece), out))
		return false;
	piece = last ? last + 1 : piece;
	return keep(lines, piece, (size_t)(end - piece));
}

bool lines_end(struct lines *lines, FILE *out)
{
	return !lines->length || finish(lines, "\n", 1, out);
}

void lines_forget(struct lines *lines)
{
	free(lines->begun);
	*lines = (struct lines){ 0 };
}
