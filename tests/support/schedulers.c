#include "support/schedulers.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/files.h"
#include "support/jobs.h"

/* Their packages would start daemons, so tools/bootstrap only unpacks them. */
bool schedulers_begin(const char *name, const char *pattern)
{
	const char *folder = getenv("SPINET_SCHEDULERS");
	AUTO_FREE char *options = NULL;

	bed_begin(name, pattern);
	if (!folder || asprintf(&options, "lowerdir=%s/usr:/usr", folder) < 0 ||
	    mount("overlay", "/usr", "overlay", MS_RDONLY, options) < 0) {
		perror("cannot mount the schedulers of $SPINET_SCHEDULERS, which tools/bootstrap fetches");
		return false;
	}
	return mount("tmpfs", "/var/log", "tmpfs", 0, "mode=755") == 0 &&
	       mkdir("/var/log/spinet", 0755) == 0;
}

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
	write_text("broken.c", "}");
}

bool has_said(const char *file, const char *text)
{
	return file_exists(file) && strstr(run_ok(NO_HOST, "cat", file), text);
}

const char *first_line(const char *text)
{
	return word("%.*s", (int)strcspn(text, "\n"), text);
}

static bool prints_nothing(const char *const *words)
{
	return !*command_expect(command_start(0, words), 0);
}

void slurm_start(const char *first, const char *second)
{
	begin();
	setenv("SLURM_CONF", here("slurm/slurm.conf"), 1);
	run_ok(NO_HOST, "share/spinet/lab-slurm", bed.name, here("slurm"), first, second);
}

void slurm_await_idle(uint32_t host)
{
	await(prints_nothing(WORDS("squeue", "--noheader")));
	await(strcmp(run_ok(0, "sinfo", "--noheader", "--format", "%t"), "idle\n") == 0);
	await_no_job(host);
	assert_int_equal(count_entries(word("/run/spinet-jobs/n%u", host)), 0);
}

void sge_await_load(uint32_t slots)
{
	await(strstr(run_ok(0, "env", "SGE_SINGLE_LINE=1", "sh", "-c",
			    "qconf -se n0 | grep ^load_values"),
		     word("spinet_slots=%u", slots)));
}

void sge_start(void)
{
	begin();
	setenv("SGE_ROOT", here("sge"), 1);
	setenv("SGE_QMASTER_PORT", "6444", 1);
	setenv("SGE_EXECD_PORT", "6445", 1);
	run_ok(0, word("%s/tests/net/lab-sge", getenv("SPINET_SOURCE")),
	       here("share/spinet/sge-configure"));
	sge_await_load(SLOTS);
}

void sge_await_idle(void)
{
	await_no_job(0);
	assert_true(prints_nothing(WORDS("qstat", "-f", "-qs", "E")));
}
