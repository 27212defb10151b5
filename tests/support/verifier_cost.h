/* What programs cost the running kernel's verifier. Each cost is printed, as a line "verifier:". */
#ifndef SPINET_TESTS_VERIFIER_COST_H
#define SPINET_TESTS_VERIFIER_COST_H

#include <stdbool.h>

/* Whether it took at most half of the instructions that the verifier allows. */
bool verifier_cost_is_modest(int program, const char *name);

/* The same for every program in the kernel, which suits a guest. `expected` must be among them. */
void assert_verifier_costs(const char *origin, const char *expected);

#endif
