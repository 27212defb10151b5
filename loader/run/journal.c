/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "run/journal.h"

#include <string.h>
#include <sys/param.h>

#include <spinet/node.h>

#include "base/address.h"
#include "base/trace_text.h"
#include "function/shape.h"

struct journal *journal_create(void)
{
	AUTO(journal_destroy) struct journal *journal = calloc(1, sizeof(*journal));

	if (!journal)
		return NULL;
	journal->trace = json_array();
	journal->violations = json_array();
	journal->events = json_array();
	return journal->trace && journal->violations && journal->events ? take_pointer(&journal) :
									  NULL;
}

void journal_destroy(struct journal *journal)
{
	if (!journal)
		return;
	json_decref(journal->trace);
	json_decref(journal->violations);
	json_decref(journal->events);
	free(journal);
}

static void note_first_segment(struct journal *journal, const struct packet_view *packet)
{
	/* By then, every message that is listed has ended. */
	if (journal->sent_count > JOURNAL_ENTRIES + NODE_SENDS)
		return;
	for (size_t i = MIN(journal->sent_count, JOURNAL_ENTRIES); i-- > 0;) {
		struct sent_message *sent = &journal->sent[i];

		if (sent->connection == packet->header.connection &&
		    sent->sequence == packet->header.sequence) {
			sent->data_length =
				(uint32_t)MIN(MIN(packet->payload_length, sent->envelope.length),
					      sizeof(sent->data));
			memcpy(sent->data, packet->payload, sent->data_length);
			return;
		}
	}
}

/* A get has no payload: the length that it asks for is its header data. */
static struct wire_envelope envelope_of(const struct packet_view *packet)
{
	struct wire_envelope envelope = packet->header.envelope;

	if (envelope.operation == WIRE_GET && envelope.data_length == sizeof(envelope.length))
		memcpy(&envelope.length, packet->payload - envelope.data_length,
		       sizeof(envelope.length));
	return envelope;
}

/* The first packets of a connection's messages leave in order, and these are not shuffled. */
static void note_sent(struct journal *journal, const struct packet_view *packet)
{
	const struct wire_header *header = &packet->header;
	uint32_t *next = &journal->next_sequences[header->connection % NODE_CONNECTIONS];

	if (header->sequence == *next) {
		++*next;
		if (journal->sent_count++ < JOURNAL_ENTRIES)
			journal->sent[journal->sent_count - 1] =
				(struct sent_message){ .connection = header->connection,
						       .sequence = header->sequence,
						       .envelope = envelope_of(packet) };
	}
	if (header->kind == WIRE_SEGMENT && header->index == 0)
		note_first_segment(journal, packet);
}

void journal_note_frame(struct journal *journal, const struct frame *frame)
{
	struct packet_view packet;
	const struct wire_header *header = &packet.header;

	if (!wire_read_packet(frame, &packet) || header->kind > WIRE_ABORT)
		return;
	if (header->connection != RECEIVING_END) {
		note_sent(journal, &packet);
	} else if (header->kind == WIRE_SEGMENT) {
		journal->out_of_order += header->index < journal->furthest;
		journal->furthest = MAX(journal->furthest, header->index);
	}
}

void journal_note_event(struct journal *journal, const struct event *event)
{
	if (journal->event_count++ < JOURNAL_ENTRIES)
		json_array_append_new(journal->events,
				      json_pack("{so so}", "tag", json_any_u64(event->tag), "value",
						json_any_u64(event->value)));
}

void journal_read_trace(struct journal *journal, const struct node_state *state)
{
	while (journal->records_read < state->trace_count) {
		const uint64_t number = ++journal->records_read;
		const struct trace_record *record = &state->trace[number % NODE_TRACE_LINES];
		json_t *list = record->violation ? journal->violations : journal->trace;

		if (record->number == number && json_array_size(list) < JOURNAL_ENTRIES)
			json_array_append_new(list, trace_record_text(record));
	}
}

static json_t *describe_sent(const struct sent_message *sent, const struct node_state *state)
{
	const struct wire_envelope *envelope = &sent->envelope;
	const struct address_text to =
		address_format(&state->connections[sent->connection - 1].peer, SPINET_DEFAULT_PORT);
	json_t *entry =
		json_pack("{ss so sI so}", "kind",
			  envelope->operation == WIRE_PUT ? "put" :
			  envelope->operation == WIRE_GET ? "get" :
							    "message",
			  "to", json_any_text(to.text), "length", (json_int_t)envelope->length,
			  "data", shape_hexadecimal(sent->data, sent->data_length));

	if (envelope->operation != WIRE_SEND)
		json_object_set_new(entry, "region", json_integer(envelope->region));
	json_object_set_new(entry, envelope->operation == WIRE_SEND ? "tag" : "offset",
			    json_any_u64(envelope->tag));
	return entry;
}

json_t *journal_report(const struct journal *journal, const struct node_state *state)
{
	const uint64_t records =
		json_array_size(journal->trace) + json_array_size(journal->violations);
	json_t *sent = json_array();

	for (size_t i = 0; i < MIN(journal->sent_count, JOURNAL_ENTRIES); i++)
		json_array_append_new(sent, describe_sent(&journal->sent[i], state));
	return json_pack("{sO sO sO so s{sI sI sI}}", "violations", journal->violations, "trace",
			 journal->trace, "events", journal->events, "sent", sent, "omitted",
			 "trace", (json_int_t)(journal->records_read - records), "events",
			 (json_int_t)(journal->event_count - json_array_size(journal->events)),
			 "sent", (json_int_t)(journal->sent_count - json_array_size(sent)));
}
