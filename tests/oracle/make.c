#include "oracle/make.h"

#include <stdarg.h>
#include <string.h>

/* The text of a type that is being made. */
static FILE *text;
static char *written;
static size_t written_size;

__attribute__((format(printf, 1, 2))) static void begin(const char *format, ...)
{
	va_list values;

	text = open_memstream(&written, &written_size);
	va_start(values, format);
	vfprintf(text, format, values);
	va_end(values);
}

static const char *number_word(int value)
{
	static char word[16];

	snprintf(word, sizeof(word), "%d", value);
	return word;
}

static const char *way_word(int way)
{
	if (way == MPI_DISTRIBUTE_NONE)
		return "none";
	return way == MPI_DISTRIBUTE_BLOCK ? "block" : "MPI_DISTRIBUTE_CYCLIC";
}

static const char *argument_word(int value)
{
	return value == MPI_DISTRIBUTE_DFLT_DARG ? "default" : number_word(value);
}

static void add_list(int count, const int *values, const char *(*word)(int))
{
	fputs("[", text);
	for (int i = 0; i < count; i++)
		fprintf(text, "%s%s", i ? ", " : "", word(values[i]));
	fputs("], ", text);
}

static void add_order(int order)
{
	fputs(order == MPI_ORDER_C ? "c, " : "fortran, ", text);
}

static void add_type(struct made made)
{
	fputs(made.text, text);
	made_free(made);
}

static struct made end(MPI_Datatype type)
{
	fputs(")", text);
	fclose(text);
	return (struct made){ type, written, false };
}

static struct made end_with(MPI_Datatype type, struct made element)
{
	add_type(element);
	return end(type);
}

static MPI_Aint *widened(int count, const int *places)
{
	MPI_Aint *wide = calloc(count + 1, sizeof(*wide));

	for (int i = 0; i < count; i++)
		wide[i] = places[i];
	return wide;
}

void made_free(struct made made)
{
	if (!made.is_basic)
		MPI_Type_free(&made.type);
	free(made.text);
}

struct made make_basic(MPI_Datatype type, const char *name)
{
	return (struct made){ type, strdup(name), true };
}

struct made make_dup(struct made element)
{
	MPI_Datatype type;

	MPI_Type_dup(element.type, &type);
	begin("dup(");
	return end_with(type, element);
}

struct made make_contiguous(int count, struct made element)
{
	MPI_Datatype type;

	MPI_Type_contiguous(count, element.type, &type);
	begin("contiguous(%d, ", count);
	return end_with(type, element);
}

struct made make_vector(int count, int length, int stride, struct made element)
{
	MPI_Datatype type;

	MPI_Type_vector(count, length, stride, element.type, &type);
	begin("vector(%d, %d, %d, ", count, length, stride);
	return end_with(type, element);
}

struct made make_hvector(int count, int length, MPI_Aint stride, struct made element)
{
	MPI_Datatype type;

	MPI_Type_create_hvector(count, length, stride, element.type, &type);
	begin("hvector(%d, %d, %ld, ", count, length, stride);
	return end_with(type, element);
}

struct made make_indexed(int count, const int *lengths, const int *places, struct made element)
{
	MPI_Datatype type;

	MPI_Type_indexed(count, lengths, places, element.type, &type);
	begin("indexed(");
	add_list(count, lengths, number_word);
	add_list(count, places, number_word);
	return end_with(type, element);
}

struct made make_hindexed(int count, const int *lengths, const int *places, struct made element)
{
	AUTO_FREE MPI_Aint *bytes = widened(count, places);
	MPI_Datatype type;

	MPI_Type_create_hindexed(count, lengths, bytes, element.type, &type);
	begin("hindexed(");
	add_list(count, lengths, number_word);
	add_list(count, places, number_word);
	return end_with(type, element);
}

struct made make_indexed_block(int count, int length, const int *places, struct made element)
{
	MPI_Datatype type;

	MPI_Type_create_indexed_block(count, length, places, element.type, &type);
	begin("indexed_block(%d, ", length);
	add_list(count, places, number_word);
	return end_with(type, element);
}

struct made make_hindexed_block(int count, int length, const int *places, struct made element)
{
	AUTO_FREE MPI_Aint *bytes = widened(count, places);
	MPI_Datatype type;

	MPI_Type_create_hindexed_block(count, length, bytes, element.type, &type);
	begin("hindexed_block(%d, ", length);
	add_list(count, places, number_word);
	return end_with(type, element);
}

struct made make_struct(int count, const int *lengths, const int *places, struct made *members)
{
	AUTO_FREE MPI_Aint *bytes = widened(count, places);
	AUTO_FREE MPI_Datatype *types = calloc(count + 1, sizeof(MPI_Datatype));
	MPI_Datatype type;

	for (int i = 0; i < count; i++)
		types[i] = members[i].type;
	MPI_Type_create_struct(count, lengths, bytes, types, &type);
	begin("struct(");
	add_list(count, lengths, number_word);
	add_list(count, places, number_word);
	fputs("[", text);
	for (int i = 0; i < count; i++) {
		fputs(i ? ", " : "", text);
		add_type(members[i]);
	}
	fputs("]", text);
	return end(type);
}

struct made make_subarray(int count, const int *sizes, const int *subsizes, const int *starts,
			  int order, struct made element)
{
	MPI_Datatype type;

	MPI_Type_create_subarray(count, sizes, subsizes, starts, order, element.type, &type);
	begin("subarray(");
	add_list(count, sizes, number_word);
	add_list(count, subsizes, number_word);
	add_list(count, starts, number_word);
	add_order(order);
	return end_with(type, element);
}

struct made make_darray(int processes, int rank, int count, const int *sizes, const int *ways,
			const int *arguments, const int *grid, int order, struct made element)
{
	MPI_Datatype type;

	MPI_Type_create_darray(processes, rank, count, sizes, ways, arguments, grid, order,
			       element.type, &type);
	begin("darray(%d, %d, ", processes, rank);
	add_list(count, sizes, number_word);
	add_list(count, ways, way_word);
	add_list(count, arguments, argument_word);
	add_list(count, grid, number_word);
	add_order(order);
	return end_with(type, element);
}

struct made make_resized(struct made element, MPI_Aint lower_bound, MPI_Aint extent)
{
	MPI_Datatype type;

	MPI_Type_create_resized(element.type, lower_bound, extent, &type);
	begin("resized(");
	add_type(element);
	fprintf(text, ", %ld, %ld", lower_bound, extent);
	return end(type);
}

int *pick_distinct(int count, int limit, int scale)
{
	int *all = calloc(limit + 1, sizeof(*all));

	for (int i = 0; i < limit; i++)
		all[i] = i * scale;
	for (int i = 0; i < count; i++) {
		const int other = pick(i, limit - 1), chosen = all[other];

		all[other] = all[i];
		all[i] = chosen;
	}
	return all;
}
