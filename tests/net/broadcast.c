/* Broadcasts, by the command and by the library. */
#include <inttypes.h>
#include <signal.h>

#include "support/app.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/report.h"

#define HOSTS  9 /* the origin and eight receivers */
#define LENGTH (3 * MIB)

/* "n1,n2,..." */
static const char *all_but_the_origin(uint32_t hosts)
{
	const char *list = "n1";

	for (uint32_t host = 2; host < hosts; host++)
		list = word("%s,n%u", list, host);
	return list;
}

static const char *output_of(uint32_t host)
{
	return word("out%u", host);
}

/* `failing` is the host that the sender must name, or NO_HOST. */
static void broadcast_file(uint32_t hosts, uint64_t size, uint32_t failing)
{
	struct command *receivers[LAB_MAX_HOSTS];
	struct command *sender;

	for (uint32_t host = 1; host < hosts; host++)
		if (host != failing)
			receivers[host] = start_spinet(host, "recv", output_of(host));
	sender = start_spinet(0, "send", all_but_the_origin(hosts), make_file(size));
	if (failing == NO_HOST)
		command_expect(sender, 0);
	else
		command_fails(sender, word("n%u: ", failing));
	for (uint32_t host = 1; host < hosts; host++) {
		if (host == failing)
			continue;
		command_expect(receivers[host], 0);
		assert_arrived(output_of(host), size);
	}
}

/* Gives one of them. */
static uint32_t assert_some_host_forwards(void)
{
	for (uint32_t host = 1; host < HOSTS; host++)
		if (status_number(host, "counters segments_sent") > 0)
			return host;
	fail_msg("the origin sent every copy itself");
	return NO_HOST;
}

static void assert_reads_a_host_file(void)
{
	struct command *receivers[] = { start_spinet(1, "recv", output_of(1)),
					start_spinet(2, "recv", output_of(2)) };

	write_text("hosts", "# two\r\nn1 slots=4\r\n\r\nn2:2\r\nn1\r\n");
	spinet_ok(0, "send", "@hosts", make_file(100));
	for (uint32_t i = 0; i < ARRAY_SIZE(receivers); i++) {
		command_expect(receivers[i], 0);
		assert_arrived(output_of(i + 1), 100);
	}
	write_text("hosts", "n1\nn2 slots=x\n");
	command_expect(start_spinet(0, "send", "@hosts", make_file(100)), 2);
}

TEST(test_every_size_reaches_eight_hosts)
{
	static const uint64_t sizes[] = { LENGTH, 0, 8, SEGMENT + 1, 40 * MIB };

	bed_switch(HOSTS);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		broadcast_file(HOSTS, sizes[i], NO_HOST);
	assert_some_host_forwards();
	assert_reads_a_host_file();
}

TEST(test_the_largest_lab)
{
	bed_switch(LAB_MAX_HOSTS);
	broadcast_file(LAB_MAX_HOSTS, 8, NO_HOST);
	broadcast_file(LAB_MAX_HOSTS, MIB, NO_HOST);
}

TEST(test_each_receiver_counts_and_unpacks_under_faults)
{
	struct command *receivers[HOSTS];

	bed_rough_switch(HOSTS);
	for (uint32_t host = 1; host < HOSTS; host++) {
		const uint64_t block = 6ULL << host;

		spinet_ok(host, "attach", "totals", "count", "--endpoint", "default");
		receivers[host] =
			start_spinet(host, "recv", output_of(host), "--type",
				     word("hvector(%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", byte)",
					  LENGTH / block, block, block + host));
	}
	spinet_ok(0, "send", all_but_the_origin(HOSTS), make_file(LENGTH));
	for (uint32_t host = 1; host < HOSTS; host++) {
		const uint64_t block = 6ULL << host;

		command_expect(receivers[host], 0);
		assert_unpacked(output_of(host), LENGTH / block, block, block + host);
		assert_int_equal(state_number(host, "totals", "messages"), 1);
		assert_int_equal(state_number(host, "totals", "bytes"), LENGTH);
	}
	assert_faults_happened();
}

TEST(test_a_forwarder_that_refuses_or_is_dead_is_named_alone)
{
	uint32_t forwarder;

	bed_switch(HOSTS);
	broadcast_file(HOSTS, LENGTH, NO_HOST);
	forwarder = assert_some_host_forwards();
	spinet_ok(forwarder, "attach", "gate", "filter", "--endpoint", "default", "--set",
		  "longest=1");
	broadcast_file(HOSTS, LENGTH, forwarder);
	broadcast_file(HOSTS, 8, forwarder);
	spinet_ok(forwarder, "unload");
	broadcast_file(HOSTS, LENGTH, forwarder);
}

struct audience {
	struct app *origin;
	struct app *apps[HOSTS - 1];
	spinet_peer peers[HOSTS - 1];
	uint32_t statuses[HOSTS - 1];
};

static void gather_audience(struct audience *audience)
{
	audience->origin = app_open(0, "origin");
	for (uint32_t i = 0; i < HOSTS - 1; i++) {
		audience->apps[i] = app_open(i + 1, "sink");
		audience->peers[i] = app_connect(audience->origin, i + 1, "sink");
	}
}

static spinet_operation broadcast_to(struct audience *audience, uint64_t tag)
{
	const spinet_operation operation =
		spinet_broadcast(audience->origin->endpoint, audience->peers, HOSTS - 1,
				 app_pattern(audience->origin, LENGTH, tag), LENGTH,
				 SEND_OPTIONS(.tag = tag), audience->statuses);

	assert_succeeds(operation);
	return operation;
}

/* Each host masks what it keeps, which must not show in what it passes on. */
static void assert_attachments_change_only_their_own_copy(struct audience *audience)
{
	struct posted posted[HOSTS - 1];

	for (uint32_t i = 0; i < HOSTS - 1; i++) {
		spinet_ok(i + 1, "attach", "mask", fixture("mask"), "--endpoint", "sink", "--set",
			  word("key=%u", i + 1));
		posted[i] = post_tagged(audience->apps[i], LENGTH, 1);
	}
	await_delivered(audience->origin, broadcast_to(audience, 1), SPINET_OK);
	for (uint32_t i = 0; i < HOSTS - 1; i++) {
		assert_int_equal(audience->statuses[i], SPINET_OK);
		await_received(audience->apps[i], posted[i], SPINET_OK);
		assert_masked_pattern(posted[i].bytes, LENGTH, 1, (uint8_t)(i + 1));
		spinet_ok(i + 1, "detach", "mask");
	}
}

static void assert_statuses_name_who_missed_it(struct audience *audience, uint32_t short_one)
{
	struct posted posted[HOSTS - 1];

	for (uint32_t i = 0; i < HOSTS - 1; i++)
		posted[i] = post_tagged(audience->apps[i], i == short_one ? 10 : LENGTH, 2);
	await_delivered(audience->origin, broadcast_to(audience, 2), SPINET_MISSED);
	for (uint32_t i = 0; i < HOSTS - 1; i++) {
		assert_int_equal(audience->statuses[i] != SPINET_OK, i == short_one);
		if (i == short_one)
			await_received(audience->apps[i], posted[i], SPINET_TOO_LONG);
		else
			await_message(audience->apps[i], posted[i], LENGTH, 2);
	}
}

/* The origin serves n1 and n5. They serve the next two hosts each, of which the second serves one
 * more. */
static void assert_only_these_missed(const struct audience *audience, uint32_t hosts)
{
	uint32_t missed = 0;

	for (uint32_t i = 0; i < HOSTS - 1; i++)
		missed |= (uint32_t)(audience->statuses[i] != SPINET_OK) << (i + 1);
	assert_int_equal(missed, hosts);
}

/* n8 is late, so n5 dies with the others' successes unreported. */
static void assert_no_host_gets_it_twice(struct audience *audience)
{
	struct posted posted[HOSTS - 2];
	const spinet_operation operation = spinet_broadcast(
		audience->origin->endpoint, audience->peers, HOSTS - 1,
		app_pattern(audience->origin, 8, 3), 8, SEND_OPTIONS(.tag = 3), audience->statuses);

	for (uint32_t i = 0; i < HOSTS - 2; i++) {
		posted[i] = post_tagged(audience->apps[i], 8, 3);
		post_tagged(audience->apps[i], 8, 3);
	}
	for (uint32_t i = 0; i < HOSTS - 2; i++)
		await_message(audience->apps[i], posted[i], 8, 3);
	await_pending(8, "sink", 1);
	spinet_ok(5, "unload");
	await_delivered(audience->origin, operation, SPINET_MISSED);
	assert_only_these_missed(audience, 1 << 5 | 1 << 8);
	assert_no_event(audience->apps[6 - 1], SPINET_EVENT_RECEIVED);
	assert_no_event(audience->apps[7 - 1], SPINET_EVENT_RECEIVED);
}

static void assert_routes_round(struct audience *audience, uint32_t dead, uint64_t length,
				const struct spinet_send_options *options)
{
	struct posted posted[HOSTS - 1];
	struct app *origin = audience->origin;
	uint8_t *data = app_pattern(origin, length, options->tag);
	struct spinet_event event;

	for (uint32_t i = 0; i < HOSTS - 1; i++) {
		if (!(dead >> (i + 1) & 1))
			posted[i] = post_tagged(audience->apps[i], length, options->tag);
	}

	const spinet_operation operation =
		spinet_broadcast(origin->endpoint, audience->peers, HOSTS - 1, data, length,
				 options, audience->statuses);

	if (options->ring)
		assert_succeeds(spinet_advance(origin->endpoint, operation, length));
	/* A detour reads the buffer, so nothing may say that it is free before. */
	do {
		assert_int_equal(spinet_wait(origin->endpoint, &event, 1, PATIENCE_NS), 1);
		if (event.kind == SPINET_EVENT_SENT)
			memset(data, 0, length);
	} while (event.kind != SPINET_EVENT_DELIVERED);
	assert_int_equal(event.status, SPINET_MISSED);
	assert_only_these_missed(audience, dead);
	for (uint32_t i = 0; i < HOSTS - 1; i++) {
		if (!(dead >> (i + 1) & 1))
			await_message(audience->apps[i], posted[i], length, options->tag);
	}
}

TEST(test_the_library_reports_each_peer_and_routes_round_the_dead)
{
	struct audience audience;

	bed_switch(HOSTS);
	gather_audience(&audience);
	assert_attachments_change_only_their_own_copy(&audience);
	for (uint32_t i = 0; i < HOSTS - 1; i++)
		assert_statuses_name_who_missed_it(&audience, i);
	assert_no_host_gets_it_twice(&audience);
	assert_routes_round(&audience, 1 << 5, 8, SEND_OPTIONS(.tag = 4));
	assert_routes_round(&audience, 1 << 5, MIB, SEND_OPTIONS(.tag = 5, .ring = MIB));
	run_ok(3, "ip", "link", "set", LAB_INTERFACE, "down");
	assert_routes_round(&audience, 1 << 5 | 1 << 3, MIB, SEND_OPTIONS(.tag = 6));
}

TEST(test_a_cancelled_or_orphaned_broadcast_ends_once)
{
	struct audience audience;
	spinet_operation operation;

	bed_switch(HOSTS);
	gather_audience(&audience);
	operation = broadcast_to(&audience, 1);
	for (uint32_t host = 1; host < HOSTS; host++)
		await_pending(host, "sink", 1);
	assert_succeeds(spinet_cancel(audience.origin->endpoint, operation));
	await_delivered(audience.origin, operation, SPINET_MISSED);
	for (uint32_t host = 1; host < HOSTS; host++) {
		assert_int_equal(audience.statuses[host - 1], SPINET_CANCELLED);
		await_nothing_in_flight(host);
	}
	assert_no_event(audience.origin, SPINET_EVENT_DELIVERED);

	operation = broadcast_to(&audience, 2);
	memset(audience.statuses, 0, sizeof(audience.statuses));
	kill_node(0);
	await_delivered(audience.origin, operation, SPINET_MISSED);
	for (uint32_t i = 0; i < HOSTS - 1; i++)
		assert_int_not_equal(audience.statuses[i], SPINET_OK);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_size_reaches_eight_hosts),
		BED_TEST(test_the_largest_lab),
		BED_TEST(test_each_receiver_counts_and_unpacks_under_faults),
		BED_TEST(test_a_forwarder_that_refuses_or_is_dead_is_named_alone),
		BED_TEST(test_the_library_reports_each_peer_and_routes_round_the_dead),
		BED_TEST(test_a_cancelled_or_orphaned_broadcast_ends_once),
	};

	bed_begin("broadcast", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
