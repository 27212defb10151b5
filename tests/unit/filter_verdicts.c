/* The verdicts of handlers/filter.c, on a mock runtime. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <spinet/handler.h>

/* The loader is not here to set them. */
#undef SPIN_PARAMETER
#define SPIN_PARAMETER(type, name, initial) static type name = (initial)

#include "../../handlers/filter.c" /* NOLINT(bugprone-suspicious-include) */

static uint32_t deposited;

int spin_call_copy_out(struct xdp_md *frame SPIN_UNUSED, uint32_t region SPIN_UNUSED,
		       uint64_t offset SPIN_UNUSED, uint32_t from SPIN_UNUSED, uint32_t length)
{
	deposited += length;
	return SPIN_SUCCESS;
}

/* Runs a message of one segment, and checks that it is counted once, and rightly. */
static int run(uint32_t length, uint64_t its_tag, bool on_flow)
{
	static _Alignas(8) uint8_t bytes[16] = { 0x12, 0x34, 0x56, 0x78 };
	const struct spin_header header = { .length = length,
					    .tag = its_tag,
					    .source.endpoint = { on_flow ? '\0' : 'a' } };
	struct verdicts counts = {};
	const struct spin_context ctx = { .header = &header,
					  .payload = bytes,
					  .attachment_state = &counts };
	int verdict = spin_header_handler(&ctx, &header);

	deposited = 0;
	if (verdict == SPIN_PROCESS_DATA) {
		verdict = spin_payload_handler(&ctx, &(struct spin_payload){ .length = length });
		assert_int_equal(deposited, verdict == SPIN_SUCCESS ? length : 0);
	}
	assert_int_equal(counts.passed, verdict == SPIN_DEPOSIT || verdict == SPIN_SUCCESS);
	assert_int_equal(counts.passed + counts.dropped, 1);
	return verdict;
}

static int reset(void **state SPIN_UNUSED)
{
	shortest = tag = tag_mask = value = mask = 0;
	longest = UINT64_MAX;
	invert = false;
	return 0;
}

static void the_header_decides_on_length_and_tag(void **state SPIN_UNUSED)
{
	assert_int_equal(run(0, 9, false), SPIN_DEPOSIT);
	shortest = 2, longest = 3;
	assert_int_equal(run(1, 0, false), SPIN_DROP);
	assert_int_equal(run(2, 0, false), SPIN_DEPOSIT);
	assert_int_equal(run(3, 0, false), SPIN_DEPOSIT);
	assert_int_equal(run(4, 0, false), SPIN_DROP);
	tag = 0x10;
	assert_int_equal(run(2, 0x11, false), SPIN_DROP);
	tag_mask = 0xf0;
	assert_int_equal(run(2, 0x11, false), SPIN_DEPOSIT);
	invert = true;
	assert_int_equal(run(2, 0x11, false), SPIN_DROP);
	assert_int_equal(run(4, 0x11, false), SPIN_DEPOSIT);
}

static void the_first_segment_decides_on_the_field(void **state SPIN_UNUSED)
{
	offset = 1, width = 2, value = 0x3456;
	assert_int_equal(run(3, 0, false), SPIN_SUCCESS);
	assert_int_equal(run(2, 0, false), SPIN_FAIL);
	assert_int_equal(run(0, 0, false), SPIN_DROP);
	value = 0x3400;
	assert_int_equal(run(4, 0, false), SPIN_FAIL);
	assert_int_equal(run(4, 0, true), SPIN_DROP);
	mask = 0xff00;
	assert_int_equal(run(4, 0, true), SPIN_SUCCESS);
	invert = true;
	assert_int_equal(run(4, 0, true), SPIN_DROP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_header_decides_on_length_and_tag, reset),
		cmocka_unit_test_setup(the_first_segment_decides_on_the_field, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
