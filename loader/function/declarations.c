/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the constants that handler.h's declarations leave in an object. */
#include <spinet/handler/abi.h>

#include "base/error.h"
#include "function/private.h"
#include "function/source.h"
#include "function/text.h"

const char *const state_names[STATE_SCOPES] = { "message", "connection", "attachment" };

static const char *const state_symbols[STATE_SCOPES] = {
	DECLARATION_PREFIX "message_state",
	DECLARATION_PREFIX "connection_state",
	DECLARATION_PREFIX "attachment_state",
};

static const uint32_t state_limits[STATE_SCOPES] = {
	SPIN_MAX_MESSAGE_STATE,
	SPIN_MAX_CONNECTION_STATE,
	SPIN_MAX_ATTACHMENT_STATE,
};

/* Leaves `value` as it is if the function does not make the declaration. */
static int read_constant(const struct object *object, const char *name, void *value, size_t size)
{
	const struct object_symbol *symbol = object_symbol(object, name);

	if (!symbol)
		return 0;
	if (!symbol->section || !symbol->section->data || symbol->size != size)
		return object_damaged(object, "bad declaration");
	memcpy(value, symbol->section->data + symbol->offset, size);
	return 0;
}

static int check_range(const struct object *object, const char *name, const char *what,
		       uint32_t value, uint32_t least, uint32_t most)
{
	struct source_place place;
	struct text advice = {};

	if (value >= least && value <= most)
		return 0;
	place = source_of_symbol(object, name);
	text_append(&advice, "It must be from %u to %u.", least, most);
	return source_fail(&place, advice.bytes, "%s is %u", what, value);
}

static int read_number(const struct object *object, const char *name, const char *what,
		       uint32_t least, uint32_t most, uint32_t *value)
{
	int error;

	*value = least;
	error = read_constant(object, name, value, sizeof(*value));
	return error ? error : check_range(object, name, what, *value, least, most);
}

static int read_most(const struct object *object, const char *name, const char *what,
		     uint32_t limit, uint8_t counts[HANDLER_KINDS])
{
	uint32_t declared[HANDLER_KINDS] = {};
	int error = read_constant(object, name, declared, sizeof(declared));

	_Static_assert(sizeof(declared) == sizeof(struct spin_most), "a number for each handler");
	for (size_t kind = 0; !error && kind < HANDLER_KINDS; kind++) {
		error = check_range(object, name, what, declared[kind], 0, limit);
		counts[kind] = (uint8_t)declared[kind];
	}
	return error;
}

/* The type that a variable points to, or 0. */
static uint32_t pointee(const struct object *object, const char *name)
{
	const int id = btf__resolve_type(object->btf, object_variable_type(object, name));
	const struct btf_type *type = id > 0 ? btf__type_by_id(object->btf, (uint32_t)id) : NULL;

	return type && btf_is_ptr(type) ? type->type : 0;
}

static int read_state(struct spinet_function *function, size_t scope)
{
	const struct object *object = &function->object;
	const char *name = state_symbols[scope];
	const uint32_t type = pointee(object, name);
	AUTO(shape_free) struct shape *shape = shape_from_btf(object->btf, type);

	if (!object_symbol(object, name))
		return 0;
	if (!shape) {
		const struct source_place place = source_of_symbol(object, name);

		return source_fail(&place, "Use a plain struct of integers, enums and arrays.",
				   "cannot make out the type of the %s state", state_names[scope]);
	}
	function->state_types[scope] = type;
	function->traits.state_size[scope] = shape->size;
	return check_range(object, name, "the state's size in bytes", shape->size, 1,
			   state_limits[scope]);
}

static int read_numbers(const struct object *object, struct function_traits *traits)
{
	uint32_t unit = 1;
	uint32_t access = SPIN_ACCESS_NONE;
	uint32_t order = 0;
	int error = read_number(object, DECLARATION_PREFIX "unit", "SPIN_UNIT", 1, SPIN_MAX_UNIT,
				&unit);

	if (!error)
		error = read_number(object, DECLARATION_PREFIX "access", "the payload access",
				    SPIN_ACCESS_NONE, SPIN_ACCESS_CHANGE, &access);
	if (!error)
		error = read_number(object, DECLARATION_PREFIX "order", "SPIN_IN_ORDER", 0, 1,
				    &order);
	traits->unit = (uint16_t)unit;
	traits->access = (uint8_t)access;
	traits->in_order = (uint8_t)order;
	return error;
}

static int read_emission(const struct object *object, struct function_traits *traits)
{
	static const char name[] = DECLARATION_PREFIX "emission";
	struct spin_emission most = { 0 };
	int error = read_constant(object, name, &most, sizeof(most));

	if (error || !object_symbol(object, name))
		return error;
	error = check_range(object, name, "per_byte in SPIN_EMITS", most.per_byte, 0,
			    SPIN_MAX_EMITTED_PER_BYTE);
	if (!error)
		error = check_range(object, name, "extra in SPIN_EMITS", most.extra, !most.per_byte,
				    SPIN_MAX_EMITTED_EXTRA);
	traits->emits = traits->in_order = true;
	traits->emits_per_byte = (uint8_t)most.per_byte;
	traits->emits_extra = (uint16_t)most.extra;
	return error;
}

const void *function_call_parameters(const struct spinet_function *function, size_t *size)
{
	const struct object_symbol *symbol = object_symbol(&function->object, CALL_PARAMETERS);
	const bool has_bytes = symbol && symbol->section && symbol->section->data;

	*size = has_bytes ? symbol->size : 0;
	return has_bytes ? symbol->section->data + symbol->offset : NULL;
}

bool function_take_call_parameters(struct spinet_function *function, const void *bytes, size_t size)
{
	size_t own_size;
	void *own = (void *)function_call_parameters(function, &own_size);

	if (own && own_size == size)
		memcpy(own, bytes, size);
	return own_size == size;
}

static int read_parameters_size(struct spinet_function *function)
{
	size_t size;

	function_call_parameters(function, &size);
	if (size > SPIN_MAX_CALL_PARAMETERS)
		return object_damaged(&function->object, "bad declaration");
	function->traits.parameters_size = (uint16_t)size;
	return 0;
}

int function_read_api(struct spinet_function *function)
{
	const struct object *object = &function->object;
	const int error = read_constant(object, DECLARATION_PREFIX "api", &function->api,
					sizeof(function->api));

	if (error)
		return error;
	if (function->api == 0)
		return spinet_fail(ENOEXEC,
				   "%s: not a spinet function; include <spinet/handler.h> and "
				   "define a handler",
				   object->name);
	if (function->api > SPIN_API_VERSION)
		return spinet_fail(ENOEXEC,
				   "%s: built for handler API %u, and this spinet has %u; build it "
				   "again, or upgrade spinet",
				   object->name, function->api, SPIN_API_VERSION);
	if (!object->btf)
		return spinet_fail(ENOEXEC,
				   "%s: has no type information; build it with 'spinet build'",
				   object->name);
	return 0;
}

int function_read_declarations(struct spinet_function *function)
{
	const struct object *object = &function->object;
	struct function_traits *traits = &function->traits;
	int error = read_numbers(object, traits);

	if (!error)
		error = read_emission(object, traits);
	if (!error)
		error = read_parameters_size(function);
	if (!error)
		error = read_most(object, DECLARATION_PREFIX "sends", "a number in SPIN_MOST_SENDS",
				  SPIN_MAX_SENDS, traits->sends);
	if (!error)
		error = read_most(object, DECLARATION_PREFIX "events",
				  "a number in SPIN_MOST_EVENTS", SPIN_MAX_EVENTS, traits->events);
	for (size_t scope = 0; !error && scope < STATE_SCOPES; scope++)
		error = read_state(function, scope);
	return error;
}
