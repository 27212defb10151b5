/* A node's kernel: it brings frames to the programs, clones them, and carries them away. */
#include "sim/application.h"

#define ETHERNET_BYTES 14U

static struct packet *free_packets;

struct packet *packet_make(struct node *from, struct node *to)
{
	struct packet *packet = free_packets ? free_packets : malloc(sizeof(*packet));

	demand(packet, "out of memory");
	if (packet == free_packets)
		free_packets = packet->next_free;
	memset(packet, 0, offsetof(struct packet, bytes));
	packet->from = from;
	packet->to = to;
	packet->boots = to->boots;
	packet->ifindex = LINK_IFINDEX;
	packet->capacity = FRAME_ROOM;
	return packet;
}

struct packet *packet_copy(const struct packet *packet)
{
	return memcpy(packet_make(packet->from, packet->to), packet,
		      offsetof(struct packet, bytes) + packet->length);
}

void packet_free(struct packet *packet)
{
	packet->next_free = free_packets;
	free_packets = packet;
}

uint32_t packet_ip_at(void)
{
	return ETHERNET_BYTES + (world.vlan ? 4 : 0);
}

/* Within a node, packets are untagged IPv4. */
uint32_t packet_header_at(uint32_t ifindex)
{
	return ifindex == LINK_IFINDEX ? packet_ip_at() + (world.is_ipv6 ? 48 : 28) :
					 ETHERNET_BYTES + 28;
}

static bool is_bell(const struct packet *packet)
{
	return packet->ifindex == BELL_IFINDEX &&
	       ((const struct bell *)packet->bytes)->ethertype == htons(BELL_ETHERTYPE);
}

/* Zeros if it has none. */
static struct wire_header header_of(const struct packet *packet)
{
	const uint32_t at = packet_header_at(packet->ifindex);
	struct wire_header header = { 0 };

	if (packet->ifindex != BLANK_IFINDEX && !is_bell(packet) &&
	    packet->length >= at + sizeof(header))
		memcpy(&header, packet->bytes + at, sizeof(header));
	return header;
}

static void trace_packet(const struct node *node, const char *verb, const struct packet *packet)
{
	static const char *const kinds[] = { "?", "segment", "probe", "abort", "forget", "report" };
	static const char *const states[] = {
		"?", "early", "busy", "pending", "receiving", "ended"
	};
	const struct wire_header header = header_of(packet);
	char rest[128] = "";

	if (packet->ifindex == BLANK_IFINDEX)
		return trace("n%u %s a blank", node->number, verb);
	if (is_bell(packet))
		return trace("n%u %s the bell of heap %u", node->number, verb,
			     ((const struct bell *)packet->bytes)->heap);
	if (header.kind == WIRE_REPORT)
		snprintf(rest, sizeof(rest), "%s status %u limit %u turn %u done %lx",
			 states[header.report.state < ARRAY_SIZE(states) ? header.report.state : 0],
			 header.report.status, header.report.limit, header.report.turn,
			 header.report.done[0]);
	else
		snprintf(rest, sizeof(rest), "of m%u cut at %u", (uint16_t)header.envelope.tag,
			 header.segment_size);
	trace("n%u %s %s%s %u: n%u>n%u/%u sequence %u send %u message %u serial %u %s",
	      node->number, verb, packet->is_harmed ? "a harmed " : "",
	      kinds[header.kind < ARRAY_SIZE(kinds) ? header.kind : 0], header.index,
	      packet->from->number, packet->to->number, header.connection % NODE_CONNECTIONS,
	      header.sequence, header.send, header.message, header.serial, rest);
}

struct packet *kernel_bell(struct node *node, uint32_t heap)
{
	const struct bell bell = { .ethertype = htons(BELL_ETHERTYPE), .heap = (uint16_t)heap };

	if (strikes(lost_bell)) {
		trace("n%u loses the bell of heap %u", node->number, heap);
		return NULL;
	}

	struct packet *packet = packet_make(node, node);

	packet->ifindex = BELL_IFINDEX;
	packet->length = node->state->bell_size;
	memset(packet->bytes, 0, packet->length);
	memcpy(packet->bytes, &bell, sizeof(bell));
	return packet;
}

void kernel_stall(void)
{
	if (world.stalled == MOST_STALLED)
		return;

	const struct step step = world.step;

	trace("n%u stalls a CPU", step.node->number);
	world.stalled++;
	machine_stall(now + (one_in(8) ? between(0, 12 * MS) : between(0, 4 * world.delay)));
	world.stalled--;
	world.step = step;
	trace("n%u goes on with that CPU", step.node->number);
}

/* The last copy is the frame itself. Generic XDP's others are no larger. */
static void clone_packet(struct node *node, struct packet *packet, uint32_t copies)
{
	packet->from = node;
	packet->boots = node->boots;
	packet->ifindex = BLANK_IFINDEX;
	trace("n%u makes %u blanks", node->number, copies);
	for (uint32_t i = 1; i <= copies; i++) {
		struct packet *blank = i < copies ? packet_copy(packet) : packet;

		if (i < copies && !node->is_generic)
			blank->capacity = FRAME_ROOM;
		if (strikes(failed_clone))
			packet_free(blank);
		else
			after(US + i * 200, kernel_receive, blank);
	}
}

/* The runtime would accept its own mistakes. Checking more than a send's first packets is slow. */
static void check_sums(const struct packet *packet)
{
	const bool is_local = packet->ifindex == BELL_IFINDEX;
	const uint32_t ip_at = is_local ? ETHERNET_BYTES : packet_ip_at();
	const uint32_t udp_at = packet_header_at(packet->ifindex) - 8;
	const uint32_t addresses = world.is_ipv6 && !is_local ? 32 : 8;

	if (header_of(packet).serial > WIRE_EAGER && packet->length % 2 == 0)
		return;
	demand(addresses == 32 || ones_sum(packet->bytes + ip_at, udp_at - ip_at, 0) == UINT16_MAX,
	       "n%u sends a wrong IP checksum", packet->from->number);
	/* The addresses come just before the datagram. */
	demand(ones_sum(packet->bytes + udp_at - addresses, packet->length - udp_at + addresses,
			IPPROTO_UDP + packet->length - udp_at) == UINT16_MAX,
	       "n%u sends a wrong UDP checksum", packet->from->number);
}

static void send_packet(struct node *node, struct packet *packet, uint32_t link)
{
	const uint32_t addressee = packet->bytes[5];

	demand(link <= 1 && (!link || addressee < world.node_count), "n%u sends to nowhere",
	       node->number);
	demand(packet->length <= packet_ip_at() + node->mtu, "n%u sends %u bytes at an MTU of %u",
	       node->number, packet->length, node->mtu);
	packet->from = node;
	packet->to = link ? &world.nodes[addressee] : node;
	packet->boots = node->boots;
	packet->ifindex = link ? LINK_IFINDEX : BELL_IFINDEX;
	check_sums(packet);
	digest_add(ones_sum(packet->bytes, packet_header_at(packet->ifindex), 0));
	if (is_tracing)
		trace_packet(node, "sends", packet);
	if (link)
		network_carry(packet);
	else if (strikes(lost_bell))
		packet_free(packet);
	else
		after(2 * US, kernel_receive, packet);
}

/* The drops that only a harmed or forged packet may meet. */
static uint64_t count_rejections(const struct node *node)
{
	const struct counters *counters = runtime_counters(node->runtime);

	return counters->drops.truncated + counters->drops.checksum + counters->drops.version +
	       counters->drops.wrong_key + counters->drops.malformed;
}

static struct outcome run_programs(struct node *node, struct packet *packet)
{
	struct frame frame = { .bytes = packet->bytes,
			       .length = packet->length,
			       .capacity = packet->capacity,
			       .ifindex = packet->ifindex };
	const uint32_t reach = MIN(node->state->largest_frame + 8, FRAME_ROOM);
	const uint64_t rejections = count_rejections(node);

	/* What a frame grows into is whatever the page held. */
	if (frame.length < reach)
		memset(frame.bytes + frame.length, (uint8_t)random_word(), reach - frame.length);
	world.step = (struct step){ .node = node };
	node->running++;

	const struct outcome outcome = runtime_run(node->runtime, &frame);

	node->running--;
	demand(!world.step.locks, "n%u ends a frame with a lock held", node->number);
	demand(packet->is_harmed || world.has_wild_party || count_rejections(node) == rejections,
	       "n%u rejects a sound packet as malformed, corrupt or wrongly keyed", node->number);
	demand(!runtime_counters(node->runtime)->function_faults,
	       "n%u calls a function that has been unloaded", node->number);
	packet->length = frame.length;
	memmove(packet->bytes, frame.bytes, frame.bytes == packet->bytes ? 0 : frame.length);
	return outcome;
}

void kernel_receive(void *subject)
{
	struct packet *packet = subject;
	struct node *node = packet->to;
	const struct wire_header header = header_of(packet);

	if (!node->runtime || (packet->ifindex != LINK_IFINDEX && packet->boots != node->boots))
		return packet_free(packet);
	if (is_tracing)
		trace_packet(node, "takes", packet);

	const struct outcome outcome = run_programs(node, packet);
	const bool was_harmed = packet->is_harmed;

	digest_add(now << 8 | node->number << 4 | outcome.fate);
	applications_watch(node);
	if (!node->running)
		state_check_relays(node);
	packet->is_harmed = false;
	if (outcome.fate == FRAME_SENT)
		return send_packet(node, packet, outcome.link);
	if (outcome.fate == FRAME_CLONED)
		return clone_packet(node, packet, outcome.copies);
	if (outcome.fate == FRAME_PASSED && !was_harmed)
		control_reset(node, packet->from, &header);
	packet_free(packet);
}
