/* The real Slurm and Grid Engine in a lab, with the prologs and epilogs that are shipped. */
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/files.h"
#include "support/jobs.h"

#define SLOTS	  3
#define USAGE_LOG "/var/log/spinet/jobs.jsonl"

#define as_nobody(...) run_ok(0, UNPRIVILEGED, __VA_ARGS__)
#define sbatch(name, slots, line)                                                          \
	as_nobody("sbatch", "--parsable", "-o", name, "--gres", word("spinet:%s", #slots), \
		  "--wrap", line)
#define qsub(name, slots, line)                                                               \
	as_nobody("qsub", "-terse", "-cwd", "-V", "-j", "y", "-o", name, "-l",                \
		  word("spinet_slots=%s", #slots), "-b", "y", "-shell", "n", "/bin/sh", "-c", \
		  line)

/* It leaves a process of another session behind, which the scheduler's kill may miss. */
#define STUBBORN "./spinet stage-in mine count && setsid ./spinet recv never; sleep 100"
#define POLITE	 "./spinet stage-in mine count && echo ran as $SPINET_JOB"

static const char *here(const char *name)
{
	AUTO_FREE char *folder = getcwd(NULL, 0);

	return word("%s/%s", folder, name);
}

/* Jobs are nobody's, who may not be able to reach the build folder. */
static void begin(void)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .slots = SLOTS });
	public_binary();
	run_ok(NO_HOST, "sh", "-c", "cp -r \"${0%/*}/share\" .", bed.binary);
	unlink(USAGE_LOG);
}

static bool has_said(const char *file, const char *text)
{
	return file_exists(file) && strstr(run_ok(NO_HOST, "cat", file), text);
}

static const char *first_line(const char *text)
{
	return word("%.*s", (int)strcspn(text, "\n"), text);
}

static bool prints_nothing(const char *const *words)
{
	return !*command_expect(command_start(0, words), 0);
}

/* assert_eventually() would start a hundred processes a second. */
#define await(condition) assert_eventually((usleep(200000), (condition)))

TEST(test_slurm)
{
	begin();
	setenv("SLURM_CONF", here("slurm/slurm.conf"), 1);
	run_ok(NO_HOST, "share/spinet/lab-slurm", bed.name, here("slurm"), "n1");

	/* The second job has to wait for the first one's slots. */
	const char *killed = first_line(sbatch("killed", 2, STUBBORN));
	const char *next = first_line(sbatch("next", 2, POLITE));

	await(endpoint_number(1, "default", "receives") == 1);
	assert_int_equal(jobs_number(1, "free_slots"), SLOTS - 2);
	assert_int_equal(jobs_number(1, "jobs 0 user"), 65534);
	kill_service(1);
	run_ok(0, "scancel", "-s", "KILL", "--full", killed);
	await(has_said("next", word("ran as slurm-%s", next)));
	await_no_job(1);
	assert_true(has_said(USAGE_LOG, word("\"job\":\"slurm-%s\"", killed)));

	/* An epilog was missed, and the next prolog sweeps. */
	spinet_ok(1, "reserve", "slurm-99999", "--slots", "3");
	sbatch("swept", 3, POLITE);
	await(has_said("swept", "ran as"));
	await_no_job(1);

	assert_contains(command_expect(command_start(0, WORDS("sbatch", "--gres", "spinet:4",
							      "--wrap", "true")),
				       1),
			"not available");
	write_text("broken.c", "}");
	sbatch("unlisted", 1, "./spinet stage-in mine broken.c");
	await(has_said("unlisted", "broken.c:1"));
	await_no_job(1);

	/* Slurm knows nothing of this reservation, so its job goes back into the queue. */
	spinet_ok(1, "reserve", "private", "--slots", "3");

	const char *requeued = first_line(sbatch("requeued", 1, POLITE));

	await(strstr(run_ok(0, "scontrol", "show", "job", requeued),
		     "JobState=PENDING Reason=BeginTime"));
	spinet_ok(1, "release", "private");
	await(has_said("requeued", "ran as"));
	await(prints_nothing(WORDS("squeue", "--noheader")));
	assert_string_equal(run_ok(0, "sinfo", "--noheader", "--format", "%t"), "idle\n");
	await_no_job(1);
}

TEST(test_grid_engine)
{
	begin();
	setenv("SGE_ROOT", here("sge"), 1);
	setenv("SGE_QMASTER_PORT", "6444", 1);
	setenv("SGE_EXECD_PORT", "6445", 1);
	run_ok(0, word("%s/tests/net/lab-sge", getenv("SPINET_SOURCE")),
	       here("share/spinet/sge-configure"));
	await(strstr(run_ok(0, "env", "SGE_SINGLE_LINE=1", "sh", "-c",
			    "qconf -se n0 | grep ^load_values"),
		     "spinet_slots=3"));

	const char *killed = first_line(qsub("killed", 2, STUBBORN));
	const char *next = first_line(qsub("next", 2, POLITE));

	await(endpoint_number(0, "default", "receives") == 1);
	assert_int_equal(jobs_number(0, "free_slots"), SLOTS - 2);

	/* A sweep takes only what has no job. */
	spinet_ok(0, "reserve", "sge-99999.1", "--slots", "1");
	run_ok(0, "share/spinet/sge-sweep");
	assert_string_equal(spinet_ok(0, "jobs", "--names"), word("sge-%s\n", killed));

	kill_service(0);
	run_ok(0, "qdel", killed);
	await(has_said("next", "spinet: usage:"));
	assert_true(has_said("next", word("ran as sge-%s\n", next)));
	await_no_job(0);

	/* Grid Engine takes this request, but the node does not. */
	qsub("fractional", 1.5, POLITE);
	await(has_said("fractional", "--slots"));
	qsub("last", 1, POLITE);
	await(has_said("last", "ran as"));
	assert_true(prints_nothing(WORDS("qstat", "-f", "-qs", "E")));
	await_no_job(0);
}

TEST(test_the_experiment)
{
	AUTO_JSON json_t *rows = parse_json(
		spinet_ok(NO_HOST, "bench", "jobs", "--quick", "--json", "--timeline", "jobs.svg"));

	assert_int_equal(json_array_size(rows), 2);
	assert_true(json_number_value(member_at(rows, "0 spinet")) >
		    json_number_value(member_at(rows, "1 spinet")));
	assert_true(has_said("jobs.svg", ">8</text>\n</svg>\n"));
}

/* Their packages would start daemons, so tools/bootstrap only unpacks them. */
static bool install_schedulers(void)
{
	const char *folder = getenv("SPINET_SCHEDULERS");
	AUTO_FREE char *options = NULL;

	if (!folder || asprintf(&options, "lowerdir=%s/usr:/usr", folder) < 0 ||
	    mount("overlay", "/usr", "overlay", MS_RDONLY, options) < 0) {
		perror("cannot mount the schedulers of $SPINET_SCHEDULERS, which tools/bootstrap fetches");
		return false;
	}
	return mount("tmpfs", "/var/log", "tmpfs", 0, "mode=755") == 0 &&
	       mkdir("/var/log/spinet", 0755) == 0;
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_slurm),
		BED_TEST(test_grid_engine),
		BED_TEST(test_the_experiment),
	};

	bed_begin("schedulers", count > 1 ? arguments[1] : NULL);
	return install_schedulers() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}
