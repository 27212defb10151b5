/*
 * A place is a network namespace and a UTS namespace, each kept alive by a mount in the lab's
 * folder. Tests and benchmarks visit the first; a process that is in the second belongs to the lab.
 */
#ifndef SPINET_LAB_PLACE_H
#define SPINET_LAB_PLACE_H

#include "lab/support.h"

int place_create(const struct lab *lab, uint32_t place);
int place_remove(const struct lab *lab, uint32_t place);
bool place_exists(const struct lab *lab, uint32_t place);

/* The path of the "net" or "uts" namespace. */
struct lab_text place_path(const struct lab *lab, uint32_t place, const char *kind);

/* Like lab_enter(). Declare the result IN_PLACE to come back at the end of the scope. */
int place_enter(const struct lab *lab, uint32_t place);

#define IN_PLACE __attribute__((cleanup(place_leave)))
void place_leave(const int *previous);

/* Moves the process into both namespaces for good. */
int place_join(const struct lab *lab, uint32_t place);

#endif
