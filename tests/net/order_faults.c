/* Ordered groups when members die, stop, are cut off and come back. order_long.c has all steps. */
#include <signal.h>

#include "support/chorus.h"

#define ALL 7U

static void kill_at_steps(void)
{
	assert_survives(3, 1, (struct hold){ ORDER_DATA, ~1U }, RANK_BIT(2));
	assert_survives(3, 1, (struct hold){ ORDER_NUMBER, ~0U }, RANK_BIT(0));
	assert_survives(3, 1, (struct hold){ ORDER_ACKNOWLEDGE, ~0U }, RANK_BIT(1));
	assert_survives(3, 1, (struct hold){ ORDER_ACCEPT, ~0U }, RANK_BIT(0));
}

static void order_with_holders_stopped(void)
{
	struct chorus chorus = chorus_begin(3, "--silence 600s");

	stop_process(command_pid(chorus.voices[0].command));
	stop_process(command_pid(chorus.voices[1].command));
	for (int round = 0; round < 10; round++) {
		chorus_say(&chorus, RANK_BIT(2), 1);
		chorus_await(&chorus, RANK_BIT(2));
	}
	assert_false(chorus_has_heard(&chorus, 0, 2));
	continue_process(command_pid(chorus.voices[0].command));
	continue_process(command_pid(chorus.voices[1].command));
	chorus_end(&chorus);
}

static void cut_the_sequencer_off(void)
{
	struct chorus chorus = chorus_begin(3, "--timeout 600s");

	middle_cut(RANK_BIT(0));
	chorus_say(&chorus, ALL, 5);
	chorus_await(&chorus, ALL & ~RANK_BIT(0));
	assert_eventually(strstr(command_output(chorus.voices[0].command),
				 "in a minority, having lost n1, n2"));
	for (uint32_t speaker = 0; speaker < 3; speaker++)
		assert_false(chorus_has_heard(&chorus, 0, speaker));
	assert_contains(command_output(chorus.voices[1].command), "n0 has left the group");
	middle_mend();
	chorus_await(&chorus, ALL);
	assert_contains(command_output(chorus.voices[1].command), "n0 has joined the group");
	chorus_end(&chorus);
}

static void assert_gives_up(struct chorus *chorus, uint32_t host, const char *reason)
{
	assert_contains(command_expect(take_pointer(&chorus->voices[host].command), 1), reason);
	close(chorus->voices[host].input);
}

/* The majority cannot know what the one holder has accepted. */
static void lose_more_than_the_resilience(void)
{
	struct chorus chorus = chorus_begin(3, "--resilience 0 --timeout 600s");

	/* Its handlers outlive it by a moment, and would accept the line. */
	middle_cut(RANK_BIT(0));
	chorus_kill(&chorus, RANK_BIT(0));
	chorus_say(&chorus, RANK_BIT(1), 1);
	assert_eventually(strstr(command_output(chorus.voices[1].command),
				 "than the resilience allows; it needs one of n0"));
	assert_false(chorus_has_heard(&chorus, 1, 1));
	chorus_kill(&chorus, ALL & ~RANK_BIT(0));
	middle_mend();
	command_fails(start_order(1, "n0,n1,n2 --timeout 200ms </dev/null"),
		      "found no group for 0.2 s: a group begins with all of its members; it waits "
		      "for n0, n2");
}

static void restart(void)
{
	struct chorus chorus = chorus_begin(3, "");

	for (uint32_t host = 0; host < 2; host++) {
		chorus_say(&chorus, ALL, 50);
		chorus_kill(&chorus, RANK_BIT(host));
		chorus_join(&chorus, host, "");
		chorus_say(&chorus, ALL, 50);
		chorus_await(&chorus, ALL);
	}
	chorus_end(&chorus);
}

static void fall_too_far_behind(void)
{
	struct chorus chorus = chorus_begin(3, "--history 1536K");
	size_t length = 0;
	size_t whole = 0;

	stop_process(command_pid(chorus.voices[2].command));
	chorus_say(&chorus, 3, 90000);
	chorus_await(&chorus, 3);
	continue_process(command_pid(chorus.voices[2].command));
	assert_gives_up(&chorus, 2, "too far behind to rejoin");
	chorus_join(&chorus, 2, "");
	assert_gives_up(&chorus, 2, "too far behind to rejoin");

	chorus_join(&chorus, 2, "--from-now");
	chorus_say(&chorus, RANK_BIT(2), 1);
	assert_eventually(chorus_has_heard(&chorus, 2, 2));
	chorus_say(&chorus, ALL, 2);
	chorus_await(&chorus, ALL);

	AUTO_FREE char *late = read_whole("out2", &length);
	AUTO_FREE char *sequence = read_whole("out0", &whole);

	assert_int_equal(count_lines(late), 7);
	assert_string_equal(late, sequence + whole - length);
	chorus_kill(&chorus, ALL);
}

TEST(test_failures)
{
	bed_up((struct lab_config){ .topology = { LAB_BRIDGE, 3 } });
	order_with_holders_stopped();
	kill_at_steps();
	cut_the_sequencer_off();
	restart();
	fall_too_far_behind();
	lose_more_than_the_resilience();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { BED_TEST(test_failures) };

	bed_begin("order_faults", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
