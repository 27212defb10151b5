/* A job's life under Slurm and under Grid Engine. schedulers_long.c has the rarer turns. */
#include "support/schedulers.h"

#include "support/jobs.h"

/* It leaves a process of another session behind, which the scheduler's kill may miss. */
#define STUBBORN "./spinet stage-in mine count && setsid ./spinet recv never; sleep 100"
#define HEEDLESS (POLITE "; ./spinet stage-in mine broken.c")

TEST(test_slurm)
{
	slurm_start("n1", NULL);

	/* The second job has to wait for the first one's slots. */
	const char *killed = sbatch("killed", STUBBORN, "--gres=spinet:2");
	const char *next = sbatch("next", HEEDLESS, "--gres=spinet:2");

	await(endpoint_number(1, "default", "receives") == 1);
	assert_int_equal(jobs_number(1, "free_slots"), SLOTS - 2);
	assert_int_equal(jobs_number(1, "jobs 0 user"), 65534);
	assert_contains(command_expect(command_start(0, WORDS("sbatch", "--gres", "spinet:4",
							      "--wrap", "true")),
				       1),
			"not available");

	/* An epilog was missed, and the next prolog sweeps. */
	spinet_ok(1, "reserve", "slurm-99999", "--slots", "1");
	kill_service(1);
	run_ok(0, "scancel", "-s", "KILL", "--full", killed);
	await(has_said("next", "broken.c:1"));
	assert_true(has_said("next", word("ran as slurm-%s\n", next)));
	sbatch("swept", POLITE, "--gres=spinet:3");
	await(has_said("swept", "ran as"));
	slurm_await_idle(1);
	assert_true(has_said(USAGE_LOG, word("\"job\":\"slurm-%s\"", killed)));
}

TEST(test_grid_engine)
{
	sge_start();

	const char *killed = qsub("killed", STUBBORN, "-l", "spinet_slots=2");
	const char *next = qsub("next", HEEDLESS, "-l", "spinet_slots=2");

	await(endpoint_number(0, "default", "receives") == 1);
	assert_int_equal(jobs_number(0, "free_slots"), SLOTS - 2);
	assert_contains(command_expect(command_start(0, WORDS("qsub", "-l", "spinet_slots=4", "-b",
							      "y", "true")),
				       1),
			"no suitable queues");

	/* A sweep takes only what has no job. */
	spinet_ok(0, "reserve", "sge-99999.1", "--slots", "1");
	run_ok(0, "share/spinet/sge-sweep");
	assert_string_equal(spinet_ok(0, "jobs", "--names"), word("sge-%s\n", killed));

	kill_service(0);
	run_ok(0, "qdel", killed);
	await(has_said("next", "spinet: usage:"));
	assert_true(has_said("next", word("ran as sge-%s\n", next)));
	assert_true(has_said("next", "broken.c:1"));
	sge_await_idle();
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_slurm),
		BED_TEST(test_grid_engine),
	};

	if (!schedulers_begin("schedulers", count > 1 ? arguments[1] : NULL))
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
