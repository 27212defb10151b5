/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All that the runtime asks of its platform, as the kernel gives it. */
#ifndef SPINET_BPF_PLATFORM_KERNEL_H
#define SPINET_BPF_PLATFORM_KERNEL_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/*
 * A function that is verified once, whoever calls it. It takes at most five scalars, or the frame,
 * and must not be called under a lock.
 */
#define GLOBAL __attribute__((noinline))

/* The same for a call of the handler API, which a function's object names. */
#define API GLOBAL

#define PROGRAM SEC("xdp")

/* Declares a user's handler. The traits say which exist, so this only satisfies the linker. */
#define LINK_HANDLER(kind, symbol, type)                                       \
	__attribute__((weak)) SPIN_DEFINE_HANDLER(symbol, ctx, type, argument) \
	{                                                                      \
		return SPIN_SUCCESS;                                           \
	}

/* The loader may set such a constant; the verifier then prunes what it rules out. */
#define LOAD_TIME_CONSTANT const volatile

#define DEFINE_MAP(name, kind, entries, key_bytes, value_bytes, flags) \
	struct {                                                       \
		__uint(type, BPF_MAP_TYPE_##kind);                     \
		__uint(max_entries, entries);                          \
		__uint(key_size, key_bytes);                           \
		__uint(value_size, value_bytes);                       \
		__uint(map_flags, flags);                              \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

#define DEFINE_MAP_OF_MAPS(name, count, kind, entries, key_bytes, value_bytes, flags) \
	struct {                                                                      \
		__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                             \
		__uint(max_entries, count);                                           \
		__type(key, uint32_t);                                                \
		__array(                                                              \
			values, struct {                                              \
				__uint(type, BPF_MAP_TYPE_##kind);                    \
				__uint(max_entries, entries);                         \
				__uint(key_size, key_bytes);                          \
				__uint(value_size, value_bytes);                      \
				__uint(map_flags, flags);                             \
			});                                                           \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

struct lock {
	struct bpf_spin_lock word;
	uint32_t rest_of_cache_line[15];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, LOCKS);
	__type(key, uint32_t);
	__type(value, struct lock);
} locks SEC(".maps");

struct node_state spinet_node;

DEFINE_MAP(runs, PERCPU_ARRAY, 1, 4, sizeof(struct run), 0);
DEFINE_MAP(workspaces, PERCPU_ARRAY, 1, 4, sizeof(struct workspace), 0);
DEFINE_MAP(programs, PROG_ARRAY, PROGRAMS, 4, 4, 0);
DEFINE_MAP_OF_MAPS(heaps, NODE_HEAPS, ARRAY, 1, 4, CHUNK_SIZE, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
DEFINE_MAP_OF_MAPS(alarms, NODE_HEAPS, RINGBUF, 4096, 0, 0, 0);
DEFINE_MAP_OF_MAPS(trace_rings, NODE_TRACERS, RINGBUF, 4096, 0, 0, 0);

char spinet_license[] SEC("license") = "Dual BSD/GPL";

/* ---- What the verifier needs ---- */

/* Hides a value's history, so that the compiler keeps a bound that it could prove needless. */
#define OPAQUE(value) SPIN_OPAQUE(value)

/* For a look-up that cannot fail: leaves the calling BPF function where the verifier thinks so. */
#define NEVER_NULL(pointer) __asm__ volatile("if %0 != 0 goto +2\n r0 = 0\n exit" : "+r"(pointer))

/* ---- Memory that other CPUs share ---- */

/* BPF has no fences and no acquire or release: only an atomic whose result is used orders. */
#define ORDERED(operation)                                    \
	({                                                    \
		__typeof__(operation) old = operation;        \
		__asm__ volatile("" : : "r"(old) : "memory"); \
		old;                                          \
	})
#define atomic_add(place, value)  ORDERED(__sync_fetch_and_add(&(place), (value)))
#define atomic_or(place, value)	  ORDERED(__sync_fetch_and_or(&(place), (value)))
#define atomic_and(place, value)  ORDERED(__sync_fetch_and_and(&(place), (value)))
#define atomic_swap(place, value) ORDERED(__sync_lock_test_and_set(&(place), (value)))
#define atomic_compare_swap(place, expected, value) \
	ORDERED(__sync_val_compare_and_swap(&(place), (expected), (value)))
#define atomic_load(place) atomic_compare_swap(place, 0, 0)

INLINE struct lock *lock_acquire(uint32_t number)
{
	struct lock *lock = bpf_map_lookup_elem(&locks, &number);

	NEVER_NULL(lock);
	bpf_spin_lock(&lock->word);
	return lock;
}

INLINE void lock_release(struct lock *lock)
{
	bpf_spin_unlock(&lock->word);
}

/* ---- Maps ---- */

#define map_find(map, key)	    bpf_map_lookup_elem(&(map), (key))
#define map_insert(map, key, value) (bpf_map_update_elem(&(map), (key), (value), BPF_NOEXIST) == 0)
#define map_pop(map, value)	    (bpf_map_pop_elem(&(map), (value)) == 0)

/* The only element of an array, or this CPU's. */
#define map_only(map)                                        \
	({                                                   \
		const uint32_t only_key = 0;                 \
		void *only_value = map_find(map, &only_key); \
		NEVER_NULL(only_value);                      \
		only_value;                                  \
	})

INLINE struct run *this_run(void)
{
	return map_only(runs);
}

INLINE struct workspace *this_workspace(void)
{
	return map_only(workspaces);
}

/* NULL beyond the heap's end, and once it is closed. */
INLINE uint8_t *heap_chunk(uint32_t heap, uint32_t chunk)
{
	void *chunks = map_find(heaps, &heap);

	return chunks ? bpf_map_lookup_elem(chunks, &chunk) : NULL;
}

/* Makes the descriptor that a heap's owner sleeps on readable. */
INLINE void sound_alarm(uint32_t heap)
{
	void *alarm = map_find(alarms, &heap);

	if (alarm)
		bpf_ringbuf_output(alarm, &heap, sizeof(heap), BPF_RB_FORCE_WAKEUP);
}

/* Room in a tracer's ring, or NULL. It must be submitted before a call or a return. */
INLINE void *ring_reserve(uint32_t tracer, const uint32_t size)
{
	void *ring = map_find(trace_rings, &tracer);

	return ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;
}

#define ring_submit(tracer, record) bpf_ringbuf_submit((record), BPF_RB_NO_WAKEUP)

/* ---- Frames ---- */

/* Whether the frame's UDP checksum is somebody else's business. */
#define frame_is_vouched(frame) false

/* Both are void after a resize, and in a loop's body. */
INLINE uint8_t *frame_start(const struct xdp_md *frame)
{
	return (uint8_t *)(uintptr_t)frame->data; /* NOLINT(performance-no-int-to-ptr) */
}

INLINE uint8_t *frame_end(const struct xdp_md *frame)
{
	return (uint8_t *)(uintptr_t)frame->data_end; /* NOLINT(performance-no-int-to-ptr) */
}

/* No frame here has fragments. The verifier allows this difference only in 64 bits. */
INLINE uint32_t frame_length(const struct xdp_md *frame)
{
	uint64_t length = (uint64_t)(frame_end(frame) - frame_start(frame));

	OPAQUE(length);
	return (uint32_t)length;
}

INLINE uint32_t frame_ifindex(const struct xdp_md *frame)
{
	return frame->ingress_ifindex;
}

/* It is normal for a frame not to grow. */
INLINE bool frame_resize(struct xdp_md *frame, uint32_t length)
{
	const int32_t change = (int32_t)(length - frame_length(frame));

	return change == 0 || bpf_xdp_adjust_tail(frame, change) == 0;
}

INLINE bool frame_trim_front(struct xdp_md *frame, uint32_t bytes)
{
	return bpf_xdp_adjust_head(frame, (int32_t)bytes) == 0;
}

/* Drivers leave about 200 bytes before a frame, even where they leave none behind it. */
INLINE bool frame_extend_front(struct xdp_md *frame, uint32_t bytes)
{
	return bpf_xdp_adjust_head(frame, -(int32_t)bytes) == 0;
}

#define frame_load(frame, at, to, length) (bpf_xdp_load_bytes(frame, at, to, length) == 0)
#define frame_store(frame, at, from, length) \
	(bpf_xdp_store_bytes(frame, at, (void *)(from), length) == 0)

/* Each gives the verdict that sends the frame: out of one device, or a copy out of each. */
#define frame_redirect(devices, key) ((int)bpf_redirect_map(&(devices), (key), XDP_DROP))
#define frame_broadcast(devices)     ((int)bpf_redirect_map(&(devices), 0, BPF_F_BROADCAST))

/*
 * The ones'-complement sum with the CPU's carry flag, or a negative number. Before Linux 6.13 the
 * helper takes only 512 bytes, and copies them first: refusing more is how such a kernel shows.
 */
#define quick_sum(bytes, size) bpf_csum_diff(NULL, 0, (void *)(bytes), (size), 0)

/* ---- Control ---- */

/* Returns only if there is no such program. */
#define go_to(frame, table, number) bpf_tail_call((frame), &(table), (number))

/* Runs step(index, &frame) until it returns LOOP_BREAK. The body is verified only once. */
#define repeat(frame, count, step)                         \
	do {                                               \
		struct xdp_md *loop_frame = (frame);       \
		bpf_loop((count), (step), &loop_frame, 0); \
	} while (0)

/* The verifier knows nothing of what a global function returns, but a step must return 0 or 1. */
INLINE long loop_while(bool goes_on)
{
	uint64_t verdict = goes_on ? LOOP_CONTINUE : LOOP_BREAK;

	OPAQUE(verdict);
	return (long)(verdict & 1);
}

INLINE uint64_t clock_ns(void)
{
	return bpf_ktime_get_ns();
}

#endif
