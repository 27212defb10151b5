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

#endif
