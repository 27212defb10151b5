/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a compiled function and the runtime agree on, and the machinery behind handler.h's macros.
 * Handlers use none of it by name. Structures here only ever grow at their ends, and calls are only
 * ever added, because users keep compiled functions across releases.
 */
#ifndef SPINET_HANDLER_ABI_H
#define SPINET_HANDLER_ABI_H

#include <stdint.h>

#include <spinet/atomic.h>
#include <spinet/element.h>
#include <spinet/handler/types.h>

#define SPIN_INLINE static inline __attribute__((always_inline, unused))
#define SPIN_UNUSED __attribute__((unused))

/* Hides a value's history from the compiler, so that it keeps a bound that the verifier needs. */
#define SPIN_OPAQUE(value) __asm__ volatile("" : "+r"(value))

enum spin_access {
	SPIN_ACCESS_NONE = 0,
	SPIN_ACCESS_READ = 1,
	SPIN_ACCESS_CHANGE = 2,
};

enum spin_intent_kind {
	SPIN_INTENT_FORWARD = 1,
	SPIN_INTENT_BRANCH = 2,
	SPIN_INTENT_SEND = 3,
	SPIN_INTENT_PUT = 4,
	SPIN_INTENT_GET = 5,
	SPIN_INTENT_SEND_WORK = 6,
};

/* Bytes of the work area. */
struct spin_range {
	uint32_t from;
	uint32_t length;
};

enum spin_source {
	SPIN_FROM_WORK = 0,
	SPIN_FROM_PAYLOAD = 1,
	SPIN_FROM_OBJECT = 2,
};

/* A send that a handler asks for, which is carried out once it has returned. */
struct spin_intent {
	uint32_t kind;
	uint32_t to_sender;
	struct spin_address to;
	uint64_t tag;
	union {
		struct spin_branch branch;
		struct spin_transfer transfer;
		uint32_t object_size;
		struct spin_range work;
	};
};

#define SPIN_TRACE_FORMAT 64
#define SPIN_TRACE_VALUES 4

struct spin_trace_line {
	char format[SPIN_TRACE_FORMAT];
	uint64_t values[SPIN_TRACE_VALUES];
};

/* Operands and results are the bits of numbers, or integers. */
enum spin_ieee_operation {
	SPIN_IEEE_ADD = 0,
	SPIN_IEEE_SUBTRACT = 1,
	SPIN_IEEE_MULTIPLY = 2,
	SPIN_IEEE_DIVIDE = 3,
	SPIN_IEEE_MIN = 4,
	SPIN_IEEE_MAX = 5,
	SPIN_IEEE_COMPARE = 6,
	SPIN_IEEE_FROM_INT = 7,
	SPIN_IEEE_FROM_UINT = 8,
	SPIN_IEEE_TO_INT = 9,
	SPIN_IEEE_TO_UINT = 10,
	SPIN_IEEE_TO_OTHER_WIDTH = 11,
};

union spin_binary32 {
	float number;
	uint32_t bits;
};

union spin_binary64 {
	double number;
	uint64_t bits;
};

#define SPIN_ON_FLOATS(ctx, name, a, b)                                           \
	spin_call_binary32((ctx)->frame, SPIN_IEEE_##name, spin_float_to_bits(a), \
			   spin_float_to_bits(b))
#define SPIN_ON_DOUBLES(ctx, name, a, b)                                           \
	spin_call_binary64((ctx)->frame, SPIN_IEEE_##name, spin_double_to_bits(a), \
			   spin_double_to_bits(b))

/* A call takes five registers and no pointer; what does not fit is passed here. */
struct spin_arguments {
	uint8_t object_bytes[SPIN_MAX_OBJECT];
	union {
		struct spin_blocks blocks;
		struct spin_list list;
		struct spinet_atomic atomic;
		struct spinet_combination combination;
		struct spin_intent intent;
		struct spin_trace_line trace;
		uint64_t unknown;
	};
};

/* The call parameters lie so far from a context's `header_data`. */
#define SPIN_CALL_PARAMETERS_AT (SPIN_MAX_HEADER_DATA + SPIN_MAX_OBJECT)

struct xdp_md;

/*
 * It lives on the runtime's stack. Handlers are verified as part of their caller, so the verifier
 * knows what each pointer may reach, and a function needs no maps of its own.
 */
struct spin_context {
	struct xdp_md *frame;
	struct spin_arguments *arguments;
	const struct spin_header *header;
	const uint8_t *header_data; /* SPIN_MAX_HEADER_DATA + SPIN_MAX_OBJECT bytes */
	uint8_t *payload;	    /* SPIN_MAX_SEGMENT + 8 bytes */
	void *message_state;
	void *connection_state;
	void *attachment_state;
	uint8_t *work; /* SPIN_WORK_SIZE + 8 bytes */
};

#ifdef SPIN_SHARED_OBJECT
/* In a shared object each call is a pointer that the loader sets, so it needs no outside symbol. */
#define SPIN_HIDDEN	__attribute__((visibility("default")))
#define SPIN_CALL(name) SPIN_HIDDEN(*spin_call_##name)
#else
/* Hidden functions are linked across objects, yet verified in their caller's context. */
#define SPIN_HIDDEN	__attribute__((visibility("hidden")))
/* The calls are global BPF functions: each is verified once, however often it is used. */
#define SPIN_CALL(name) spin_call_##name
#endif

int SPIN_CALL(match)(struct xdp_md *frame, uint64_t tag);
uint64_t SPIN_CALL(region_size)(struct xdp_md *frame, uint32_t region);
int SPIN_CALL(copy_out)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t from,
			uint32_t length);
int SPIN_CALL(copy_in)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t to,
		       uint32_t length);
int SPIN_CALL(scatter)(struct xdp_md *frame, uint32_t region);
int SPIN_CALL(gather)(struct xdp_md *frame, uint32_t region);
int SPIN_CALL(scatter_list)(struct xdp_md *frame, uint32_t region);
int SPIN_CALL(gather_list)(struct xdp_md *frame, uint32_t region);
int SPIN_CALL(read)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t size);
int SPIN_CALL(write)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t size);
int SPIN_CALL(fetch)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t to,
		     uint32_t length);
int SPIN_CALL(place)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t from,
		     uint32_t length);
uint64_t SPIN_CALL(atomic)(struct xdp_md *frame, uint32_t region, uint64_t offset);
int SPIN_CALL(send)(struct xdp_md *frame);
int SPIN_CALL(count)(struct xdp_md *frame, uint32_t counter, uint64_t amount);
int SPIN_CALL(event)(struct xdp_md *frame, uint64_t tag, uint64_t value);
uint64_t SPIN_CALL(clock)(struct xdp_md *frame);
int SPIN_CALL(trace)(struct xdp_md *frame);
int SPIN_CALL(violation)(struct xdp_md *frame);
int SPIN_CALL(accumulate)(struct xdp_md *frame, uint32_t region, uint64_t offset, uint32_t from,
			  uint32_t length);
uint64_t SPIN_CALL(binary32)(struct xdp_md *frame, uint32_t operation, uint64_t a, uint64_t b);
uint64_t SPIN_CALL(binary64)(struct xdp_md *frame, uint32_t operation, uint64_t a, uint64_t b);
int SPIN_CALL(emit)(struct xdp_md *frame, uint32_t source, uint32_t from, uint32_t length);
int SPIN_CALL(fail)(struct xdp_md *frame, uint32_t status);
int SPIN_CALL(has_parameters)(struct xdp_md *frame);

/* An object carries its preprocessed source. Loaders and linkers skip a section of this name. */
#define SPIN_SOURCE_SECTION ".debug_spinet_source"
#ifdef SPIN_SOURCE
__asm__(".pushsection " SPIN_SOURCE_SECTION ", \"\", @progbits\n"
	".incbin \"" SPIN_SOURCE "\"\n"
	".popsection");
#endif

SPIN_HIDDEN int spin_header_handler(const struct spin_context *ctx,
				    const struct spin_header *header);
SPIN_HIDDEN int spin_payload_handler(const struct spin_context *ctx,
				     const struct spin_payload *payload);
SPIN_HIDDEN int spin_completion_handler(const struct spin_context *ctx,
					const struct spin_completion *completion);

/* The arguments of these macros are types and the names of parameters. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define SPIN_DEFINE_HANDLER(symbol, ctx, type, argument)                   \
	SPIN_HIDDEN int symbol(const struct spin_context *ctx SPIN_UNUSED, \
			       const type *argument SPIN_UNUSED)

/* The null pointer carries the type, so that the loader knows the state's size and its fields. */
#define SPIN_DEFINE_STATE(scope, type, limit)                                  \
	SPIN_INLINE type *spin_##scope##_state(const struct spin_context *ctx) \
	{                                                                      \
		return (type *)ctx->scope##_state;                             \
	}                                                                      \
	_Static_assert(sizeof(type) <= limit, "this state is over " #limit);   \
	type *const spin_declared_##scope##_state = 0

/* The loader may change the constant, so the compiler must not know what is copied from it. */
#define SPIN_DEFINE_CALL_PARAMETERS(type, ...)                                         \
	_Static_assert(sizeof(type) <= SPIN_MAX_CALL_PARAMETERS,                       \
		       "these parameters are over SPIN_MAX_CALL_PARAMETERS");          \
	extern const type spin_declared_call_parameters;                               \
	SPIN_INLINE const type *spin_call_parameters(const struct spin_context *ctx)   \
	{                                                                              \
		return (const type *)spin_find_parameters(                             \
			ctx, (const volatile uint8_t *)&spin_declared_call_parameters, \
			sizeof(type));                                                 \
	}                                                                              \
	const type spin_declared_call_parameters __attribute__((aligned(8))) = __VA_ARGS__

/* Without the declaration, the compiler's error quotes this name. */
#define SPIN_PAYLOAD(ctx) needs_SPIN_READS_PAYLOAD_or_SPIN_CHANGES_PAYLOAD(ctx)

#define SPIN_DEFINE_PAYLOAD_ACCESS(byte, access)                       \
	SPIN_INLINE byte *SPIN_PAYLOAD(const struct spin_context *ctx) \
	{                                                              \
		return ctx->payload;                                   \
	}                                                              \
	enum {                                                         \
		spin_payload_access = (access)                         \
	};                                                             \
	const uint32_t spin_declared_access = (access)

/* A word of the payload may lie anywhere. Told so, the BPF target would move it bytewise. */
#ifdef __bpf__
#define SPIN_PAYLOAD_WORD __attribute__((may_alias))
#else
#define SPIN_PAYLOAD_WORD __attribute__((may_alias, aligned(1)))
#endif

#define SPIN_LOAD(type, ctx, offset)                                                   \
	({                                                                             \
		typedef type SPIN_PAYLOAD_WORD spin_word;                              \
		*(const spin_word *)(SPIN_PAYLOAD(ctx) + spin_payload_offset(offset)); \
	})

#define SPIN_STORE(type, ctx, offset, value)                                            \
	({                                                                              \
		typedef type SPIN_PAYLOAD_WORD spin_word;                               \
		_Static_assert((int)spin_payload_access == (int)SPIN_ACCESS_CHANGE,     \
			       "a store needs SPIN_CHANGES_PAYLOAD");                   \
		*(spin_word *)((ctx)->payload + spin_payload_offset(offset)) = (value); \
		(void)0;                                                                \
	})

/* No item of such a size lies across the end of the payload or of the work area. */
#define SPIN_ITEM_AT(type, index)                                                \
	({                                                                       \
		_Static_assert(SPIN_MAX_SEGMENT % sizeof(type) == 0,             \
			       "an item's size is a power of two, up to 4,096"); \
		(uint64_t)(index) * sizeof(type);                                \
	})

/* clang-format off */
#define SPIN_ITEM(type, ctx, index)                                                             \
	((__typeof__(_Generic(SPIN_PAYLOAD(ctx), uint8_t *: (type *)0, default: (const type *)0))) \
	 (SPIN_PAYLOAD(ctx) + spin_payload_offset(SPIN_ITEM_AT(type, index))))
/* clang-format on */

#define SPIN_WORK_LOAD(type, ctx, offset)                          \
	({                                                         \
		typedef type SPIN_PAYLOAD_WORD spin_word;          \
		*(const spin_word *)spin_work_at((ctx), (offset)); \
	})

#define SPIN_WORK_STORE(type, ctx, offset, value)                      \
	({                                                             \
		typedef type SPIN_PAYLOAD_WORD spin_word;              \
		*(spin_word *)spin_work_at((ctx), (offset)) = (value); \
		(void)0;                                               \
	})

#define SPIN_DEFINE_LOOP_BODY(name, ctx, index, data_type, data)                                \
	SPIN_INLINE int name(const struct spin_context *, uint32_t, data_type);                 \
	static long name##_step(uint32_t spin_turn, const struct spin_loop *spin_state)         \
	{                                                                                       \
		return spin_loop_verdict(                                                       \
			name(spin_state->context, spin_turn, (data_type)spin_state->argument)); \
	}                                                                                       \
	SPIN_INLINE int name(const struct spin_context *ctx SPIN_UNUSED,                        \
			     uint32_t index SPIN_UNUSED, data_type data SPIN_UNUSED)

/* NOLINTEND(bugprone-macro-parentheses) */

/* Functions are C, but a header that one shares with a C++ application may include this. */
#ifdef __cplusplus
#define SPIN_SIZE_OF(object) ((uint32_t)sizeof(*(object)))
#else
#define SPIN_SIZE_OF(object)                                                                  \
	((uint32_t)(sizeof(*(object)) +                                                       \
		    0 * sizeof(struct {                                                       \
			    _Static_assert(sizeof(*(object)) <= SPIN_MAX_OBJECT,              \
					   "this object is over SPIN_MAX_OBJECT, 256 bytes"); \
			    char fits;                                                        \
		    })))
#endif

/* Copies *object to where a call finds it, and gives its size. */
#define SPIN_PASS_OBJECT(ctx, object)                                                   \
	(__builtin_memcpy((ctx)->arguments->object_bytes, (object), sizeof(*(object))), \
	 SPIN_SIZE_OF(object))

/* The values come first, as working one out may be a call that passes its arguments here too. */
#define SPIN_TRACE(ctx, text, a, b, c, d, ...)                                \
	({                                                                    \
		const uint64_t spin_first = (uint64_t)(a);                    \
		const uint64_t spin_second = (uint64_t)(b);                   \
		const uint64_t spin_third = (uint64_t)(c);                    \
		const uint64_t spin_fourth = (uint64_t)(d);                   \
		struct spin_trace_line *spin_line = &(ctx)->arguments->trace; \
		_Static_assert(sizeof("" text) <= SPIN_TRACE_FORMAT,          \
			       "a trace format is 63 bytes at most");         \
		__builtin_memcpy(spin_line->format, text, sizeof(text));      \
		spin_line->values[0] = spin_first;                            \
		spin_line->values[1] = spin_second;                           \
		spin_line->values[2] = spin_third;                            \
		spin_line->values[3] = spin_fourth;                           \
		(void)spin_call_trace((ctx)->frame);                          \
	})

SPIN_INLINE uint64_t spin_payload_offset(uint64_t offset)
{
	SPIN_OPAQUE(offset);
	return offset & (SPIN_MAX_SEGMENT - 1);
}

SPIN_INLINE uint8_t *spin_work_at(const struct spin_context *ctx, uint64_t offset)
{
	if (!__builtin_constant_p(offset))
		SPIN_OPAQUE(offset);
	return ctx->work + (offset & (SPIN_WORK_SIZE - 1));
}

SPIN_INLINE const uint8_t *spin_header_data_at(const struct spin_context *ctx, uint64_t offset)
{
	SPIN_OPAQUE(offset);
	return ctx->header_data + (offset & (SPIN_MAX_HEADER_DATA - 1));
}

/* The parameters that the message or its stage has brought; else a copy of the function's own. */
SPIN_INLINE const void *spin_find_parameters(const struct spin_context *ctx,
					     const volatile uint8_t *own, uint32_t size)
{
	typedef uint64_t __attribute__((may_alias)) spin_word;
	uint8_t *place = (uint8_t *)ctx->header_data + SPIN_CALL_PARAMETERS_AT;

	if (spin_call_has_parameters(ctx->frame) > 0)
		return place;
	for (uint64_t at = 0; at + 8 <= size; at += 8)
		*(spin_word *)(place + at) = *(const volatile spin_word *)(own + at);
	for (uint64_t at = size & ~7U; at < size; at++)
		place[at] = own[at];
	return place;
}

SPIN_INLINE struct spin_intent *spin_begin_intent(const struct spin_context *ctx, uint32_t kind,
						  const struct spin_address *to)
{
	struct spin_intent *intent = &ctx->arguments->intent;

	intent->kind = kind;
	intent->to_sender = !to;
	if (to)
		intent->to = *to;
	return intent;
}

SPIN_INLINE int spin_send_object(const struct spin_context *ctx, const struct spin_address *to,
				 uint64_t tag, uint32_t size)
{
	struct spin_intent *intent = spin_begin_intent(ctx, SPIN_INTENT_SEND, to);

	intent->tag = tag;
	intent->object_size = size;
	return spin_call_send(ctx->frame);
}

/* The verifier keeps track of values on the stack, but not of those in a map. */
SPIN_INLINE uint64_t spin_through_map(const struct spin_context *ctx, uint64_t value)
{
	volatile uint64_t *cell = &ctx->arguments->unknown;

	*cell = value;
	return *cell;
}

/* The size of the integer that a pointer points to, or 0. */
#ifdef __cplusplus
#define SPIN_INTEGER_SIZE(pointer) 0U
#else
#define SPIN_INTEGER_SIZE(pointer)                                                            \
	_Generic((pointer), uint64_t * : 8U, int64_t * : 8U, uint32_t * : 4U, int32_t * : 4U, \
		 default : 0U)
#endif

/*
 * Newer kernels verify a loop's body until a turn teaches them nothing, which never happens while
 * they can follow a sum. Only a local variable is touched, as other CPUs may be changing state.
 */
SPIN_INLINE void *spin_loop_data(const struct spin_context *ctx, void *data, uint32_t size)
{
	const int is_local = __builtin_object_size(data, 0) != SIZE_MAX;

	if (is_local && size == sizeof(uint64_t))
		*(uint64_t *)data = spin_through_map(ctx, *(uint64_t *)data);
	if (is_local && size == sizeof(uint32_t))
		*(uint32_t *)data = (uint32_t)spin_through_map(ctx, *(uint32_t *)data);
	return data;
}

/* The compiler knows that a bool in memory is 0 or 1, and relies on it. The verifier does not. */
SPIN_INLINE long spin_loop_verdict(int verdict)
{
	uint64_t ends = verdict ? SPIN_BREAK : SPIN_CONTINUE;

	if (!__builtin_constant_p(ends))
		SPIN_OPAQUE(ends);
	return (long)(ends & 1);
}

struct spin_loop {
	const struct spin_context *context;
	void *argument;
};

typedef long spin_loop_step(uint32_t index, const struct spin_loop *loop);

/* bpf_loop: the one kernel helper that a function calls itself, as its body cannot be passed on. */
#define SPIN_LOOP_HELPER 181

SPIN_INLINE int spin_run_loop(const struct spin_context *ctx, uint32_t count, spin_loop_step *step,
			      void *data)
{
	struct spin_loop loop = { .context = ctx, .argument = data };

	if (count > SPIN_MAX_LOOP)
		return spin_call_violation(ctx->frame);
#ifdef __bpf__
	typedef long helper(uint32_t, spin_loop_step *, struct spin_loop *, uint64_t);

	((helper *)SPIN_LOOP_HELPER)(count, step, &loop, 0); /* NOLINT(performance-no-int-to-ptr) */
#else
	for (uint32_t index = 0; index < count && step(index, &loop) == SPIN_CONTINUE; index++)
		;
#endif
	return SPIN_SUCCESS;
}

#endif
