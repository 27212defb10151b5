/*
 * The ledger. A letter is what the simulator knows of one message on one connection: what is meant
 * to happen to it, and what handlers and applications have seen.
 */
#ifndef SPINET_SIM_LETTER_H
#define SPINET_SIM_LETTER_H

#include "sim/world.h"

#define LONGEST_LETTER (3U << 20)
#define TAG_CLASSES    3

/* The bits of a tag that a receive for a whole class ignores. They number the first such letter. */
#define TAG_NUMBER 0xffffULL

/* A set of enum spinet_status. */
#define EXCUSE(status) (1U << (status))

enum origin {
	FROM_APPLICATION,
	FROM_HANDLER, /* spin_send(): nothing waits for it */
	FROM_FORWARD, /* by a handler or the directory: its parent waits for it */
	FROM_BRANCH,  /* below the head of a broadcast, which is its parent here */
};

/* How one of the ways that a letter can end has come about. */
struct ending {
	bool has_come;
	uint8_t status;
};

struct letter {
	uint32_t number;
	enum origin origin;
	struct party *from; /* NULL for a branch until it arrives */
	struct party *to;
	struct letter *parent;
	struct letter *root;	      /* of the letters that wait for one another */
	struct letter *next_relative; /* from the root on */
	struct letter *twin;	      /* the next with the same tag */
	uint32_t depth;
	uint64_t tag;
	uint32_t length;
	const uint8_t *bytes;
	const uint8_t *output; /* what the payload handler makes of them */
	const uint8_t *data;
	uint32_t data_length;
	uint32_t connection; /* an application's handle */
	uint32_t host;	     /* its bit in what a broadcast missed */
	bool is_broadcast;

	/* The causes that it has been given to fail. */
	uint32_t excuses;
	bool is_doomed; /* a handler has failed it */
	bool is_cancelled;
	bool is_severed;
	bool is_orphaned;  /* its sender's application has died */
	bool is_void;	   /* the handler that sent it was in violation, so it must never arrive */
	bool is_forgotten; /* its receiver has restarted */
	bool may_lack_event;

	/* At its receiver. */
	bool is_relayed;
	bool is_opened;
	bool is_greeted; /* by its receive's header handler */
	bool is_active;	 /* its payload and completion handlers are to run */
	bool wants_receive;
	bool is_consumed;
	bool has_forwards;
	bool has_transfers;
	struct function_traits traits;
	uint32_t function;
	uint32_t running; /* handlers, now */
	uint32_t segment_size;
	uint32_t handled; /* bytes */
	uint64_t seen[LONGEST_LETTER / WIRE_MIN_SEGMENT / 64 + 1];
	uint32_t hole_offset; /* of the segment that was dropped */
	uint32_t hole_length;
	uint32_t events_due;
	struct operation *receive; /* that may take it */

	struct ending completion;
	struct ending received;
	struct ending delivered;
};

void letters_begin(void);
bool letters_are_scarce(void);
struct letter *letter_make(enum origin origin, struct party *from, struct party *to,
			   uint32_t length);
/* One that the parent waits for, with its bytes and, if `is_twin`, its tag. */
struct letter *letter_derive(struct letter *parent, enum origin origin, struct party *to,
			     bool is_twin);
/* A branch that has not arrived yet is found with a `from` of NULL. */
struct letter *letter_find(uint64_t tag, const struct party *from, const struct party *to);
/* What forwards an empty message does not say so until it has completed. */
bool letter_may_have_length(const struct letter *letter, uint64_t length);
struct letter *letter_next(const struct letter *letter);
#define EACH_LETTER(letter) \
	for (struct letter * (letter) = letter_next(NULL); (letter); (letter) = letter_next(letter))

void letters_sever(const struct party *one, const struct party *other);
void letters_bereave(const struct party *party);
void letters_forget(const struct node *node);

void letter_check_delivery(struct letter *letter, const struct event *event);
void letters_check_ends(void);

/* ---- transfer.c: puts and gets ---- */

void transfers_begin(void);
void transfers_open_regions(struct application *application);
/* Plans one between a handler's endpoint and a peer, or returns false. */
bool transfer_plan(struct party *own, struct party *peer, bool puts, struct spin_transfer *plan);
void transfers_sever(const struct party *one, const struct party *other);
void transfers_watch(const struct node *node);
void transfers_check_ends(void);

#endif
