/*
 * A lab's residents are the processes in its UTS namespaces: what `lab exec` and `lab up` started,
 * and their descendants. The caller and its ancestors are always left out.
 */
#ifndef SPINET_LAB_RESIDENTS_H
#define SPINET_LAB_RESIDENTS_H

#include "lab/lab.h"

/* Lets stopped residents run, so that a node service can answer `unload`. */
void residents_continue(const struct lab *lab);

/* Sends SIGTERM, later SIGKILL, and waits until none is left. */
int residents_end(const struct lab *lab);

#endif
