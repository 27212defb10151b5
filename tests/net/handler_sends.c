/* Handlers that reply, send, forward, put and get. */
#include "net/handlers/requests.h"
#include "support/app.h"
#include "support/command.h"
#include "support/pattern.h"
#include "support/report.h"

#define LENGTH (2 * MIB + 9)

#define REQUEST(...) (&(const struct send_request){ .action = __VA_ARGS__ })

static struct couple set_up(void)
{
	spinet_ok(1, "attach", "messenger", fixture("messenger"), "--endpoint", "sink");
	return couple_open();
}

static struct spin_address address_on(uint32_t host, const char *endpoint)
{
	const struct lab_address known = lab_host_address(host);
	struct spin_address address = { .host = { [10] = 0xff, [11] = 0xff } };

	memcpy(address.host + 12, &known.ipv4, sizeof(known.ipv4));
	memcpy(address.endpoint, endpoint, strlen(endpoint));
	return address;
}

static void ask(const struct couple *couple, const struct send_request *request, uint32_t status)
{
	await_delivered(couple->sender, send_request(couple, 123, request), status);
}

/* The messenger's object is the header that it saw. */
static void assert_header_arrives(const struct couple *couple, struct app *app,
				  const struct send_request *request)
{
	const struct posted posted = post_tagged(app, sizeof(struct spin_header), request->tag);
	const struct spin_header *header = (const struct spin_header *)posted.bytes;
	const struct spin_address source = address_on(0, "source");

	ask(couple, request, SPINET_OK);
	assert_int_equal(await_received(app, posted, SPINET_OK).length, sizeof(*header));
	assert_int_equal(header->length, 123);
	assert_int_equal(header->data_length, sizeof(*request));
	assert_int_equal(header->hops, 0);
	assert_memory_equal(header->source.host, source.host, sizeof(source.host));
	assert_string_equal(header->source.endpoint, "source");
}

TEST(test_replies_and_sends)
{
	struct couple couple;

	bed_switch(3);
	couple = set_up();
	assert_header_arrives(&couple, couple.sender, REQUEST(SEND, .tag = 1));
	assert_header_arrives(&couple, couple.sender, REQUEST(SEND_AT_COMPLETION, .tag = 2));
	assert_header_arrives(&couple, app_open(2, "third"),
			      REQUEST(SEND, true, 3, .to = address_on(2, "third")));
	assert_header_arrives(&couple, app_open(2, "sink"),
			      REQUEST(SEND, true, 4, .to = address_on(2, "")));
	assert_header_arrives(&couple, app_open(1, "neighbour"),
			      REQUEST(SEND, true, 5, .to = address_on(1, "neighbour")));
}

TEST(test_more_sends_than_declared)
{
	struct couple couple;

	bed_pair();
	couple = set_up();
	post_tagged(couple.sender, KIB, 0);
	ask(&couple, REQUEST(SEND_TWICE), SPINET_VIOLATION);
	assert_no_event(couple.sender, SPINET_EVENT_RECEIVED);
}

TEST(test_a_forward_is_delivered_when_its_copy_is)
{
	const struct send_request *onward = REQUEST(FORWARD, true, 6, .to = address_on(2, "third"));
	struct couple couple;
	spinet_operation send;
	struct posted posted;
	struct app *third;

	bed_rough_switch(3);
	couple = set_up();
	third = app_open(2, "third");
	send = send_request(&couple, LENGTH, onward);
	await_pending(2, "third", 1);
	assert_no_event(couple.sender, SPINET_EVENT_DELIVERED);
	posted = post_tagged(third, LENGTH, 6);
	await_delivered(couple.sender, send, SPINET_OK);
	await_received(third, posted, SPINET_OK);
	assert_pattern(posted.bytes, LENGTH, 0);
	assert_faults_happened();

	post_tagged(third, 1, 6);
	ask(&couple, onward, SPINET_MISSED);
}

TEST(test_echo_streams_back_before_the_end)
{
	struct couple couple;
	struct posted answer;
	spinet_operation send;

	bed_pair();
	spinet_ok(1, "attach", "echo", "echo", "--endpoint", "sink");
	couple = couple_open();
	answer = post_tagged(couple.sender, 2 * MIB, 7);
	send = send_with(&couple, 2 * MIB, SEND_OPTIONS(.tag = 7, .ring = 2 * MIB));
	assert_succeeds(spinet_advance(couple.sender->endpoint, send, MIB));
	assert_eventually(status_number(0, "counters segments_received") >= MIB / SEGMENT - 1);
	assert_succeeds(spinet_advance(couple.sender->endpoint, send, 2 * MIB));
	await_message(couple.sender, answer, 2 * MIB, 7);
	await_delivered(couple.sender, send, SPINET_OK);
}

TEST(test_fetch_and_add_happens_once_under_faults)
{
	struct posted answers[500];
	struct couple couple;

	bed_rough_pair();
	spinet_ok(1, "attach", "ticket", fixture("ticket"), "--endpoint", "sink");
	couple = couple_open();
	for (uint64_t i = 0; i < ARRAY_SIZE(answers); i++) {
		answers[i] = post_tagged(couple.sender, sizeof(uint64_t), i);
		send_tagged(&couple, 3, i);
	}
	for (uint64_t i = 0; i < ARRAY_SIZE(answers); i++) {
		await_received(couple.sender, answers[i], SPINET_OK);
		assert_int_equal(*(const uint64_t *)answers[i].bytes, 3 * i);
	}
	assert_int_equal(state_number(1, "ticket", "next"), 3 * ARRAY_SIZE(answers));
	assert_faults_happened();
}

TEST(test_put_and_get_under_faults)
{
	struct spin_transfer transfer = {
		.offset = 3,
		.remote_offset = 5,
		.length = LENGTH,
		.region = 1,
		.remote_region = 2,
		.counter = 4,
	};
	struct couple couple;
	uint8_t *near, *far;

	bed_rough_pair();
	couple = set_up();
	near = app_region(couple.receiver, 1, LENGTH + 3, SPINET_READ | SPINET_WRITE);
	far = app_region(couple.sender, 2, LENGTH + 5, SPINET_REMOTE_READ | SPINET_REMOTE_WRITE);

	pattern_fill(near + 3, LENGTH, 1);
	ask(&couple, REQUEST(PUT, .transfer = transfer), SPINET_OK);
	assert_succeeds(spinet_counter_wait(couple.receiver->endpoint, 4, 1, PATIENCE_NS));
	assert_pattern(far + 5, LENGTH, 1);
	assert_filled(far, 5, UNTOUCHED);

	pattern_fill(far + 5, LENGTH, 2);
	ask(&couple, REQUEST(GET, .transfer = transfer), SPINET_OK);
	assert_succeeds(spinet_counter_wait(couple.receiver->endpoint, 4, 2, PATIENCE_NS));
	assert_pattern(near + 3, LENGTH, 2);
	assert_filled(near, 3, UNTOUCHED);

	/* A short get is answered in a report. */
	transfer.length = 3;
	transfer.offset = 0;
	ask(&couple, REQUEST(GET, .transfer = transfer), SPINET_OK);
	assert_succeeds(spinet_counter_wait(couple.receiver->endpoint, 4, 3, PATIENCE_NS));
	assert_pattern(near, 3, 2);
	assert_pattern(near + 3, LENGTH, 2);
	assert_faults_happened();
}

TEST(test_a_peer_reaches_only_what_is_granted)
{
	enum {
		NEAR,
		LOCAL,
		READABLE,
		WRITABLE,
		ABSENT
	};
	static const struct {
		uint32_t action;
		uint32_t remote_region;
		uint64_t remote_offset;
	} wrong[] = {
		{ PUT, LOCAL, 0 },    { PUT, READABLE, 0 }, { PUT, WRITABLE, 1 },
		{ PUT, ABSENT, 0 },   { GET, LOCAL, 0 },    { GET, WRITABLE, 0 },
		{ GET, READABLE, 1 }, { GET, ABSENT, 0 },   { PUT, WRITABLE, UINT64_MAX },
	};
	struct couple couple;
	uint8_t *near, *far[3];

	bed_pair();
	couple = set_up();
	near = app_region(couple.receiver, NEAR, 64, SPINET_READ | SPINET_WRITE);
	far[0] = app_region(couple.sender, LOCAL, 64, SPINET_READ | SPINET_WRITE);
	far[1] = app_region(couple.sender, READABLE, 64, SPINET_REMOTE_READ);
	far[2] = app_region(couple.sender, WRITABLE, 64, SPINET_REMOTE_WRITE);
	memset(near, 1, 64);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		const struct spin_transfer transfer = {
			.remote_offset = wrong[i].remote_offset,
			.length = 64,
			.remote_region = wrong[i].remote_region,
			.counter = 1,
		};

		ask(&couple, REQUEST(wrong[i].action, .transfer = transfer), SPINET_OK);
		assert_eventually(status_number(1, "counters sends_failed") == i + 1);
	}
	ask(&couple, REQUEST(PUT, .transfer = { .length = 65, .remote_region = WRITABLE }),
	    SPINET_VIOLATION);
	app_region(couple.receiver, READABLE, 64, SPINET_READ | SPINET_REMOTE_WRITE);
	ask(&couple,
	    REQUEST(GET,
		    .transfer = { .length = 64, .region = READABLE, .remote_region = READABLE }),
	    SPINET_VIOLATION);
	for (size_t i = 0; i < ARRAY_SIZE(far); i++)
		assert_filled(far[i], 64, UNTOUCHED);
	assert_filled(near, 64, 1);
	assert_int_equal(spinet_counter(couple.receiver->endpoint, 1), 0);
}

TEST(test_a_put_that_has_begun_outlives_its_region)
{
	const struct spin_transfer transfer = { .length = LENGTH, .counter = 1 };
	struct couple couple;
	uint8_t *far;

	bed_rough_pair();
	couple = set_up();
	pattern_fill(app_region(couple.receiver, 0, LENGTH, SPINET_READ), LENGTH, 1);
	far = app_region(couple.sender, 0, LENGTH, SPINET_REMOTE_WRITE);
	send_request(&couple, 0, REQUEST(PUT, .transfer = transfer));
	assert_eventually(status_number(0, "counters segments_received") > 0);
	assert_succeeds(spinet_region_close(couple.sender->endpoint, 0));
	assert_succeeds(spinet_region_close(couple.receiver->endpoint, 0));
	assert_succeeds(spinet_counter_wait(couple.receiver->endpoint, 1, 1, PATIENCE_NS));
	assert_pattern(far, LENGTH, 1);
	ask(&couple, REQUEST(PUT, .transfer = transfer), SPINET_VIOLATION);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_replies_and_sends),
		BED_TEST(test_more_sends_than_declared),
		BED_TEST(test_a_forward_is_delivered_when_its_copy_is),
		BED_TEST(test_echo_streams_back_before_the_end),
		BED_TEST(test_fetch_and_add_happens_once_under_faults),
		BED_TEST(test_put_and_get_under_faults),
		BED_TEST(test_a_peer_reaches_only_what_is_granted),
		BED_TEST(test_a_put_that_has_begun_outlives_its_region),
	};

	bed_begin("handler_sends", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
