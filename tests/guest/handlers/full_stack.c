/* Each handler takes all the stack that it is promised, and makes the deepest calls from there. */
#include <spinet/handler.h>

SPIN_CHANGES_PAYLOAD;
SPIN_MOST_SENDS(.header = 1, .payload = 1, .completion = 1);
SPIN_MOST_EVENTS(.header = 1, .payload = 1, .completion = 1);

SPIN_INLINE int call_deeply(const struct spin_context *ctx)
{
	const struct spin_blocks blocks = { .stride = 16, .block = 8, .length = 64 };
	const uint64_t tag = spin_header(ctx)->tag;
	volatile uint64_t ballast[29];

	for (uint32_t i = 0; i < 29; i++)
		ballast[i] = tag;
	spin_match(ctx, tag);
	spin_deposit(ctx, tag, 0, 64);
	spin_copy_in(ctx, 0, tag, 0, 64);
	spin_scatter(ctx, 0, &blocks);
	spin_gather(ctx, 0, &blocks);
	spin_scatter_list(ctx, 0, &(struct spin_list){ .length = 64 });
	spin_gather_list(ctx, 0, &(struct spin_list){ .length = 64 });
	spin_accumulate(ctx, 0, tag, 0, 64, SPINET_PRODUCT, SPINET_DOUBLE_COMPLEX);
	spin_write(ctx, 0, spin_region_add(ctx, 0, 0, 1), &spin_header(ctx)->tag);
	spin_forward(ctx, SPIN_SENDER, tag);
	spin_fetch(ctx, 0, tag, 0, 64);
	spin_place(ctx, 0, tag, 0, 64);
	spin_count(ctx, 1, spin_double_to_uint(ctx, spin_float_to_double(ctx, 1)));
	spin_trace(ctx, "deep");
	return spin_post_event(ctx, tag, ballast[28]);
}

SPIN_HEADER_HANDLER(ctx, header)
{
	return call_deeply(ctx);
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	return call_deeply(ctx);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	return call_deeply(ctx);
}
