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

/* Every parameter with the value that it has now. The caller owns the result. */
json_t *function_parameters(const struct spinet_function *function);

/* A function as a program in the kernel, with its state. */
struct loaded_function;

struct function_load_options {
	/* The node's maps are shared by name. With NULL the program gets maps of its own. */
	const struct bpf_object *node;
	/* The function that this one replaces: they share each state with the same layout. */
	const struct loaded_function *previous;
	bool on_flow;
};

int function_load(const struct spinet_function *function,
		  const struct function_load_options *options, struct loaded_function **loaded);
void function_unload(struct loaded_function *loaded);

int function_program(const struct loaded_function *loaded);
const struct function_traits *function_traits(const struct loaded_function *loaded);

/* The attachment state by field name; an empty object if there is none. */
json_t *function_attachment_state(const struct loaded_function *loaded);

/* Calls `visit` with each peer's connection state, which it then owns. */
typedef void function_peer_visitor(const struct peer_key *peer, json_t *state, void *context);
void function_connection_states(const struct loaded_function *loaded, function_peer_visitor *visit,
				void *context);
void function_forget_peer(const struct loaded_function *loaded, const struct peer_key *peer);

#endif
