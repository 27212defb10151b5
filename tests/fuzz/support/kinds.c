#include "fuzz/support/kinds.h"

#include <internal/incbin.h>

#include "fuzz/support/fuzz.h"

INCBIN(kinds_object, "tests/fuzz/handlers/kinds.o");

struct spinet_function *open_kinds(void)
{
	struct spinet_function *function = NULL;

	require(function_from_object("kinds.c", kinds_object, kinds_object_size, &function) == 0);
	return function;
}
