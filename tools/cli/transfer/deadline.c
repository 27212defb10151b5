#include "cli/transfer/deadline.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include "internal/clock.h"

/* The signal repeats, as the first may come just before a call begins to block. */
#define REPEAT_US 50000

static volatile sig_atomic_t passed;
static char text[64];

static void expire(int signal_number)
{
	(void)signal_number;
	passed = 1;
}

void deadline_start(const struct cli_optional *timeout)
{
	/* A timer of 0 would never fire. */
	const uint64_t us = timeout->value / 1000 + 1;
	const struct itimerval timer = {
		.it_value = { .tv_sec = (time_t)(us / 1000000), .tv_usec = (long)(us % 1000000) },
		.it_interval = { .tv_usec = REPEAT_US },
	};
	const struct sigaction action = { .sa_handler = expire };
	sigset_t alarm_only;

	if (!timeout->given)
		return;
	snprintf(text, sizeof(text), "timed out after %g s", (double)timeout->value / 1e9);
	sigaction(SIGALRM, &action, NULL);
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
}

bool deadline_passed(void)
{
	return passed;
}

const char *deadline_errno_text(void)
{
	return errno == EINTR && passed ? text : strerror(errno);
}

const char *deadline_text(void)
{
	return text;
}

double monotonic_seconds(void)
{
	return (double)now_ns() / (double)SECOND_NS;
}
