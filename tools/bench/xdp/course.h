/*
 * What overhead.c shares with bare.bpf.c. A test run of the kernel repeats one frame through one
 * program. To time many flows, and programs side by side, that program changes the frame's ports
 * and calls the program of one lane for a stretch of packets, and then that of the next.
 */
#ifndef SPINET_BENCH_COURSE_H
#define SPINET_BENCH_COURSE_H

#include <stdint.h>

#define COURSE_LANES	 8U
#define COURSE_HEADERS	 16384U
#define COURSE_STRETCH	 4096U /* packets */
#define COURSE_STRETCHES (64 * COURSE_LANES)
#define COURSE_UDP_AT	 34U

struct lane {
	uint32_t steps;
	uint32_t train_shift; /* each header is used 2 to the power of this many times in a row */
	uint64_t headers[COURSE_HEADERS];
};

struct course {
	uint32_t steps;
	uint32_t missed;			 /* tail calls */
	uint64_t began_ns[2 * COURSE_STRETCHES]; /* the end of the last stretch takes one more */
	struct lane lanes[COURSE_LANES];
};

#endif
