/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Monotonic time. */
#ifndef SPINET_INTERNAL_CLOCK_H
#define SPINET_INTERNAL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS      (1000 * MILLISECOND_NS)

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline uint64_t now_ms(void)
{
	return now_ns() / MILLISECOND_NS;
}

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS) };
}

/* A signal may cut it short. */
static inline void pause_ns(uint64_t ns)
{
	const struct timespec time = timespec_of(ns);

	nanosleep(&time, NULL);
}

#endif
