/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which function a new message meets, with what, and where the output goes. An active message may
 * say so itself. What it leaves open is taken from an entry of the directory: the one that it
 * names, that of its attachment, or the stage that has its endpoint's name. Everything here returns
 * a status, or NOT_NOW.
 */
#ifndef SPINET_BPF_ROUTE_H
#define SPINET_BPF_ROUTE_H

#include "library.h"
#include "peer.h"
#include "stage.h"

DEFINE_MAP(directory, HASH, DIRECTORY_ENTRIES, 4, sizeof(struct directory_entry),
	   BPF_F_NO_PREALLOC);

INLINE bool is_active(const struct wire_envelope *envelope)
{
	return envelope->operation == WIRE_ACTIVE ||
	       (envelope->operation == WIRE_RECYCLE && envelope->data_length);
}

INLINE bool has_vectors(const struct wire_call *call)
{
	return call->vectors[VECTOR_A].length | call->vectors[VECTOR_B].length |
	       call->vectors[VECTOR_C].length;
}

/* Such a message passes by its endpoint's attachments and stage. */
INLINE bool goes_its_own_way(const struct run *run)
{
	const struct wire_active *active = &run->active;

	return run->in.envelope.operation == WIRE_ACTIVE &&
	       (run->in.envelope.function || (active->flags & ACTIVE_HAS_ENTRY) || active->onward ||
		has_vectors(&active->call));
}

INLINE bool is_loopback(const struct spin_address *address)
{
	const word_t *words = (const word_t *)address->host;

	/* ::1, or 127.0.0.0/8 */
	return !words[0] && (words[1] == 1ULL << 56 || (words[1] & 0xffffffffff) == 0x7fffff0000);
}

/* The first stage knows the origin. If that is on its own node, only the next knows an address. */
INLINE void settle_origin(struct run *run, const struct connection *connection)
{
	struct spin_address *origin = &run->active.origin;

	if (!run->in.envelope.hops) {
		COPY(*origin, connection->peer);
	} else if (run->visit.link && is_loopback(origin)) {
		COPY(origin->host, connection->peer.host);
		origin->port = connection->peer.port;
	}
}

/* Sets run->active, and puts the message's parameters where its header handler finds them. */
GLOBAL int read_active(struct xdp_md *frame)
{
	struct run *run = this_run();
	struct wire_active *active = &run->active;
	struct message *message = message_at(run->visit.message);
	const struct connection *connection = connection_at(run->visit.connection);
	const uint32_t size = run->in.envelope.data_length - (uint32_t)sizeof(*active);

	message->envelope.data_length = 0; /* none of it is the handlers' */
	if (size > SPIN_MAX_CALL_PARAMETERS ||
	    !frame_load(frame, run->payload_at - size - sizeof(*active), active, sizeof(*active)) ||
	    active->call.parameters_size != size || run->in.envelope.region ||
	    (size && !frame_load(frame, run->payload_at - size, this_workspace()->parameters,
				 (uint32_t)wrap(size - 1, SPIN_MAX_CALL_PARAMETERS) + 1)))
		return SPINET_INVALID;
	/* Only an endpoint that sends to itself may name one of its connections. */
	if (active->onward && (run->visit.link || connection->peer_handle != connection->handle))
		return SPINET_INVALID;
	if (run->visit.link && !(READ_ONCE(connection->grants) & GRANT_CALL) &&
	    (goes_its_own_way(run) || active->flags || active->call.operation || size))
		return SPINET_NOT_GRANTED;
	settle_origin(run, connection);
	COPY(message->call, active->call);
	run->visit.is_active = true;
	return SPINET_OK;
}

INLINE int aim_at(struct run *run, uint32_t connection)
{
	run->targets[0] = connection;
	run->visit.target_count = 1;
	return connection ? SPINET_OK : SPINET_NO_RESOURCES;
}

/* What goes back is an ordinary message. */
INLINE int aim_at_origin(struct run *run)
{
	if (!run->visit.message || (!run->visit.is_active && run->in.envelope.hops))
		return SPINET_NO_ORIGIN;
	run->visit.is_active = false;
	return aim_at(run,
		      run->in.envelope.hops ? connect_to(&run->active.origin) : run->in.connection);
}

/* And so is what a function at the sending end makes. */
INLINE int aim_onward(struct run *run)
{
	const struct connection *onward = connection_at(run->active.onward);

	if (READ_ONCE(onward->state) < CONNECTION_CONNECTING ||
	    onward->handle != run->active.onward || onward->endpoint != run->visit.endpoint)
		return SPINET_PEER_CLOSED;
	run->visit.is_active = false;
	return aim_at(run, run->active.onward);
}

/* Sets run->targets to where an entry sends the output; none if it is stored. */
GLOBAL int consult_directory(uint32_t number)
{
	struct run *run = this_run();
	const struct directory_entry *entry = map_find(directory, &number);

	if (!entry)
		return SPINET_NO_ENTRY;
	if (entry->action == DIRECTORY_REPLY)
		return aim_at_origin(run);
	if (entry->action == DIRECTORY_RECYCLE && !entry->count)
		return SPINET_NO_FUNCTION;
	run->visit.recycle_into = (uint8_t)entry->attachment;
#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_SENDS && i < entry->count; i++) {
		run->targets[i] = connect_to(&entry->targets[i]);
		if (!run->targets[i])
			return SPINET_NO_RESOURCES;
	}
	run->visit.target_count = (uint8_t)entry->count;
	return SPINET_OK;
}

/* Fills in what the message leaves open. With `takes_function`, that includes the visit's slot. */
GLOBAL int take_from_entry(uint32_t number, uint32_t takes_function)
{
	struct run *run = this_run();
	struct wire_call *call = &message_at(run->visit.message)->call;
	word_t *parameters = (word_t *)this_workspace()->parameters;
	const struct directory_entry *entry = map_find(directory, &number);

	if (!entry)
		return SPINET_NO_ENTRY;
	if (!call->vectors[VECTOR_B].length)
		call->vectors[VECTOR_B] = entry->call.vectors[VECTOR_B];
	if (!call->vectors[VECTOR_C].length)
		call->vectors[VECTOR_C] = entry->call.vectors[VECTOR_C];
	if (!takes_function || !entry->function)
		return SPINET_OK;
	run->visit.slot = (uint16_t)library_slot(entry->function, 0);
	if (!call->operation)
		call->operation = entry->call.operation;
	if (call->parameters_size)
		return SPINET_OK;
	call->parameters_size = entry->call.parameters_size;
#pragma nounroll
	for (uint32_t i = 0; i < SPIN_MAX_CALL_PARAMETERS / 8 && i * 8 < call->parameters_size; i++)
		parameters[i] = READ_ONCE(entry->parameters[i]);
	return SPINET_OK;
}

/* The service makes the scratchpad when the first message needs it. */
GLOBAL int check_vectors(void)
{
	const struct wire_call *call = &message_at(this_run()->visit.message)->call;

#pragma unroll
	for (uint32_t i = 0; i < VECTORS; i++) {
		if (call->vectors[i].length &&
		    (uint64_t)call->vectors[i].offset + call->vectors[i].length >
			    READ_ONCE(spinet_node.scratchpad_size))
			return SPINET_OUT_OF_BOUNDS;
	}
	if (READ_ONCE(spinet_node.own_heaps[OWN_SCRATCHPAD]))
		return SPINET_OK;
	WRITE_ONCE(spinet_node.wants_heaps[OWN_SCRATCHPAD], true);
	tell_service();
	return NOT_NOW;
}

#define NO_ENTRY DIRECTORY_ENTRIES

/*
 * The entry that applies to the message, whose visit has the slot of its attachment. Any user may
 * bind a function to an endpoint, so that must not take a stage's messages.
 */
INLINE uint32_t entry_for(struct run *run)
{
	const struct slot *slot = slot_at(run->visit.slot);
	const uint32_t stage = READ_ONCE(endpoint_at(run->visit.endpoint)->stage);

	if (goes_its_own_way(run))
		return run->active.flags & ACTIVE_HAS_ENTRY ? run->active.entry : NO_ENTRY;
	if (slot->directed)
		return slot->entry;
	if (stage && slot->heap)
		run->visit.slot = (uint16_t)spinet_node.default_slot;
	return stage && run->visit.slot == spinet_node.default_slot && !run->in.envelope.region ?
		       stage - 1 :
		       NO_ENTRY;
}

INLINE int find_function(struct run *run, uint32_t entry)
{
	struct visit *visit = &run->visit;
	const uint64_t name = envelope_function(&run->in.envelope);
	const bool is_named = name && run->in.envelope.operation == WIRE_ACTIVE;
	const bool is_attached = !goes_its_own_way(run) && visit->slot != spinet_node.default_slot;

	if (!is_attached)
		visit->slot = (uint16_t)(is_named ? library_slot(name, visit->endpoint) :
						    spinet_node.default_slot);
	return entry == NO_ENTRY ? SPINET_OK : take_from_entry(entry, !is_attached && !is_named);
}

INLINE int find_destination(struct run *run, const struct message *message, uint32_t entry)
{
	if (message->call.vectors[VECTOR_C].length)
		return SPINET_OK;
	if (run->visit.is_active && run->active.onward)
		return aim_onward(run);
	if (entry != NO_ENTRY)
		return consult_directory(entry);
	return run->visit.is_active && (run->active.flags & ACTIVE_REPLIES) ? aim_at_origin(run) :
									      SPINET_OK;
}

GLOBAL int follow_route(uint32_t entry)
{
	struct run *run = this_run();
	const struct message *message = message_at(run->visit.message);
	const struct wire_call *call = &message->call;
	int status = find_function(run, entry);

	if (!status && !run->visit.slot)
		return SPINET_NO_FUNCTION;
	if (!status && has_vectors(call))
		status = check_vectors();
	if (status)
		return status;
	if (call->parameters_size &&
	    call->parameters_size != slot_at(run->visit.slot)->traits.parameters_size)
		return SPINET_BAD_PARAMETER;
	if (!is_fed_from_scratchpad(message))
		return find_destination(run, message, entry);

	struct spin_address *self = &run->connection_key.peer;

	CLEAR(*self);
	self->host[10] = self->host[11] = 0xff;
	self->host[12] = 127;
	self->host[15] = 1;
	run->visit.slot = 0;
	return aim_at(run, connect_to(self));
}

/*
 * Sets the visit's slot and run->targets. The service makes `directory_edition` odd while it
 * changes entries, so a message has all of a change or none, and never a part of an entry.
 */
INLINE int find_route(struct xdp_md *frame, struct run *run)
{
	const uint32_t edition = READ_ONCE(spinet_node.directory_edition);
	int status = is_active(&run->in.envelope) ? read_active(frame) : SPINET_OK;

	if (status)
		return status;

	const uint32_t entry = entry_for(run);

	if (entry == NO_ENTRY && !run->visit.is_active)
		return SPINET_OK;
	if (edition % 2)
		return NOT_NOW;
	status = follow_route(entry);
	return atomic_load(spinet_node.directory_edition) == edition ? status : NOT_NOW;
}

#endif
