/* Endpoints: their names, heaps and connections, and the limits of each call. */
#include "support/app.h"
#include "support/command.h"
#include "support/report.h"

DEFINE_CLEANUP(struct spinet_endpoint *, spinet_endpoint_close)

static void assert_refused(int64_t result)
{
	assert_true(result < 0);
	assert_string_not_equal(spinet_error(), "");
}

static int try_to_open(const char *name, uint64_t heap_size)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name, .heap_size = heap_size);
	ENTER_HOST(0);
	AUTO(spinet_endpoint_close) struct spinet_endpoint *endpoint = NULL;

	return spinet_endpoint_open(&options, &endpoint);
}

TEST(test_names)
{
	struct app *owner;

	bed_pair();
	owner = app_open(0, "taken");
	assert_int_equal(endpoint_number(0, "taken", "pid"), getpid());
	assert_int_equal(try_to_open("taken", 0), -EADDRINUSE);
	assert_contains(spinet_error(), "taken");
	app_close(owner);
	assert_succeeds(try_to_open("taken", 0));

	assert_succeeds(try_to_open(word("A.b_c-%0*d", SPINET_MAX_NAME - 6, 0), 0));
	assert_refused(try_to_open(word("%0*d", SPINET_MAX_NAME + 1, 0), 0));
	assert_refused(try_to_open("a/b", 0));
	assert_refused(try_to_open("huge", SPINET_MAX_HEAP + 1));
	assert_string_not_equal(spinet_endpoint_name(app_open(0, NULL)->endpoint),
				spinet_endpoint_name(app_open(0, NULL)->endpoint));
}

TEST(test_the_heap)
{
	AUTO(spinet_endpoint_close) struct spinet_endpoint *endpoint = NULL;
	uint8_t *quarters[4];
	uint8_t *bytes[2];

	bed_pair();
	ENTER_HOST(0);

	assert_succeeds(spinet_endpoint_open(NULL, &endpoint));
	for (size_t i = 0; i < ARRAY_SIZE(quarters); i++)
		assert_non_null(quarters[i] = spinet_alloc(endpoint, 4 * MIB - KIB));
	assert_null(spinet_alloc(endpoint, 4 * MIB));
	assert_null(spinet_alloc(endpoint, UINT64_MAX));
	for (size_t i = 0; i < ARRAY_SIZE(quarters); i++)
		spinet_free(endpoint, quarters[i * 3 % 4]);
	assert_non_null(spinet_alloc(endpoint, 15 * MIB));

	for (size_t i = 0; i < ARRAY_SIZE(bytes); i++) {
		assert_non_null(bytes[i] = spinet_alloc(endpoint, 1));
		assert_int_equal((uintptr_t)bytes[i] % 64, 0);
	}
	assert_ptr_not_equal(bytes[0], bytes[1]);
}

TEST(test_connecting)
{
	const char *const addresses[] = { "10.77.0.2/a", "10.77.0.99", "[fd77::2]:7746",
					  "10.78.0.1" };
	const char *const malformed[] = { "10.77.0.2", "10.77.0.2:port" };
	struct spinet_endpoint *endpoint;
	uint32_t statuses[4];
	spinet_peer peers[4];
	char name[128];

	bed_pair();
	endpoint = app_open(0, "source")->endpoint;
	assert_int_equal(spinet_connect_all(endpoint, addresses, 4, peers, statuses), 2);
	assert_int_equal(statuses[0] | statuses[2], SPINET_OK);
	assert_int_equal(statuses[1], SPINET_PEER_SILENT);
	assert_int_equal(peers[1], SPINET_ANY_PEER);
	/* It failed at once, and its reason has outlasted the wait for the silent one. */
	assert_int_equal(statuses[3], SPINET_NO_ROUTE);
	assert_succeeds(spinet_peer_name(endpoint, peers[2], name, sizeof(name)));
	assert_contains(name, "fd77::2");
	assert_contains(name, "/default");

	assert_int_equal(spinet_connect(endpoint, "10.77.0.2:7747", peers), -ETIMEDOUT);
	assert_refused(spinet_connect_all(endpoint, malformed, 2, peers, statuses));
	assert_refused(spinet_connect(endpoint, "10.77.0.2/no such name", peers));
	assert_refused(spinet_connect(endpoint, "", peers));
	assert_refused(spinet_peer_name(endpoint, SPINET_ANY_PEER, name, sizeof(name)));
}

TEST(test_wrong_sends_are_refused_at_once)
{
	spinet_peer peers[SPINET_MAX_BROADCAST + 1];
	struct spinet_endpoint *endpoint;
	struct couple couple;
	uint8_t outside[33] = {}; /* more header data than is copied */
	uint8_t *bytes;

	bed_pair();
	couple = couple_open();
	endpoint = couple.sender->endpoint;
	bytes = app_buffer(couple.sender, MIB);
	const struct spinet_send_options *const wrong[] = {
		SEND_OPTIONS(.counter = SPINET_COUNTERS),
		SEND_OPTIONS(.ring = SPINET_MIN_RING / 2),
		SEND_OPTIONS(.ring = SPINET_MIN_RING + 64),
		SEND_OPTIONS(.header_data = outside, .header_data_length = sizeof(outside)),
		SEND_OPTIONS(.header_data = bytes,
			     .header_data_length = SPINET_MAX_HEADER_DATA + 1),
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_refused(spinet_send(endpoint, couple.peer, bytes, MIB, wrong[i]));
	assert_refused(spinet_send(endpoint, couple.peer, outside, sizeof(outside), NULL));
	assert_refused(spinet_send(endpoint, couple.peer, bytes, 2 * APP_HEAP, NULL));
	assert_refused(spinet_send(endpoint, SPINET_ANY_PEER, bytes, 1, NULL));
	assert_refused(spinet_send(endpoint, couple.peer, bytes, SPINET_MAX_MESSAGE + 1,
				   SEND_OPTIONS(.ring = MIB)));
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		peers[i] = couple.peer;
	assert_refused(spinet_broadcast(endpoint, peers, ARRAY_SIZE(peers), bytes, 1, NULL, NULL));
	assert_refused(spinet_broadcast(endpoint, peers, 1, bytes, 1,
					SEND_OPTIONS(.function = "broadcast"), NULL));
	peers[1] = app_connect(couple.sender, 0, "another-name");
	assert_refused(spinet_broadcast(endpoint, peers, 2, bytes, 1, NULL, NULL));
	assert_no_event(couple.sender, SPINET_EVENT_DELIVERED);
	assert_message_travels(&couple, 8, 0);
}

TEST(test_wrong_receives_and_regions_are_refused_at_once)
{
	struct spinet_endpoint *endpoint;
	uint8_t outside[8];
	struct app *app;
	uint8_t *bytes;

	bed_pair();
	app = app_open(0, "sink");
	endpoint = app->endpoint;
	bytes = app_buffer(app, MIB);
	assert_refused(spinet_receive(endpoint, outside, sizeof(outside), NULL));
	assert_refused(spinet_receive(endpoint, bytes, 2 * APP_HEAP, NULL));
	assert_refused(spinet_receive(endpoint, bytes, MIB - 64, RECEIVE_OPTIONS(.stream = true)));
	assert_refused(
		spinet_receive(endpoint, bytes, 1, RECEIVE_OPTIONS(.counter = SPINET_COUNTERS)));
	assert_refused(spinet_region_open(endpoint, SPINET_REGIONS, bytes, 1, SPINET_READ,
					  SPINET_ANY_PEER));
	assert_refused(spinet_region_open(endpoint, 0, outside, 1, SPINET_READ, SPINET_ANY_PEER));
	assert_refused(spinet_region_close(endpoint, SPINET_REGIONS));
	assert_refused(spinet_advance(endpoint, 12345, 1));
	assert_refused(spinet_cancel(endpoint, 0));
	assert_int_equal(endpoint_number(0, "sink", "receives"), 0);
}

TEST(test_the_most_unfinished_operations)
{
	static spinet_operation sends[SPINET_MAX_SENDS];
	static struct posted posted[SPINET_MAX_RECEIVES];
	struct couple couple;

	bed_pair();
	couple = couple_open();
	for (uint64_t i = 0; i < SPINET_MAX_SENDS; i++)
		sends[i] = send_tagged(&couple, 8, i);
	assert_int_equal(spinet_send(couple.sender->endpoint, couple.peer,
				     app_buffer(couple.sender, 8), 8, NULL),
			 -EAGAIN);
	for (uint64_t i = 0; i < SPINET_MAX_RECEIVES; i++)
		posted[i] = post_tagged(couple.receiver, 8, i);
	assert_int_equal(spinet_receive(couple.receiver->endpoint, posted[0].bytes, 8, NULL),
			 -EAGAIN);
	for (uint64_t i = 0; i < SPINET_MAX_SENDS; i++) {
		await_message(couple.receiver, posted[i], 8, i);
		await_delivered(couple.sender, sends[i], SPINET_OK);
	}
	for (uint64_t i = 0; i < 3 * SPINET_MAX_SENDS; i++)
		assert_message_travels(&couple, 8, SPINET_MAX_RECEIVES + i);
}

TEST(test_a_peer_whose_node_was_loaded_anew)
{
	struct couple couple;

	bed_pair();
	couple = couple_open();
	assert_message_travels(&couple, 8, 0);
	app_close(couple.receiver);
	spinet_ok(1, "unload");
	spinet_ok(1, "load", LAB_INTERFACE);
	assert_int_not_equal(
		await_event(couple.sender, SPINET_EVENT_DELIVERED, send_tagged(&couple, 8, 0))
			.status,
		SPINET_OK);
	couple = couple_between(couple.sender, app_open(1, "sink"));
	assert_message_travels(&couple, 8, 1);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_names),
		BED_TEST(test_the_heap),
		BED_TEST(test_connecting),
		BED_TEST(test_wrong_sends_are_refused_at_once),
		BED_TEST(test_wrong_receives_and_regions_are_refused_at_once),
		BED_TEST(test_the_most_unfinished_operations),
		BED_TEST(test_a_peer_whose_node_was_loaded_anew),
	};

	bed_begin("endpoints", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
