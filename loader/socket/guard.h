/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Turns a handler that crashes, or that runs for over a second, into a failed message. It cannot
 * undo what a stray store has changed. A guard belongs to the thread that made it, which has no
 * other; a run under it costs no system call.
 */
#ifndef SPINET_SOCKET_GUARD_H
#define SPINET_SOCKET_GUARD_H

#include <internal/cleanup.h>
#include <internal/runtime.h>

struct guard;

struct guard_fault {
	uint64_t count;		 /* of all faults so far; the rest is about the last */
	const char *description; /* follows "the handler": "crashed: bad memory access" */
	process_handler *handler;
	uintptr_t address; /* of the instruction, for shared_object_locate() */
};

/*
 * Takes the process's SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE and SIGVTALRM; one that no handler
 * caused does what it did before. A wait of this thread may, rarely, end with EINTR.
 */
int guard_create(struct guard **guard);
void guard_destroy(struct guard *guard);
DEFINE_CLEANUP(struct guard *, guard_destroy)

/* For struct runtime_host. It uses this thread's guard, and ignores `context`. */
int guard_call(void *context, process_handler *handler, const struct spin_context *spin,
	       const void *argument);

struct guard_fault guard_last_fault(const struct guard *guard);

/* Around a handler's call of the API: time runs out only where the runtime's state is whole. */
void guard_enter_runtime(void);
void guard_leave_runtime(const void *return_address);

#endif
