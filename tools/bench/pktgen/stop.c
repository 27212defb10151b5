#include "bench/pktgen/stop.h"

#include <signal.h>

#include "internal/cleanup.h"

static volatile sig_atomic_t is_asked;
static volatile sig_atomic_t is_late;

static void note_signal(int number)
{
	if (number == SIGALRM)
		is_late = true;
	else
		is_asked = true;
}

void stop_catch_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };
	const struct sigaction action = { .sa_handler = note_signal };

	sigaction(SIGALRM, &action, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction old;

		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
}

bool stop_is_asked(void)
{
	return is_asked;
}

void stop_sending_after(uint32_t seconds)
{
	alarm(seconds);
	is_late = false;
}

bool stop_sending_is_due(void)
{
	return is_asked || is_late;
}
