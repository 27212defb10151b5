/* Running commands on the hosts of the test bed. The teardown kills those that still run. */
#ifndef SPINET_TESTS_COMMAND_H
#define SPINET_TESTS_COMMAND_H

#include "support/bed.h"

/* In place of a host: outside the lab. */
#define NO_HOST UINT32_MAX

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define start_spinet(host, ...) command_start(host, WORDS(bed.binary, __VA_ARGS__))

/* Each runs to its end, and gives what it printed. */
#define run_ok(host, ...)    command_expect(command_start(host, WORDS(__VA_ARGS__)), 0)
#define spinet_ok(host, ...) run_ok(host, bed.binary, __VA_ARGS__)

/* Exits 1 with one line, which contains `reason`. */
#define spinet_fails(host, reason, ...) command_fails(start_spinet(host, __VA_ARGS__), reason)

/* Words that run the rest as nobody, with no capability. */
#define UNPRIVILEGED "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"

struct command;

struct command *command_start(uint32_t host, const char *const *words);

/* Runs a function in a process of its own. It may assert. */
struct command *command_fork(uint32_t host, void (*body)(void));

pid_t command_pid(const struct command *command);
bool command_is_running(const struct command *command);

/* Both streams so far. The text holds until the next call for this command. */
const char *command_output(struct command *command);

/* Waits for its end with this exit status, and gives its output. */
const char *command_expect(struct command *command, int status);
const char *command_fails(struct command *command, const char *reason);

/* Sends a signal that ends it, and waits for that. */
void command_kill(struct command *command, int number);

/* SIGSTOP, and a wait until it has taken effect. */
void stop_process(pid_t pid);
void continue_process(pid_t pid);
bool process_is_stopped(pid_t pid);
bool process_has_ended(pid_t pid);

/* The path of a file of the source tree. It holds until the test ends. */
#define in_source(path) word("%s/%s", getenv("SPINET_SOURCE"), (path))

/* A copy of the binary that any user may run, far from the source tree. */
const char *public_binary(void);

/* Formats a word. It holds until the test ends. */
__attribute__((format(printf, 1, 2))) const char *word(const char *format, ...);

void assert_contains(const char *text, const char *part);
size_t count_lines(const char *text);

#endif
