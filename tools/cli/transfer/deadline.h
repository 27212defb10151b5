/* --timeout. It is a signal, so that it also ends a wait for a pipe, a FIFO or the node. */
#ifndef SPINET_CLI_TRANSFER_DEADLINE_H
#define SPINET_CLI_TRANSFER_DEADLINE_H

#include "cli/words.h"

/* Does nothing if no timeout was given. Once it has passed, blocking calls fail with EINTR. */
void deadline_start(const struct cli_optional *timeout);
bool deadline_passed(void);

/* strerror(errno), or words about the timeout if that interrupted the call. */
const char *deadline_errno_text(void);

/* "timed out after 1.5 s" */
const char *deadline_text(void);

double monotonic_seconds(void);

#endif
