/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shipped functions that senders and receives can name, with nothing attached. */
#include <string.h>

#include "function/native.h"
#include "service/service.h"

/* Bit N of a set is the Nth of these. The first serves where no other does, so every set has it. */
static const char *const residents[] = { "rendezvous", "broadcast", "unpack", "pack",
					 "accumulate" };

_Static_assert(ARRAY_SIZE(residents) <= NODE_RESIDENTS, "the runtime has no room for them");

static uint32_t bit_of(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(residents); i++) {
		if (strlen(residents[i]) == length && memcmp(residents[i], name, length) == 0)
			return 1U << i;
	}
	return 0;
}

/* NULL stands for all. */
int residents_parse(const char *list, uint32_t *set)
{
	*set = list ? 1 : (1U << ARRAY_SIZE(residents)) - 1;
	while (list) {
		const size_t length = strcspn(list, ",");
		const uint32_t bit = bit_of(list, length);

		if (!bit)
			return spinet_fail(EINVAL,
					   "'%.*s' cannot be resident; choose from rendezvous, "
					   "broadcast, unpack, pack and accumulate",
					   (int)length, list);
		*set |= bit;
		list = list[length] ? list + length + 1 : NULL;
	}
	return 0;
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

/* The name of one that is left out stays reserved. */
int residents_load(struct service *service)
{
	for (size_t i = 0; i < ARRAY_SIZE(residents); i++) {
		const bool is_wanted = service->settings.residents & 1U << i;
		const int slot = is_wanted ? load_resident(service, residents[i]) : 0;

		if (slot < 0)
			return slot;
		service->state->residents[i] =
			(struct resident){ name_id(residents[i]), (uint32_t)slot };
	}
	service->state->default_slot = service->state->residents[0].slot;
	return 0;
}

json_t *residents_describe(uint32_t set)
{
	json_t *names = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(residents); i++) {
		if (set & 1U << i)
			json_array_append_new(names, json_string(residents[i]));
	}
	return names;
}
