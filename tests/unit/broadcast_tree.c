/* The trees that handlers/broadcast.c builds, walked on a mock runtime. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "../../handlers/broadcast.c" /* NOLINT(bugprone-suspicious-include) */

static struct spin_arguments arguments;
static struct spin_intent intents[MOST_CHILDREN];
static uint32_t intent_count;

/* Host N has the byte N all through its address. */
static uint8_t hosts[SPIN_MAX_HEADER_DATA + SPIN_MAX_OBJECT];

struct tree {
	uint32_t visits[SPIN_MAX_BRANCH_HOSTS];
	uint32_t most_children;
	uint32_t steps; /* until the last host has it, if each sends one copy a step */
};

int spin_call_send(struct xdp_md *frame SPIN_UNUSED)
{
	assert_true(intent_count < spin_declared_sends.header);
	intents[intent_count++] = arguments.intent;
	return SPIN_SUCCESS;
}

static struct memory memory;
static struct place place;
static uint64_t clock_ns = 1000;
static uint32_t failure;

uint64_t spin_call_clock(struct xdp_md *frame SPIN_UNUSED)
{
	return clock_ns;
}

int spin_call_fail(struct xdp_md *frame SPIN_UNUSED, uint32_t status)
{
	failure = status;
	return SPIN_FAIL;
}

int spin_call_violation(struct xdp_md *frame SPIN_UNUSED)
{
	fail_msg("a violation");
	return SPIN_VIOLATION;
}

static struct spin_context context_with(const uint8_t *data)
{
	return (struct spin_context){ .arguments = &arguments,
				      .header_data = data,
				      .message_state = &place,
				      .attachment_state = &memory };
}

static int handle(uint64_t length, const uint8_t *data, uint32_t data_length)
{
	const struct spin_context ctx = context_with(data);
	const struct spin_header header = { .length = length, .data_length = data_length };

	intent_count = 0;
	return spin_header_handler(&ctx, &header);
}

static void walk(struct tree *tree, uint64_t length, uint32_t host, uint32_t below, uint32_t step)
{
	struct spin_intent children[MOST_CHILDREN];
	uint32_t count;

	assert_int_equal(handle(length, hosts + host * 16, below * 16), SPIN_DEPOSIT);
	count = intent_count;
	memcpy(children, intents, sizeof(children));
	tree->visits[host]++;
	tree->most_children = count > tree->most_children ? count : tree->most_children;
	tree->steps = step > tree->steps ? step : tree->steps;

	for (uint32_t i = 0; i < count; i++) {
		const struct spin_branch *branch = &children[i].branch;
		struct spin_address expected = {};

		memset(expected.host, (int)(host + branch->first), sizeof(expected.host));
		assert_memory_equal(&children[i].to, &expected, sizeof(expected));
		assert_int_equal(branch->data_offset, branch->first * 16);
		assert_int_equal(branch->data_length, (branch->hosts - 1) * 16);
		assert_true(branch->first + branch->hosts - 1 <= below);
		walk(tree, length, host + branch->first, branch->hosts - 1, step + i + 1);
	}
}

static void every_host_is_reached_once(void **state SPIN_UNUSED)
{
	for (size_t i = 0; i < sizeof(hosts); i++)
		hosts[i] = (uint8_t)(i / 16 + 1);
	for (uint32_t below = 0; below < SPIN_MAX_BRANCH_HOSTS; below++) {
		struct tree binomial = {}, binary = {};

		walk(&binomial, 4096, 0, below, 0);
		walk(&binary, 4097, 0, below, 0);
		for (uint32_t host = 0; host < SPIN_MAX_BRANCH_HOSTS; host++) {
			assert_int_equal(binomial.visits[host], host <= below);
			assert_int_equal(binary.visits[host], host <= below);
		}
		assert_int_equal(binomial.steps, below ? 32 - __builtin_clz(below) : 0);
		assert_int_equal(binary.most_children, below < 2 ? below : 2);
	}
}

static void a_malformed_list_fails(void **state SPIN_UNUSED)
{
	assert_int_equal(handle(8, hosts, 17), SPIN_FAIL);
	assert_int_equal(handle(8, hosts, SPIN_MAX_BRANCH_HOSTS * 16), SPIN_FAIL);
}

/* Returns why the copy is refused, if it is. If not, it ends with `status`. */
static uint32_t offer(uint64_t number, uint32_t age_ms, uint32_t status)
{
	const struct stamp stamp = { .mark = STAMP_MARK, .age_ms = age_ms, .number = number };
	const struct spin_context ctx = context_with(hosts);

	failure = SPINET_HANDLER_FAILED;
	memcpy(hosts, &stamp, sizeof(stamp));
	if (handle(8, hosts, sizeof(stamp)) != SPIN_PROCESS_DATA)
		return failure;
	spin_completion_handler(&ctx, &(struct spin_completion){ .status = status });
	return SPINET_OK;
}

static void a_host_takes_one_copy(void **state SPIN_UNUSED)
{
	assert_int_equal(offer(1, 0, SPINET_OK), SPINET_OK);
	assert_int_equal(offer(2, 0, SPINET_TOO_LONG), SPINET_OK);
	for (int again = 0; again < 2; again++) {
		assert_int_equal(offer(1, 10, SPINET_OK), SPINET_REPEATED);
		assert_int_equal(offer(2, 10, SPINET_OK), SPINET_HANDLER_FAILED);
	}
	assert_int_equal(offer(3, 10, SPINET_OK), SPINET_OK);
	assert_int_equal(offer(3, 0, SPINET_OK), SPINET_REPEATED);
}

static void a_detour_is_refused_if_its_copy_may_be_forgotten(void **state SPIN_UNUSED)
{
	clock_ns += 2 * WARY_NS;
	for (uint64_t number = 100; number <= 100 + REMEMBERED; number++)
		assert_int_equal(offer(number, 0, SPINET_OK), SPINET_OK);
	clock_ns += 20000000;
	assert_int_equal(offer(100, 21, SPINET_OK), SPINET_HANDLER_FAILED);
	assert_int_equal(offer(99, 19, SPINET_OK), SPINET_OK);
}

static void each_child_gets_a_stamp_of_its_own(void **state SPIN_UNUSED)
{
	const struct stamp own = { .mark = STAMP_MARK, .number = 1 << 20 };

	memset(hosts, 1, sizeof(hosts));
	memcpy(hosts, &own, sizeof(own));
	assert_int_equal(handle(8, hosts, SPIN_MAX_HEADER_DATA), SPIN_PROCESS_DATA);
	assert_int_equal(intent_count, MOST_CHILDREN);
	for (uint32_t i = 0; i < intent_count; i++) {
		const struct spin_branch *branch = &intents[i].branch;
		const struct stamp wanted = { STAMP_MARK, .number = own.number + branch->first };

		assert_int_equal(intents[i].to.host[0], 1);
		assert_int_equal(branch->data_length, branch->hosts * 16);
		assert_memory_equal(hosts + branch->data_offset, &wanted, sizeof(wanted));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_host_is_reached_once),
		cmocka_unit_test(a_malformed_list_fails),
		cmocka_unit_test(a_host_takes_one_copy),
		cmocka_unit_test(a_detour_is_refused_if_its_copy_may_be_forgotten),
		cmocka_unit_test(each_child_gets_a_stamp_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
