/* The answer of an echo, in XDP or in a process. */
#ifndef SPINET_BENCH_MIRROR_H
#define SPINET_BENCH_MIRROR_H

#include <stdint.h>

/* Ethernet, IPv4 with no options, and UDP. Each pair is a source and a destination. */
struct mirrored {
	uint16_t macs[2][3];
	uint16_t ethertype;
	uint8_t before_protocol[9];
	uint8_t protocol;
	uint16_t checksum;
	uint16_t hosts[2][2];
	uint16_t ports[2];
};

static inline __attribute__((always_inline)) void swap_halves(uint16_t *pair, const uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const uint16_t first = pair[i];

		pair[i] = pair[count + i];
		pair[count + i] = first;
	}
}

/* The checksums stay right. */
static inline __attribute__((always_inline)) void mirror(struct mirrored *headers)
{
	swap_halves((uint16_t *)headers->macs, 3);
	swap_halves((uint16_t *)headers->hosts, 2);
	swap_halves(headers->ports, 1);
}

#endif
