/* The link towards one host, as arithmetic: which frames it drops or marks, and when they arrive.
 */
#ifndef SPINET_LAB_BOTTLENECK_H
#define SPINET_LAB_BOTTLENECK_H

#include <stddef.h>

#include "lab/lab.h"

/* Starts as zeros. */
struct bottleneck {
	uint64_t idle_at_ns; /* when the last frame that it took has been sent */
	uint64_t remainder;  /* what rounding left of that time, in units of 1 / rate ns */
};

struct passage {
	uint64_t due_ns;
	bool overflowed;
	bool congested; /* the queue was past the threshold of ECN */
};

uint64_t bottleneck_default_buffer(const struct lab_link *link);

/* The link's buffer must not be 0 if it has a rate. */
struct passage bottleneck_enter(struct bottleneck *bottleneck, const struct lab_link *link,
				uint64_t time_ns, uint32_t length);

/* Sets CE in an Ethernet frame that holds an ECT packet, and says whether it did. */
bool bottleneck_mark(uint8_t *frame, size_t length);

#endif
