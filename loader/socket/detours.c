/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Serving a node that runs in XDP: the process's side of bpf/detour.h. */
#include "socket/host.h"

/* The bell may be lost, or come with a frame that is too small. */
#define RING_AGAIN_MS 1

static void ring(const struct host *host)
{
	bell_ring(host->detours.bell, host->state->own_heaps[OWN_DETOURS], host->state->bell_size);
}

static uint32_t unended(const struct host *host)
{
	return host->detours.done - __atomic_load_n(&host->state->detours.ended, __ATOMIC_ACQUIRE);
}

int detours_patience(const struct host *host)
{
	if (host->detours.has_more)
		return 0;
	return unended(host) ? RING_AGAIN_MS : -1;
}

void detours_serve(struct host *host)
{
	struct host_detours *detours = &host->detours;
	uint32_t count = 0;

	if (!detours->alarm.consumed)
		return;
	alarm_silence(&detours->alarm);
	for (; count < NODE_DETOURS && runtime_run_detour(host->runtime, detours->done); count++) {
		detours->done++;
		ring(host);
	}
	detours->has_more = count == NODE_DETOURS;
	for (uint32_t left = count ? 0 : unended(host) % (NODE_DETOURS + 1); left; left--)
		ring(host);
}
