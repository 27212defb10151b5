/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One message's way from a file through the function: the part of the two applications. */
#ifndef SPINET_RUN_PASSAGE_H
#define SPINET_RUN_PASSAGE_H

#include <spinet/run.h>

#include "run/journal.h"
#include "socket/guard.h"

struct passage {
	/* The caller sets these. */
	const struct spinet_run_options *options;
	struct run_node *node;
	struct journal *journal;
	const struct guard *guard;
	int input;
	int output;
	uint64_t length;
	const struct function_traits *traits;

	struct send_command send;
	struct receive_command receive;
	uint64_t output_size;
	uint64_t read;
	uint64_t written;
	uint32_t events_read[ENDPOINT_ELSEWHERE];

	/* How it went. An event that has not come has kind 0. */
	struct event delivered;
	struct event received;
	uint64_t dropped;
	bool is_retired;	  /* the message has given its descriptor back */
	struct guard_fault fault; /* the first */
};

/* Refuses sizes that cannot work, before anything is built. */
int passage_check(const struct passage *passage);

/* Returns 0 once the message, and all that its handlers sent, has ended, however it ended. */
int passage_run(struct passage *passage);

/* report.c. `place` is that of the fault, or empty. NULL if memory is short. */
json_t *passage_report(const struct passage *passage, const struct spinet_function *function,
		       const struct process_function *loaded, const char *place);

#endif
