/* What a receive asks of clerk.c, as its argument. */
#ifndef SPINET_TESTS_HANDLERS_CLERK_H
#define SPINET_TESTS_HANDLERS_CLERK_H

#include <stdint.h>

struct clerk_request {
	int32_t verdict;
	uint32_t shift;	   /* bytes by which it moves what it deposits */
	uint32_t replies;  /* with the message's length */
	uint32_t forwards; /* to the sender */
};

#endif
