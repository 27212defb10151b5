/* Holding back the signals that would end the process while it has a lab to remove. */
#ifndef SPINET_LAB_INTERRUPTIONS_H
#define SPINET_LAB_INTERRUPTIONS_H

#include <signal.h>
#include <stdbool.h>

struct interruptions {
	sigset_t deferred;
	sigset_t previous; /* the mask before */
};

void interruptions_defer(struct interruptions *interruptions);
bool interruptions_are_pending(const struct interruptions *interruptions);

/* One that came meanwhile takes effect now. */
void interruptions_allow(const struct interruptions *interruptions);

#endif
