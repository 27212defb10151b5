/* --sanitize, in a program that was not built with the sanitizers. */
#ifndef SPINET_CLI_RUN_SANITIZERS_H
#define SPINET_CLI_RUN_SANITIZERS_H

/*
 * Starts this command again with their runtime preloaded, unless the process has it. Prints its own
 * error, and returns the exit status.
 */
int run_with_sanitizers(const char *compiler);

#endif
