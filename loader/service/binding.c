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

static uint32_t endpoint_of(const struct service *service, const struct client *client)
{
	return service->state->heaps[client->heap].endpoint % NODE_ENDPOINTS;
}

static int begin_binding(struct service *service, struct client *client, const json_t *request)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const char *name = json_text_of(request, "function");
	const uint32_t job =
		service->state->endpoints[endpoint_of(service, client)].job % NODE_JOBS;
	const int model = library_requested(service, name, job);
	int error = model < 0 ? model : slot_function(service, (uint32_t)model, &function);

	if (!error)
		error = function_assign(function, json_object_get(request, "set"));
	if (error)
		return error;

	const struct slot_order order = { .name = name,
					  .function = function,
					  .native = service->slots[model].native,
					  .user = client->user,
					  .job = job,
					  .budget_ns = service->slots[model].budget_ns,
					  .view.heap = (uint16_t)client->heap };

	return load_for_client(service, client, &order);
}

static int finish_binding(struct service *service, struct client *client, uint32_t number,
			  struct attachment *next)
{
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const struct slot_record *record = &service->slots[client->prepared];
	struct slot *view = &service->state->slots[client->prepared];

	/* No administrator's attachment can have that mark in its name. */
	snprintf(next->name, sizeof(next->name), "%.24s%c%u", record->function, MADE_NAME_MARK,
		 client->heap % NODE_HEAPS);

	AUTO_JSON json_t *description =
		json_pack("{ss ss ss}", "name", next->name, "function", record->function,
			  "endpoint", next->rule.endpoint);
	int error = slot_function(service, client->prepared, &function);

	if (!error)
		error = attachment_keep(service, description, function, next);
	if (error)
		return error;
	view->attachment = number;
	memcpy(view->name, next->name, sizeof(view->name));
	residence_grant(service, client->prepared, record->job);
	next->slot = client->prepared;
	client->prepared = 0;
	return attachment_replace(service, number, next);
}

int handle_bind(struct service *service, struct client *client, const struct letter *request,
		struct letter *reply)
{
	struct attachment next = { .heap = client->heap, .is_binding = true };

	(void)reply;
	if (!client->heap)
		return spinet_fail(EINVAL, "only an endpoint can bind a function");
	memcpy(next.rule.endpoint, service->endpoints[endpoint_of(service, client)].name,
	       NAME_SIZE);

	const int number =
		attachment_choose(service, binding_of(service, client->heap), &next.rule);

	if (number < 0)
		return number;
	return client->prepared ? finish_binding(service, client, (uint32_t)number, &next) :
				  begin_binding(service, client, request->body);
}

int handle_unbind(struct service *service, struct client *client, const struct letter *request,
		  struct letter *reply)
{
	const uint32_t number = binding_of(service, client->heap);

	(void)request, (void)reply;
	return number ? attachment_replace(service, number, &(struct attachment){ 0 }) : 0;
}
