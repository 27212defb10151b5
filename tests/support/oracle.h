/* Open MPI's answers on datatypes, from tests/oracle. Every helper fails the running test. */
#ifndef SPINET_TESTS_ORACLE_H
#define SPINET_TESTS_ORACLE_H

#include <spinet/datatype.h>

#include "oracle/answer.h"

struct answer {
	struct answer_head head;
	char *text;
	uint32_t *places; /* in the buffer, of each byte of the message */
	uint8_t *packed;
	uint8_t *unpacked;
	struct spinet_datatype *type; /* spinet's, from the text */
};

typedef void answer_taker(const struct answer *answer, void *context);

/*
 * Calls `take` for up to `most` types of a kind: "small", "large", "applications" or "hard". Each
 * has been parsed, and has MPI's measures. $SPINET_TEST_SEED picks others. Returns their number.
 */
uint32_t oracle_ask(const char *kind, uint32_t most, answer_taker *take, void *context);

/* Fills a buffer of the answer's room as MPI's was before it packed. */
void oracle_fill_source(const struct answer *answer, uint8_t *buffer);

/* A buffer of gaps has got the first `length` bytes of the packed message, and nothing else. */
void assert_unpacked_as_mpi(const struct answer *answer, const uint8_t *buffer, uint64_t length);
void assert_packed_as_mpi(const struct answer *answer, const uint8_t *message);

#endif
