#include "cli/ending.h"

#include <unistd.h>

#define GRACE_SECONDS 5

static volatile sig_atomic_t is_ending;

static void begin_ending(int signal_number)
{
	(void)signal_number;
	if (!is_ending)
		alarm(GRACE_SECONDS);
	is_ending = 1;
}

void cli_on_ending(const struct sigaction *action)
{
	struct sigaction hangup;

	sigaction(SIGINT, action, NULL);
	sigaction(SIGTERM, action, NULL);
	/* nohup must keep its meaning. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, action, NULL);
}

void cli_catch_ending(void)
{
	cli_on_ending(&(struct sigaction){ .sa_handler = begin_ending, .sa_flags = SA_RESTART });
}

bool cli_is_ending(void)
{
	return is_ending;
}

void cli_prolong_ending(void)
{
	if (is_ending)
		alarm(GRACE_SECONDS);
}
