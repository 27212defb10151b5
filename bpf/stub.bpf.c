/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What stands for a node in libxdp's dispatcher, which outlives whoever attached it. The kernel
 * empties a table of programs when its last descriptor closes. So the stub of a node that has died
 * passes everything, and holds none of that node's programs or maps.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 4);
} spinet_way_in SEC(".maps");

SEC("xdp") int spinet(struct xdp_md *frame)
{
	bpf_tail_call(frame, &spinet_way_in, 0);
	return XDP_PASS;
}

char spinet_license[] SEC("license") = "Dual BSD/GPL";
