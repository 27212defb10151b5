/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "function/libbpf_log.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

static _Thread_local struct libbpf_log *current;

/* libbpf has one callback for the process. The application gets its own back with the last log. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static libbpf_print_fn_t displaced;
static unsigned int active_logs;

static int collect(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char line[512];

	if (!current || level != LIBBPF_WARN)
		return 0;
	vsnprintf(line, sizeof(line), format, arguments);
	text_append(&current->text, "%s", line);
	return 0;
}

void libbpf_log_begin(struct libbpf_log *log)
{
	log->outer = current;
	log->active = true;
	current = log;
	pthread_mutex_lock(&lock);
	if (active_logs++ == 0)
		displaced = libbpf_set_print(collect);
	pthread_mutex_unlock(&lock);
}

void libbpf_log_end(struct libbpf_log *log)
{
	if (!log->active)
		return;
	log->active = false;
	current = log->outer;
	pthread_mutex_lock(&lock);
	if (--active_logs == 0)
		libbpf_set_print(displaced);
	pthread_mutex_unlock(&lock);
}

int libbpf_log_fail(const struct libbpf_log *log, int error, const char *name, const char *what)
{
	char buffer[128];
	const char *cause = log->text.length > 0 ? log->text.bytes :
						   strerror_r(abs(error), buffer, sizeof(buffer));
	const int result = spinet_fail(error ? error : EINVAL, "%s: %s: %.*s", name, what,
				       (int)strcspn(cause, "\n"), cause);

	spinet_keep_log(log->text.bytes);
	return result;
}
