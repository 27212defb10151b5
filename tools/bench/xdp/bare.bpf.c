/* XDP programs with no spinet in them, to compare with. */
#include "bare.h"
#include "course.h"
#include "mirror.h"

#define IPV4_FRAGMENTED 0x3fff
#define VLAN_TAG_SIZE	4

SEC("xdp") int bare_pass(struct xdp_md *frame __attribute__((unused)))
{
	return XDP_PASS;
}

SEC("xdp") int bare_drop(struct xdp_md *frame __attribute__((unused)))
{
	return XDP_DROP;
}

static __always_inline const struct udphdr *find_udp(const struct xdp_md *frame)
{
	const void *end = END_OF(frame);
	const __be16 *type = START_OF(frame) + 2 * ETH_ALEN;

	if ((const void *)(type + 1) + VLAN_TAG_SIZE > end)
		return NULL;
	if (*type == bpf_htons(ETH_P_8021Q))
		type += VLAN_TAG_SIZE / sizeof(*type);

	const struct iphdr *ipv4 = (const void *)(type + 1);
	const struct ipv6hdr *ipv6 = (const void *)(type + 1);

	if ((const void *)(ipv4 + 1) > end)
		return NULL;
	if (*type == bpf_htons(ETH_P_IPV6))
		return ipv6->nexthdr == IPPROTO_UDP ? (const void *)(ipv6 + 1) : NULL;
	if (*type != bpf_htons(ETH_P_IP) || ipv4->protocol != IPPROTO_UDP ||
	    (ipv4->frag_off & bpf_htons(IPV4_FRAGMENTED)))
		return NULL;
	return (const void *)ipv4 + ipv4->ihl * 4;
}

/* Finds the port, as a node does. It checks no sum and no address. */
SEC("xdp") int bare_parse(struct xdp_md *frame)
{
	const struct udphdr *udp = find_udp(frame);

	return udp && (const void *)(udp + 1) <= END_OF(frame) && udp->dest ? XDP_PASS : XDP_DROP;
}

static __always_inline struct mirrored *find_request(const struct xdp_md *frame)
{
	struct mirrored *headers = START_OF(frame);

	if ((void *)(headers + 1) > END_OF(frame))
		return NULL;
	return headers->ethertype == bpf_htons(ETH_P_IP) && headers->protocol == IPPROTO_UDP ?
		       headers :
		       NULL;
}

/* Answers every datagram. It checks no sum, address or port. */
SEC("xdp") int bare_echo(struct xdp_md *frame)
{
	struct mirrored *headers = find_request(frame);

	if (!headers)
		return XDP_PASS;
	mirror(headers);
	return XDP_TX;
}

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} sockets SEC(".maps");

/* Gives every datagram to an AF_XDP socket. */
SEC("xdp") int bare_divert(struct xdp_md *frame)
{
	return find_request(frame) ? (int)bpf_redirect_map(&sockets, 0, XDP_DROP) : XDP_PASS;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, COURSE_LANES);
	__type(key, uint32_t);
	__type(value, uint32_t);
} course_programs SEC(".maps");

struct course course;

/* Run over and over on one frame: gives it the next UDP header, and calls the lane's program. */
SEC("xdp") int course_step(struct xdp_md *frame)
{
	uint64_t *udp = START_OF(frame) + COURSE_UDP_AT;
	const uint32_t step = course.steps++;
	const uint32_t stretch = step / COURSE_STRETCH;
	struct lane *lane = &course.lanes[stretch % COURSE_LANES];

	if (step % COURSE_STRETCH == 0)
		course.began_ns[stretch % (2 * COURSE_STRETCHES)] = bpf_ktime_get_ns();
	if ((void *)(udp + 1) > END_OF(frame))
		return XDP_ABORTED;
	*udp = lane->headers[(lane->steps++ >> lane->train_shift) % COURSE_HEADERS];
	bpf_tail_call(frame, &course_programs, stretch % COURSE_LANES);
	course.missed++;
	return XDP_ABORTED;
}

char bare_license[] SEC("license") = "Dual BSD/GPL";
