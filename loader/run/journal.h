/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the handlers did during a run. Each list keeps its first entries, and counts the rest. */
#ifndef SPINET_RUN_JOURNAL_H
#define SPINET_RUN_JOURNAL_H

#include <internal/json.h>

#include "run/node.h"

#define JOURNAL_ENTRIES 10000

/* A message that a handler sent. */
struct sent_message {
	uint32_t connection; /* the far end */
	uint32_t sequence;
	struct wire_envelope envelope;
	uint32_t data_length;
	uint8_t data[SPIN_MAX_OBJECT]; /* its first bytes */
};

struct journal {
	json_t *trace;
	json_t *violations;
	json_t *events;
	uint64_t records_read; /* of the node's trace, which has the violations too */
	uint64_t event_count;
	uint64_t sent_count;
	uint64_t out_of_order; /* segments that came after a later one */
	uint32_t furthest;
	uint32_t next_sequences[NODE_CONNECTIONS];
	struct sent_message sent[JOURNAL_ENTRIES];
};

struct journal *journal_create(void);
void journal_destroy(struct journal *journal);
DEFINE_CLEANUP(struct journal *, journal_destroy)

void journal_note_frame(struct journal *journal, const struct frame *frame);
void journal_note_event(struct journal *journal, const struct event *event);
void journal_read_trace(struct journal *journal, const struct node_state *state);

/* The lists, as members of a report. NULL if memory is short. */
json_t *journal_report(const struct journal *journal, const struct node_state *state);

#endif
