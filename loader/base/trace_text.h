/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The trace in words: the lines of spin_trace(), and violations. */
#ifndef SPINET_BASE_TRACE_TEXT_H
#define SPINET_BASE_TRACE_TEXT_H

#include <internal/json.h>
#include <internal/state.h>

json_t *trace_record_text(const struct trace_record *record);

#endif
