/* What the two kinds of schedule share. */
#ifndef SPINET_SIM_ORDER_SCHEDULE_H
#define SPINET_SIM_ORDER_SCHEDULE_H

#include "sim/order/group.h"

#define LARGE_HISTORY (1U << 20)

/* A group with no process and no fault. */
void group_begin(uint64_t seed, uint32_t count, uint32_t resilience);

/* No packet passes between these ranks and the others. */
void group_cut(uint32_t ranks, uint64_t until);

uint32_t living_ranks(void);

/* Whether these are running in a view of just them, and have received all that they have sent. */
bool have_finished(uint32_t ranks);

/* Runs until they have, and says whether that was in time. */
bool run_until_finished(uint32_t ranks, uint64_t allowance);

void group_end(void);

/* sweep.c: the first seeds are sweeps. Returns false for the others. */
bool sweep_run(uint64_t seed);

/* chaos.c */
void chaos_run(uint64_t seed);

#endif
