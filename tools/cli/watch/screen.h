/* Taking over the terminal, and giving it back as it was: also for Ctrl-Z and a fatal signal. */
#ifndef SPINET_CLI_WATCH_SCREEN_H
#define SPINET_CLI_WATCH_SCREEN_H

#include <stdbool.h>
#include <stdint.h>

/* False, with nothing changed, if standard output is no terminal that can be drawn on. */
bool screen_take(void);
void screen_give_back(void);

/* Empties it, and says how many lines it has. */
uint32_t screen_clear(void);

enum screen_news {
	SCREEN_QUIET,
	SCREEN_STALE, /* it has been resized, or given back and taken again */
	SCREEN_QUIT,  /* the user has typed q */
};

/* Sleeps for that long at most. It works without a screen too. */
enum screen_news screen_wait(uint64_t ns);

#endif
