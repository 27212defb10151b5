/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses a parameter's value. Each failure's message completes the words "it takes". */
#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <sodium.h>
#include <strings.h>

#include "base/error.h"
#include "function/private.h"
#include "function/text.h"

bool value_is_settable(const struct shape *shape)
{
	return shape->size > 0 &&
	       (shape_counted_bytes(shape) ||
		shape_is_scalar(shape->kind == SHAPE_ARRAY ? shape->element : shape));
}

bool value_is_hexadecimal(const struct shape *shape)
{
	return shape->kind == SHAPE_ARRAY && shape->element->kind == SHAPE_INTEGER &&
	       shape->element->size == 1 && !shape->element->is_signed;
}

/* Decimal, or hexadecimal after 0x, with an optional K, M or G. A leading 0 does not mean octal. */
static bool parse_magnitude(const char *text, uint64_t *magnitude)
{
	static const char suffixes[] = "KMG";
	const bool hexadecimal = strncasecmp(text, "0x", 2) == 0;
	const char *suffix;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*magnitude = strtoull(text, &end, hexadecimal ? 16 : 10);
	if (errno != 0 || *end == '\0')
		return errno == 0;
	suffix = strchr(suffixes, toupper((unsigned char)*end));
	return suffix && end[1] == '\0' &&
	       !__builtin_mul_overflow(*magnitude, UINT64_C(1) << (10 * (suffix - suffixes + 1)),
				       magnitude);
}

static int parse_integer(const struct shape *shape, const char *text, uint64_t *number)
{
	const uint64_t most = shape_mask(shape->size * 8 - shape->is_signed);
	const uint64_t most_negative = shape->is_signed ? most + 1 : 0;
	const bool negative = text[0] == '-';
	uint64_t magnitude;

	if (!parse_magnitude(text + negative, &magnitude) ||
	    magnitude > (negative ? most_negative : most))
		return spinet_fail(EINVAL, "an integer from %s%" PRIu64 " to %" PRIu64,
				   shape->is_signed ? "-" : "", most_negative, most);
	*number = negative ? -magnitude : magnitude;
	return 0;
}

static int parse_bool(const char *text, uint64_t *number)
{
	static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*number = i % 2;
			return 0;
		}
	}
	return spinet_fail(EINVAL, "true or false");
}

static bool find_enumerator(const struct shape *shape, const char *text,
			    int (*compare)(const char *, const char *), uint64_t *number)
{
	for (uint32_t i = 0; i < shape->count; i++) {
		if (compare(shape->members[i].name, text) == 0) {
			*number = shape->members[i].value;
			return true;
		}
	}
	return false;
}

static int parse_enum(const struct shape *shape, const char *text, uint64_t *number)
{
	struct text names = {};

	if (find_enumerator(shape, text, strcmp, number) ||
	    find_enumerator(shape, text, strcasecmp, number))
		return 0;
	for (uint32_t i = 0; i < shape->count; i++)
		text_append(&names, "%s%s", i > 0 ? ", " : "", shape->members[i].name);
	return spinet_fail(EINVAL, "one of %s", names.bytes);
}

static int parse_scalar(const struct shape *shape, const char *text, uint8_t *value)
{
	uint64_t number = 0;
	const size_t skipped = BYTE_ORDER == BIG_ENDIAN ? sizeof(number) - shape->size : 0;
	int error;

	if (shape->kind == SHAPE_BOOL)
		error = parse_bool(text, &number);
	else if (shape->kind == SHAPE_ENUM)
		error = parse_enum(shape, text, &number);
	else
		error = parse_integer(shape, text, &number);
	memcpy(value, (const uint8_t *)&number + skipped, shape->size);
	return error;
}

static int parse_text(const struct shape *shape, const char *text, uint8_t *value)
{
	if (strlen(text) > shape->size)
		return spinet_fail(EINVAL, "text of up to %u bytes", shape->size);
	strncpy((char *)value, text, shape->size);
	return 0;
}

static int parse_hexadecimal(const struct shape *shape, const char *text, uint8_t *value,
			     size_t *length)
{
	const char *digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;

	if (sodium_hex2bin(value, shape->size, digits, strlen(digits), ":", length, NULL) < 0)
		return spinet_fail(EINVAL, "up to %u bytes, as two hexadecimal digits each",
				   shape->size);
	return 0;
}

static int parse_counted(const struct shape *array, const char *text, uint8_t *value)
{
	size_t length = 0;
	const int error = parse_hexadecimal(array, text, value + sizeof(uint32_t), &length);

	memcpy(value, &(uint32_t){ (uint32_t)length }, sizeof(uint32_t));
	return error;
}

/* The elements that a list leaves out are 0, which an enum may have no name for. */
static bool may_be_zero(const struct shape *shape)
{
	for (uint32_t i = 0; i < shape->count; i++)
		if (shape->members[i].value == 0)
			return true;
	return shape->kind != SHAPE_ENUM;
}

static int parse_list(const struct shape *shape, const char *text, uint8_t *value)
{
	AUTO_FREE char *copy = strdup(text);
	char *rest = copy;
	size_t i = 0;

	if (!copy)
		return spinet_fail(ENOMEM, "more memory than there is");
	for (; rest; i++) {
		if (i == shape->count)
			return spinet_fail(EINVAL, "up to %u values", shape->count);
		if (parse_scalar(shape->element, strsep(&rest, ","),
				 value + i * shape->element->size) < 0)
			return spinet_fail(EINVAL, "values with commas between, each %s",
					   spinet_error());
	}
	if (i < shape->count && !may_be_zero(shape->element))
		return spinet_fail(EINVAL, "all %u values, as no choice is 0", shape->count);
	return 0;
}

int value_parse(const struct shape *shape, const char *text, uint8_t *value)
{
	const struct shape_member *array = shape_counted_bytes(shape);

	if (array)
		return parse_counted(array->shape, text, value);
	if (shape->kind != SHAPE_ARRAY)
		return parse_scalar(shape, text, value);
	if (shape->element->kind == SHAPE_CHARACTER)
		return parse_text(shape, text, value);
	return value_is_hexadecimal(shape) ? parse_hexadecimal(shape, text, value, NULL) :
					     parse_list(shape, text, value);
}
