/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The text form: a basic type's name, or CONSTRUCTOR(ARGUMENT, ...), with lists in brackets. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "datatype/grammar.h"
#include "internal/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define LONGEST_WORD   40

/* Bounds the recursion. */
#define MOST_NESTING 256

struct parser {
	const char *text;
	const char *next;
	uint32_t nesting;
};

struct call {
	const struct constructor *constructor;
	struct argument arguments[MOST_PARAMETERS];
};

static void cleanup_call(struct call *call)
{
	for (size_t i = 0; i < MOST_PARAMETERS; i++) {
		const struct argument *argument = &call->arguments[i];

		if (call->constructor->parameters[i].kind == VALUE_TYPE)
			for (size_t j = 0; j < argument->count; j++)
				spinet_datatype_free(argument->types[j]);
		free(argument->values);
	}
}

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
	for (const char *before = NULL; parser->next != before;) {
		before = parser->next;
		parser->next =
			without_prefix(before + strspn(before, " \t\r\n\f\v"), NO_BREAK_SPACE);
	}
}

static bool takes_mark(struct parser *parser, char mark)
{
	skip_spaces(parser);
	if (*parser->next != mark)
		return false;
	parser->next++;
	return true;
}

static int take_mark(struct parser *parser, char mark)
{
	const char quoted[] = { '\'', mark, '\'', '\0' };

	return takes_mark(parser, mark) ? 0 : expected(parser, quoted);
}

/* A longer word is cut, and then names nothing. */
static void take_word(struct parser *parser, char word[LONGEST_WORD + 1])
{
	size_t length = 0;

	for (; isalnum((unsigned char)*parser->next) || *parser->next == '_'; parser->next++)
		if (length < LONGEST_WORD)
			word[length++] = *parser->next;
	word[length] = '\0';
}

static int take_number(struct parser *parser, const struct parameter *parameter, int64_t *value)
{
	const char *start = parser->next;
	char *end;

	errno = 0;
	*value = strtoll(start, &end, 10);
	if (end == start)
		return expected(parser, parameter->meaning);
	if (errno)
		return locate(parser, start,
			      spinet_fail(EOVERFLOW, "the number does not fit in 63 bits"));
	if (*value < 0 && parameter->kind != VALUE_INTEGER)
		return locate(parser, start,
			      spinet_fail(EINVAL, "%s cannot be negative", parameter->meaning));
	parser->next = end;
	return 0;
}

static int take_keyword(struct parser *parser, const struct parameter *parameter, uint64_t *value)
{
	const char *start = parser->next;
	char word[LONGEST_WORD + 1];

	take_word(parser, word);
	if (word[0] == '\0')
		return expected(parser, parameter->meaning);
	if (find_keyword(parameter->kind, word, value))
		return 0;
	return locate(parser, start,
		      spinet_fail(EINVAL, "expected %s, but found '%s'", parameter->meaning, word));
}

static int take_type(struct parser *parser, struct spinet_datatype **type);

static int make_room(struct argument *argument)
{
	const size_t capacity = argument->capacity ? 2 * argument->capacity : 1;

	if (argument->count < argument->capacity)
		return 0;

	void *values = reallocarray(argument->values, capacity, sizeof(uint64_t));

	if (!values)
		return spinet_fail(ENOMEM, "no memory for a list of %zu values", capacity);
	argument->values = values;
	argument->capacity = capacity;
	return 0;
}

static bool is_at_number(const struct parser *parser, enum value_kind kind)
{
	return kind == VALUE_NATURAL || kind == VALUE_INTEGER ||
	       (kind == VALUE_DISTRIBUTION_ARGUMENT && !isalpha((unsigned char)*parser->next));
}

static int take_value(struct parser *parser, const struct parameter *parameter,
		      struct argument *argument)
{
	int error = make_room(argument);

	skip_spaces(parser);
	if (error)
		return locate(parser, parser->next, error);
	if (parameter->kind == VALUE_TYPE)
		error = take_type(parser, &argument->types[argument->count]);
	else if (is_at_number(parser, parameter->kind))
		error = take_number(parser, parameter, &argument->integers[argument->count]);
	else
		error = take_keyword(parser, parameter, &argument->naturals[argument->count]);
	argument->count += !error;
	return error;
}

/* `first` is the constructor's first list, which may be this one. */
static int take_list(struct parser *parser, const struct parameter *parameter,
		     struct argument *list, const struct argument *first)
{
	if (!takes_mark(parser, '['))
		return expected(parser, "a list in [ and ]");

	const char *start = parser->next - 1;

	while (!takes_mark(parser, ']')) {
		if (list->count > 0 && !takes_mark(parser, ','))
			return expected(parser, "',' or ']'");

		const int error = take_value(parser, parameter, list);

		if (error)
			return error;
	}
	if (list->count == first->count)
		return 0;
	return locate(parser, start,
		      spinet_fail(EINVAL, "this list has a length of %zu, but the first has %zu",
				  list->count, first->count));
}

static int take_arguments(struct parser *parser, struct call *call)
{
	const struct parameter *parameters = call->constructor->parameters;
	const struct argument *first_list = NULL;

	for (size_t i = 0; parameters[i].meaning; i++) {
		struct argument *argument = &call->arguments[i];
		int error = take_mark(parser, i == 0 ? '(' : ',');

		if (parameters[i].is_list && !first_list)
			first_list = argument;
		if (!error)
			error = parameters[i].is_list ?
					take_list(parser, &parameters[i], argument, first_list) :
					take_value(parser, &parameters[i], argument);
		if (error)
			return error;
	}
	return take_mark(parser, ')');
}

static int take_derived(struct parser *parser, const char *start,
			const struct constructor *constructor, struct spinet_datatype **type)
{
	AUTO(call) struct call call = { .constructor = constructor };
	int error;

	if (parser->nesting == MOST_NESTING)
		return locate(
			parser, start,
			spinet_fail(E2BIG, "the type is nested more than %d deep", MOST_NESTING));
	parser->nesting++;
	error = take_arguments(parser, &call);
	parser->nesting--;
	if (error)
		return error;
	error = constructor->build(call.arguments, type);
	return error ? locate(parser, start, error) : 0;
}

static int take_type(struct parser *parser, struct spinet_datatype **type)
{
	const struct constructor *constructor;
	char word[LONGEST_WORD + 1];
	const char *start;
	int error;

	skip_spaces(parser);
	start = parser->next;
	take_word(parser, word);
	if (word[strspn(word, "0123456789")] == '\0') {
		parser->next = start;
		return expected(parser, "a type");
	}
	constructor = find_constructor(word);
	if (constructor)
		return take_derived(parser, start, constructor, type);
	error = spinet_datatype_basic(word, type);
	return error ? locate(parser, start, error) : 0;
}

int spinet_datatype_parse(const char *text, struct spinet_datatype **type)
{
	AUTO(spinet_datatype_free) struct spinet_datatype *parsed = NULL;
	const char *start = text + byte_order_mark_size(text);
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
