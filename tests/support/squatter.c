#include "support/squatter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>
#include <net/if.h>

void attach_squatter(uint32_t host, const char *interface, bool generic)
{
	static const struct bpf_insn pass[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = XDP_PASS },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	ENTER_HOST(host);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_XDP, "squatter", "Dual BSD/GPL", pass,
					       ARRAY_SIZE(pass), NULL);

	assert_int_equal(bpf_xdp_attach((int)if_nametoindex(interface), program,
					generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE, NULL),
			 0);
}
