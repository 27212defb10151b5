#include "support/mpi_job.h"

#include <signal.h>
#include <string.h>

#include "support/files.h"

#define JOB_PATIENCE_MS 240000
#define FINALIZE_MS	500
#define SUMMARY_START	"{\"ranks\""

void job_await(struct command *job, const char *text)
{
	const uint64_t limit = now_ms() + JOB_PATIENCE_MS;

	while (command_is_running(job) && !strstr(command_output(job), text)) {
		if (now_ms() > limit)
			fail_msg("the job hangs, and has said: %s", command_output(job));
		usleep(10000);
	}
	assert_contains(command_output(job), text);
}

const char *job_finish(struct command *job, enum mpi_kind mpi, const char *last)
{
	job_await(job, last);
	for (const uint64_t end = now_ms() + FINALIZE_MS;
	     command_is_running(job) && now_ms() < end;)
		usleep(10000);
	if (mpi == KIND_MPICH && command_is_running(job)) {
		kill(command_pid(job), SIGTERM);
		assert_eventually(!command_is_running(job));
	} else {
		command_expect(job, 0);
	}
	return command_output(job);
}

static void release_json(void *json)
{
	json_decref(json);
}

json_t *job_summary(struct command *job, enum mpi_kind mpi)
{
	const char *text = strstr(job_finish(job, mpi, SUMMARY_START), SUMMARY_START);
	json_t *summary = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);

	assert_non_null(summary);
	bed_defer(release_json, summary);
	return summary;
}

const char *mpi_program(enum mpi_kind mpi, const char *name)
{
	return word("%.*s/tests/mpi/%s/%s", (int)(strrchr(bed.binary, '/') - bed.binary),
		    bed.binary, mpi_kind_name(mpi), name);
}

uint64_t summary_total(json_t *summary, const char *list, const char *call, const char *way,
		       const char *key)
{
	uint64_t total = 0;
	size_t index;
	json_t *row;

	json_array_foreach(member_at(summary, list), index, row) {
		if ((!call || strcmp(text_at(row, "call"), call) == 0) &&
		    (!way || strcmp(text_at(row, "way"), way) == 0))
			total += number_at(row, key);
	}
	return total;
}

json_t *compare_random_programs(const struct comparison *comparison)
{
	const enum mpi_kind mpi = comparison->mpi;
	const char *each = word("--ranks-per-host=%u", comparison->ranks_per_host);
	const char *program = mpi_program(mpi, "random");
	const char *first = word("%u", comparison->first_seed);
	const char *seeds = word("%u", comparison->seeds);
	json_t *summary = NULL;

	run_job(mpi, each, program, first, seeds, "plain");
	for (size_t i = 0; i < ARRAY_SIZE(comparison->heaps) && comparison->heaps[i]; i++) {
		summary = run_offloaded(mpi, each, OFFLOADED, "--heap", comparison->heaps[i],
					program, first, seeds, "offloaded");
		for (uint32_t rank = 0; rank < number_at(summary, "ranks"); rank++) {
			const char *plain = word("plain.%u", rank);

			assert_contains(run_ok(NO_HOST, "grep", "-m1", "ints", plain), "ints");
			run_ok(NO_HOST, "diff", "-U8", plain, word("offloaded.%u", rank));
		}
	}
	return summary;
}

/* ---- Programs from Debian ---- */

struct traffic {
	uint64_t link; /* what n0's interface has sent */
	uint64_t ip;   /* the part of it that came from the kernel's stack, and so all of TCP */
};

static uint64_t number_from(const char *script)
{
	return strtoull(run_ok(0, "sh", "-c", script), NULL, 10);
}

static struct traffic traffic_now(void)
{
	return (struct traffic){
		number_from("ip -s link show eth0 | awk '/TX:/ { getline; print $1 }'"),
		number_from("nstat -asz IpExtOutOctets | awk '/Octets/ { print $2 }'"),
	};
}

/* The two ranks send about as much. */
static void assert_spinet_carried(json_t *summary, struct traffic before)
{
	const uint64_t sent = summary_total(summary, "offloaded", "send", NULL, "bytes");
	const struct traffic after = traffic_now();
	const uint64_t ip = after.ip - before.ip;

	assert_true(sent > 4 * MIB);
	assert_in_range(ip, 1, sent / 10);
	assert_in_range(after.link - before.link - ip, sent / 3, 2 * sent);
}

void check_netpipe(enum mpi_kind mpi, const char *longest)
{
	const struct traffic before = traffic_now();
	struct command *job =
		start_job(mpi, OFFLOADED, mpi == KIND_MPICH ? "NPmpich2" : "NPopenmpi", "-i", "-n",
			  "3", "-u", longest, "-o", "netpipe.out");

	assert_spinet_carried(job_summary(job, mpi), before);
	assert_contains(command_output(job), "Integrity check passed");
	if (strstr(command_output(job), "Integrity check failed"))
		fail_msg("%s", command_output(job));
}

/* Debian builds it for Open MPI only. With two ranks, no order of a sum can differ. */
void check_lammps(uint32_t steps)
{
	const char *input = word("%s/examples/mpi/melt.lammps", getenv("SPINET_SOURCE"));

#define LAMMPS(result)                                                              \
	"lmp", "-in", input, "-log", "none", "-var", "cells", "8", "-var", "steps", \
		word("%u", steps), "-var", "result", result
	job_finish(start_job(KIND_OPENMPI, LAMMPS("plain")), KIND_OPENMPI, "Total wall time");

	const struct traffic before = traffic_now();

	assert_spinet_carried(run_offloaded(KIND_OPENMPI, OFFLOADED, LAMMPS("offloaded")), before);
	assert_true(number_from("wc -l <plain") > 2048);
	run_ok(NO_HOST, "cmp", "plain", "offloaded");
}
