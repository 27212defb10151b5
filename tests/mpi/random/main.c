/* Usage: PROGRAM FIRST-SEED SEEDS PREFIX. Each rank writes its trace to PREFIX.RANK. */
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>

#include "mpi/random/random.h"

#define ROUNDS 8

static FILE *trace_file;

static uint64_t next(struct dice *dice)
{
	uint64_t value = dice->state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 31) * UINT64_C(0xd6e8feb86659fd93);
	value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return value ^ value >> 32;
}

int roll(struct dice *dice, int below)
{
	return (int)(next(dice) % (uint64_t)below);
}

struct dice split_off(struct dice *dice)
{
	return (struct dice){ next(dice) };
}

int roll_length(struct dice *dice)
{
	static const int bounds[] = { 1, 4, 4, 30, 30, 400, 400, 400, 3000, 3000, 25000, 90000 };
	const int length = roll(dice, bounds[roll(dice, ARRAY_SIZE(bounds))]);

	return roll(dice, 4) ? (length + UNIT - 1) / UNIT * UNIT : length;
}

void trace(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(trace_file, format, arguments);
	va_end(arguments);
	fputc('\n', trace_file);
}

void trace_ints(const char *what, const int *ints, size_t count)
{
	uint64_t digest = 1;

	for (size_t i = 0; i < count; i++)
		digest = (digest ^ digest >> 29 ^ (uint32_t)ints[i]) * UINT64_C(0xd6e8feb86659fd93);
	trace("%s: %zu ints, %016" PRIx64, what, count, digest);
}

static MPI_Comm roll_comm(struct dice *dice)
{
	struct dice own = { next(dice) + (uint64_t)rank_in(WORLD) };
	MPI_Request request;
	MPI_Comm comm;

	switch (roll(dice, 8)) {
	case 0:
		MPI_Comm_dup(WORLD, &comm);
		return comm;
	case 1:
		MPI_Comm_split(WORLD, 0, roll(&own, 100), &comm);
		return comm;
	case 2:
		MPI_Comm_split(WORLD, roll(&own, 2), roll(&own, 100), &comm);
		return comm;
	case 3:
		MPI_Cart_create(WORLD, 1, (int[]){ size_of(WORLD) }, (int[]){ 1 }, 0, &comm);
		return comm;
	case 4:
		MPI_Comm_idup(WORLD, &comm, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		return comm;
	default:
		return WORLD;
	}
}

static void run_program(uint64_t seed)
{
	struct dice program = { seed };

	for (int round = 0; round < ROUNDS; round++) {
		MPI_Comm comm = roll_comm(&program);
		struct dice dice = split_off(&program);
		const int kind = roll(&dice, 8);

		trace("seed %" PRIu64 ", round %d, kind %d", seed, round, kind);
		if (kind < 5)
			round_of_messages(&dice, comm, (int)(seed % 64) * ROUNDS + round);
		else if (kind < 7)
			round_of_collectives(&dice, comm);
		else
			round_of_accesses(&dice, comm);
		if (comm != WORLD)
			MPI_Comm_free(&comm);
	}
	meet_natively(WORLD);
}

int main(int count, char **words)
{
	static char room[32 << 20];
	char path[PATH_MAX];

	MPI_Init(&count, &words);
	require(count == 4);
	MPI_Buffer_attach(room, sizeof(room));
	snprintf(path, sizeof(path), "%s.%d", words[3], rank_in(WORLD));
	trace_file = fopen(path, "we");
	require(trace_file);
	setlinebuf(trace_file);
	for (uint64_t i = 0; i < strtoull(words[2], NULL, 10); i++)
		run_program(strtoull(words[1], NULL, 10) + i);
	require(fclose(trace_file) == 0);
	return finish();
}
