#include "support/stages.h"

#include <ctype.h>
#include <string.h>

#include "support/pattern.h"

/* The test's own process does not know the lab's names, so "n1/" and "n1-v6/" become addresses. */
static char *entries_json(const char *entries)
{
	char *json = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&json, &size);

	assert_non_null(stream);
	for (const char *next = entries; *next; next++) {
		fputc(*next == '\'' ? '"' : *next, stream);
		if (next[0] != '\'' || next[1] != 'n' || !isdigit((unsigned char)next[2]))
			continue;

		const struct lab_address host = lab_host_address((uint32_t)(next[2] - '0'));

		fputs(next[3] == '-' ? host.ipv6_text : host.ipv4_text, stream);
		next += strcspn(next + 1, "/'");
	}
	assert_int_equal(fclose(stream), 0);
	return json;
}

int try_entries(uint32_t host, const char *node, const char *entries,
		const struct spinet_change_options *options, char **report)
{
	AUTO_FREE char *json = entries_json(entries);
	ENTER_HOST(host);

	return spinet_directory_change(node, json, options, report);
}

void set_entries(uint32_t host, const char *entries)
{
	assert_succeeds(try_entries(host, NULL, entries, NULL, NULL));
}

static void close_function(void *function)
{
	spinet_function_close(function);
}

const struct spinet_function *function_with(const char *name, const char *assignment)
{
	struct spinet_function *function = NULL;

	assert_succeeds(spinet_function_open(name, NULL, &function));
	bed_defer(close_function, function);
	assert_succeeds(spinet_function_set(function, assignment));
	return function;
}

static struct bytes bytes_make(uint64_t length)
{
	const struct bytes bytes = { malloc(length + 1), length };

	assert_non_null(bytes.data);
	bed_defer(free, bytes.data);
	return bytes;
}

struct bytes pattern_bytes(uint64_t length, uint64_t tag)
{
	const struct bytes bytes = bytes_make(length);

	pattern_fill(bytes.data, length, tag);
	return bytes;
}

struct bytes stretched(struct bytes input, uint32_t times)
{
	const struct bytes output = bytes_make(input.length * times + sizeof(input.length));

	for (uint64_t i = 0; i < input.length * times; i++)
		output.data[i] = input.data[i / times];
	memcpy(output.data + input.length * times, &input.length, sizeof(input.length));
	return output;
}

struct spinet_event await_bytes(struct app *app, struct posted posted, struct bytes expected)
{
	const struct spinet_event event = await_received(app, posted, SPINET_OK);

	assert_int_equal(event.length, expected.length);
	assert_int_equal(event.value, 0);
	assert_true(memcmp(posted.bytes, expected.data, expected.length) == 0);
	return event;
}
