/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/trace_text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include <internal/violation.h>

#define NUMBER_SIZE 21

/* The format is a handler's, so it is never given to printf. Every value has 64 bits. */
static json_t *line_text(const struct spin_trace_line *line)
{
	char text[SPIN_TRACE_FORMAT + SPIN_TRACE_VALUES * NUMBER_SIZE] = "";
	char format[SPIN_TRACE_FORMAT] = "";
	const uint64_t *value = line->values;
	char *to = text;

	memcpy(format, line->format, sizeof(format) - 1);
	for (const char *from = format; *from; from++) {
		const bool converts = *from == '%' && value < line->values + SPIN_TRACE_VALUES;
		const char *kind = converts ? from + 1 + strspn(from + 1, "lzjh") : "";

		if (*kind == 'u' || *kind == 'x' || *kind == 'd') {
			to += snprintf(to, NUMBER_SIZE,
				       *kind == 'u' ? "%" PRIu64 :
				       *kind == 'x' ? "%" PRIx64 :
						      "%" PRId64,
				       *value++);
			from = kind;
		} else {
			*to++ = *from;
			from += from[0] == '%' && from[1] == '%';
		}
	}
	return json_any_text(text);
}

json_t *trace_record_text(const struct trace_record *record)
{
#define VIOLATION_TEXT(name, text) [VIOLATION_##name] = (text),
	static const char *const violations[] = { EACH_VIOLATION(VIOLATION_TEXT) };
	static const char *const handlers[] = { "header", "payload", "completion" };

	if (!record->violation || record->violation >= VIOLATIONS)
		return line_text(&record->line);
	return json_sprintf("violation in the %s handler: %s",
			    handlers[record->violator % HANDLER_KINDS],
			    violations[record->violation]);
}
