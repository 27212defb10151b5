/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passing a file through a function in this process: no network, no node and no privilege. */
#ifndef SPINET_RUN_H
#define SPINET_RUN_H

#include <spinet/datatype.h>
#include <spinet/function.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPINET_RUN_MIN_SEGMENT 512
#define SPINET_RUN_MAX_SEGMENT 3072

/* A longer message goes through a streaming receive, unless `output_size` or `type` is set. */
#define SPINET_RUN_WHOLE (64ULL << 20)

struct spinet_run_options {
	size_t size;
	uint64_t tag;
	uint64_t segment;     /* bytes; default: 1,408, as with an MTU of 1,500 */
	uint64_t output_size; /* default: the message's length. The receive holds the larger. */
	const struct spinet_datatype *type; /* the receive unpacks one element */
	const uint64_t *region_sizes;	    /* of regions 0, 1, ..., which begin as zeros */
	size_t region_count;
	uint64_t seed; /* of the shuffle */
	bool shuffle;
	bool debug;    /* build the handlers with no optimisation */
	bool sanitize; /* and with ASan and UBSan, which end the process at the first finding */
	/*
	 * Handlers never run as root or with a capability. With this, such a process becomes
	 * `nobody` for good once the function is built; without it, the call fails with -EPERM.
	 */
	bool drop_privileges;
	uint8_t padding[4];
};

/*
 * Reads `length` bytes from `input`, passes them as one message through the function and into a
 * receive, and writes what that got to `output`, unless it is -1. A streaming receive is written as
 * it fills, so a failed message may leave a part.
 *
 * Returns the message's enum spinet_status, with a report as JSON text that the caller frees; or a
 * negative errno. The handlers are unverified code in this thread. Meanwhile the library takes
 * SIGVTALRM and the signals of faults.
 */
int spinet_run(const struct spinet_function *function, int input, uint64_t length, int output,
	       const struct spinet_run_options *options, char **json);

struct spinet_time_options {
	size_t size;
	bool in_process; /* as the socket engine runs it; otherwise as XDP does, which needs root */
	bool drop_privileges; /* with `in_process`, as in struct spinet_run_options */
	uint8_t padding[6];
};

/*
 * Passes sample messages through the function, on a node that is attached to nothing, and times
 * them. -ENOMSG: they fail. The report is JSON text that the caller frees: {"segment", "message"},
 * for a full segment of a long message and for a short message. Each is {"bytes", "handler_ns",
 * "total_ns", "per_second"}, or null if that kind fails.
 */
int spinet_function_time(const struct spinet_function *function,
			 const struct spinet_time_options *options, char **json);

/*
 * `sanitize` needs the sanitizers' runtime in the process from its start. Sets `path` to NULL if it
 * is there, else to the library that LD_PRELOAD must name, which the caller frees. `compiler` is as
 * in struct spinet_function_options.
 */
int spinet_sanitizer_runtime(const char *compiler, char **path);

#ifdef __cplusplus
}
#endif

#endif
