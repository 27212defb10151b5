/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Joining a group. Neighbours show each other their rosters; a barrier then proves that all have
 * done so; and rank 0 measures the way to the last rank, and broadcasts what it found.
 */
#include <string.h>
#include <sys/param.h>

#include "base/options.h"
#include "group/group.h"

#define DEFAULT_TIMEOUT_NS ((int64_t)(60 * SECOND_NS))

/* That a member which cannot join stays, so that those which start with it learn why. */
#define LINGER_NS (2 * SECOND_NS)

/* A larger group connects as its collectives need it, for a node's connections are limited. */
#define LARGEST_MESH 64

#define SAMPLES		3 /* of each length; the quickest counts */
#define SAMPLE_KIB	64U
#define MOST_NS_PER_KIB (1U << 26) /* keeps predictions within 64 bits */

struct exchange {
	struct errand send;
	bool is_answered; /* that neighbour's roster has come */
};

struct join {
	struct spinet_group *group;
	uint64_t deadline;
	int error; /* of this member's own, with its text in the group's failure */
	bool is_complete;

	/* In the heap. */
	struct roster *shown;
	struct roster *inbox;
	uint64_t size;

	struct errand listening;
	struct errand reply; /* to one that has another list, and is no neighbour */
	struct exchange exchanges[1 + ROLL_RADIX];
};

/* Returns false if the call has failed, which breaks the group. */
static bool check(struct join *join, int64_t result)
{
	struct spinet_group *group = join->group;
	const uint32_t rank = group->roster->rank;

	if (result >= 0)
		return true;
	if (!group_is_broken(group))
		join->error = (int)result;
	group_break(group, 0, SPINET_ABORTED, rank, "%s cannot join: %s",
		    member_name(group, rank).text, spinet_error());
	return false;
}

/* ---- Rosters ---- */

static bool show_roster(struct join *join, struct errand *errand, spinet_peer peer)
{
	return check(join, errand_start(join->group, errand,
					errand_command(join->group, COMMAND_SEND, peer,
						       PURPOSE_NOTICE, join->shown, join->size)));
}

static void listen_to_all(struct join *join)
{
	struct command command = errand_command(join->group, COMMAND_RECEIVE, SPINET_ANY_PEER,
						PURPOSE_NOTICE, join->inbox, join->size);

	command.receive.shortest = sizeof(struct roster);
	command.receive.truncate = true;
	check(join, errand_start(join->group, &join->listening, command));
}

/* Its index, or the number of neighbours. */
static uint32_t find_neighbour(const struct spinet_group *group, spinet_peer peer)
{
	uint32_t i = 0;

	while (i < group->neighbour_count && group->peers[group->neighbours[i].rank] != peer)
		i++;
	return i;
}

static void take_roster(struct join *join, const struct spinet_event *end)
{
	struct spinet_group *group = join->group;
	const uint32_t sender = find_neighbour(group, end->peer);

	if (roster_compare(group->roster, join->inbox, end->length)) {
		group_break(group, 0, SPINET_DISAGREED, group->roster->rank, "%s", spinet_error());
		if (sender < group->neighbour_count)
			join->exchanges[sender].is_answered = true;
		else if (!join->reply.id)
			show_roster(join, &join->reply, end->peer);
		return;
	}
	for (uint32_t i = 0; i < group->neighbour_count; i++) {
		const uint32_t rank = group->neighbours[i].rank;

		if (rank != join->inbox->rank)
			continue;
		if (join->exchanges[i].is_answered)
			group_lose(group, rank, SPINET_ABORTED);
		join->exchanges[i].is_answered = true;
		group->peers[rank] = end->peer;
	}
}

/* A notice from one whose roster has not come belongs to an earlier group with this id. */
static void take_message(struct join *join)
{
	struct spinet_group *group = join->group;
	const struct spinet_event *end = &join->listening.end;
	const uint32_t sender = find_neighbour(group, end->peer);

	if (end->status && !end->peer)
		group_lose(group, group->roster->rank, end->status);
	else if (!end->status && end->length != sizeof(struct notice))
		take_roster(join, end);
	else if (!end->status && sender < group->neighbour_count &&
		 join->exchanges[sender].is_answered)
		neighbour_hear(group, &group->neighbours[sender], (struct notice *)join->inbox);
}

/* An earlier application or group of that endpoint may have taken the roster with it. */
static void take_delivery(struct join *join, uint32_t index)
{
	struct spinet_group *group = join->group;
	struct errand *send = &join->exchanges[index].send;
	const uint32_t rank = group->neighbours[index].rank;
	const uint32_t status = send->end.status;

	if (status == SPINET_OK)
		return;
	if (group_is_broken(group) || (status != SPINET_TOO_LONG && status != SPINET_ABORTED &&
				       status != SPINET_PEER_CLOSED)) {
		group->neighbours[index].is_gone = true;
		group_lose(group, rank, status);
	} else if (check(join, group_connect(group, &rank, 1)) && group->peers[rank]) {
		show_roster(join, send, group->peers[rank]);
	}
}

static bool has_news(const void *subject)
{
	const struct join *join = subject;
	bool has = join->listening.has_news || join->reply.has_news;

	for (uint32_t i = 0; i < join->group->neighbour_count; i++)
		has |= join->exchanges[i].send.has_news ||
		       join->group->neighbours[i].telling.has_news;
	return has;
}

static void take_news(struct join *join)
{
	errand_take_news(&join->reply);
	if (errand_take_news(&join->listening))
		take_message(join);
	for (uint32_t i = 0; i < join->group->neighbour_count; i++) {
		errand_take_news(&join->group->neighbours[i].telling);
		if (errand_take_news(&join->exchanges[i].send))
			take_delivery(join, i);
	}
	group_review(join->group);
}

/* The first neighbour whose roster has not come or, if asked, which has not taken this one's. */
static const struct neighbour *find_missing(const struct join *join, bool both_ways)
{
	for (uint32_t i = 0; i < join->group->neighbour_count; i++) {
		const struct exchange *exchange = &join->exchanges[i];

		if (!exchange->is_answered || (both_ways && exchange->send.id))
			return &join->group->neighbours[i];
	}
	return NULL;
}

static bool is_exchange_over(const struct join *join)
{
	if (group_is_broken(join->group))
		return neighbours_are_told(join->group) && !join->reply.id;
	return !find_missing(join, true);
}

static void give_up(struct join *join, uint32_t rank)
{
	group_break(join->group, 0, SPINET_PEER_SILENT, rank,
		    "%s has not joined in time; has it started, with this list and id?",
		    member_name(join->group, rank).text);
	group_review(join->group);
}

static void greet_neighbours(struct join *join)
{
	struct spinet_group *group = join->group;
	uint32_t ranks[1 + ROLL_RADIX];

	for (uint32_t i = 0; i < group->neighbour_count; i++)
		ranks[i] = group->neighbours[i].rank;
	check(join, group_connect(group, ranks, group->neighbour_count));
	for (uint32_t i = 0; i < group->neighbour_count; i++) {
		const spinet_peer peer = group->peers[group->neighbours[i].rank];

		if (peer)
			show_roster(join, &join->exchanges[i].send, peer);
	}
	group_review(group);
}

static void exchange_rosters(struct join *join)
{
	struct spinet_group *group = join->group;
	uint64_t farewell = UINT64_MAX;

	greet_neighbours(join);
	while (!is_exchange_over(join) && !endpoint_is_gone(group->endpoint)) {
		if (group_is_broken(group))
			farewell = MIN(farewell, now_ns() + LINGER_NS);
		if (!join->listening.id && (group_is_broken(group) || find_missing(join, false)))
			listen_to_all(join);

		if (!group_await(group, has_news, join,
				 group_is_broken(group) ? farewell : join->deadline)) {
			if (group_is_broken(group) || endpoint_is_gone(group->endpoint))
				break;
			give_up(join, find_missing(join, true)->rank);
		}
		take_news(join);
	}
	errand_stop(&join->listening);
	errand_stop(&join->reply);
	for (uint32_t i = 0; i < group->neighbour_count; i++)
		errand_stop(&join->exchanges[i].send);
}

/* ---- Costs ---- */

/* A neighbour that is waiting for the missing member can name it, so it gets the time to. */
static bool complete(struct join *join, spinet_operation collective)
{
	struct spinet_group *group = join->group;
	const uint64_t deadline = MIN(MAX(join->deadline, now_ns()), UINT64_MAX - LINGER_NS);
	int error;

	do {
		error = collective_await(group, collective, deadline + LINGER_NS);
	} while (error == -EINTR);
	if (error == -ETIMEDOUT)
		group_break(group, 0, SPINET_PEER_SILENT, group->roster->rank,
			    "not all members have joined in time");
	if (check(join, error))
		return true;
	group_review(group);
	while (collective > 0 && (error == -ETIMEDOUT || error == -EINTR))
		error = spinet_group_wait(group, collective, SPINET_FOREVER);
	return false;
}

static bool is_sample_over(const void *subject)
{
	const struct errand *sample = subject;

	return !sample->id || group_is_broken(sample->group);
}

static uint64_t time_message(struct join *join, uint32_t rank, const void *bytes, uint64_t length)
{
	struct spinet_group *group = join->group;
	uint64_t least_ns = UINT32_MAX;

	for (uint32_t i = 0; i < SAMPLES && !group_is_broken(group); i++) {
		const uint64_t start_ns = now_ns();
		struct errand sample = { 0 };

		if (!check(join,
			   errand_start(group, &sample,
					errand_command(group, COMMAND_SEND, group->peers[rank],
						       PURPOSE_SAMPLE, bytes, length))))
			break;
		if (!group_await(group, is_sample_over, &sample,
				 MAX(join->deadline, start_ns + 10 * LINGER_NS)))
			give_up(join, rank);
		least_ns = MIN(least_ns, now_ns() - start_ns);
		errand_stop(&sample);
	}
	return least_ns;
}

static struct costs measure(struct join *join, uint32_t rank)
{
	const uint64_t length = (uint64_t)SAMPLE_KIB << 10;
	void *bytes = spinet_alloc(join->group->endpoint, length);

	if (!check(join, bytes ? 0 : -ENOMEM) || !bytes)
		return (struct costs){ 0 };
	memset(bytes, 0, length);

	const uint64_t empty_ns = time_message(join, rank, bytes, 0);
	const uint64_t full_ns = time_message(join, rank, bytes, length);
	/* A long message asks before it sends. */
	const uint64_t bytes_ns = MAX(full_ns - MIN(full_ns, 2 * empty_ns), full_ns / 8);

	spinet_free(join->group->endpoint, bytes);
	return (struct costs){ (uint32_t)empty_ns,
			       (uint32_t)MIN(bytes_ns / SAMPLE_KIB + 1, MOST_NS_PER_KIB) };
}

static void connect_to_others(struct join *join)
{
	struct spinet_group *group = join->group;
	const struct roster *roster = group->roster;
	uint32_t ranks[LARGEST_MESH];
	uint32_t count = 0;

	for (uint32_t rank = 0; rank < roster->count; rank++) {
		const bool is_measured = roster->rank == 0 && rank == roster->count - 1;

		if (!group->peers[rank] && rank != roster->rank &&
		    (is_measured || roster->count <= LARGEST_MESH))
			ranks[count++] = rank;
	}
	if (count)
		check(join, group_connect(group, ranks, count));
}

/* Rank 0's table of the hops between the members, or NULL unless all are of one fabric. */
static char *find_hops(const struct roster *roster)
{
	uint32_t others[SPINET_MAX_MEMBERS];
	char *hops = NULL;

	for (uint32_t rank = 1; rank < roster->count; rank++) {
		if (!host_as_ipv4(roster->members[rank].address.host, &others[rank - 1]))
			return NULL;
	}
	hops_ask(others, roster->count - 1, &hops);
	return hops;
}

/* Only rank 0 has `found`. */
static bool share_hops(struct join *join, const char *found)
{
	struct spinet_group *group = join->group;
	const size_t size = hops_size(group->roster->count);
	char *table = spinet_alloc(group->endpoint, size);

	if (!check(join, table ? 0 : -ENOMEM) || !table)
		return false;
	if (found)
		memcpy(table, found, size);
	if (complete(join, spinet_group_broadcast(group, table, size, 0, NULL))) {
		group->hops = malloc(size);
		if (group->hops)
			memcpy(group->hops, table, size);
		else
			check(join, spinet_fail(ENOMEM, "out of memory"));
	}
	spinet_free(group->endpoint, table);
	return group->hops != NULL;
}

struct findings {
	struct costs costs;
	uint32_t has_hops;
};

static void agree_on_costs(struct join *join)
{
	struct spinet_group *group = join->group;
	const uint32_t last = group->roster->count - 1;
	struct findings *found = (struct findings *)join->inbox;
	AUTO_FREE char *hops = group->roster->rank ? NULL : find_hops(group->roster);
	struct errand sinks[2 * SAMPLES] = { 0 };
	struct command sink =
		errand_command(group, COMMAND_RECEIVE, SPINET_ANY_PEER, PURPOSE_SAMPLE, NULL, 0);

	sink.receive.discard = true;
	sink.receive.longest = SPINET_MAX_MESSAGE;
	for (size_t i = 0; i < ARRAY_SIZE(sinks) && group->roster->rank == last; i++)
		check(join, errand_start(group, &sinks[i], sink));
	if (complete(join, spinet_group_barrier(group, NULL))) {
		connect_to_others(join);
		if (group->roster->rank == 0)
			*found = (struct findings){ measure(join, last), hops != NULL };
		if (complete(join, spinet_group_broadcast(group, found, sizeof(*found), 0, NULL))) {
			group->costs = found->costs;
			join->is_complete = !found->has_hops || share_hops(join, hops);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(sinks); i++)
		errand_stop(&sinks[i]);
}

/* ---- The whole ---- */

static void join_others(struct join *join)
{
	struct spinet_group *group = join->group;

	join->size = roster_size(group->roster->count);
	join->shown = spinet_alloc(group->endpoint, 2 * join->size);
	if (!check(join, join->shown ? 0 : -ENOMEM) || !join->shown)
		return;
	join->inbox = (struct roster *)((uint8_t *)join->shown + join->size);
	memcpy(join->shown, group->roster, join->size);
	exchange_rosters(join);
	if (endpoint_is_gone(group->endpoint))
		check(join, spinet_fail(ENOTCONN, "the node has been unloaded"));
	if (!group_is_broken(group) && check(join, neighbours_watch(group)))
		agree_on_costs(join);
	spinet_free(group->endpoint, join->shown);
}

int spinet_group_open(struct spinet_endpoint *endpoint, const char *const *members, size_t count,
		      const struct spinet_group_options *options, struct spinet_group **group)
{
	struct spinet_group_options how;
	struct join join = { 0 };
	int error = options_copy(&how, options);

	if (!error)
		error = group_create(endpoint, members, count, how.id, &join.group);
	if (error)
		return error;
	join.deadline = deadline_after(how.timeout_ns ? how.timeout_ns : DEFAULT_TIMEOUT_NS);
	if (count > 1)
		join_others(&join);
	/* A neighbour may have come and gone already, which is for later collectives to find. */
	if (count == 1 || join.is_complete) {
		*group = join.group;
		return 0;
	}

	const struct notice failure = join.group->failure;

	group_leave(join.group, 0);
	if (join.error)
		error = join.error;
	else if (failure.status == SPINET_DISAGREED)
		error = EPROTO;
	else
		error = failure.status == SPINET_PEER_SILENT ? ETIMEDOUT : ECONNRESET;
	return spinet_fail(error, "%s", failure.text);
}
