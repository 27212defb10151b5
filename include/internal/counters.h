/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a node counts on each CPU. The names are the keys of `spinet status --json`. */
#ifndef SPINET_INTERNAL_COUNTERS_H
#define SPINET_INTERNAL_COUNTERS_H

#include <stdint.h>

#define EACH_COUNTER(X)                                                               \
	X(seen)		      /* frames that reached a loaded interface */            \
	X(passed)	      /* and went on to the kernel */                         \
	X(segments_received)  /* for the first time */                                \
	X(segments_sent)      /* with repeats */                                      \
	X(bytes_received)     /* of payload, in the first of those */                 \
	X(bytes_sent)	      /* and in the second */                                 \
	X(repeats)	      /* segments sent again */                               \
	X(timeouts)	      /* sends that heard nothing in time, and asked */       \
	X(marks)	      /* packets that came with ECN's mark of congestion */   \
	X(window_cuts)	      /* for marks, or for losses that a queue caused */      \
	X(not_now)	      /* packets turned round: out of turn, or no room */     \
	X(messages_pending)   /* that had to wait for a receive */                    \
	X(messages_buffered)  /* of those, short ones that waited in a buffer here */ \
	X(messages_completed) /* whole */                                             \
	X(messages_failed)    /* incoming */                                          \
	X(sends_failed)	      /* by applications and handlers */                      \
	X(violations)	      /* by handlers; the trace has each */                   \
	X(over_budget)	      /* packets for which a function took too long */        \
	X(datagrams)	      /* of flows */                                          \
	X(datagrams_answered) /* from XDP */                                          \
	X(clones)	      /* frames made because none was at hand */              \
	X(function_faults)    /* messages and sends that waited for a function */

#define EACH_DROP(X)                                                                     \
	X(truncated)	      /* shorter than its headers say */                         \
	X(checksum)	      /* IP or UDP */                                            \
	X(version)	      /* of the wire format */                                   \
	X(malformed)	      /* fields that contradict one another */                   \
	X(wrong_key)	      /* for a connection that exists */                         \
	X(unknown_connection) /* the node service tells the sender */                    \
	X(stale)	      /* of a message that ended long ago */                     \
	X(duplicate)	      /* a segment that was claimed before */                    \
	X(out_of_window)      /* beyond the limit, or out of order where that matters */ \
	X(function)	      /* a datagram that a handler dropped or failed */          \
	X(loop)		      /* a message forwarded too often */                        \
	X(no_room)	      /* a datagram that could not be answered or forwarded */   \
	X(no_socket)	      /* a datagram that the socket engine cannot hand on */     \
	X(no_entry)	      /* a datagram whose directory entry is empty */

#define COUNTER_FIELD(name) uint64_t name;

struct counters {
	EACH_COUNTER(COUNTER_FIELD)
	struct {
		EACH_DROP(COUNTER_FIELD)
	} drops;
};

#endif
