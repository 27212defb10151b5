/* All the members of a group, in one process. They are dealt to the lab's hosts in turn. */
#ifndef SPINET_TESTS_TEAM_H
#define SPINET_TESTS_TEAM_H

#include "group/call.h"
#include "support/app.h"

#define TEAM_MOST 80

struct teammate {
	uint32_t host;
	struct spinet_endpoint *endpoint;
	struct spinet_group *group;

	/* What it joins with, and how that ended. */
	const char *const *list;
	size_t list_count;
	struct spinet_group_options options;
	int join_result;
	char join_error[512];

	/* Its last collective. */
	uint8_t *input;
	uint8_t *output;
	spinet_operation operation;
	struct spinet_event end;
};

struct team {
	uint32_t size;
	int signal; /* if not 0, members get it again and again while they join */
	const char *addresses[TEAM_MOST];
	struct teammate mates[TEAM_MOST];
};

#define EACH_MATE(mate, team)                                                                 \
	for (struct teammate * (mate) = (team)->mates; (mate) < (team)->mates + (team)->size; \
	     (mate)++)

/* Opens endpoints with two buffers of `room` bytes each. The teardown closes them. */
struct team *team_gather(uint32_t size, uint32_t hosts, uint64_t room);
void team_close(struct team *team);

/* Those with an endpoint and a list join, each in a thread. The first does not mind failures. */
void team_try_to_join(struct team *team);
void team_join(struct team *team);

struct team *team_open(uint32_t size, uint32_t hosts, uint64_t room);

/* From `input` to `output`; a broadcast has only `output`. */
spinet_operation mate_call(struct teammate *mate, const struct call *call);
void mate_start(struct teammate *mate, const struct call *call);
void team_start(struct team *team, const struct call *call);

/* Reads every member's events until the collectives that were started have ended. */
void team_await(struct team *team);

/* Waits for them to succeed. */
void team_finish(struct team *team);

/* Every collective gives what Open MPI's does, and sums round as docs/groups.md says. */
void assert_team_equals_mpi(struct team *team, uint64_t longest);
void assert_sums_round_in_order(struct team *team, uint64_t longest);

#endif
