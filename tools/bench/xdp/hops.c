#include "bench/xdp/hops.h"

#include <bpf/bpf.h>
#include <linux/if_link.h>

#include "bench/xdp/programs.h"
#include "internal/incbin.h"
#include "lab/link.h"
#include "lab/support.h"

INCBIN(hop_object, "tools/bench/xdp/hop.bpf.o");

static struct lab_text port_to(const struct topology *ring, uint32_t host, uint32_t other)
{
	return lab_port_name(topology_port_to(ring, host, other));
}

/* A checksum that is left for a NIC to finish does not survive a redirect. */
static int finish_checksums(const struct lab *lab, const struct topology *ring)
{
	IN_HOST const int previous = lab_enter(lab, 0);

	if (previous < 0 || ethtool_set(port_to(ring, 0, 1).text, ETHTOOL_STXCSUM, false) < 0)
		return bench_fail("cannot have n0 finish its checksums");
	return 0;
}

/* No two ports of a lab have the same index, so one map serves all hosts. */
static int hook(const struct lab *lab, const struct topology *ring, uint32_t host, bool is_last,
		const struct bpf_object *object)
{
	IN_HOST const int previous = lab_enter(lab, host);

	/* Linux must not carry what the program fails to. */
	if (previous < 0 || link_set_sysctl("ipv4/ip_forward", "0") < 0)
		return -1;

	const int exits = bpf_object__find_map_fd_by_name(object, "exits");
	const uint32_t in = if_nametoindex(port_to(ring, host, host - 1).text);
	const uint32_t out = if_nametoindex(port_to(ring, host, host + 1).text);

	if ((!is_last && bpf_map_update_elem(exits, &in, &out, BPF_NOEXIST) < 0) ||
	    bpf_xdp_attach((int)in, programs_fd(object, "hop"), XDP_FLAGS_DRV_MODE, NULL) < 0)
		return bench_fail_errno("n%u: cannot attach the bare hop", host);
	return 0;
}

int hops_hook(const struct lab *lab, const struct topology *ring, uint32_t last)
{
	AUTO_OBJECT struct bpf_object *object = programs_load("hop", hop_object, hop_object_size);
	struct in_addr *far_host = object ? programs_variables(object, sizeof(*far_host)) : NULL;

	if (!far_host)
		return -1;
	*far_host = lab_host_address(last).ipv4;
	for (uint32_t host = 1; host <= last; host++)
		if (hook(lab, ring, host, host == last, object) < 0)
			return -1;
	return finish_checksums(lab, ring);
}
