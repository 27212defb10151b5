/*
 * The bare token loop: the sender fills each token from its heap, and the receiver empties it into
 * its own and turns it round. There is no checksum, lock, match or repeat.
 */
#include "loop.h"
#include "bare.h"

#define DEFINE_HEAP(name)                           \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_ARRAY);   \
		__uint(max_entries, LOOP_SEGMENTS); \
		__uint(key_size, 4);                \
		__uint(value_size, LOOP_SEGMENT);   \
		__uint(map_flags, BPF_F_MMAPABLE);  \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

DEFINE_HEAP(source);
DEFINE_HEAP(target);

struct loop loop;

struct token {
	struct ethhdr ethernet;
	struct iphdr ip;
	struct udphdr udp;
	uint32_t number; /* of its segment, from 1; 0 while it is new */
} __attribute__((packed));

static __always_inline struct token *token_of(const struct xdp_md *frame)
{
	struct token *token = START_OF(frame);

	return (void *)(token + 1) <= END_OF(frame) &&
			       token->ethernet.h_proto == bpf_htons(ETH_P_IP) &&
			       token->ip.protocol == IPPROTO_UDP ?
		       token :
		       NULL;
}

/* In a form that older verifiers know not to be 0. */
static __always_inline uint32_t segment_size(void)
{
	uint64_t less_one = loop.size - 1;

	barrier_var(less_one);
	if (less_one >= LOOP_SEGMENT)
		less_one = 0;
	barrier_var(less_one);
	return (uint32_t)less_one + 1;
}

static __always_inline long resize(struct xdp_md *frame, uint32_t length)
{
	return bpf_xdp_adjust_tail(frame, (int)(length - bpf_xdp_get_buff_len(frame)));
}

SEC("xdp") int loop_send(struct xdp_md *frame)
{
	struct token *token = token_of(frame);
	const uint32_t index = loop.sent % LOOP_SEGMENTS;
	const uint32_t size = segment_size();

	if (!token)
		return XDP_PASS;
	if (token->number && ++loop.returned == loop.segments)
		loop.ended_ns = bpf_ktime_get_ns();
	if (loop.sent == loop.segments)
		return XDP_DROP;
	token->number = ++loop.sent;

	void *bytes = bpf_map_lookup_elem(&source, &index);

	if (!bytes || resize(frame, LOOP_HEADERS + size) ||
	    bpf_xdp_store_bytes(frame, LOOP_HEADERS, bytes, size))
		return XDP_DROP;
	return XDP_TX;
}

SEC("xdp") int loop_receive(struct xdp_md *frame)
{
	const struct token *token = token_of(frame);

	if (!token)
		return XDP_PASS;

	const uint32_t index = (token->number - 1) % LOOP_SEGMENTS;
	void *bytes = bpf_map_lookup_elem(&target, &index);

	if (!bytes || bpf_xdp_load_bytes(frame, LOOP_HEADERS, bytes, segment_size()) ||
	    resize(frame, LOOP_HEADERS))
		return XDP_DROP;
	return XDP_TX;
}

char loop_license[] SEC("license") = "Dual BSD/GPL";
