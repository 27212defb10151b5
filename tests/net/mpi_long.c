/* More of what mpi.c tests: seeds, hosts, faults, engines and lengths. */
#include "support/mpi_job.h"

TEST(test_many_random_programs)
{
	bed_pair();
	EACH_MPI(mpi)
		compare_random_programs(
			&(struct comparison){ mpi, 1, 1000, 60, { "0", "1M", "64M" } });
}

TEST(test_random_programs_on_more_ranks)
{
	bed_switch(3);
	compare_random_programs(&(struct comparison){ KIND_OPENMPI, 2, 2000, 10, { "1M", "64M" } });
	compare_random_programs(&(struct comparison){ KIND_MPICH, 1, 3000, 3, { "64M" } });
}

TEST(test_random_programs_under_faults)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 },
		.faults = { .loss = 0.01,
			    .duplicate = 0.01,
			    .reorder = 0.01,
			    .corrupt = 0.002,
			    .seed = 1 },
	});
	EACH_MPI(mpi)
		compare_random_programs(&(struct comparison){ mpi, 1, 4000, 5, { "600K", "64M" } });

	/* Over TCP, Open MPI has no windows for a program with threads. */
	run_offloaded(KIND_OPENMPI, OFFLOADED, mpi_program(KIND_OPENMPI, "cases"), "threads");
	run_offloaded(KIND_OPENMPI, OFFLOADED, mpi_program(KIND_OPENMPI, "cases"),
		      "sends_in_reverse", "receives_in_reverse", "synchronous_waits",
		      "long_receives", "cancel_races", "contention");
	assert_faults_happened();
}

TEST(test_random_programs_between_engines)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = "socket,generic" });
	compare_random_programs(
		&(struct comparison){ KIND_OPENMPI, 1, 5000, 5, { "600K", "64M" } });
}

TEST(test_netpipe_and_lammps_on_a_clean_link)
{
	bed_pair();
	EACH_MPI(mpi)
		check_netpipe(mpi, "8388608");
	check_lammps(500);
}

TEST(test_a_rank_without_spinet_ends_the_job)
{
	bed_pair();

	struct command *job = start_job(
		KIND_OPENMPI, "sh", "-c",
		"test $OMPI_COMM_WORLD_RANK = 0 && exec \"$0\" mpi \"$1\"; exec \"$1\" sleeps",
		bed.binary, mpi_program(KIND_OPENMPI, "cases"));

	job_await(job, "every rank must run under spinet mpi");
	command_expect(job, 1);
}

TEST(test_the_benchmark)
{
	AUTO_JSON json_t *rows = parse_json(
		spinet_ok(NO_HOST, "bench", "mpi", "--quick", "--rounds", "1", "--json"));

	assert_int_equal(json_array_size(rows), 12);
	assert_true(json_number_value(member_at(rows, "0 peers openmpi-thread")) > 0);
	assert_true(json_number_value(member_at(rows, "7 references mpich-tso")) > 0);
	assert_true(json_number_value(member_at(rows, "7 spinet")) > 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_many_random_programs),
		BED_TEST(test_random_programs_on_more_ranks),
		BED_TEST(test_random_programs_under_faults),
		BED_TEST(test_random_programs_between_engines),
		BED_TEST(test_netpipe_and_lammps_on_a_clean_link),
		BED_TEST(test_a_rank_without_spinet_ends_the_job),
		BED_TEST(test_the_benchmark),
	};

	bed_begin("mpi_long", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
