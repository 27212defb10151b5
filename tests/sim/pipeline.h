/* Schedules of another kind: every "b" is a stage of one pipeline, and parcels go through it. */
#ifndef SPINET_SIM_PIPELINE_H
#define SPINET_SIM_PIPELINE_H

#include "sim/application.h"

#define MOST_PARCELS 32
#define MOST_PLACES  (MOST_NODES + 1)

/* Place 0 is the sending end, and place N the stage on the Nth node of the pipeline. */
struct place {
	struct party *party;
	bool has_function; /* else it only passes the bytes on */
	struct function_traits traits;
};

struct pipeline {
	uint32_t place_count;
	struct place places[MOST_PLACES];
	uint16_t action;    /* of the last stage; the others forward */
	struct party *sink; /* unless it replies */
	bool is_disturbed;  /* a connection, an application or a node has gone */
};

/* What the function of one place has made of a parcel. */
struct passage {
	const uint8_t *output;
	uint64_t seen;
	uint64_t made;
	uint32_t appetite; /* an emitter emits nothing (0), all that it may (1), or any amount */
	bool is_opened;
	bool has_succeeded;
};

struct parcel {
	uint32_t number;
	struct party *from;
	struct party *to;
	const uint8_t *bytes;
	uint64_t length;
	uint32_t first_place;
	uint32_t doomed_at; /* the place whose function has failed it, or MOST_PLACES */
	struct passage passages[MOST_PLACES];
	struct operation *send;
	struct ending received;
};

/* The bytes that reach a place, or with `place_count` the end. */
struct supply {
	const uint8_t *bytes;
	uint64_t length; /* so far */
	bool is_whole;
};

extern struct pipeline pipeline;

/* stage.c */
void pipeline_draw(void);
void pipeline_boot(struct node *node);
action pipeline_change; /* of a node's directory, which takes a while */

/* parcel.c */
void parcels_begin(void);
struct parcel *parcel_tagged(uint64_t tag);
struct supply parcel_supply(const struct parcel *parcel, uint32_t place);
void parcel_send(struct party *from, uint32_t length);
void parcels_provide(const struct party *party);
void parcel_take_event(struct operation *operation, const struct event *event);

#endif
