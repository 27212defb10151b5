/* Replaces the first of each pair of words by a result. The tag is the width, plus the operation.
 */
#include <spinet/handler.h>

SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(16);

#define DEFINE_CALCULATE(type, other)                                                             \
	SPIN_INLINE uint64_t calculate_##type(const struct spin_context *ctx, uint32_t operation, \
					      uint32_t at)                                        \
	{                                                                                         \
		const type a = spin_load_##type(ctx, at);                                         \
		const type b = spin_load_##type(ctx, at + 8);                                     \
		const uint64_t word = spin_load64(ctx, at);                                       \
                                                                                                  \
		switch (operation) {                                                              \
		case SPIN_IEEE_ADD:                                                               \
			return spin_##type##_to_bits(spin_##type##_add(ctx, a, b));               \
		case SPIN_IEEE_SUBTRACT:                                                          \
			return spin_##type##_to_bits(spin_##type##_subtract(ctx, a, b));          \
		case SPIN_IEEE_MULTIPLY:                                                          \
			return spin_##type##_to_bits(spin_##type##_multiply(ctx, a, b));          \
		case SPIN_IEEE_DIVIDE:                                                            \
			return spin_##type##_to_bits(spin_##type##_divide(ctx, a, b));            \
		case SPIN_IEEE_MIN:                                                               \
			return spin_##type##_to_bits(spin_##type##_min(ctx, a, b));               \
		case SPIN_IEEE_MAX:                                                               \
			return spin_##type##_to_bits(spin_##type##_max(ctx, a, b));               \
		case SPIN_IEEE_COMPARE:                                                           \
			return spin_##type##_compare(ctx, a, b);                                  \
		case SPIN_IEEE_FROM_INT:                                                          \
			return spin_##type##_to_bits(spin_##type##_from_int(ctx, (int64_t)word)); \
		case SPIN_IEEE_FROM_UINT:                                                         \
			return spin_##type##_to_bits(spin_##type##_from_uint(ctx, word));         \
		case SPIN_IEEE_TO_INT:                                                            \
			return (uint64_t)spin_##type##_to_int(ctx, a);                            \
		case SPIN_IEEE_TO_UINT:                                                           \
			return spin_##type##_to_uint(ctx, a);                                     \
		default:                                                                          \
			return spin_##other##_to_bits(spin_##type##_to_##other(ctx, a));          \
		}                                                                                 \
	}

DEFINE_CALCULATE(float, double)
DEFINE_CALCULATE(double, float)

SPIN_LOOP_BODY(calculate, ctx, index, void *, unused)
{
	const uint64_t tag = spin_header(ctx)->tag;
	const uint32_t at = 16 * index;

	spin_store64(ctx, at,
		     tag < 64 ? calculate_float(ctx, tag % 32, at) :
				calculate_double(ctx, tag % 32, at));
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	spin_loop(ctx, payload->length / 16, calculate, NULL);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
