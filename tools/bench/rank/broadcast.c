/* One broadcast at a time, from the leader's call until the last rank has it. */
#include "bench/content.h"
#include "bench/rank/rank.h"

/* The leader learns the latest of all the ranks' times, which are of one clock. */
static uint64_t latest(uint64_t time_ns)
{
	uint64_t latest_ns = 0;

	MPI_Reduce(&time_ns, &latest_ns, 1, MPI_UINT64_T, MPI_MAX, LEADER, WORLD);
	return latest_ns;
}

/* The leader begins only when it has heard from all, so no check is in the time. */
static uint64_t time_broadcast(const struct rank *rank, uint8_t *bytes, uint64_t length)
{
	latest(0);

	const uint64_t start_ns = now_ns();

	MPI_Bcast(bytes, (int)length, MPI_BYTE, LEADER, WORLD);
	return latest(rank->leads ? 0 : now_ns()) - start_ns;
}

/* No rank returns before the leader has called it, and so before all have the last message. */
static bool step_together(const struct rank *rank, struct pace *pace)
{
	bool goes_on = rank->leads && pace_step(pace);

	MPI_Bcast(&goes_on, 1, MPI_C_BOOL, LEADER, WORLD);
	return goes_on;
}

static void time_broadcasts(struct rank *rank, uint64_t length)
{
	AUTO_FREE uint8_t *message = content_alloc(length);
	AUTO_FREE uint8_t *buffer = content_alloc(length);
	struct pace pace = rank_pace(rank);

	rank_require(message && buffer);
	content_fill(message, length);
	for (bool goes_on = step_together(rank, &pace); goes_on;) {
		const uint64_t took_ns =
			time_broadcast(rank, rank->leads ? message : buffer, length);

		if (rank->leads)
			rank_record(rank, &pace, 0, as_us(took_ns), length);
		goes_on = step_together(rank, &pace);
		rank_require(rank->leads || content_check_and_clear(buffer, message, length) == 0);
	}
}

void rank_short_broadcast(struct rank *rank)
{
	time_broadcasts(rank, BROADCAST_SHORT);
}

void rank_long_broadcast(struct rank *rank)
{
	time_broadcasts(rank, BROADCAST_LONG);
}
