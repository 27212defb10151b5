/* What ceiling.c shares with loop.bpf.c. */
#ifndef SPINET_BENCH_LOOP_H
#define SPINET_BENCH_LOOP_H

#include <stdint.h>

/* A frame has a node's sizes: 106 bytes of headers, and then the segment. */
#define LOOP_HEADERS  106U
#define LOOP_SEGMENT  1408U
#define LOOP_SEGMENTS 24576U /* in each heap: over 32 MiB */

/* The process writes it only while no token goes round, and the sender the second cache line. */
struct loop {
	uint32_t segments;
	uint32_t size; /* of each */

	_Alignas(64) uint32_t sent;
	uint32_t returned;
	uint64_t ended_ns;
};

#endif
