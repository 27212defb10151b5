/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The numbers by which the runtime knows functions, and what the service keeps for each. */
#include <fcntl.h>
#include <string.h>

#include "base/bytes.h"
#include "service/service.h"

int function_in_file(const char *name, int file, struct spinet_function **function)
{
	size_t size = 0;
	AUTO_FREE char *object = bytes_of_file(file, &size);

	return object ? function_from_object(name, object, size, function) :
			spinet_fail(EINVAL, "%s: cannot read the function", name);
}

int function_assign(struct spinet_function *function, const json_t *assignments)
{
	int error = 0;

	for (size_t i = 0; i < json_array_size(assignments) && !error; i++) {
		const char *assignment = json_string_value(json_array_get(assignments, i));

		error = spinet_function_set(function, assignment ? assignment : "");
	}
	return error;
}

int function_of_request(const struct letter *request, struct spinet_function **function)
{
	const char *name = json_text_of(request->body, "function");
	const int error = request->fd_count && name ?
				  function_in_file(name, request->fds[0], function) :
				  spinet_fail(EINVAL, "the request has no function");

	return error ? error : function_assign(*function, json_object_get(request->body, "set"));
}

static int take_slot(struct service *service)
{
	const uint32_t slot = next_unused(service->slots, &service->last_slot);

	if (!slot)
		return spinet_fail(
			ENOSPC,
			"the node has its limit of %d functions, with those that messages still use",
			NODE_SLOTS - 1);
	service->slots[slot] = (struct slot_record){ 0 };
	publish(service->slots[slot].tenure, IN_USE);
	return (int)slot;
}

/* Loads a function at once, and for good. `view` gets the traits and the name. */
int slot_fill(struct service *service, const struct function_order *order, const char *name,
	      struct slot view)
{
	if (!service->engine->is_xdp && order->shared_object < 0)
		return spinet_fail(EINVAL, "the request has no function for the socket engine");

	const int slot = take_slot(service);

	if (slot < 0)
		return slot;

	const int error = service->engine->load_function(service, (uint32_t)slot, order);

	if (error) {
		service->slots[slot].tenure = UNUSED;
		return error;
	}
	view.traits = order->traits;
	snprintf(view.name, sizeof(view.name), "%s", name);
	service->state->slots[slot] = view;
	service->slots[slot].has_program = true;
	return slot;
}

static int keep_files(struct service *service, struct slot_record *record,
		      const struct slot_order *order)
{
	size_t size = 0;
	const void *bytes = function_object(order->function, &size);
	int file = order->is_as_shipped ? 0 : file_of_bytes(bytes, size);

	if (file > 0)
		record->object = pin(service, file);
	if (file >= 0 && order->shared_object > 0) {
		file = fcntl(order->shared_object, F_DUPFD_CLOEXEC, 0);
		file = file < 0 ? -errno : (record->shared_object = pin(service, file));
	}
	return file < 0 ? spinet_fail(file, "cannot keep the function: %s", strerror(-file)) : 0;
}

int slot_prepare(struct service *service, const struct slot_order *order)
{
	const int slot = take_slot(service);

	if (slot < 0)
		return slot;

	struct slot_record *record = &service->slots[slot];
	struct slot view = order->view;
	const int error = keep_files(service, record, order);

	snprintf(record->function, sizeof(record->function), "%s", order->name);
	record->user = order->user;
	record->job = order->job;
	record->budget_ns = order->budget_ns;
	function_digest(order->function, record->digest);
	view.traits = *function_traits(order->function);
	view.traits.budget_ns = order->budget_ns;
	view.may_detour =
		has_companion(service) && !order->job && !function_takes_locks(order->function);
	view.residence = SLOT_UNLOADED;
	memcpy(view.name, record->function, sizeof(view.name));
	service->state->slots[slot] = view;
	if (error)
		slot_free(service, (uint32_t)slot);
	return error ? error : slot;
}

/* For one that was prepared. */
int slot_function(const struct service *service, uint32_t slot, struct spinet_function **function)
{
	const struct slot_record *record = &service->slots[slot];

	return record->object ? function_in_file(record->function, record->object, function) :
				spinet_function_open(record->function, NULL, function);
}

/*
 * Nothing names it any more, if it is not 0. It leaves the count of the resident ones; but messages
 * that wait for it must not wait for ever.
 */
void slot_release(struct service *service, uint32_t slot)
{
	if (!slot)
		return;
	service->slots[slot].is_listed = service->slots[slot].is_queued = false;
	publish(service->slots[slot].tenure, UNPUBLISHED);
	publish(service->state->slots[slot].residence,
		service->slots[slot].has_program ? SLOT_PINNED : SLOT_FAILED);
	reclaim_soon(service);
}

void slot_free(struct service *service, uint32_t slot)
{
	struct slot_record *record = &service->slots[slot];

	if (record->has_program)
		service->engine->unload_function(service, slot);
	record->has_program = false;
	unpin(service, &record->object);
	unpin(service, &record->shared_object);
	publish(record->tenure, UNUSED);
}

void slots_forget_peer(struct service *service, uint32_t handle)
{
	const struct peer_key key = { .connection = handle };

	for (uint32_t i = 1; i < NODE_SLOTS; i++) {
		const struct function_traits *traits = &service->state->slots[i].traits;

		if (service->slots[i].tenure == IN_USE && service->slots[i].has_program &&
		    !traits->on_flow && traits->state_size[STATE_CONNECTION])
			service->engine->forget_peer(service, i, &key);
	}
}

/* A slot that nothing names was being filled or given up. */
void slots_resume(struct service *service)
{
	bool is_attached[NODE_SLOTS] = { false };

	for (size_t i = 0; i < NODE_ATTACHMENTS; i++)
		is_attached[service->attachments[i].slot] = true;
	for (uint32_t i = 1; i < NODE_SLOTS; i++) {
		struct slot_record *record = &service->slots[i];

		record->is_queued = record->is_loading = false;
		if (record->tenure == UNUSED)
			continue;
		/* The engine may have been given it just before. */
		if (!record->has_program)
			service->engine->unload_function(service, i);
		/* On its way to the companion, it has not run yet. It begins again. */
		if (record->is_away && service->state->slots[i].residence != SLOT_PINNED) {
			service->engine->unload_function(service, i);
			service->state->slots[i].is_away = false;
			record->has_program = record->is_away = false;
		}
		if (record->tenure == IN_USE && !is_attached[i] && !record->is_listed)
			slot_release(service, i);
	}
}
