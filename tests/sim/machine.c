/*
 * The runtime, as the socket engine compiles it but for the locks: before and after each, a CPU may
 * stall while others go on. A planted bug is a copy of bpf/ that comes first in the include path.
 */
#include "bpf/platform.h"
#include "sim/world.h"

static struct lock *watched_acquire(uint32_t number)
{
	demand(!world.step.locks, "lock %u is taken under another", number);
	if (strikes(stall))
		kernel_stall();
	world.step.locks++;
	return lock_acquire(number);
}

static void watched_release(struct lock *lock)
{
	demand(world.step.locks == 1, "a lock is released that is not held");
	lock_release(lock);
	world.step.locks--;
	if (strikes(stall))
		kernel_stall();
}

#define lock_acquire watched_acquire
#define lock_release watched_release

/* bpf/ has its own. */
#undef MIN
#undef MAX

/* NOLINTNEXTLINE(bugprone-suspicious-include): a stall must save what is private to it. */
#include "socket/runtime.c"

void machine_stall(uint64_t time)
{
	struct runtime *runtime = machine;
	const struct function_traits traits = spinet_traits;
	struct run *const own_run = runtime->run;
	struct workspace *const own_workspace = runtime->workspace;
	struct run other_run = { 0 };
	struct workspace other_workspace = { 0 };
	uint8_t at_hand[sizeof(*runtime) - offsetof(struct runtime, outcome)];

	memcpy(at_hand, (uint8_t *)runtime + offsetof(struct runtime, outcome), sizeof(at_hand));
	runtime->run = &other_run;
	runtime->workspace = &other_workspace;
	agenda_run(time);
	runtime->run = own_run;
	runtime->workspace = own_workspace;
	memcpy((uint8_t *)runtime + offsetof(struct runtime, outcome), at_hand, sizeof(at_hand));
	spinet_traits = traits;
	machine = runtime;
}

const struct connection *machine_connection(void)
{
	return connection_at(this_run()->visit.connection);
}
