/* Killing n1's service at each of its system calls in turn. */
#ifndef SPINET_TESTS_CRASH_H
#define SPINET_TESTS_CRASH_H

#include "support/command.h"

/*
 * Runs `client` on n1 again and again, in a process of its own, and kills the service one step
 * later each time. The client must succeed, and leave the node as it found it.
 */
void kill_at_each_call(void (*client)(void));

#endif
