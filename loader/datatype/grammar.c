/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datatype/grammar.h"

#include <string.h>

#include "base/error.h"

static int build_dup(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_dup(*given[0].types, type);
}

static int build_contiguous(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_contiguous(*given[0].naturals, *given[1].types, type);
}

static int build_vector(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_vector(*given[0].naturals, *given[1].naturals, *given[2].integers,
				      *given[3].types, type);
}

static int build_hvector(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_hvector(*given[0].naturals, *given[1].naturals, *given[2].integers,
				       *given[3].types, type);
}

static int build_indexed(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_indexed(given[0].count, given[0].naturals, given[1].integers,
				       *given[2].types, type);
}

static int build_hindexed(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_hindexed(given[0].count, given[0].naturals, given[1].integers,
					*given[2].types, type);
}

static int build_indexed_block(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_indexed_block(given[1].count, *given[0].naturals, given[1].integers,
					     *given[2].types, type);
}

static int build_hindexed_block(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_hindexed_block(given[1].count, *given[0].naturals, given[1].integers,
					      *given[2].types, type);
}

static int build_struct(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_struct(given[0].count, given[0].naturals, given[1].integers,
				      given[2].values, type);
}

static int build_subarray(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_subarray(given[0].count, given[0].naturals, given[1].naturals,
					given[2].naturals, (enum spinet_order)given[3].naturals[0],
					*given[4].types, type);
}

static int build_darray(const struct argument *given, struct spinet_datatype **type)
{
	const size_t dimensions = given[2].count;
	AUTO_FREE enum spinet_distribution *ways = calloc(dimensions + 1, sizeof(*ways));

	if (!ways)
		return spinet_fail(ENOMEM, "no memory for a datatype");
	for (size_t i = 0; i < dimensions; i++)
		ways[i] = (enum spinet_distribution)given[3].naturals[i];
	return spinet_datatype_darray(*given[0].naturals, *given[1].naturals, dimensions,
				      given[2].naturals, ways, given[4].naturals, given[5].naturals,
				      (enum spinet_order)given[6].naturals[0], *given[7].types,
				      type);
}

static int build_resized(const struct argument *given, struct spinet_datatype **type)
{
	return spinet_datatype_resized(*given[0].types, *given[1].integers, *given[2].integers,
				       type);
}

/* clang-format off */
#define ONE(kind, meaning)  { meaning, VALUE_##kind, false }
#define LIST(kind, meaning) { meaning, VALUE_##kind, true }

#define COUNT         ONE(NATURAL, "a count")
#define LENGTH        ONE(NATURAL, "a block length")
#define LENGTHS       LIST(NATURAL, "a block length")
#define DISPLACEMENTS LIST(INTEGER, "a displacement")
#define SIZES         LIST(NATURAL, "a size")
#define ORDER         ONE(ORDER, "an order (c or fortran)")
#define ELEMENT       ONE(TYPE, "a type")

static const struct constructor constructors[] = {
	{ "dup", build_dup, { ELEMENT } },
	{ "contiguous", build_contiguous, { COUNT, ELEMENT } },
	{ "vector", build_vector, { COUNT, LENGTH, ONE(INTEGER, "a stride"), ELEMENT } },
	{ "hvector", build_hvector, { COUNT, LENGTH, ONE(INTEGER, "a stride in bytes"), ELEMENT } },
	{ "indexed", build_indexed, { LENGTHS, DISPLACEMENTS, ELEMENT } },
	{ "hindexed", build_hindexed, { LENGTHS, DISPLACEMENTS, ELEMENT } },
	{ "indexed_block", build_indexed_block, { LENGTH, DISPLACEMENTS, ELEMENT } },
	{ "hindexed_block", build_hindexed_block, { LENGTH, DISPLACEMENTS, ELEMENT } },
	{ "struct", build_struct, { LENGTHS, DISPLACEMENTS, LIST(TYPE, "a type") } },
	{ "subarray", build_subarray,
	  { SIZES, LIST(NATURAL, "a subsize"), LIST(NATURAL, "a start"), ORDER, ELEMENT } },
	{ "darray", build_darray,
	  { ONE(NATURAL, "a number of processes"), ONE(NATURAL, "a rank"), SIZES,
	    LIST(DISTRIBUTION, "a distribution (block, cyclic or none)"),
	    LIST(DISTRIBUTION_ARGUMENT, "a distribution's argument (a length or default)"),
	    LIST(NATURAL, "a side of the grid"), ORDER, ELEMENT } },
	{ "resized", build_resized,
	  { ELEMENT, ONE(INTEGER, "a lower bound"), ONE(INTEGER, "an extent") } },
};
/* clang-format on */

static const struct keyword {
	enum value_kind kind;
	const char *prefix;
	const char *name;
	uint64_t value;
} keywords[] = {
	{ VALUE_ORDER, "order_", "c", SPINET_ORDER_C },
	{ VALUE_ORDER, "order_", "fortran", SPINET_ORDER_FORTRAN },
	{ VALUE_DISTRIBUTION, "distribute_", "none", SPINET_DISTRIBUTE_NONE },
	{ VALUE_DISTRIBUTION, "distribute_", "block", SPINET_DISTRIBUTE_BLOCK },
	{ VALUE_DISTRIBUTION, "distribute_", "cyclic", SPINET_DISTRIBUTE_CYCLIC },
	{ VALUE_DISTRIBUTION_ARGUMENT, "distribute_", "default", SPINET_DISTRIBUTE_DEFAULT },
	{ VALUE_DISTRIBUTION_ARGUMENT, "distribute_", "dflt", SPINET_DISTRIBUTE_DEFAULT },
	{ VALUE_DISTRIBUTION_ARGUMENT, "distribute_", "dflt_darg", SPINET_DISTRIBUTE_DEFAULT },
};

/* MPI_Type_create_hvector is hvector. */
const struct constructor *find_constructor(const char *word)
{
	word = without_prefix(without_prefix(without_prefix(word, "mpi_"), "type_"), "create_");
	for (size_t i = 0; i < ARRAY_SIZE(constructors); i++)
		if (strcasecmp(word, constructors[i].name) == 0)
			return &constructors[i];
	return NULL;
}

bool find_keyword(enum value_kind kind, const char *word, uint64_t *value)
{
	word = without_prefix(word, "mpi_");
	for (const struct keyword *at = keywords; at < keywords + ARRAY_SIZE(keywords); at++) {
		if (at->kind == kind &&
		    strcasecmp(without_prefix(word, at->prefix), at->name) == 0) {
			*value = at->value;
			return true;
		}
	}
	return false;
}
