/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "endpoint/own.h"

void tenant_list(struct spinet_endpoint *endpoint, struct tenant *tenant)
{
	tenant->next = endpoint->tenants;
	endpoint->tenants = tenant;
}

void tenant_unlist(struct spinet_endpoint *endpoint, const struct tenant *tenant)
{
	struct tenant **link = &endpoint->tenants;

	while (*link != tenant)
		link = &(*link)->next;
	*link = tenant->next;
}

bool space_is_taken(const struct spinet_endpoint *endpoint, uint16_t space)
{
	const struct tenant *tenant = endpoint->tenants;

	while (tenant && tenant->space != space)
		tenant = tenant->next;
	return tenant != NULL;
}

void tenants_retry(struct spinet_endpoint *endpoint)
{
	if (!endpoint->tenant_needs_room)
		return;
	endpoint->tenant_needs_room = false;
	for (struct tenant *tenant = endpoint->tenants; tenant; tenant = tenant->next)
		tenant->retry(tenant);
}

void tenants_close(struct spinet_endpoint *endpoint)
{
	while (endpoint->tenants)
		endpoint->tenants->close(endpoint->tenants);
	for (struct compound *ended = endpoint->ended, *next; ended; ended = next) {
		next = ended->next;
		free(ended);
	}
}

uint32_t own_start(struct spinet_endpoint *endpoint, struct command command,
		   struct listener *listener)
{
	const enum operation_kind kind = command.kind != COMMAND_RECEIVE ? OPERATION_SEND :
					 command.trigger ? OPERATION_TRIGGERED_RECEIVE :
							   OPERATION_RECEIVE;
	struct operation *operation = operation_begin(endpoint, kind, listener, 0);

	operation->is_own = true;
	command.operation = operation->id;
	command_queue(endpoint, &command);
	return operation->id;
}

bool own_cancel(struct spinet_endpoint *endpoint, uint32_t id)
{
	const bool is_send = operation_find(endpoint, id)->kind == OPERATION_SEND;

	if (check_room(endpoint, (struct room){ .commands = 1 }))
		return false;
	command_queue(endpoint, &(struct command){ .kind = is_send ? COMMAND_CANCEL_SEND :
								     COMMAND_CANCEL_RECEIVE,
						   .operation = id });
	return true;
}

void compound_begin(struct spinet_endpoint *endpoint, struct compound *compound, void *context)
{
	compound->event.operation = operation_begin(endpoint, OPERATION_COMPOUND, compound, 0)->id;
	compound->event.context = context;
}

void compound_end(struct spinet_endpoint *endpoint, struct compound *compound, uint32_t kind)
{
	struct compound **link = &endpoint->ended;

	while (*link)
		link = &(*link)->next;
	compound->event.kind = kind;
	*link = compound;
}

struct spinet_event compound_take(struct spinet_endpoint *endpoint, struct compound *compound)
{
	const struct spinet_event event = compound->event;
	struct compound **link = &endpoint->ended;

	while (*link != compound)
		link = &(*link)->next;
	*link = compound->next;
	operation_end(endpoint, operation_find(endpoint, (uint32_t)event.operation));
	free(compound);
	return event;
}
