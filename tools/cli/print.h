/* The library's JSON reports, as they are or as text for people. */
#ifndef SPINET_CLI_PRINT_H
#define SPINET_CLI_PRINT_H

#include <stdbool.h>

#include "cli/cli.h"
#include "cli/json.h"

/* The settings and options of a command whose only option is --json. */
struct cli_report_settings {
	bool json;
};
extern const struct cli_option cli_report_options[];

typedef void cli_printer(json_t *report);

/* Prints a report, through `printer` unless `json` is set, and returns the exit status. */
int cli_print_report(const char *text, bool json, cli_printer *printer);

/* A value on one line, which the caller frees: "-" for none, "a, b" and "k=v, l=w" for many. */
char *cli_value_text(json_t *value);

/* A member that is a string, or else "". */
const char *cli_member_text(const json_t *object, const char *key);

/* A member that is a number of either kind, or else 0. */
double cli_member_real(const json_t *object, const char *key);

#define CLI_MOST_COLUMNS 16

struct cli_column {
	const char *heading;
	const char *key;
};

/* Prints an array of objects, a row for each. `columns` ends with {}. */
void cli_print_table(const char *indent, const struct cli_column *columns, json_t *rows);

#endif
