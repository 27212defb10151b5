/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ring of commands, and the doorbell that has them read. */
#include <sched.h>

#include "endpoint/endpoint.h"

/* The doorbell's ring is full only for as long as softirq takes to drain it. */
#define RING_ATTEMPTS 1000

/* Well within what one ring of the bell obeys. */
#define LONGEST_BATCH 64

static uint32_t unread_commands(const struct spinet_endpoint *endpoint)
{
	return endpoint->command_tail -
	       __atomic_load_n(&endpoint->queues->command_head, __ATOMIC_ACQUIRE);
}

bool commands_are_unread(const struct spinet_endpoint *endpoint)
{
	return unread_commands(endpoint) != 0 ||
	       __atomic_load_n(&endpoint->queues->triggers.is_due, __ATOMIC_RELAXED);
}

/* If the bell is lost after all, the next wait or a long enough poll rings it again. */
void commands_announce(struct spinet_endpoint *endpoint)
{
	const uint32_t size = __atomic_load_n(&endpoint->queues->bell_size, __ATOMIC_RELAXED);

	endpoint->unannounced = 0;
	__atomic_store_n(&endpoint->queues->command_tail, endpoint->command_tail, __ATOMIC_RELEASE);
	for (int attempt = 0; attempt < RING_ATTEMPTS; attempt++) {
		const int error = bell_ring(endpoint->bell, endpoint->heap, size);

		if (error != -ENOBUFS && error != -EAGAIN)
			return;
		sched_yield();
	}
}

void commands_submit(struct spinet_endpoint *endpoint, bool more)
{
	if (endpoint->unannounced >= (more ? LONGEST_BATCH : 1))
		commands_announce(endpoint);
}

void command_queue(struct spinet_endpoint *endpoint, const struct command *command)
{
	endpoint->queues->commands[endpoint->command_tail++ % QUEUE_COMMANDS] = *command;
	endpoint->unannounced++;
}

/* Softirq reads them, so it only has to be given the CPU. */
int commands_make_room(struct spinet_endpoint *endpoint, uint32_t commands)
{
	for (int attempt = 0; unread_commands(endpoint) + commands > QUEUE_COMMANDS; attempt++) {
		if (attempt == RING_ATTEMPTS)
			return spinet_fail(EAGAIN,
					   "the node has not read the endpoint's commands yet");
		pause_ns(MILLISECOND_NS);
		commands_announce(endpoint);
	}
	return 0;
}
