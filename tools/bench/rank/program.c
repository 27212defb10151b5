/* What `spinet bench mpi` times: the same calls, whatever carries them. */
#include "../../../examples/mpi/halo.h"
#include "bench/content.h"
#include "bench/rank/rank.h"

#define DATA_TAG   2
#define GRAIN	   KIB /* of the share that has arrived */
#define COMPUTE_NS (20 * MILLISECOND_NS)
#define TRIPS	   20 /* in a sample of a short exchange */
#define HALO_STEPS 16

static int partner(const struct rank *rank)
{
	return rank->leads ? FOLLOWER : LEADER;
}

/* The leader decides whether there is another step. */
static bool step_together(const struct rank *rank, struct pace *pace)
{
	const bool goes_on = rank->leads ? pace_step(pace) : rank_hear(rank);

	if (rank->leads)
		rank_tell(rank, goes_on);
	return goes_on;
}

static void bounce(const struct rank *rank, uint64_t trip)
{
	uint64_t word = 0;

	if (rank->leads)
		MPI_Send(&trip, 1, MPI_UINT64_T, FOLLOWER, DATA_TAG, WORLD);
	MPI_Recv(&word, 1, MPI_UINT64_T, partner(rank), DATA_TAG, WORLD, MPI_STATUS_IGNORE);
	if (!rank->leads)
		MPI_Send(&word, 1, MPI_UINT64_T, LEADER, DATA_TAG, WORLD);
	rank_expect_word(word, trip);
}

static void add_up(const struct rank *rank, uint64_t trip)
{
	uint64_t word = trip + rank->leads;

	MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_UINT64_T, MPI_SUM, WORLD);
	rank_expect_word(word, 2 * trip + 1);
}

static void time_short(struct rank *rank, enum program_series series)
{
	const bool bounces = series == PROGRAM_LATENCY;

	for (struct pace pace = rank_pace(rank); step_together(rank, &pace);) {
		const uint64_t start_ns = now_ns();

		for (uint64_t trip = 1; trip <= TRIPS; trip++)
			(bounces ? bounce : add_up)(rank, trip);
		rank_record(rank, &pace, series,
			    as_us(now_ns() - start_ns) / TRIPS / (bounces ? 2 : 1),
			    TRIPS * sizeof(uint64_t));
	}
}

/* In percent. It makes no call of MPI's. */
static double compute_and_look(const uint8_t *buffer, const uint8_t *message)
{
	uint64_t arrived = 0;

	for (const uint64_t end_ns = now_ns() + COMPUTE_NS; now_ns() < end_ns;)
		continue;
	for (uint64_t end = PROGRAM_LENGTH; end > 0; end -= GRAIN)
		arrived += buffer[end - 1] == message[end - 1] ? GRAIN : 0;
	return 100 * (double)arrived / PROGRAM_LENGTH;
}

static void time_long(struct rank *rank, enum program_series series, uint8_t *buffer,
		      const uint8_t *message)
{
	for (struct pace pace = rank_pace(rank); step_together(rank, &pace);) {
		MPI_Request request;
		double share = 0;

		if (!rank->leads) {
			rank_hear(rank);
			MPI_Send(message, PROGRAM_LENGTH, MPI_BYTE, LEADER, DATA_TAG, WORLD);
			continue;
		}

		const uint64_t start_ns = now_ns();

		MPI_Irecv(buffer, PROGRAM_LENGTH, MPI_BYTE, FOLLOWER, DATA_TAG, WORLD, &request);
		rank_tell(rank, 1);
		if (series == PROGRAM_OVERLAP)
			share = compute_and_look(buffer, message);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		rank_record(rank, &pace, series,
			    series == PROGRAM_OVERLAP ?
				    share :
				    as_gbps(PROGRAM_LENGTH, now_ns() - start_ns),
			    PROGRAM_LENGTH);
		rank_require(content_check_and_clear(buffer, message, PROGRAM_LENGTH) == 0);
	}
}

/* A sample is the mean of both ranks and several steps, as one often waits for the other. */
static void time_halo(struct rank *rank)
{
	const struct pace timed = { .steps = PACE_WARM_UPS + 1 };
	struct strip strip = strip_make();

	for (int sample = -1; sample < (rank->quick ? 1 : 2); sample++) {
		strip.starting = strip.waiting = 0;
		for (int step = 0; step < (sample < 0 ? PACE_WARM_UPS : HALO_STEPS); step++)
			strip_step(&strip);

		double seconds[] = { strip.waiting, strip.waiting + strip.starting };

		MPI_Allreduce(MPI_IN_PLACE, seconds, 2, MPI_DOUBLE, MPI_SUM, WORLD);
		for (uint32_t i = 0; rank->leads && sample >= 0 && i < ARRAY_SIZE(seconds); i++)
			rank_record(rank, &timed, PROGRAM_HALO_WAITING + i,
				    1e6 * seconds[i] / 2 / HALO_STEPS,
				    HALO_STEPS * sizeof(double[COLUMNS]));
	}
	strip_free(&strip);
}

/* Only MPI's own memory shows what has arrived before the wait. The rest is ordinary. */
void rank_program(struct rank *rank)
{
	AUTO_FREE uint8_t *message = content_alloc(PROGRAM_LENGTH);
	AUTO_FREE uint8_t *buffer = content_alloc(PROGRAM_LENGTH);
	uint8_t *visible;

	rank_require(message && buffer);
	content_fill(message, PROGRAM_LENGTH);
	MPI_Alloc_mem(PROGRAM_LENGTH, MPI_INFO_NULL, &visible);
	time_short(rank, PROGRAM_LATENCY);
	time_short(rank, PROGRAM_ALLREDUCE);
	time_long(rank, PROGRAM_BANDWIDTH, buffer, message);
	time_long(rank, PROGRAM_OVERLAP, memset(visible, 0, PROGRAM_LENGTH), message);
	MPI_Free_mem(visible);
	time_halo(rank);
}
