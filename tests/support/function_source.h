/* Functions from text, for tests. A test group runs in a folder of its own. */
#ifndef SPINET_TESTS_FUNCTION_SOURCE_H
#define SPINET_TESTS_FUNCTION_SOURCE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "function/load.h"
#include "internal/cleanup.h"
#include "internal/function_cleanup.h"

#define AUTO_OPENED AUTO(spinet_function_close)

/* The set-up and tear-down of a group. */
int enter_source_folder(void **state);
int leave_source_folder(void **state);

void write_source_file(const char *path, const void *bytes, size_t size);

/* Opens "f.c", made of `declarations` on line 2 and a payload handler with `body` on line 5. */
int open_handler(const char *compiler, const char *declarations, const char *body,
		 struct spinet_function **function);

/* The same with any compiler, but fails the test if it cannot. */
struct spinet_function *must_open_handler(const char *declarations, const char *body);

/* Fails the test unless `result` is a failure whose message has `start` and then `words`. */
void expect_function_error(int result, const char *start, const char *words);

/* Takes `actual`. In `expected`, ' stands for ". */
void expect_json(json_t *actual, const char *expected);

/* The oldest and the newest compiler that spinet is tested with, and NULL. */
extern const char *const tested_compilers[];

#endif
