/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Jobs: reserving a node's slots and memory, and bringing functions. Reserving and releasing are
 * for root and the node's admin group. Reports are JSON text that the caller frees.
 */
#ifndef SPINET_JOB_H
#define SPINET_JOB_H

#include <spinet/base.h>
#include <spinet/function.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_MAX_JOBS		 126	 /* on one node */
#define SPINET_DEFAULT_BUDGET_NS 1000000 /* for one packet in a staged function */

struct spinet_reserve_options {
	size_t size;
	uint64_t memory;    /* bytes for its heaps; default: none reserved, and its user's quota */
	const char *user;   /* a name or a number: whose job it is; default: the caller */
	uint64_t budget_ns; /* up to a second; default: SPINET_DEFAULT_BUDGET_NS */
};

/*
 * Gives a job slots of its own, all or none. The same reservation again changes nothing.
 * -EAGAIN: other jobs have too much now. -ERANGE: the node could never give that much.
 * -EEXIST: the job has another reservation.
 */
int spinet_job_reserve(const char *job, uint32_t slots,
		       const struct spinet_reserve_options *options);

/*
 * Ends a job's endpoints and connections, removes its functions, and frees its reservation.
 * `report`, unless it is NULL, gets the job's last row of spinet_jobs_show(), or "null" if there is
 * no such job, which is no error.
 */
int spinet_job_release(const char *job, char **report);

/*
 * {"slots", "free_slots", "memory", "free_memory", "jobs": [{"job", "user", "slots", "resident",
 * "memory", "heap_bytes", "endpoints", "elapsed_ms", "slot_ms", "packets", "bytes"}]}
 */
int spinet_jobs_show(char **report);

/*
 * Loads a function, with the parameters set on it, into a slot of a job of the caller's; NULL is
 * $SPINET_JOB. At that job's endpoints, and nowhere else, `name` then means this function. Needs no
 * privilege. -EPERM: the node's library has no function with the same source.
 */
int spinet_job_stage_in(const char *job, const char *name, const struct spinet_function *function);

/* As spinet_attachment_state(), for a function that a job of the caller's has staged in. */
int spinet_job_state(const char *job, const char *name, char **report);

#ifdef __cplusplus
}
#endif

#endif
