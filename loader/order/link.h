/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A member's way to the others: an endpoint, with the `order` function bound to it. */
#ifndef SPINET_ORDER_LINK_H
#define SPINET_ORDER_LINK_H

#include "order/member.h"

struct order_link {
	struct spinet_endpoint *endpoint;
	struct member *member;
	spinet_peer peers[ORDER_MEMBERS];	   /* or 0, to connect again */
	spinet_operation bulletins[ORDER_MEMBERS]; /* the last send of one to each */
	struct bulletin *answer;		   /* for a stranger; NULL while it is on its way */
	uint8_t *inbox;
};

/* Finds this host's entry, and makes `member` from it and the rest of `settings`. */
int order_link_open(struct order_link *link, const struct spinet_hosts *hosts,
		    struct member_settings *settings, struct member *member);
void order_link_close(struct order_link *link);

/* Takes the endpoint's events, and lets the member do what follows from them. */
void order_link_work(struct order_link *link);

#endif
