/* Floating point as users write it: in both kinds of loop, with constants, and kept in state. */
#include <spinet/handler.h>

struct summary {
	double sum;
	double mean;
	double peak;
	int64_t rounded;
	struct spin_double_complex turn;
	struct spin_float_complex small_turn;
};

SPIN_MESSAGE_STATE(struct summary);
SPIN_CHANGES_PAYLOAD;
SPIN_IN_ORDER;
SPIN_UNIT(8);

SPIN_LOOP_BODY(add_square, ctx, index, double *, sum)
{
	const double value = spin_load_double(ctx, 8 * index);

	if (spin_double_compare(ctx, value, -1.5) & (SPIN_LESS | SPIN_UNORDERED))
		return SPIN_CONTINUE;
	*sum = spin_double_add(ctx, *sum, spin_double_multiply(ctx, value, value));
	return SPIN_CONTINUE;
}

SPIN_LOOP_BODY(rotate, ctx, index, struct summary *, summary)
{
	const struct spin_double_complex by = { spin_load_double(ctx, 8 * index), 0.5 };
	const struct spin_float_complex small = { spin_double_to_float(ctx, by.real), -0.25F };

	summary->turn = spin_double_complex_add(
		ctx, by, spin_double_complex_multiply(ctx, summary->turn, by));
	summary->small_turn = spin_float_complex_add(
		ctx, small, spin_float_complex_multiply(ctx, summary->small_turn, small));
	return SPIN_CONTINUE;
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	struct summary *summary = spin_message_state(ctx);
	const uint64_t tag = spin_header(ctx)->tag;
	double sum = 0;
	double peak = 0;

	spin_loop(ctx, payload->length / 8, add_square, &sum);
	spin_loop(ctx, payload->length / 8, rotate, summary);
	for (uint32_t at = 0; at < SPIN_MAX_SEGMENT && at < payload->length; at += 8) {
		const double value = spin_load_double(ctx, at);

		peak = spin_double_max(ctx, peak, spin_double_max(ctx, value, -value));
		spin_store_double(ctx, at, spin_double_divide(ctx, value, 3));
	}
	summary->sum = spin_double_add(ctx, summary->sum, sum);
	summary->peak = spin_double_max(ctx, summary->peak, peak);
	return spin_accumulate(ctx, 0, payload->offset, 0, payload->length, tag >> 8, tag % 256);
}

SPIN_COMPLETION_HANDLER(ctx, completion)
{
	struct summary *summary = spin_message_state(ctx);

	summary->mean = spin_double_divide(
		ctx, summary->sum, spin_double_from_uint(ctx, spin_header(ctx)->length / 8));
	summary->rounded = spin_double_to_int(ctx, spin_double_add(ctx, summary->mean, 0.5));
	return spin_write(ctx, 1, 0, summary);
}
