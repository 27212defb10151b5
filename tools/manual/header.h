/*
 * Reading a public header, which is laid out as clang-format leaves it. Its first comment
 * introduces it, and a comment "---- Title ----" begins a topic. Any other comment describes the
 * declarations from there to the next blank line, or the member below it, or the line that it ends.
 */
#ifndef SPINET_MANUAL_HEADER_H
#define SPINET_MANUAL_HEADER_H

#include "manual/manual.h"

#define MOST_TOPICS 32

/* A text that grows. `text` is valid after fflush(file). */
struct buffer {
	FILE *file;
	char *text;
	size_t size;
};

struct topic {
	char *title;
	struct buffer calls;	   /* their names, each with a newline */
	struct buffer prototypes;  /* the same */
	struct buffer description; /* for scdoc */
};

struct header {
	char *introduction;
	struct buffer includes;		  /* "spinet/base.h", each with a newline */
	struct topic topics[MOST_TOPICS]; /* the first has what precedes any title */
	size_t topic_count;
};

/* A topic with the title "Internal" is left out. */
void header_read(struct header *header, FILE *file, const char *path);
void header_free(struct header *header);

#endif
