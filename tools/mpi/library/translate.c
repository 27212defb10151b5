/* From MPI's types and operations to spinet's. */
#include "mpi/library/datatype.h"

DEFINE_CLEANUP(struct spinet_datatype *, spinet_datatype_free)

/* The arguments of the call that made a type. */
struct recipe {
	int combiner;
	bool is_wide; /* the numbers are in `counts`, as MPI 4 has them, and it is not translated */
	int *integers;
	MPI_Aint *addresses;
	MPI_Count *counts;
	MPI_Datatype *types;
	size_t integer_count;
	size_t type_count;
};

static bool is_predefined(int combiner)
{
	return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
	       combiner == MPI_COMBINER_F90_INTEGER || combiner == MPI_COMBINER_F90_COMPLEX;
}

#if MPI_VERSION >= 4

typedef MPI_Count envelope_count;

#define get_envelope PMPI_Type_get_envelope_c
#define get_contents PMPI_Type_get_contents_c

#else

typedef int envelope_count;

#define get_envelope(type, integers, addresses, counts, types, combiner) \
	PMPI_Type_get_envelope(type, integers, addresses, types, combiner)
#define get_contents(type, integers, addresses, counts, types, to_integers, to_addresses,   \
		     to_counts, to_types)                                                   \
	PMPI_Type_get_contents(type, integers, addresses, types, to_integers, to_addresses, \
			       to_types)

#endif

static struct recipe recipe_of(MPI_Datatype handle, bool with_arguments)
{
	envelope_count integers = 0;
	envelope_count addresses = 0;
	envelope_count counts = 0;
	envelope_count types = 0;
	struct recipe recipe = {};

	get_envelope(handle, &integers, &addresses, &counts, &types, &recipe.combiner);
	if (is_predefined(recipe.combiner) || !with_arguments)
		return recipe;
	recipe.is_wide = counts > 0;
	recipe.integer_count = (size_t)integers;
	recipe.type_count = (size_t)types;
	recipe.integers = host_take(recipe.integer_count * sizeof(*recipe.integers));
	recipe.addresses = host_take((size_t)addresses * sizeof(*recipe.addresses));
	recipe.counts = host_take((size_t)counts * sizeof(*recipe.counts));
	recipe.types = host_take(recipe.type_count * sizeof(MPI_Datatype));
	get_contents(handle, integers, addresses, counts, types, recipe.integers, recipe.addresses,
		     recipe.counts, recipe.types);
	return recipe;
}

static void cleanup_recipe(struct recipe *recipe)
{
	for (size_t i = 0; i < recipe->type_count; i++)
		if (!is_predefined(recipe_of(recipe->types[i], false).combiner))
			NATIVE(Type_free)(&recipe->types[i]);
	free(recipe->integers);
	free(recipe->addresses);
	free(recipe->counts);
	free(recipe->types);
}

/* Only a struct has several parts. The lengths of its blocks follow their number. */
static bool is_empty_part(const struct recipe *recipe, size_t part)
{
	MPI_Count size;

	PMPI_Type_size_x(recipe->types[part], &size);
	return !size || !(recipe->is_wide ? recipe->counts[1 + part] : recipe->integers[1 + part]);
}

MPI_Datatype datatype_basic(MPI_Datatype handle)
{
	AUTO(recipe) struct recipe recipe = recipe_of(handle, true);
	size_t part = 0;

	while (part + 1 < recipe.type_count && is_empty_part(&recipe, part))
		part++;
	return recipe.type_count ? datatype_basic(recipe.types[part]) : handle;
}

/* ---- Types ---- */

static struct spinet_datatype *translate_predefined(MPI_Datatype handle)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *byte = NULL;
	struct spinet_datatype *made = NULL;
	MPI_Count lower_bound;
	MPI_Count span;
	MPI_Count size;

	PMPI_Type_size_x(handle, &size);
	PMPI_Type_get_true_extent_x(handle, &lower_bound, &span);
	if (handle == MPI_SHORT_INT)
		spinet_datatype_basic("short_int", &made);
	else if (size == span && spinet_datatype_basic("byte", &byte) == 0)
		spinet_datatype_contiguous((uint64_t)size, byte, &made);
	return made;
}

static enum spinet_order order_of(int64_t order)
{
	return order == MPI_ORDER_C ? SPINET_ORDER_C : SPINET_ORDER_FORTRAN;
}

static void make_darray(uint64_t *numbers, const struct spinet_datatype *element,
			struct spinet_datatype **made)
{
	const size_t dimensions = numbers[2];
	const uint64_t *sizes = numbers + 3;
	const uint64_t *kinds = sizes + dimensions;
	uint64_t *arguments = numbers + 3 + 2 * dimensions;
	const uint64_t *grid = arguments + dimensions;
	AUTO_FREE enum spinet_distribution *how = host_take(dimensions * sizeof(*how));

	for (size_t i = 0; i < dimensions; i++) {
		how[i] = kinds[i] == MPI_DISTRIBUTE_BLOCK  ? SPINET_DISTRIBUTE_BLOCK :
			 kinds[i] == MPI_DISTRIBUTE_CYCLIC ? SPINET_DISTRIBUTE_CYCLIC :
							     SPINET_DISTRIBUTE_NONE;
		if ((int64_t)arguments[i] == MPI_DISTRIBUTE_DFLT_DARG)
			arguments[i] = SPINET_DISTRIBUTE_DEFAULT;
	}
	spinet_datatype_darray(numbers[0], numbers[1], dimensions, sizes, how, arguments, grid,
			       order_of((int64_t)grid[dimensions]), element, made);
}

static void construct(const struct recipe *recipe, const struct spinet_datatype *const *parts,
		      struct spinet_datatype **made)
{
	AUTO_FREE int64_t *integers = host_take(recipe->integer_count * sizeof(*integers));
	uint64_t *n = (uint64_t *)integers;
	const int64_t *addresses = recipe->addresses;

	for (size_t i = 0; i < recipe->integer_count; i++)
		integers[i] = recipe->integers[i];
	switch (recipe->combiner) {
	case MPI_COMBINER_DUP:
	case MPI_COMBINER_RESIZED:
		return (void)spinet_datatype_dup(*parts, made);
	case MPI_COMBINER_CONTIGUOUS:
		return (void)spinet_datatype_contiguous(n[0], *parts, made);
	case MPI_COMBINER_VECTOR:
		return (void)spinet_datatype_vector(n[0], n[1], integers[2], *parts, made);
	case MPI_COMBINER_HVECTOR:
		return (void)spinet_datatype_hvector(n[0], n[1], *addresses, *parts, made);
	case MPI_COMBINER_INDEXED:
		return (void)spinet_datatype_indexed(n[0], n + 1, integers + 1 + n[0], *parts,
						     made);
	case MPI_COMBINER_HINDEXED:
		return (void)spinet_datatype_hindexed(n[0], n + 1, addresses, *parts, made);
	case MPI_COMBINER_INDEXED_BLOCK:
		return (void)spinet_datatype_indexed_block(n[0], n[1], integers + 2, *parts, made);
	case MPI_COMBINER_HINDEXED_BLOCK:
		return (void)spinet_datatype_hindexed_block(n[0], n[1], addresses, *parts, made);
	case MPI_COMBINER_STRUCT:
		return (void)spinet_datatype_struct(n[0], n + 1, addresses, parts, made);
	case MPI_COMBINER_SUBARRAY:
		return (void)spinet_datatype_subarray(n[0], n + 1, n + 1 + n[0], n + 1 + 2 * n[0],
						      order_of(integers[1 + 3 * n[0]]), *parts,
						      made);
	case MPI_COMBINER_DARRAY:
		return make_darray(n, *parts, made);
	default:
		return;
	}
}

static struct spinet_datatype *translate_derived(const struct recipe *recipe)
{
	AUTO_FREE struct spinet_datatype **parts = host_take(recipe->type_count * sizeof(void *));
	struct spinet_datatype *made = NULL;
	size_t count = 0;

	while (count < recipe->type_count &&
	       (parts[count] = datatype_translate(recipe->types[count])))
		count++;
	if (count > 0 && count == recipe->type_count && !recipe->is_wide)
		construct(recipe, (const struct spinet_datatype *const *)parts, &made);
	while (count > 0)
		spinet_datatype_free(parts[--count]);
	return made;
}

/* Each part gets the bounds that this MPI gives it. */
struct spinet_datatype *datatype_translate(MPI_Datatype handle)
{
	AUTO(recipe) struct recipe recipe = recipe_of(handle, true);
	AUTO(spinet_datatype_free)
	struct spinet_datatype *data = is_predefined(recipe.combiner) ?
					       translate_predefined(handle) :
					       translate_derived(&recipe);
	struct spinet_datatype *made = NULL;
	MPI_Count lower_bound;
	MPI_Count extent;

	PMPI_Type_get_extent_x(handle, &lower_bound, &extent);
	if (data)
		spinet_datatype_resized(data, lower_bound, extent, &made);
	return made;
}

/* ---- Operations ---- */

#define IS_AMONG(handle, kind, ...)                                       \
	({                                                                \
		const kind list_[] = { __VA_ARGS__ };                     \
		bool is_ = false;                                         \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(list_) && !is_; i_++) \
			is_ = list_[i_] == (handle);                      \
		is_;                                                      \
	})

/* Of the types of that kind, the one that has `size` bytes; or one that does not exist. */
static uint32_t sized(enum spinet_element first, enum spinet_element last, MPI_Count size)
{
	for (uint32_t element = first; element <= last; element++)
		if (spinet_element_size(element) == size)
			return element;
	return UINT32_MAX;
}

static uint32_t element_of(MPI_Datatype handle)
{
	MPI_Count size;

	PMPI_Type_size_x(handle, &size);
	if (IS_AMONG(handle, MPI_Datatype, MPI_DOUBLE, MPI_FLOAT, MPI_DOUBLE_PRECISION, MPI_REAL,
		     MPI_REAL4, MPI_REAL8))
		return sized(SPINET_FLOAT, SPINET_DOUBLE, size);
	if (IS_AMONG(handle, MPI_Datatype, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT,
		     MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT,
		     MPI_OFFSET, MPI_COUNT, MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4,
		     MPI_INTEGER8))
		return sized(SPINET_INT8, SPINET_INT64, size);
	if (IS_AMONG(handle, MPI_Datatype, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
		     MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,
		     MPI_UINT64_T, MPI_BYTE))
		return sized(SPINET_UINT8, SPINET_UINT64, size);
	if (IS_AMONG(handle, MPI_Datatype, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_COMPLEX,
		     MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16, MPI_CXX_FLOAT_COMPLEX,
		     MPI_CXX_DOUBLE_COMPLEX))
		return sized(SPINET_FLOAT_COMPLEX, SPINET_DOUBLE_COMPLEX, size);
	return UINT32_MAX;
}

bool datatype_combination(MPI_Datatype handle, MPI_Op operation,
			  struct spinet_combination *combination)
{
	const MPI_Op operations[] = {
		[SPINET_SUM] = MPI_SUM,	 [SPINET_PRODUCT] = MPI_PROD, [SPINET_MIN] = MPI_MIN,
		[SPINET_MAX] = MPI_MAX,	 [SPINET_AND] = MPI_BAND,     [SPINET_OR] = MPI_BOR,
		[SPINET_XOR] = MPI_BXOR,
	};

	*combination = (struct spinet_combination){ .element = element_of(handle) };
	while (combination->operation <= SPINET_XOR &&
	       operations[combination->operation] != operation)
		combination->operation++;
	return spinet_element_has(combination->element, combination->operation);
}
