/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the node service needs of a function: to move it between processes, load it, and read it. */
#ifndef SPINET_FUNCTION_LOAD_H
#define SPINET_FUNCTION_LOAD_H

#include <bpf/libbpf.h>
#include <jansson.h>

#include <internal/traits.h>
#include <spinet/function.h>

/* A function is its object, its name as the user gave it, and the assignments made to it. */
const void *function_object(const struct spinet_function *function, size_t *size);
const char *function_name(const struct spinet_function *function);
const json_t *function_assignments(const struct spinet_function *function); /* ["KEY=VALUE"] */
int function_from_object(const char *name, const void *object, size_t size,
			 struct spinet_function **function);

/* Every parameter with its value, unless that is secret. The caller owns the result. */
json_t *function_parameters(const struct spinet_function *function);

/* Whether an assignment named a SPIN_PARAMETER, which is fixed when a function is loaded. */
bool function_sets_constants(const struct spinet_function *function);

/* Its SPIN_CALL_PARAMETERS as they are set now; NULL, with a size of 0, if it has none. */
const void *function_call_parameters(const struct spinet_function *function, size_t *size);

/* Replaces them, if they have that size, and says whether it has. */
bool function_take_call_parameters(struct spinet_function *function, const void *bytes,
				   size_t size);

const struct function_traits *function_traits(const struct spinet_function *function);

/* Whether it makes a call of the API that takes one of the node's locks. */
bool function_takes_locks(const struct spinet_function *function);

/* A map of the node's. A list of them ends with an empty name. */
struct named_map {
	char name[24];
	int fd;
};

/* Gives its descriptor, or -1. */
int named_map_find(const struct named_map *maps, const char *name);

/* libbpf puts the object's name before that of a section's map; this is the section's alone. */
const char *map_shared_name(const struct bpf_map *map);

struct function_load_options {
	/* The node's maps are shared by name. With NULL the program gets maps of its own. */
	const struct named_map *node;
	int inherited[STATE_SCOPES]; /* the map of the function that this one replaces, or 0 */
	bool on_flow;
	uint32_t budget_ns;
};

/* A function in the kernel. A state that is not declared, or that nobody reads, is -1. */
struct loaded_function {
	int program;
	int states[STATE_SCOPES];
};

/* Call function_unload() after a failure too. */
int function_load(const struct spinet_function *function,
		  const struct function_load_options *options, struct loaded_function *loaded);
void function_unload(struct loaded_function *loaded);
#define AUTO_LOADED __attribute__((cleanup(function_unload)))

#endif
