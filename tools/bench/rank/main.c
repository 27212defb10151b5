/* Usage: PROGRAM BENCHMARK quick|full CORE CORE FILE. Ranks take the cores, or "any", by turns. */
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>

#include "bench/content.h"
#include "bench/rank/rank.h"
#include "lab/lab.h"

#define CONTROL_TAG 0

enum {
	WORD_BENCHMARK = 1,
	WORD_LENGTH,
	WORD_CORES,
	WORD_FILE = WORD_CORES + 2,
	WORDS
};

static const struct {
	const char *name;
	void (*run)(struct rank *rank);
} benchmarks[] = {
	{ "datatypes", rank_datatypes },
	{ "rate", rank_rate },
	{ "matching", rank_matching },
	{ "accumulate", rank_accumulate },
	{ "rma", rank_rma },
	{ "mpi", rank_program },
	{ "collectives", rank_collectives },
	{ "latency", rank_latency },
	{ BROADCAST_SHORT_NAME, rank_short_broadcast },
	{ BROADCAST_LONG_NAME, rank_long_broadcast },
};

void cli_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
}

void rank_require(bool holds)
{
	if (!holds)
		exit(CLI_FAILURE);
}

#define die(...) (cli_note(__VA_ARGS__), exit(CLI_FAILURE))

void rank_expect_word(uint64_t found, uint64_t expected)
{
	rank_require(content_check_word(found, expected) == 0);
}

void rank_record(struct rank *rank, const struct pace *pace, uint32_t series, double value,
		 uint64_t bytes)
{
	const struct case_sample sample = { series, value };

	rank->payload += bytes;
	if (pace_is_timed(pace) && fwrite(&sample, sizeof(sample), 1, rank->samples) != 1)
		die("cannot keep a sample: %s", strerror(errno));
}

void rank_tell(const struct rank *rank, uint64_t word)
{
	MPI_Send(&word, 1, MPI_UINT64_T, rank->leads ? FOLLOWER : LEADER, CONTROL_TAG, WORLD);
}

uint64_t rank_hear(const struct rank *rank)
{
	uint64_t word = 0;

	MPI_Recv(&word, 1, MPI_UINT64_T, rank->leads ? FOLLOWER : LEADER, CONTROL_TAG, WORLD,
		 MPI_STATUS_IGNORE);
	return word;
}

/* Only this thread: a progress thread that MPI_Init() has started may still use any core. */
static void pin(const char *core)
{
	cpu_set_t cores;

	if (strcmp(core, "any") == 0)
		return;
	CPU_ZERO(&cores);
	CPU_SET(strtoul(core, NULL, 10), &cores);
	if (sched_setaffinity(0, sizeof(cores), &cores) < 0)
		die("cannot move to core %s: %s", core, strerror(errno));
}

static uint64_t read_counter(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char text[32];

	if (!file || !fgets(text, sizeof(text), file))
		die("cannot read %s: %s", path, strerror(errno));
	return strtoull(text, NULL, 10);
}

static uint64_t link_bytes(void)
{
	return read_counter("/sys/class/net/" LAB_INTERFACE "/statistics/rx_bytes") +
	       read_counter("/sys/class/net/" LAB_INTERFACE "/statistics/tx_bytes");
}

static void run_named(struct rank *rank, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++)
		if (strcmp(name, benchmarks[i].name) == 0)
			return benchmarks[i].run(rank);
	die("no benchmark is called '%s'", name);
}

/* The hosts share a kernel, so an MPI may find a shorter way than the link. */
static void run_on_link(struct rank *rank, const char *name)
{
	uint64_t before;
	uint64_t carried;

	MPI_Barrier(WORLD);
	before = link_bytes();
	run_named(rank, name);
	MPI_Barrier(WORLD);
	carried = link_bytes() - before;
	if (carried < rank->payload)
		die("MPI moved %" PRIu64 " bytes, but the link carried only %" PRIu64,
		    rank->payload, carried);
}

/* The file gets its name when all is done and checked, since MPI_Finalize() may never return. */
static void lead(struct rank *rank, const char *name, const char *path)
{
	char draft[PATH_MAX];

	snprintf(draft, sizeof(draft), "%s.draft", path);
	rank->samples = fopen(draft, "we");
	if (!rank->samples)
		die("cannot make %s: %s", draft, strerror(errno));
	run_on_link(rank, name);
	if (fclose(rank->samples) != 0 || rename(draft, path) < 0)
		die("cannot write %s: %s", path, strerror(errno));
}

int main(int argc, char **argv)
{
	struct rank rank = {};
	int number = 0;
	int ranks = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &number);
	MPI_Comm_size(WORLD, &ranks);
	if (argc != WORDS || ranks < 2)
		die("this program is for 'spinet bench' to start");
	rank.leads = number == LEADER;
	rank.quick = strcmp(argv[WORD_LENGTH], "quick") == 0;
	pin(argv[WORD_CORES + number % 2]);
	if (rank.leads)
		lead(&rank, argv[WORD_BENCHMARK], argv[WORD_FILE]);
	else
		run_on_link(&rank, argv[WORD_BENCHMARK]);
	MPI_Finalize();
	return CLI_SUCCESS;
}
