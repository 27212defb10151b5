/* Unmodified MPI programs under `spinet mpi`, on both MPIs. mpi_long.c has the wider sweeps. */
#include <signal.h>
#include <string.h>

#include "support/files.h"
#include "support/mpi_job.h"

#define WARNING "spinet: the job runs with nothing offloaded: rank 1 on n1: "

static void assert_offloaded(json_t *summary, const char *call, const char *way)
{
	if (!summary_total(summary, "offloaded", call, way, "calls"))
		fail_msg("no %s was %s", call, way ? way : "offloaded");
}

static void assert_left(json_t *summary, const char *call, const char *way, uint64_t calls)
{
	assert_int_equal(summary_total(summary, "not_offloaded", call, way, "calls"), calls);
}

TEST(test_random_programs_get_what_they_would_without)
{
	static const char *const calls[] = { "send",	  "receive", "broadcast", "reduce",
					     "allreduce", "put",     "get",	  "accumulate" };

	bed_pair();
	EACH_MPI(mpi) {
		json_t *summary = compare_random_programs(
			&(struct comparison){ mpi, 1, 1, 8, { "600K", "64M" } });

		for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
			assert_offloaded(summary, calls[i], "in_place");
			assert_offloaded(summary, calls[i], "staged");
		}
	}
}

TEST(test_several_ranks_on_a_host)
{
	bed_pair();
	assert_offloaded(
		compare_random_programs(&(struct comparison){ KIND_OPENMPI, 2, 100, 4, { "64M" } }),
		"allreduce", NULL);
}

TEST(test_what_random_programs_miss)
{
	bed_pair();
	EACH_MPI(mpi) {
		const char *cases = mpi_program(mpi, "cases");
		json_t *summary = run_offloaded(
			mpi, OFFLOADED, cases, "sends_in_reverse", "receives_in_reverse",
			"long_receives", "synchronous_waits", "native_goes_on", "cancel_races",
			"errors", "lifetimes", "contention", "unattended", "never_waits",
			"not_offloaded", "wide_counts", "empty_parts");

		assert_int_equal(summary_total(summary, "offloaded", "send", "held", "calls"), 0);
		assert_left(summary, "barrier", "one_host", 2);
		assert_left(summary, "send", "intercommunicator", 2);
		assert_left(summary, "send", "unfollowed", 1);
		assert_left(summary, "allreduce", "operation", 2);
		assert_left(summary, "put", "window_kind", 2);

		summary = run_offloaded(mpi, OFFLOADED, "--heap", "0", cases, "threads",
					"waits_elsewhere", "synchronous_waits", "lifetimes");
		assert_offloaded(summary, "send", "held");
		assert_offloaded(summary, "receive", "held");
		assert_left(summary, "allreduce", "no_group", 180);
		run_offloaded(mpi, OFFLOADED, cases, "threads", "files");
	}
}

TEST(test_fortran_in_each_binding)
{
	static const char *const bindings[] = { "HEADER", "MODULE", "F08" };

	bed_pair();
	EACH_MPI(mpi) {
		for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
			json_t *summary =
				run_offloaded(mpi, OFFLOADED, mpi_program(mpi, bindings[i]));

			/* Two sends, two receives and three collectives, on two ranks. */
			assert_int_equal(summary_total(summary, "offloaded", NULL, NULL, "calls"),
					 14);
			assert_left(summary, NULL, NULL, 0);
		}
	}
}

TEST(test_netpipe_and_lammps_at_one_percent_loss)
{
	struct lab_status status;

	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 },
				    .faults = { .loss = 0.01, .seed = 1 } });
	EACH_MPI(mpi)
		check_netpipe(mpi, "524288");
	check_lammps(60);
	assert_int_equal(lab_status(&bed, &status), 0);
	assert_true(status.counts.lost > 0);
}

TEST(test_the_halo_example_as_an_ordinary_user)
{
	const char *build = word("%.*s", (int)(strrchr(bed.binary, '/') - bed.binary), bed.binary);
	const char *halo = word("%s/examples/mpi/halo-mpich", build);

	bed_pair();
	run_ok(NO_HOST, "cp", "-r", bed.binary, word("%s/libexec", build), halo, ".");
	run_ok(NO_HOST, "chmod", "-R", "a+rX", ".");

	const char *plain = strstr(run_job(KIND_MPICH, halo, "3"), "heat ");

	assert_non_null(plain);

	const char *heat = word("%.*s\n", (int)strcspn(plain, "\n"), plain);
	const char *output = job_finish(start_job(KIND_MPICH, UNPRIVILEGED, "./spinet", "mpi",
						  "--strict", "--summary", "./halo-mpich", "3"),
					KIND_MPICH, "not offloaded:");

	assert_contains(output, heat);
	assert_contains(output, "  send                 12         3145728  in place\n");
}

TEST(test_a_host_without_a_node)
{
	bed_pair();
	spinet_ok(1, "unload");
	EACH_MPI(mpi) {
		const char *cases = mpi_program(mpi, "cases");
		const char *output = run_job(mpi, bed.binary, "mpi", cases, "lifetimes");
		struct command *strict = start_job(mpi, OFFLOADED, cases, "lifetimes");

		assert_contains(output, WARNING);
		assert_null(strstr(strstr(output, WARNING) + 1, "spinet: "));
		assert_eventually(!command_is_running(strict));
		assert_contains(command_output(strict),
				"the job cannot be offloaded: rank 1 on n1");
		assert_null(strstr(command_output(strict), "finished"));
		if (mpi == KIND_OPENMPI)
			command_expect(strict, 1);
	}
}

TEST(test_a_job_on_one_host_says_that_nothing_is_offloaded)
{
	const char *cases = mpi_program(KIND_MPICH, "cases");

	bed_pair();
	assert_contains(spinet_ok(0, "mpi", cases),
			"nothing offloaded: all its ranks are on one host");
	spinet_fails(0, "cannot be offloaded: all its ranks are on one host", "mpi", "--strict",
		     cases);
}

TEST(test_a_node_that_goes_ends_the_job)
{
	bed_pair();

	struct command *job = start_job(KIND_OPENMPI, OFFLOADED, mpi_program(KIND_OPENMPI, "cases"),
					"until_killed");

	job_await(job, "waiting");
	spinet_ok(1, "unload");
	assert_contains(command_expect(job, 1), "has failed: ");
}

TEST(test_wrong_calls)
{
	const char *mpich = mpi_program(KIND_MPICH, "cases");

	spinet_fails(NO_HOST, "cannot run absent: No such file", "mpi", "absent");
	spinet_fails(NO_HOST, "name that with --mpi", "mpi", "--strict", "true");
	spinet_fails(NO_HOST, "linked statically", "mpi", "--strict", "busybox", "true");
	spinet_fails(NO_HOST, "does not use openmpi", "mpi", "--mpi", "openmpi", "env", mpich);
	spinet_fails(NO_HOST, "does not use mpich", "mpi", "--mpi", "mpich", "env",
		     mpi_program(KIND_OPENMPI, "cases"));
	assert_contains(spinet_ok(NO_HOST, "mpi", "echo", "--heap"), "nothing offloaded");
	assert_contains(spinet_ok(NO_HOST, "mpi", "--mpi", "mpich", "printenv", "LD_PRELOAD"),
			"/preload-mpich\n");
	assert_contains(command_expect(start_spinet(NO_HOST, "mpi", "--mpi", "openmpi", mpich), 2),
			"is linked with mpich");
	assert_contains(command_expect(start_spinet(NO_HOST, "mpi", "--heap", "64G", mpich), 2),
			"63G");
	assert_contains(
		command_expect(start_spinet(NO_HOST, "lab", "mpirun", "--mpi", "x", mpich), 2),
		"openmpi or mpich");
	spinet_fails(NO_HOST, "absent", "lab", "mpirun", "--lab", "absent", mpich);
}

TEST(test_the_launcher_picks_the_mpi_and_passes_the_status_on)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 3 }, .no_load = true });

	/* Only MPICH's launcher sets that variable. */
	const char *output =
		command_expect(start_spinet(NO_HOST, "lab", "mpirun", "--lab", bed.name, "--", "sh",
					    "-c", "echo $PMI_RANK on $(hostname); exit 3",
					    mpi_program(KIND_MPICH, "cases")),
			       3);

	for (uint32_t host = 0; host < 3; host++)
		assert_contains(output, word("%u on n%u\n", host, host));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_random_programs_get_what_they_would_without),
		BED_TEST(test_several_ranks_on_a_host),
		BED_TEST(test_what_random_programs_miss),
		BED_TEST(test_fortran_in_each_binding),
		BED_TEST(test_netpipe_and_lammps_at_one_percent_loss),
		BED_TEST(test_the_halo_example_as_an_ordinary_user),
		BED_TEST(test_a_host_without_a_node),
		BED_TEST(test_a_job_on_one_host_says_that_nothing_is_offloaded),
		BED_TEST(test_a_node_that_goes_ends_the_job),
		BED_TEST(test_wrong_calls),
		BED_TEST(test_the_launcher_picks_the_mpi_and_passes_the_status_on),
	};

	bed_begin("mpi", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
