/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The runtime works on whole frames, and a socket on what follows the UDP header. */
#ifndef SPINET_SOCKET_HEADERS_H
#define SPINET_SOCKET_HEADERS_H

#include "base/address.h"
#include "internal/runtime.h"

/* What the headers of a datagram said, as a socket tells it. */
struct origin {
	struct spin_address peer;
	uint8_t own_host[16];
	uint32_t ifindex;
	uint16_t own_port;
	uint8_t traffic_class;
};

/* Begins the frame with made-up headers for `length` bytes, which the caller appends. */
void headers_make(struct frame *frame, const struct origin *origin, const uint16_t *own_mac,
		  uint32_t length);

/* Of a frame that the runtime has sealed for this path. */
uint32_t headers_size(const struct path *path);
uint8_t headers_traffic_class(const struct frame *frame, const struct path *path);

/*
 * On a veth nothing finishes a checksum that the kernel leaves to offload, and XDP sees it as it
 * is. This sets the spare word of a packet's wire header so that the unfinished one is true.
 */
void headers_balance(const struct path *path, uint8_t *packet, uint32_t length);

#endif
