/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Functions in slots. */
#include "service/service.h"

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
