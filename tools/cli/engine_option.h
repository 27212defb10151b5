/* The value of --engine. */
#ifndef SPINET_CLI_ENGINE_OPTION_H
#define SPINET_CLI_ENGINE_OPTION_H

#include <string.h>

#include "cli/cli.h"

static inline const char *cli_parse_engine(const char *text, void *field)
{
	if (strcmp(text, "native") != 0 && strcmp(text, "generic") != 0 &&
	    strcmp(text, "socket") != 0 && strcmp(text, "offload") != 0)
		return "native, generic, socket or offload";
	return cli_parse_text(text, field);
}

#endif
