/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The text form: TYPE is a basic type's name, or CONSTRUCTOR(NUMBER, ..., TYPE). */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "datatype/type.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LONGEST_WORD	40
#define MOST_NUMBERS	3

/* Bounds the recursion. Levels that merge do not count towards SPINET_LAYOUT_LEVELS. */
#define MOST_NESTING 256

struct parser {
	const char *text;
	const char *next;
	uint32_t nesting;
};

struct number {
	const char *meaning;
	bool may_be_negative;
};

typedef int builder(const int64_t *numbers, const struct spinet_datatype *element,
		    struct spinet_datatype **type);

struct constructor {
	const char *name;
	builder *build; /* NULL for those of MPI's that are not supported */
	struct number numbers[MOST_NUMBERS];
};

static int build_contiguous(const int64_t *numbers, const struct spinet_datatype *element,
			    struct spinet_datatype **type)
{
	return spinet_datatype_contiguous((uint64_t)numbers[0], element, type);
}

static int build_vector(const int64_t *numbers, const struct spinet_datatype *element,
			struct spinet_datatype **type)
{
	return spinet_datatype_vector((uint64_t)numbers[0], (uint64_t)numbers[1], numbers[2],
				      element, type);
}

static int build_hvector(const int64_t *numbers, const struct spinet_datatype *element,
			 struct spinet_datatype **type)
{
	return spinet_datatype_hvector((uint64_t)numbers[0], (uint64_t)numbers[1], numbers[2],
				       element, type);
}

static const struct constructor constructors[] = {
	{ "contiguous", build_contiguous, { { "a count", false } } },
	{ "vector",
	  build_vector,
	  { { "a count", false }, { "a block length", false }, { "a stride", true } } },
	{ "hvector",
	  build_hvector,
	  { { "a count", false }, { "a block length", false }, { "a stride in bytes", true } } },
	{ .name = "indexed" },
	{ .name = "hindexed" },
	{ .name = "indexed_block" },
	{ .name = "hindexed_block" },
	{ .name = "struct" },
	{ .name = "subarray" },
	{ .name = "darray" },
	{ .name = "resized" },
};

/* Puts the position of `at` before the message of a failure that has just happened. */
static int locate(const struct parser *parser, const char *at, int error)
{
	size_t line = 1, column = 1;

	for (const char *c = parser->text; c < at; c++) {
		line += *c == '\n';
		column = *c == '\n' ? 1 : column + 1;
	}
	return spinet_fail(error, "line %zu, column %zu: %s", line, column, spinet_error());
}

static int expected(const struct parser *parser, const char *what)
{
	const unsigned char found = (unsigned char)*parser->next;

	if (found == '\0')
		spinet_fail(EINVAL, "expected %s, but the text ends", what);
	else if (found < 0x80 && isprint(found))
		spinet_fail(EINVAL, "expected %s, but found '%c'", what, found);
	else
		spinet_fail(EINVAL, "expected %s, but found the byte 0x%02x", what, found);
	return locate(parser, parser->next, EINVAL);
}

static void skip_spaces(struct parser *parser)
{
	parser->next += strspn(parser->next, " \t\r\n\f\v");
}

static int take_mark(struct parser *parser, char mark)
{
	const char quoted[] = { '\'', mark, '\'', '\0' };

	skip_spaces(parser);
	if (*parser->next != mark)
		return expected(parser, quoted);
	parser->next++;
	return 0;
}

static int take_number(struct parser *parser, const struct number *number, int64_t *value)
{
	const char *start;
	char *end;

	skip_spaces(parser);
	start = parser->next;
	errno = 0;
	*value = strtoll(start, &end, 10);
	if (end == start)
		return expected(parser, number->meaning);
	if (errno)
		return locate(parser, start,
			      spinet_fail(EOVERFLOW, "the number does not fit in 63 bits"));
	if (*value < 0 && !number->may_be_negative)
		return locate(parser, start,
			      spinet_fail(EINVAL, "%s cannot be negative", number->meaning));
	parser->next = end;
	return take_mark(parser, ',');
}

static const char *without_prefix(const char *word, const char *prefix)
{
	return strncasecmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : word;
}

/* MPI_Type_create_hvector is hvector. */
static const struct constructor *find_constructor(const char *word)
{
	word = without_prefix(without_prefix(without_prefix(word, "mpi_"), "type_"), "create_");
	for (size_t i = 0; i < ARRAY_SIZE(constructors); i++)
		if (strcasecmp(word, constructors[i].name) == 0)
			return &constructors[i];
	return NULL;
}

static int take_type(struct parser *parser, struct spinet_datatype **type);

static int take_arguments(struct parser *parser, const struct constructor *constructor,
			  int64_t *numbers, struct spinet_datatype **element)
{
	int error = take_mark(parser, '(');

	for (size_t i = 0; !error && i < MOST_NUMBERS && constructor->numbers[i].meaning; i++)
		error = take_number(parser, &constructor->numbers[i], &numbers[i]);
	if (error)
		return error;
	parser->nesting++;
	error = take_type(parser, element);
	parser->nesting--;
	return error ? error : take_mark(parser, ')');
}

static int take_derived(struct parser *parser, const char *start,
			const struct constructor *constructor, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *element = NULL;
	int64_t numbers[MOST_NUMBERS] = {};
	int error;

	if (!constructor->build) {
		error = spinet_fail(ENOTSUP,
				    "%s is not supported; contiguous, vector and hvector are",
				    constructor->name);
	} else if (parser->nesting == MOST_NESTING) {
		error = spinet_fail(E2BIG, "the type is nested more than %d deep", MOST_NESTING);
	} else {
		error = take_arguments(parser, constructor, numbers, &element);
		if (error)
			return error;
		error = constructor->build(numbers, element, type);
	}
	return error ? locate(parser, start, error) : 0;
}

static int take_type(struct parser *parser, struct spinet_datatype **type)
{
	const struct constructor *constructor;
	char word[LONGEST_WORD + 1] = {};
	const char *start;
	int error;

	skip_spaces(parser);
	start = parser->next;
	if (!isalpha((unsigned char)*start))
		return expected(parser, "a type");
	for (; isalnum((unsigned char)*parser->next) || *parser->next == '_'; parser->next++)
		if (parser->next - start < LONGEST_WORD)
			word[parser->next - start] = *parser->next;

	constructor = find_constructor(word);
	if (constructor)
		return take_derived(parser, start, constructor, type);
	error = spinet_datatype_basic(word, type);
	return error ? locate(parser, start, error) : 0;
}

int spinet_datatype_parse(const char *text, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *parsed = NULL;
	const char *start = without_prefix(text, BYTE_ORDER_MARK);
	struct parser parser = { .text = start, .next = start };
	const int error = take_type(&parser, &parsed);

	if (error)
		return error;
	skip_spaces(&parser);
	if (*parser.next != '\0')
		return expected(&parser, "nothing after the type");
	*type = take_pointer(&parsed);
	return 0;
}
