/* The real Slurm and Grid Engine in a lab, with the prologs and epilogs that are shipped. */
#ifndef SPINET_TESTS_SCHEDULERS_H
#define SPINET_TESTS_SCHEDULERS_H

#include "support/command.h"

#define SLOTS	  3 /* of each node */
#define USAGE_LOG "/var/log/spinet/jobs.jsonl"

/* Each submits a line of shell as nobody, with further options, and gives the job's number. */
#define sbatch(output, line, ...)                                                             \
	first_line(run_ok(0, UNPRIVILEGED, "sbatch", "--parsable", "-o", output, __VA_ARGS__, \
			  "--wrap", line))
#define qsub(output, line, ...)                                                             \
	first_line(run_ok(0, UNPRIVILEGED, "qsub", "-terse", "-cwd", "-V", "-j", "y", "-o", \
			  output, __VA_ARGS__, "-b", "y", "-shell", "n", "/bin/sh", "-c", line))

#define POLITE "./spinet stage-in mine count && echo ran as $SPINET_JOB"

/* assert_eventually() would start a hundred processes a second. */
#define await(condition) assert_eventually((usleep(200000), (condition)))

/* In place of bed_begin(). False if the schedulers are not there. */
bool schedulers_begin(const char *name, const char *pattern);

/* Each makes a lab. Slurm's jobs run on the hosts that are named, and Grid Engine's on n0. */
void slurm_start(const char *first, const char *second);
void sge_start(void);
void sge_await_load(uint32_t slots); /* as its sensor reports */

/* No job is left on the host, and the scheduler would give it another. */
void slurm_await_idle(uint32_t host);
void sge_await_idle(void);

const char *first_line(const char *text);
bool has_said(const char *file, const char *text);

#endif
