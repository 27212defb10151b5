/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A NIC has room for one program. It is the entry, a selector, and every offloaded function. */
#ifndef SPINET_OFFLOAD_PROGRAM_H
#define SPINET_OFFLOAD_PROGRAM_H

#include <internal/offload.h>
#include <spinet/handler/types.h>

#include "function/object.h"
#include "offload/code.h"

#define OFFLOAD_HOSTS 64

#define OFFLOAD_COUNTERS_SIZE (SPIN_NIC_COUNTERS * sizeof(uint64_t))

struct offload_flow {
	struct offload_code code;
	const struct spin_address *from; /* NULL for any; its port may be 0 for any */
	uint16_t port;
	int state; /* its map, if it has one */
};

/* The addresses of this host: a router's flow must not take datagrams that only pass through. */
struct offload_hosts {
	uint8_t hosts[OFFLOAD_HOSTS][16];
	size_t count;
};

struct offload_program {
	struct offload_flow flows[OFFLOAD_FUNCTIONS];
	size_t flow_count;
	const struct offload_hosts *own;
	int counters;

	/* The NIC. With 0, the same bytecode is loaded as any XDP program is. */
	uint32_t ifindex;

	/* After a refusal: where in flows[0] the verifier stopped, or SIZE_MAX. */
	size_t refused_at;
};

/* Gives the descriptor of a map with one value of zeros, or -errno with no error text. */
int offload_create_map(uint32_t ifindex, const char *name, uint32_t size);

/* Gives the program's descriptor. A refusal's text is the verifier's or the driver's last word. */
int offload_load(struct offload_program *program);

/*
 * Copies a routine, which the caller frees, and gives its place in .text. Its map, and any other
 * address that it loads, are marked as code.h says; calls of other routines stay unresolved.
 */
int offload_extract(const struct object *object, const char *name, struct offload_code *code,
		    size_t *first);

/* The symbol that an instruction of .text refers to, or NULL. */
const struct object_symbol *offload_referent(const struct object *object, size_t instruction);

#endif
