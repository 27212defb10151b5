/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Values and types as JSON. */
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <internal/json.h>

#include "function/shape.h"
#include "function/text.h"

json_t *shape_hexadecimal(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *digits = malloc(2 * size + 1);

	if (!digits)
		return NULL;
	for (size_t i = 0; i < size; i++)
		sprintf(digits + 2 * i, "%02x", bytes[i]);
	return json_stringn(digits, 2 * size);
}

/* Bits are numbered as BTF does it: from the end of the first byte that memory begins with. */
static uint64_t read_bits(const uint8_t *bytes, uint32_t offset, uint32_t bits)
{
	uint64_t value = 0;

	for (uint32_t i = 0; i < bits; i++) {
		const uint64_t at = (uint64_t)offset + i;

		if (BYTE_ORDER == LITTLE_ENDIAN)
			value |= (uint64_t)(bytes[at / 8] >> (at % 8) & 1) << i;
		else
			value = value << 1 | (uint64_t)(bytes[at / 8] >> (7 - at % 8) & 1);
	}
	return value;
}

static json_t *scalar_value(const struct shape *shape, const uint8_t *bytes, uint32_t offset,
			    uint32_t bits)
{
	const uint64_t value = read_bits(bytes, offset, bits);
	const uint64_t mask = shape_mask(bits);

	if (shape->kind == SHAPE_BOOL)
		return json_boolean(value);
	for (uint32_t i = 0; i < shape->count; i++)
		if ((shape->members[i].value & mask) == value)
			return json_any_text(shape->members[i].name);
	if (shape->is_signed && value > mask / 2)
		return json_integer((json_int_t)(value | ~mask));
	return json_any_u64(value);
}

static json_t *text_value(const char *bytes, size_t size)
{
	AUTO_FREE char *text = strndup(bytes, size);

	return text ? json_any_text(text) : NULL;
}

static json_t *float_value(const struct shape *shape, const void *bytes)
{
	double value;
	float narrow;

	if (shape->size == sizeof(narrow)) {
		memcpy(&narrow, bytes, sizeof(narrow));
		value = narrow;
	} else {
		memcpy(&value, bytes, sizeof(value));
	}
	return isfinite(value) ? json_real(value) : json_sprintf("%f", value);
}

static json_t *array_value(const struct shape *shape, const uint8_t *bytes)
{
	AUTO_JSON json_t *array = json_array();

	for (size_t i = 0; i < shape->count; i++)
		if (json_array_append_new(
			    array, shape_value(shape->element, bytes + i * shape->element->size)))
			return NULL;
	return take_pointer(&array);
}

/* The fields of an anonymous struct or union count as its parent's, as they do in C. */
static bool add_field(json_t *record, const struct shape_member *member, json_t *value)
{
	AUTO_JSON json_t *owned = value;
	AUTO_JSON json_t *key = json_any_text(member->name);

	if (member->name[0] != '\0')
		return json_object_set(record, json_string_value(key), owned) == 0;
	return (owned && !json_is_object(owned)) || json_object_update(record, owned) == 0;
}

static json_t *record_value(const struct shape *shape, const uint8_t *bytes)
{
	AUTO_JSON json_t *record = json_object();

	for (uint32_t i = 0; i < shape->count; i++) {
		const struct shape_member *member = &shape->members[i];
		json_t *value = member->bits ?
					scalar_value(member->shape, bytes, member->bit_offset,
						     member->bits) :
					shape_value(member->shape, bytes + member->bit_offset / 8);

		if (!add_field(record, member, value))
			return NULL;
	}
	return take_pointer(&record);
}

json_t *shape_value(const struct shape *shape, const void *bytes)
{
	if (shape_is_secret(shape))
		return json_string(read_bits(bytes, 0, 32) ? "(secret)" : "");
	switch (shape->kind) {
	case SHAPE_FLOAT:
		return float_value(shape, bytes);
	case SHAPE_BYTES:
		return shape_hexadecimal(bytes, shape->size);
	case SHAPE_ARRAY:
		if (shape->element->kind == SHAPE_CHARACTER)
			return text_value(bytes, shape->size);
		return array_value(shape, bytes);
	case SHAPE_RECORD:
		return record_value(shape, bytes);
	default:
		return scalar_value(shape, bytes, 0, shape->size * 8);
	}
}

static void name_type(struct text *name, const struct shape *shape)
{
	static const char *const words[] = {
		[SHAPE_CHARACTER] = "char", [SHAPE_BOOL] = "bool",     [SHAPE_ENUM] = "enum",
		[SHAPE_BYTES] = "bytes",    [SHAPE_RECORD] = "struct",
	};
	const struct shape *base = shape;

	while (base->kind == SHAPE_ARRAY)
		base = base->element;
	if (base->kind == SHAPE_INTEGER)
		text_append(name, "%sint%u_t", base->is_signed ? "" : "u", base->size * 8);
	else if (base->kind == SHAPE_FLOAT)
		text_append(name, "%s", base->size == sizeof(float) ? "float" : "double");
	else
		text_append(name, "%s", words[base->kind]);
	for (; shape != base; shape = shape->element)
		text_append(name, "[%u]", shape->count);
}

static json_t *record_description(const struct shape *shape)
{
	AUTO_JSON json_t *record = json_object();

	for (uint32_t i = 0; i < shape->count; i++)
		if (!add_field(record, &shape->members[i],
			       shape_description(shape->members[i].shape)))
			return NULL;
	return take_pointer(&record);
}

static json_t *type_name(const struct shape *shape)
{
	struct text name = {};

	name_type(&name, shape);
	return json_string(name.bytes);
}

json_t *shape_description(const struct shape *shape)
{
	if (shape_is_secret(shape))
		return json_sprintf("secret[%u]", shape_counted_bytes(shape)->shape->size);
	return shape->kind == SHAPE_RECORD ? record_description(shape) : type_name(shape);
}

json_t *shape_as_fields(const struct shape *shape, json_t *json)
{
	return shape->kind == SHAPE_RECORD && !shape_is_secret(shape) ?
		       json :
		       json_pack("{so}", "value", json);
}
