/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Giving prepared slots their programs. The verifier takes a tenth of a second or more, so with XDP
 * it runs on threads of its own: ticks, handshakes and other faults go on meanwhile.
 */
#include <fcntl.h>
#include <string.h>

#include "function/shared_object.h"
#include "service/service.h"

#define MOST_LOADERS 4

struct load {
	struct service *service;
	uint32_t slot;
	int error;
	char *text;
	char *log;
};

/* Threads that have not yet handed in their work. */
static uint32_t busy_loaders;

static int give_program(struct service *service, uint32_t slot)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const struct engine *engine =
		service->slots[slot].is_away ? &socket_engine : service->engine;
	const int base = service->slots[slot].shared_object;
	const int error = slot_function(service, slot, &function);

	if (error)
		return error;

	AUTO_CLOSE int shared_object = engine->is_xdp ? -1 :
				       base ? function_adapt_shared_object(function, base) :
					      function_build_shared_object(function);
	struct function_order order = { .function = function,
					.shared_object = shared_object,
					.traits = *function_traits(function) };

	if (!engine->is_xdp && shared_object < 0)
		return shared_object;
	order.traits.budget_ns = service->slots[slot].budget_ns;
	return engine->load_function(service, slot, &order);
}

int load_now(struct service *service, uint32_t slot)
{
	const uint64_t began = now_ns();
	const int error = give_program(service, slot);

	service->slots[slot].verify_ns = now_ns() - began;
	publish(service->slots[slot].has_program, !error);
	return error;
}

static void *run_load(void *argument)
{
	struct load *load = argument;
	const int pipe = load->service->loaded_slots[1];

	load->error = load_now(load->service, load->slot);
	if (load->error) {
		load->text = strdup(spinet_error());
		load->log = spinet_error_log() ? strdup(spinet_error_log()) : NULL;
	}
	if (write(pipe, &load, sizeof(void *)) != sizeof(void *))
		abort(); /* the pipe holds more than there are loaders */
	__atomic_fetch_sub(&busy_loaders, 1, __ATOMIC_RELEASE);
	return NULL;
}

static void start_load(struct service *service, uint32_t slot)
{
	static struct load loads[NODE_SLOTS];
	pthread_t thread;

	loads[slot] = (struct load){ .service = service, .slot = slot };
	service->slots[slot].is_queued = false;
	service->slots[slot].is_loading = true;
	service->loaders++;
	__atomic_fetch_add(&busy_loaders, 1, __ATOMIC_RELAXED);
	if (service->engine->is_xdp && pthread_create(&thread, NULL, run_load, &loads[slot]) == 0)
		pthread_detach(thread);
	else
		run_load(&loads[slot]);
}

/* In rotation, so that none is passed over for ever. */
static void start_loads(struct service *service)
{
	static uint32_t slot;

	for (uint32_t i = 0; i < NODE_SLOTS && service->loaders < MOST_LOADERS; i++) {
		slot = (slot + 1) % NODE_SLOTS;
		if (service->slots[slot].is_queued)
			start_load(service, slot);
	}
}

void load_soon(struct service *service, uint32_t slot)
{
	if (service->slots[slot].is_loading)
		return;
	service->slots[slot].is_queued = true;
	start_loads(service);
}

int load_for_client(struct service *service, struct client *client, const struct slot_order *order)
{
	const int error = quota_check_slot(service, client);
	const int slot = error ? error : slot_prepare(service, order);

	if (slot < 0)
		return slot;
	client->prepared = (uint32_t)slot;
	load_soon(service, client->prepared);
	return REPLY_LATER;
}

static int failure_of(const struct load *load)
{
	const int error = spinet_fail(load->error, "%s", load->text ? load->text : "out of memory");

	if (load->log)
		spinet_keep_log(load->log);
	return error;
}

static void tell_client(struct service *service, const struct load *load)
{
	each_client(client, service)
	{
		AUTO_LETTER struct letter reply = { 0 };

		if (client->prepared == load->slot && load->error)
			client_reply(service, client, failure_of(load), &reply);
		else if (client->prepared == load->slot)
			client_serve_again(service, client);
	}
}

static void take_load(struct service *service)
{
	struct load *load = NULL;

	if (read(service->loaded_slots[0], &load, sizeof(void *)) != sizeof(void *))
		return;

	struct slot_record *record = &service->slots[load->slot];

	service->loaders--;
	record->is_loading = false;
	snprintf(record->failure, sizeof(record->failure), "%s", load->text ? load->text : "");
	if (load->error && record->tenure == IN_USE)
		residence_refuse(service, load->slot);
	tell_client(service, load);
	free(load->text);
	free(load->log);
	faults_resolve(service);
	start_loads(service);
	if (!service->loaders)
		reclaim_soon(service); /* which gives the verifier's memory back */
}

void loaders_await(const struct service *service)
{
	while (service->loaders && observe(busy_loaders))
		pause_ns(MILLISECOND_NS);
}

int loaders_resume(struct service *service)
{
	busy_loaders = 0;
	if (pipe2(service->loaded_slots, O_CLOEXEC) < 0)
		return spinet_fail_errno("the node service cannot make a pipe");
	return service_watch(service, service->loaded_slots[0], take_load);
}
