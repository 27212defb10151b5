/* Seeded receives, cancels, probes and messages, against two plain lists that are searched. */
#include "support/app.h"
#include "support/numbers.h"
#include "support/pattern.h"
#include "support/report.h"

#define SOURCES 3
#define MOST	400 /* messages, so that unread ARRIVED events hold no sender back */
#define LONGEST (20 * SEGMENT)
#define ROUNDS	3

/* Few enough for tags to meet, and all over the word. */
#define TAG_BITS 0x8000000180010081

/* The node hashes this many combinations of `ignore` and having a `from`. */
#define HASHED_PATTERNS 8

struct receive {
	struct spinet_receive_options options;
	struct posted posted;
	uint64_t size;
	uint64_t used;
	uint32_t messages;
	bool is_open;
	bool is_cancelled;
};

struct message {
	uint32_t source;
	uint64_t tag;
	uint64_t length;
	spinet_operation send;
	const struct receive *receive; /* NULL while it is pending */
	uint64_t offset;
	bool is_seen;
};

struct model {
	uint64_t seed;
	struct app *sink;
	struct couple couples[SOURCES];
	spinet_peer peers[SOURCES]; /* as the sink knows them */
	struct receive receives[2 * MOST];
	struct message messages[MOST];
	size_t receive_count;
	size_t message_count;
	struct {
		size_t expected, unexpected, appended, cancels, patterns;
	} covered;
};

static struct model model;

static uint64_t below(uint64_t limit)
{
	return (seeded_word(&model.seed) >> 8) % limit;
}

static uint64_t some_bits(void)
{
	return seeded_word(&model.seed) & TAG_BITS;
}

static uint64_t rounded(uint64_t offset)
{
	return (offset + 15) / 16 * 16;
}

static bool matches(const struct spinet_receive_options *options, const struct message *message)
{
	return !((options->tag ^ message->tag) & ~options->ignore) &&
	       (!options->from || options->from == model.peers[message->source]);
}

static struct message *oldest_pending(const struct spinet_receive_options *options)
{
	for (size_t i = 0; i < model.message_count; i++)
		if (!model.messages[i].receive && matches(options, &model.messages[i]))
			return &model.messages[i];
	return NULL;
}

static struct receive *oldest_posted(const struct message *message)
{
	for (size_t i = 0; i < model.receive_count; i++)
		if (model.receives[i].is_open && matches(&model.receives[i].options, message))
			return &model.receives[i];
	return NULL;
}

static void take(struct receive *receive, struct message *message)
{
	message->receive = receive;
	message->offset = rounded(receive->used);
	receive->used = message->offset + message->length;
	receive->messages++;
	receive->is_open =
		receive->options.append && rounded(receive->used) + LONGEST <= receive->size;
	model.covered.appended += message->offset > 0;
}

static struct spinet_receive_options some_wish(void)
{
	SPINET_OPTIONS(spinet_receive_options, options, .tag = some_bits());
	const uint64_t kind = below(20);
	const uint64_t dense = kind < 6 ? 0 : some_bits();

	options.ignore = kind == 0 ? SPINET_ANY_TAG : dense & some_bits();
	options.from = below(2) ? model.peers[below(SOURCES)] : SPINET_ANY_PEER;
	return options;
}

static void post(struct spinet_receive_options options, bool appends)
{
	struct receive *receive = &model.receives[model.receive_count++];
	struct message *message;

	options.persistent = options.append = appends;
	options.longest = LONGEST;
	options.more = below(2);
	*receive = (struct receive){ .options = options,
				     .size = LONGEST + (appends ? below(6 * SEGMENT) : 0),
				     .is_open = true };
	receive->posted = post_with(model.sink, receive->size, &options);
	while (receive->is_open && (message = oldest_pending(&options))) {
		take(receive, message);
		model.covered.unexpected++;
	}
}

static void cancel(struct receive *receive)
{
	if (!receive->is_open)
		return;
	assert_succeeds(spinet_cancel(model.sink->endpoint, receive->posted.operation));
	receive->is_open = false;
	receive->is_cancelled = true;
	model.covered.cancels++;
}

/* It is answered after the commands before it, so then the node has obeyed them all. */
static void probe(void)
{
	const struct spinet_receive_options options = some_wish();
	const struct message *message = oldest_pending(&options);
	struct spinet_event found;

	assert_int_equal(spinet_probe(model.sink->endpoint, &options, &found, 0), message != NULL);
	if (!message)
		return;
	assert_int_equal(found.tag, message->tag);
	assert_int_equal(found.length, message->length);
	assert_int_equal(found.peer, model.peers[message->source]);
}

static bool is_first_of_its_pattern(const struct receive *receive)
{
	for (const struct receive *other = model.receives; other < receive; other++)
		if (other->is_open && other->options.ignore == receive->options.ignore &&
		    !other->options.from == !receive->options.from)
			return false;
	return receive->is_open;
}

static void note_patterns(void)
{
	size_t patterns = 0;

	for (size_t i = 0; i < model.receive_count; i++)
		patterns += is_first_of_its_pattern(&model.receives[i]);
	if (patterns > model.covered.patterns)
		model.covered.patterns = patterns;
}

static void change_receives(void)
{
	for (uint64_t left = below(24); left > 0 && model.receive_count < MOST; left--) {
		const uint64_t action = below(10);

		if (action == 0 && model.receive_count)
			cancel(&model.receives[below(model.receive_count)]);
		else
			post(some_wish(), action == 1);
	}
	probe();
	note_patterns();
}

static void send_one(uint32_t source)
{
	const struct couple *couple = &model.couples[source];
	const uint64_t number = model.message_count++;
	struct message *message = &model.messages[number];
	struct receive *receive;

	*message = (struct message){ .source = source, .tag = some_bits() };
	message->length = 1 + below(below(5) ? SEGMENT : LONGEST);
	message->send =
		spinet_send(couple->sender->endpoint, couple->peer,
			    app_pattern(couple->sender, message->length, number), message->length,
			    SEND_OPTIONS(.tag = message->tag, .more = below(2)));
	assert_succeeds(message->send);
	receive = oldest_posted(message);
	if (receive) {
		take(receive, message);
		model.covered.expected++;
	}
}

/* The last one fails in its turn, without being matched; so then the others have arrived. */
static void send_some(void)
{
	const uint32_t source = (uint32_t)below(SOURCES);
	const struct couple *couple = &model.couples[source];

	for (uint64_t left = below(24); left > 0 && model.message_count < MOST; left--)
		send_one(source);
	await_delivered(couple->sender, send_with(couple, 0, SEND_OPTIONS(.function = "absent")),
			SPINET_NO_FUNCTION);
}

static void check_message(const struct receive *receive, struct spinet_event event)
{
	size_t number = 0;

	while (number < MOST && (model.messages[number].receive != receive ||
				 model.messages[number].offset != event.offset))
		number++;
	assert_in_range(number, 0, MOST - 1);

	struct message *message = &model.messages[number];

	assert_false(message->is_seen);
	message->is_seen = true;
	assert_int_equal(event.status, SPINET_OK);
	assert_int_equal(event.tag, message->tag);
	assert_int_equal(event.length, message->length);
	assert_int_equal(event.peer, model.peers[message->source]);
	assert_pattern(receive->posted.bytes + event.offset, message->length, number);
	await_delivered(model.couples[message->source].sender, message->send, SPINET_OK);
}

static void check_receive(const struct receive *receive)
{
	const struct spinet_event last = await_received(
		model.sink, receive->posted, receive->is_cancelled ? SPINET_CANCELLED : SPINET_OK);

	if (receive->options.append)
		assert_int_equal(last.length, receive->used);
	for (uint32_t i = 0; i < receive->messages; i++)
		check_message(receive, receive->options.append ?
					       await_event(model.sink, SPINET_EVENT_ARRIVED,
							   receive->posted.operation) :
					       last);
	assert_filled(receive->posted.bytes + receive->used, receive->size - receive->used,
		      UNTOUCHED);
	spinet_free(model.sink->endpoint, receive->posted.bytes);
}

static void play_round(void)
{
	const struct spinet_receive_options *any = RECEIVE_OPTIONS(.ignore = SPINET_ANY_TAG);

	model.receive_count = model.message_count = 0;
	while (model.message_count < MOST) {
		if (below(2))
			change_receives();
		else
			send_some();
	}
	for (size_t i = 0; i < model.receive_count; i++)
		cancel(&model.receives[i]);
	while (oldest_pending(any))
		post(*any, false);
	for (size_t i = 0; i < model.receive_count; i++)
		check_receive(&model.receives[i]);
	assert_int_equal(model.sink->backlog_count, 0);
}

/* The last source is on the sink's own host. */
static void assert_node_follows_model(uint64_t seed)
{
	model = (struct model){ .seed = seed, .sink = app_open(1, "sink") };
	for (uint32_t i = 0; i < SOURCES; i++) {
		const char name[] = { (char)('a' + i), 0 };
		const uint32_t host = i == SOURCES - 1;

		model.couples[i] = couple_between(app_open(host, name), model.sink);
		model.peers[i] = app_connect(model.sink, host, name);
	}
	for (int round = 0; round < ROUNDS; round++)
		play_round();
	assert_true(model.covered.expected > 100 && model.covered.unexpected > 100);
	assert_true(model.covered.appended > 20 && model.covered.cancels > 20);
	assert_true(model.covered.patterns > HASHED_PATTERNS);
	await_empty_tables(0);
	await_empty_tables(1);
}

TEST(test_matching_follows_the_model)
{
	bed_pair();
	assert_node_follows_model(1);
}

TEST(test_matching_follows_the_model_under_faults)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = rough_link, .queues = 2 });
	assert_node_follows_model(2);
	assert_faults_happened();
}

TEST(test_the_socket_engine_follows_the_model_under_faults)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = rough_link, .engine = "socket" });
	assert_node_follows_model(3);
	assert_faults_happened();
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_matching_follows_the_model),
		BED_TEST(test_matching_follows_the_model_under_faults),
		BED_TEST(test_the_socket_engine_follows_the_model_under_faults),
	};

	bed_begin("matching_model", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
