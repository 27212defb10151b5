/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The platform in a process; kernel.h says what each part means. A node has one thread here, so its
 * locks do nothing. Its atomics are real, for the service and applications share its memory.
 */
#ifndef SPINET_BPF_PLATFORM_PROCESS_H
#define SPINET_BPF_PLATFORM_PROCESS_H

#include <linux/bpf.h>
#include <string.h>

#include "machine.h"

#define GLOBAL		   static __attribute__((unused))
#define API		   __attribute__((visibility("hidden")))
#define PROGRAM		   static
#define LOAD_TIME_CONSTANT static _Thread_local

/* The node that this thread is running. */
static _Thread_local struct runtime *machine;

#define spinet_node (*machine->state)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and the names of members. */

#define LINK_HANDLER(kind, symbol, type)                                                 \
	SPIN_DEFINE_HANDLER(symbol, ctx, type, argument)                                 \
	{                                                                                \
		return machine_call_handler(machine, kind, ctx, (const void *)argument); \
	}

/* A map is the member of the machine that has its name. */
#define DEFINE_MAP(name, kind, entries, key_bytes, value_bytes, flags)                       \
	static const struct table_shape name##_shape SPIN_UNUSED = { BPF_MAP_TYPE_##kind,    \
								     (entries), (key_bytes), \
								     (value_bytes) }

#define map_find(map, key)	    table_find(machine->map, (key))
#define map_insert(map, key, value) (table_put(machine->map, (key), (value), BPF_NOEXIST) == 0)
#define map_pop(map, value)	    table_pop(machine->map, (value))
#define map_only(map)		    map_find(map, &(uint32_t){ 0 })

/* NOLINTEND(bugprone-macro-parentheses) */

#define OPAQUE(value)	    ((void)(value))
#define NEVER_NULL(pointer) ((pointer) ? (void)0 : __builtin_trap())

#define atomic_add(place, value)  ORDERED(__atomic_fetch_add(&(place), (value), __ATOMIC_SEQ_CST))
#define atomic_or(place, value)	  ORDERED(__atomic_fetch_or(&(place), (value), __ATOMIC_SEQ_CST))
#define atomic_and(place, value)  ORDERED(__atomic_fetch_and(&(place), (value), __ATOMIC_SEQ_CST))
#define atomic_swap(place, value) ORDERED(__atomic_exchange_n(&(place), (value), __ATOMIC_SEQ_CST))
#define atomic_load(place)	  __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define atomic_compare_swap(place, expected, value) \
	ORDERED(__sync_val_compare_and_swap(&(place), (expected), (value)))
#define ORDERED(operation) (operation)

struct lock;

INLINE struct lock *lock_acquire(uint32_t number SPIN_UNUSED)
{
	return NULL;
}

INLINE void lock_release(struct lock *lock SPIN_UNUSED)
{
}

INLINE struct run *this_run(void)
{
	return machine->run;
}

INLINE struct workspace *this_workspace(void)
{
	return machine->workspace;
}

INLINE uint8_t *heap_chunk(uint32_t heap, uint32_t chunk)
{
	if (heap >= NODE_HEAPS || chunk >= machine->heaps[heap].chunks)
		return NULL;
	return machine->heaps[heap].memory + (size_t)chunk * CHUNK_SIZE;
}

INLINE void sound_alarm(uint32_t heap)
{
	if (heap_chunk(heap, 0))
		machine->host.sound_alarm(machine->host.context, heap);
}

#define ring_reserve(tracer, size)  trace_ring_reserve(&machine->trace_rings[tracer], (size))
#define ring_submit(tracer, record) trace_ring_submit(&machine->trace_rings[tracer])

/* ---- Frames: a pointer to a struct xdp_md is one to a struct frame ---- */

INLINE struct frame *frame_of(const struct xdp_md *frame)
{
	return (struct frame *)frame;
}

#define frame_is_vouched(frame) (frame_of(frame)->is_vouched)

INLINE uint8_t *frame_start(const struct xdp_md *frame)
{
	return frame_of(frame)->bytes;
}

INLINE uint32_t frame_length(const struct xdp_md *frame)
{
	return frame_of(frame)->length;
}

INLINE uint8_t *frame_end(const struct xdp_md *frame)
{
	return frame_start(frame) + frame_length(frame);
}

INLINE uint32_t frame_ifindex(const struct xdp_md *frame)
{
	return frame_of(frame)->ifindex;
}

#define SHORTEST_FRAME 14U

INLINE bool frame_resize(struct xdp_md *frame, uint32_t length)
{
	if (length < SHORTEST_FRAME || length > frame_of(frame)->capacity)
		return false;
	frame_of(frame)->length = length;
	return true;
}

INLINE bool frame_trim_front(struct xdp_md *frame, uint32_t bytes)
{
	struct frame *own = frame_of(frame);

	if ((uint64_t)bytes + SHORTEST_FRAME > own->length)
		return false;
	own->bytes += bytes;
	own->length -= bytes;
	own->capacity -= bytes;
	return true;
}

#define frame_extend_front(frame, bytes) false

INLINE bool frame_load(struct xdp_md *frame, uint32_t at, void *to, uint32_t length)
{
	if ((uint64_t)at + length > frame_length(frame))
		return false;
	memcpy(to, frame_start(frame) + at, length);
	return true;
}

INLINE bool frame_store(struct xdp_md *frame, uint32_t at, const void *from, uint32_t length)
{
	if ((uint64_t)at + length > frame_length(frame))
		return false;
	memcpy(frame_start(frame) + at, from, length);
	return true;
}

#define frame_redirect(devices, key) \
	(machine->outcome = (struct outcome){ .fate = FRAME_SENT, .link = (key) }, XDP_REDIRECT)
#define frame_broadcast(devices)                                                              \
	(machine->outcome =                                                                   \
		 (struct outcome){ .fate = FRAME_CLONED, .copies = devices##_shape.entries }, \
	 XDP_REDIRECT)

#define quick_sum(bytes, size) (-1)

/* ---- Control ---- */

/* A tail call is a return to runtime_run(), which calls the program that has been chosen. */
#define VERDICT_TAIL_CALL 100
#define go_to(frame, table, number)                          \
	do {                                                 \
		(void)(frame);                               \
		if (machine_choose_##table(machine, number)) \
			return VERDICT_TAIL_CALL;            \
	} while (0)

#define repeat(frame, count, step)                                                              \
	do {                                                                                    \
		struct xdp_md *loop_frame = (frame);                                            \
		const uint32_t loop_count = (count);                                            \
                                                                                                \
		for (uint32_t loop_turn = 0;                                                    \
		     loop_turn < loop_count && (step)(loop_turn, &loop_frame) == LOOP_CONTINUE; \
		     loop_turn++)                                                               \
			;                                                                       \
	} while (0)

INLINE long loop_while(bool goes_on)
{
	return goes_on ? LOOP_CONTINUE : LOOP_BREAK;
}

INLINE uint64_t clock_ns(void)
{
	return machine->host.clock_ns(machine->host.context);
}

#endif
