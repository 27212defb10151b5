/* The node's library: function faults, eviction, names, and what an application binds. */
#include <signal.h>
#include <string.h>

#include <internal/wire.h>

#include "handlers/prowler.h"
#include "support/app.h"
#include "support/command.h"
#include "support/files.h"
#include "support/library.h"
#include "support/pattern.h"

#define FUNCTIONS 12
#define SLOTS	  8

/* Two names with one id. */
#define TWIN	   "tbdpyrzcya"
#define OTHER_TWIN "rfiptt5h3a"

#define BIND_OPTIONS(...)                                                         \
	(&(const struct spinet_bind_options){ sizeof(struct spinet_bind_options), \
					      WORDS(__VA_ARGS__) })

static void pair_with(uint64_t slots, struct lab_faults faults)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .slots = slots, .faults = faults });
}

static void assert_masked(const struct couple *couple, struct posted posted, uint64_t length,
			  uint64_t tag, uint8_t key)
{
	uint8_t *expected = app_pattern(couple->sender, length, tag);

	for (uint64_t i = 0; i < length; i++)
		expected[i] ^= key;
	assert_memory_equal(posted.bytes, expected, length);
}

static void assert_unknown(const struct couple *couple, const char *function)
{
	await_delivered(couple->sender, send_with(couple, 8, SEND_OPTIONS(.function = function)),
			SPINET_NO_FUNCTION);
}

TEST(test_twelve_functions_take_turns_in_eight_slots)
{
	const uint64_t lengths[] = { 100, 3 * SEGMENT, 40 * SEGMENT };

	pair_with(SLOTS, rough_link);
	spinet_ok(NO_HOST, "build", fixture("mask"), "-o", "mask.o");
	for (uint32_t i = 1; i <= FUNCTIONS; i++)
		spinet_ok(1, "library", "add", word("f%u", i), "mask.o", "--set",
			  word("key=%u", i));
	assert_int_equal(resident_count(1), 0);

	const struct couple couple = couple_open();

	for (uint32_t round = 0; round < ARRAY_SIZE(lengths); round++) {
		for (uint32_t i = 1; i <= FUNCTIONS; i++) {
			const char *name = word("f%u", i);
			const bool is_sent = (round + i) % 2;
			const struct posted posted =
				pass_through(&couple, lengths[round], i, is_sent ? name : NULL,
					     is_sent ? NULL : name, SPINET_OK);

			assert_masked(&couple, posted, lengths[round], i, (uint8_t)i);
			assert_in_range(resident_count(1), 1, SLOTS);
		}
		if (round == 0)
			kill_service(1);
	}
	for (uint32_t i = 1; i <= FUNCTIONS; i++) {
		assert_int_equal(state_number(1, word("f%u", i), "segments"), 1 + 3 + 40);
		assert_string_equal(library_fact(1, word("f%u", i), "loads"), "3");
		assert_residence(1, word("f%u", i),
				 i > FUNCTIONS - SLOTS ? "resident" : "verified");
	}
	assert_int_equal(status_number(1, "counters function_faults"), 3 * FUNCTIONS);

	/* The oldest has just been used again, so the one after it goes. */
	pass_through(&couple, 8, 0, "f5", NULL, SPINET_OK);
	pass_through(&couple, 8, 0, "f1", NULL, SPINET_OK);
	assert_residence(1, "f5", "resident");
	assert_residence(1, "f6", "verified");
}

TEST(test_a_fault_holds_only_its_own_message)
{
	pair_with(1, (struct lab_faults){ 0 });

	const struct couple couple = couple_open();
	const struct couple other = couple_between(app_open(0, "other"), couple.receiver);
	const struct posted posted = post_tagged(couple.receiver, MIB, 1);
	const pid_t service = service_pid(1);

	assert_residence(1, "count", "unloaded");
	stop_process(service);

	const spinet_operation send =
		send_with(&couple, MIB, SEND_OPTIONS(.tag = 1, .function = "count"));

	assert_message_travels(&other, MIB, 2);
	assert_no_event(couple.sender, SPINET_EVENT_DELIVERED);
	assert_int_equal(kill(service, SIGKILL), 0);
	await_delivered(couple.sender, send, SPINET_OK);
	await_message(couple.receiver, posted, MIB, 1);
	assert_int_equal(state_number(1, "count", "bytes"), MIB);

	assert_int_equal(status_number(0, "drops malformed"), 0);

	/* Three functions meet one message through the one slot. */
	assert_succeeds(spinet_bind(couple.receiver->endpoint, "count", NULL));
	pass_through(&couple, MIB, 3, "count", "deposit", SPINET_OK);
	pass_through(&couple, 0, 3, "count", "deposit", SPINET_OK);
	assert_int_equal(state_number(1, "count", "messages"), 3);
	assert_int_equal(state_number(1, "count~1", "messages"), 2);
	assert_int_equal(resident_count(1), 1);

	/* A message under way keeps a function that is evicted. */
	const struct held held = hold_message(&other);

	pass_through(&couple, 8, 3, NULL, "count", SPINET_OK);
	assert_residence(1, "count~1", "verified");
	release_held(&held);
	await_message(couple.receiver, held.posted, HELD_LENGTH, HELD_TAG);
	assert_int_equal(state_number(1, "count~1", "bytes"), MIB + 8 + HELD_LENGTH);
}

/* Together they want more frames in the process than it has room for. */
static void check_crowd(struct app *receiver)
{
	struct couple couples[4];
	struct posted posted[ARRAY_SIZE(couples)];

	for (uint32_t i = 0; i < ARRAY_SIZE(couples); i++) {
		couples[i] = couple_between(app_open(1, NULL), receiver);
		posted[i] =
			post_with(receiver, 2 * MIB, RECEIVE_OPTIONS(.tag = i, .function = "mask"));
	}
	for (uint32_t i = 0; i < ARRAY_SIZE(couples); i++)
		send_tagged(&couples[i], 2 * MIB, i);
	for (uint32_t i = 0; i < ARRAY_SIZE(couples); i++) {
		await_received(receiver, posted[i], SPINET_OK);
		assert_masked(&couples[i], posted[i], 2 * MIB, i, 5);
	}
}

static void check_filler(void)
{
	struct command *receiver = start_spinet(0, "recv", "packed");

	write_text("spread", "a.b.c.");
	spinet_ok(1, "send", "n0", "spread", "--type", "vector(3, 1, 2, byte)");
	command_expect(receiver, 0);
	assert_string_equal(run_ok(NO_HOST, "cat", "packed"), "abc");
}

/* n1 has one slot, and runs the rest in a process. */
TEST(test_the_policy_socket)
{
	bed_needs_xdp(1, "it is the socket engine already");
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .no_load = true, .faults = rough_link });
	assert_contains(
		command_expect(start_spinet(1, "load", LAB_INTERFACE, "--when-full", "wait"), 2),
		"evict or socket");
	spinet_ok(0, "load", LAB_INTERFACE, "--engine", bed_engine(0).text);
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", bed_engine(1).text, "--slots", "1",
		  "--when-full", "socket");
	spinet_ok(1, "library", "add", "mask", fixture("mask"), "--set", "key=5");
	spinet_ok(1, "library", "add", "snoop", fixture("snoop"));

	const struct couple couple = couple_open();
	const struct posted snooped = post_tagged(couple.sender, 8, 3);
	const struct posted echoed = post_tagged(couple.sender, MIB, 4);

	pass_through(&couple, 8, 0, "deposit", NULL, SPINET_OK);
	assert_masked(&couple, pass_through(&couple, MIB, 1, "mask", "count", SPINET_OK), MIB, 1,
		      5);
	kill_service(1);
	assert_masked(&couple, pass_through(&couple, 4 * MIB, 2, "count", "mask", SPINET_OK),
		      4 * MIB, 2, 5);
	assert_int_equal(state_number(1, "count", "bytes"), 5 * MIB);
	app_region(couple.receiver, 0, 8, SPINET_READ)[0] = 42;
	pass_through(&couple, 8, 3, "snoop", NULL, SPINET_VIOLATION);
	pass_through(&couple, 8, 3, NULL, "snoop", SPINET_OK);
	await_received(couple.sender, snooped, SPINET_OK);
	assert_int_equal(snooped.bytes[0], 42);
	assert_int_equal(status_number(1, "counters violations"), 1);

	assert_succeeds(spinet_bind(couple.receiver->endpoint, "echo", NULL));
	await_delivered(couple.sender, send_tagged(&couple, MIB, 4), SPINET_OK);
	await_message(couple.sender, echoed, MIB, 4);
	assert_succeeds(spinet_unbind(couple.receiver->endpoint));
	check_filler();
	for (const char *const *name = WORDS("mask", "count", "snoop", "pack"); *name; name++)
		assert_residence(1, *name, "socket");
	assert_residence(1, "deposit", "resident");

	/* A function that takes the node's locks has to be in the kernel. */
	pass_through(&couple, 8, 0, "accumulate", NULL, SPINET_OK);
	assert_residence(1, "deposit", "verified");
	check_crowd(couple.receiver);
	await_nothing_in_flight(1);
}

static void check_names(const struct couple *couple)
{
	assert_unknown(couple, "absent");
	await_delivered(couple->sender, send_with(couple, 8, SEND_OPTIONS(.filler = "absent")),
			SPINET_NO_FUNCTION);

	/* These two share the 32 bits that FNV-1a gives. */
	assert_int_equal((uint32_t)name_id("liquid"), (uint32_t)name_id("costarring"));
	spinet_ok(1, "library", "add", "liquid", "count");
	assert_unknown(couple, "costarring");
	pass_through(couple, 8, 0, "liquid", NULL, SPINET_OK);
	spinet_ok(1, "library", "remove", "liquid");
	assert_unknown(couple, "liquid");
	spinet_fails(1, "no function liquid", "library", "remove", "liquid");

	assert_int_equal(name_id(TWIN), name_id(OTHER_TWIN));
	spinet_ok(1, "library", "add", TWIN, "deposit");
	spinet_fails(1, "same hash", "library", "add", OTHER_TWIN, "count");
	spinet_fails(1, "same hash", "attach", OTHER_TWIN, "count", "--receives");
	assert_int_equal(spinet_bind(couple->receiver->endpoint, OTHER_TWIN, NULL), -ENOENT);

	spinet_fails(1, "shipped", "library", "add", "count", "deposit");
	spinet_fails(1, "shipped", "library", "remove", "count");
	spinet_fails(1, "no name", "library", "add", "a b", "deposit");
	command_fails(command_start(1, WORDS(UNPRIVILEGED, public_binary(), "library", "add",
					     "mine", "count")),
		      "root");
	spinet_fails(1, "number of slots", "load", LAB_INTERFACE, "--slots", "3");
	assert_contains(command_expect(start_spinet(1, "load", LAB_INTERFACE, "--slots", "385"), 2),
			"1 to 384");
	command_expect(start_spinet(1, "load", LAB_INTERFACE, "--quota", "0"), 2);
	command_expect(start_spinet(1, "load", LAB_INTERFACE, "--scratchpad", "0"), 2);
	assert_contains(spinet_ok(1, "library", "show"), TWIN);
}

static void check_guests(const struct couple *couple)
{
	struct app *app = couple->receiver;
	const uint64_t *mine = (void *)app_region(app, 0, 8, SPINET_READ | SPINET_WRITE);
	const uint64_t *theirs = (void *)app_region(couple->sender, 0, 8, SPINET_REMOTE_WRITE);
	const uint64_t untouched = *mine;

	spinet_ok(1, "library", "add", "prowler", fixture("prowler"));
	app_region(app, 1, 8, SPINET_REMOTE_WRITE);
	for (uint64_t prowl = 0; prowl < PROWLS; prowl++)
		pass_through(couple, 8, prowl, "prowler", NULL, SPINET_VIOLATION);
	app_region(app, 2, 8 + PROWLS, SPINET_REMOTE_WRITE);
	for (uint64_t prowl = 0; prowl < PROWLS; prowl++)
		await_delivered(couple->sender,
				spinet_put(couple->sender->endpoint, couple->peer, theirs, 8, 2,
					   prowl, SEND_OPTIONS(.function = "prowler")),
				SPINET_VIOLATION);
	assert_int_equal(*mine, untouched);
	assert_int_equal(*theirs, untouched);
	assert_int_equal(spinet_counter(app->endpoint, 1), 0);

	/* The application asks for it, by a receive and then by a binding. */
	for (uint64_t prowl = 0; prowl < PROWLS; prowl++)
		pass_through(couple, 8, prowl, NULL, "prowler", SPINET_OK);
	assert_int_equal(*mine, 1);
	assert_eventually(__atomic_load_n(theirs, __ATOMIC_ACQUIRE) == 1);
	assert_int_equal(spinet_counter(app->endpoint, 1), 1);
	assert_succeeds(spinet_bind(app->endpoint, "prowler", BIND_OPTIONS("mark=7")));
	assert_int_equal(spinet_bind(app->endpoint, "prowler", BIND_OPTIONS("absent=7")), -EINVAL);
	pass_through(couple, 8, PROWL_WRITE, NULL, NULL, SPINET_OK);
	assert_int_equal(*mine, 7);
}

/* A message that met the binding waits, and the next application with that name takes it. */
static void check_succession(struct couple *couple)
{
	const spinet_operation send = send_tagged(couple, MIB, PROWL_WRITE);

	await_pending(1, "sink", 1);
	app_close(couple->receiver);
	couple->receiver = app_open(1, "sink");
	assert_int_equal(status_list_length(1, "attachments"), 0);

	const uint8_t *region = app_region(couple->receiver, 0, 8, SPINET_READ | SPINET_WRITE);

	post_tagged(couple->receiver, MIB, PROWL_WRITE);
	await_delivered(couple->sender, send, SPINET_VIOLATION);
	assert_int_equal(region[0], UNTOUCHED);
	assert_message_travels(couple, 8, PROWL_WRITE);
}

static struct spinet_endpoint *open_here(const char *name)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name, .heap_size = MIB);
	struct spinet_endpoint *endpoint = NULL;

	assert_succeeds(spinet_endpoint_open(&options, &endpoint));
	return endpoint;
}

static bool is_attached(const char *part)
{
	AUTO_FREE char *status = NULL;

	assert_succeeds(spinet_node_status(&status));
	return strstr(status, part);
}

static void bind_as_nobody(void)
{
	assert_int_equal(setuid(65534), 0);

	struct spinet_endpoint *own = open_here("own");

	assert_int_equal(spinet_bind(open_here("guarded"), "count", NULL), -EEXIST);
	assert_succeeds(spinet_bind(own, "count", NULL));
	assert_true(is_attached("count~"));
	assert_succeeds(spinet_unbind(own));
	assert_false(is_attached("count~"));
}

TEST(test_names_guests_and_bindings)
{
	bed_pair();

	struct couple couple = couple_open();

	check_names(&couple);
	check_guests(&couple);
	kill_service(1);
	pass_through(&couple, 8, PROWL_COUNT, NULL, NULL, SPINET_OK);
	assert_int_equal(spinet_counter(couple.receiver->endpoint, 1), 2);
	check_succession(&couple);
	spinet_ok(1, "attach", "guard", "filter", "--endpoint", "guarded");
	command_expect(command_fork(1, bind_as_nobody), 0);
	if (bed_has_xdp(1)) {
		command_expect(start_spinet(1, "library", "add", "wild", fixture("unbounded")), 1);
		assert_null(library_fact(1, "wild", "state"));
	}
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_twelve_functions_take_turns_in_eight_slots),
		BED_TEST(test_a_fault_holds_only_its_own_message),
		BED_TEST(test_the_policy_socket),
		BED_TEST(test_names_guests_and_bindings),
	};

	bed_begin("library", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
