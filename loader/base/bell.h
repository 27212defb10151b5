/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The two ways across the kernel boundary: ringing the doorbell, and hearing a heap's alarm. */
#ifndef SPINET_BASE_BELL_H
#define SPINET_BASE_BELL_H

#include <stdint.h>

/* Has the runtime read a heap's commands. `size` is what the node says. Returns 0 or -errno. */
int bell_ring(int bell, uint32_t heap, uint32_t size);

/* A BPF ring buffer whose records say nothing: it is readable once it has sounded. */
struct alarm {
	uint64_t *consumed;
	const uint64_t *produced;
};

/* Returns 0 or -errno. */
int alarm_map(int fd, struct alarm *alarm);
void alarm_unmap(struct alarm *alarm);

static inline void alarm_silence(const struct alarm *alarm)
{
	__atomic_store_n(alarm->consumed, __atomic_load_n(alarm->produced, __ATOMIC_ACQUIRE),
			 __ATOMIC_SEQ_CST);
}

#endif
