/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where in the user's source a part of an object comes from. */
#ifndef SPINET_FUNCTION_SOURCE_H
#define SPINET_FUNCTION_SOURCE_H

#include <limits.h>

#include "function/object.h"

struct source_place {
	char file[PATH_MAX]; /* the object's name, where nothing better is known */
	uint32_t line;	     /* 0 if unknown */
	const char *text;    /* of that line, or NULL; it lives as long as the object */
};

/* No line at all. */
struct source_place source_of_object(const struct object *object);

/* For an instruction of .text. Code inlined from spinet's headers is placed at its call. */
struct source_place source_of_instruction(const struct object *object, size_t instruction);

/* For the definition of a variable or a function. */
struct source_place source_of_symbol(const struct object *object, const char *name);

/* Whether a path names one of the headers that come with spinet. */
bool source_is_api_header(const char *path);

/* Fails with "FILE:LINE: PROBLEM", the line's text, and the advice, each on a line. */
int source_fail(const struct source_place *place, const char *advice, const char *problem, ...)
	__attribute__((format(printf, 3, 4)));

#endif
