#include "support/library.h"

#include <string.h>

#include "support/command.h"

static json_t *read_library(uint32_t host)
{
	AUTO_FREE char *text = NULL;

	ENTER_HOST(host);
	assert_succeeds(spinet_library_show(&text));
	return parse_json(text);
}

const char *library_fact(uint32_t host, const char *function, const char *key)
{
	AUTO_JSON json_t *library = read_library(host);
	json_t *row;
	size_t i;

	json_array_foreach(member_at(library, "functions"), i, row) {
		const json_t *fact = member_at(row, key);

		if (strcmp(text_at(row, "name"), function) != 0)
			continue;
		return json_is_string(fact) ? word("%s", json_string_value(fact)) :
					      word("%lld", json_integer_value(fact));
	}
	return NULL;
}

uint64_t resident_count(uint32_t host)
{
	AUTO_JSON json_t *library = read_library(host);

	return number_at(library, "resident");
}
