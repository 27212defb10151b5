/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Datagrams on their way in: many with one call, and those that GRO has joined cut apart again. */
#ifndef SPINET_SOCKET_INBOX_H
#define SPINET_SOCKET_INBOX_H

#include "socket/headers.h"

struct inbox;

/* NULL if memory is short. free() releases it. */
struct inbox *inbox_create(void);

/* Sets the options of a socket from datagram_listen(). Its buffers are larger if root does so. */
void inbox_prepare(int socket, bool ipv4);
void enlarge_buffers(int socket);

typedef void inbox_taker(void *context, const struct origin *origin, const uint8_t *bytes,
			 uint32_t length);

/* Takes a bounded number of the datagrams that have come to `port`, and never waits. */
void inbox_read(struct inbox *inbox, int socket, uint16_t port, inbox_taker *take, void *context);

#endif
