/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How long a message is. What a function emits leaves before its length is known, so such a message
 * is open-ended: its envelope has only a bound, until a later packet seals it with the true length.
 * Its sender keeps the last byte back until then, so the last segment always has that length.
 */
#ifndef SPINET_BPF_LENGTH_H
#define SPINET_BPF_LENGTH_H

#include "tables.h"

INLINE bool is_open_ended(const struct wire_envelope *envelope)
{
	return READ_ONCE(envelope->flags) & WIRE_OPEN_ENDED;
}

/* As handlers and applications see it. */
INLINE uint64_t shown_length(const struct wire_envelope *envelope)
{
	return is_open_ended(envelope) ? SPIN_UNKNOWN_LENGTH : READ_ONCE(envelope->length);
}

INLINE void seal_envelope(struct wire_envelope *envelope, uint64_t length)
{
	WRITE_ONCE(envelope->length, length);
	WRITE_ONCE(envelope->flags, WIRE_SEALED);
}

/* What one run of a handler may emit, for a segment of `length` bytes. */
INLINE uint64_t most_emitted(const struct function_traits *traits, uint64_t length)
{
	return traits->emits_per_byte * length + traits->emits_extra;
}

/* And all runs together. */
INLINE uint64_t longest_output(const struct function_traits *traits, const struct message *message)
{
	const uint64_t most = most_emitted(traits, message->envelope.length) +
			      (uint64_t)traits->emits_extra * message->segments;

	return MIN(most, WIRE_MAX_LENGTH);
}

#endif
