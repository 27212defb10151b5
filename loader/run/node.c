/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "run/node.h"

#include <inttypes.h>
#include <linux/if_ether.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <internal/clock.h>
#include <internal/setup.h>
#include <spinet/node.h>

#include "base/address.h"
#include "base/error.h"

#define FRAME_NS 1000

/* More than one frame's handlers can take. */
#define SPARES (4 * SPIN_MAX_SENDS)

static int out_of_memory(void)
{
	return spinet_fail(ENOMEM, "out of memory");
}

int run_node_add_heap(struct run_node *node, enum run_endpoint endpoint, uint64_t size)
{
	struct run_heap *heap = &node->heaps[endpoint];

	heap->size = CHUNK_SIZE + roundup(size, CHUNK_SIZE);
	heap->memory = node->engine->add_heap(node, endpoint, heap->size);
	if (!heap->memory)
		return spinet_fail_errno("cannot make a heap of %" PRIu64 " MiB", heap->size >> 20);
	if (endpoint != ENDPOINT_NODE) {
		node->state->heaps[endpoint] = (struct heap){ .open = 1, .endpoint = endpoint };
		node->state->endpoints[endpoint].heap = endpoint;
	}
	return 0;
}

struct queues *run_node_queues(const struct run_node *node, enum run_endpoint endpoint)
{
	return (struct queues *)node->heaps[endpoint].memory;
}

static struct spin_address own_address(const struct run_node *node, enum run_endpoint endpoint)
{
	struct spin_address address = { .port = SPINET_DEFAULT_PORT };

	host_from_ipv4(address.host, &(uint32_t){ htonl(INADDR_LOOPBACK) });
	memcpy(address.endpoint, node->state->endpoints[endpoint].name, sizeof(address.endpoint));
	return address;
}

static void open_end(struct run_node *node, uint32_t handle, uint32_t peer_handle, uint16_t slot)
{
	struct connection *connection = &node->state->connections[handle];
	const struct spin_address own = own_address(node, ENDPOINT_FUNCTION);

	memcpy(connection->path.from, own.host, sizeof(own.host));
	memcpy(connection->path.to, own.host, sizeof(own.host));
	connection->path.from_port = connection->path.to_port = node->state->port;
	connection->handle = handle;
	connection->peer_handle = peer_handle;
	connection->largest_segment = node->segment;
	connection->slot = slot;
	connection->state = CONNECTION_OPEN;
}

/* Opens a connection of the function's endpoint, whose `peer` is in place. */
static void join(struct run_node *node, uint32_t handle, enum run_endpoint far_endpoint)
{
	struct connection *far_end = &node->state->connections[handle + 1];

	far_end->endpoint = (uint16_t)far_endpoint;
	far_end->peer = own_address(node, ENDPOINT_FUNCTION);
	open_end(node, handle, handle + 1, SLOT_FUNCTION);
	open_end(node, handle + 1, handle, SLOT_CONSUMER);
}

static int connect_sender(struct run_node *node)
{
	struct connection *connection = &node->state->connections[RECEIVING_END];
	const struct connection_key key = { own_address(node, ENDPOINT_SENDER), ENDPOINT_FUNCTION };

	connection->endpoint = ENDPOINT_FUNCTION;
	connection->peer = key.peer;
	join(node, RECEIVING_END, ENDPOINT_SENDER);
	return node->engine->put(node, MAP_CONNECTION_INDEX, &key, &connection->handle) ?
		       out_of_memory() :
		       0;
}

static int stock_spares(struct run_node *node)
{
	const uint32_t end = MIN(node->next_to_open + 2 * SPARES, NODE_CONNECTIONS - 1);

	for (; node->next_spare < end; node->next_spare += 2) {
		struct connection *spare = &node->state->connections[node->next_spare];

		spare->handle = node->next_spare;
		spare->largest_segment = node->segment;
		spare->state = CONNECTION_SPARE;
		if (node->engine->put(node, MAP_SPARE_CONNECTIONS, NULL, &spare->handle))
			return out_of_memory();
	}
	return 0;
}

static int ring(struct run_node *node, enum run_endpoint endpoint)
{
	const struct bell bell = { .ethertype = htons(BELL_ETHERTYPE), .heap = (uint16_t)endpoint };
	struct wire_frame *frame = wire_make_frame(&bell, sizeof(bell), BELL_IFINDEX);

	if (!frame)
		return out_of_memory();
	wire_put(&node->wire, frame);
	return 0;
}

/* What the service does when handlers have taken spares. Only a tick starts their sends. */
static int answer_handlers(struct run_node *node)
{
	node->state->news = 0;
	for (; node->next_to_open < node->next_spare; node->next_to_open += 2) {
		struct connection *connection = &node->state->connections[node->next_to_open];

		if (connection->state == CONNECTION_SPARE)
			break;
		if (name_is_sound(connection->peer.endpoint)) {
			join(node, node->next_to_open, ENDPOINT_ELSEWHERE);
		} else {
			connection->close_status = SPINET_NO_ENDPOINT;
			connection->state = CONNECTION_CLOSED;
		}
	}

	const int error = stock_spares(node);

	return error ? error : ring(node, ENDPOINT_NODE);
}

static void set_up_state(struct node_state *state, uint16_t segment)
{
	static const char *const names[] = { "", "sender", DEFAULT_ENDPOINT, "elsewhere" };

	node_state_init(state, SPINET_DEFAULT_PORT);
	state->largest_frame =
		ETH_HLEN + segment_overhead(true) + MAX(segment, SPIN_MAX_HEADER_DATA);
	state->bell_size = state->largest_frame;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		snprintf(state->endpoints[i].name, sizeof(state->endpoints[i].name), "%s",
			 names[i]);
}

int run_node_open(struct run_node *node, const struct run_engine *engine, uint16_t segment)
{
	*node = (struct run_node){ .engine = engine,
				   .now_ns = SECOND_NS,
				   .segment = segment,
				   .next_to_open = SENDING_END + 1,
				   .next_spare = SENDING_END + 1 };

	int error = engine->open(node);

	if (error)
		return error;
	set_up_state(node->state, segment);
	node->state->links[0].ifindex = engine->bell_ifindex;
	node->state->clock = (uint32_t)(node->now_ns / MILLISECOND_NS);
	error = run_node_add_heap(node, ENDPOINT_NODE, NODE_HEAP_SIZE - CHUNK_SIZE);
	if (!error)
		error = connect_sender(node);
	return error ? error : stock_spares(node);
}

void run_node_close(struct run_node *node)
{
	wire_clear(&node->wire);
	if (node->engine)
		node->engine->close(node);
	for (size_t i = 0; i < ARRAY_SIZE(node->heaps); i++)
		if (node->heaps[i].memory)
			munmap(node->heaps[i].memory, node->heaps[i].size);
	if (node->state)
		munmap(node->state, sizeof(*node->state));
}

int run_node_command(struct run_node *node, enum run_endpoint endpoint,
		     const struct command *command)
{
	struct queues *queues = run_node_queues(node, endpoint);

	queues->commands[queues->command_tail++ % QUEUE_COMMANDS] = *command;
	return ring(node, endpoint);
}

static int clone_frame(struct run_node *node, const struct frame *frame, uint32_t copies)
{
	for (uint32_t i = 0; i < copies; i++) {
		struct wire_frame *copy =
			wire_make_frame(frame->bytes, frame->length, BLANK_IFINDEX);

		if (!copy)
			return out_of_memory();
		wire_put(&node->wire, copy);
	}
	return 0;
}

int run_node_deliver(struct run_node *node, struct wire_frame *frame)
{
	AUTO_FREE struct wire_frame *own = frame;
	struct outcome outcome = { .fate = FRAME_DROPPED };

	node->now_ns += FRAME_NS;
	node->state->clock = (uint32_t)(node->now_ns / MILLISECOND_NS);

	int error = node->engine->run(node, &frame->frame, &outcome);

	if (outcome.fate == FRAME_CLONED) {
		error = clone_frame(node, &frame->frame, outcome.copies);
	} else if (outcome.fate == FRAME_SENT) {
		frame->frame.ifindex = BELL_IFINDEX;
		wire_put(&node->wire, take_pointer(&own));
	}
	return error || !node->state->news ? error : answer_handlers(node);
}

int run_node_tick(struct run_node *node)
{
	const uint32_t wait = node->state->next_tick;

	node->now_ns += (wait == NO_DEADLINE ? 1 : MAX(wait, 1U)) * MILLISECOND_NS;
	return ring(node, ENDPOINT_NODE);
}
