/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "socket/guard.h"

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include <internal/cleanup.h>

#include "base/error.h"
#include "socket/processor.h"

/* The timer counts the thread's own CPU time: an idle node sleeps, and a busy host is no fault. */
#define TIMER_SIGNAL   SIGVTALRM
#define TIMER_NS       250000000
#define PERIODS_TO_RUN 4

#define SIGNAL_STACK (256U << 10)

static const struct {
	int number;
	const char *description;
} signals[] = {
	{ TIMER_SIGNAL, "ran for over a second" },
	{ SIGSEGV, "crashed: bad memory access, or stack overflow" },
	{ SIGBUS, "crashed: bus error" },
	{ SIGILL, "crashed: illegal instruction" },
	{ SIGTRAP, "crashed: trap" },
	{ SIGFPE, "crashed: arithmetic error" },
};

/* Only its own thread touches it, in signal handlers too. */
struct guard {
	process_handler *volatile running;
	volatile sig_atomic_t periods; /* that have ended during this run */
	volatile sig_atomic_t is_in_runtime;
	volatile sig_atomic_t is_overdue;
	sigjmp_buf way_out;
	struct guard_fault fault;
	timer_t timer;
	stack_t former_stack;
	uint8_t stack[SIGNAL_STACK];
};

static _Thread_local struct guard *volatile own;

/* The signals are taken for as long as any thread has a guard. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t guards;
static struct sigaction former_actions[ARRAY_SIZE(signals)];

static size_t index_of(int number)
{
	size_t index = 0;

	while (index + 1 < ARRAY_SIZE(signals) && signals[index].number != number)
		index++;
	return index;
}

static _Noreturn void abandon(struct guard *guard, int number, uintptr_t address)
{
	process_handler *handler = guard->running;

	guard->running = NULL;
	guard->is_in_runtime = false;
	guard->is_overdue = false;
	guard->fault = (struct guard_fault){ .count = guard->fault.count + 1,
					     .description = signals[index_of(number)].description,
					     .handler = handler,
					     .address = address };
	siglongjmp(guard->way_out, 1);
}

static bool is_under_debugger(void)
{
	static const char key[] = "\nTracerPid:\t";
	AUTO_CLOSE int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	char status[1024] = {};
	const char *field = read(fd, status, sizeof(status) - 1) > 0 ? strstr(status, key) : NULL;

	return field && field[strlen(key)] != '0';
}

static void count_period(struct guard *guard, const ucontext_t *context)
{
	if (!guard->running || ++guard->periods <= PERIODS_TO_RUN || is_under_debugger())
		return;
	if (guard->is_in_runtime)
		guard->is_overdue = true;
	else
		abandon(guard, TIMER_SIGNAL, processor_address(context));
}

static void pass_on(int number, siginfo_t *information, void *context)
{
	const struct sigaction *former = &former_actions[index_of(number)];

	if (former->sa_handler == SIG_IGN && information->si_code <= 0)
		return;
	if (former->sa_handler == SIG_DFL || former->sa_handler == SIG_IGN) {
		signal(number, SIG_DFL);
		raise(number);
	} else if (former->sa_flags & SA_SIGINFO) {
		former->sa_sigaction(number, information, context);
	} else {
		former->sa_handler(number);
	}
}

static void on_signal(int number, siginfo_t *information, void *context)
{
	const int saved_errno = errno;
	struct guard *guard = own;

	if (number == TIMER_SIGNAL && information->si_code == SI_TIMER &&
	    information->si_value.sival_ptr == &guards) {
		if (guard)
			count_period(guard, context);
	} else if (!guard || !guard->running || number == TIMER_SIGNAL ||
		   information->si_code <= 0) {
		pass_on(number, information, context);
	} else if (number != SIGFPE || !processor_finish_division(context)) {
		abandon(guard, number, processor_address(context));
	}
	errno = saved_errno;
}

static void take_signals(void)
{
	/* Nothing is blocked in the handler, so a jump out of it has no mask to restore. */
	const struct sigaction action = {
		.sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART,
	};
	sigset_t set;

	sigemptyset(&set);
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigaddset(&set, signals[i].number);
		if (guards == 0)
			sigaction(signals[i].number, &action, &former_actions[i]);
	}
	guards++;
	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void give_signals_back(void)
{
	pthread_mutex_lock(&lock);
	guards--;
	for (size_t i = 0; guards == 0 && i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i].number, &former_actions[i], NULL);
	pthread_mutex_unlock(&lock);
}

int guard_create(struct guard **guard)
{
	const struct itimerspec period = { { .tv_nsec = TIMER_NS }, { .tv_nsec = TIMER_NS } };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = TIMER_SIGNAL,
				  .sigev_value.sival_ptr = &guards };
	AUTO_FREE struct guard *made = NULL;

	if (own)
		return spinet_fail(EBUSY, "this thread already runs handlers");
	made = calloc(1, sizeof(*made));
	event._sigev_un._tid = gettid();
	if (!made || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &made->timer) < 0)
		return spinet_fail_errno("cannot make a timer for the handlers");
	sigaltstack(&(stack_t){ .ss_sp = made->stack, .ss_size = sizeof(made->stack) },
		    &made->former_stack);
	take_signals();
	timer_settime(made->timer, 0, &period, NULL);
	own = made;
	*guard = take_pointer(&made);
	return 0;
}

void guard_destroy(struct guard *guard)
{
	if (!guard)
		return;
	timer_delete(guard->timer);
	own = NULL;
	sigaltstack(&guard->former_stack, NULL);
	give_signals_back();
	free(guard);
}

int guard_call(void *context __attribute__((unused)), process_handler *handler,
	       const struct spin_context *spin, const void *argument)
{
	if (sigsetjmp(own->way_out, 0))
		return SPIN_FAIL;
	own->periods = 0;
	own->running = handler;

	const int verdict = handler(spin, argument);

	own->running = NULL;
	return verdict;
}

struct guard_fault guard_last_fault(const struct guard *guard)
{
	return guard->fault;
}

void guard_enter_runtime(void)
{
	if (own)
		own->is_in_runtime = true;
}

void guard_leave_runtime(const void *return_address)
{
	if (!own)
		return;
	own->is_in_runtime = false;
	if (own->is_overdue)
		abandon(own, TIMER_SIGNAL, (uintptr_t)return_address - 1);
}
