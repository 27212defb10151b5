#include "cli/json.h"

#include <string.h>

#include "cli/cli.h"

int cli_json_set(json_t *object, const char *key, json_t *value)
{
	AUTO_JSON json_t *mended_key = json_any_text(key);

	return json_object_set_new(object, json_string_value(mended_key), value);
}

int cli_print_json(json_t *value)
{
	AUTO_JSON json_t *owned = value;

	if (!owned)
		return cli_fail("cannot build the JSON report: out of memory");
	if (json_dumpf(owned, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) <
	    0)
		return cli_fail("cannot write to standard output: %s", strerror(errno));
	putchar('\n');
	return CLI_SUCCESS;
}
