/* Functions that compile, but that the verifier refuses. */
#ifndef SPINET_TESTS_FUNCTION_REFUSALS_H
#define SPINET_TESTS_FUNCTION_REFUSALS_H

/* A test: the running kernel's complaint about each is put at its line, and in our words. */
void test_verifier_refusals(void **state);

/* The same for loops that may end but have no bound, which only older kernels refuse. */
void test_unbounded_loops(void **state);

#endif
