/* Sending one frame many times, from one core, through an interface of the thread's namespace. */
#ifndef SPINET_BENCH_PKTGEN_SENDER_H
#define SPINET_BENCH_PKTGEN_SENDER_H

#include "bench/bench.h"
#include "bench/xdp/udp_frame.h"

struct load {
	const char *interface;
	struct udp_path path;
	uint32_t size; /* of a frame, without its CRC */
	uint32_t packets;
	uint32_t pps;	 /* 0 for as many as can be */
	bool is_stamped; /* it must pass tc, which writes the first bytes of the payload */
};

struct offer {
	uint64_t packets; /* that the interface took */
	uint64_t elapsed_ns;
};

/* The payload is zeros, from its 17th byte on. Sending ends early once stop_sending_is_due(). */
struct sender {
	const char *name;
	int (*send)(const struct load *load, struct offer *offer);
};

extern const struct sender module_sender;
extern const struct sender socket_sender;

/* Whether the kernel has pktgen. It is loaded if it is a module. */
bool module_is_present(void);

#endif
