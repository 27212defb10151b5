#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room for a compiler's or the verifier's complaint of several lines. */
#define MESSAGE_SIZE 4096

static _Thread_local char message[MESSAGE_SIZE];

static void store(const char *cause, const char *format, va_list arguments)
{
	/* An argument may be the message itself, so it cannot be formatted in place. */
	char text[MESSAGE_SIZE];
	size_t length;

	vsnprintf(text, sizeof(text), format, arguments);
	length = strlen(text);
	if (cause)
		snprintf(text + length, sizeof(text) - length, ": %s", cause);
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
