/*
 * The delay line's way back into the middle. Frames are packed into the equal segments of one UDP
 * GSO send on a veth pair, whose other end unpacks them in XDP and redirects them to their ports.
 * So a host takes them in batches, and in buffers in which they can grow, as it would from a NIC;
 * from a packet socket it would do neither.
 */
#ifndef SPINET_LAB_OUTLET_H
#define SPINET_LAB_OUTLET_H

#include <stddef.h>

#include "lab/layout.h"

/* What XDP on a veth takes, less room for the packing. */
#define OUTLET_MTU	    3500
#define OUTLET_MOST_LAB_MTU 3400

struct outlet {
	int socket;
	uint16_t segment; /* the size of those that are packed */
	size_t used;
	uint8_t bytes[60000];
};

/* Both act in the calling thread's namespace. The first makes the pair, the second gives a socket.
 */
int outlet_create(void);
int outlet_open(void);

/* A frame that is too long is dropped, as it would be by the port. */
void outlet_put(struct outlet *outlet, uint32_t host, const uint8_t *frame, uint32_t length);
void outlet_flush(struct outlet *outlet);

#endif
