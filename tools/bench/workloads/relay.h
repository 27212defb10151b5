/* A broadcast over TCP: each host has a thread that passes bytes on as they come. */
#ifndef SPINET_BENCH_RELAY_H
#define SPINET_BENCH_RELAY_H

#include "bench/contest.h"

#define RELAY_RECEIVERS 8
#define RELAY_HOSTS	(RELAY_RECEIVERS + 1) /* n0 is the origin */

struct relay_job {
	uint64_t length;
	uint32_t warm_ups;
	uint32_t repeats;
	uint8_t *buffers[RELAY_HOSTS]; /* the message, then zeros for each receiver */
};

/*
 * The tree of handlers/broadcast.c for hosts 0 to hosts - 1: parents[N] sends to N. A parent serves
 * its highest child first.
 */
void relay_plan_tree(uint32_t hosts, uint64_t length, uint32_t *parents);

/* Adds to series 0 the microseconds until the last host had each message. */
int relay_take_turn(struct contender *contender, const struct relay_job *job);

#endif
