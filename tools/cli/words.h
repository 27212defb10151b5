/* Operands and values that several commands share. */
#ifndef SPINET_CLI_WORDS_H
#define SPINET_CLI_WORDS_H

#include <spinet/active.h>

#include "cli/cli.h"

/* A number whose absence differs from every value. */
struct cli_optional {
	uint64_t value;
	bool given;
};

cli_parser cli_parse_entry;    /* struct cli_optional: an entry of the directory */
cli_parser cli_parse_number;   /* struct cli_optional */
cli_parser cli_parse_timeout;  /* struct cli_optional, in nanoseconds */
cli_parser cli_parse_vector;   /* struct spinet_vector: OFFSET:LENGTH, as sizes */
cli_parser cli_parse_engine;   /* const char * */
cli_parser cli_parse_endpoint; /* const char *: the name of an endpoint */

/*
 * Splits "HOST,HOST...", and returns the exit status: an empty or repeated host is a wrong call.
 * One free() of hosts->items releases the words too, also after a failure.
 */
int cli_split_hosts(const char *text, struct cli_list *hosts);

#endif
