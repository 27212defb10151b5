/* `spinet run` and other commands, for tests that have no lab. They work in the source folder. */
#ifndef SPINET_TESTS_RUN_COMMAND_H
#define SPINET_TESTS_RUN_COMMAND_H

#include <internal/json.h>

#include "support/function_source.h"

#define RUN_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/*
 * Fails the test unless it exits with `status`. Gives both of its streams, which hold until the
 * next call. Its standard input is a pipe that holds `input`, a short text.
 */
const char *run_program(int status, const char *input, const char *const *words);

const char *spinet_program(void);

#define run_spinet(status, ...) run_program(status, "", RUN_WORDS(spinet_program(), __VA_ARGS__))

/* The report of `spinet run --json ...`. */
#define run_report(status, ...) parse_report(run_spinet(status, "run", "--json", __VA_ARGS__))
json_t *parse_report(const char *output);

void expect_member(const json_t *report, const char *key, const char *expected);
void expect_text(const char *text, const char *part);

/* Writes "f.c": a line that includes handler.h, and then `text`. */
void write_function(const char *text);

/* Writes "in", and gives its bytes, which the caller frees. */
uint8_t *write_input(size_t length);

/* The file "out" holds exactly this. */
void expect_output(const void *bytes, size_t length);

#endif
