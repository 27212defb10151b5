/* An ordered broadcast, spinet's or a peer's, as the `order` benchmark uses it. */
#ifndef SPINET_BENCH_ORDER_H
#define SPINET_BENCH_ORDER_H

#include "bench/contest.h"

#define ORDER_MOST_HOSTS 8
#define ORDER_LENGTH	 64

enum order_series {
	SERIES_LATENCY,
	SERIES_RATE,
	SERIES_CPU,
};

/* One member's place in a group. Its thread hands each message that comes to seat_take(). */
struct seat;

int seat_take(struct seat *seat, const void *data, size_t length);

struct order_system {
	/* In the host's network. Returns the member, or NULL. */
	void *(*join)(struct seat *seat, uint32_t hosts);
	/* Returns once all have joined. */
	int (*await_group)(void *member, uint32_t hosts);
	/* Returns 1, or 0 if it must be tried again later. */
	int (*send)(void *member, const void *data, size_t length);
	/* Takes all that has come, and waits so long for the first. */
	int (*receive)(void *member, int timeout_ms);
	void (*leave)(void *member);
};

/* Adds a sample of the rate and of the CPU time, and many of the latency. */
int order_take_turn(const struct bench *bench, struct contender *contender,
		    const struct order_system *system, uint32_t hosts);

#endif
