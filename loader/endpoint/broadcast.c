/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The root of a broadcast. It splits the peers into runs, as handlers/broadcast.c does further
 * down, and sends to the first of each with the rest as header data. A host that has missed the
 * message together with its forwarder is sent a detour: a branch of its own.
 */
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "../../handlers/broadcast/layout.h"
#include "base/options.h"
#include "endpoint/endpoint.h"

struct branch {
	uint32_t id; /* of its send; 0 once that has ended */
	uint32_t first;
	uint32_t hosts;
	uint64_t progress;
	bool is_sent;
	bool is_detour;
};

struct listed {
	spinet_peer peer;
	uint16_t index; /* the caller's */
};

struct broadcast {
	struct operation *operation;
	struct command command; /* of its sends; a stream's has the bytes that are ready */
	uint64_t number;
	uint64_t began_ms;
	uint32_t *statuses;
	uint64_t hosts; /* the address of their list */
	struct listed *listed;
	uint32_t counter;
	uint32_t branch_count;
	uint8_t cause;
	bool has_failed;
	bool is_cancelled;
	struct branch branches[]; /* MOST_BRANCHES, and a detour for each host */
};

static bool add_branch(struct broadcast *broadcast, uint32_t first, uint32_t hosts)
{
	if (broadcast->branch_count == MOST_BRANCHES)
		return false;
	broadcast->branches[broadcast->branch_count++] =
		(struct branch){ .first = first, .hosts = hosts };
	return true;
}

/* The first `own` hosts are this one by a loopback address, which would mislead a forwarder. */
static int split(struct broadcast *broadcast, uint32_t count, uint32_t own, bool binary)
{
	uint32_t left = count - own;
	bool fits = true;

	for (uint32_t child = 0; left && fits; child++) {
		const uint32_t hosts = MIN(run_length(left, child, binary), SPIN_MAX_BRANCH_HOSTS);

		left -= hosts;
		fits = add_branch(broadcast, own + left, hosts);
	}
	for (uint32_t i = 0; i < own && fits; i++)
		fits = add_branch(broadcast, i, 1);
	return fits ? 0 : spinet_fail(EINVAL, "too many peers of the broadcast are this host");
}

static int check_alike(const struct spin_address *first, const struct spin_address *other)
{
	if (first->port == other->port && strcmp(first->endpoint, other->endpoint) == 0)
		return 0;
	return spinet_fail(
		EINVAL,
		"the peers of a broadcast need one port and one endpoint name, but %s and %s differ",
		address_format(first, 0).text, address_format(other, 0).text);
}

/* Writes the list of hosts, and returns how many at its start are loopback addresses. */
static int list_hosts(struct spinet_endpoint *endpoint, struct broadcast *broadcast,
		      const spinet_peer *peers, uint32_t count)
{
	uint32_t listed = 0;
	uint32_t own = 0;

	for (int wants_own = 1; wants_own >= 0; wants_own--) {
		own = listed;
		for (uint32_t i = 0; i < count; i++) {
			const struct spin_address *first = peer_address(endpoint, peers[0]);
			const struct spin_address *address = peer_address(endpoint, peers[i]);

			if (!first || !address || check_alike(first, address))
				return -EINVAL;
			if (host_is_loopback(address->host) != wants_own)
				continue;
			memcpy(endpoint->memory + broadcast->hosts + listed * HOST_BYTES,
			       address->host, HOST_BYTES);
			broadcast->listed[listed++] = (struct listed){ peers[i], (uint16_t)i };
		}
	}
	return (int)own;
}

/* On a fabric, moves the hosts to places in the tree at which they are near their forwarders. */
static void follow_topology(struct spinet_endpoint *endpoint, struct broadcast *broadcast,
			    uint32_t count, bool binary)
{
	uint8_t *list = endpoint->memory + broadcast->hosts;
	uint32_t hosts[SPINET_MAX_BROADCAST];
	int16_t parents[SPINET_MAX_BROADCAST];
	struct listed listed[SPINET_MAX_BROADCAST];

	for (uint32_t i = 0; i < count; i++) {
		if (!host_as_ipv4(list + i * HOST_BYTES, &hosts[i]))
			return;
		listed[i] = broadcast->listed[i];
	}
	for (const struct branch *branch = broadcast->branches;
	     branch < broadcast->branches + broadcast->branch_count; branch++) {
		parents[branch->first] = -1;
		for (uint32_t i = 1; i < branch->hosts; i++)
			parents[branch->first + i] =
				(int16_t)(branch->first + forwarder_of(i, branch->hosts, binary));
	}

	const uint16_t *order = embedding_find(&endpoint->embedding, hosts, parents, count);

	for (uint32_t i = 0; i < count; i++) {
		host_from_ipv4(list + i * HOST_BYTES, &(uint32_t){ htonl(hosts[order[i]]) });
		broadcast->listed[i] = listed[order[i]];
	}
}

void broadcast_release(struct spinet_endpoint *endpoint, struct broadcast *broadcast)
{
	arena_give(&endpoint->own_arena, broadcast->hosts);
	free(broadcast->listed);
	free(broadcast);
}

static int plan(struct spinet_endpoint *endpoint, struct broadcast *broadcast,
		const spinet_peer *peers, uint32_t count, const struct send_command *send)
{
	broadcast->listed = calloc(count, sizeof(*broadcast->listed));
	if (!broadcast->listed)
		return spinet_fail(ENOMEM, "out of memory");
	if (!endpoint->broadcast_number &&
	    getrandom(&endpoint->broadcast_number, sizeof(endpoint->broadcast_number), 0) < 0)
		return spinet_fail_errno("cannot number the broadcast");
	broadcast->hosts = arena_take(&endpoint->own_arena, count * HOST_BYTES);
	if (!broadcast->hosts)
		return spinet_fail(EAGAIN, "the endpoint has too many unfinished broadcasts");

	int error = list_hosts(endpoint, broadcast, peers, count);

	if (error >= 0)
		error = split(broadcast, count, (uint32_t)error, send->length > BINOMIAL_UP_TO);
	if (!error && !endpoint->embedding.has_no_router)
		follow_topology(endpoint, broadcast, count, send->length > BINOMIAL_UP_TO);
	return error ? error :
		       check_room(endpoint,
				  (struct room){ .sends = broadcast->branch_count + 1,
						 .commands = broadcast->branch_count,
						 .are_streams = send->source.mask != NO_RING });
}

/* A host that the origin serves itself, and that forwards nothing, is never sent a second copy. */
static void launch_branch(struct spinet_endpoint *endpoint, struct broadcast *broadcast,
			  struct branch *branch)
{
	struct command *command = &broadcast->command;
	/* The detour itself may be long on its way. */
	const uint64_t age_ms = now_ms() - broadcast->began_ms + SILENCE_LIMIT;
	const struct stamp stamp = {
		.mark = STAMP_MARK,
		.age_ms = branch->is_detour ? (uint32_t)MIN(age_ms, UINT32_MAX) : 0,
		.number = broadcast->number + branch->first,
	};

	command->connection = broadcast->listed[branch->first].peer;
	command->send.data = broadcast->hosts + branch->first * HOST_BYTES;
	command->send.data_length =
		branch->hosts > 1 || branch->is_detour ? (uint16_t)(branch->hosts * HOST_BYTES) : 0;
	memcpy(endpoint->memory + command->send.data, &stamp, sizeof(stamp));

	struct operation *send = send_queue(endpoint, command, branch, NULL);

	send->broadcast = broadcast;
	branch->id = send->id;
}

static void launch(struct spinet_endpoint *endpoint, struct broadcast *broadcast,
		   const struct command *command)
{
	broadcast->number = endpoint->broadcast_number += SPINET_MAX_BROADCAST;
	broadcast->began_ms = now_ms();
	broadcast->command = *command;
	broadcast->command.function = name_id("broadcast");
	broadcast->command.counter = 0;
	broadcast->command.send.siblings = (uint16_t)broadcast->branch_count;
	for (uint32_t i = 0; i < broadcast->branch_count; i++)
		launch_branch(endpoint, broadcast, &broadcast->branches[i]);
	broadcast->command.trigger = 0;
}

spinet_operation spinet_broadcast(struct spinet_endpoint *endpoint, const spinet_peer *peers,
				  size_t count, const void *data, uint64_t length,
				  const struct spinet_send_options *options, uint32_t *statuses)
{
	struct spinet_send_options how;
	struct command command;
	int error = options_copy(&how, options);

	if (!error && (count == 0 || count > SPINET_MAX_BROADCAST))
		error = spinet_fail(EINVAL, "a broadcast has 1 to %d peers, not %zu",
				    SPINET_MAX_BROADCAST, count);
	if (!error && (how.function || how.header_data_length))
		error = spinet_fail(EINVAL,
				    "a broadcast uses the function and the header data itself");
	if (!error)
		error = send_prepare(endpoint, data, length, &how, &command);
	if (error)
		return error;

	struct broadcast *broadcast =
		calloc(1, sizeof(*broadcast) + (MOST_BRANCHES + count) * sizeof(struct branch));

	if (!broadcast)
		return spinet_fail(ENOMEM, "out of memory");
	error = plan(endpoint, broadcast, peers, (uint32_t)count, &command.send);
	if (error) {
		broadcast_release(endpoint, broadcast);
		return error;
	}
	broadcast->statuses = statuses;
	broadcast->counter = how.counter;
	broadcast->operation = send_begin(endpoint, &command.send, how.context);
	broadcast->operation->broadcast = broadcast;
	broadcast->operation->is_broadcast = true;
	launch(endpoint, broadcast, &command);
	commands_submit(endpoint, how.more);
	return broadcast->operation->id;
}

size_t broadcast_branches(const struct broadcast *broadcast, uint32_t *ids)
{
	size_t count = 0;

	for (uint32_t i = 0; i < broadcast->branch_count; i++) {
		if (broadcast->branches[i].id)
			ids[count++] = broadcast->branches[i].id;
	}
	return count;
}

void broadcast_note(struct broadcast *broadcast, uint16_t kind, uint64_t bytes)
{
	broadcast->is_cancelled |= kind == COMMAND_CANCEL_SEND;
	broadcast->command.send.ready = MAX(broadcast->command.send.ready, bytes);
}

static void set_status(struct broadcast *broadcast, uint32_t host, uint8_t status)
{
	if (broadcast->statuses)
		broadcast->statuses[broadcast->listed[host].index] = status;
}

/* A report names every host that missed the message, but only one cause among those further on. */
static void record_outcome(struct broadcast *broadcast, const struct branch *branch,
			   const struct event *end)
{
	const uint64_t below = end->value & (UINT64_MAX >> (64 - branch->hosts)) & ~1ULL;
	const uint8_t head = end->status == SPINET_MISSED ? end->cause : end->status;
	const bool is_explained = end->cause && !(end->value & 1) && (below & (below - 1)) == 0;
	const uint8_t further = end->status == SPINET_CANCELLED ? SPINET_CANCELLED :
				is_explained			? end->cause :
								  SPINET_MISSED;

	if (end->status && !broadcast->has_failed) {
		broadcast->has_failed = true;
		broadcast->cause = head;
	}
	for (uint32_t i = 0; i < branch->hosts; i++) {
		const bool missed = end->status && ((end->value >> i) & 1);

		set_status(broadcast, branch->first + i, missed ? (i ? further : head) : SPINET_OK);
	}
}

/* A host that refuses a detour may have had the first copy, which has not succeeded there. */
static void record_detour(struct broadcast *broadcast, const struct branch *branch, uint8_t status)
{
	if (status != SPINET_HANDLER_FAILED)
		set_status(broadcast, branch->first,
			   status == SPINET_REPEATED ? SPINET_OK : status);
}

/* A stream that has gone on may have been overwritten. */
static bool can_send_again(const struct broadcast *broadcast)
{
	const struct operation *whole = broadcast->operation;

	return !broadcast->is_cancelled &&
	       (!whole->ring || whole->length <= whole->ring || !whole->progress);
}

static void send_detours(struct spinet_endpoint *endpoint, struct broadcast *broadcast,
			 const struct branch *branch, uint64_t missed)
{
	const struct operation *whole = broadcast->operation;
	const struct room room = { .sends = 1, .commands = 1, .are_streams = whole->ring };

	for (uint32_t i = 1; i < branch->hosts && can_send_again(broadcast); i++) {
		const uint32_t forwarder =
			forwarder_of(i, branch->hosts, whole->length > BINOMIAL_UP_TO);

		if (!(missed >> i & missed >> forwarder & 1) || check_room(endpoint, room))
			continue;

		struct branch *detour = &broadcast->branches[broadcast->branch_count++];

		*detour = (struct branch){ .first = branch->first + i,
					   .hosts = 1,
					   .is_detour = true };
		launch_branch(endpoint, broadcast, detour);
	}
	commands_submit(endpoint, false);
}

/* The broadcast is as far as its slowest branch. */
static uint8_t summarise(const struct broadcast *broadcast, uint64_t *progress)
{
	uint8_t kind = EVENT_DELIVERED;

	*progress = UINT64_MAX;
	for (uint32_t i = 0; i < broadcast->branch_count; i++) {
		const struct branch *branch = &broadcast->branches[i];

		if (branch->id && !branch->is_sent)
			*progress = MIN(*progress, branch->progress);
		if (branch->id)
			kind = EVENT_SENT;
	}
	return *progress == UINT64_MAX ? kind : EVENT_PROGRESS;
}

struct operation *broadcast_absorb(struct spinet_endpoint *endpoint, struct operation *send,
				   struct event *event)
{
	struct broadcast *broadcast = send->broadcast;
	struct branch *branch = send->context;
	uint64_t progress;

	/* Until a branch with forwarders has ended, a detour may need the buffer. */
	if (event->kind == EVENT_SENT && branch->hosts > 1)
		return NULL;
	if (event->kind == EVENT_PROGRESS)
		branch->progress = MAX(branch->progress, event->value);
	else
		branch->is_sent = true;
	if (event->kind == EVENT_DELIVERED) {
		if (branch->is_detour)
			record_detour(broadcast, branch, event->status);
		else
			record_outcome(broadcast, branch, event);
		branch->id = 0;
		operation_end(endpoint, send);
		if (event->status)
			send_detours(endpoint, broadcast, branch, event->value);
	}
	event->kind = summarise(broadcast, &progress);
	event->value = event->kind == EVENT_PROGRESS ? progress : 0;
	event->connection = SPINET_ANY_PEER;
	event->cause = broadcast->cause;
	event->status = event->kind == EVENT_DELIVERED && broadcast->has_failed ? SPINET_MISSED : 0;
	if (event->kind == EVENT_DELIVERED && !event->status && broadcast->counter)
		counter_add_here(endpoint, broadcast->counter);
	if (event->kind == EVENT_PROGRESS && progress <= broadcast->operation->progress)
		return NULL;
	return broadcast->operation;
}
