/* What the XDP programs with no spinet in them share. */
#ifndef SPINET_BENCH_BARE_H
#define SPINET_BENCH_BARE_H

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>
#include <stdint.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */
#define START_OF(frame) ((void *)(uintptr_t)(frame)->data)
#define END_OF(frame)	((void *)(uintptr_t)(frame)->data_end)
/* NOLINTEND(performance-no-int-to-ptr) */

#endif
