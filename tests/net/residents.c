/* Nodes that are loaded with only some of the resident functions. */
#include "support/app.h"
#include "support/files.h"
#include "support/report.h"

#define TYPE "vector(2, 1, 2, int)"

static void assert_residents(uint32_t host, const char *expected)
{
	AUTO_JSON json_t *status = json_loads(spinet_ok(host, "status", "--json"), 0, NULL);
	AUTO_FREE char *names = json_dumps(json_object_get(status, "residents"), JSON_COMPACT);

	assert_string_equal(names, expected);
}

TEST(test_what_needs_an_absent_function_fails)
{
	const char *reason = spinet_status_text(SPINET_NO_FUNCTION);
	struct channel channel;
	uint8_t *region;

	bed_keep_resident("rendezvous");
	bed_pair();
	assert_residents(1, "[\"rendezvous\"]");
	spinet_fails(1, reason, "recv", "out", "--type", TYPE);
	spinet_fails(0, reason, "send", "n1", make_file(12), "--type", TYPE);

	channel = channel_open();
	region = app_region(channel.receiver, 0, 8, SPINET_READ | SPINET_WRITE);
	await_delivered(channel.sender,
			spinet_accumulate(channel.sender->endpoint, channel.peer,
					  app_pattern(channel.sender, 8, 1), 8, 0, 0, SPINET_SUM,
					  SPINET_UINT8, NULL),
			SPINET_NO_FUNCTION);
	for (size_t i = 0; i < 8; i++)
		assert_int_equal(region[i], UNTOUCHED);
	assert_message_travels(&channel, MIB, 1);
}

TEST(test_the_list_is_set_for_the_life_of_the_node)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .no_load = true });
	spinet_fails(0, "'echo' cannot be", "load", LAB_INTERFACE, "--resident", "pack,echo");
	spinet_fails(0, "'' cannot be", "load", LAB_INTERFACE, "--resident", "pack,");
	spinet_fails(0, "not loaded", "status");

	spinet_ok(0, "load", LAB_INTERFACE, "--resident", "pack,broadcast");
	spinet_ok(0, "load", LAB_INTERFACE);
	spinet_fails(0, "list of resident", "load", LAB_INTERFACE, "--resident", "pack");
	assert_residents(0, "[\"rendezvous\",\"broadcast\",\"pack\"]");

	spinet_ok(1, "load", LAB_INTERFACE);
	assert_residents(1, "[\"rendezvous\",\"broadcast\",\"unpack\",\"pack\",\"accumulate\"]");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_what_needs_an_absent_function_fails),
		BED_TEST(test_the_list_is_set_for_the_life_of_the_node),
	};

	bed_begin("residents", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
