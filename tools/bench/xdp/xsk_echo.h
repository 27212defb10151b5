/* An echo in a process that busy-polls an AF_XDP socket. */
#ifndef SPINET_BENCH_XSK_ECHO_H
#define SPINET_BENCH_XSK_ECHO_H

#include <stdatomic.h>
#include <xdp/xsk.h>

#include "bench/xdp/programs.h"

struct xsk_echo {
	uint8_t *frames;
	struct xsk_umem *umem;
	struct xsk_socket *socket;
	struct xsk_ring_prod fill;
	struct xsk_ring_cons completion;
	struct xsk_ring_cons in;
	struct xsk_ring_prod out;
	bool drives_napi; /* its system calls poll the device, and softirq does not */
	atomic_bool stop;
};

/* On n1, for what `bare_divert` of that object gives it. Close it even if this fails. */
int xsk_echo_open(struct xsk_echo *echo, const struct lab *lab, const struct bpf_object *bare);
void xsk_echo_close(struct xsk_echo *echo);

/* The work of a task: answers until `stop`. */
int xsk_echo_serve(void *argument);

#endif
