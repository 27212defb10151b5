/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Functions in slots. */
#include "function/native.h"
#include "service/service.h"

/* Every node has these, for senders and receives to name. The first serves where no other does. */
static const char *const residents[] = { "rendezvous", "broadcast", "unpack", "pack",
					 "accumulate" };

_Static_assert(ARRAY_SIZE(residents) <= NODE_RESIDENTS, "the runtime has no room for them");

/* Returns the slot, which nothing names yet. `view` gets the traits and the name. */
int slot_fill(struct service *service, const struct function_order *order, const char *name,
	      struct slot view)
{
	const uint32_t slot = next_unused(service->slots, &service->last_slot);

	if (!slot)
		return spinet_fail(
			ENOSPC,
			"all %d slots hold functions that are attached, or that messages still use",
			NODE_SLOTS - 1);
	if (!service->engine->is_xdp && order->native < 0)
		return spinet_fail(EINVAL, "the request has no function for the socket engine");
	publish(service->slots[slot].tenure, IN_USE);

	const int error = service->engine->load_function(service, slot, order);

	if (error) {
		service->slots[slot].tenure = UNUSED;
		return error;
	}
	view.traits = order->traits;
	snprintf(view.name, sizeof(view.name), "%s", name);
	service->state->slots[slot] = view;
	return (int)slot;
}

static int load_resident(struct service *service, const char *name)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const int error = spinet_function_open(name, NULL, &function);

	if (error)
		return error;

	AUTO_CLOSE int native = service->engine->is_xdp ? -1 : function_build_native(function);
	const struct function_order order = { .function = function,
					      .native = native,
					      .traits = *function_traits(function) };

	if (!service->engine->is_xdp && native < 0)
		return native;
	return slot_fill(service, &order, name, (struct slot){ 0 });
}

int residents_load(struct service *service)
{
	for (size_t i = 0; i < ARRAY_SIZE(residents); i++) {
		const int slot = load_resident(service, residents[i]);

		if (slot < 0)
			return slot;
		service->state->residents[i] =
			(struct resident){ name_id(residents[i]), (uint32_t)slot };
	}
	service->state->default_slot = service->state->residents[0].slot;
	return 0;
}

/* A slot that nothing names was being filled or given up. */
void slots_resume(struct service *service)
{
	bool is_named[NODE_SLOTS] = { false };

	for (size_t i = 0; i < NODE_RESIDENTS; i++)
		is_named[service->state->residents[i].slot % NODE_SLOTS] = true;
	for (size_t i = 0; i < NODE_ATTACHMENTS; i++)
		is_named[service->attachments[i].slot] = true;
	for (size_t i = 1; i < NODE_SLOTS; i++) {
		if (service->slots[i].tenure == IN_USE && !is_named[i])
			service->slots[i].tenure = UNPUBLISHED;
	}
}
