/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Fences and flushes. The runtime counts the accesses to a peer that have ended, in a tally. A
 * flush waits for that counter, and what follows a fence is triggered by it.
 */
#include <internal/wire.h>
#include <spinet/remote.h>

#include "endpoint/own.h"

static uint32_t tallies_end(const struct spinet_endpoint *endpoint)
{
	return FIRST_TALLY + endpoint->tallies_used;
}

/* Its counter, or 0. A closed connection's handle may share its index with an open one's. */
static uint16_t tally_for(const struct spinet_endpoint *endpoint, spinet_peer peer)
{
	const uint16_t latest = endpoint->tally_of[peer % NODE_CONNECTIONS];

	if (!latest || endpoint->tallies[latest].peer == peer)
		return latest;
	for (uint32_t i = FIRST_TALLY; i < tallies_end(endpoint); i++) {
		if (endpoint->tallies[i].peer == peer)
			return (uint16_t)i;
	}
	return 0;
}

/* One that still has a failure for a flush to find is the last choice. */
static uint32_t idle_tally(const struct spinet_endpoint *endpoint)
{
	uint32_t choice = 0;

	for (uint32_t i = FIRST_TALLY; i < ALL_COUNTERS; i++) {
		if (endpoint->tallies[i].operations)
			continue;
		if (!endpoint->queues->failures[i])
			return i;
		choice = i;
	}
	return choice;
}

static uint32_t unused_tally(struct spinet_endpoint *endpoint)
{
	return tallies_end(endpoint) < ALL_COUNTERS ? FIRST_TALLY + endpoint->tallies_used++ :
						      idle_tally(endpoint);
}

uint16_t counter_borrow(struct spinet_endpoint *endpoint)
{
	uint32_t number = FIRST_TALLY;

	while (number < tallies_end(endpoint) &&
	       (endpoint->tallies[number].operations || endpoint->tallies[number].peer))
		number++;
	if (number == tallies_end(endpoint))
		number = unused_tally(endpoint);
	if (number) {
		endpoint->tallies[number].peer = SPINET_ANY_PEER;
		endpoint->tallies[number].operations = 1;
	}
	return (uint16_t)number;
}

void counter_return(struct spinet_endpoint *endpoint, uint16_t counter)
{
	endpoint->tallies[counter].operations = 0;
	endpoint->tallies[counter].fence = 0;
}

int tally_provide(struct spinet_endpoint *endpoint, spinet_peer peer)
{
	if (tally_for(endpoint, peer))
		return 0;

	const uint32_t number = unused_tally(endpoint);

	if (!number)
		return spinet_fail(EAGAIN,
				   "the endpoint has unfinished accesses to its limit of %d peers",
				   ALL_COUNTERS - FIRST_TALLY);
	endpoint->tallies[number].peer = peer;
	endpoint->tally_of[peer % NODE_CONNECTIONS] = (uint16_t)number;
	endpoint->queues->failures[number] = SPINET_OK;
	return 0;
}

void tally_enter(struct spinet_endpoint *endpoint, struct operation *operation,
		 struct command *command)
{
	const uint16_t number = command->trigger ? 0 : tally_for(endpoint, command->connection);
	struct tally *tally = &endpoint->tallies[number];
	const bool is_access = !is_matched(command->send.operation);

	if (!number || !(is_access || tally->fence))
		return;
	operation->tally = number;
	tally->operations++;
	if (tally->fence) {
		command->trigger = number;
		command->threshold = tally->fence;
	}
	if (is_access) {
		command->tally = number;
		tally->issued++;
	}
}

/* A fence stays until all behind it have ended too, so that no later send passes one of them. */
void tally_leave(struct spinet_endpoint *endpoint, const struct operation *operation)
{
	struct tally *tally = &endpoint->tallies[operation->tally];

	if (operation->tally && --tally->operations == 0)
		tally->fence = 0;
}

struct tally_range {
	uint32_t first;
	uint32_t end;
};

static struct tally_range tallies_for(const struct spinet_endpoint *endpoint, spinet_peer peer)
{
	const uint32_t number = tally_for(endpoint, peer);

	if (peer == SPINET_ANY_PEER)
		return (struct tally_range){ FIRST_TALLY, tallies_end(endpoint) };
	return (struct tally_range){ number, number + (number != 0) };
}

int spinet_fence(struct spinet_endpoint *endpoint, spinet_peer peer)
{
	const struct tally_range range = tallies_for(endpoint, peer);

	for (uint32_t i = range.first; i < range.end; i++) {
		if (endpoint->tallies[i].operations)
			endpoint->tallies[i].fence = endpoint->tallies[i].issued;
	}
	return 0;
}

int spinet_flush(struct spinet_endpoint *endpoint, spinet_peer peer, int64_t timeout_ns)
{
	const struct tally_range range = tallies_for(endpoint, peer);
	const uint64_t deadline = deadline_after(timeout_ns);
	uint8_t *failures = endpoint->queues->failures;
	uint8_t status = SPINET_OK;
	int error = 0;

	for (uint32_t i = range.first; i < range.end && !error; i++)
		error = counter_await(endpoint, i, endpoint->tallies[i].issued, deadline);
	if (error == -ETIMEDOUT)
		return spinet_fail(ETIMEDOUT, "the remote accesses have not ended in time");
	for (uint32_t i = range.first; i < range.end && !error; i++) {
		status = status || !endpoint->tallies[i].peer ? status : failures[i];
		failures[i] = SPINET_OK;
	}
	return status ? spinet_fail(EIO, "a remote access failed: %s", spinet_status_text(status)) :
			error;
}
