/* The frames that the delay line keeps until they are due. */
#ifndef SPINET_LAB_BACKLOG_H
#define SPINET_LAB_BACKLOG_H

#include <sys/queue.h>

#include "lab/bottleneck.h"
#include "lab/outlet.h"

#define NEVER UINT64_MAX

STAILQ_HEAD(kept_frames, kept_frame);

struct backlog {
	struct middle_state *state;
	struct lab_link link;
	uint32_t hosts;
	struct outlet outlet;
	uint64_t bytes;
	/* Each list is in the order of its frames' deadlines. */
	struct kept_frames held;
	struct kept_frames towards[MIDDLE_PORTS];
	struct bottleneck bottlenecks[MIDDLE_PORTS];
};

void backlog_init(struct backlog *backlog, struct middle_state *state, uint32_t hosts, int socket);
void backlog_add(struct backlog *backlog, const struct middle_record *record);

/* Sends some of what is due, and returns when it should be called again, or NEVER. */
uint64_t backlog_send(struct backlog *backlog, uint64_t time_ns);

#endif
