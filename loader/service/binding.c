/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A binding is an attachment that an application makes for itself, from the library. */
#include <string.h>

#include "service/service.h"

static uint32_t binding_of(const struct service *service, uint32_t heap)
{
	for (uint32_t i = 1; i < NODE_ATTACHMENTS && heap; i++) {
		if (service->attachments[i].is_binding && service->attachments[i].heap == heap)
			return i;
	}
	return 0;
}

static uint32_t endpoint_of(const struct service *service, uint32_t heap)
{
	return service->state->heaps[heap].endpoint % NODE_ENDPOINTS;
}

/* Describes an instance of a library function for a heap. The caller closes *function. */
static int order_instance(const struct service *service, uint32_t heap, const char *name,
			  struct spinet_function **function, struct slot_order *order)
{
	const uint32_t job = service->state->endpoints[endpoint_of(service, heap)].job % NODE_JOBS;
	const int model = library_requested(service, name, job);
	const int error = model < 0 ? model : slot_function(service, (uint32_t)model, function);

	if (!error)
		*order = (struct slot_order){ .name = name,
					      .function = *function,
					      .shared_object = service->slots[model].shared_object,
					      .user = service->heaps[heap].user,
					      .job = job,
					      .budget_ns = service->slots[model].budget_ns,
					      .view.heap = (uint16_t)heap };
	return error;
}

static int begin_binding(struct service *service, struct client *client, const json_t *request)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	struct slot_order order;
	int error = order_instance(service, client->heap, json_text_of(request, "function"),
				   &function, &order);

	if (!error)
		error = function_assign(function, json_object_get(request, "set"));
	return error ? error : load_for_client(service, client, &order);
}

/* Gives the number that the heap's binding has, or will have. */
static int place_binding(const struct service *service, uint32_t heap, struct attachment *next)
{
	*next = (struct attachment){ .heap = heap, .is_binding = true };
	memcpy(next->rule.endpoint, service->endpoints[endpoint_of(service, heap)].name, NAME_SIZE);
	return attachment_choose(service, binding_of(service, heap), &next->rule);
}

/* Takes the slot, and leaves 0, unless it fails. */
static int finish_binding(struct service *service, uint32_t *slot, uint32_t number,
			  struct attachment *next)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const struct slot_record *record = &service->slots[*slot];
	struct slot *view = &service->state->slots[*slot];

	/* No administrator's attachment can have that mark in its name. */
	snprintf(next->name, sizeof(next->name), "%.24s%c%u", record->function, MADE_NAME_MARK,
		 next->heap % NODE_HEAPS);

	AUTO_JSON json_t *description =
		json_pack("{ss ss ss}", "name", next->name, "function", record->function,
			  "endpoint", next->rule.endpoint);
	int error = slot_function(service, *slot, &function);

	if (!error)
		error = attachment_make_files(next, description, function);
	if (error)
		return error;
	view->attachment = number;
	memcpy(view->name, next->name, sizeof(view->name));
	if (record->has_program)
		residence_grant(service, *slot, record->job);
	next->slot = *slot;
	*slot = 0;
	return attachment_replace(service, number, next);
}

int binding_make(struct service *service, uint32_t heap, const char *name)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	struct slot_order order;
	struct attachment next;
	const int number = place_binding(service, heap, &next);
	int result = number < 0 ? number : order_instance(service, heap, name, &function, &order);

	if (!result)
		result = slot_prepare(service, &order);
	if (result < 0)
		return result;

	uint32_t slot = (uint32_t)result;

	result = finish_binding(service, &slot, (uint32_t)number, &next);
	slot_release(service, slot);
	return result;
}

int handle_bind(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	struct attachment next;

	(void)reply;
	if (!client->heap)
		return spinet_fail(EINVAL, "only an endpoint can bind a function");
	if (client_has_promise(service, client))
		return 0;

	const int number = place_binding(service, client->heap, &next);

	if (number < 0)
		return number;
	if (!client->prepared)
		return begin_binding(service, client, request->body);

	const int error = finish_binding(service, &client->prepared, (uint32_t)number, &next);

	/* Once the application has its reply, a second binding would reset the function's state. */
	if (!error)
		client_promise(service, client, NULL);
	return error;
}

int handle_unbind(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const uint32_t number = binding_of(service, client->heap);

	(void)request, (void)reply;
	return number ? attachment_replace(service, number, &(struct attachment){ 0 }) : 0;
}
