/* `spinet bench pktgen`, with whichever sender this kernel has: its counts, never its speed. */
#include <math.h>
#include <signal.h>

#include "support/command.h"
#include "support/files.h"
#include "support/report.h"

#define PACKETS	     1000
#define UDP_HEADERS  42
#define UDP6_HEADERS 62
#define WIRE_HEADER  64

#define PKTGEN	      "bench", "pktgen", "--rounds", "1"
#define TO(peer)      PKTGEN, "--interface", LAB_INTERFACE, "--peer", peer
#define COUNTED	      "--packets", "1000", "--json"
#define ENDLESS	      "--packets", "2000000000", "--pps", "2000"
#define MODULE_FOLDER "/proc/thread-self/net/pktgen"

/* A guest must have it, or its run would only test the other sender again. */
static bool has_module(void)
{
	return getenv("SPINET_GUEST") || access(MODULE_FOLDER, F_OK) == 0;
}

static double real_at(json_t *root, const char *path)
{
	return json_number_value(member_at(root, path));
}

static json_t *figures_of(json_t *rows, size_t index, const char *traffic, const char *function,
			  uint64_t size)
{
	json_t *figures = member_at(rows, word("%zu packets", index));
	const double mpps = real_at(figures, "mpps");

	assert_string_equal(text_at(figures, "traffic"), traffic);
	assert_string_equal(text_at(figures, "function"), function);
	assert_string_equal(text_at(figures, "sender"), has_module() ? "pktgen" : "packet-socket");
	assert_int_equal(number_at(figures, "size"), size);
	assert_int_equal(number_at(figures, "offered"), PACKETS);
	assert_true(mpps > 0 && mpps == real_at(rows, word("%zu spinet", index)));
	assert_true(fabs(real_at(figures, "gbps") / (mpps * size * 8 / 1000) - 1) < 1e-6);
	assert_true(fabs(real_at(figures, "ns_per_packet") * mpps / 1000 - 1) < 1e-6);
	return figures;
}

/* A busy machine may overrun veth's ring. */
static uint64_t handled_of(json_t *figures)
{
	const uint64_t handled = number_at(figures, "handled");

	assert_in_range(handled, 1, PACKETS);
	assert_int_equal(handled + number_at(figures, "dropped"), PACKETS);
	return handled;
}

/* n0 only sends, so it has no node. */
static void bed_peer(struct lab_faults faults)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = faults, .no_load = true });
	spinet_ok(1, "load", LAB_INTERFACE, "--engine", "native");
	spinet_ok(1, "attach", "zeros", "histogram", "--endpoint", "sink", "--set", "consume=true");
}

static void assert_left_alone(void)
{
	ENTER_HOST(0);

	assert_int_equal(access(MODULE_FOLDER "/" LAB_INTERFACE, F_OK), -1);
	assert_null(strstr(run_ok(0, "tc", "qdisc", "show"), "clsact"));
}

TEST(test_a_lab_is_swept)
{
	struct command *bench = start_spinet(NO_HOST, PKTGEN, COUNTED, "--sizes", "106,1514",
					     "--function", "count");
	const char *output = command_expect(bench, 0);
	AUTO_JSON json_t *rows = parse_json(strchr(output, '['));

	assert_int_equal(strstr(output, "has no pktgen") != NULL, !has_module());
	assert_int_equal(json_array_size(rows), 4);
	for (size_t i = 0; i < 4; i++) {
		handled_of(figures_of(rows, i, i < 2 ? "flow" : "messages", "count",
				      i % 2 ? 1514 : 106));
		assert_true(real_at(rows, word("%zu references xdp-drop", i)) > 0);
	}
	assert_int_equal(count_entries(LAB_ROOT), 0);
}

TEST(test_the_usual_functions_in_text)
{
	const char *output = spinet_ok(NO_HOST, PKTGEN, "--packets", "100", "--sizes", "64,128");

	assert_contains(output, "flow      echo      64     100 ");
	assert_contains(output, "messages  deposit   128    100 ");
	assert_contains(output, "deposit: leaving out 64 B, as messages need 106");
	assert_contains(output, "veth, not NICs");
}

/* The peer's own functions say what came: so many datagrams, and messages of so many zeros. */
static void assert_peer_is_swept(const char *peer, uint64_t headers)
{
	const uint64_t zeros = state_number(1, "zeros", "bins 0");
	const uint64_t bytes = state_number(1, "totals", "bytes");
	const uint64_t datagrams = state_number(1, "totals", "messages");
	AUTO_JSON json_t *rows =
		parse_json(strchr(spinet_ok(0, TO(peer), COUNTED, "--sizes", "201", "--udp", "7",
					    "--udp", "9", "--endpoint", "sink"),
				  '['));
	const uint64_t counted = state_number(1, "totals", "messages") - datagrams;

	handled_of(figures_of(rows, 0, "flow", "udp:7", 201));
	assert_true(json_is_null(member_at(figures_of(rows, 1, "flow", "udp:9", 201), "handled")));
	assert_in_range(counted, 1, PACKETS);
	assert_int_equal(state_number(1, "totals", "bytes") - bytes, counted * (201 - headers));
	assert_int_equal(handled_of(figures_of(rows, 2, "messages", "endpoint:sink", 201)) *
				 (201 - headers - WIRE_HEADER),
			 state_number(1, "zeros", "bins 0") - zeros);
}

static void assert_anothers_pktgen_is_left(void)
{
	ENTER_HOST(0);
	AUTO_FCLOSE FILE *thread = fopen(MODULE_FOLDER "/kpktgend_0", "we");

	assert_non_null(thread);
	assert_true(fputs("add_device lo\n", thread) >= 0 && fflush(thread) == 0);
	assert_contains(command_expect(start_spinet(0, TO("n1"), "--udp", "7"), 1),
			"in use for lo");
	assert_int_equal(access(MODULE_FOLDER "/lo", F_OK), 0);
}

TEST(test_a_peer_is_swept)
{
	bed_peer((struct lab_faults){});
	spinet_ok(1, "attach", "echo", "echo", "--udp", "7");
	spinet_ok(1, "attach", "totals", "count", "--udp", "9");
	assert_peer_is_swept("n1", UDP_HEADERS);
	assert_peer_is_swept("n1-v6", UDP6_HEADERS);
	assert_int_equal(status_number(1, "drops checksum"), 0);
	assert_eventually(status_list_length(1, "connections") == 0);
	assert_left_alone();
	if (has_module())
		assert_anothers_pktgen_is_left();
}

/* With no going back, nothing would be handled after the first loss. */
TEST(test_messages_go_on_after_a_loss)
{
	bed_peer((struct lab_faults){ .loss = 0.02, .seed = 1 });

	AUTO_JSON json_t *rows = parse_json(strchr(spinet_ok(0, TO("n1"), COUNTED, "--sizes", "128",
							     "--endpoint", "sink", "--pps", "5000"),
						   '['));
	json_t *figures = figures_of(rows, 0, "messages", "endpoint:sink", 128);
	const uint64_t completed = status_number(1, "counters messages_completed");

	assert_in_range(completed, PACKETS / 2, PACKETS - 1);
	assert_in_range(handled_of(figures), completed - 3, completed);
	assert_true(real_at(figures, "mpps") < 0.005);
}

static void assert_refused(struct command *bench, const char *reason)
{
	assert_contains(command_expect(bench, 1), reason);
	assert_left_alone();
}

TEST(test_peers_that_cannot_be_measured)
{
	bed_peer((struct lab_faults){});
	assert_refused(start_spinet(0, TO("n1"), "--udp", "7", "--port", "1"), "no node at port 1");
	assert_refused(start_spinet(0, TO("n1"), "--udp", "7", "--sizes", "1515"), "1514 bytes");
	assert_refused(start_spinet(0, TO("n1"), "--endpoint", "sink", "--sizes", "64"), "no size");
	assert_refused(start_spinet(0, TO("nowhere"), "--udp", "7"), "cannot find that host");
	assert_refused(start_spinet(0, TO("ff02::1"), "--udp", "7"), "not the address of one host");
	assert_refused(start_spinet(0, TO("n1"), "--udp", "7", "--interface", "lo"), "Ethernet");
	assert_refused(start_spinet(0, TO("n1"), "--udp", "7", "--interface", "x"), "no such");
	assert_true(status_number(1, "counters seen") < 100);

	spinet_ok(1, "attach", "picky", "filter", "--endpoint", "shut", "--set", "longest=1");
	assert_refused(start_spinet(0, TO("n1"), COUNTED, "--endpoint", "shut"), "fails the mess");
	assert_refused(start_spinet(0, TO("n1"), COUNTED, "--endpoint", "default"), "not complete");
	await_empty_tables(1);

	const char *secret = make_file(64);

	run_ok(NO_HOST, "chmod", "600", secret);
	spinet_ok(1, "unload");
	spinet_ok(1, "load", LAB_INTERFACE, "--secret", secret);
	assert_refused(start_spinet(0, TO("n1"), "--endpoint", "default"), "cluster secret");
}

static struct command *start_a_flood(void)
{
	const uint64_t before = status_number(1, "counters messages_completed");
	struct command *bench = start_spinet(0, TO("n1"), ENDLESS, "--endpoint", "sink");

	assert_eventually(status_number(1, "counters messages_completed") > before);
	return bench;
}

static void interrupt(struct command *bench, int number)
{
	command_kill(bench, number);
	assert_eventually(status_list_length(1, "connections") == 0);
}

TEST(test_a_signal_leaves_the_interface_as_it_was)
{
	bed_peer((struct lab_faults){});
	interrupt(start_a_flood(), SIGINT);
	assert_left_alone();

	struct command *bench = start_a_flood();

	run_ok(0, "tc", "filter", "add", "dev", LAB_INTERFACE, "egress", "bpf", "bytecode",
	       "1,6 0 0 0");
	interrupt(bench, SIGINT);

	const char *filters = run_ok(0, "tc", "filter", "show", "dev", LAB_INTERFACE, "egress");

	assert_contains(filters, "1,6 0 0 0");
	interrupt(start_a_flood(), SIGTERM);
	assert_string_equal(run_ok(0, "tc", "filter", "show", "dev", LAB_INTERFACE, "egress"),
			    filters);
	assert_string_equal(run_ok(0, "tc", "filter", "show", "dev", LAB_INTERFACE, "ingress"), "");
}

#define assert_wrong_call(reason, ...) \
	assert_contains(command_expect(start_spinet(NO_HOST, __VA_ARGS__), 2), reason)

TEST(test_wrong_calls)
{
	assert_wrong_call("alone", "bench", "--interface", "x", "--peer", "n1", "--udp", "7");
	assert_wrong_call("alone", PKTGEN, "bulk", "--sizes", "64");
	assert_wrong_call("both --interface and --peer", PKTGEN, "--interface", "x", "--udp", "7");
	assert_wrong_call("--udp or --endpoint", TO("n1"));
	assert_wrong_call("for a lab", TO("n1"), "--udp", "7", "--function", "echo");
	assert_wrong_call("a port", TO("n1"), "--udp", "0");
	assert_wrong_call("need a --function", PKTGEN, "--set", "a=1");
	assert_wrong_call("from 60 to 3072", PKTGEN, "--sizes", "64,");
	assert_wrong_call("from 60 to 3072", PKTGEN, "--sizes", "59");
	assert_wrong_call("from 1 to", PKTGEN, "--packets", "0");
	assert_wrong_call("flow or messages", PKTGEN, "--traffic", "tcp");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_a_lab_is_swept),
		BED_TEST(test_the_usual_functions_in_text),
		BED_TEST(test_a_peer_is_swept),
		BED_TEST(test_messages_go_on_after_a_loss),
		BED_TEST(test_peers_that_cannot_be_measured),
		BED_TEST(test_a_signal_leaves_the_interface_as_it_was),
		BED_TEST(test_wrong_calls),
	};

	bed_begin("pktgen", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("pktgen", tests, NULL, NULL);
}
