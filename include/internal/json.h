/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What reports need beyond jansson. */
#ifndef SPINET_INTERNAL_JSON_H
#define SPINET_INTERNAL_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "internal/cleanup.h"

DEFINE_CLEANUP(json_t *, json_decref)
#define AUTO_JSON AUTO(json_decref)

/* A string in which each byte that is not valid UTF-8 has become U+FFFD. NULL gives null. */
json_t *json_any_text(const char *text);

/* An integer, or a decimal string for a value over INT64_MAX, which jansson cannot hold. */
json_t *json_any_u64(uint64_t value);

/* A member's value; NULL or 0 if it is absent or of another type. */
static inline const char *json_text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static inline int64_t json_number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

#endif
