/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the parts of a NIC's program agree on: the entry, the selector that the loader writes, and
 * the functions. A function is compiled with this in sight, so every name has the prefix.
 */
#ifndef SPINET_INTERNAL_OFFLOAD_H
#define SPINET_INTERNAL_OFFLOAD_H

#include <stdint.h>

#define SPIN_NIC_MAX_REPLY 64

/* What a function returns. Each but the last is also a counter, in this order. */
enum spin_nic_fate {
	SPIN_NIC_PASSED,
	SPIN_NIC_ANSWERED,
	SPIN_NIC_CONSUMED,
	SPIN_NIC_DROPPED,
	SPIN_NIC_DAMAGED,
	SPIN_NIC_NO_ROOM,
	SPIN_NIC_COUNTERS,
	SPIN_NIC_REPLIED = SPIN_NIC_COUNTERS, /* answered with `reply`, not with itself */
	SPIN_NIC_NOT_TAKEN,
};

/* It lives on the entry's stack. Hosts are as in struct spin_address; ports as on the wire. */
struct spin_nic_datagram {
	uint64_t source[2];
	uint64_t destination[2];
	uint16_t source_port;
	uint16_t port;
	uint16_t payload_at;
	uint16_t length;

	/* The function's to write. */
	uint64_t change; /* to the payload's ones'-complement sum, unfolded */
	uint64_t reply_length;
	uint64_t reply[SPIN_NIC_MAX_REPLY / 8]; /* padded with zeros */
};

#endif
