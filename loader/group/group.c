/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A group's life, and the notices that tell of its end. */
#include "group/group.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/param.h>

/* Longer than a node waits for a silent host. */
#define LONGEST_FAREWELL_NS ((SILENCE_LIMIT + 5000) * MILLISECOND_NS)

_Static_assert(SPINET_MAX_GROUP_ID < UINT16_MAX, "space 0 is the application's");

#define each_neighbour(neighbour, group)                       \
	for (__auto_type(neighbour) = &(group)->neighbours[0]; \
	     (neighbour) < (group)->neighbours + (group)->neighbour_count; (neighbour)++)

uint32_t spinet_group_rank(const struct spinet_group *group)
{
	return group->roster->rank;
}

uint32_t spinet_group_size(const struct spinet_group *group)
{
	return group->roster->count;
}

const char *spinet_group_failure(const struct spinet_group *group)
{
	return group_is_broken(group) ? group->failure.text : NULL;
}

struct member_name member_name(const struct spinet_group *group, uint32_t rank)
{
	struct member_name name;

	snprintf(name.text, sizeof(name.text), "rank %u (%s)", rank,
		 group->roster->members[rank].text);
	return name;
}

void group_break(struct spinet_group *group, uint64_t number, uint32_t status, uint32_t rank,
		 const char *format, ...)
{
	va_list arguments;

	number = MAX(number, group->oldest);
	if (number >= group->failure.number)
		return;
	group->failure = (struct notice){ .number = number, .status = status, .rank = rank };
	va_start(arguments, format);
	vsnprintf(group->failure.text, sizeof(group->failure.text), format, arguments);
	va_end(arguments);
}

void group_lose(struct spinet_group *group, uint32_t rank, uint32_t status)
{
	if (status == SPINET_UNLOADED && endpoint_is_gone(group->endpoint))
		rank = group->roster->rank;
	group_break(group, group->oldest, status, rank, "%s: %s", member_name(group, rank).text,
		    status == SPINET_ABORTED ? "its application has ended" :
					       spinet_status_text(status));
}

/* The service answers within seconds, so a signal can wait for that. */
static int connect_undisturbed(struct spinet_endpoint *endpoint,
			       const struct spin_address *addresses, uint32_t count,
			       spinet_peer *peers, uint32_t *statuses)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	const int failed = peers_connect(endpoint, addresses, count, peers, statuses);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failed;
}

int group_connect(struct spinet_group *group, const uint32_t *ranks, uint32_t count)
{
	AUTO_FREE struct spin_address *addresses = calloc(count + 1, sizeof(*addresses));
	spinet_peer peers[SPINET_MAX_MEMBERS];
	uint32_t statuses[SPINET_MAX_MEMBERS];

	if (!addresses)
		return spinet_fail(ENOMEM, "out of memory");
	for (uint32_t i = 0; i < count; i++)
		addresses[i] = group->roster->members[ranks[i]].address;

	const int failed = connect_undisturbed(group->endpoint, addresses, count, peers, statuses);

	for (uint32_t i = 0; i < count && failed >= 0; i++) {
		group->peers[ranks[i]] = peers[i];
		if (statuses[i])
			group_lose(group, ranks[i], statuses[i]);
	}
	return failed < 0 ? failed : 0;
}

/* ---- Notices ---- */

static struct notice *notice_of(const struct spinet_group *group, const struct neighbour *neighbour)
{
	return &group->notices[1 + neighbour - group->neighbours];
}

int neighbours_watch(struct spinet_group *group)
{
	int error = 0;

	each_neighbour(neighbour, group) {
		if (!error && !neighbour->is_gone)
			error = errand_start(
				group, &neighbour->watch,
				errand_command(group, COMMAND_RECEIVE,
					       group->peers[neighbour->rank], PURPOSE_NOTICE,
					       notice_of(group, neighbour), sizeof(struct notice)));
	}
	return error;
}

void neighbour_hear(struct spinet_group *group, struct neighbour *neighbour,
		    const struct notice *notice)
{
	neighbour->is_gone = true;
	group_break(group, MIN(notice->number, group->next),
		    notice->status ? notice->status : SPINET_ABORTED, notice->rank, "%.*s",
		    (int)sizeof(notice->text) - 1, notice->text);
}

static void take_watch(struct spinet_group *group, struct neighbour *neighbour)
{
	const uint32_t status = neighbour->watch.end.status;

	if (status == SPINET_OK)
		return neighbour_hear(group, neighbour, notice_of(group, neighbour));
	if (status == SPINET_CANCELLED)
		return;
	neighbour->is_gone = true;
	group_lose(group, neighbour->rank, status == SPINET_TOO_LONG ? SPINET_ABORTED : status);
}

static void tell(struct spinet_group *group, struct neighbour *neighbour)
{
	const spinet_peer peer = group->peers[neighbour->rank];

	neighbour->is_gone |= !peer || endpoint_is_gone(group->endpoint);
	if (neighbour->is_gone)
		return errand_cancel(&neighbour->telling);
	if (neighbour->is_told)
		return;
	/* No earlier collective is left by now, so the failure stays as it is. */
	*group->notices = group->failure;
	if (group->failure.status == SPINET_CANCELLED)
		group->notices->status = SPINET_ABORTED;
	neighbour->is_told = !errand_start(group, &neighbour->telling,
					   errand_command(group, COMMAND_SEND, peer, PURPOSE_NOTICE,
							  group->notices, sizeof(struct notice)));
	group->endpoint->tenant_needs_room |= !neighbour->is_told;
}

bool neighbours_are_told(const struct spinet_group *group)
{
	bool are_told = true;

	each_neighbour(neighbour, group)
		are_told &= (neighbour->is_gone || neighbour->is_told) && !neighbour->telling.id;
	return are_told;
}

/* A failure is shown only when the neighbours know, as the application may exit at once. */
void group_review(struct spinet_group *group)
{
	each_neighbour(neighbour, group) {
		if (errand_take_news(&neighbour->watch))
			take_watch(group, neighbour);
	}
	if (group_is_broken(group) && !collectives_cancel(group)) {
		each_neighbour(neighbour, group)
			tell(group, neighbour);
		if (neighbours_are_told(group))
			collectives_fail(group);
	}
	commands_submit(group->endpoint, false);
}

/* ---- Its beginning and its end ---- */

static void group_free(struct spinet_group *group)
{
	spinet_free(group->endpoint, group->notices);
	free(group->roster);
	free(group->peers);
	free(group->hops);
	free(group);
}

DEFINE_CLEANUP(struct spinet_group *, group_free)

static bool has_said_farewell(const void *group)
{
	return neighbours_are_told(group);
}

static bool is_idle(const void *subject)
{
	const struct spinet_group *group = subject;

	return group->oldest == group->next;
}

/* A child that closes its copy leaves the group to its parent. */
static void forget(struct spinet_group *group)
{
	for (size_t i = 0; i < ARRAY_SIZE(group->collectives); i++)
		free(group->collectives[i]);
}

static void withdraw(struct spinet_group *group, uint64_t deadline)
{
	const uint32_t rank = group->roster->rank;

	/* What has ended in the node has not failed. */
	group_await(group, is_idle, group, 0);
	group_break(group, group->oldest, SPINET_CANCELLED, rank, "%s has left the group",
		    member_name(group, rank).text);
	group_review(group);
	group_await(group, has_said_farewell, group, deadline);
	each_neighbour(neighbour, group) {
		neighbour->is_gone = true;
		errand_cancel(&neighbour->watch);
	}
	group_review(group);
	each_neighbour(neighbour, group) {
		errand_stop(&neighbour->watch);
		errand_stop(&neighbour->telling);
	}
	group_await(group, is_idle, group, UINT64_MAX);
}

void group_leave(struct spinet_group *group, uint64_t deadline)
{
	if (group->endpoint->opener == getpid())
		withdraw(group, deadline);
	else
		forget(group);
	tenant_unlist(group->endpoint, &group->tenant);
	group_free(group);
}

void spinet_group_close(struct spinet_group *group)
{
	if (group)
		group_leave(group, now_ns() + LONGEST_FAREWELL_NS);
}

static void retry_tenant(struct tenant *tenant)
{
	group_review((struct spinet_group *)tenant);
}

static void close_tenant(struct tenant *tenant)
{
	spinet_group_close((struct spinet_group *)tenant);
}

static void find_neighbours(struct spinet_group *group)
{
	const struct family family = tree_family(
		(struct tree){ group->roster->count, 0, ROLL_RADIX }, group->roster->rank);

	if (family.has_parent)
		group->neighbours[group->neighbour_count++].rank = family.parent;
	for (uint32_t i = 0; i < family.child_count; i++)
		group->neighbours[group->neighbour_count++].rank = family.children[i];
}

int group_create(struct spinet_endpoint *endpoint, const char *const *members, size_t count,
		 uint32_t id, struct spinet_group **group)
{
	if (id > SPINET_MAX_GROUP_ID)
		return spinet_fail(EINVAL, "a group's id is 0 to %d, not %u", SPINET_MAX_GROUP_ID,
				   id);
	if (space_is_taken(endpoint, (uint16_t)(id + 1)))
		return spinet_fail(EEXIST, "the endpoint is in a group with the id %u already", id);

	AUTO(group_free) struct spinet_group *made = calloc(1, sizeof(*made));

	if (!made)
		return spinet_fail(ENOMEM, "out of memory");
	made->endpoint = endpoint;
	made->failure.number = UNBROKEN;
	made->tenant = (struct tenant){ NULL, (uint16_t)(id + 1), retry_tenant, close_tenant };

	const int error = roster_make(endpoint, members, count, &made->roster);

	if (error)
		return error;
	find_neighbours(made);
	made->peers = calloc(count, sizeof(*made->peers));
	if (!made->peers)
		return spinet_fail(ENOMEM, "out of memory");
	made->notices = spinet_alloc(endpoint, (1 + made->neighbour_count) * sizeof(struct notice));
	if (!made->notices)
		return -ENOMEM;
	tenant_list(endpoint, &made->tenant);
	*group = take_pointer(&made);
	return 0;
}
