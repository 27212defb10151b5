/*
 * Section 3: a page for each header, and one for each of its topics that has calls, named after the
 * first. Every other call's name leads to its page.
 */
#include <fcntl.h>

#include "manual/header.h"
#include "manual/page.h"

#define COLUMNS 68 /* what `man` leaves of 80 */

struct source {
	const char *path;
	const char *const *all_paths;
	struct header header;
};

struct lines {
	const char *rest;
	char line[1024];
};

static bool next_line(struct lines *lines)
{
	const size_t length = strcspn(lines->rest, "\n");

	if (length >= sizeof(lines->line))
		errx(EXIT_FAILURE, "a declaration is too long: %.60s", lines->rest);
	*(char *)mempcpy(lines->line, lines->rest, length) = '\0';
	lines->rest += length + (lines->rest[length] != '\0');
	return length > 0;
}

/* "spinet/handler/float.h" has spinet_handler_float.h(3). */
static char *header_page_name(const char *path)
{
	char *name = text_of("%s", strcmp(path, "spinet/spinet.h") == 0 ? "libspinet" : path);

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '_';
	return name;
}

static char *topic_page_name(const struct topic *topic)
{
	return text_of("%.*s", (int)strcspn(topic->calls.text, "\n"), topic->calls.text);
}

static void put_header_link(FILE *page, const char *path)
{
	AUTO_FREE char *name = header_page_name(path);

	page_link(page, name, 3);
}

static void put_other_names(FILE *page, const char *name, const struct topic *topic)
{
	for (struct lines lines = { .rest = topic->calls.text }; next_line(&lines);) {
		if (strcmp(lines.line, name) == 0)
			continue;
		fputs(", ", page);
		page_text(page, "", lines.line);
		page_alias(lines.line, name, 3);
	}
}

/* Breaks it after commas. */
static void put_prototype(FILE *page, const char *prototype)
{
	int column = 0;

	for (const char *piece = prototype; *piece;) {
		const int length = (int)strcspn(piece, ",") + (strchr(piece, ',') != NULL);

		if (column && column + length > COLUMNS)
			column = fprintf(page, "\n       ") - 1;
		column += fprintf(page, "%.*s", length, piece);
		piece += length;
	}
	fputc('\n', page);
}

static bool is_for_handlers(const char *path)
{
	return starts_with(path, "spinet/handler");
}

static void put_synopsis(FILE *page, const char *path, const struct topic *topic)
{
	const bool is_part = strcmp(path, "spinet/handler/walk.h") != 0 && is_for_handlers(path);

	fprintf(page, "\n# SYNOPSIS\n\n```\n#include <%s>\n%s", is_part ? "spinet/handler.h" : path,
		topic->calls.size ? "\n" : "");
	for (struct lines lines = { .rest = topic->prototypes.text }; next_line(&lines);)
		put_prototype(page, lines.line);
	fputs("```\n\n", page);
	fputs(is_for_handlers(path) ?
		      "Compile with *spinet-build*(1).\n\n" :
		      "Compile and link with *pkg-config --cflags --libs spinet*.\n\n",
	      page);
}

static void write_topic_page(const struct source *source, const struct topic *topic)
{
	AUTO_FREE char *name = topic_page_name(topic);
	FILE *page = page_open(name, 3);

	page_text(page, "", name);
	put_other_names(page, name, topic);
	page_summary(page, topic->title);
	put_synopsis(page, source->path, topic);
	fprintf(page, "# DESCRIPTION\n\n%s# NOTES\n\n", topic->description.text);
	page_prose(page, 0, source->header.introduction);
	fputs("# SEE ALSO\n\n", page);
	put_header_link(page, source->path);
	fputs(is_for_handlers(source->path) ? ", *spinet\\_handler\\_types.h*(3)\n" :
					      ", *libspinet*(3)\n",
	      page);
	page_close(page);
}

/* On the header's page: the names of the calls, or all of a topic that has none. */
static void put_topic(FILE *page, const struct topic *topic)
{
	const char *separator = "";

	fprintf(page, "## %s\n\n", topic->title);
	if (!topic->calls.size)
		fputs(topic->description.text, page);
	for (struct lines lines = { .rest = topic->calls.text }; next_line(&lines);) {
		fputs(separator, page);
		page_link(page, lines.line, 3);
		separator = ", ";
	}
	fputs("\n\n", page);
}

static void put_included(FILE *page, const struct source *source)
{
	for (struct lines lines = { .rest = source->header.includes.text }; next_line(&lines);) {
		for (const char *const *path = source->all_paths; *path; path++) {
			if (strcmp(*path, lines.line) == 0) {
				fputs(", ", page);
				put_header_link(page, *path);
			}
		}
	}
}

/* The introduction's first clause, past a name and a colon. */
static char *summary_of(const char *name, const char *introduction)
{
	const char *start = introduction + (starts_with(introduction, name) ? strlen(name) + 2 : 0);
	size_t length = 0;

	while (start[length] && !(strchr(".:", start[length]) && strchr(" \n", start[length + 1])))
		length++;

	char *summary = text_of("%.*s", (int)length, start);

	for (char *newline = summary; (newline = strchr(newline, '\n'));)
		*newline = ' ';
	return summary;
}

static void write_header_page(const struct source *source)
{
	const struct header *header = &source->header;
	AUTO_FREE char *name = header_page_name(source->path);
	AUTO_FREE char *summary = summary_of(name, header->introduction);
	FILE *page = page_open(name, 3);

	page_text(page, "", name);
	put_other_names(page, name, &header->topics[0]);
	page_summary(page, summary);
	put_synopsis(page, source->path, &header->topics[0]);
	fputs("# DESCRIPTION\n\n", page);
	page_prose(page, 0, header->introduction);
	fputs(header->topics[0].description.text, page);
	for (size_t i = 1; i < header->topic_count; i++)
		put_topic(page, &header->topics[i]);
	fputs("# SEE ALSO\n\n*spinet*(1)", page);
	if (!is_for_handlers(source->path) && strcmp(name, "libspinet") != 0)
		fputs(", *libspinet*(3)", page);
	put_included(page, source);
	fputc('\n', page);
	page_close(page);
}

void write_header_pages(int include_folder, const char *const *headers)
{
	for (const char *const *path = headers; *path; path++) {
		AUTO_FCLOSE FILE *file =
			fdopen(openat(include_folder, *path, O_RDONLY | O_CLOEXEC), "r");
		struct source source = { .path = *path, .all_paths = headers };

		if (!file)
			errx(EXIT_FAILURE, "cannot read %s", *path);
		header_read(&source.header, file, *path);
		write_header_page(&source);
		for (size_t i = 1; i < source.header.topic_count; i++)
			if (source.header.topics[i].calls.size)
				write_topic_page(&source, &source.header.topics[i]);
		header_free(&source.header);
	}
}
