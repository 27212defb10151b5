/* Applications: they write commands and read events as loader/endpoint/ does, and check both. */
#ifndef SPINET_SIM_APPLICATION_H
#define SPINET_SIM_APPLICATION_H

#include <spinet/layout.h>

#include "sim/letter.h"

#define HEAP_SIZE (64ULL << 20)

/* It fills what the runtime must leave alone. A buffer has MARGIN of it on either side. */
#define CANARY 0xa5
#define MARGIN 32U

struct application {
	struct party *party;
	uint32_t heap;
	uint8_t *memory;
	struct queues *queues;
	uint64_t brk;
	uint32_t command_tail;
	uint32_t event_head;
	uint32_t handler_events; /* seen */
	uint32_t backlog;	 /* handler events that it pretends never to have read */
	uint32_t events_at_wake;
	bool is_alive;
	struct alarm_clock wakes;
	struct alarm_clock rings_again;
};

struct operation {
	uint32_t id;
	struct application *application;
	struct command command;
	struct letter *letter; /* a receive's is known once an event has named it */
	struct parcel *parcel; /* in its place, in a pipeline */
	bool is_sent;
	bool is_cancelled;
	bool has_ended;
	/* For a stream, in bytes. */
	uint64_t progress;
	uint64_t advanced;
	/* For a receive that unpacks. */
	uint32_t block;
	uint32_t stride;
	/* For a remote access. */
	const struct application *target;
	uint64_t bit; /* that it adds */
	bool is_severed;
	bool was_withdrawn;
};

void *memory_reserve(size_t size);
bool is_canary(const uint8_t *bytes, uint64_t length);

void applications_begin(void);
action application_start;
void application_kill(struct party *party);
void application_wake_soon(struct application *application);
void application_ring(struct application *application);
/* An address in its heap, with canaries before and after. */
uint64_t application_allocate(struct application *application, uint64_t size);
void application_command(struct application *application, const struct command *command);

/* After each step: checks every new event at once, however late the application would read it. */
void applications_watch(const struct node *node);
void applications_check_sends_ended(void);
void applications_cancel_receives(void);
void applications_check_ends(void);

struct operation *operation_make(struct application *application, uint16_t kind);
struct operation *operation_next(const struct operation *operation);
#define EACH_OPERATION(each)                                           \
	for (struct operation * (each) = operation_next(NULL); (each); \
	     (each) = operation_next(each))
action operation_cancel;

/* ---- send.c ---- */

/* Gives the letter to its sender's application, which is alive. */
void send_post(struct letter *letter);
/* Makes it the head of a broadcast to some other nodes, beforehand. */
void send_add_branches(struct letter *head);
void send_take_event(struct operation *operation, const struct event *event);
void send_advance(struct operation *operation);

/* ---- access.c ---- */

void accesses_begin(void);
void accesses_open_region(struct application *application);
void access_post(struct party *own, struct party *peer);
void accesses_sever(const struct party *one, const struct party *other);
void access_take_event(struct operation *operation, const struct event *event);
void accesses_check_ends(void);

/* ---- receive.c ---- */

/* Posts a receive for a letter, unless one that could take it is unfinished. */
action receive_provide;
void receive_provide_soon(struct letter *letter);
void receive_take_event(struct operation *operation, const struct event *event);
void receive_advance(struct operation *operation);
void receive_check_untouched(const struct operation *operation);

#endif
