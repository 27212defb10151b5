/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A group's list of members, in the form in which they show it to one another. */
#ifndef SPINET_GROUP_ROSTER_H
#define SPINET_GROUP_ROSTER_H

#include "endpoint/endpoint.h"

/* Of all that members send one another. */
#define GROUP_VERSION 1

#define MEMBER_TEXT 72

struct member {
	struct spin_address address;
	char text[MEMBER_TEXT]; /* as it was given, but perhaps cut short */
};

struct roster {
	uint32_t version;
	uint32_t count;
	uint32_t rank; /* of the member whose list it is, */
	uint32_t zero;
	char owner[MEMBER_TEXT]; /* and its text */
	struct member members[];
};

static inline size_t roster_size(size_t count)
{
	return sizeof(struct roster) + count * sizeof(struct member);
}

/* Looks the members up, and finds the endpoint among them. The caller frees it. */
int roster_make(const struct spinet_endpoint *endpoint, const char *const *members, size_t count,
		struct roster **roster);

/* Fails with the first difference. `other` is a message of `length` bytes, perhaps truncated. */
int roster_compare(const struct roster *own, const struct roster *other, uint64_t length);

#endif
