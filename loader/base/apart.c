/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/apart.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include <spinet/base.h>

#include "base/error.h"

struct call {
	int (*work)(void *argument);
	void *argument;
	int result;
	char error[4096];
};

static void *make_call(void *argument)
{
	struct call *call = argument;
	const bool is_apart = unshare(CLONE_FILES) == 0;

	call->result = call->work(call->argument);
	snprintf(call->error, sizeof(call->error), "%s", spinet_error());
	/* The kernel would close them only after the thread has been joined. */
	if (is_apart)
		close_range(STDERR_FILENO + 1, ~0U, 0);
	return NULL;
}

int call_apart(int (*work)(void *argument), void *argument)
{
	struct call call = { .work = work, .argument = argument };
	pthread_t thread;

	if (pthread_create(&thread, NULL, make_call, &call) != 0)
		return work(argument); /* a leak is better than a failure */
	pthread_join(thread, NULL);
	return call.result < 0 ? spinet_fail(call.result, "%s", call.error) : call.result;
}
