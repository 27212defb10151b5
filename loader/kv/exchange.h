/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A cache's client sends a command as one message, and gets the reply as another. */
#ifndef SPINET_KV_EXCHANGE_H
#define SPINET_KV_EXCHANGE_H

#include <spinet/endpoint.h>
#include <spinet/kv.h>

#include "../../handlers/kv/layout.h"

#define LONGEST_VALUE (1U << 20)
#define ROOM_FOR_TEXT (LONGEST_VALUE + 1024)

struct spinet_kv {
	struct spinet_endpoint *endpoint;
	char *address;
	uint64_t timeout_ns;
	spinet_peer peer; /* SPINET_ANY_PEER once the connection is lost */
	uint64_t serial;

	/* Each is 0 unless it is unfinished, which it may be after a failure. */
	spinet_operation send;
	spinet_operation receive;

	char *request;
	char *reply; /* followed by a zero */
	uint64_t reply_length;
};

/* Returns when `request` may be written. */
int exchange_begin(struct spinet_kv *kv);

/* Sends `request` and waits for `reply`. The handlers get the first try if `is_for_handlers`. */
int exchange(struct spinet_kv *kv, uint64_t length, bool is_for_handlers);

#endif
