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
		const json_t *fact = json_object_get(row, key);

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

struct posted pass_through(const struct couple *couple, uint64_t length, uint64_t tag,
			   const char *by_sender, const char *by_receiver, uint32_t status)
{
	const struct posted posted = post_with(
		couple->receiver, length, RECEIVE_OPTIONS(.tag = tag, .function = by_receiver));

	await_delivered(couple->sender,
			send_with(couple, length, SEND_OPTIONS(.tag = tag, .function = by_sender)),
			status);
	await_received(couple->receiver, posted, status);
	return posted;
}
