/* A request to librarian.c, which is the whole payload. */
#ifndef SPINET_TESTS_LIBRARIAN_H
#define SPINET_TESTS_LIBRARIAN_H

#include <stdint.h>

#define SHELF	1 /* the region that it fetches from, */
#define DESK	2 /* and the one where it places the bytes */
#define LENDING 3 /* counts them */

struct loan {
	uint32_t source;
	uint32_t target;
	uint32_t at; /* in the work area */
	uint32_t length;
	uint32_t is_defaced; /* it places the bytes on the shelf, which it may only read */
};

#endif
