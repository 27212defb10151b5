#include "mpi/library/summary.h"

#include <inttypes.h>
#include <string.h>

#include "internal/json.h"
#include "mpi/settings.h"

_Static_assert((int)WAY_IN_PLACE == ROUTE_IN_PLACE && (int)WAY_STAGED == ROUTE_STAGED &&
		       (int)WAY_HELD == ROUTE_HELD && (int)WAY_ONE_HOST == ROUTES,
	       "a route is a way");

#define KEY(name, key, ...)   key,
#define TEXT(name, key, text) text,

struct tally {
	uint64_t calls;
	uint64_t bytes;
};

static const char *const activity_keys[] = { EACH_ACTIVITY(KEY) };
static const char *const way_keys[] = { EACH_WAY(KEY) };
static const char *const way_texts[] = { EACH_WAY(TEXT) };

static struct tally tallies[ACTIVITIES][WAYS];
static bool is_wanted;
static bool is_json;

void summary_open(void)
{
	const char *format = getenv(MPI_SUMMARY_VARIABLE);
	int wishes[] = { format != NULL, format && strcmp(format, "json") == 0 };

	NATIVE(Allreduce)(MPI_IN_PLACE, wishes, 2, MPI_INT, MPI_MAX, job.world);
	is_wanted = wishes[0];
	is_json = wishes[1];
}

void summary_count(enum activity activity, enum way way, uint64_t bytes)
{
	if (!is_wanted)
		return;
	__atomic_add_fetch(&tallies[activity][way].calls, 1, __ATOMIC_RELAXED);
	__atomic_add_fetch(&tallies[activity][way].bytes, bytes, __ATOMIC_RELAXED);
}

void summary_count_native(enum activity activity, enum way way, MPI_Count count, MPI_Datatype type)
{
	MPI_Count size = 0;

	if (!is_wanted || !job.is_offloaded)
		return;
	if (count > 0 && type != MPI_DATATYPE_NULL)
		PMPI_Type_size_x(type, &size);
	summary_count(activity, way, (uint64_t)(size * count));
}

static json_t *rows_of(size_t first_way, size_t end_way)
{
	json_t *rows = json_array();

	for (size_t activity = 0; activity < ACTIVITIES; activity++) {
		for (size_t way = first_way; way < end_way; way++) {
			const struct tally *tally = &tallies[activity][way];

			if (tally->calls)
				json_array_append_new(rows,
						      json_pack("{ss ss sI sI}", "call",
								activity_keys[activity], "way",
								way_keys[way], "calls",
								(json_int_t)tally->calls, "bytes",
								(json_int_t)tally->bytes));
		}
	}
	return rows;
}

static void print_json(FILE *out, int ranks, const char *obstacle)
{
	AUTO_JSON json_t *summary =
		json_pack("{si so so so}", "ranks", ranks, "obstacle", json_any_text(obstacle),
			  "offloaded", rows_of(0, ROUTES), "not_offloaded", rows_of(ROUTES, WAYS));

	json_dumpf(summary, out, 0);
	fputc('\n', out);
}

static void print_rows(FILE *out, size_t first_way, size_t end_way)
{
	for (size_t activity = 0; activity < ACTIVITIES; activity++) {
		for (size_t way = first_way; way < end_way; way++) {
			const struct tally *tally = &tallies[activity][way];

			if (tally->calls)
				fprintf(out, "  %-11s %11" PRIu64 " %15" PRIu64 "  %s\n",
					activity_keys[activity], tally->calls, tally->bytes,
					way_texts[way]);
		}
	}
}

static void print_text(FILE *out, int ranks, const char *obstacle)
{
	if (obstacle) {
		fprintf(out, "spinet: summary of %d ranks: nothing was offloaded: %s\n", ranks,
			obstacle);
		return;
	}
	fprintf(out, "spinet: summary of %d ranks\n%-13s %11s %15s\n", ranks, "offloaded:", "calls",
		"bytes");
	print_rows(out, 0, ROUTES);
	fputs("not offloaded:\n", out);
	print_rows(out, ROUTES, WAYS);
	fputs("  other collectives, partitioned messages and files, which are not counted\n", out);
}

void summary_print(const char *obstacle)
{
	AUTO_FREE char *text = NULL;
	size_t length = 0;
	int ranks;
	int rank;

	if (!is_wanted)
		return;
	is_wanted = false;
	PMPI_Comm_size(job.world, &ranks);
	PMPI_Comm_rank(job.world, &rank);
	NATIVE(Allreduce)
	(MPI_IN_PLACE, tallies, sizeof(tallies) / sizeof(uint64_t), MPI_UINT64_T, MPI_SUM,
	 job.world);

	/* In one write, which the launcher does not mix with other ranks' lines. */
	FILE *out = rank == 0 ? open_memstream(&text, &length) : NULL;

	if (!out)
		return;
	(is_json ? print_json : print_text)(out, ranks, obstacle);
	fclose(out);
	fflush(stdout);
	fputs(text, stderr);
}
