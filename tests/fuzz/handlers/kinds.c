/* A function with every kind of parameter, state and declaration. */
#include <spinet/handler.h>

enum mode {
	SLOW = -1,
	FAST = 4,
};

struct record {
	uint64_t counts[2];
	enum mode mode : 4;
	char name[4];
	union {
		uint16_t both;
		uint8_t halves[2];
	};
	struct {
		bool seen;
		double ratio;
	} parts[2];
};

SPIN_READS_PAYLOAD;
SPIN_UNIT(8);
SPIN_MOST_SENDS(.payload = 1);
SPIN_MESSAGE_STATE(uint32_t);
SPIN_ATTACHMENT_STATE(struct record);
SPIN_PARAMETER(enum mode, mode, SLOW);
SPIN_PARAMETER(bool, on, true);
SPIN_PARAMETER(uint8_t, u8, 1);
SPIN_PARAMETER(int16_t, s16, -2);
SPIN_PARAMETER(uint64_t, u64, 0);
SPIN_PARAMETER(int64_t, s64, 0);
SPIN_ARRAY_PARAMETER(char, name, 4, "abc");
SPIN_ARRAY_PARAMETER(uint8_t, key, 3, { 1 });
SPIN_ARRAY_PARAMETER(int, list, 3, {});
SPIN_ARRAY_PARAMETER(enum mode, modes, 2, { SLOW, FAST });

SPIN_LOOP_BODY(step, ctx, i, void *, data)
{
	return spin_count(ctx, i, u8);
}

SPIN_PAYLOAD_HANDLER(ctx, payload)
{
	return spin_loop(ctx, (uint32_t)spin_attachment_state(ctx)->counts[1], step, NULL);
}
