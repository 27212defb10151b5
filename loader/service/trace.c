/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The trace in words: the lines of spin_trace(), and violations. */
#include <inttypes.h>
#include <string.h>

#include <internal/violation.h>

#include "service/service.h"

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

static json_t *record_text(const struct trace_record *record)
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

int handle_trace(struct service *service, struct client *client, const struct letter *request,
		 struct letter *reply)
{
	const uint64_t last = observe(service->state->trace_count);
	uint64_t number = last > NODE_TRACE_LINES ? last - NODE_TRACE_LINES + 1 : 1;

	(void)client, (void)request;
	reply->body = json_array();
	for (; number <= last; number++) {
		const struct trace_record *live = &service->state->trace[number % NODE_TRACE_LINES];
		const bool is_written = observe(live->number) == number;
		const struct trace_record record = *live;
		const char *name = service->attachments[record.attachment % NODE_ATTACHMENTS].name;

		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (is_written && observe(live->number) == number)
			json_array_append_new(reply->body,
					      json_pack("{sI ss so}", "time_ns",
							(json_int_t)record.time, "attachment", name,
							"text", record_text(&record)));
	}
	return 0;
}
