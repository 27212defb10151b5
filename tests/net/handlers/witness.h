/* What witness.c writes for each message, in a region of the receiver's. */
#ifndef SPINET_TESTS_HANDLERS_WITNESS_H
#define SPINET_TESTS_HANDLERS_WITNESS_H

#include <stdint.h>

#define WITNESS_REGION 0
#define WITNESS_UNIT   1024
#define WITNESS_UNITS  256

/* A message's tag, modulo this, is the number of its record. Tags rise on a connection. */
#define WITNESS_RECORDS 256

struct witness_record {
	uint64_t fails_at; /* the test's: if not 0, the payload handler fails at this offset */
	uint64_t version;  /* of the function that saw its header */
	uint64_t headers;
	uint64_t completions;
	uint64_t units[WITNESS_UNITS]; /* how often a payload handler has had each */
};

#endif
