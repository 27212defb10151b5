/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the service keeps about the socket engine. Its descriptors are pinned. */
#ifndef SPINET_SERVICE_SOCKET_ENGINE_H
#define SPINET_SERVICE_SOCKET_ENGINE_H

#include <internal/state.h>

#include "service/engine.h"

struct socket_engine {
	int process; /* a pidfd */
	int calls;
	int datagrams;
	uint64_t last_call;
	/* The node's slots have these too, but the engine can write there. */
	struct function_traits traits[NODE_SLOTS];
};

/* For companion.c. The engine's own operations stop the process, and serve its functions. */
int socket_start_beside(struct service *service);
int socket_share_heap(struct service *service, uint32_t heap, uint64_t size, int memory);
int socket_serve_detours(struct service *service, const struct heap_files *files);

#endif
