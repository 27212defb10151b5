/* The peer of `bench raid`: RAID-5's write, by servers that TCP joins. */
#ifndef SPINET_BENCH_RAID_TCP_H
#define SPINET_BENCH_RAID_TCP_H

#include "bench/contest.h"

/* The client is n0, and the members are the hosts after it. */
#define RAID_MEMBERS 3U
#define RAID_COLUMNS (RAID_MEMBERS - 1)
#define RAID_BYTES   (8 * MIB)

struct raid_tcp;

/* Starts the servers, in the contender's lab and placement. Returns NULL if it fails. */
struct raid_tcp *raid_tcp_start(const struct contender *contender);

int raid_tcp_write(struct raid_tcp *array, uint64_t offset, const uint8_t *bytes, uint64_t length);

/* Ends the servers, and frees all. Unless `expected` is NULL, checks every byte and its parity. */
int raid_tcp_stop(struct raid_tcp *array, const uint8_t *expected);

#endif
