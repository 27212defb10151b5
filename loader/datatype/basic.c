/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The basic types, with this machine's sizes and alignments. */
#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <wchar.h>

#include "base/error.h"
#include "datatype/type.h"

#define MPI_PREFIX "mpi_"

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
};

/* "int32" is as good as "int32_t". */
static bool has_name(const struct basic *basic, const char *name)
{
	const size_t length = strlen(name);

	return strncasecmp(basic->name, name, length) == 0 &&
	       (basic->name[length] == '\0' || strcmp(basic->name + length, "_t") == 0);
}

int spinet_datatype_basic(const char *name, struct spinet_datatype **type)
{
	const size_t prefix = strlen(MPI_PREFIX);
	const char *bare = strncasecmp(name, MPI_PREFIX, prefix) == 0 ? name + prefix : name;

	for (size_t i = 0; i < ARRAY_SIZE(basics); i++)
		if (has_name(&basics[i], bare))
			return datatype_of_bytes(basics[i].size, basics[i].alignment, type);
	return spinet_fail(EINVAL,
			   "unknown type '%s'; use a basic type such as byte, int or double, or "
			   "contiguous, vector or hvector",
			   name);
}
