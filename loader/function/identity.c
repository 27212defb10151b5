/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/identity.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#include <internal/json.h>
#include <spinet/handler/abi.h>

#include "base/error.h"
#include "function/private.h"

static bool is_line_marker(const char *line, const char *end)
{
	return end - line > 2 && line[0] == '#' && line[1] == ' ' && isdigit((uint8_t)line[2]);
}

static void add_line(crypto_generichash_state *state, const char *line, const char *end)
{
	while (line < end && isspace((uint8_t)*line))
		line++;
	while (line < end && isspace((uint8_t)end[-1]))
		end--;
	if (line == end || is_line_marker(line, end))
		return;
	crypto_generichash_update(state, (const uint8_t *)line, (size_t)(end - line));
	crypto_generichash_update(state, (const uint8_t *)"\n", 1);
}

bool function_digest(const struct spinet_function *function, uint8_t *digest)
{
	const struct object_section *source =
		object_section(&function->object, SPIN_SOURCE_SECTION);
	crypto_generichash_state state;

	memset(digest, 0, FUNCTION_DIGEST_SIZE);
	if (!source || !source->data || sodium_init() < 0)
		return false;

	const char *line = (const char *)source->data;
	const char *const last = line + source->header->sh_size;

	crypto_generichash_init(&state, NULL, 0, FUNCTION_DIGEST_SIZE);
	while (line < last) {
		const char *newline = memchr(line, '\n', (size_t)(last - line));
		const char *end = newline ? newline + 1 : last;

		add_line(&state, line, end);
		line = end;
	}
	return crypto_generichash_final(&state, digest, FUNCTION_DIGEST_SIZE) == 0;
}

json_t *function_values(const struct spinet_function *function)
{
	json_t *values = json_object();

	for (size_t i = 0; i < function->parameter_count; i++) {
		const struct parameter *parameter = &function->parameters[i];
		const size_t size = parameter->shape->size;
		AUTO_FREE char *text = malloc(2 * size + 1);

		if (text)
			json_object_set_new(values, parameter->name,
					    json_string(sodium_bin2hex(text, 2 * size + 1,
								       parameter->value, size)));
	}
	return values;
}

int function_take_values(struct spinet_function *function, const json_t *values)
{
	for (size_t i = 0; i < function->parameter_count; i++) {
		const struct parameter *parameter = &function->parameters[i];
		const size_t size = parameter->shape->size;
		const char *text = json_text_of(values, parameter->name);

		if (!text || strlen(text) != 2 * size ||
		    sodium_hex2bin(parameter->value, size, text, 2 * size, NULL, NULL, NULL) != 0)
			return spinet_fail(EINVAL, "the request has no value for the parameter %s",
					   parameter->name);
	}
	return 0;
}
