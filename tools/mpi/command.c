/* spinet mpi */
#include <inttypes.h>
#include <string.h>

#include "cli/executables.h"
#include "internal/cleanup.h"
#include "mpi/program.h"
#include "mpi/settings.h"

struct settings {
	enum mpi_kind mpi;
	uint64_t heap;
	bool strict;
	bool summary;
	bool json;
};

static const char *cli_parse_heap(const char *text, void *field)
{
	if (cli_parse_size(text, field) || *(const uint64_t *)field > MPI_LARGEST_HEAP)
		return "a size of up to 63G, such as 256M";
	return NULL;
}

static const struct cli_option options[] = {
	CLI_FLAG(struct settings, summary, "summary",
		 "at the end, say what was offloaded and why the rest was not"),
	CLI_FLAG(struct settings, json, "json", "give that summary in JSON"),
	CLI_FLAG(struct settings, strict, "strict", "fail if the program would run without spinet"),
	CLI_OPTION(struct settings, heap, heap, "heap", "SIZE",
		   "each rank's memory for messages (default: 64M)"),
	CLI_OPTION(struct settings, mpi, mpi, "mpi", "MPI",
		   "openmpi or mpich (default: the program's, or else the launcher's)"),
	{},
};

static int put_variable(const char *name, const char *value)
{
	return value ? setenv(name, value, 1) : unsetenv(name);
}

/* Last, so that a profiler or a sanitizer that is preloaded too sees the program's calls first. */
static int set_environment(const struct settings *settings, const char *library)
{
	const char *others = getenv("LD_PRELOAD");
	const char *format = settings->json ? "json" : settings->summary ? "text" : NULL;
	AUTO_FREE char *preload = NULL;
	char heap[24];

	snprintf(heap, sizeof(heap), "%" PRIu64, settings->heap);
	if (asprintf(&preload, "%s%s%s", others ? others : "", others ? ":" : "", library) < 0) {
		preload = NULL;
		return -1;
	}
	if (put_variable("LD_PRELOAD", preload) < 0 || put_variable(MPI_HEAP_VARIABLE, heap) < 0 ||
	    put_variable(MPI_STRICT_VARIABLE, settings->strict ? "1" : NULL) < 0)
		return -1;
	return put_variable(MPI_SUMMARY_VARIABLE, format);
}

/* Returns NULL, or why nothing can be preloaded. */
static const char *choose_library(const struct settings *settings, const struct linkage *linkage,
				  char library[PATH_MAX])
{
	const enum mpi_kind mpi = settings->mpi != MPI_KINDS ? settings->mpi :
				  linkage->mpi != MPI_KINDS  ? linkage->mpi :
							       program_launcher();

	if (linkage->is_static)
		return "it is linked statically";
	if (mpi == MPI_KINDS)
		return "neither it nor a launcher says which MPI it uses; name that with --mpi";
	if (!cli_find_part("preload", mpi_kind_name(mpi), library))
		return "spinet was built without its MPI; install that one's mpicc and run make";
	if (strpbrk(library, " :"))
		return "spinet's folder has a space or a colon in its path, which LD_PRELOAD forbids";
	return NULL;
}

static int run(const void *parsed, const struct cli_list *words)
{
	const struct settings *settings = parsed;
	const char *program = words->items[0];
	const struct linkage linkage = program_linkage(program);
	char path[PATH_MAX];

	if (!cli_find_program(program, path))
		return cli_fail("cannot run %s: %s", program, strerror(errno));
	if (settings->mpi != MPI_KINDS && linkage.mpi != MPI_KINDS && settings->mpi != linkage.mpi)
		return cli_wrong_call("%s is linked with %s, not with %s", program,
				      mpi_kind_name(linkage.mpi), mpi_kind_name(settings->mpi));

	const char *obstacle = choose_library(settings, &linkage, path);

	if (obstacle && settings->strict)
		return cli_fail("%s cannot be offloaded: %s", program, obstacle);
	if (obstacle)
		cli_note("%s runs with nothing offloaded: %s", program, obstacle);
	else if (set_environment(settings, path) < 0)
		return cli_fail("cannot set the environment: %s", strerror(errno));
	execvp(program, (char *const *)words->items);
	return cli_fail("cannot run %s: %s", program, strerror(errno));
}

const struct cli_command mpi_command = {
	.name = "mpi",
	.operands = "PROGRAM [ARG...]",
	.summary = "Run a rank of an unmodified MPI program, with its messages in handlers",
	.details =
		"Give it to the launcher in the program's place, for every rank of the job:\n"
		"mpirun -n 8 spinet mpi PROGRAM. It needs no root. If a host has no node, the\n"
		"job runs as it would without this, after one line of warning. Options go before\n"
		"PROGRAM, and the summary goes to rank 0's standard error.",
	.min_operands = 1,
	.max_operands = CLI_UNLIMITED,
	.verbatim_after = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .mpi = MPI_KINDS, .heap = MPI_DEFAULT_HEAP),
	.run = run,
};
