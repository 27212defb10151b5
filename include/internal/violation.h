/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a handler did wrong. The trace has the number, and its reader adds the words. */
#ifndef SPINET_INTERNAL_VIOLATION_H
#define SPINET_INTERNAL_VIOLATION_H

/* clang-format off */
#define EACH_VIOLATION(X) \
	X(COPY_OUT, "spin_deposit() or spin_copy_out() outside a payload handler, the segment, the region or its rights") \
	X(DISPLACED, "spin_deposit() to another offset than the bytes' own, where the output goes on") \
	X(COPY_IN, "spin_copy_in() outside a payload handler, the segment, the region or its rights, or without SPIN_CHANGES_PAYLOAD") \
	X(OBJECT, "spin_read() or spin_write() outside the region or its rights") \
	X(WORK, "spin_fetch() or spin_place() outside the work area, the region or its rights") \
	X(ATOMIC, "an atomic that is misaligned, or outside the region or its rights") \
	X(STRIDED, "spin_scatter() or spin_gather() outside a payload handler, the segment, the region or its rights") \
	X(LISTED, "spin_scatter_list() or spin_gather_list() outside a payload handler, the segment, a region or its rights, or with a misaligned table or an empty block") \
	X(ACCUMULATE, "spin_accumulate() outside a payload handler, the segment, the region or its rights") \
	X(ELEMENTS, "spin_accumulate() on a misaligned target, on a part of an element, or with an operator that the element lacks") \
	X(ARITHMETIC, "a floating-point operation that this release does not know") \
	X(LOOP, "spin_loop() with a count over SPIN_MAX_LOOP") \
	X(MATCH, "spin_match() outside a header handler") \
	X(SENDS, "more sends than SPIN_MOST_SENDS declares, or a second answer to a datagram") \
	X(INTENT, "a forward outside a header handler, a put or get on a flow, or a field out of range") \
	X(COUNTER, "spin_count() with a counter that is not 1 to 255") \
	X(EVENTS, "more events than SPIN_MOST_EVENTS declares") \
	X(EMIT, "spin_emit() in a header handler, beyond its source or what SPIN_EMITS declares, or in a function that a sender named, a filler or a flow's") \
	X(EMITTER, "spin_deposit() or spin_forward() in a function that declares SPIN_EMITS") \
	X(PARAMETERS, "spin_call_parameters() outside a header handler") \
	X(VERDICT, "it returned a verdict that is not its to give, such as SPIN_DEPOSIT") \
	X(GUEST, "a counter or an event of an application that has not asked for this function")
/* clang-format on */

#define VIOLATION_NUMBER(name, text) VIOLATION_##name,

enum violation {
	VIOLATION_NONE,
	EACH_VIOLATION(VIOLATION_NUMBER) VIOLATIONS
};

#endif
