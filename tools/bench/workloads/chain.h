/* A message from n0 through a stage on each of the next hosts, and into memory on the last. */
#ifndef SPINET_BENCH_CHAIN_H
#define SPINET_BENCH_CHAIN_H

#include "bench/application.h"
#include "bench/contest.h"

#define CHAIN_STAGES 4
#define CHAIN_HOSTS  (CHAIN_STAGES + 1)

enum chain_series {
	CHAIN_LATENCY, /* microseconds until the last host has the result */
	CHAIN_RATE,    /* Gb/s of the message */
};

struct chain {
	uint64_t length;
	uint32_t warm_ups;
	uint32_t repeats;
	const uint8_t *expected;
	uint64_t expected_length;

	/* spinet's ends. The message is in the origin's buffer. */
	struct application *origin;
	spinet_peer first_stage;
	struct application *end;

	/* TCP's. */
	const uint8_t *message;
	uint8_t *result;
};

/* What the stage on this host adds to each 32-bit word. */
static inline uint32_t chain_operand(uint32_t host)
{
	return 0x01010101U * host;
}

/* Each takes a struct chain. A contender's method is how its last host waits: an enum waiting. */
contest_turn chain_spinet_turn;
contest_turn chain_tcp_turn;

#endif
