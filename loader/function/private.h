/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A function, as the files of this folder see it. */
#ifndef SPINET_FUNCTION_PRIVATE_H
#define SPINET_FUNCTION_PRIVATE_H

#include "function/load.h"
#include "function/object.h"
#include "function/shape.h"

#define PARAMETER_PREFIX   "spin_parameter_"
#define DECLARATION_PREFIX "spin_declared_"
#define CALL_PARAMETERS	   DECLARATION_PREFIX "call_parameters"

struct parameter {
	const char *name;
	struct shape *shape;
	uint8_t *value;	  /* within the object's bytes, so that the object carries what is set */
	bool is_per_call; /* a field of CALL_PARAMETERS, and not a constant of its own name */
	uint32_t offset;  /* within that constant */
};

struct spinet_function {
	struct object object;
	struct function_traits traits;
	uint32_t api;
	uint32_t stack[HANDLER_KINDS];
	uint32_t state_types[STATE_SCOPES]; /* in the object's BTF; 0 where none is declared */
	struct parameter *parameters;
	size_t parameter_count;
	struct shape *call_shape; /* holds the names of those that are per call */
	json_t *assignments;
	bool sets_constants;
	char *warnings;
	char *compiler; /* NULL if the user named none */
};

/* By enum state_scope: "message". */
extern const char *const state_names[STATE_SCOPES];

/* check.c: refuses an object that is not a function, and fills in all that it declares. */
int function_check(struct spinet_function *function);

/* declarations.c: fills in `api`; then `traits`, but for its handlers, and `state_types`. */
int function_read_api(struct spinet_function *function);
int function_read_declarations(struct spinet_function *function);

/* parameters.c */
int function_read_parameters(struct spinet_function *function);
json_t *parameter_value(const struct parameter *parameter);

/* value.c: stores what `text` says in `value`, or fails and says what the shape takes. */
int value_parse(const struct shape *shape, const char *text, uint8_t *value);
bool value_is_settable(const struct shape *shape);
bool value_is_hexadecimal(const struct shape *shape);

/* link.c: the function and the runtime as one object, which the caller frees. */
int function_link(const struct spinet_function *function, char **bytes, size_t *size);

/* verifier.c: fails with what the verifier's log means for the function's source. */
int function_explain_refusal(const struct spinet_function *function,
			     const struct bpf_program *program, const char *log, int error);

#endif
