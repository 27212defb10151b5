/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <spinet/base.h>

/* Room for a compiler's or the verifier's complaint of several lines. */
#define MESSAGE_SIZE 4096

static _Thread_local char message[MESSAGE_SIZE];

/* A log may be megabytes long, so it is on the heap, under a key that frees it with its thread. */
static pthread_once_t log_once = PTHREAD_ONCE_INIT;
static pthread_key_t log_key;
static bool has_log_key;

static void create_log_key(void)
{
	has_log_key = pthread_key_create(&log_key, free) == 0;
}

static char *current_log(void)
{
	pthread_once(&log_once, create_log_key);
	return has_log_key ? pthread_getspecific(log_key) : NULL;
}

void spinet_keep_log(const char *log)
{
	char *old = current_log();
	char *copy = has_log_key && log && *log ? strdup(log) : NULL;

	if (has_log_key && pthread_setspecific(log_key, copy) == 0)
		free(old);
	else
		free(copy);
}

const char *spinet_error_log(void)
{
	return current_log();
}

static void store(const char *cause, const char *format, va_list arguments)
{
	/* An argument may be the message itself, so it cannot be formatted in place. */
	char text[MESSAGE_SIZE];
	size_t length;

	vsnprintf(text, sizeof(text), format, arguments);
	length = strlen(text);
	if (cause)
		snprintf(text + length, sizeof(text) - length, ": %s", cause);
	if (!strstr(text, message))
		spinet_keep_log(NULL);
	memcpy(message, text, strlen(text) + 1);
}

int(spinet_fail)(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	store(NULL, format, arguments);
	va_end(arguments);
	return -abs(error);
}

int(spinet_fail_errno)(const char *format, ...)
{
	const int error = errno ? errno : EIO;
	char buffer[128];
	va_list arguments;

	va_start(arguments, format);
	store(strerror_r(error, buffer, sizeof(buffer)), format, arguments);
	va_end(arguments);
	return -error;
}

const char *spinet_error(void)
{
	return message;
}
