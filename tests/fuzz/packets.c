/*
 * The packet parser and the state machine, in the simulator. Two nodes each have an honest endpoint
 * and a wild one. The input is a list of deeds against the second node: raw frames, packets with
 * the wild connection's key, and whatever a wild application can write into its queues. The honest
 * transfers must keep every promise, and once the wild ones have gone nothing may be left behind.
 */
#include <spinet/handler.h>

#include "fuzz/support/fuzz.h"
#include "sim/application.h"

#define MOST_DEEDS    48
#define HONEST_LENGTH 30000
#define WILD_REGION   (64U << 10)

enum deed {
	DEED_FRAME,
	DEED_PACKET,
	DEED_MISADDRESSED,
	DEED_DAMAGED,
	DEED_COMMAND,
	DEED_SCRIBBLE,
	DEED_WAIT,
	DEEDS,
};

struct input {
	const uint8_t *bytes;
	size_t size;
};

/* Each packet, and each command, is the one before it with some bytes changed. */
static struct wire_header last_header;
static struct command last_command;

#define HONEST(node) (&world.nodes[node].parties[0])
#define WILD(node)   (&world.nodes[node].parties[1])

void give_up(void)
{
	abort();
}

/* Past the end of the input there are zeros. */
static void take(struct input *input, void *to, size_t size)
{
	const size_t present = MIN(size, input->size);

	memset(to, 0, size);
	if (present)
		memcpy(to, input->bytes, present);
	input->bytes += present;
	input->size -= present;
}

static uint32_t take_number(struct input *input, size_t bytes)
{
	uint32_t number = 0;

	take(input, &number, bytes);
	return number;
}

/* Changes up to 15 bytes. Most of a header must be right for the rest to matter. */
static void patch(struct input *input, void *object, size_t size)
{
	for (uint32_t count = take_number(input, 1) % 16; count; count--) {
		const size_t place = take_number(input, 1) % size;

		((uint8_t *)object)[place] = (uint8_t)take_number(input, 1);
	}
}

/* ---- A function for forged messages, which no ledger knows. Their tags say what it does. ---- */

struct progress {
	uint64_t handled;
	uint64_t seen[8]; /* of the first segments */
	bool is_opened;
};

static int wild_header(const struct spin_context *ctx, const void *argument)
{
	const struct spin_header *header = argument;
	struct progress *progress = ctx->message_state;

	require(!progress->is_opened && !progress->handled);
	require(header->length <= WIRE_MAX_LENGTH || header->length == SPIN_UNKNOWN_LENGTH);
	require(header->data_length <= SPIN_MAX_HEADER_DATA);
	progress->is_opened = true;
	if (header->tag & 0x10)
		spin_forward(ctx, SPIN_SENDER, header->tag >> 8);
	if (header->tag & 0x20)
		spin_match(ctx, header->tag >> 8);
	return (int)(header->tag % 8);
}

static int wild_payload(const struct spin_context *ctx, const void *argument)
{
	const struct spin_payload *payload = argument;
	struct progress *progress = ctx->message_state;
	const uint64_t bit = payload->offset / WIRE_MIN_SEGMENT;

	require(progress->is_opened && payload->length);
	require(payload->offset + payload->length <= spin_header(ctx)->length);
	if (bit / 64 < ARRAY_SIZE(progress->seen)) {
		require(!(progress->seen[bit / 64] >> bit % 64 & 1));
		progress->seen[bit / 64] |= 1ULL << bit % 64;
	}
	progress->handled += payload->length;
	return spin_header(ctx)->tag & 0x40 ?
		       SPIN_SUCCESS :
		       spin_deposit(ctx, payload->offset, 0, payload->length);
}

static int wild_completion(const struct spin_context *ctx, const void *argument)
{
	const struct spin_completion *completion = argument;
	const struct spin_header *header = spin_header(ctx);
	const struct progress *progress = ctx->message_state;

	require(progress->is_opened);
	require(completion->status || progress->handled == header->length);
	if (header->tag & 0x80)
		spin_post_event(ctx, header->tag, progress->handled);
	return header->tag & 0x08 ? spin_reply(ctx, header->tag >> 8, &progress->handled) :
				    SPIN_SUCCESS;
}

static void attach_wild_function(uint32_t choice)
{
	const struct process_function function = {
		.traits = { .state_size = { [STATE_MESSAGE] = sizeof(struct progress) },
			    .unit = choice & 1 ? 100 : 1,
			    .handlers = (1U << HANDLER_KINDS) - 1,
			    .access = SPIN_ACCESS_READ,
			    .sends = { [HANDLER_HEADER] = 1, [HANDLER_COMPLETION] = 1 },
			    .events = { [HANDLER_COMPLETION] = 1 },
			    .in_order = choice >> 1 & 1 },
		.handlers = { wild_header, wild_payload, wild_completion },
	};

	function_attach(WILD(1), choice & 4 ? NULL : &function);
}

/* ---- Deeds ---- */

static const struct connection *connection_between(const struct party *own,
						   const struct party *peer)
{
	return &own->node->state->connections[connection_find(own, peer) % NODE_CONNECTIONS];
}

static void inject(struct packet *packet)
{
	packet->is_harmed = true;
	kernel_receive(packet);
}

static void send_frame(struct input *input)
{
	struct packet *packet = packet_make(&world.nodes[0], &world.nodes[1]);
	const uint64_t *secret = &connection_between(HONEST(1), HONEST(0))->key;

	packet->length = MAX(take_number(input, 1), 14);
	take(input, packet->bytes, packet->length);
	/* libFuzzer sees what is compared, and so learns the key that no stranger could. */
	if (memmem(packet->bytes, packet->length, secret, sizeof(*secret)))
		packet_free(packet);
	else
		inject(packet);
}

static uint8_t *put16(uint8_t *place, uint32_t value)
{
	place[0] = (uint8_t)(value >> 8);
	place[1] = (uint8_t)value;
	return place + 2;
}

/* Writes the headers, and right checksums, before the `length` bytes of a datagram. */
static void seal(struct packet *packet, uint32_t length)
{
	const uint32_t host_bytes = world.is_ipv6 ? 16 : 4;
	uint8_t *ip = packet->bytes + packet_ip_at();
	uint8_t *udp = packet->bytes + packet_header_at(LINK_IFINDEX) - 8;
	uint8_t *hosts = udp - 2 * host_bytes;

	memset(packet->bytes, 0, packet_header_at(LINK_IFINDEX));
	mac_of(packet->to, (uint16_t *)packet->bytes);
	put16(put16(packet->bytes + 12, 0x8100), world.vlan);
	put16(ip - 2, world.is_ipv6 ? 0x86dd : 0x0800);
	memcpy(hosts, address_of(WILD(0)).host + 16 - host_bytes, host_bytes);
	memcpy(hosts + host_bytes, address_of(WILD(1)).host + 16 - host_bytes, host_bytes);
	if (world.is_ipv6) {
		put16(put16(put16(ip, 0x6000) + 2, 8 + length), IPPROTO_UDP << 8);
	} else {
		put16(put16(put16(ip, 0x4500), 28 + length) + 4, IPPROTO_UDP);
		put16(ip + 10, (uint16_t)~ones_sum(ip, 20, 0));
	}
	put16(put16(put16(udp, PORT), PORT), 8 + length);

	const uint16_t sum = ones_sum(hosts, 2 * host_bytes + 8 + length, IPPROTO_UDP + 8 + length);

	put16(udp + 6, sum == UINT16_MAX ? sum : (uint16_t)~sum);
	packet->length = packet_header_at(LINK_IFINDEX) + length;
}

/* Mostly the size that the header calls for. */
static uint32_t choose_body(struct input *input, const struct wire_header *header)
{
	const uint64_t offset = (uint64_t)header->index * header->segment_size;
	const uint64_t rest = header->envelope.length - offset;
	uint64_t body = take_number(input, 1);

	if (body < 128 && header->kind != WIRE_REPORT)
		body = header->envelope.data_length +
		       (header->kind == WIRE_SEGMENT ? MIN(rest, header->segment_size) : 0);
	else
		body = body % 128 * (body % 4 ? 1 : 24);
	return (uint32_t)MIN(body, WIRE_MAX_SEGMENT + 128);
}

/* It names the honest connection, with its key or its epoch one bit off. */
static void misaddress(struct wire_header *header, uint32_t bit)
{
	const struct connection *connection = connection_between(HONEST(1), HONEST(0));

	header->connection = connection->handle;
	header->key = connection->key;
	if (bit & 0x80)
		header->connection ^= (uint32_t)NODE_CONNECTIONS << bit % 16;
	else
		header->key ^= 1ULL << bit % 64;
}

static void send_packet(struct input *input, enum deed deed)
{
	const struct connection *connection = connection_between(WILD(1), WILD(0));
	struct packet *packet = packet_make(&world.nodes[0], &world.nodes[1]);
	uint8_t *datagram = packet->bytes + packet_header_at(LINK_IFINDEX);

	patch(input, &last_header, sizeof(last_header));

	struct wire_header header = last_header;
	const uint32_t body = choose_body(input, &header);

	header.connection = connection->handle;
	header.key = connection->key;
	header.sequence += world.first_sequence;
	if (deed == DEED_MISADDRESSED)
		misaddress(&header, take_number(input, 1));
	memcpy(datagram, &header, sizeof(header));
	memset(datagram + sizeof(header), 0, body);
	if (body == sizeof(uint64_t) || body == sizeof(struct spinet_atomic)) /* operands */
		patch(input, datagram + sizeof(header), body);
	seal(packet, (uint32_t)sizeof(header) + body);
	if (deed == DEED_DAMAGED) {
		patch(input, packet->bytes, packet_header_at(LINK_IFINDEX));
		packet->length -= take_number(input, 1) % (packet->length - 13);
	}
	packet->capacity = body % 2 ? packet->length : FRAME_ROOM;
	inject(packet);
}

/* Small numbers in `connection` stand for the handles that would take long to guess. */
static void give_command(struct input *input)
{
	struct application *application = WILD(1)->application;
	struct queues *queues = application->queues;

	patch(input, &last_command, sizeof(last_command));

	struct command command = last_command;

	if (command.connection == 1)
		command.connection = connection_find(WILD(1), WILD(0));
	else if (command.connection == 2)
		command.connection = connection_find(HONEST(1), HONEST(0));
	if (command.function == 1)
		command.function = name_id("unpack");
	queues->commands[queues->command_tail++ % QUEUE_COMMANDS] = command;
	application_ring(application);
}

static void scribble(struct input *input)
{
	struct application *application = WILD(1)->application;
	const size_t place = take_number(input, 2) * 2 % offsetof(struct queues, commands);

	take(input, (uint8_t *)application->queues + place, sizeof(uint32_t));
	application_ring(application);
}

static void commit_deed(struct input *input)
{
	const enum deed deed = take_number(input, 1) % DEEDS;

	if (deed == DEED_FRAME)
		send_frame(input);
	else if (deed <= DEED_DAMAGED)
		send_packet(input, deed);
	else if (deed == DEED_COMMAND)
		give_command(input);
	else if (deed == DEED_SCRIBBLE)
		scribble(input);
	else
		agenda_run(now + take_number(input, 1) * 20 * US);
	agenda_run(now + 3 * US);
}

/* ---- The world ---- */

static void set_up(uint8_t choice)
{
	world_begin(choice >> 3, 2);
	world.has_wild_party = true;
	world.delay = 100 * US;
	world.patience = 100 * US;
	for (uint32_t node = 0; node < 2; node++) {
		WILD(node)->is_wild = true;
		/* A slow link bounds the work of a wild transfer that would never end. */
		world.nodes[node].port.ns_per_kilobyte = 8000;
	}
	world_boot();
	connection_open_at_once(HONEST(0), HONEST(1));
	connection_open_at_once(WILD(0), WILD(1));
	attach_wild_function(choice);

	struct queues *queues = WILD(1)->application->queues;

	last_header = (struct wire_header){ .version = WIRE_VERSION,
					    .kind = WIRE_SEGMENT,
					    .segment_size = 1000,
					    .send = 1,
					    .serial = 1,
					    .envelope.length = 2500 };
	last_command = (struct command){
		.kind = COMMAND_RECEIVE,
		.operation = 1,
		.connection = 1,
		.receive = { .buffer = { CHUNK_SIZE, NO_RING }, .size = 4000, .longest = 4000 }
	};
	memset(queues->commands, 0, sizeof(queues->commands));
	queues->regions[0] =
		(struct region){ .address = CHUNK_SIZE, .size = WILD_REGION, .rights = UINT32_MAX };
}

static struct letter *send_honestly(uint32_t from)
{
	struct letter *letter =
		letter_make(FROM_APPLICATION, HONEST(from), HONEST(!from), HONEST_LENGTH);

	receive_provide(letter);
	send_post(letter);
	return letter;
}

static void await(const struct letter *letter)
{
	while (!letter->delivered.has_come) {
		require(now < world.calm_at + world.allowance);
		agenda_run(now + 100 * US);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };

	set_up((uint8_t)take_number(&input, 1));

	const struct letter *inward = send_honestly(0);

	agenda_run(now + 150 * US);
	for (uint32_t deeds = 0; input.size && deeds < MOST_DEEDS; deeds++)
		commit_deed(&input);
	/* This one must find room after all that the deeds have taken. */
	await(send_honestly(1));
	await(inward);
	for (uint32_t node = 0; node < 2; node++) {
		application_kill(WILD(node));
		connection_end(WILD(node), WILD(!node));
		service_reclaim_soon(&world.nodes[node]);
	}
	world_end();
	return 0;
}
