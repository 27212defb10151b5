/* Putting one member's pieces of input together again, so that only whole lines are printed. */
#ifndef SPINET_CLI_ORDER_LINES_H
#define SPINET_CLI_ORDER_LINES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define LONGEST_LINE (256U << 20)

struct lines {
	char *begun; /* the line that has no end yet */
	size_t length;
	size_t room;
};

/* Each returns false, with the cause in errno. A line whose start was missed is left out. */
bool lines_add(struct lines *lines, const char *piece, size_t length, bool begins_line, FILE *out);
bool lines_end(struct lines *lines, FILE *out);

/* Drops the line that was begun. */
void lines_forget(struct lines *lines);

#endif
