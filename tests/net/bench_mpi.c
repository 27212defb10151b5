/* The benchmarks beside MPI: their rows, and MPIs that are missing, hang or avoid the link. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "support/files.h"
#include "support/report.h"

#define LABS "/run/spinet-lab"

#define BRIEFLY "--quick", "--rounds", "1"

/* With only the test's folder on its PATH. */
#define start_bench_apart(...) \
	command_start(NO_HOST, WORDS("env", "PATH=.", bed.binary, "bench", __VA_ARGS__))

static const struct {
	const char *name;
	size_t rows;
	size_t floors;
	const char *reference; /* of its last row */
} expected[] = {
	{ "datatypes", 4, 7, "spinet-bulk" }, { "rma", 4, 6, "target-polls" },
	{ "accumulate", 4, 3, "spinet-put" }, { "rate", 1, 2, NULL },
	{ "matching", 2, 1, "one-posted" },
};

static void assert_positive(json_t *row, const char *path)
{
	assert_true(json_number_value(member_at(row, path)) > 0);
}

TEST(test_every_benchmark_has_both_mpis)
{
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		AUTO_JSON json_t *rows = parse_json(
			spinet_ok(NO_HOST, "bench", expected[i].name, BRIEFLY, "--json"));
		size_t floors = 0;
		size_t next;
		json_t *row;

		assert_int_equal(json_array_size(rows), expected[i].rows);
		json_array_foreach(rows, next, row) {
			assert_positive(row, "spinet");
			assert_positive(row, "peers openmpi");
			assert_positive(row, "peers mpich");
			floors += json_array_size(member_at(row, "floors"));
		}
		assert_int_equal(floors, expected[i].floors);
		if (expected[i].reference)
			assert_positive(rows,
					word("%zu references %s", next - 1, expected[i].reference));
	}
	assert_int_equal(count_entries(LABS), 0);
}

TEST(test_collectives_have_a_floor_and_cpu_time_for_each_case)
{
	AUTO_JSON json_t *rows =
		parse_json(spinet_ok(NO_HOST, "bench", "collectives", BRIEFLY, "--json"));

	assert_int_equal(json_array_size(rows), 12);
	for (size_t i = 0; i < json_array_size(rows); i += 2) {
		json_t *row = json_array_get(rows, i);

		assert_positive(row, "spinet");
		assert_positive(row, "peers openmpi");
		assert_int_equal(json_array_size(member_at(row, "floors")), 1);
	}
	assert_positive(rows, "11 spinet");
	assert_positive(rows, "11 references bare-loop");
	assert_positive(rows, "11 references openmpi-tso");
}

TEST(test_missing_mpis_are_named_and_left_out)
{
	const char *output = command_expect(start_bench_apart("datatypes", BRIEFLY), 0);

	assert_contains(output, "openmpi is left out");
	assert_contains(output, "mpich is left out");
	assert_contains(output, "geometric mean");
	assert_contains(output, "aim: median at least 0.6x spinet-bulk");
	assert_null(strstr(output, "floor"));
}

#define REAL_MPICH "mpirun.mpich \"$@\"\n"

/* Leaves a process in a session of its own, and its id in the file `straggler`. */
#define HANG "setsid sleep 600 & echo $! >draft; mv draft straggler; wait\n"

static void stand_in_for_mpich(const char *script)
{
	write_text("mpirun.mpich", word("#!/bin/sh\nPATH=/usr/bin:/bin\n%s", script));
	assert_int_equal(chmod("mpirun.mpich", 0755), 0);
}

static void assert_nothing_is_left(void)
{
	const char *pid = run_ok(NO_HOST, "cat", "straggler");

	assert_true(process_has_ended((pid_t)strtol(pid, NULL, 10)));
	assert_int_equal(count_entries(LABS), 0);
}

TEST(test_an_mpi_that_hangs_at_its_end_still_counts)
{
	stand_in_for_mpich("setsid sleep 600 & echo $! >straggler\n" REAL_MPICH "wait\n");
	assert_contains(command_expect(start_bench_apart("rate", BRIEFLY), 0), "2x mpich");
	assert_nothing_is_left();
}

TEST(test_an_interruption_ends_mpi)
{
	struct command *bench;

	stand_in_for_mpich("echo \"$OMPI_MCA_orte_tmpdir_base\" >folder\n" HANG);
	bench = start_bench_apart("rate", BRIEFLY);
	assert_eventually(file_exists("straggler"));
	run_ok(NO_HOST, "sh", "-c", "test -d \"$(cat folder)\"");
	command_kill(bench, SIGTERM);
	assert_nothing_is_left();
	run_ok(NO_HOST, "sh", "-c", "test ! -e \"$(cat folder)\"");
}

TEST(test_an_mpi_that_avoids_the_link_fails)
{
	stand_in_for_mpich("unset UCX_TLS UCX_NET_DEVICES\n" REAL_MPICH);
	assert_contains(command_expect(start_bench_apart("accumulate", BRIEFLY), 1),
			"but the link carried only");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_benchmark_has_both_mpis),
		BED_TEST(test_collectives_have_a_floor_and_cpu_time_for_each_case),
		BED_TEST(test_missing_mpis_are_named_and_left_out),
		BED_TEST(test_an_mpi_that_hangs_at_its_end_still_counts),
		BED_TEST(test_an_interruption_ends_mpi),
		BED_TEST(test_an_mpi_that_avoids_the_link_fails),
	};

	bed_begin("bench_mpi", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("bench_mpi", tests, NULL, NULL);
}
