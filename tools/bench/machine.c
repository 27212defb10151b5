#include "bench/machine.h"

#include <sched.h>

#include "bench/bench.h"

/* The columns of /proc/stat. */
enum {
	STAT_USER,
	STAT_NICE,
	STAT_SYSTEM,
	STAT_IDLE,
	STAT_IOWAIT,
	STAT_IRQ,
	STAT_SOFTIRQ
};

/* What the process might use before it was first pinned. Tasks only read it. */
static cpu_set_t allowed;

const char *machine_placement_text(enum placement placement)
{
	static const char *const texts[] = {
		[ONE_CORE] = "one core",
		[TWO_CORES] = "two cores",
		[ANY_CORE] = "unpinned",
		[THREADED] = "threaded NAPI",
	};

	return texts[placement];
}

/* From the end, since core 0 tends to take the machine's interrupts. One core serves as both. */
uint32_t machine_core(enum placement placement, uint32_t party)
{
	const uint32_t rank = placement == TWO_CORES ? party % 2 : 0;
	uint32_t core = 0;
	uint32_t seen = 0;

	for (uint32_t cpu = CPU_SETSIZE; cpu-- > 0 && seen <= rank;) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		core = cpu;
		seen++;
	}
	return core;
}

int machine_pin(enum placement placement, uint32_t party)
{
	cpu_set_t cores;

	if (CPU_COUNT(&allowed) == 0 && sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return bench_fail_errno("cannot learn which cores may be used");
	cores = allowed;
	if (placement < ANY_CORE) {
		CPU_ZERO(&cores);
		CPU_SET(machine_core(placement, party), &cores);
	}
	if (sched_setaffinity(0, sizeof(cores), &cores) < 0)
		return bench_fail_errno("cannot pin a thread");
	return 0;
}

int machine_busy_ns(uint64_t *busy_ns)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/stat", "re");
	char line[256];
	char *next = line + strlen("cpu");
	uint64_t ticks = 0;

	if (!file || !fgets(line, sizeof(line), file))
		return bench_fail_errno("cannot read /proc/stat");
	for (int column = STAT_USER; column <= STAT_SOFTIRQ; column++) {
		const uint64_t value = strtoull(next, &next, 10);

		if (column != STAT_IDLE && column != STAT_IOWAIT)
			ticks += value;
	}
	*busy_ns = ticks * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK));
	return 0;
}

static void *run_task(void *argument)
{
	struct task *task = argument;
	const int error = machine_pin(task->placement, task->party);

	/* It works even if it is not pinned, because others wait for it. */
	task->result = task->work(task->argument) < 0 ? -1 : error;
	return NULL;
}

int task_start(struct task *task)
{
	errno = pthread_create(&task->thread, NULL, run_task, task);
	return errno ? bench_fail_errno("cannot start a thread") : 0;
}

int task_join(struct task *task)
{
	pthread_join(task->thread, NULL);
	return task->result;
}

int tasks_run_abreast(int (*work)(void *argument), void *own, void *other)
{
	struct task task = { .work = work, .argument = other, .placement = TWO_CORES, .party = 1 };

	if (other && task_start(&task) < 0)
		return -1;

	const int error = work(own);

	return other && task_join(&task) < 0 ? -1 : error;
}
