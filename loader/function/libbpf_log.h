/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collects what libbpf would print. */
#ifndef SPINET_FUNCTION_LIBBPF_LOG_H
#define SPINET_FUNCTION_LIBBPF_LOG_H

#include <bpf/libbpf.h>

#include "function/text.h"

struct libbpf_log {
	struct text text; /* the warnings, a line each */
	struct libbpf_log *outer;
	bool active;
};

/* Until libbpf_log_end(), what libbpf says in this thread goes to `log`. Logs may nest. */
void libbpf_log_begin(struct libbpf_log *log);
void libbpf_log_end(struct libbpf_log *log);

#define AUTO_LIBBPF_LOG __attribute__((cleanup(libbpf_log_end)))

/* Fails with "NAME: WHAT: " and libbpf's first warning, and keeps the rest as the error's log. */
int libbpf_log_fail(const struct libbpf_log *log, int error, const char *name, const char *what);

#endif
