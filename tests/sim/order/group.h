/* An ordered group on a virtual clock: real handlers and members, on a transport that is played. */
#ifndef SPINET_SIM_ORDER_GROUP_H
#define SPINET_SIM_ORDER_GROUP_H

#include <internal/cleanup.h>

#include "order/member.h"
#include "sim/agenda.h"

#define SILENCE	       (500 * MS)
#define MOST_PROCESSES 64

/* One life of a member. */
struct process {
	uint32_t number;
	uint32_t rank;
	bool is_alive;
	bool is_due; /* a call of its application's is on the agenda */
	uint64_t paused_until;
	uint64_t reads_from; /* until then its application reads nothing */
	uint32_t to_send;
	uint32_t sent;
	uint32_t sequenced; /* of its messages, that some member has received */
	uint32_t received_own;
	uint64_t next_position; /* NEVER until it has received something */
	uint64_t origin;	/* of the group that it received that from */
	uint8_t *heap;
	struct member member;
};

struct group {
	struct member_settings settings;
	struct process processes[MOST_PROCESSES];
	uint32_t process_count;
	struct process *at_rank[ORDER_MEMBERS]; /* the latest, alive or not */
	uint64_t cut_until[ORDER_MEMBERS][ORDER_MEMBERS];

	uint32_t segment;
	uint64_t delay;
	uint64_t pace; /* the longest that an application waits between sends */
	uint32_t longest_message;

	/* Odds, until `calm_at`. */
	uint32_t long_delay;
	uint32_t stall;
	uint32_t broken_connection;
	uint64_t calm_at;

	/* A step is a send, or a call that a handler makes. */
	uint64_t steps;
	uint64_t fatal_step;
	action *at_fatal_step;
};

extern struct group group;

#define strikes(fault) (now < group.calm_at && one_in(group.fault))

/* ---- transport.c: messages come once, headers in order, and the rest in any order. ---- */

bool transport_send(void *process, uint32_t rank, uint64_t tag, const void *bytes, uint32_t length,
		    uint32_t parcel);
void transport_send_note(struct process *process, uint32_t rank, uint64_t tag);
void transport_reset(void);

/* ---- handlers.c ---- */

struct arrival {
	struct process *process;
	struct spin_header header;
	uint64_t state;
};

int run_header_handler(struct arrival *arrival);
void run_payload_handler(struct arrival *arrival, const uint8_t *segment, uint64_t offset,
			 uint32_t length);
void run_completion_handler(struct arrival *arrival, uint32_t status);

/* ---- process.c ---- */

void take_step(void);
struct process *process_start(uint32_t rank, uint32_t messages, bool from_now);
void process_kill(struct process *process);
bool process_is_awake(const struct process *process);
void process_wake(struct process *process);
void processes_release(void);

/* ---- ledger.c: the one sequence that all must receive ---- */

void ledger_begin(void);

/* Returns its length. */
uint32_t ledger_write_message(const struct process *process, uint8_t *bytes);
void ledger_check(struct process *process, const struct spinet_ordered_event *event);
uint64_t ledger_end(void);

#endif
