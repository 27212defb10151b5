/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function's parameters: finding, showing and setting them. */
#include <internal/json.h>

#include "base/error.h"
#include "function/private.h"
#include "function/source.h"
#include "function/text.h"

static bool marks_parameter(const struct object_symbol *symbol)
{
	return symbol->type == STT_OBJECT && text_starts_with(symbol->name, PARAMETER_PREFIX);
}

/* A parameter's name becomes a key in JSON, so it must be UTF-8, and no other's. */
static bool is_well_named(const struct object *object, const struct object_symbol *mark)
{
	AUTO_JSON json_t *key = json_string(mark->name);

	return key && object_symbol(object, mark->name) == mark;
}

/* The bytes of a constant of this shape, or NULL. */
static uint8_t *constant_at(const struct object *object, const char *name,
			    const struct shape *shape)
{
	const struct object_symbol *symbol = object_symbol(object, name);

	if (!symbol || !symbol->section || !symbol->section->data ||
	    !text_starts_with(symbol->section->name, ".rodata") || !shape ||
	    shape->size != symbol->size)
		return NULL;
	return symbol->section->data + symbol->offset;
}

static int refuse_type(const struct object *object, const char *variable, const char *name)
{
	const struct source_place place = source_of_symbol(object, variable);

	return source_fail(&place,
			   "A parameter is an integer, a bool, an enum or an array of them. "
			   "One of a call may also be SPIN_BYTES or SPIN_SECRET.",
			   "parameter %s has a type that cannot be set", name);
}

static int read_parameter(const struct object *object, const struct object_symbol *mark,
			  struct parameter *parameter)
{
	const char *name = mark->name + strlen(PARAMETER_PREFIX);

	parameter->name = name;
	parameter->shape = shape_from_btf(object->btf, object_variable_type(object, name));
	parameter->value = constant_at(object, name, parameter->shape);
	if (!is_well_named(object, mark) || !parameter->value)
		return object_damaged(object, "bad parameter");
	if (!value_is_settable(parameter->shape) || parameter->shape->kind == SHAPE_RECORD)
		return refuse_type(object, name, name);
	return 0;
}

static const struct parameter *find_parameter(const struct spinet_function *function,
					      const char *name, size_t length)
{
	for (size_t i = 0; i < function->parameter_count; i++) {
		const struct parameter *parameter = &function->parameters[i];

		if (strlen(parameter->name) == length && memcmp(parameter->name, name, length) == 0)
			return parameter;
	}
	return NULL;
}

/* The parameter takes the field's shape. */
static int read_field(struct spinet_function *function, struct shape_member *field, uint8_t *record)
{
	const struct object *object = &function->object;
	AUTO_JSON json_t *key = json_string(field->name);

	if (!key)
		return object_damaged(object, "bad parameter");
	if (!field->name[0] || field->bits || !value_is_settable(field->shape))
		return refuse_type(object, CALL_PARAMETERS, field->name);
	if (find_parameter(function, field->name, strlen(field->name))) {
		const struct source_place place = source_of_symbol(object, CALL_PARAMETERS);

		return source_fail(&place, "Rename one of them.", "two parameters are named %s",
				   field->name);
	}
	function->parameters[function->parameter_count++] = (struct parameter){
		.name = field->name,
		.shape = take_pointer(&field->shape),
		.value = record + field->bit_offset / 8,
		.is_per_call = true,
		.offset = field->bit_offset / 8,
	};
	return 0;
}

static int read_call_parameters(struct spinet_function *function)
{
	struct shape *shape = function->call_shape;
	uint8_t *record = constant_at(&function->object, CALL_PARAMETERS, shape);
	int error = 0;

	if (!record)
		return object_damaged(&function->object, "bad call parameters");
	if (shape->kind != SHAPE_RECORD) {
		const struct source_place place =
			source_of_symbol(&function->object, CALL_PARAMETERS);

		return source_fail(&place, "Each of its fields is a parameter.",
				   "SPIN_CALL_PARAMETERS takes a struct");
	}
	for (uint32_t i = 0; !error && i < shape->count; i++)
		error = read_field(function, &shape->members[i], record);
	return error;
}

/* Constants lie in the object in the order of their declarations. */
static int compare_places(const void *first, const void *second)
{
	const uint8_t *one = ((const struct parameter *)first)->value;
	const uint8_t *other = ((const struct parameter *)second)->value;

	return (one > other) - (one < other);
}

int function_read_parameters(struct spinet_function *function)
{
	const struct object *object = &function->object;
	const bool has_calls = object_symbol(object, CALL_PARAMETERS);
	size_t count = 0;
	int error = 0;

	if (has_calls)
		function->call_shape =
			shape_from_btf(object->btf, object_variable_type(object, CALL_PARAMETERS));
	if (function->call_shape && function->call_shape->kind == SHAPE_RECORD)
		count = function->call_shape->count;
	for (size_t i = 0; i < object->symbol_count; i++)
		count += marks_parameter(&object->symbols[i]);
	function->parameters = calloc(count + 1, sizeof(*function->parameters));
	if (!function->parameters)
		return spinet_fail_errno("cannot read %s", object->name);
	for (size_t i = 0; !error && i < object->symbol_count; i++)
		if (marks_parameter(&object->symbols[i]))
			error = read_parameter(object, &object->symbols[i],
					       &function->parameters[function->parameter_count++]);
	if (!error && has_calls)
		error = read_call_parameters(function);
	if (!error)
		qsort(function->parameters, count, sizeof(*function->parameters), compare_places);
	return error;
}

json_t *parameter_value(const struct parameter *parameter)
{
	const struct shape_member *array = shape_counted_bytes(parameter->shape);
	uint32_t length;

	if (array && !shape_is_secret(parameter->shape)) {
		memcpy(&length, parameter->value, sizeof(length));
		return shape_hexadecimal(parameter->value + sizeof(length),
					 length < array->shape->size ? length : array->shape->size);
	}
	if (value_is_hexadecimal(parameter->shape))
		return shape_hexadecimal(parameter->value, parameter->shape->size);
	return shape_value(parameter->shape, parameter->value);
}

json_t *function_parameters(const struct spinet_function *function)
{
	AUTO_JSON json_t *values = json_object();

	for (size_t i = 0; i < function->parameter_count; i++)
		if (json_object_set_new(values, function->parameters[i].name,
					parameter_value(&function->parameters[i])) < 0)
			return NULL;
	return take_pointer(&values);
}

static int refuse_name(const struct spinet_function *function, const char *name, size_t length)
{
	struct text names = {};

	for (size_t i = 0; i < function->parameter_count; i++)
		text_append(&names, "%s%s", i > 0 ? ", " : "", function->parameters[i].name);
	return spinet_fail(EINVAL, "%s: no parameter '%.*s'; it has %s", function->object.name,
			   (int)length, name, names.length > 0 ? names.bytes : "none");
}

static int assign(struct spinet_function *function, const struct parameter *parameter,
		  const char *assignment)
{
	AUTO_JSON json_t *record = json_string(assignment);
	AUTO_FREE uint8_t *value = calloc(1, parameter->shape->size);
	const char *name = function->object.name;

	if (!record)
		return spinet_fail(EINVAL, "%s: the value of %s is not UTF-8", name,
				   parameter->name);
	if (!value)
		return spinet_fail_errno("%s: cannot set %s", name, parameter->name);
	if (value_parse(parameter->shape, strchr(assignment, '=') + 1, value) < 0)
		return spinet_fail(EINVAL, "%s: cannot set %.200s; %s takes %s", name,
				   shape_is_secret(parameter->shape) ? parameter->name : assignment,
				   parameter->name, spinet_error());
	if (json_array_append(function->assignments, record) < 0)
		return spinet_fail(ENOMEM, "%s: cannot set %s: out of memory", name,
				   parameter->name);
	memcpy(parameter->value, value, parameter->shape->size);
	function->sets_constants |= !parameter->is_per_call;
	return 0;
}

int spinet_function_set(struct spinet_function *function, const char *assignment)
{
	const size_t length = strcspn(assignment, "=");
	const struct parameter *parameter = find_parameter(function, assignment, length);

	if (assignment[length] != '=')
		return spinet_fail(EINVAL, "%s: '%s' sets nothing; write KEY=VALUE",
				   function->object.name, assignment);
	return parameter ? assign(function, parameter, assignment) :
			   refuse_name(function, assignment, length);
}

bool function_sets_constants(const struct spinet_function *function)
{
	return function->sets_constants;
}
