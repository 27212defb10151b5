/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engines `native` and `generic`: what they keep, and what their files share. */
#ifndef SPINET_SERVICE_XDP_ENGINE_H
#define SPINET_SERVICE_XDP_ENGINE_H

#include "service/engine.h"
#include "service/hook.h"

#define XDP_MAPS 32

/* The programs that are attached to devices. */
enum xdp_entrance {
	ENTRANCE_ENTRY,
	ENTRANCE_BELL,
	ENTRANCE_BLANK,
	ENTRANCES,
};

/* The node's place on one interface's hook. */
struct seat {
	uint32_t ifindex;
	uint32_t stub;	  /* its id in libxdp's dispatcher, or 0 if the node is alone */
	struct hook hook; /* when the node was last seen there */
	char why_alone[200];
};

struct xdp_engine {
	struct named_map maps[XDP_MAPS];
	int entrances[ENTRANCES];
	int attachments[NODE_LINKS]; /* BPF links, or stubs' tables; to close is to detach */
	struct seat seats[NODE_LINKS];
	int doorbell; /* its network namespace */
	int doorbell_attachments[2];
	int states[NODE_SLOTS][STATE_SCOPES];
	uint32_t heap_ids[NODE_HEAPS];
	uint32_t address_refreshes;
};

/* xdp_engine.c */
int xdp_map(const struct service *service, const char *name);
uint32_t xdp_map_id(int map);
bool xdp_map_exists(uint32_t id);

/* xdp_attach.c. xdp_link() gives a BPF link, or -errno with no error text. */
int xdp_link(const struct service *service, enum xdp_entrance entrance, uint32_t ifindex,
	     bool generic);
int xdp_attach(struct service *service, uint32_t link, const struct link_facts *facts,
	       const char *name, json_t *notes);
int xdp_detach(struct service *service, uint32_t link);
bool xdp_follow_hook(struct service *service, uint32_t link, const struct link_facts *facts);
void xdp_describe_hook(const struct service *service, uint32_t link, json_t *report);
void xdp_follow_addresses(struct service *service);

/* xdp_refusal.c. `error` is what attaching `program` gave. */
bool xdp_is_absent(const struct link_facts *facts, int error);
json_t *xdp_explain_absence(int program, const struct link_facts *facts);
int xdp_refuse(int program, const struct link_facts *facts, bool generic, int error);

/* xdp_heap.c */
int xdp_add_heap(struct service *service, uint32_t heap, uint64_t size, struct heap_files *files);
void xdp_remove_heap(struct service *service, uint32_t heap);
void xdp_await_grace(struct service *service);
bool xdp_heap_lingers(struct service *service, uint32_t heap);

/* doorbell.c */
int doorbell_create(struct service *service);
void doorbell_destroy(struct service *service);
int doorbell_socket(const struct service *service);

#endif
