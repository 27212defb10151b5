/* `spinet trace --pcap` and the dissector, as tshark and tcpdump see them. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include <internal/control.h>

#include "support/app.h"
#include "support/files.h"
#include "support/pattern.h"
#include "support/sockets.h"
#include "support/watch.h"

#define NOBODY	 65534
#define SEGMENTS 40
#define LENGTH	 (SEGMENTS * SEGMENT - 7)
#define TAG	 0xfedcba9876543210

/* Wireshark runs no scripts for root. */
#define TSHARK UNPRIVILEGED, "env", "HOME=.", "tshark", "-n", "-X", "lua_script:spinet.lua"

static void copy_dissector(void)
{
	run_ok(NO_HOST, "install", "-m644",
	       word("%s/tools/wireshark/spinet.lua", getenv("SPINET_SOURCE")), ".");
}

/* Each packet's fields, by tshark's names for them. A field's value is an array of texts. */
#define dissect(path, ...) dissect_fields(path, WORDS(__VA_ARGS__))

static json_t *dissect_fields(const char *path, const char *const *fields)
{
	const char *words[64] = { TSHARK, "-r", path, "-Tjson", "-oudp.check_checksum:TRUE" };
	size_t count = 0;
	json_t *packets = json_array();
	json_t *packet;
	size_t index;

	copy_dissector();
	assert_int_equal(chown(path, NOBODY, NOBODY), 0);
	while (words[count])
		count++;
	for (; *fields; fields++)
		words[count++] = word("-e%s", *fields);

	AUTO_JSON json_t *all = parse_json(command_expect(command_start(NO_HOST, words), 0));

	json_array_foreach(all, index, packet)
		json_array_append(packets, member_at(packet, "_source layers"));
	return packets;
}

static const char *field(const json_t *packet, const char *name)
{
	return json_string_value(json_array_get(json_object_get(packet, name), 0)) ?: "";
}

static uint64_t field_number(const json_t *packet, const char *name)
{
	return strtoull(field(packet, name), NULL, 0);
}

static size_t count_with(json_t *packets, const char *name, const char *part)
{
	size_t count = 0;
	json_t *packet;
	size_t index;

	json_array_foreach(packets, index, packet) {
		AUTO_FREE char *values = json_dumps(json_object_get(packet, name), 0);

		count += values && strstr(values, part);
	}
	return count;
}

static void take_segment(const json_t *packet, uint8_t *message)
{
	const uint64_t offset = field_number(packet, "spinet.offset");
	const uint64_t length = field_number(packet, "spinet.payload_length");
	const char *digits = field(packet, "spinet.payload");

	assert_int_equal(field_number(packet, "spinet.length"), LENGTH);
	assert_int_equal(strlen(digits), 2 * length);
	assert_in_range(offset + length, 1, LENGTH);
	for (uint64_t i = 0; i < length; i++)
		message[offset + i] =
			strtoul((char[]){ digits[2 * i], digits[2 * i + 1], 0 }, NULL, 16);
}

TEST(test_the_message_can_be_put_together_from_the_capture)
{
	static uint8_t message[LENGTH];
	const time_t began = time(NULL);
	json_t *packet;
	size_t index;

	bed_pair();
	spinet_ok(0, "attach", "mirror", "echo", "--udp", "7");
	spinet_ok(1, "attach", "gate", "filter", "--endpoint", "sink", "--set", "shortest=2");

	struct command *capture = start_watcher(0, "trace", "--pcap", "out.pcap");
	const struct couple couple = couple_open();
	const struct couple local = couple_between(couple.sender, app_open(0, "near"));
	AUTO_CLOSE int client = udp_client(1, 0, 0, 7);

	assert_message_travels(&couple, LENGTH, TAG);
	await_delivered(couple.sender, send_tagged(&couple, 1, 5), SPINET_REFUSED);
	assert_message_travels(&local, 3000, 6);
	socket_send_pattern(client, 1, 0);
	socket_expect_pattern(client, 1, 0);

	const char *said = watcher_end(capture);
	AUTO_JSON json_t *packets =
		dissect("out.pcap", "frame.interface_name", "frame.packet_flags_direction",
			"frame.time_epoch", "udp.srcport", "udp.checksum.status", "spinet.kind",
			"spinet.tag", "spinet.length", "spinet.offset", "spinet.payload_length",
			"spinet.payload", "spinet.malformed", "_ws.lua.error", "_ws.col.Info");

	assert_contains(said, word("spinet: %zu packets captured\n", json_array_size(packets)));
	json_array_foreach(packets, index, packet) {
		const bool is_out = field_number(packet, "frame.packet_flags_direction") == 2;

		assert_in_range(field_number(packet, "frame.time_epoch"), began, time(NULL) + 1);
		assert_null(json_object_get(packet, "spinet.malformed"));
		assert_null(json_object_get(packet, "_ws.lua.error"));
		assert_in_range(field_number(packet, "spinet.kind"), 0, WIRE_REPORT);
		if (is_out) /* good; or absent, where a socket is yet to add it */
			assert_string_equal(field(packet, "udp.checksum.status"),
					    bed_has_xdp(0) ? "1" : "3");
		if (field_number(packet, "spinet.kind") == 0)
			assert_int_equal(is_out, field_number(packet, "udp.srcport") == 7);
		if (field_number(packet, "spinet.kind") != WIRE_SEGMENT ||
		    field_number(packet, "spinet.tag") != TAG)
			continue;
		assert_true(is_out);
		assert_string_equal(field(packet, "frame.interface_name"), LAB_INTERFACE);
		take_segment(packet, message);
	}
	assert_pattern(message, LENGTH, TAG);
	assert_int_equal(count_with(packets, "spinet.offset", ""),
			 status_number(0, "counters segments_sent"));
	assert_int_equal(json_array_size(packets) - count_with(packets, "spinet.kind", ""), 2);
	assert_true(count_with(packets, "frame.interface_name", "local") >= 2);
	assert_true(count_with(packets, "_ws.col.Info", "report #0 ended ok"));
	assert_true(count_with(packets, "_ws.col.Info", "report #1 ended refused"));
	assert_contains(run_ok(NO_HOST, "tcpdump", "-nr", "out.pcap", "-Zroot"), ".7746: UDP");
}

TEST(test_only_root_captures_and_only_the_owner_reads)
{
	struct stat file;

	bed_pair();
	spinet_ok(1, "unload");
	spinet_ok(1, "load", LAB_INTERFACE, "--admin-group", "65534", "--engine",
		  bed_engine(1).text);
	write_text("old", "kept");
	assert_int_equal(chmod("old", 0666), 0);
	run_ok(1, UNPRIVILEGED, public_binary(), "trace", "--duration", "0");
	command_fails(
		command_start(1, WORDS(UNPRIVILEGED, public_binary(), "trace", "--pcap", "old")),
		"keys");

	AUTO_CLOSE int reader = open("old", O_RDONLY);
	char text[8] = "";

	spinet_ok(1, "trace", "--pcap", "old", "--duration", "0");
	assert_int_equal(read(reader, text, sizeof(text) - 1), 4);
	assert_string_equal(text, "kept");
	assert_int_equal(stat("old", &file), 0);
	assert_int_equal(file.st_mode & ALLPERMS, 0600);
	run_ok(NO_HOST, "tcpdump", "-nr", "old", "-Zroot");
	spinet_fails(1, "No space left", "trace", "--pcap", "/dev/full");
	spinet_fails(1, "No such file", "trace", "--pcap", "missing/out");
	assert_contains(run_ok(1, "sh", "-c", "umask 22; \"$0\" trace --pcap - --duration 0 >open",
			       bed.binary),
			"others can read this capture");
}

/* The handshake is the kernel's traffic, so tcpdump has it. The rest is made up, and cut anywhere.
 */
TEST(test_the_dissector_takes_handshakes_and_damaged_packets)
{
	static const uint8_t kinds[] = { 0, WIRE_SEGMENT, WIRE_REPORT, WIRE_HELLO, WIRE_RESET };
	static const size_t sizes[] = { 1, 2, 15, 16, 63, 64, 135, 136 };
	uint8_t bytes[136];

	bed_pair();
	bed_needs_xdp(0, "one engine is enough for a test of the dissector");

	struct command *dump =
		command_start(0, WORDS("tcpdump", "-Ui", LAB_INTERFACE, "-Zroot",
				       "--immediate-mode", "-s2048", "-wall.pcap", "udp"));
	AUTO_CLOSE int client = udp_client(0, 49999, 1, SPINET_DEFAULT_PORT);

	assert_eventually(strstr(command_output(dump), "listening"));
	couple_open();
	memset(bytes, 0xff, sizeof(bytes));
	bytes[0] = WIRE_VERSION;
	for (size_t i = 0; i < ARRAY_SIZE(kinds) * ARRAY_SIZE(sizes); i++) {
		bytes[1] = kinds[i / ARRAY_SIZE(sizes)];
		assert_true(write(client, bytes, sizes[i % ARRAY_SIZE(sizes)]) > 0);
	}
	assert_int_equal(write(client, "the last", 8), 8);
	assert_eventually(*run_ok(NO_HOST, "sh", "-c", "grep -l 'the last' all.pcap; true"));
	watcher_end(dump);

	AUTO_JSON json_t *packets =
		dissect("all.pcap", "_ws.col.Info", "_ws.lua.error", "_ws.expert.message");

	assert_true(count_with(packets, "_ws.col.Info", "hello source to sink") >= 2);
	assert_true(count_with(packets, "_ws.col.Info", "retry") >= 1);
	assert_true(count_with(packets, "_ws.col.Info", "accept sink to source") >= 1);
	assert_int_equal(count_with(packets, "_ws.lua.error", ""), 0);
	assert_int_equal(count_with(packets, "_ws.expert.message", "Not a packet"), 8 + 4 + 1);
	assert_int_equal(count_with(packets, "_ws.expert.message", "Shorter"), 4 + 4 + 6 + 2);
	assert_int_equal(count_with(packets, "_ws.expert.message", "header data is longer"), 3);

	/* Its names must keep up with the library's. */
	const char *names = run_ok(NO_HOST, "cat", "spinet.lua");
	const char *first = strstr(names, "[0] = \"ok\"");
	uint32_t statuses = 0;

	assert_non_null(first);
	for (const char *at = first; *at != '}'; at++)
		statuses += *at == ',';
	assert_string_equal(spinet_status_text(statuses), spinet_status_text(UINT32_MAX));
	assert_string_not_equal(spinet_status_text(statuses - 1), spinet_status_text(UINT32_MAX));
	assert_contains(names, word("[0x%08x] = \"broadcast\"", (uint32_t)name_id("broadcast")));
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_the_message_can_be_put_together_from_the_capture),
		BED_TEST(test_only_root_captures_and_only_the_owner_reads),
		BED_TEST(test_the_dissector_takes_handshakes_and_damaged_packets),
	};

	bed_begin("capture", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
