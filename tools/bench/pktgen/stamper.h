/* The programs of stamp.bpf.c, on an interface of the thread's namespace. */
#ifndef SPINET_BENCH_PKTGEN_STAMPER_H
#define SPINET_BENCH_PKTGEN_STAMPER_H

#include "bench/pktgen/stamp.h"
#include "bench/xdp/programs.h"
#include "bench/xdp/udp_frame.h"

struct stamper {
	const char *interface;
	int ifindex;
	struct bpf_object *object;
	volatile struct stamp *stamp;
	bool owns_qdisc;
	struct bpf_tc_opts filters[2]; /* for each direction; the priority is 0 until attached */
};

/* Other filters stay, and see all other packets. Call stamper_detach() even if this fails. */
int stamper_attach(struct stamper *stamper, const char *interface);
void stamper_detach(struct stamper *stamper);

/* Each starts afresh, on the packets of a path. */
void stamper_learn(struct stamper *stamper, const struct udp_path *path);
void stamper_count_answers(struct stamper *stamper, const struct udp_path *path);
void stamper_make_messages(struct stamper *stamper, const struct udp_path *path,
			   const struct wire_header *header, uint32_t frame_size);

/* Fills in the Ethernet addresses, if a packet has left since stamper_learn(). */
bool stamper_has_learnt(const struct stamper *stamper, struct udp_path *path);

/* Gives a peer that answers a second to answer so many packets, and then leaves packets alone. */
void stamper_rest(struct stamper *stamper, uint64_t packets);

#endif
