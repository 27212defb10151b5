/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Between an engine and a heap's owner: ringing the doorbell, and hearing the alarm. */
#ifndef SPINET_BASE_BELL_H
#define SPINET_BASE_BELL_H

#include <stdint.h>

/*
 * Has the runtime read a heap's commands. `size` is what the node says. Returns 0 or -errno. XDP's
 * bell is a packet socket, and the socket engine's an eventfd.
 */
int bell_ring(int bell, uint32_t heap, uint32_t size);

/*
 * Its descriptor is readable once it has sounded. XDP's is a BPF ring buffer whose records say
 * nothing, and the socket engine's a datagram socket.
 */
struct alarm {
	uint64_t *consumed; /* NULL for a socket */
	const uint64_t *produced;
	int socket; /* the caller's */
};

/* Returns 0 or -errno. */
int alarm_map(int fd, struct alarm *alarm);
void alarm_unmap(struct alarm *alarm);
void alarm_silence(const struct alarm *alarm);

/*
 * Makes the socket engine's alarm, or returns -errno. Nothing that is done with the hearing end
 * reaches the sounding end, or makes alarm_sound() wait.
 */
int alarm_create(int *hearing, int *sounding);
void alarm_sound(int sounding);

#endif
