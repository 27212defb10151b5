/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The newest lines of the trace, which the node keeps with no tracer. */
#include "base/trace_text.h"
#include "service/service.h"

json_t *trace_lines(const struct service *service, uint64_t last)
{
	json_t *lines = json_array();
	uint64_t number = last > NODE_TRACE_LINES ? last - NODE_TRACE_LINES + 1 : 1;

	for (; number <= last; number++) {
		const struct trace_record *live = &service->state->trace[number % NODE_TRACE_LINES];
		const bool is_written = observe(live->number) == number;
		const struct trace_record record = *live;
		const char *name = service->attachments[record.attachment % NODE_ATTACHMENTS].name;

		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (is_written && observe(live->number) == number)
			json_array_append_new(lines,
					      json_pack("{sI ss so}", "time_ns",
							(json_int_t)record.time, "attachment", name,
							"text", trace_record_text(&record)));
	}
	return lines;
}

int handle_trace(struct service *service, struct client *client, const struct letter *request,
		 struct letter *reply)
{
	(void)client, (void)request;
	reply->body = trace_lines(service, observe(service->state->trace_count));
	return 0;
}
