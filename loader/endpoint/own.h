/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Operations that the library starts for itself. Their events go to a listener and not to the
 * application, which sees one event for the compound operation that they make up.
 */
#ifndef SPINET_ENDPOINT_OWN_H
#define SPINET_ENDPOINT_OWN_H

#include "endpoint/endpoint.h"

/* It is told of its operation's last event. It may start operations, but not wait. */
struct listener {
	void (*hear)(struct listener *listener, const struct spinet_event *end);
};

/* The start of a block from malloc(), which is freed when its event has been read. */
struct compound {
	struct compound *next; /* among those that have ended */
	void (*cancel)(struct compound *compound);
	struct spinet_event event; /* its `kind` is 0 until then */
};

/* What has such operations for as long as it lives. */
struct tenant {
	struct tenant *next;
	uint16_t space;			      /* that its messages are matched in */
	void (*retry)(struct tenant *tenant); /* after it has set `tenant_needs_room` */
	void (*close)(struct tenant *tenant); /* which unlists it */
};

void tenant_list(struct spinet_endpoint *endpoint, struct tenant *tenant);
void tenant_unlist(struct spinet_endpoint *endpoint, const struct tenant *tenant);
bool space_is_taken(const struct spinet_endpoint *endpoint, uint16_t space);

/* After events have been read, which may have made room. */
void tenants_retry(struct spinet_endpoint *endpoint);

/* Closes them all, and frees the compounds whose events are unread. */
void tenants_close(struct spinet_endpoint *endpoint);

/*
 * Queues a send, a receive or a change of a counter, and gives its id. The caller has checked the
 * room, and submits it. A receive that has a trigger counts as a send.
 */
uint32_t own_start(struct spinet_endpoint *endpoint, struct command command,
		   struct listener *listener);

/* Queues the cancelling of one, unless there is no room for that. */
bool own_cancel(struct spinet_endpoint *endpoint, uint32_t id);

/* It counts as a send. */
void compound_begin(struct spinet_endpoint *endpoint, struct compound *compound, void *context);
void compound_end(struct spinet_endpoint *endpoint, struct compound *compound, uint32_t kind);

/* Reads the event of one that has ended. */
struct spinet_event compound_take(struct spinet_endpoint *endpoint, struct compound *compound);

/*
 * event.c: gives listeners their events until `is_over`, and leaves all others to be read. Fails as
 * counter_await() does.
 */
int own_await(struct spinet_endpoint *endpoint, bool (*is_over)(const void *subject),
	      const void *subject, uint64_t deadline);

/* fence.c: a counter that nothing else uses until it is returned, or 0 if there is none. */
uint16_t counter_borrow(struct spinet_endpoint *endpoint);
void counter_return(struct spinet_endpoint *endpoint, uint16_t counter);

/* What a borrowed counter stands at, or is about to. The borrower adds what it has seen counted. */
static inline uint64_t *counter_known(struct spinet_endpoint *endpoint, uint16_t counter)
{
	return &endpoint->tallies[counter].issued;
}

#endif
