/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The layout of a C type, without its typedefs and qualifiers. Every member of a shape lies within
 * it, so a value of `size` bytes can be read by it with no further checks.
 */
#ifndef SPINET_FUNCTION_SHAPE_H
#define SPINET_FUNCTION_SHAPE_H

#include <bpf/btf.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include <internal/cleanup.h>

enum shape_kind {
	SHAPE_INTEGER,
	SHAPE_CHARACTER,
	SHAPE_BOOL,
	SHAPE_ENUM,
	SHAPE_FLOAT,
	SHAPE_BYTES, /* too wide for a number */
	SHAPE_ARRAY,
	SHAPE_RECORD, /* a struct or a union */
};

struct shape_member {
	char *name;	     /* empty for an anonymous struct or union */
	struct shape *shape; /* of a field */
	uint32_t bit_offset;
	uint32_t bits;	/* 0 unless it is a bit-field */
	uint64_t value; /* of an enumerator, cut to the enum's size */
};

struct shape {
	enum shape_kind kind;
	bool is_signed;
	uint32_t size;
	uint32_t count;		       /* of elements or members */
	struct shape *element;	       /* of an array */
	struct shape_member members[]; /* of a record or an enum */
};

/* NULL if the type is incomplete, damaged or absurdly intricate. */
struct shape *shape_from_btf(const struct btf *btf, uint32_t type);
void shape_free(struct shape *shape);
DEFINE_CLEANUP(struct shape *, shape_free)

/* Whether they have the same fields, by name, at the same offsets and of the same shapes. */
bool shape_equal(const struct shape *first, const struct shape *second);

/* Whether a value is one number of up to 64 bits. */
bool shape_is_scalar(const struct shape *shape);

/* The array of a SPIN_BYTES or SPIN_SECRET, which follows its 32-bit length; or NULL. */
const struct shape_member *shape_counted_bytes(const struct shape *shape);
bool shape_is_secret(const struct shape *shape);

/* The value in `bytes`, as JSON; of a secret, only whether it is set. NULL if memory ran out. */
json_t *shape_value(const struct shape *shape, const void *bytes);

/* The type in words: "uint32_t", "char[16]", or an object of these by field name. */
json_t *shape_description(const struct shape *shape);

/* Takes a value or a description, and wraps it as {"value": ...} unless it is a record's. */
json_t *shape_as_fields(const struct shape *shape, json_t *json);

/* Bytes as hexadecimal digits. */
json_t *shape_hexadecimal(const uint8_t *bytes, size_t size);

static inline uint64_t shape_mask(uint32_t bits)
{
	return bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

#endif
