/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Telling that two functions are one, and giving one the other's parameters. */
#ifndef SPINET_FUNCTION_IDENTITY_H
#define SPINET_FUNCTION_IDENTITY_H

#include <jansson.h>

#include <spinet/function.h>

#define FUNCTION_DIGEST_SIZE 32

/*
 * Of the preprocessed source that the object carries, whatever its paths, comments and indentation.
 * Nothing proves that the object's code came from that. False, with zeros, if it carries none.
 */
bool function_digest(const struct spinet_function *function, uint8_t *digest);

/* {"NAME": HEX} for every parameter, secret ones too. The caller owns it. */
json_t *function_values(const struct spinet_function *function);
int function_take_values(struct spinet_function *function, const json_t *values);

#endif
