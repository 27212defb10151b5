/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a fabric's router and the programs on its host agree on. */
#ifndef SPINET_INTERNAL_ROUTER_H
#define SPINET_INTERNAL_ROUTER_H

#include <stdint.h>

/* A channel's cycles are UDP datagrams to this IPv4 group plus its number. */
#define CYCLE_GROUP	0xef4d0000U /* 239.77.0.0 */
#define CYCLE_PORT	7745
#define ROUTER_CHANNELS 64U

/* Begins such a datagram. */
struct cycle_header {
	uint64_t opening;  /* differs each time that a channel is opened */
	uint64_t cycle;	   /* since then */
	uint32_t sequence; /* counts the datagrams */
	uint32_t cycle_ns;
};

#ifndef __bpf__

#include <sys/socket.h>
#include <sys/un.h>

#include "internal/json.h"

/* Requests and answers are JSON objects. An answer that is a failure has "error" and "errno". */

/* It is abstract, so each network namespace has its own. Returns the address's length. */
socklen_t router_address(struct sockaddr_un *address);

/* Each gives -errno if it fails, with the reason in spinet_error(). -ENOENT: there is no router. */
int router_connect(void);
int router_answer(int router, json_t **answer, int flags);

/* Both take `request`. The second makes a connection for it alone. */
int router_ask_on(int router, json_t *request, json_t **answer);
int router_ask(json_t *request, json_t **answer);

/* Returns when it has ended. With no router, it succeeds. */
int router_stop(void);

#endif
#endif
