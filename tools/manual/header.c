#include "manual/header.h"

#include <ctype.h>

#include "manual/page.h"

#define RULE "----"

struct reader {
	struct header *header;
	FILE *file;
	const char *path;
	char *line; /* with no newline */
	size_t room;
	char *comment;	/* waits for the end of what it describes */
	int depth;	/* of braces in a type */
	int term_depth; /* of the line of terms that is open, or -1 */
};

static void buffer_open(struct buffer *buffer)
{
	buffer->file = open_memstream(&buffer->text, &buffer->size);
	if (!buffer->file)
		err(EXIT_FAILURE, "cannot make a buffer");
}

static char *buffer_close(struct buffer *buffer)
{
	if (fclose(buffer->file) != 0)
		err(EXIT_FAILURE, "cannot fill a buffer");
	return buffer->text;
}

static void topic_free(struct topic *topic)
{
	free(topic->title);
	free(buffer_close(&topic->calls));
	free(buffer_close(&topic->prototypes));
	free(buffer_close(&topic->description));
}

static struct topic *current_topic(const struct reader *reader)
{
	return &reader->header->topics[reader->header->topic_count - 1];
}

static void end_topic(struct reader *reader)
{
	struct topic *topic = current_topic(reader);

	fflush(topic->calls.file);
	fflush(topic->prototypes.file);
	fflush(topic->description.file);
	if (strcmp(topic->title, "Internal") == 0) {
		topic_free(topic);
		reader->header->topic_count--;
	}
}

static void begin_topic(struct reader *reader, const char *title)
{
	if (reader->header->topic_count == MOST_TOPICS)
		errx(EXIT_FAILURE, "%s has over %d topics", reader->path, MOST_TOPICS);

	struct topic *topic = &reader->header->topics[reader->header->topic_count++];

	topic->title = text_of("%s", title);
	buffer_open(&topic->calls);
	buffer_open(&topic->prototypes);
	buffer_open(&topic->description);
}

static bool next_line(struct reader *reader)
{
	if (getline(&reader->line, &reader->room, reader->file) < 0)
		return false;
	reader->line[strcspn(reader->line, "\n")] = '\0';
	return true;
}

static void need_line(struct reader *reader)
{
	if (!next_line(reader))
		errx(EXIT_FAILURE, "%s ends within a comment or a declaration", reader->path);
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Leaves one space of each run of white space, and none at the ends. */
static char *squeeze(char *text)
{
	char *end = text;

	for (const char *next = text; *next; next++) {
		if (!isspace((unsigned char)*next))
			*end++ = *next;
		else if (end > text && end[-1] != ' ')
			*end++ = ' ';
	}
	end[end > text && end[-1] == ' ' ? -1 : 0] = '\0';
	return text;
}

/* From its opening, within the current line, to its end. */
static char *read_comment(struct reader *reader, char *opening)
{
	struct buffer text;

	buffer_open(&text);
	for (char *rest = opening + 2;; rest = reader->line + strspn(reader->line, " \t")) {
		char *end = strstr(rest, "*/");

		if (end)
			*end = '\0';
		rest += *rest == '*';
		rest += *rest == ' ';
		if (*rest || ftell(text.file) > 0)
			fprintf(text.file, "%s\n", rest);
		if (end)
			return buffer_close(&text);
		need_line(reader);
	}
}

/* Ends the terms that are open, with `comment` under them. */
static void describe(struct reader *reader, const char *comment)
{
	FILE *page = current_topic(reader)->description.file;

	if (reader->term_depth >= 0)
		fputs(comment ? "\n" : "\n\n", page);
	if (comment)
		page_prose(page, reader->term_depth + 1, comment);
	reader->term_depth = -1;
}

static void end_entry(struct reader *reader)
{
	AUTO_FREE char *comment = take_pointer(&reader->comment);

	describe(reader, comment);
}

static void put_term(struct reader *reader, const char *term, const char *suffix)
{
	FILE *page = current_topic(reader)->description.file;
	const int depth = reader->depth > 0;

	if (reader->term_depth >= 0)
		fputs("++\n", page);
	else
		page_indent(page, depth);
	page_text(page, "*", term);
	fputs(suffix, page);
	reader->term_depth = depth;
}

/* "---- Title. Text ----", and more text below. */
static void take_title(struct reader *reader, char *comment)
{
	char *title = comment + strlen(RULE " ");
	char *rule = strstr(title, " " RULE);
	char *text;

	if (!rule)
		errx(EXIT_FAILURE, "%s: a title lacks its second rule: %s", reader->path, comment);
	memmove(rule, rule + strlen(" " RULE), strlen(rule + strlen(" " RULE)) + 1);
	text = title + strcspn(title, ".:\n");

	AUTO_FREE char *whole = text_of("%s", *text == ':' ? title : text + 1);

	*text = '\0';
	end_topic(reader);
	begin_topic(reader, squeeze(title));
	page_prose(current_topic(reader)->description.file, 0, whole);
}

static void take_comment(struct reader *reader, char *opening)
{
	AUTO_FREE char *comment = read_comment(reader, opening);

	end_entry(reader);
	if (starts_with(comment, "SPDX-") || starts_with(comment, "NOLINT") ||
	    starts_with(comment, "clang-format"))
		return;
	if (!reader->header->introduction)
		reader->header->introduction = take_pointer(&comment);
	else if (starts_with(comment, RULE " "))
		take_title(reader, comment);
	else
		reader->comment = take_pointer(&comment);
}

/* The line, and those that it goes on in. A comment at its end is cut off, and is given too. */
static char *read_declaration(struct reader *reader, char **comment)
{
	struct buffer text;
	int open = 0;

	buffer_open(&text);
	for (;; need_line(reader)) {
		char *opening = strstr(reader->line, "/*");
		const bool is_continued = ends_with(reader->line, "\\");

		if (opening)
			*opening = '\0';
		if (is_continued)
			reader->line[strlen(reader->line) - 1] = '\0';
		fprintf(text.file, "%s ", reader->line);
		for (const char *next = reader->line; *next; next++)
			open += (*next == '(') - (*next == ')');
		if (opening) {
			free(*comment);
			*comment = read_comment(reader, opening);
		}
		if (!is_continued && open == 0)
			return squeeze(buffer_close(&text));
	}
}

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* The name ends at `end`. */
static void put_call(struct reader *reader, const char *prototype, const char *end,
		     const char *suffix)
{
	const struct topic *topic = current_topic(reader);
	const char *start = end;

	while (start > prototype && is_name_character(start[-1]))
		start--;

	AUTO_FREE char *name = text_of("%.*s", (int)(end - start), start);

	fprintf(topic->calls.file, "%s\n", name);
	fprintf(topic->prototypes.file, "%s%s\n", prototype, suffix);
	put_term(reader, name, *end == '(' ? "()" : "");
}

/* Only a constant shows its value. */
static void take_macro(struct reader *reader, char *code)
{
	char *name = code + strlen("#define ");
	char *end = name + strcspn(name, " (");

	if (*end == '(') {
		end[strcspn(end, ")") + 1] = '\0';
		put_call(reader, code, end, "");
	} else if (starts_with(end, " const ") || starts_with(end, " SPIN_DEFINE_")) {
		*end = '\0';
		put_call(reader, code, end, "");
	} else if (*end && !starts_with(end, " static inline")) {
		put_term(reader, code, "");
	}
}

static void take_function(struct reader *reader, char *code)
{
	const char *inlined = strstr(code, "_INLINE ");
	const char *prototype = inlined ? inlined + strlen("_INLINE ") : code;
	const bool has_body = !ends_with(code, ";");

	put_call(reader, prototype, strchr(prototype, '('), has_body ? ";" : "");
	while (has_body && strcmp(reader->line, "}") != 0)
		need_line(reader);
}

static void take_type_line(struct reader *reader, char *code)
{
	const int change = ends_with(code, "{") - starts_with(code, "}");

	if (reader->depth + change == 0 && change < 0) {
		end_entry(reader);
	} else if (reader->depth == 0 && change > 0) {
		code[strlen(code) - 1] = '\0';
		put_term(reader, squeeze(code), "");
		end_entry(reader);
	} else {
		put_term(reader, code, "");
		if (reader->depth > 0 && reader->comment)
			end_entry(reader);
	}
	reader->depth += change;
}

static void take_declaration(struct reader *reader)
{
	AUTO_FREE char *remark = NULL;
	AUTO_FREE char *code = read_declaration(reader, &remark);

	/* A remark is about this line alone; a comment above is about those that follow too. */
	if (remark && reader->term_depth >= 0)
		end_entry(reader);
	if (remark && reader->comment) {
		AUTO_FREE char *above = take_pointer(&reader->comment);

		page_prose(current_topic(reader)->description.file, reader->depth > 0, above);
	}
	if (starts_with(code, "#define "))
		take_macro(reader, code);
	else if (reader->depth == 0 && strchr(code, '(') && !strchr(code, '=') &&
		 !starts_with(code, "typedef "))
		take_function(reader, code);
	else
		take_type_line(reader, code);
	if (remark)
		describe(reader, remark);
}

static void take_directive(struct reader *reader)
{
	if (starts_with(reader->line, "#include <spinet/")) {
		const char *name = reader->line + strlen("#include <");

		fprintf(reader->header->includes.file, "%.*s\n", (int)strcspn(name, ">"), name);
	} else if (strcmp(reader->line, "#ifdef __cplusplus") == 0) {
		while (!starts_with(reader->line, "#endif") && !starts_with(reader->line, "#else"))
			need_line(reader);
	}
}

void header_read(struct header *header, FILE *file, const char *path)
{
	struct reader reader = { .header = header, .file = file, .path = path, .term_depth = -1 };

	*header = (struct header){};
	buffer_open(&header->includes);
	begin_topic(&reader, "");
	while (next_line(&reader)) {
		char *start = reader.line + strspn(reader.line, " \t");

		if (!*start)
			end_entry(&reader);
		else if (starts_with(start, "/*"))
			take_comment(&reader, start);
		else if (*start == '#' && !starts_with(start, "#define "))
			take_directive(&reader);
		else
			take_declaration(&reader);
	}
	end_entry(&reader);
	end_topic(&reader);
	fflush(header->includes.file);
	free(reader.line);
	if (!header->introduction)
		errx(EXIT_FAILURE, "%s begins with no comment", path);
}

void header_free(struct header *header)
{
	free(header->introduction);
	free(buffer_close(&header->includes));
	for (size_t i = 0; i < header->topic_count; i++)
		topic_free(&header->topics[i]);
}
