/* Busy nodes, arrays, jobs on several hosts, and what users put into a job's environment. */
#include <string.h>
#include <sys/stat.h>

#include "support/files.h"
#include "support/jobs.h"
#include "support/schedulers.h"

#define NAMELESS "echo \"no job: [$SPINET_JOB]\""
#define PATIENT	 (POLITE "; until [ -e go ]; do sleep 0.2; done")

#define srun(...) \
	command_start(0, WORDS(UNPRIVILEGED, "env", "HOSTNAME=login", "srun", __VA_ARGS__))

static bool slurm_says(const char *job, const char *text)
{
	return strstr(run_ok(0, "scontrol", "show", "job", job), text);
}

/* Slurm knows nothing of one reservation. The last task has the array's number, and goes alone. */
static void check_slurm_requeues_one_task(void)
{
	const char *array = sbatch("task%a", PATIENT, "--array=1-2", "--gres=spinet:1",
				   "--nodelist=n1", "--hold");

	spinet_ok(1, "reserve", "private", "--slots", word("%d", SLOTS - 1));
	run_ok(0, "scontrol", "release", word("%s_1", array));
	await(has_said("task1", "ran as"));
	run_ok(0, "scontrol", "release", word("%s_2", array));
	await(slurm_says(word("%s_2", array), "JobState=PENDING Reason=BeginTime"));
	assert_true(slurm_says(word("%s_1", array), "Restarts=0"));

	const char *refusal = command_expect(srun("-w", "n1", "--gres=spinet:1", "true"), 1);

	assert_contains(refusal, "0 of 3 are free");
	assert_null(strstr(refusal, "back into the queue"));
	spinet_ok(1, "release", "private");
	await(has_said("task2", "ran as"));
	write_text("go", "");
}

TEST(test_slurm)
{
	const char *line = "./spinet stage-in mine count; case $SLURM_PROCID in "
			   "0) ./spinet send n1 letter;; 1) ./spinet recv got;; esac";

	slurm_start("n0", "n1");
	write_text("letter", "from n0 to n1");
	command_expect(srun("-N2", "--gres=spinet:1", "sh", "-ec", line), 0);
	assert_true(has_said("got", "from n0 to n1"));

	sbatch("heir", NAMELESS, "--export=ALL,SPINET_JOB=slurm-1");
	await(has_said("heir", "no job: []"));
	sbatch("unknown", "./spinet stage-in mine count --job absent", "--gres=spinet");
	await(has_said("unknown", "job absent has no reservation"));
	await(!*run_ok(0, "squeue", "--noheader"));
	check_slurm_requeues_one_task();
	slurm_await_idle(0);
	slurm_await_idle(1);
}

/* The prolog is root's. It takes the request from neither a folder's name nor a variable. */
static void check_sge_environment(void)
{
	const char *folder = "odd\nhard resource_list: spinet_slots=3,\nx";
	const char *line =
		"here=$PWD; cd \"$0\" && qsub -wd $here -v SGE_JOB_SPOOL_DIR=$here -j y "
		"-o odd.out -l spinet_slots=1 -b y -shell n $here/spinet stage-in mine count";

	assert_int_equal(mkdir(folder, 0755), 0);
	run_ok(0, UNPRIVILEGED, "sh", "-c", line, folder);
	await(has_said("odd.out", "\"slots\":1,\"resident\":1,"));
	assert_false(file_exists("environment"));
	qsub("heir", NAMELESS, "-v", "SPINET_JOB=sge-1");
	await(has_said("heir", "no job: []"));
}

TEST(test_grid_engine)
{
	sge_start();
	check_sge_environment();

	/* Grid Engine takes this request, but the node does not. */
	qsub("fractional", POLITE, "-l", "spinet_slots=1.5");
	await(has_said("fractional", "--slots"));

	const char *array = qsub("task$TASK_ID", PATIENT, "-t", "1-2", "-l", "spinet_slots=1");
	const int digits = (int)strcspn(array, ".");

	await(has_said("task1", word("ran as sge-%.*s.1\n", digits, array)));
	await(has_said("task2", word("ran as sge-%.*s.2\n", digits, array)));
	run_ok(0, "share/spinet/sge-sweep");
	assert_int_equal(jobs_number(0, "free_slots"), SLOTS - 2);
	write_text("go", "");
	sge_await_idle();

	/* A sensor that is behind the times. Grid Engine starts it anew when its file changes. */
	write_text(
		"share/spinet/sge-sensor",
		"#!/bin/sh\nwhile read -r _; do printf 'begin\\nn0:spinet_slots:9\\nend\\n'; done\n");
	sge_await_load(9);
	spinet_ok(0, "reserve", "private", "--slots", "3");
	qsub("again", POLITE, "-l", "spinet_slots=1");
	await(has_said("again", "back into the queue"));
	spinet_ok(0, "release", "private");
	await(has_said("again", "ran as"));
	sge_await_idle();
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_slurm),
		BED_TEST(test_grid_engine),
	};

	if (!schedulers_begin("schedulers-long", count > 1 ? arguments[1] : NULL))
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
