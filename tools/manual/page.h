/* Writing in scdoc(5)'s format. */
#ifndef SPINET_MANUAL_PAGE_H
#define SPINET_MANUAL_PAGE_H

#include "manual/manual.h"

/* Creates manSECTION/NAME.SECTION.scd, and begins its NAME. */
FILE *page_open(const char *name, int section);
void page_close(FILE *page);

/* Has `man NAME` show the page `target`. This file needs no scdoc. */
void page_alias(const char *name, const char *target, int section);

/* Ends the NAME line with a summary, whose first word loses its capital. */
void page_summary(FILE *page, const char *summary);

void page_indent(FILE *page, int depth);

/* Text within a line, in which no character has a meaning. `mark` is "*", "_" or "". */
void page_text(FILE *page, const char *mark, const char *text);

/* A line between ``` and ```. */
void page_literal(FILE *page, const char *line);

/* Paragraphs as in comments and --help: a list's items begin with "- ", and examples are indented.
 */
void page_prose(FILE *page, int depth, const char *text);

/* name(section), in bold. */
void page_link(FILE *page, const char *name, int section);

#endif
