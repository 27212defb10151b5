/* Reading a node's library, and using its functions. */
#ifndef SPINET_TESTS_LIBRARY_H
#define SPINET_TESTS_LIBRARY_H

#include "support/app.h"
#include "support/report.h"

/* A member of a function's row, as text; NULL if there is no such row. */
const char *library_fact(uint32_t host, const char *function, const char *key);

#define assert_residence(host, function, expected) \
	assert_string_equal(library_fact(host, function, "state"), expected)

uint64_t resident_count(uint32_t host);

/* A message for which either end, or neither, names a function. Both ends see this status. */
struct posted pass_through(const struct couple *couple, uint64_t length, uint64_t tag,
			   const char *by_sender, const char *by_receiver, uint32_t status);

#endif
