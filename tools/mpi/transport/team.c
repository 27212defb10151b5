/*
 * Ranks must cut a collective alike, yet any of them may have a full heap. So it always goes in
 * pieces, and a team keeps room for one.
 */
#include "mpi/transport/team.h"

#include "mpi/transport/state.h"

#define PIECE	   (UINT64_C(256) << 10)
#define MOST_TEAMS 32

/* Beside one of each team. More could take the sends that another rank is waiting for. */
#define MOST_PIECES 32

#define JOIN_TIMEOUT_NS ((int64_t)(30 * SECOND_NS))

struct collective {
	struct listener listener;
	TAILQ_ENTRY(collective) link; /* while it has pieces to start */
	struct team *team;
	struct plan plan;
	uint64_t pieces;
	uint64_t started;
	uint64_t ended;
	bool is_done;
};

struct team {
	LIST_ENTRY(team) link;
	TAILQ_HEAD(, collective) waiting;
	struct spinet_group *group;
	int size;
	uint8_t *room;
	bool is_room_taken;
	uint32_t pieces; /* under way */
};

static LIST_HEAD(, team) teams;
static uint32_t team_count;
static uint32_t all_pieces;

struct team *team_make(int size)
{
	struct team *team = NULL;

	transport_lock();

	uint8_t *room = size <= SPINET_MAX_MEMBERS && team_count < MOST_TEAMS ?
				heap_take_locked(PIECE) :
				NULL;

	if (room) {
		team = host_take(sizeof(*team));
		*team = (struct team){ .size = size, .room = room };
		TAILQ_INIT(&team->waiting);
		LIST_INSERT_HEAD(&teams, team, link);
		team_count++;
	}
	transport_unlock();
	return team;
}

bool team_join(struct team *team, const int *ranks, uint32_t context)
{
	SPINET_OPTIONS(spinet_group_options, options, .timeout_ns = JOIN_TIMEOUT_NS, .id = context);
	AUTO_FREE const char **members = host_take((size_t)team->size * sizeof(*members));

	for (int i = 0; i < team->size; i++)
		members[i] = transport.partners[ranks[i]].address;

	const int error = spinet_group_open(transport_lock(), members, (size_t)team->size, &options,
					    &team->group);

	transport_unlock();
	return !error;
}

void team_close(struct team *team)
{
	transport_lock();
	if (team->group)
		spinet_group_close(team->group);
	memory_give_locked(team->room);
	LIST_REMOVE(team, link);
	team_count--;
	transport_unlock();
	free(team);
}

static bool needs_room(const struct plan *plan)
{
	return plan->length && !heap_has(plan->result, plan->length);
}

static uint64_t length_of(const struct plan *plan, uint64_t piece)
{
	return MIN(plan->length - piece * PIECE, PIECE);
}

static void hear(struct listener *listener, const struct spinet_event *event)
{
	struct collective *collective = (struct collective *)listener;
	const struct plan *plan = &collective->plan;
	struct team *team = collective->team;

	if (event->status != SPINET_OK) {
		const char *failure = spinet_group_failure(team->group);

		transport_die("a collective has failed: %s",
			      failure ? failure : spinet_status_text(event->status));
	}
	if (needs_room(plan)) {
		memcpy(plan->result + collective->ended * PIECE, team->room,
		       length_of(plan, collective->ended));
		team->is_room_taken = false;
	}
	team->pieces--;
	all_pieces--;
	if (++collective->ended == collective->pieces)
		publish(&collective->is_done);
}

static spinet_operation call_group(struct collective *collective, const uint8_t *data,
				   uint8_t *result, uint64_t length)
{
	SPINET_OPTIONS(spinet_collective_options, options, .context = collective);
	struct spinet_group *group = collective->team->group;
	const struct plan *plan = &collective->plan;
	const struct spinet_combination how = plan->combination;

	switch (plan->kind) {
	case COLLECTIVE_BARRIER:
		return spinet_group_barrier(group, &options);
	case COLLECTIVE_BROADCAST:
		return spinet_group_broadcast(group, result, length, plan->root, &options);
	case COLLECTIVE_REDUCE:
		return spinet_group_reduce(group, data, result, length, how.operation, how.element,
					   plan->root, &options);
	default:
		return spinet_group_allreduce(group, data, result, length, how.operation,
					      how.element, &options);
	}
}

/* False if it must wait for earlier ones. */
static bool start_piece(struct collective *collective)
{
	const struct plan *plan = &collective->plan;
	const uint64_t offset = collective->started * PIECE;
	const uint64_t length = length_of(plan, collective->started);
	const bool in_room = needs_room(plan);
	struct team *team = collective->team;

	if ((team->pieces && all_pieces >= MOST_PIECES) || (in_room && team->is_room_taken))
		return false;
	if (in_room)
		memcpy(team->room, plan->data + offset, length);

	const spinet_operation operation =
		in_room || !length ?
			call_group(collective, team->room, team->room, length) :
			call_group(collective, plan->data + offset, plan->result + offset, length);

	if (operation == -EAGAIN)
		return false;
	require_operation(operation);
	team->is_room_taken |= in_room;
	team->pieces++;
	all_pieces++;
	collective->started++;
	return true;
}

static void start_waiting(struct team *team)
{
	struct collective *collective;

	while ((collective = TAILQ_FIRST(&team->waiting)) && start_piece(collective))
		if (collective->started == collective->pieces)
			TAILQ_REMOVE(&team->waiting, collective, link);
}

void teams_continue(void)
{
	for (struct team *team = LIST_FIRST(&teams); team; team = LIST_NEXT(team, link))
		start_waiting(team);
}

struct collective *collective_start(struct team *team, const struct plan *plan)
{
	struct collective *collective = host_take(sizeof(*collective));

	*collective = (struct collective){ .listener = { hear },
					   .team = team,
					   .plan = *plan,
					   .pieces = MAX(1, howmany(plan->length, PIECE)) };
	transport_lock();
	TAILQ_INSERT_TAIL(&team->waiting, collective, link);
	start_waiting(team);
	transport_unlock();
	return collective;
}

bool collective_is_done(const struct collective *collective)
{
	return is_set(&collective->is_done);
}
