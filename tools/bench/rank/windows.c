/* Remote memory with a passive target: one epoch for the whole turn, and a flush for each access.
 */
#include "bench/rank/rank.h"
#include "bench/workloads/operands.h"

#define STOP 0
#define MORE 1

struct window {
	MPI_Win handle;
	void *memory;
};

/* The hints promise no more than spinet's accesses do. */
static struct window open_window(uint64_t size)
{
	struct window window;
	MPI_Info hints;

	MPI_Info_create(&hints);
	MPI_Info_set(hints, "accumulate_ordering", "none");
	MPI_Info_set(hints, "same_size", "true");
	MPI_Win_allocate((MPI_Aint)size, 1, hints, WORLD, &window.memory, &window.handle);
	MPI_Info_free(&hints);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window.handle);
	return window;
}

static void close_window(struct window *window)
{
	MPI_Win_unlock_all(window->handle);
	MPI_Win_free(&window->handle);
}

/* ---- rma ---- */

static void access_word(struct rank *rank, const struct window *window, enum rma_series series)
{
	const uint64_t one = 1;
	struct pace pace = rank_pace(rank);

	rank_hear(rank);
	while (pace_step(&pace)) {
		const uint64_t start_ns = now_ns();
		uint64_t word = 0;

		if (rma_adds(series))
			MPI_Fetch_and_op(&one, &word, MPI_UINT64_T, FOLLOWER, 0, MPI_SUM,
					 window->handle);
		else
			MPI_Get(&word, 1, MPI_UINT64_T, FOLLOWER, 0, 1, MPI_UINT64_T,
				window->handle);
		/* The answer shows that it is done, and a full flush may cost another round trip.
		 */
		MPI_Win_flush_local(FOLLOWER, window->handle);
		rank_record(rank, &pace, series, as_us(now_ns() - start_ns), sizeof(word));
		rank_expect_word(word, rma_word(series, pace.steps - 1));
	}
	MPI_Win_flush(FOLLOWER, window->handle);
	rank_tell(rank, pace.steps);
}

static void compute_until_told(void)
{
	for (int told = false; !told;) {
		rma_compute();
		MPI_Iprobe(LEADER, MPI_ANY_TAG, WORLD, &told, MPI_STATUS_IGNORE);
	}
}

static void offer_word(const struct rank *rank, const struct window *window, enum rma_series series)
{
	uint64_t *word = window->memory;
	uint64_t accesses;

	*word = RMA_WORD;
	MPI_Win_sync(window->handle);
	rank_tell(rank, MORE);
	if (series >= RMA_GET_COMPUTING)
		compute_until_told();
	accesses = rank_hear(rank);
	MPI_Win_sync(window->handle);
	rank_expect_word(*word, rma_word(series, accesses));
}

void rank_rma(struct rank *rank)
{
	SCOPED(close_window) struct window window = open_window(64);

	for (enum rma_series series = 0; series < RMA_SERIES; series++) {
		if (rank->leads)
			access_word(rank, &window, series);
		else
			offer_word(rank, &window, series);
	}
}

/* ---- accumulate ---- */

static void access_array(const struct window *window, enum access access, const void *sent)
{
	const MPI_Datatype types[ACCESSES] = {
		[ACCESS_PUT] = MPI_BYTE,
		[ACCESS_SUM_INT32] = MPI_INT32_T,
		[ACCESS_SUM_INT64] = MPI_INT64_T,
		[ACCESS_SUM_DOUBLE] = MPI_DOUBLE,
	};
	MPI_Datatype type = types[access];
	int size = 1;
	int count;

	MPI_Type_size(type, &size);
	count = (int)OPERANDS_LENGTH / size;
	if (access == ACCESS_PUT)
		MPI_Put(sent, count, type, FOLLOWER, 0, count, type, window->handle);
	else
		MPI_Accumulate(sent, count, type, FOLLOWER, 0, count, type, MPI_SUM,
			       window->handle);
	MPI_Win_flush(FOLLOWER, window->handle);
}

static void send_arrays(struct rank *rank, const struct window *window, enum access access,
			const struct operands *operands)
{
	rank_hear(rank);
	for (struct pace pace = rank_pace(rank); pace_step(&pace);) {
		const uint64_t start_ns = now_ns();

		access_array(window, access, operands->sent);
		rank_record(rank, &pace, access, as_gbps(OPERANDS_LENGTH, now_ns() - start_ns),
			    OPERANDS_LENGTH);
		rank_tell(rank, MORE);
		rank_hear(rank);
	}
	rank_tell(rank, STOP);
}

static void check_arrays(const struct rank *rank, const struct window *window,
			 const struct operands *operands)
{
	memcpy(window->memory, operands->before, OPERANDS_LENGTH);
	for (;;) {
		MPI_Win_sync(window->handle);
		rank_tell(rank, MORE);
		if (rank_hear(rank) == STOP)
			return;
		MPI_Win_sync(window->handle);
		rank_require(operands_check(operands, window->memory) == 0);
	}
}

void rank_accumulate(struct rank *rank)
{
	SCOPED(close_window) struct window window = open_window(OPERANDS_LENGTH);

	for (enum access access = 0; access < ACCESSES; access++) {
		SCOPED(operands_free) struct operands operands = {};

		rank_require(operands_make(&operands, access) == 0);
		if (rank->leads)
			send_arrays(rank, &window, access, &operands);
		else
			check_arrays(rank, &window, &operands);
	}
}
