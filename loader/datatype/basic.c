/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The basic types, with this machine's sizes and alignments. */
#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/error.h"
#include "datatype/type.h"

#define BASIC(name, type)                         \
	{                                         \
		name, sizeof(type), alignof(type) \
	}

static const struct basic {
	const char *name;
	uint8_t size;
	uint8_t alignment;
} basics[] = {
	BASIC("byte", uint8_t),
	BASIC("packed", uint8_t),
	BASIC("char", char),
	BASIC("signed_char", signed char),
	BASIC("unsigned_char", unsigned char),
	BASIC("wchar", wchar_t),
	BASIC("short", short),
	BASIC("unsigned_short", unsigned short),
	BASIC("int", int),
	BASIC("unsigned", unsigned),
	BASIC("long", long),
	BASIC("unsigned_long", unsigned long),
	BASIC("long_long", long long),
	BASIC("long_long_int", long long),
	BASIC("unsigned_long_long", unsigned long long),
	BASIC("float", float),
	BASIC("double", double),
	BASIC("long_double", long double),
	BASIC("bool", bool),
	BASIC("c_bool", bool),
	BASIC("int8_t", int8_t),
	BASIC("int16_t", int16_t),
	BASIC("int32_t", int32_t),
	BASIC("int64_t", int64_t),
	BASIC("uint8_t", uint8_t),
	BASIC("uint16_t", uint16_t),
	BASIC("uint32_t", uint32_t),
	BASIC("uint64_t", uint64_t),
	BASIC("aint", ptrdiff_t),
	BASIC("offset", int64_t),
	BASIC("count", int64_t),
	BASIC("complex", float _Complex),
	BASIC("c_complex", float _Complex),
	BASIC("c_float_complex", float _Complex),
	BASIC("double_complex", double _Complex),
	BASIC("c_double_complex", double _Complex),
	BASIC("c_long_double_complex", long double _Complex),
	BASIC("cxx_bool", bool),
	BASIC("cxx_float_complex", float _Complex),
	BASIC("cxx_double_complex", double _Complex),
	BASIC("cxx_long_double_complex", long double _Complex),
	/* Fortran's, with its default kinds. */
	BASIC("character", char),
	BASIC("logical", int32_t),
	BASIC("integer", int32_t),
	BASIC("integer1", int8_t),
	BASIC("integer2", int16_t),
	BASIC("integer4", int32_t),
	BASIC("integer8", int64_t),
	BASIC("real", float),
	BASIC("real4", float),
	BASIC("real8", double),
	BASIC("double_precision", double),
	BASIC("complex8", float _Complex),
	BASIC("complex16", double _Complex),
};

/* MPI's pairs of a value and an index, laid out as C structures. */
static const struct pair {
	const char *name;
	const char *members[2];
} pairs[] = {
	{ "2int", { "int", "int" } },
	{ "short_int", { "short", "int" } },
	{ "long_int", { "long", "int" } },
	{ "float_int", { "float", "int" } },
	{ "double_int", { "double", "int" } },
	{ "long_double_int", { "long_double", "int" } },
	{ "2integer", { "integer", "integer" } },
	{ "2real", { "real", "real" } },
	{ "2double_precision", { "double", "double" } },
};

const char *without_prefix(const char *word, const char *prefix)
{
	return strncasecmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : word;
}

/* "int32" is as good as "int32_t". */
static bool has_name(const struct basic *basic, const char *name)
{
	const size_t length = strlen(name);

	return strncasecmp(basic->name, name, length) == 0 &&
	       (basic->name[length] == '\0' || strcmp(basic->name + length, "_t") == 0);
}

static int make_pair(const struct pair *pair, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *value = NULL;
	AUTO(spinet_datatype_free) struct spinet_datatype *index = NULL;
	int error = spinet_datatype_basic(pair->members[0], &value);

	if (!error)
		error = spinet_datatype_basic(pair->members[1], &index);
	if (error || !value || !index)
		return error;

	const int64_t places[] = { 0, (int64_t)roundup(value->data.size, index->alignment) };
	const struct spinet_datatype *const members[] = { value, index };

	return spinet_datatype_struct(2, (const uint64_t[]){ 1, 1 }, places, members, type);
}

int spinet_datatype_basic(const char *name, struct spinet_datatype **type)
{
	const char *bare = without_prefix(name, "mpi_");

	for (size_t i = 0; i < ARRAY_SIZE(basics); i++)
		if (has_name(&basics[i], bare))
			return datatype_of_bytes(basics[i].size, basics[i].alignment, type);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (strcasecmp(pairs[i].name, bare) == 0)
			return make_pair(&pairs[i], type);
	return spinet_fail(EINVAL,
			   "unknown type '%s'; use a basic type such as byte, int or double, or a "
			   "constructor such as vector, indexed or struct",
			   name);
}
