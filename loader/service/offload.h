/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The engine `offload`: each interface's NIC runs flows' functions, and what it lets pass meets the
 * native runtime. The table of attachments is the truth, and the NICs' programs are made from it.
 */
#ifndef SPINET_SERVICE_OFFLOAD_H
#define SPINET_SERVICE_OFFLOAD_H

#include <internal/state.h>

#include "offload/program.h"
#include "service/engine.h"

#define OFFLOAD_ENGINE "offload"

struct rule;

/* Numbered from 1, with one to spare for a swap. */
#define OFFLOAD_RECORDS (OFFLOAD_FUNCTIONS + 2)

struct offloaded_function {
	int code; /* a file of its instructions; 0 while unused */
	int states[NODE_LINKS];
	uint32_t attachment;
	uint32_t state_size;
	struct spin_address from;
	uint16_t udp_port;
	uint16_t wide_counters;
	bool has_from;
};

struct offload_nic {
	uint32_t ifindex; /* 0 while unused */
	int counters;
	int link;
	uint32_t program_id;
	uint32_t functions; /* a bit for each that its program has */
	struct offload_hosts own;
	bool is_current;   /* those two are what the program was made from */
	char problem[256]; /* why it could not be made anew */
};

struct offload_engine {
	bool is_on;
	struct offload_nic nics[NODE_LINKS];
	struct offloaded_function functions[OFFLOAD_RECORDS];
};

/* offload_nic.c. Taking a NIC has two steps, so that an ordinary one is refused untouched. */
int offload_open_nic(struct service *service, uint32_t link, const struct link_facts *facts);
int offload_start_nic(struct service *service, uint32_t link);
void offload_close_nic(struct service *service, uint32_t link);

/* Gives every NIC a program with these functions. After a failure, call offload_follow(). */
int offload_install(struct service *service, uint32_t functions);

/* Adds "offload" to an interface's report. */
void offload_describe(const struct service *service, uint32_t link, json_t *report);

/* offload.c. A bit for each function that an attachment names. */
uint32_t offload_attached(const struct service *service);

/* Whether a request to attach is for the NICs; or an error, if it names an engine in vain. */
int offload_is_asked(const struct service *service, const json_t *request);

/*
 * Puts a function in the NICs in place of the attachment's own, and gives the number that the
 * attachment must then name. `code` is a file of its instructions.
 */
int offload_add(struct service *service, uint32_t attachment, const struct rule *rule,
		const struct spinet_function *function, int code);

/* After attachments or addresses have changed, and in a service that takes over. */
int offload_follow(struct service *service);

/* The sum of the NICs' copies of a function's state. */
int offload_visit_state(const struct service *service, uint32_t function, table_visitor *visit,
			void *context);

#endif
