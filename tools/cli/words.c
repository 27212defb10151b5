#include "cli/words.h"

#include <ctype.h>
#include <spinet/endpoint.h>
#include <spinet/node.h>
#include <stdlib.h>
#include <string.h>

#include "internal/cleanup.h"

static const char *parse_optional(cli_parser *parse, const char *text, struct cli_optional *field)
{
	const char *expected = parse(text, &field->value);

	field->given |= !expected;
	return expected;
}

const char *cli_parse_entry(const char *text, void *field)
{
	uint64_t entry;

	if (cli_parse_u64(text, &entry) || entry >= SPINET_DIRECTORY_ENTRIES)
		return "a directory entry from 0 to 255";
	return parse_optional(cli_parse_u64, text, field);
}

const char *cli_parse_number(const char *text, void *field)
{
	return parse_optional(cli_parse_u64, text, field);
}

const char *cli_parse_timeout(const char *text, void *field)
{
	return parse_optional(cli_parse_time, text, field);
}

const char *cli_parse_vector(const char *text, void *field)
{
	const char *colon = strchr(text, ':');
	AUTO_FREE char *first = colon ? strndup(text, (size_t)(colon - text)) : NULL;
	uint64_t offset = 0;
	uint64_t length = 0;

	if (!first || cli_parse_size(first, &offset) || cli_parse_size(colon + 1, &length) ||
	    !length || offset > UINT32_MAX || length > UINT32_MAX)
		return "OFFSET:LENGTH in the scratchpad, such as 0:4K";
	*(struct spinet_vector *)field =
		(struct spinet_vector){ (uint32_t)offset, (uint32_t)length };
	return NULL;
}

const char *cli_parse_engine(const char *text, void *field)
{
	if (strcmp(text, "native") != 0 && strcmp(text, "generic") != 0 &&
	    strcmp(text, "socket") != 0 && strcmp(text, "offload") != 0)
		return "native, generic, socket or offload";
	return cli_parse_text(text, field);
}

const char *cli_parse_endpoint(const char *text, void *field)
{
	size_t length = 0;

	while (text[length] &&
	       (isalnum((unsigned char)text[length]) || strchr("._-", text[length])))
		length++;
	if (length == 0 || length > SPINET_MAX_NAME || text[length])
		return "a name of 1 to 31 letters, digits, '.', '_' or '-'";
	return cli_parse_text(text, field);
}

static bool is_listed(const struct cli_list *list, const char *word)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], word) == 0)
			return true;
	return false;
}

int cli_split_hosts(const char *text, struct cli_list *hosts)
{
	size_t slots = 2;
	const char *host;
	char *rest;

	for (const char *c = text; *c; c++)
		slots += *c == ',';
	*hosts = (struct cli_list){ .items = calloc(1, slots * sizeof(char *) + strlen(text) + 1) };
	if (!hosts->items)
		return cli_fail("out of memory");
	rest = memcpy(hosts->items + slots, text, strlen(text) + 1);

	while ((host = strsep(&rest, ","))) {
		if (*host == '\0')
			return cli_wrong_call("'%s' has an empty host; write HOST,HOST...", text);
		if (is_listed(hosts, host))
			return cli_wrong_call("%s is in the list twice; name each host once", host);
		hosts->items[hosts->count++] = host;
	}
	return CLI_SUCCESS;
}
