/* What --json needs beyond jansson. */
#ifndef SPINET_CLI_JSON_H
#define SPINET_CLI_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "internal/cleanup.h"

DEFINE_CLEANUP(json_t *, json_decref)
#define AUTO_JSON AUTO(json_decref)

/* A string in which each byte that is not valid UTF-8 has become U+FFFD. NULL gives null. */
json_t *cli_json_text(const char *text);

/* An integer, or a decimal string for a value over INT64_MAX, which jansson cannot hold. */
json_t *cli_json_u64(uint64_t value);

/* Sets a member whose key may not be UTF-8, and takes `value`. Returns 0 or -1. */
int cli_json_set(json_t *object, const char *key, json_t *value);

/* Prints and releases `value`, and returns the exit status: a failure if it is NULL. */
int cli_print_json(json_t *value);

#endif
