/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/bytes.h"

#include <sodium.h>

#define VARIANT sodium_base64_VARIANT_ORIGINAL

json_t *json_of_bytes(const void *bytes, size_t size)
{
	const size_t room = sodium_base64_encoded_len(size, VARIANT);
	AUTO_FREE char *text = malloc(room);

	return text ? json_string_nocheck(sodium_bin2base64(text, room, bytes, size, VARIANT)) :
		      NULL;
}

void *bytes_of_json(const json_t *text, size_t *size)
{
	const size_t length = json_string_length(text);
	AUTO_FREE uint8_t *bytes = json_is_string(text) ? malloc(length + 1) : NULL;

	if (!bytes || sodium_base642bin(bytes, length, json_string_value(text), length, NULL, size,
					NULL, VARIANT) < 0)
		return NULL;
	return take_pointer(&bytes);
}
