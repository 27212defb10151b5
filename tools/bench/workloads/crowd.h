/* Open MPI as the peer of a collective, on more hosts than there are cores. */
#ifndef SPINET_BENCH_CROWD_H
#define SPINET_BENCH_CROWD_H

#include "bench/row.h"
#include "bench/tcp.h"

#define CROWD_PEER "openmpi"

/* Adds its first setting, or all. Each `turn` is a call of crowd_run(). */
void crowd_add(struct contest *contest, const struct tcp_labs *labs, contest_turn *turn, bool all);

int crowd_run(const struct bench *bench, struct contender *contender);

/* Gives the row its aim, and the contenders the roles that they have for messages of its kind. */
void crowd_judge(struct row *row, struct contest *contest, bool is_long);

#endif
