/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the parts of an array's client share. It is an application like any other, and reaches its
 * node by the public calls alone. Steps return 0, a failure, or AGAIN: the array was not as the
 * step expected, and raid_ready() will find out why.
 */
#ifndef SPINET_RAID_CLIENT_H
#define SPINET_RAID_CLIENT_H

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include <internal/clock.h>
#include <spinet/endpoint.h>
#include <spinet/raid.h>

#include "../../handlers/raid/layout.h"
#include "base/address.h"
#include "base/bits.h"
#include "base/error.h"

#define AGAIN	(-EAGAIN)
#define CHUNK	SPIN_RAID_CHUNK
#define WITNESS SPIN_RAID_WITNESS
#define HOLDERS SPIN_RAID_HOLDERS

#define ALL_MEMBERS   ((1U << SPIN_RAID_MEMBERS) - 1)
#define STRIP_CHUNKS  96U /* in the client's heap, shared among the members */
#define MOST_ROWS     16U /* stripes at a time: no two of them share a lane */
#define MOST_UNDERWAY 128U

static inline uint64_t open_gate(uint64_t epoch)
{
	return epoch << SPIN_RAID_EPOCH_SHIFT;
}

static inline uint64_t frozen_gate(uint64_t epoch)
{
	return open_gate(epoch) | SPIN_RAID_FROZEN;
}

static inline uint64_t gate_of(uint64_t word)
{
	return word & ~SPIN_RAID_INSIDE;
}

/* What the client keeps in its heap for each holder. */
struct mailbox {
	struct spin_raid_front front; /* as last read */
	uint64_t gate;		      /* the same, when only that is read */
	uint64_t probe;		      /* and when a wait is long */
	struct {
		struct spin_raid_request request;
		struct spin_raid_label label;
	} install;
};

struct contact {
	struct spin_raid_holder who;
	spinet_peer peer; /* 0 until it is connected */
	uint32_t silence; /* why it cannot be reached, for the rest of this call; or 0 */
	bool is_probed;
};

/* A get or a send that has not ended. */
struct errand {
	spinet_operation operation; /* 0 while it is free */
	uint32_t *outcome;	    /* gets its status, unless NULL */
	uint32_t holder;
	bool is_send;
	bool is_probe;
};

/* Something that another client holds, and since when. */
struct obstacle {
	uint64_t value;
	uint64_t since_ns;
};

struct spinet_raid {
	struct spinet_endpoint *endpoint;
	char name[SPINET_RAID_MAX_NAME + 1];
	char *witness; /* where a new one goes, or NULL */
	bool force;

	struct spin_raid_label label; /* the newest that is known */
	uint32_t reached;	      /* its holders that the last survey found */
	bool is_current;  /* they were all open at its epoch, and nothing has failed since */
	uint64_t doubted; /* an epoch that has a write which may never end */
	uint64_t serial;  /* for tags */

	/* A session. */
	struct spin_raid_label draft; /* what it will install */
	uint64_t ballot;	      /* its epoch, or the last one's */
	uint64_t highest_epoch;	      /* that any gate has shown */

	/* Trying again. */
	uint64_t progressed_ns;
	uint32_t takeovers; /* since then */
	struct obstacle frozen;
	struct obstacle busy;
	uint32_t mismatches[HOLDERS]; /* between a label and its checksum, as last read */

	/* The exchange at hand. */
	struct errand errands[MOST_UNDERWAY + HOLDERS];
	uint32_t underway;
	uint64_t sent_gate; /* that its sends are for */
	int result;
	uint32_t cause; /* of the last failure that no other client explains; an enum spinet_status
			 */
	bool is_broken; /* the node still has buffers that it should have given back */

	struct contact contacts[HOLDERS];
	struct mailbox *mailboxes;
	uint8_t *strips;
};

DEFINE_CLEANUP(struct spinet_raid *, spinet_raid_close)

static inline const struct spin_raid_head *head_of(const struct spinet_raid *raid, uint32_t holder)
{
	return &raid->mailboxes[holder].front.head;
}

/* holder.c */
int holder_parse_beside(const char *text, const struct spin_raid_holder *other,
			struct spin_raid_holder *member);
int holder_for_witness(const char *text, const struct spin_raid_holder *member,
		       struct spin_raid_holder *witness);
bool holder_is_at(const struct spin_raid_holder *one, const struct spin_raid_holder *other);
struct address_text holder_host(const struct spin_raid_holder *holder);
struct address_text holder_name(const struct spin_raid_holder *holder);
struct address_text holder_address(const struct spinet_raid *raid,
				   const struct spin_raid_holder *holder, bool is_witness);

/* exchange.c: errands are started one by one, and raid_finish() waits for them all. */
int raid_connect(struct spinet_raid *raid, uint32_t holders);
void raid_get(struct spinet_raid *raid, uint32_t holder, void *buffer, uint64_t length,
	      uint64_t offset, uint32_t *outcome);
void raid_send(struct spinet_raid *raid, uint32_t holder, const struct spin_raid_request *request,
	       uint64_t tag, const void *data, uint64_t length, uint32_t *outcome);
void raid_drain_to(struct spinet_raid *raid, uint32_t most);
int raid_finish(struct spinet_raid *raid);

/* survey.c */
uint32_t label_checksum(const struct spin_raid_label *label);
bool label_is_sound(const struct spin_raid_label *label);
uint32_t label_stripes(const struct spin_raid_label *label);
uint32_t label_holders(const struct spin_raid_label *label); /* present or not */
uint32_t label_voters(const struct spin_raid_label *label);
uint32_t label_valid(const struct spin_raid_label *label, uint32_t stripe); /* as positions */
int label_check_quorum(const struct spin_raid_label *label, uint32_t reached);
void raid_meet(struct spinet_raid *raid, uint32_t place, const struct spin_raid_holder *who);
bool raid_counts_on(const struct spinet_raid *raid, const struct spin_raid_label *own);
void raid_adopt(struct spinet_raid *raid, const struct spin_raid_label *label);
int raid_read_heads(struct spinet_raid *raid, uint32_t holders, uint32_t *answered);
int raid_survey(struct spinet_raid *raid);
int raid_check_quorum(const struct spinet_raid *raid);

/* session.c */
void raid_begin_call(struct spinet_raid *raid);
void raid_progress(struct spinet_raid *raid);
int raid_back_off(struct spinet_raid *raid);
bool raid_is_stuck_on(struct spinet_raid *raid, struct obstacle *obstacle, uint64_t value,
		      uint64_t patience_ns);
int raid_ready(struct spinet_raid *raid);
int raid_freeze(struct spinet_raid *raid, uint32_t holders);
int raid_lock(struct spinet_raid *raid);
int raid_unlock(struct spinet_raid *raid);

/* settle.c */
int raid_settle(struct spinet_raid *raid);

/* window.c: some stripes in the client's strips. Their first is row 0. */
struct extent {
	uint32_t from;
	uint32_t to;
};

#define WHOLE_CHUNK ((struct extent){ 0, CHUNK })

struct window {
	uint32_t first;
	uint32_t rows;
	struct extent wanted[SPIN_RAID_MEMBERS][MOST_ROWS]; /* by member */
};

uint32_t raid_rows(const struct spinet_raid *raid);
uint8_t *window_chunk(const struct spinet_raid *raid, const struct window *window, uint32_t stripe,
		      uint32_t position);
void window_want(const struct spinet_raid *raid, struct window *window, uint32_t stripe,
		 uint32_t positions, struct extent extent);
int window_fetch(struct spinet_raid *raid, const struct window *window);
void window_compute(const struct spinet_raid *raid, const struct window *window, uint32_t stripe,
		    uint32_t known, uint32_t position, struct extent extent, uint8_t *chunk);

/* sweep.c: has `step` do every stripe, some at a time, with the array locked. */
struct sweep {
	struct spinet_raid_sweep_options options;
	uint32_t next; /* the first stripe that is not done; `begin` may change it */
	/* Optional. Says whether there is anything to do. */
	bool (*begin)(struct spinet_raid *raid, struct sweep *sweep);
	int (*step)(struct spinet_raid *raid, struct sweep *sweep, struct window *window);
	/* Optional. The step's lock has held to its end. */
	void (*confirm)(struct sweep *sweep);
};

int raid_sweep(struct spinet_raid *raid, struct sweep *sweep);
void raid_store(struct spinet_raid *raid, const struct window *window, uint32_t stripe,
		uint32_t position);

/* open.c */
int raid_new(const char *name, const struct spinet_raid_options *options,
	     struct spinet_raid **raid);
int raid_find(struct spinet_raid *raid, const struct spinet_raid_options *options, bool tidies);

/* tenure.c. Its `holders` are by place, and need not be the label's. */
enum dismissal {
	DISMISS_ANY,
	DISMISS_UNUSED, /* only those that the array does not count on */
};

int raid_provide(const struct spinet_raid *raid, const struct spin_raid_holder *holders,
		 uint32_t places, uint32_t *provided);
int raid_enlist(struct spinet_raid *raid, uint32_t holders);
int raid_dismiss(struct spinet_raid *raid, const struct spin_raid_holder *holders, uint32_t places,
		 enum dismissal whom, uint32_t *left);
int raid_take_back(struct spinet_raid *raid, const struct spin_raid_holder *holders,
		   uint32_t provided, enum dismissal whom, int error);

/* status.c */
const char *raid_state_of(const struct spinet_raid *raid, uint32_t holder);

#endif
