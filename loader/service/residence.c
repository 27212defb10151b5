/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which functions are resident. Each job has the slots that it has reserved, and the rest are
 * common. A fault takes a slot of the job that met it, from the function there that was used least
 * recently. That function keeps its state, and its verified program for the messages under way and
 * for its return.
 */
#include <sys/param.h>

#include "service/service.h"

/* A function that could not be loaded fails its messages for this long, and is then tried again. */
#define REFUSAL_MS 1000

static bool is_resident_in(const struct service *service, uint32_t slot, uint32_t job)
{
	return service->slots[slot].tenure == IN_USE && service->slots[slot].holder == job &&
	       observe(service->state->slots[slot].residence) == SLOT_RESIDENT;
}

uint32_t residents_of(const struct service *service, uint32_t job)
{
	uint32_t count = 0;

	for (uint32_t slot = 1; slot < NODE_SLOTS; slot++)
		count += is_resident_in(service, slot, job);
	return count;
}

static void evict_one(struct service *service, uint32_t job)
{
	struct node_state *state = service->state;
	const uint32_t now = observe(state->uses);
	int64_t oldest = INT64_MIN;
	uint32_t victim = 0;

	for (uint32_t slot = 1; slot < NODE_SLOTS; slot++) {
		const int32_t age = (int32_t)(now - observe(state->slots[slot].used_at));

		if (is_resident_in(service, slot, job) && age > oldest) {
			oldest = age;
			victim = slot;
		}
	}
	if (!victim)
		return;
	publish(state->slots[victim].residence, SLOT_EVICTED);
	service->slots[victim].evictions++;
}

static void evict_down_to(struct service *service, uint32_t job, uint32_t most)
{
	for (uint32_t count = residents_of(service, job); count > most; count--)
		evict_one(service, job);
}

static void tell_runtime(struct service *service)
{
	publish(service->state->has_loaded, 1);
	ticker_kick(service);
}

/* Evicts what no longer fits, after a reservation has begun or ended. */
void residence_follow_jobs(struct service *service)
{
	for (uint32_t job = 0; job < JOB_OF_SHELF; job++) {
		if (!job || service->jobs[job].tenure != UNUSED)
			evict_down_to(service, job, job_slots(service, job));
	}
	publish(service->state->is_all_reserved, job_slots(service, 0) == 0);
}

/* Makes a function that has its program resident, if the job has any slot. */
void residence_grant(struct service *service, uint32_t slot, uint32_t job)
{
	struct node_state *state = service->state;
	struct slot *view = &state->slots[slot];
	const uint32_t room = job_slots(service, job);
	const uint32_t load = state->next_load;

	if (observe(view->residence) <= SLOT_RESIDENT || companion_takes(service, slot, job))
		return;
	if (!room) {
		publish(view->residence, SLOT_EVICTED);
		return;
	}
	evict_down_to(service, job, room - 1);
	publish(view->may_detour, false);
	service->slots[slot].holder = job;
	service->slots[slot].loads++;
	publish(state->next_load, load == UINT32_MAX ? 1 : load + 1);
	publish(view->loaded_at, load);
	publish(view->used_at, __atomic_add_fetch(&state->uses, 1, __ATOMIC_RELAXED));
	publish(view->residence, SLOT_RESIDENT);
}

void residence_refuse(struct service *service, uint32_t slot)
{
	service->slots[slot].retries_at = now_ms() + REFUSAL_MS;
	service->retries_at = MIN(service->retries_at, service->slots[slot].retries_at);
	publish(service->state->slots[slot].residence, SLOT_FAILED);
	publish(service->state->slots[slot].wanted_by, 0);
	tell_runtime(service);
}

static void end_refusal(struct service *service, uint32_t slot)
{
	const uint64_t due = service->slots[slot].retries_at;

	if (now_ms() >= due)
		publish(service->state->slots[slot].residence, SLOT_UNLOADED);
	else
		service->retries_at = MIN(service->retries_at, due);
}

/* Says whether what waits for the function can go on. */
static bool resolve(struct service *service, uint32_t slot)
{
	struct slot *view = &service->state->slots[slot];
	const uint32_t job = (observe(view->wanted_by) - 1) % JOB_OF_SHELF;

	if (!service->slots[slot].has_program && !companion_takes(service, slot, job)) {
		load_soon(service, slot);
		return false;
	}
	publish(view->wanted_by, 0);
	if (service->slots[slot].has_program)
		residence_grant(service, slot, job);
	return true;
}

/* Whatever waits asks again and again, so a wish that is lost with a service costs only time. */
void faults_resolve(struct service *service)
{
	bool is_news = false;

	publish(service->state->has_faulted, 0);
	service->retries_at = NEVER;
	for (uint32_t slot = 1; slot < NODE_SLOTS; slot++) {
		const struct slot_record *record = &service->slots[slot];
		struct slot *view = &service->state->slots[slot];

		if (record->tenure != IN_USE || !record->function[0] || record->is_loading)
			continue;
		if (observe(view->residence) == SLOT_FAILED)
			end_refusal(service, slot);
		if (!observe(view->wanted_by) || observe(view->residence) == SLOT_FAILED)
			continue;
		is_news |= resolve(service, slot);
	}
	if (is_news)
		tell_runtime(service);
}
