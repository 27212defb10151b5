/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A committed type, as its sends and receives see it. */
#ifndef SPINET_DATATYPE_COMMIT_H
#define SPINET_DATATYPE_COMMIT_H

#include "datatype/type.h"

struct spinet_committed_type {
	struct spinet_endpoint *endpoint;
	struct spinet_datatype *type;
	int64_t origin;
	void *layout; /* in that endpoint's heap */
	uint64_t layout_size;
	uint64_t apart; /* this many elements are known not to overlap */
};

/* The part of a buffer that an operation uses. */
struct window {
	uint64_t length; /* of the message */
	uint64_t begin;
	uint64_t end;
	bool is_plain; /* the message is just these bytes, and needs no function */
};

/* Fails unless `count` elements lie in a buffer of `size` bytes. */
int committed_window(const struct spinet_endpoint *endpoint, uint64_t size, uint64_t count,
		     const struct spinet_committed_type *committed, struct window *window);

#endif
