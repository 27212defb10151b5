/* Printing for --json. */
#ifndef SPINET_CLI_JSON_H
#define SPINET_CLI_JSON_H

#include "internal/json.h"

/* Sets a member whose key may not be UTF-8, and takes `value`. Returns 0 or -1. */
int cli_json_set(json_t *object, const char *key, json_t *value);

/* Prints and releases `value`, and returns the exit status: a failure if it is NULL. */
int cli_print_json(json_t *value);

#endif
