/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the text form knows of each constructor: its arguments, and the call that takes them. */
#ifndef SPINET_DATATYPE_GRAMMAR_H
#define SPINET_DATATYPE_GRAMMAR_H

#include "datatype/type.h"

#define MOST_PARAMETERS 8

enum value_kind {
	VALUE_NATURAL,
	VALUE_INTEGER,
	VALUE_TYPE,
	VALUE_ORDER,
	VALUE_DISTRIBUTION,
	VALUE_DISTRIBUTION_ARGUMENT,
};

struct parameter {
	const char *meaning; /* of one value */
	enum value_kind kind;
	bool is_list; /* all the lists of a constructor have the same length */
};

/* An array of `count` values, which is 1 but for a list. Orders and distributions are naturals. */
struct argument {
	size_t count;
	size_t capacity;
	union {
		void *values;
		uint64_t *naturals;
		int64_t *integers;
		struct spinet_datatype **types;
	};
};

struct constructor {
	const char *name;
	int (*build)(const struct argument *arguments, struct spinet_datatype **type);
	struct parameter parameters[MOST_PARAMETERS + 1]; /* ended by one with no meaning */
};

/* By any of its spellings, or NULL. */
const struct constructor *find_constructor(const char *word);

/* Says whether the word is a value of this kind. */
bool find_keyword(enum value_kind kind, const char *word, uint64_t *value);

#endif
