#include "mpi/library/native.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define OWN_TAGS    32000 /* every MPI has these */
#define UNUSED_TAG  OWN_TAGS
#define HOOK_TRIALS 100

static atomic_bool is_hooked;
static atomic_bool was_called;

void *native_look_up(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);

	if (!function)
		transport_die("the program's MPI has no %s()", name);
	return function;
}

int native_own_tag(void)
{
	static atomic_uint next;

	return (int)(next++ % OWN_TAGS);
}

void native_progress(void)
{
	int flag;

	NATIVE(Iprobe)(MPI_ANY_SOURCE, UNUSED_TAG, job.world, &flag, MPI_STATUS_IGNORE);
}

/*
 * A rank may wait in any call of the MPI underneath, a gather or a file's, while another needs it
 * to make room for a message. MPI has no standard way to be called from there.
 */
static int from_native_wait(void)
{
	if (!is_hooked)
		return 0;
	atomic_store_explicit(&was_called, true, memory_order_relaxed);
	return transport_progress();
}

#ifdef OPEN_MPI

static void tell_open_mpi(const char *name)
{
	int (*change)(int (*)(void)) = dlsym(RTLD_DEFAULT, name);

	if (change)
		change(from_native_wait);
}

#define register_hook()	  tell_open_mpi("opal_progress_register")
#define unregister_hook() tell_open_mpi("opal_progress_unregister")

#else

/* MPICH hides its own hooks, but each turn of its waits calls UCX. */
unsigned int ucp_worker_progress(void *worker)
{
	static void *known;
	unsigned int (*next)(void *) = native_function(&known, "ucp_worker_progress");

	from_native_wait();
	return next(worker);
}

#define register_hook()	  ((void)0)
#define unregister_hook() ((void)0)

#endif

bool native_hook(void)
{
	is_hooked = true;
	register_hook();
	for (int trial = 0; trial < HOOK_TRIALS && !was_called; trial++)
		native_progress();
	return was_called;
}

void native_unhook(void)
{
	if (atomic_exchange(&is_hooked, false))
		unregister_hook();
}
