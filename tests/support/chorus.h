/* `spinet order` on the hosts of the test bed, each saying numbered lines. Sets are of hosts. */
#ifndef SPINET_TESTS_CHORUS_H
#define SPINET_TESTS_CHORUS_H

#include "order/member.h"
#include "support/command.h"

struct voice {
	struct command *command;
	int input;
	uint32_t life; /* counts its starts */
	uint32_t said;
};

struct chorus {
	uint32_t count;
	const char *options;
	struct voice voices[ORDER_MEMBERS];
};

/* "n0,n1,...". It holds until the test ends. */
const char *host_list(uint32_t count);

/* Runs `spinet order WORDS`, which a shell reads, so that they can redirect. */
struct command *start_order(uint32_t host, const char *words);

/* The caller frees it. It has a 0 after its end. */
char *read_whole(const char *path, size_t *length);

/* Returns when each has printed a line of every other. */
struct chorus chorus_begin(uint32_t count, const char *options);

/* Starts one again, with a new output. */
void chorus_join(struct chorus *chorus, uint32_t host, const char *options);
void chorus_say(struct chorus *chorus, uint32_t set, uint32_t lines);
bool chorus_has_heard(const struct chorus *chorus, uint32_t host, uint32_t speaker);

/* Until each of the set has printed all that each of the set has said. */
void chorus_await(const struct chorus *chorus, uint32_t set);
void chorus_kill(struct chorus *chorus, uint32_t set);

/*
 * Ends the input of the living. They must succeed, and have printed one sequence with all their
 * lines, and no gap or repeat. What the dead have printed must be its beginning.
 */
void chorus_end(struct chorus *chorus);

/* ---- On a bridge lab ---- */

/* No packet passes between the set and the others. */
void middle_cut(uint32_t set);
void middle_mend(void);

/* Holds the protocol at a step, by dropping one kind of message on its way to some hosts. */
struct hold {
	uint32_t kind; /* an enum order_kind */
	uint32_t towards;
};

#define NORMAL_HOLDS 10
extern const struct hold normal_holds[NORMAL_HOLDS];

/* Each is a whole run, in which the victims die when the protocol has come to the step. */
void assert_survives(uint32_t count, uint32_t resilience, struct hold hold, uint32_t victims);
void assert_survives_election(uint32_t count, uint32_t first, enum step step, uint32_t second);

#endif
