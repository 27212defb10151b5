/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Linux 6.1 verifies code again for each thing that it knows of a value, so it is told less. */
#ifndef SPINET_BPF_OFFLOAD_BLUR_H
#define SPINET_BPF_OFFLOAD_BLUR_H

/* `value`, as one that the verifier knows no more about than it does about `unknown`. */
SPIN_INLINE uint64_t spin_nic_blur(uint64_t value, uint64_t unknown)
{
	value ^= unknown;
	SPIN_OPAQUE(value);
	return value ^ unknown;
}

#endif
