/* The parsers of option values. None changes its field when it refuses the text. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "cli/cli.h"
#include "internal/cleanup.h"

#define DIGITS "0123456789"

struct unit {
	const char *suffix;
	uint64_t scale;
};

/* strtoull alone would take spaces, a minus sign and octal. */
static bool read_integer(const char *text, uint64_t most, uint64_t *value)
{
	const bool hexadecimal = strncmp(text, "0x", 2) == 0;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end, hexadecimal ? 16 : 10);
	return errno == 0 && *end == '\0' && *value <= most;
}

/* The length of the "12" or "12.5" that `text` begins with. */
static size_t decimal_length(const char *text)
{
	const size_t whole = strspn(text, DIGITS);
	const size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;

	return fraction ? whole + 1 + fraction : whole;
}

/* Integer arithmetic, because a double does not hold every 64-bit size. */
static bool scale_decimal(const char *text, size_t length, uint64_t scale, uint64_t *value)
{
	const size_t whole = strspn(text, DIGITS);
	uint64_t fraction = 0;
	uint64_t result;

	if (length > whole && scale == 1)
		return false;
	for (size_t i = length - 1; i > whole; i--)
		fraction = (fraction + (uint64_t)(text[i] - '0') * scale) / 10;
	errno = 0;
	result = strtoull(text, NULL, 10);
	if (errno || __builtin_mul_overflow(result, scale, &result) ||
	    __builtin_add_overflow(result, fraction, &result))
		return false;
	*value = result;
	return true;
}

static bool read_quantity(const char *text, const struct unit *units, uint64_t *value)
{
	const size_t length = decimal_length(text);

	for (; length > 0 && units->suffix; units++)
		if (strcmp(text + length, units->suffix) == 0)
			return scale_decimal(text, length, units->scale, value);
	return false;
}

const char *cli_parse_text(const char *text, void *field)
{
	*(const char **)field = text;
	return NULL;
}

const char *cli_parse_list(const char *text, void *field)
{
	struct cli_list *list = field;
	const char **items = reallocarray(list->items, list->count + 2, sizeof(*items));

	if (!items)
		return "no more values than fit in memory";
	items[list->count++] = text;
	items[list->count] = NULL;
	list->items = items;
	return NULL;
}

const char *cli_parse_u32(const char *text, void *field)
{
	uint64_t value;

	if (!read_integer(text, UINT32_MAX, &value))
		return "a whole number from 0 to 4294967295";
	*(uint32_t *)field = (uint32_t)value;
	return NULL;
}

const char *cli_parse_u64(const char *text, void *field)
{
	uint64_t value;

	if (!read_integer(text, UINT64_MAX, &value))
		return "a whole number from 0 to 18446744073709551615";
	*(uint64_t *)field = value;
	return NULL;
}

const char *cli_parse_count(const char *text, void *field)
{
	uint64_t value;

	if (!read_integer(text, UINT64_MAX, &value) || value == 0)
		return "a whole number from 1";
	*(uint64_t *)field = value;
	return NULL;
}

const char *cli_parse_port(const char *text, void *field)
{
	uint64_t value;

	if (!read_integer(text, UINT16_MAX, &value) || value == 0)
		return "a port from 1 to 65535";
	*(uint16_t *)field = (uint16_t)value;
	return NULL;
}

const char *cli_parse_size(const char *text, void *field)
{
	static const struct unit units[] = {
		{ "", 1 }, { "K", 1 << 10 }, { "M", 1 << 20 }, { "G", 1 << 30 }, {},
	};

	return read_quantity(text, units, field) ? NULL : "a size such as 512, 64K, 3M or 1G";
}

const char *cli_parse_time(const char *text, void *field)
{
	static const struct unit units[] = {
		{ "us", 1000 },
		{ "ms", 1000000 },
		{ "s", 1000000000 },
		{},
	};

	/* Zero is the same in every unit. */
	if (strcmp(text, "0") == 0)
		text = "0s";
	return read_quantity(text, units, field) ? NULL : "a time such as 50us, 10ms or 1.5s";
}

static const char *parse_nonzero(cli_parser *parse, const char *instead, const char *text,
				 uint64_t *field)
{
	uint64_t value = 0;
	const char *expected = parse(text, &value);

	if (expected || value == 0)
		return expected ? expected : instead;
	*field = value;
	return NULL;
}

const char *cli_parse_nonzero_size(const char *text, void *field)
{
	return parse_nonzero(cli_parse_size, "a size above 0", text, field);
}

const char *cli_parse_nonzero_time(const char *text, void *field)
{
	return parse_nonzero(cli_parse_time, "a time above 0", text, field);
}

const char *cli_parse_percent(const char *text, void *field)
{
	const size_t length = decimal_length(text);
	const double percent = strtod(text, NULL);

	/* A bare 0.05 could mean 5% as well as 0.05%. */
	if (length == 0 || percent > 100 ||
	    (strcmp(text + length, "%") != 0 && strcmp(text, "0") != 0))
		return "a percentage from 0% to 100%, such as 0.5%";
	*(double *)field = percent / 100;
	return NULL;
}

static bool read_rate(const char *text, uint64_t *rate)
{
	static const char prefixes[] = "kmg";
	static const double scales[] = { 1e3, 1e6, 1e9 };
	const char *unit = text + strspn(text, "0123456789.");
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
	char *end;
	double value = strtod(text, &end);

	/* Not "MB/s" or a bare "M", which elsewhere are bytes. */
	if (!prefix || end != unit ||
	    (strcmp(unit + 1, "b/s") != 0 && strcmp(unit + 1, "bit") != 0))
		return false;
	value *= scales[prefix - prefixes];
	if (value < 1 || value >= 0x1p63)
		return false;
	*rate = (uint64_t)llround(value);
	return true;
}

const char *cli_parse_rate(const char *text, void *field)
{
	return read_rate(text, field) ? NULL : "a rate such as 500kb/s, 100Mb/s or 1.5Gb/s";
}

const char *cli_parse_real(const char *text, void *field)
{
	char *end;
	const double value = strtod(text, &end);

	if (end == text || *end || !(fabs(value) <= 1e15))
		return "a number such as 12, -0.5 or 2e3";
	*(double *)field = value;
	return NULL;
}
