/* The limits of docs/guarantees.md: up to each all works, and past it the refusal names it. */
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "support/app.h"
#include "support/files.h"
#include "support/report.h"

#define MOST_INTERFACES	 15
#define MOST_ENDPOINTS	 1023
#define MOST_ATTACHMENTS 255
#define MOST_SENDS	 3839
#define MOST_RECEIVES	 16127
#define MOST_INCOMING	 4095
#define MOST_TARGETS	 16

#define ABOUT_CONNECTIONS 16000
#define SINKS		  128 /* and as many sources */

#define LONG_MESSAGE (5 * 1024 * MIB)
#define RING	     (2 * MIB)
#define WORD	     sizeof(uint64_t)

#define assert_refused(call, error, words)              \
	do {                                            \
		assert_int_equal(call, -(error));       \
		assert_contains(spinet_error(), words); \
	} while (0)

static void close_endpoint(void *endpoint)
{
	spinet_endpoint_close(endpoint);
}

/* "eNUMBER", with the smallest heap: app_open()'s is too large to have hundreds. */
static struct spinet_endpoint *open_small(uint32_t host, uint32_t number)
{
	char name[16];
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = name, .heap_size = MIB);
	struct spinet_endpoint *endpoint;
	ENTER_HOST(host);

	snprintf(name, sizeof(name), "e%u", number);
	assert_succeeds(spinet_endpoint_open(&options, &endpoint));
	bed_defer(close_endpoint, endpoint);
	return endpoint;
}

static struct lab_text small_address(uint32_t host, uint32_t number)
{
	struct lab_text address;

	snprintf(address.text, sizeof(address.text), "%s/e%u", lab_host_address(host).ipv4_text,
		 number);
	return address;
}

static spinet_peer connect_small(struct spinet_endpoint *endpoint, uint32_t host, uint32_t number)
{
	spinet_peer peer;

	assert_succeeds(spinet_connect(endpoint, small_address(host, number).text, &peer));
	return peer;
}

static struct spinet_event next_event(struct spinet_endpoint *endpoint, uint32_t kind)
{
	struct spinet_event event;

	do
		assert_int_equal(spinet_wait(endpoint, &event, 1, PATIENCE_NS), 1);
	while (event.kind != kind);
	return event;
}

/* The number is both the tag and the content. */
static spinet_operation send_number(struct spinet_endpoint *endpoint, spinet_peer peer,
				    uint64_t number)
{
	uint64_t *data = spinet_alloc(endpoint, WORD);
	spinet_operation send;

	assert_non_null(data);
	*data = number;
	send = spinet_send(endpoint, peer, data, WORD, SEND_OPTIONS(.tag = number));
	assert_succeeds(send);
	return send;
}

static void post_number(struct spinet_endpoint *endpoint, uint64_t number)
{
	uint64_t *data = spinet_alloc(endpoint, WORD);

	assert_non_null(data);
	*data = ~number;
	assert_succeeds(spinet_receive(endpoint, data, WORD,
				       RECEIVE_OPTIONS(.tag = number, .context = data)));
}

static void await_number(struct spinet_endpoint *endpoint)
{
	const struct spinet_event event = next_event(endpoint, SPINET_EVENT_RECEIVED);

	assert_int_equal(event.status, SPINET_OK);
	assert_int_equal(*(const uint64_t *)event.context, event.tag);
}

static void receive_number(struct spinet_endpoint *endpoint, uint64_t number)
{
	post_number(endpoint, number);
	await_number(endpoint);
}

/* No two words of the message are the same. */
static uint64_t word_at(uint64_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15;
}

/* Each goes on from the word `next` to the byte `end`, and returns the next word. */
static uint64_t fill_ring(uint64_t *ring, uint64_t next, uint64_t end)
{
	for (; next < MIN(end, LONG_MESSAGE) / WORD; next++)
		ring[next % (RING / WORD)] = word_at(next);
	return next;
}

static uint64_t check_ring(const uint64_t *ring, uint64_t next, uint64_t end)
{
	for (; next < end / WORD; next++)
		if (ring[next % (RING / WORD)] != word_at(next))
			fail_msg("the word at byte %" PRIu64 " is wrong", next * WORD);
	return next;
}

static void send_long_message(void)
{
	struct app *app = app_open(0, "source");
	uint64_t *ring = (uint64_t *)app_buffer(app, RING);
	const spinet_operation send = spinet_send(app->endpoint, app_connect(app, 1, "sink"), ring,
						  LONG_MESSAGE, SEND_OPTIONS(.ring = RING));
	uint64_t left = 0;

	assert_succeeds(send);
	for (uint64_t next = 0;; left = await_event(app, SPINET_EVENT_PROGRESS, send).value) {
		next = fill_ring(ring, next, left + RING);
		assert_succeeds(spinet_advance(app->endpoint, send, next * WORD));
		if (next * WORD == LONG_MESSAGE)
			break;
	}
	assert_int_equal(await_delivered(app, send, SPINET_OK).length, LONG_MESSAGE);
}

TEST(test_a_message_of_5_gib)
{
	bed_pair();

	struct command *sender = command_fork(0, send_long_message);
	struct app *app = app_open(1, "sink");
	const struct posted posted = post_with(app, RING, RECEIVE_OPTIONS(.stream = true));
	const uint64_t *ring = (const uint64_t *)posted.bytes;
	struct spinet_event event;
	uint64_t next = 0;

	for (;;) {
		assert_int_equal(spinet_wait(app->endpoint, &event, 1, PATIENCE_NS), 1);
		assert_int_equal(event.status, SPINET_OK);
		assert_int_equal(event.length, LONG_MESSAGE);
		if (event.kind == SPINET_EVENT_RECEIVED)
			break;
		next = check_ring(ring, next, event.value);
		assert_succeeds(spinet_advance(app->endpoint, posted.operation, next * WORD));
	}
	check_ring(ring, next, LONG_MESSAGE);
	command_expect(sender, 0);
}

/* Connects to every sink, sends a message on each connection that it gets, and counts those. */
static uint32_t use_connections(struct spinet_endpoint *source, struct spinet_endpoint **sinks)
{
	struct lab_text texts[SINKS];
	const char *addresses[SINKS];
	spinet_peer peers[SINKS];
	uint32_t statuses[SINKS];
	uint32_t made = 0;

	for (uint32_t i = 0; i < SINKS; i++) {
		texts[i] = small_address(1, i);
		addresses[i] = texts[i].text;
	}
	assert_succeeds(spinet_connect_all(source, addresses, SINKS, peers, statuses));
	for (uint32_t i = 0; i < SINKS; i++) {
		if (statuses[i] != SPINET_OK) {
			assert_int_equal(statuses[i], SPINET_NO_CONNECTIONS);
			continue;
		}
		send_number(source, peers[i], peers[i]);
		receive_number(sinks[i], peers[i]);
		assert_int_equal(next_event(source, SPINET_EVENT_DELIVERED).status, SPINET_OK);
		made++;
	}
	return made;
}

TEST(test_16000_connections_carry_a_message_each_and_more_are_refused)
{
	struct spinet_endpoint *sinks[SINKS];
	uint32_t made = 0;

	bed_pair();
	for (uint32_t i = 0; i < SINKS; i++)
		sinks[i] = open_small(1, i);
	for (uint32_t i = 0; i < SINKS; i++)
		made += use_connections(open_small(0, i), sinks);
	assert_in_range(made, ABOUT_CONNECTIONS, SINKS * SINKS - 1);
	for (uint32_t host = 0; host < 2; host++)
		assert_int_equal(status_list_length(host, "connections"), made);
}

static void limit_descriptors(rlim_t most)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = MIN(most, limit.rlim_max);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

TEST(test_the_most_endpoints)
{
	struct spinet_endpoint *endpoint = NULL;
	struct spinet_endpoint *other;

	/* The service must raise a limit that is too low for its applications. */
	limit_descriptors(MOST_ENDPOINTS / 2);
	bed_pair();
	limit_descriptors(RLIM_INFINITY);
	other = open_small(1, 0);
	/* A waiting message keeps a name in use, and is far quicker than making a heap. */
	for (uint32_t i = 0; i < MOST_ENDPOINTS / 2; i++)
		send_number(other, connect_small(other, 0, i), i);
	for (uint32_t i = MOST_ENDPOINTS / 2; i < MOST_ENDPOINTS; i++)
		endpoint = open_small(0, i);
	send_number(endpoint, connect_small(endpoint, 1, 0), 7);
	receive_number(other, 7);

	ENTER_HOST(0);

	assert_refused(spinet_endpoint_open(NULL, &endpoint), ENOSPC, "1023 endpoints");
}

TEST(test_the_most_interfaces)
{
	bed_pair();
	for (uint32_t i = 1; i <= MOST_INTERFACES; i++) {
		const char *name = word("eth%u", i);

		run_ok(0, "ip", "link", "add", name, "up", "type", "veth");
		if (i < MOST_INTERFACES)
			spinet_ok(0, "load", name);
		else
			spinet_fails(0, "at most 15 interfaces", "load", name);
	}
	assert_file_travels(0, 1, "n1", MIB);
}

static void close_function(void *function)
{
	spinet_function_close(function);
}

static int attach_to_port(const struct spinet_function *function, uint16_t port)
{
	SPINET_OPTIONS(spinet_attach_options, options, .udp_port = port);

	return spinet_attach(word("port%u", port), function, &options);
}

TEST(test_the_most_attachments)
{
	struct spinet_function *function;

	bed_pair();
	ENTER_HOST(0);

	assert_succeeds(spinet_function_open("deposit", NULL, &function));
	bed_defer(close_function, function);
	for (uint16_t port = 1; port <= MOST_ATTACHMENTS; port++)
		assert_succeeds(attach_to_port(function, port));
	assert_refused(attach_to_port(function, MOST_ATTACHMENTS + 1), ENOSPC, "255 attachments");
	/* A swap needs no new place. */
	assert_succeeds(attach_to_port(function, 1));
}

TEST(test_the_most_sends_of_a_node)
{
	struct spinet_endpoint *source = NULL;
	struct spinet_event event;
	spinet_operation last = 0;
	spinet_peer peer = 0;

	bed_pair();
	for (uint32_t i = 0; i <= MOST_SENDS; i++) {
		if (i % SPINET_MAX_SENDS == 0) {
			source = open_small(0, i / SPINET_MAX_SENDS);
			peer = connect_small(source, 1, i / SPINET_MAX_SENDS);
		}
		last = send_number(source, peer, i);
	}
	event = next_event(source, SPINET_EVENT_DELIVERED);
	assert_int_equal(event.status, SPINET_NO_RESOURCES);
	assert_int_equal(event.operation, last);
	receive_number(open_small(1, MOST_SENDS / SPINET_MAX_SENDS), MOST_SENDS - 1);
}

TEST(test_the_most_receives_of_a_node)
{
	struct spinet_endpoint *sink = NULL;
	spinet_operation last = 0;
	struct spinet_event event;

	bed_pair();
	for (uint32_t i = 0; i <= MOST_RECEIVES; i++) {
		if (i % SPINET_MAX_RECEIVES == 0)
			sink = open_small(1, i / SPINET_MAX_RECEIVES);
		last = spinet_receive(sink, NULL, 0, RECEIVE_OPTIONS(.discard = true));
		assert_succeeds(last);
	}
	event = next_event(sink, SPINET_EVENT_RECEIVED);
	assert_int_equal(event.status, SPINET_NO_RESOURCES);
	assert_int_equal(event.operation, last);
}

TEST(test_more_incoming_messages_than_a_node_has_wait)
{
	enum {
		CONNECTIONS = 6,
		EACH = 800
	};

	_Static_assert(CONNECTIONS * EACH > MOST_INCOMING, "some must find no room");
	bed_switch(3);
	for (uint32_t i = 0; i < CONNECTIONS; i++) {
		struct spinet_endpoint *source = open_small(i % 2, i);
		const spinet_peer peer = connect_small(source, 2, i);

		for (uint64_t number = 0; number < EACH; number++)
			send_number(source, peer, number);
	}
	assert_eventually(status_number(2, "counters not_now") > 0);
	for (uint32_t i = 0; i < CONNECTIONS; i++) {
		struct spinet_endpoint *sink = open_small(2, i);

		for (uint64_t number = 0; number < EACH; number++)
			post_number(sink, number);
		for (uint64_t number = 0; number < EACH; number++)
			await_number(sink);
	}
}

TEST(test_sizes_and_counts_are_refused_by_name)
{
	SPINET_OPTIONS(spinet_endpoint_options, huge, .heap_size = SPINET_MAX_HEAP + 1);
	spinet_peer peers[SPINET_MAX_BROADCAST + 1] = {};
	const char *targets[MOST_TARGETS + 1];
	struct spinet_endpoint *endpoint;
	struct couple couple;
	uint8_t *ring;

	bed_pair();
	ENTER_HOST(0);

	assert_refused(spinet_endpoint_open(&huge, &endpoint), EINVAL, "64 GiB");
	couple = couple_open();
	endpoint = couple.sender->endpoint;
	ring = app_buffer(couple.sender, RING);
	assert_succeeds(spinet_send(endpoint, couple.peer, ring, SPINET_MAX_MESSAGE,
				    SEND_OPTIONS(.ring = RING)));
	assert_refused(spinet_send(endpoint, couple.peer, ring, SPINET_MAX_MESSAGE + 1,
				   SEND_OPTIONS(.ring = RING)),
		       EMSGSIZE, "1 TiB");
	assert_refused(spinet_broadcast(endpoint, peers, ARRAY_SIZE(peers), ring, 1, NULL, NULL),
		       EINVAL, "512");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		targets[i] = address_of(1, word("e%zu", i));
	assert_succeeds(spinet_directory_forward(NULL, 1, targets, MOST_TARGETS));
	assert_refused(spinet_directory_forward(NULL, 1, targets, MOST_TARGETS + 1), EINVAL, "16");
}

TEST(test_the_smallest_mtu)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .mtu = 1280 });
	assert_file_travels(0, 1, "n1-v6", MIB);
	run_ok(0, "ip", "link", "add", "eth1", "up", "mtu", "1279", "type", "veth");
	spinet_fails(0, "MTU 1279 is under the 1280", "load", "eth1");
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_message_of_5_gib),
		BED_TEST(test_16000_connections_carry_a_message_each_and_more_are_refused),
		BED_TEST(test_the_most_endpoints),
		BED_TEST(test_the_most_interfaces),
		BED_TEST(test_the_most_attachments),
		BED_TEST(test_the_most_sends_of_a_node),
		BED_TEST(test_the_most_receives_of_a_node),
		BED_TEST(test_more_incoming_messages_than_a_node_has_wait),
		BED_TEST(test_sizes_and_counts_are_refused_by_name),
		BED_TEST(test_the_smallest_mtu),
	};

	bed_begin("limits", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
