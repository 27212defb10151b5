#include "manual/page.h"

#include <ctype.h>

static FILE *create(const char *name, int section, const char *suffix)
{
	AUTO_FREE char *path = text_of("man%d/%s.%d%s", section, name, section, suffix);
	FILE *file = fopen(path, "we");

	if (!file)
		err(EXIT_FAILURE, "cannot create %s", path);
	return file;
}

FILE *page_open(const char *name, int section)
{
	FILE *page = create(name, section, ".scd");

	fprintf(page, "%s(%d) \"spinet " SPINET_VERSION "\" \"spinet Manual\"\n\n# NAME\n\n", name,
		section);
	return page;
}

void page_close(FILE *page)
{
	if (ferror(page) || fclose(page) != 0)
		err(EXIT_FAILURE, "cannot write a page");
}

void page_alias(const char *name, const char *target, int section)
{
	FILE *file = create(name, section, "");

	fprintf(file, ".so man%d/%s.%d\n", section, target, section);
	page_close(file);
}

void page_summary(FILE *page, const char *summary)
{
	AUTO_FREE char *text = text_of("%s", summary);

	if (text[0] && !isupper((unsigned char)text[1]))
		text[0] = (char)tolower((unsigned char)text[0]);
	fputs(" - ", page);
	page_text(page, "", text);
	fputc('\n', page);
}

void page_indent(FILE *page, int depth)
{
	while (depth-- > 0)
		fputc('\t', page);
}

void page_text(FILE *page, const char *mark, const char *text)
{
	fputs(mark, page);
	for (const char *next = text; *next; next++) {
		if (strchr("\\*_+`", *next) || (next == text && strchr("#-;|[]", *next)))
			fputc('\\', page);
		fputc(*next, page);
	}
	fputs(mark, page);
}

void page_literal(FILE *page, const char *line)
{
	for (; *line; line++) {
		if (strchr("\\`", *line))
			fputc('\\', page);
		fputc(*line, page);
	}
	fputc('\n', page);
}

void page_link(FILE *page, const char *name, int section)
{
	page_text(page, "*", name);
	fprintf(page, "(%d)", section);
}

enum passage {
	NOTHING,
	PARAGRAPH,
	ITEM,
	EXAMPLE,
};

static enum passage passage_of(const char *line, enum passage before)
{
	if (!line[strspn(line, " \t")])
		return NOTHING;
	if (starts_with(line, "- ") || (before == ITEM && line[0] == ' '))
		return ITEM;
	return line[0] == '\t' || starts_with(line, "  ") ? EXAMPLE : PARAGRAPH;
}

static void put_fence(FILE *page, int depth)
{
	page_indent(page, depth);
	fputs("```\n", page);
}

static void change_passage(FILE *page, int depth, enum passage from, enum passage to)
{
	if (from == EXAMPLE)
		put_fence(page, depth);
	if (from != NOTHING)
		fputs(from == EXAMPLE ? "\n" : "\n\n", page);
	if (to == EXAMPLE)
		put_fence(page, depth);
}

/* A paragraph or an item becomes one line, as the start of a line means much to scdoc and roff. */
static void put_line(FILE *page, int depth, const char *line, enum passage passage, bool is_first)
{
	if (passage == EXAMPLE) {
		page_indent(page, depth);
		page_literal(page, line + (line[0] == '\t' ? 1 : 2));
		return;
	}
	if (starts_with(line, "- ")) {
		fputs(is_first ? "" : "\n", page);
		page_indent(page, depth);
		fputs("- ", page);
		line += 2;
	} else if (is_first) {
		page_indent(page, depth);
	} else {
		fputc(' ', page);
	}
	page_text(page, "", line + strspn(line, " "));
}

void page_prose(FILE *page, int depth, const char *text)
{
	AUTO_FREE char *lines = text_of("%s", text);
	enum passage current = NOTHING;

	for (char *rest = lines; rest;) {
		const char *line = strsep(&rest, "\n");
		const enum passage passage = passage_of(line, current);

		if (passage != current)
			change_passage(page, depth, current, passage);
		if (passage != NOTHING)
			put_line(page, depth, line, passage, passage != current);
		current = passage;
	}
	change_passage(page, depth, current, NOTHING);
}
