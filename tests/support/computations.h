/* The shipped ciphers, hashes and compressor, called across a lab and held against other libraries.
 */
#ifndef SPINET_TESTS_COMPUTATIONS_H
#define SPINET_TESTS_COMPUTATIONS_H

#include <spinet/active.h>

#include "support/app.h"
#include "support/command.h"

#define LONGEST_INPUT (2 * MIB)

/* An application on n0, connected to n1's node. */
struct client {
	struct app *app;
	spinet_peer peer;
	uint8_t *input; /* LONGEST_INPUT bytes */
	uint8_t *result;
	uint64_t result_length;
	uint64_t tag;
};

struct client client_open(const char *address);

/*
 * Passes the input's first bytes through a function, and gives the status. `assignments` may be
 * NULL. Of `how`, the sub-operation and the vectors count.
 */
uint32_t client_call_as(struct client *client, const char *function, const char *const *assignments,
			uint64_t length, struct spinet_active_options how);
uint32_t client_call(struct client *client, const char *function, const char *const *assignments,
		     uint64_t length);

/* The call succeeds, and its result is this. */
void assert_result(const struct client *client, uint32_t status, const void *expected,
		   uint64_t length);

/*
 * Each cipher and hash, with data and keys that the length seeds, gives what every library that has
 * it gives. A block cipher gets the whole blocks nearest to the length on either side.
 */
void assert_libraries_agree(struct client *client, uint64_t length);

/* Runs, repeats from near and far, and noise. */
void fill_compressible(uint8_t *bytes, uint64_t length, uint64_t seed);

/* The input's first bytes survive `compress` and `decompress`. Gives their compressed length. */
uint64_t assert_round_trip(struct client *client, uint64_t length);

#endif
