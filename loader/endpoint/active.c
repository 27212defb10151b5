/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Active messages, and functions at the sending end, which are active messages to oneself. */
#include <sodium.h>

#include <spinet/active.h>

#include "base/options.h"
#include "endpoint/endpoint.h"
#include "function/load.h"

/* All that an active message has beyond another. */
struct activation {
	uint64_t function;
	struct {
		struct wire_active active;
		uint8_t parameters[SPIN_MAX_CALL_PARAMETERS];
	} data;
};

struct sending_binding {
	struct sending_binding *next;
	spinet_peer peer;
	spinet_peer self;
	struct activation activation;
};

static int take_parameters(const struct spinet_function *function, struct activation *activation)
{
	size_t size = 0;
	const void *parameters = function_call_parameters(function, &size);

	if (function_sets_constants(function))
		return spinet_fail(EINVAL,
				   "%s: a SPIN_PARAMETER is fixed when its function is loaded; a "
				   "message can set only SPIN_CALL_PARAMETERS",
				   function_name(function));
	if (size)
		memcpy(activation->data.parameters, parameters, size);
	activation->data.active.call.parameters_size = (uint32_t)size;
	return 0;
}

static int activation_make(const struct spinet_active_options *options,
			   struct activation *activation)
{
	struct spinet_active_options how;
	int error = options_copy(&how, options);

	if (!error && how.function)
		error = name_check("a function", how.function);
	if (!error && how.has_entry && how.entry >= DIRECTORY_ENTRIES)
		error = spinet_fail(EINVAL, "the directory has entries 0 to %d, not %u",
				    DIRECTORY_ENTRIES - 1, how.entry);
	if (error)
		return error;
	*activation = (struct activation){
		.function = how.function ? name_id(how.function) : 0,
		.data.active = {
			.call = { .vectors = { { how.a.offset, how.a.length },
					       { how.b.offset, how.b.length },
					       { how.c.offset, how.c.length } },
				  .operation = how.operation },
			.entry = (uint8_t)how.entry,
			.flags = (how.has_entry ? ACTIVE_HAS_ENTRY : 0) |
				 (how.reply ? ACTIVE_REPLIES : 0),
		},
	};
	return how.parameters ? take_parameters(how.parameters, activation) : 0;
}

static int check_sendable(const struct command *command, const struct activation *activation)
{
	if (command->function || command->send.data_length)
		return spinet_fail(EINVAL, "a message that is active, or that a function is bound "
					   "to, can have no other function and no header data");
	if (command->send.length && activation->data.active.call.vectors[VECTOR_A].length)
		return spinet_fail(EINVAL, "vector A is the input, so the message must be empty");
	return 0;
}

/* It is sent to `first`, but waits behind the fence of `peer`. */
static spinet_operation post(struct spinet_endpoint *endpoint, spinet_peer peer, spinet_peer first,
			     struct command *command, const struct spinet_send_options *options,
			     const struct activation *activation)
{
	const uint32_t size = (uint32_t)sizeof(activation->data.active) +
			      activation->data.active.call.parameters_size;
	int error = check_sendable(command, activation);

	if (!error)
		error = check_send(endpoint, peer, options);
	if (error)
		return error;

	const uint64_t data = arena_take(&endpoint->own_arena, size);

	if (!data)
		return spinet_fail(EAGAIN, "the endpoint has no room for the parameters of more "
					   "unfinished active messages");
	memcpy(endpoint->memory + data, &activation->data, size);
	command->function = activation->function;
	command->connection = peer;
	command->send.operation = WIRE_ACTIVE;
	command->send.data = data;
	command->send.data_length = (uint16_t)size;

	struct operation *operation = send_begin(endpoint, &command->send, options->context);

	operation->activation = (uint32_t)data;
	operation->bound_for = activation->data.active.onward;
	command->operation = operation->id;
	tally_enter(endpoint, operation, command);
	command->connection = first;
	command_queue(endpoint, command);
	commands_submit(endpoint, options->more);
	return command->operation;
}

spinet_operation spinet_send_active(struct spinet_endpoint *endpoint, spinet_peer peer,
				    const void *data, uint64_t length,
				    const struct spinet_active_options *active,
				    const struct spinet_send_options *options)
{
	struct spinet_send_options how;
	struct activation activation;
	struct command command;
	int error = options_copy(&how, options);

	if (!error)
		error = activation_make(active, &activation);
	if (!error)
		error = send_prepare(endpoint, data, length, &how, &command);
	return error ? error : post(endpoint, peer, peer, &command, &how, &activation);
}

static struct sending_binding **binding_of(struct spinet_endpoint *endpoint, spinet_peer peer)
{
	struct sending_binding **link = &endpoint->sending_bindings;

	while (*link && (*link)->peer != peer)
		link = &(*link)->next;
	return link;
}

spinet_operation send_through_binding(struct spinet_endpoint *endpoint, spinet_peer peer,
				      struct command *command,
				      const struct spinet_send_options *options)
{
	const struct sending_binding *binding = *binding_of(endpoint, peer);

	return binding ?
		       post(endpoint, peer, binding->self, command, options, &binding->activation) :
		       send_post(endpoint, peer, command, options);
}

/* The caller counts stages from its peer, as if it had sent there itself. */
void binding_translate(const struct operation *operation, struct spinet_event *event)
{
	event->peer = operation->bound_for;
	if (!event->stage)
		return;
	if (--event->stage == 1) {
		event->status = (uint32_t)event->value;
		event->value = 0;
	}
}

static void unbind(struct sending_binding **link)
{
	struct sending_binding *binding = *link;

	*link = binding->next;
	sodium_memzero(binding, sizeof(*binding));
	free(binding);
}

void sending_bindings_release(struct spinet_endpoint *endpoint)
{
	while (endpoint->sending_bindings)
		unbind(&endpoint->sending_bindings);
}

static int binding_make(struct spinet_endpoint *endpoint,
			const struct spinet_active_options *options,
			struct sending_binding *binding)
{
	struct wire_active *active = &binding->activation.data.active;
	char self[sizeof(struct address_text)];
	const int error = activation_make(options, &binding->activation);

	if (error)
		return error;
	if (!binding->activation.function || active->flags ||
	    active->call.vectors[VECTOR_A].length || active->call.vectors[VECTOR_C].length)
		return spinet_fail(EINVAL, "a binding needs a function, whose input is the message "
					   "and whose output goes to the peer");
	if (!peer_address(endpoint, binding->peer))
		return -ENOENT;
	active->onward = binding->peer;
	snprintf(self, sizeof(self), "127.0.0.1/%s", endpoint->name);
	return spinet_connect(endpoint, self, &binding->self);
}

int spinet_bind_sending(struct spinet_endpoint *endpoint, spinet_peer peer,
			const struct spinet_active_options *active)
{
	struct sending_binding **link = binding_of(endpoint, peer);
	struct sending_binding *binding = NULL;

	if (active) {
		binding = malloc(sizeof(*binding));
		if (!binding)
			return spinet_fail(ENOMEM, "out of memory");
		*binding = (struct sending_binding){ .peer = peer };

		const int error = binding_make(endpoint, active, binding);

		if (error) {
			unbind(&binding);
			return error;
		}
	}
	if (*link)
		unbind(link);
	if (binding) {
		binding->next = *link;
		*link = binding;
	}
	return 0;
}
