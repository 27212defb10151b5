/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/shape.h"

#include <string.h>

/* A type that names another twice, at every level, would otherwise take exponential time. */
#define MOST_PARTS    16384
#define DEEPEST_LEVEL 32

struct builder {
	const struct btf *btf;
	uint32_t parts;
	uint32_t level;
};

static struct shape *build(struct builder *builder, uint32_t id);

static struct shape *create(enum shape_kind kind, uint32_t size, uint32_t members)
{
	struct shape *shape = calloc(1, sizeof(*shape) + members * sizeof(shape->members[0]));

	if (shape) {
		shape->kind = kind;
		shape->size = size;
		shape->count = members;
	}
	return shape;
}

static bool is_word(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct shape *build_integer(const struct builder *builder, const struct btf_type *type)
{
	enum shape_kind kind = SHAPE_INTEGER;
	struct shape *shape;

	if (!is_word(type->size))
		kind = SHAPE_BYTES;
	else if (btf_int_encoding(type) & BTF_INT_BOOL)
		kind = SHAPE_BOOL;
	else if (type->size == 1 &&
		 strcmp(btf__name_by_offset(builder->btf, type->name_off), "char") == 0)
		kind = SHAPE_CHARACTER;
	shape = create(kind, type->size, 0);
	if (shape)
		shape->is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
	return shape;
}

static struct shape *build_enum(const struct builder *builder, const struct btf_type *type)
{
	AUTO(shape_free) struct shape *shape = create(SHAPE_ENUM, type->size, btf_vlen(type));

	if (!shape || !is_word(type->size))
		return NULL;
	shape->is_signed = btf_kflag(type);
	for (uint32_t i = 0; i < shape->count; i++) {
		const bool wide = btf_is_enum64(type);
		const uint32_t name =
			wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
		const uint64_t value = wide ? btf_enum64_value(&btf_enum64(type)[i]) :
					      (uint64_t)(int64_t)btf_enum(type)[i].val;

		shape->members[i].value = value & shape_mask(type->size * 8);
		shape->members[i].name = strdup(btf__name_by_offset(builder->btf, name));
		if (!shape->members[i].name)
			return NULL;
	}
	return take_pointer(&shape);
}

static struct shape *build_array(struct builder *builder, const struct btf_array *array)
{
	AUTO(shape_free) struct shape *shape = create(SHAPE_ARRAY, 0, 0);

	if (!shape)
		return NULL;
	shape->element = build(builder, array->type);
	if (!shape->element ||
	    __builtin_mul_overflow(shape->element->size, array->nelems, &shape->size))
		return NULL;
	shape->count = shape->size > 0 ? array->nelems : 0;
	return take_pointer(&shape);
}

static bool member_fits(const struct shape_member *member, uint64_t record_size)
{
	if (member->bits == 0)
		return member->bit_offset % 8 == 0 &&
		       member->bit_offset / 8 + (uint64_t)member->shape->size <= record_size;
	return shape_is_scalar(member->shape) && member->bits <= 64 &&
	       (uint64_t)member->bit_offset + member->bits <= record_size * 8;
}

static struct shape *build_record(struct builder *builder, const struct btf_type *type)
{
	AUTO(shape_free) struct shape *shape = create(SHAPE_RECORD, type->size, btf_vlen(type));

	for (uint32_t i = 0; shape && i < shape->count; i++) {
		const struct btf_member *field = &btf_members(type)[i];
		struct shape_member *member = &shape->members[i];

		member->name = strdup(btf__name_by_offset(builder->btf, field->name_off));
		member->shape = build(builder, field->type);
		member->bit_offset = btf_member_bit_offset(type, i);
		member->bits = btf_member_bitfield_size(type, i);
		if (!member->name || !member->shape || !member_fits(member, shape->size))
			return NULL;
	}
	return take_pointer(&shape);
}

static struct shape *build_kind(struct builder *builder, const struct btf_type *type)
{
	switch (btf_kind(type)) {
	case BTF_KIND_INT:
		return build_integer(builder, type);
	case BTF_KIND_PTR:
		return create(SHAPE_INTEGER, sizeof(uint64_t), 0);
	case BTF_KIND_FLOAT:
		return create(type->size == 4 || type->size == 8 ? SHAPE_FLOAT : SHAPE_BYTES,
			      type->size, 0);
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		builder->parts += btf_vlen(type) / 16U;
		return build_enum(builder, type);
	case BTF_KIND_ARRAY:
		return build_array(builder, btf_array(type));
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return build_record(builder, type);
	default:
		return NULL;
	}
}

static struct shape *build(struct builder *builder, uint32_t id)
{
	const int resolved = btf__resolve_type(builder->btf, id);
	struct shape *shape;

	if (resolved <= 0 || ++builder->parts > MOST_PARTS || builder->level == DEEPEST_LEVEL)
		return NULL;
	builder->level++;
	shape = build_kind(builder, btf__type_by_id(builder->btf, (uint32_t)resolved));
	builder->level--;
	return shape;
}

struct shape *shape_from_btf(const struct btf *btf, uint32_t type)
{
	struct builder builder = { .btf = btf };

	return build(&builder, type);
}

void shape_free(struct shape *shape)
{
	if (!shape)
		return;
	for (uint32_t i = 0; shape->kind != SHAPE_ARRAY && i < shape->count; i++) {
		free(shape->members[i].name);
		shape_free(shape->members[i].shape);
	}
	shape_free(shape->element);
	free(shape);
}

static bool fields_equal(const struct shape_member *first, const struct shape_member *second)
{
	return strcmp(first->name, second->name) == 0 && first->bit_offset == second->bit_offset &&
	       first->bits == second->bits && shape_equal(first->shape, second->shape);
}

bool shape_equal(const struct shape *first, const struct shape *second)
{
	if (first->kind != second->kind || first->size != second->size)
		return false;
	/* An enum may gain names, and only newer compilers record its sign. */
	if (first->kind == SHAPE_ENUM)
		return true;
	if (first->is_signed != second->is_signed || first->count != second->count)
		return false;
	if (first->kind == SHAPE_ARRAY)
		return shape_equal(first->element, second->element);
	for (uint32_t i = 0; i < first->count; i++)
		if (!fields_equal(&first->members[i], &second->members[i]))
			return false;
	return true;
}

bool shape_is_scalar(const struct shape *shape)
{
	return shape->kind == SHAPE_INTEGER || shape->kind == SHAPE_CHARACTER ||
	       shape->kind == SHAPE_BOOL || shape->kind == SHAPE_ENUM;
}

static bool is_unsigned(const struct shape *shape, uint32_t size)
{
	return shape->kind == SHAPE_INTEGER && shape->size == size && !shape->is_signed;
}

const struct shape_member *shape_counted_bytes(const struct shape *shape)
{
	if (shape->kind != SHAPE_RECORD || shape->count != 2)
		return NULL;

	const struct shape_member *length = &shape->members[0];
	const struct shape_member *array = &shape->members[1];

	if (strcmp(length->name, "length") != 0 || !is_unsigned(length->shape, 4) || length->bits ||
	    length->bit_offset != 0 || array->bit_offset != 32 ||
	    array->shape->kind != SHAPE_ARRAY || !is_unsigned(array->shape->element, 1))
		return NULL;
	return strcmp(array->name, "bytes") == 0 || strcmp(array->name, "secret") == 0 ? array :
											 NULL;
}

bool shape_is_secret(const struct shape *shape)
{
	const struct shape_member *array = shape_counted_bytes(shape);

	return array && strcmp(array->name, "secret") == 0;
}
