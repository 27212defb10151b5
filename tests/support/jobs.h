/* Jobs on a host of the test bed. */
#ifndef SPINET_TESTS_JOBS_H
#define SPINET_TESTS_JOBS_H

#include "support/app.h"
#include "support/report.h"

/* A number in what spinet_jobs_show() reports, by its path. */
uint64_t jobs_number(uint32_t host, const char *path);

/* Waits until all slots are free, and no job has left an application or a function behind. */
void await_no_job(uint32_t host);

#endif
