/* Running `spinet trace` and `spinet top` beside a test. */
#ifndef SPINET_TESTS_WATCH_H
#define SPINET_TESTS_WATCH_H

#include "support/command.h"
#include "support/report.h"

/* Starts the command, and waits until the node has it as one more tracer and it heeds signals. */
#define start_watcher(host, ...) watcher_start(host, WORDS(bed.binary, __VA_ARGS__))
struct command *watcher_start(uint32_t host, const char *const *words);

/* SIGINT, after which it must exit 0. Gives its output. */
const char *watcher_end(struct command *command);

/* An array of the lines that begin an object, which the caller owns. */
json_t *parse_json_lines(const char *text);

#endif
