/* The least that a router can do: what is for one far host leaves by the one exit. */
#include "bare.h"

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP_HASH);
	__uint(max_entries, 64);
	__type(key, uint32_t);
	__type(value, uint32_t);
} exits SEC(".maps"); /* by the port that a frame came in at */

uint32_t far_host;

SEC("xdp") int hop(struct xdp_md *frame)
{
	struct ethhdr *ethernet = START_OF(frame);
	const struct iphdr *ip = (const void *)(ethernet + 1);

	if ((const void *)(ip + 1) > END_OF(frame) || ethernet->h_proto != bpf_htons(ETH_P_IP) ||
	    ip->daddr != far_host)
		return XDP_PASS;
	/* So that the last host takes it, with no table of neighbours. */
	__builtin_memset(ethernet->h_dest, 0xff, ETH_ALEN);
	return (int)bpf_redirect_map(&exits, frame->ingress_ifindex, XDP_PASS);
}

char hop_license[] SEC("license") = "Dual BSD/GPL";
