/* One switch, its addresses, and all that it does to packets. */
#include "sim/world.h"

#define LONGEST_DELAY (2000 * MS)
#define ECN_MARKED    3U

struct spin_address address_of(const struct party *party)
{
	struct spin_address address = {
		.host = { [10] = 0xff,
			  [11] = 0xff,
			  [12] = 10,
			  [15] = (uint8_t)(party->node->number + 1) },
		.endpoint = { (char)('a' + party->endpoint - 1) },
		.port = PORT,
	};

	if (world.is_ipv6)
		address.host[0] = 0xfd;
	return address;
}

struct party *party_at(const struct spin_address *address)
{
	const uint32_t number = address->host[15] - 1U;
	const uint32_t name = (uint32_t)address->endpoint[0] - 'a';

	demand(number < world.node_count && name < NAMES, "an address is nobody's");
	return &world.nodes[number].parties[name];
}

void mac_of(const struct node *node, uint16_t mac[3])
{
	memcpy(mac, (uint8_t[6]){ 2, [5] = (uint8_t)node->number }, 6);
}

uint16_t ones_sum(const uint8_t *bytes, uint32_t length, uint32_t sum)
{
	for (uint32_t i = 0; i + 1 < length; i += 2)
		sum += (uint32_t)bytes[i] << 8 | bytes[i + 1];
	if (length % 2)
		sum += (uint32_t)bytes[length - 1] << 8;
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)sum;
}

/* A packet that does not ask for marks gets none. */
static void mark(struct packet *packet)
{
	uint8_t *ip = packet->bytes + packet_ip_at();
	const uint8_t bits = world.is_ipv6 ? ECN_MARKED << 4 : ECN_MARKED;

	if (!(ip[1] & bits))
		return;
	ip[1] |= bits;
	if (world.is_ipv6)
		return;
	ip[10] = ip[11] = 0;
	memcpy(ip + 10, &(uint16_t){ htons((uint16_t)~ones_sum(ip, 20, 0)) }, 2);
}

/* When the packet has passed the port, or NEVER. */
static uint64_t pass_port(struct bottleneck *port, struct packet *packet)
{
	const uint64_t wait = port->free_at > now ? port->free_at - now : 0;

	if (wait > port->longest_wait)
		return NEVER;
	if (wait > port->marking_wait && !packet->control.kind)
		mark(packet);
	port->free_at = now + wait + packet->length * port->ns_per_kilobyte / 1000;
	return port->free_at;
}

static void deliver(struct packet *packet, uint64_t time)
{
	if (strikes(reordering))
		time += between(0, ONE_OF(2, 8, 64) * world.delay);
	if (packet->control.kind)
		return at(time, control_receive, packet);
	/* One flipped bit is what the checksums always catch. */
	if (strikes(corruption)) {
		packet->bytes[one_in(2) ? between(0, packet->length - 1) :
					  packet_header_at(LINK_IFINDEX) + between(0, 63)] ^=
			(uint8_t)(1U << between(0, 7));
		packet->is_harmed = true;
	}
	packet->capacity = one_in(packet->to->small_frames) ? packet->length : FRAME_ROOM;
	at(time, kernel_receive, packet);
}

void network_carry(struct packet *packet)
{
	const bool is_cut = now < packet->from->cut_until[packet->to->number];
	const uint64_t passed =
		is_cut || strikes(loss) ? NEVER : pass_port(&packet->to->port, packet);

	if (passed == NEVER) {
		trace("   which is lost");
		return packet_free(packet);
	}
	if (strikes(duplication))
		deliver(packet_copy(packet), passed + between(1, 3) * world.delay);
	if (strikes(long_delay)) {
		const uint64_t delay = between(0, ONE_OF(MS, 20 * MS, 300 * MS, LONGEST_DELAY));

		deliver(packet_copy(packet), passed + world.delay + delay);
	}
	deliver(packet, passed + world.delay);
}
