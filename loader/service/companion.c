/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The policy "socket". A node in XDP then has the socket engine's process beside it, with all its
 * heaps. A function that finds every common slot taken evicts none: it runs in that process, and
 * stays there, with its state. bpf/detour.h is how frames get there and back.
 */
#include "service/service.h"

int companion_start(struct service *service)
{
	if (!service->settings.overflows || !service->engine->is_xdp)
		return 0;
	return socket_start_beside(service);
}

/* Once the node has its doorbell. */
int companion_connect(struct service *service)
{
	if (!has_companion(service))
		return 0;

	struct heap_files files = { -1, -1, -1 };
	int error =
		own_heap_make(service, OWN_DETOURS, (uint64_t)NODE_DETOURS * DETOUR_SIZE, &files);

	if (!error)
		error = socket_serve_detours(service, &files);
	heap_files_close(&files);
	return error;
}

/* A function that has been resident has its state in the kernel, and keeps to that. */
bool companion_takes(struct service *service, uint32_t slot, uint32_t job)
{
	struct slot_record *record = &service->slots[slot];
	struct slot *view = &service->state->slots[slot];

	if (job || !view->may_detour || residents_of(service, 0) < job_slots(service, 0))
		return false;
	if (record->has_program && !record->is_away) {
		publish(record->has_program, false);
		service->engine->unload_function(service, slot);
	}
	record->is_queued = false; /* or the verifier's thread would load it over its state */
	publish(record->is_away, true);
	if (load_now(service, slot)) {
		snprintf(record->failure, sizeof(record->failure), "%s", spinet_error());
		record->is_away = false;
		residence_refuse(service, slot);
		return true;
	}
	record->loads++;
	publish(view->is_away, true);
	publish(view->residence, SLOT_PINNED);
	return true;
}
