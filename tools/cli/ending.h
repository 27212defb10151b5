/* For commands that go on until they are told to end, by SIGINT, SIGTERM or SIGHUP. */
#ifndef SPINET_CLI_ENDING_H
#define SPINET_CLI_ENDING_H

#include <signal.h>
#include <stdbool.h>

/* Gives those signals an action of the caller's. */
void cli_on_ending(const struct sigaction *action);

/*
 * From here on, those signals interrupt a wait but not a write. If the command is still stuck some
 * seconds later, as on a pipe that nobody reads, SIGALRM ends it.
 */
void cli_catch_ending(void);
bool cli_is_ending(void);

/* An ending that is long but gets on: gives it those seconds afresh. */
void cli_prolong_ending(void);

#endif
