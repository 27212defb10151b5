/* Replaces each two complex doubles, or floats if the tag is 32, by their sum and their product. */
#include <spinet/handler.h>

SPIN_CHANGES_PAYLOAD;
SPIN_UNIT(32);

#define DEFINE_BODY(type)                                                                        \
	SPIN_LOOP_BODY(on_##type##s, ctx, index, void *, unused)                                 \
	{                                                                                        \
		const uint32_t size = sizeof(type);                                              \
		const uint32_t at = 4 * size * index;                                            \
		const struct spin_##type##_complex a = { spin_load_##type(ctx, at),              \
							 spin_load_##type(ctx, at + size) };     \
		const struct spin_##type##_complex b = { spin_load_##type(ctx, at + 2 * size),   \
							 spin_load_##type(ctx, at + 3 * size) }; \
		const struct spin_##type##_complex sum = spin_##type##_complex_add(ctx, a, b);   \
		const struct spin_##type##_complex product =                                     \
			spin_##type##_complex_multiply(ctx, a, b);                               \
                                                                                                 \
		spin_store_##type(ctx, at, sum.real);                                            \
		spin_store_##type(ctx, at + size, sum.imaginary);                                \
		spin_store_##type(ctx, at + 2 * size, product.real);                             \
		spin_store_##type(ctx, at + 3 * size, product.imaginary);                        \
		return SPIN_CONTINUE;                                                            \
	}

DEFINE_BODY(float)
DEFINE_BODY(double)

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	if (spin_header(ctx)->tag == 32)
		spin_loop(ctx, payload->length / 16, on_floats, NULL);
	else
		spin_loop(ctx, payload->length / 32, on_doubles, NULL);
	return spin_deposit(ctx, payload->offset, 0, payload->length);
}
