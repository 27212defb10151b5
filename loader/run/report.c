/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The result of a run, as JSON. */
#include <sys/param.h>

#include <spinet/node.h>

#include "base/address.h"
#include "function/code.h"
#include "function/private.h"
#include "run/passage.h"

static json_t *state_fields(const struct spinet_function *function, enum state_scope scope,
			    const void *value)
{
	AUTO(shape_free)
	struct shape *shape = shape_from_btf(function->object.btf, function->state_types[scope]);

	return shape ? shape_as_fields(shape, shape_value(shape, value)) : NULL;
}

static const void *find_state(const struct run_node *node, enum state_scope scope, const void *key)
{
	struct table *table = runtime_state(node->runtime, SLOT_FUNCTION, scope);

	return table ? table_find(table, key) : NULL;
}

static json_t *report_state(const struct run_node *node, const struct spinet_function *function)
{
	const struct spin_address *sender = &node->state->connections[RECEIVING_END].peer;
	const void *attachment = find_state(node, STATE_ATTACHMENT, &(uint32_t){ 0 });
	const void *connection = find_state(node, STATE_CONNECTION,
					    &(struct peer_key){ .connection = RECEIVING_END });
	json_t *connections = json_object();

	if (connection)
		json_object_set_new(connections, address_format(sender, SPINET_DEFAULT_PORT).text,
				    state_fields(function, STATE_CONNECTION, connection));
	return json_pack("{so so}", "state",
			 attachment ? state_fields(function, STATE_ATTACHMENT, attachment) :
				      json_object(),
			 "connections", connections);
}

/* What the function's application would find in its heap. */
static json_t *report_heap(const struct passage *passage)
{
	const struct queues *queues = run_node_queues(passage->node, ENDPOINT_FUNCTION);
	const uint8_t *memory = passage->node->heaps[ENDPOINT_FUNCTION].memory;
	json_t *counters = json_object();
	json_t *regions = json_array();
	char number[16];

	for (uint32_t i = 1; i < QUEUE_COUNTERS; i++) {
		snprintf(number, sizeof(number), "%u", i);
		if (queues->counters[i])
			json_object_set_new(counters, number, json_any_u64(queues->counters[i]));
	}
	for (size_t i = 0; i < passage->options->region_count; i++) {
		const struct region *region = &queues->regions[i];

		json_array_append_new(regions,
				      shape_hexadecimal(memory + region->address,
							MIN(region->size, SPIN_MAX_OBJECT)));
	}
	return json_pack("{so so}", "counters", counters, "regions", regions);
}

static json_t *describe_fault(const struct guard_fault *fault,
			      const struct process_function *loaded, const char *place)
{
	AUTO_FREE char *text = NULL;

	for (size_t kind = 0; kind < HANDLER_KINDS; kind++)
		if (fault->handler == loaded->handlers[kind] &&
		    asprintf(&text, "%s%sthe %s handler %s", place, *place ? ": " : "",
			     handler_names[kind], fault->description) > 0)
			return json_any_text(text);
	return json_string(fault->description);
}

static json_t *describe_failure(const struct passage *passage,
				const struct process_function *loaded, const char *place)
{
	const struct event *end = &passage->delivered;
	json_t *violation = json_array_get(passage->journal->violations, 0);

	if (!end->status)
		return json_null();
	if (passage->fault.count)
		return describe_fault(&passage->fault, loaded, place);
	if (end->status == SPINET_VIOLATION && violation)
		return json_incref(violation);
	if (end->status == SPINET_MISSED)
		return json_sprintf("a forward failed: %s", spinet_status_text(end->cause));
	return json_string(spinet_status_text(end->status));
}

static json_t *report_message(const struct passage *passage)
{
	const struct spinet_run_options *options = passage->options;
	const struct connection *connection = &passage->node->state->connections[RECEIVING_END];

	return json_pack("{sI sb sb sI sI sI si sI so}", "length", (json_int_t)passage->length,
			 "received", passage->received.kind && !passage->received.status,
			 "streamed", passage->receive.buffer.mask != NO_RING, "output_length",
			 (json_int_t)passage->written, "dropped", (json_int_t)passage->dropped,
			 "segments", (json_int_t)connection->segments_received, "segment_bytes",
			 passage->node->segment, "out_of_order",
			 (json_int_t)passage->journal->out_of_order, "seed",
			 options->shuffle ? json_any_u64(options->seed) : json_null());
}

json_t *passage_report(const struct passage *passage, const struct spinet_function *function,
		       const struct process_function *loaded, const char *place)
{
	AUTO_JSON json_t *report = json_pack("{si so sb}", "status", passage->delivered.status,
					     "error", describe_failure(passage, loaded, place),
					     "in_order", loaded->traits.in_order);

	if (json_object_update_new(report, report_message(passage)) < 0 ||
	    json_object_update_new(report, journal_report(passage->journal, passage->node->state)) <
		    0 ||
	    json_object_update_new(report, report_heap(passage)) < 0 ||
	    json_object_update_new(report, report_state(passage->node, function)) < 0)
		return NULL;
	return take_pointer(&report);
}
