/* Handlers that a NIC takes or refuses: for the checker, and for the driver itself in the guests.
 */
#ifndef SPINET_TESTS_OFFLOAD_CASES_H
#define SPINET_TESTS_OFFLOAD_CASES_H

#include <spinet/function.h>

/* The first two are as for open_handler(), but the body need not return. */
struct offload_case {
	const char *declarations;
	const char *body;
	const char *refusal; /* words of spinet's, about the body's line; NULL if there is none */
	const char
		*driver; /* words of the driver's for the same; NULL if it never gets to see it */
};

extern const struct offload_case offload_cases[];
extern const size_t offload_case_count;

/* Fails the test if it does not compile for the host. `compiler` may be NULL. */
struct spinet_function *open_offload_case(const struct offload_case *sample, const char *compiler);

#endif
