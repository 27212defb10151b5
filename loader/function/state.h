/* The maps that hold a loaded function's state. */
#ifndef SPINET_FUNCTION_STATE_H
#define SPINET_FUNCTION_STATE_H

#include "function/private.h"

struct state {
	struct shape *shape; /* NULL if none is declared */
	int map;	     /* -1 once it is not needed: the program keeps its maps alive */
};

struct loaded_function {
	int program;
	struct function_traits traits;
	struct state states[STATE_SCOPES];
};

/* The runtime's names for the maps, by enum state_scope. */
extern const char *const state_map_names[STATE_SCOPES];

/* Gives `loaded` a map for each scope: a new one, or that of `previous` if the layout is the same.
 */
int states_create(struct loaded_function *loaded, const struct spinet_function *function,
		  const struct loaded_function *previous);

/* Releases what will never be read or handed on. */
void states_trim(struct loaded_function *loaded);
void state_release(struct state *state);

#endif
