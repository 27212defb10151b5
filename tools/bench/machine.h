/* Clocks, cores and threads. */
#ifndef SPINET_BENCH_MACHINE_H
#define SPINET_BENCH_MACHINE_H

#include <pthread.h>
#include <stdint.h>
#include <time.h>

#include "internal/clock.h"

/* Where the parties of a contender run, which are numbered from 0. */
enum placement {
	ONE_CORE,  /* all on the last core that the process may use */
	TWO_CORES, /* on the last two, alternately */
	ANY_CORE,  /* wherever the scheduler likes */
	THREADED,  /* the same, with each host's NAPI in a thread, so that hosts can work at once */
};

/* XDP runs where its frame was sent, unless NAPI has threads. So only these differ for it. */
static const enum placement xdp_placements[] = { ONE_CORE, THREADED };

const char *machine_placement_text(enum placement placement);

/* Pins the calling thread as that party. The first call must come before any task. */
int machine_pin(enum placement placement, uint32_t party);

/* The core that machine_pin() gives a party of ONE_CORE or TWO_CORES, once it has been called. */
uint32_t machine_core(enum placement placement, uint32_t party);

static inline uint64_t machine_clock_ns(clockid_t clock)
{
	struct timespec now = {};

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

/* The time that all cores have worked since boot, interrupts included, in steps of 10 ms. */
int machine_busy_ns(uint64_t *busy_ns);

/* A party in a thread of its own. */
struct task {
	int (*work)(void *argument);
	void *argument;
	enum placement placement;
	uint32_t party;

	pthread_t thread;
	int result;
};

int task_start(struct task *task);

/* Returns what `work` did. */
int task_join(struct task *task);

/* Works on `own`, and meanwhile on `other`, unless that is NULL, as party 1 of TWO_CORES. */
int tasks_run_abreast(int (*work)(void *argument), void *own, void *other);

#endif
