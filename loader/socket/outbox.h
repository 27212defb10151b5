/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Frames on their way out: built in place, gathered into batches, and sent with few calls. */
#ifndef SPINET_SOCKET_OUTBOX_H
#define SPINET_SOCKET_OUTBOX_H

#include <internal/runtime.h>

struct outbox;

/* NULL if memory is short. free() releases it. */
struct outbox *outbox_create(const struct node_state *state);

/* An empty frame, which holds until the next call on the outbox. */
struct frame outbox_frame(struct outbox *outbox);

/* Queues that frame, which the runtime has sealed for `path` and sent out of `link`. */
void outbox_add(struct outbox *outbox, const struct frame *frame, const struct path *path,
		uint32_t link, int socket);

/* What the kernel refuses is lost, as on a full link. */
void outbox_flush(struct outbox *outbox);

#endif
