#include "lab/bottleneck.h"

#include <linux/if_ether.h>
#include <netinet/ip.h>

#include "internal/clock.h"

#define SHORTEST_QUEUE_NS    (2 * MILLISECOND_NS)
#define LEAST_DEFAULT_BUFFER ((uint64_t)64 << 10)
#define MARK_FROM_ONE_IN     4

#define IPV6_ECN_SHIFT 4

static uint64_t bytes_in(const struct lab_link *link, uint64_t time_ns)
{
	return (uint64_t)((double)time_ns * (double)link->rate / (8.0 * SECOND_NS));
}

/* A round trip's worth keeps the link busy while a sender that halved its window recovers. */
uint64_t bottleneck_default_buffer(const struct lab_link *link)
{
	const uint64_t trip_ns = 2 * link->delay_ns;
	const uint64_t bytes =
		bytes_in(link, trip_ns > SHORTEST_QUEUE_NS ? trip_ns : SHORTEST_QUEUE_NS);

	return bytes > LEAST_DEFAULT_BUFFER ? bytes : LEAST_DEFAULT_BUFFER;
}

struct passage bottleneck_enter(struct bottleneck *bottleneck, const struct lab_link *link,
				uint64_t time_ns, uint32_t length)
{
	if (!link->rate)
		return (struct passage){ .due_ns = time_ns + link->delay_ns };
	if (bottleneck->idle_at_ns < time_ns)
		*bottleneck = (struct bottleneck){ .idle_at_ns = time_ns };

	const uint64_t queued = bytes_in(link, bottleneck->idle_at_ns - time_ns);
	const uint64_t work = (uint64_t)length * 8 * SECOND_NS + bottleneck->remainder;

	if (queued + length > link->buffer)
		return (struct passage){ .overflowed = true };
	bottleneck->idle_at_ns += work / link->rate;
	bottleneck->remainder = work % link->rate;
	return (struct passage){
		.due_ns = bottleneck->idle_at_ns + link->delay_ns,
		.congested = link->ecn && queued > link->buffer / MARK_FROM_ONE_IN,
	};
}

static uint16_t read_word(const uint8_t *bytes)
{
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static bool is_ect(uint32_t field)
{
	return IPTOS_ECN(field) == IPTOS_ECN_ECT0 || IPTOS_ECN(field) == IPTOS_ECN_ECT1;
}

/* The checksum is adjusted and not computed afresh, so that a corrupted header stays wrong. */
static bool mark_ipv4(uint8_t *header)
{
	uint8_t *tos = header + offsetof(struct iphdr, tos);
	uint8_t *checksum = header + offsetof(struct iphdr, check);
	uint32_t sum = (uint16_t)~read_word(checksum);

	if (!is_ect(*tos))
		return false;
	sum += IPTOS_ECN_CE - IPTOS_ECN(*tos);
	sum = ~(sum + (sum >> 16));
	*tos |= IPTOS_ECN_CE;
	checksum[0] = (uint8_t)(sum >> 8);
	checksum[1] = (uint8_t)sum;
	return true;
}

static bool mark_ipv6(uint8_t *header)
{
	if (!is_ect(header[1] >> IPV6_ECN_SHIFT))
		return false;
	header[1] |= IPTOS_ECN_CE << IPV6_ECN_SHIFT;
	return true;
}

bool bottleneck_mark(uint8_t *frame, size_t length)
{
	if (length < ETH_HLEN + sizeof(struct iphdr))
		return false;

	const uint16_t type = read_word(frame + offsetof(struct ethhdr, h_proto));

	if (type == ETH_P_IP)
		return mark_ipv4(frame + ETH_HLEN);
	return type == ETH_P_IPV6 && mark_ipv6(frame + ETH_HLEN);
}
