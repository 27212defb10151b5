#include "lab/interruptions.h"

#include "internal/cleanup.h"

void interruptions_defer(struct interruptions *interruptions)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM };

	sigemptyset(&interruptions->deferred);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction action;

		/* A blocked signal becomes pending even if it is ignored, as under nohup. */
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&interruptions->deferred, numbers[i]);
	}
	pthread_sigmask(SIG_BLOCK, &interruptions->deferred, &interruptions->previous);
}

bool interruptions_are_pending(const struct interruptions *interruptions)
{
	sigset_t pending;

	sigemptyset(&pending);
	sigpending(&pending);
	sigandset(&pending, &pending, &interruptions->deferred);
	return !sigisemptyset(&pending);
}

void interruptions_allow(const struct interruptions *interruptions)
{
	pthread_sigmask(SIG_SETMASK, &interruptions->previous, NULL);
}
