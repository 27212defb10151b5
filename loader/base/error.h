/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The library never prints: a failure leaves a message for spinet_error() in its own thread. */
#ifndef SPINET_BASE_ERROR_H
#define SPINET_BASE_ERROR_H

/*
 * Stores the message and returns -error; either sign of `error` will do. spinet_error() may be
 * among the arguments, to put context before an earlier message.
 */
int spinet_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same for errno, with ": " and its description appended. Never returns 0. */
int spinet_fail_errno(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Gives the failure that was just stored a copy of `log`, for spinet_error_log(). It stays until a
 * failure that does not quote this one.
 */
void spinet_keep_log(const char *log);

/* The analyzer sees one file at a time, and would follow paths on which a failure returns 0. */
#ifdef __clang_analyzer__
static inline int spinet_surely_negative(int error)
{
	return error < 0 ? error : -1;
}

#define spinet_fail(...)       spinet_surely_negative(spinet_fail(__VA_ARGS__))
#define spinet_fail_errno(...) spinet_surely_negative(spinet_fail_errno(__VA_ARGS__))
#endif

#endif
