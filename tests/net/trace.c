/* `spinet trace` shows every run of a handler or counts it lost, and leaves nothing behind. */
#include <bpf/bpf.h>
#include <signal.h>
#include <string.h>

#include <internal/state.h>

#include "support/app.h"
#include "support/sockets.h"
#include "support/watch.h"

#define SEGMENTS 300
#define LENGTH	 (SEGMENTS * SEGMENT - 5)

static struct couple set_up(const char *function)
{
	spinet_ok(1, "attach", "watched", function, "--endpoint", "sink");
	return couple_open();
}

static bool member_is(json_t *record, const char *key, const char *text)
{
	return json_text_of(record, key) && strcmp(json_text_of(record, key), text) == 0;
}

TEST(test_each_run_is_shown_once_on_a_rough_link)
{
	bool seen[SEGMENTS] = {};
	uint64_t bytes = 0;
	json_t *record;
	size_t index;

	bed_rough_pair();

	const struct couple couple = set_up(fixture("dawdler"));
	const uint64_t began = now_ns();
	struct command *tracer = start_watcher(1, "trace", "--json");

	assert_message_travels(&couple, LENGTH, 77);

	AUTO_JSON json_t *records = parse_json_lines(watcher_end(tracer));

	assert_int_equal(json_array_size(records), SEGMENTS + 3);
	assert_string_equal(text_at(records, "0 text"), "tag 77\n\033[2J\n");
	assert_string_equal(text_at(records, "1 handler"), "header");
	assert_string_equal(text_at(records, "1 verdict"), "process_data");
	assert_string_equal(text_at(records, word("%d handler", SEGMENTS + 2)), "completion");
	json_array_foreach(records, index, record) {
		assert_string_equal(text_at(record, "attachment"), "watched");
		assert_in_range(number_at(record, "time_ns"), began, now_ns());
		if (!member_is(record, "handler", "payload"))
			continue;
		assert_string_equal(text_at(record, "endpoint"), "sink");
		assert_string_equal(text_at(record, "peer"), address_of(0, "source"));
		assert_int_equal(number_at(record, "tag"), 77);
		assert_in_range(number_at(record, "duration_ns"), 1, now_ns() - began);
		assert_in_range(number_at(record, "offset"), 0, LENGTH - 1);
		assert_false(seen[number_at(record, "offset") / SEGMENT]);
		seen[number_at(record, "offset") / SEGMENT] = true;
		bytes += number_at(record, "length");
	}
	assert_int_equal(bytes, LENGTH);
	assert_faults_happened();
}

TEST(test_kept_lines_come_first_and_options_choose)
{
	bed_pair();

	const struct couple couple = set_up(fixture("dawdler"));
	AUTO_CLOSE int client = udp_client(0, 4000, 1, 7);

	spinet_ok(1, "attach", "mirror", "echo", "--udp", "7");
	assert_message_travels(&couple, 10, 1);

	struct command *flows = start_watcher(1, "trace", "--attachment", "mirror");
	struct command *runs = start_watcher(1, "trace", "--count", "2");
	struct command *lines = start_watcher(1, "trace", "--lines");

	assert_message_travels(&couple, 10, 2);
	socket_send_pattern(client, 33, 0);
	socket_expect_pattern(client, 33, 0);

	const char *text = watcher_end(lines);

	assert_int_equal(count_lines(text), 2);
	assert_contains(text, " watched: tag 1\\x0a\\x1b[2J\n");
	assert_contains(text, " watched: tag 2\\x0a\\x1b[2J\n");
	text = command_expect(runs, 0);
	assert_int_equal(count_lines(text), 3);
	assert_contains(text, word(" watched header %s #1 tag 2 length 10 -> process_data in ",
				   address_of(0, "source")));
	text = watcher_end(flows);
	assert_int_equal(count_lines(text), 1);
	assert_contains(text, " mirror datagram ");
	assert_contains(text, ":4000 length 33 -> ");
	assert_int_equal(count_lines(spinet_ok(1, "trace", "--duration", "10ms")), 2);
	assert_contains(command_expect(start_spinet(1, "trace", "--buffer", "100K"), 2), "power");
	command_expect(start_spinet(1, "trace", "--recent", "--count", "1"), 2);
}

TEST(test_a_tracer_that_stands_still_holds_up_nothing_and_knows_its_losses)
{
	const uint64_t segments = 2000;

	bed_pair();

	const struct couple couple = set_up("count");
	struct command *tracer = start_watcher(1, "trace", "--json", "--buffer", "64K");

	/* The second time, the records go round the end of the buffer. */
	for (size_t turn = 0, shown = 0; turn < 2; turn++) {
		stop_process(command_pid(tracer));
		assert_message_travels(&couple, segments * SEGMENT, turn);
		continue_process(command_pid(tracer));
		assert_eventually(count_lines(command_output(tracer)) > shown + 300);
		shown = count_lines(command_output(tracer));
	}

	const char *output = watcher_end(tracer);
	AUTO_JSON json_t *records = parse_json_lines(output);

	assert_in_range(json_array_size(records), 600, 800);
	assert_contains(output, word("spinet: %zu records lost",
				     2 * (segments + 1) - json_array_size(records)));
}

/* Other labs share the machine, but no other test asks for this size. */
static uint32_t newest_ring(void)
{
	uint32_t newest = 0;

	for (uint32_t id = 0; bpf_map_get_next_id(id, &id) == 0;) {
		AUTO_CLOSE int map = bpf_map_get_fd_by_id(id);
		struct bpf_map_info info = {};

		if (bpf_obj_get_info_by_fd(map, &info, &(uint32_t){ sizeof(info) }) == 0 &&
		    strcmp(info.name, "spinet_trace") == 0 && info.max_entries == 128 * KIB)
			newest = id;
	}
	return newest;
}

static bool map_exists(uint32_t id)
{
	uint32_t next = 0;

	return id && bpf_map_get_next_id(id - 1, &next) == 0 && next == id;
}

TEST(test_a_killed_tracer_leaves_nothing_on)
{
	bed_pair();

	const struct couple couple = set_up("count");
	struct command *tracer = start_watcher(1, "trace", "--buffer", "128K");
	struct command *top = start_watcher(1, "top");
	const uint32_t ring = bed_has_xdp(1) ? newest_ring() : 0;

	assert_int_equal(map_exists(ring), bed_has_xdp(1));
	assert_message_travels(&couple, LENGTH, 0);
	command_kill(tracer, SIGKILL);
	command_kill(top, SIGKILL);
	assert_eventually(status_number(1, "tracers") == 0 && !map_exists(ring));
	assert_message_travels(&couple, LENGTH, 1);
	assert_int_equal(status_number(1, "connections 0 timed_runs"), SEGMENTS + 1);
}

TEST(test_a_tracer_outlives_the_service_but_not_the_node)
{
	bed_pair();

	const struct couple couple = set_up("count");
	struct command *tracer = start_watcher(1, "trace");
	struct command *other = start_watcher(1, "trace");
	const pid_t service = service_pid(1);

	stop_process(service);
	command_kill(other, SIGKILL);
	assert_int_equal(kill(service, SIGKILL), 0);
	assert_eventually(process_has_ended(service) && status_number(1, "tracers") == 1);
	assert_message_travels(&couple, 99, 0);
	spinet_ok(1, "unload");

	const char *output = command_expect(tracer, 1);

	assert_contains(output, "offset 0 length 99 -> success");
	assert_contains(output, "the node has been unloaded");
}

TEST(test_a_node_has_a_limit_of_tracers)
{
	SPINET_OPTIONS(spinet_tracer_options, options, .times = true);
	struct spinet_tracer *tracers[NODE_TRACERS];

	bed_pair();
	ENTER_HOST(1);
	assert_int_equal(spinet_tracer_open(NULL, &tracers[0]), -EINVAL);
	for (size_t i = 0; i < NODE_TRACERS; i++)
		assert_succeeds(spinet_tracer_open(&options, &tracers[i]));
	spinet_fails(1, "limit of 8 tracers", "trace");
	assert_succeeds(spinet_tracer_stop(tracers[3]));
	spinet_ok(1, "trace", "--duration", "0");
	for (size_t i = 0; i < NODE_TRACERS; i++)
		spinet_tracer_close(tracers[i]);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_each_run_is_shown_once_on_a_rough_link),
		BED_TEST(test_kept_lines_come_first_and_options_choose),
		BED_TEST(test_a_tracer_that_stands_still_holds_up_nothing_and_knows_its_losses),
		BED_TEST(test_a_killed_tracer_leaves_nothing_on),
		BED_TEST(test_a_tracer_outlives_the_service_but_not_the_node),
		BED_TEST(test_a_node_has_a_limit_of_tracers),
	};

	bed_begin("trace", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
