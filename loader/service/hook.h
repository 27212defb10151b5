/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An interface's XDP hook: who holds it, and a place in libxdp's dispatcher there. */
#ifndef SPINET_SERVICE_HOOK_H
#define SPINET_SERVICE_HOOK_H

#include <linux/bpf.h>
#include <xdp/prog_dispatcher.h>

#include "service/link.h"

enum hook_holder {
	HOOK_FREE,
	HOOK_PROGRAM,	 /* one that is attached alone */
	HOOK_DISPATCHER, /* libxdp's */
	HOOK_UNREADABLE, /* a dispatcher whose pins are out of sight, or are being replaced */
};

struct hook_program {
	char name[BPF_OBJ_NAME_LEN];
	uint32_t id;
	bool is_leftover; /* the stub of a node that has gone */
};

struct hook {
	enum hook_holder holder;
	uint32_t id; /* of the holder */
	bool generic;
	uint32_t count;
	struct hook_program programs[MAX_DISPATCHER_ACTIONS]; /* in the order that they run */
};

/* bpf/stub.bpf.c in the kernel. */
struct stub {
	int program;
	int way_in; /* its table: closing it makes the stub pass everything */
	uint32_t id;
};

void stub_close(struct stub *stub);
#define AUTO_STUB __attribute__((cleanup(stub_close)))

/* Where libxdp looks for a bpffs. */
const char *hook_bpffs(void);

/* Sets no error text. Without privilege, any holder is a HOOK_PROGRAM with no name. */
void hook_read(const struct link_facts *facts, struct hook *hook);
bool hook_has(const struct hook *hook, uint32_t id);

/* Fails with -EBUSY, naming what holds the hook and what to do, unless there is room for a stub. */
int hook_check(const struct link_facts *facts, const struct hook *hook);

/* Fails with the reason if no stub can join a dispatcher on this host. Attaches nothing. */
int stub_load(struct stub *stub);

/* Makes a dispatcher if the hook is free. Whatever ran there goes on running. */
int hook_join(const struct link_facts *facts, const struct stub *stub, bool generic);
int hook_leave(const struct link_facts *facts, uint32_t id);

/* Removes the stubs of nodes that have gone, and gives their number. */
int hook_sweep(const struct link_facts *facts);

/* For a dispatcher that was taken off its interface behind libxdp's back, and ran only one stub. */
void hook_unpin(uint32_t ifindex, const struct hook *hook);

#endif
