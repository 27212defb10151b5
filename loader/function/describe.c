/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All that a function declares, as JSON. */
#include <string.h>

#include <internal/json.h>

#include "base/error.h"
#include "function/code.h"
#include "function/private.h"

static json_t *describe_handlers(const struct spinet_function *function)
{
	const struct function_traits *traits = &function->traits;
	AUTO_JSON json_t *handlers = json_object();

	for (size_t kind = 0; kind < HANDLER_KINDS; kind++)
		if ((traits->handlers & 1U << kind) &&
		    json_object_set_new(handlers, handler_names[kind],
					json_pack("{sisisi}", "stack", (int)function->stack[kind],
						  "sends", traits->sends[kind], "events",
						  traits->events[kind])) < 0)
			return NULL;
	return take_pointer(&handlers);
}

static json_t *describe_type(const struct shape *shape)
{
	const struct shape_member *array = shape_counted_bytes(shape);

	return array ? json_sprintf("%s[%u]", array->name, array->shape->size) :
		       shape_description(shape);
}

static json_t *describe_parameter(const struct parameter *parameter)
{
	const struct shape *shape = parameter->shape;
	const struct shape *scalar = shape->kind == SHAPE_ARRAY ? shape->element : shape;
	AUTO_JSON json_t *names = scalar->kind == SHAPE_ENUM ? json_array() : NULL;

	for (uint32_t i = 0; scalar->kind == SHAPE_ENUM && i < scalar->count; i++) {
		const char *name = scalar->members[i].name;

		if (json_array_append_new(names, json_any_text(name)) < 0)
			return NULL;
	}
	return json_pack("{sososO*so*}", "type", describe_type(shape), "value",
			 parameter_value(parameter), "choices", names, "per_call",
			 parameter->is_per_call ? json_true() : NULL);
}

static json_t *describe_parameters(const struct spinet_function *function)
{
	AUTO_JSON json_t *parameters = json_object();

	for (size_t i = 0; i < function->parameter_count; i++)
		if (json_object_set_new(parameters, function->parameters[i].name,
					describe_parameter(&function->parameters[i])) < 0)
			return NULL;
	return take_pointer(&parameters);
}

static json_t *describe_state(const struct spinet_function *function, size_t scope)
{
	AUTO(shape_free)
	struct shape *shape = shape_from_btf(function->object.btf, function->state_types[scope]);

	if (!shape)
		return NULL;
	return json_pack("{siso}", "size", (int)shape->size, "fields",
			 shape_as_fields(shape, shape_description(shape)));
}

static json_t *describe_states(const struct spinet_function *function)
{
	AUTO_JSON json_t *states = json_object();

	for (size_t scope = 0; scope < STATE_SCOPES; scope++)
		if (function->state_types[scope] &&
		    json_object_set_new(states, state_names[scope],
					describe_state(function, scope)) < 0)
			return NULL;
	return take_pointer(&states);
}

static json_t *describe(const struct spinet_function *function)
{
	static const char *const access_names[] = { "none", "reads", "changes" };
	const struct function_traits *traits = &function->traits;
	const char *name = function->object.name;

	return json_pack("{so si so ss sb si so so}", "name", json_any_text(name), "api",
			 (int)function->api, "handlers", describe_handlers(function), "payload",
			 access_names[traits->access], "in_order", traits->in_order, "unit",
			 traits->unit, "parameters", describe_parameters(function), "state",
			 describe_states(function));
}

int spinet_function_describe(const struct spinet_function *function, char **json)
{
	AUTO_JSON json_t *description = describe(function);

	*json = json_dumps(description, JSON_INDENT(2));
	if (!*json)
		return spinet_fail(ENOMEM, "cannot describe %s: out of memory",
				   function->object.name);
	return 0;
}
