/* Setting up stages, and what the function of tests/net/handlers/stretch.c makes of a message. */
#ifndef SPINET_TESTS_STAGES_H
#define SPINET_TESTS_STAGES_H

#include "support/app.h"

#define ACTIVE_OPTIONS(...) \
	(&(const struct spinet_active_options){ sizeof(struct spinet_active_options), __VA_ARGS__ })

/* spinet_directory_change() on a host, for JSON that has ' in place of ". */
int try_entries(uint32_t host, const char *node, const char *entries,
		const struct spinet_change_options *options, char **report);

/* Sets them on that host's own node. */
void set_entries(uint32_t host, const char *entries);

/* A function with one assignment. The teardown closes it. */
const struct spinet_function *function_with(const char *name, const char *assignment);

struct bytes {
	uint8_t *data; /* the teardown frees it */
	uint64_t length;
};

/* What send_tagged() sends. */
struct bytes pattern_bytes(uint64_t length, uint64_t tag);

/* Each byte `times` times, and then how many there were. */
struct bytes stretched(struct bytes input, uint32_t times);

/* Waits for the receive, which must have exactly these. */
struct spinet_event await_bytes(struct app *app, struct posted posted, struct bytes expected);

#endif
