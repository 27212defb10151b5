/* `spinet fabric` and `spinet model`. The tests work out a graph's figures from its edges. */
#include <math.h>

#include "fabric/field.h"
#include "fabric/measures.h"
#include "support/bed.h"
#include "support/files.h"
#include "support/report.h"

#define spinet(...) spinet_ok(NO_HOST, __VA_ARGS__)

static json_t *report_of(const char *topology)
{
	return parse_json(spinet("fabric", topology, "--json"));
}

static double real_at(json_t *root, const char *path)
{
	return json_number_value(member_at(root, path));
}

static void assert_near(double value, double expected, double share)
{
	if (fabs(value - expected) > share * expected)
		fail_msg("%g is not within %g%% of %g", value, 100 * share, expected);
}

/* Floyd and Warshall's, of up to 128 routers. Gives the matrix, which holds until the next call. */
static uint8_t (*distances_of(json_t *report))[128]
{
	static uint8_t hops[128][128];
	const uint64_t count = number_at(report, "routers");
	json_t *edges = member_at(report, "edges");

	assert_in_range(count, 2, 128);
	memset(hops, 100, sizeof(hops));
	for (size_t i = 0; i < json_array_size(edges); i++) {
		const uint64_t a = number_at(json_array_get(edges, i), "0");
		const uint64_t b = number_at(json_array_get(edges, i), "1");

		assert_true(a < b && b < count && hops[a][b] != 1);
		hops[a][b] = hops[b][a] = 1;
		hops[a][a] = hops[b][b] = 0;
	}
	for (uint64_t i = 0; i < count * count * count; i++) {
		const uint64_t via = i / count / count, a = i / count % count, b = i % count;

		if (hops[a][via] + hops[via][b] < hops[a][b])
			hops[a][b] = hops[a][via] + hops[via][b];
	}
	return hops;
}

/* In no other graph of 50 do those that are apart share one neighbour, and neighbours none. */
TEST(test_q_5_is_the_hoffman_singleton_graph)
{
	AUTO_JSON json_t *report = report_of("slimfly:5");
	uint8_t(*hops)[128] = distances_of(report);

	assert_int_equal(number_at(report, "routers"), 50);
	for (int a = 0; a < 50; a++) {
		for (int b = 0; b < 50; b++) {
			int shared = 0;

			for (int c = 0; c < 50; c++)
				shared += hops[a][c] == 1 && hops[c][b] == 1;
			assert_int_equal(shared, a == b ? 7 : hops[a][b] == 1 ? 0 : 1);
		}
	}
	assert_near(real_at(report, "moore_share"), 1, 1e-9);
}

static const uint32_t prime_powers[] = { 3,  4,	 5,  7,	 8,  9,	 11, 13, 16, 17, 19, 23,
					 25, 27, 29, 31, 32, 37, 41, 43, 47, 49, 64, 81 };

TEST(test_fields_are_fields)
{
	for (size_t i = 0; i < ARRAY_SIZE(prime_powers); i++) {
		const uint32_t q = prime_powers[i];
		struct field field;

		field_make(&field, q);
		for (uint32_t n = 0; n < q * q * q; n += q < 20 ? 1 : 7) {
			const uint32_t a = n / q / q, b = n / q % q, c = n % q;

			assert_int_equal(field_multiply(&field, a, field_add(&field, b, c)),
					 field_add(&field, field_multiply(&field, a, b),
						   field_multiply(&field, a, c)));
			assert_true(!a || b == c ||
				    field_multiply(&field, a, b) != field_multiply(&field, a, c));
		}
	}
}

TEST(test_every_q_up_to_49_has_diameter_2)
{
	for (size_t i = 0; prime_powers[i] <= 49; i++) {
		const uint32_t q = prime_powers[i];
		const int delta = q % 4 == 3 ? -1 : (int)q % 4;
		AUTO_TOPOLOGY struct topology topology;

		assert_int_equal(topology_open(&topology, word("slimfly:%u", q)), 0);
		assert_int_equal(topology.routers, 2 * q * q);
		assert_int_equal(measure_distances(&topology).diameter, 2);
		for (uint32_t router = 0; router < topology.routers; router++)
			assert_int_equal(degree_of(&topology.neighbours, router),
					 (3 * q - delta) / 2);
	}
}

TEST(test_the_figures_follow_from_the_edges)
{
	static const struct {
		const char *name;
		uint32_t routers, radix, diameter, cables, bisection;
	} cases[] = {
		{ "slimfly:7", 98, 11, 2, 539, 0 },  { "grid:4x6", 24, 8, 2, 48, 10 },
		{ "grid:1x4", 4, 3, 1, 4, 2 },	     { "fattree:4", 20, 4, 4, 32, 8 },
		{ "fattree:8", 80, 8, 4, 256, 64 },  { "dragonfly:4,2,2", 36, 5, 3, 90, 0 },
		{ "torus:6x12", 72, 4, 9, 144, 12 }, { "torus:2x2x2x2", 16, 4, 4, 32, 8 },
		{ "torus:101", 101, 2, 50, 101, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_JSON json_t *report = report_of(cases[i].name);
		const uint32_t count = cases[i].routers;
		uint8_t(*hops)[128] = distances_of(report);
		uint32_t farthest = 0;
		double sum = 0;

		for (uint32_t n = 0; n < count * count; n++) {
			const uint8_t apart = hops[n / count][n % count];

			sum += apart;
			farthest = apart > farthest ? apart : farthest;
		}
		assert_int_equal(number_at(report, "routers"), count);
		assert_int_equal(number_at(report, "radix"), cases[i].radix);
		assert_int_equal(number_at(report, "diameter"), cases[i].diameter);
		assert_int_equal(farthest, cases[i].diameter);
		assert_near(real_at(report, "mean_distance"), sum / count / (count - 1), 1e-9);
		assert_int_equal(number_at(report, "cables"), cases[i].cables);
		assert_int_equal(count_lines(spinet("fabric", cases[i].name, "--cabling")),
				 cases[i].cables);
		if (cases[i].bisection)
			assert_int_equal(number_at(report, "bisection"), cases[i].bisection);
	}

	AUTO_JSON json_t *ring = report_of("torus:9");

	assert_int_equal(number_at(ring, "failures_survived"), 1);
}

TEST(test_the_slides_cases)
{
	AUTO_JSON json_t *slim = report_of("slimfly:19");
	AUTO_JSON json_t *dragon = report_of("dragonfly:14,7,7");

	assert_int_equal(number_at(slim, "routers"), 722);
	assert_int_equal(number_at(slim, "radix"), 29);
	assert_int_equal(number_at(slim, "endpoints"), 10830);
	assert_near(real_at(slim, "endpoint_watts"), 8.02 * 44 / 43, 0.005);
	assert_int_equal(number_at(dragon, "routers"), 1386);
	assert_int_equal(number_at(dragon, "endpoints"), 9702);
	assert_int_equal(number_at(dragon, "ports"), 27);
	assert_int_equal(number_at(dragon, "electric_cables"), 9009);
	assert_near(real_at(dragon, "endpoint_watts"), 10.8, 1e-9);
}

TEST(test_prices)
{
	write_text("prices", spinet("fabric", "--print-prices"));
	assert_string_equal(spinet("fabric", "slimfly:3", "--prices", "prices"),
			    spinet("fabric", "slimfly:3"));
	write_text("prices", "\xef\xbb\xbfrouter: 100\r\nrouter_port: 10\r\nelectric: 1\r\n"
			     "electric_metre: 2\r\nport_watts: 0.5\r\n");

	AUTO_JSON json_t *ring =
		parse_json(spinet("fabric", "torus:5", "--prices", "prices", "--json"));

	assert_near(real_at(ring, "endpoint_cost"), 100 + 3 * 10 + 2 * (1 + 2), 1e-9);
	assert_near(real_at(ring, "endpoint_watts"), 1.5, 1e-9);
	write_text("prices", "router: 1\nfibre: 1,5\n");
	spinet_fails(NO_HOST, "prices:2: fibre: '1,5'", "fabric", "torus:5", "--prices", "prices");
	write_text("prices", "fiber: 1\n");
	spinet_fails(NO_HOST, "prices:1: the prices: unknown key 'fiber'", "fabric", "torus:5",
		     "--prices", "prices");
}

TEST(test_edge_lists)
{
	static const char *const bad[][2] = {
		{ "0 1\n1 x\n", "edges:2: expected" },
		{ "0 1\r\n\r\n1 2 3\r\n", "edges:3: expected" },
		{ "0 1\n1 2.5\n", "edges:2: expected" },
		{ "0,1\n#REF!,1\n", "edges:2: expected" },
		{ "0 1\n-1 0\n", "edges:2: expected" },
		{ "0 1\n1 1\n", "edges:2: joins router 1 to itself" },
		{ "0 1\n# apart\n2 3\n", "edges:3: the network is disconnected" },
		{ "1 2\n2 3\n", "edges:2: the network is disconnected" },
		{ "0 99999999999999999999\n", "edges:1: over the limit" },
		{ "# nothing\n", "no edge" },
	};

	write_text(
		"edges",
		"\xef\xbb\xbf# a ring\r\n3.0e+00,0\r\n\r\n0\t1 # first\r\n1 0 {}\r 1 ; 2\n\"2\",\"3\"");

	AUTO_JSON json_t *ring = report_of("edges");

	assert_int_equal(number_at(ring, "cables"), 4);
	assert_int_equal(distances_of(ring)[0][2], 2);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		write_text("edges", bad[i][0]);
		spinet_fails(NO_HOST, bad[i][1], "fabric", "edges");
	}
}

TEST(test_the_picture_is_xml_whatever_the_name)
{
	write_text("<a>&\xff", "0 1\n1 2\n");
	write_text("picture", spinet("fabric", "<a>&\xff", "--svg"));
	assert_string_equal(run_ok(NO_HOST, "xmllint", "--xpath",
				   "count(//*[local-name()='circle'])", "picture"),
			    "3\n");
	write_text("picture", spinet("fabric", "grid:3x4", "--svg"));
	assert_string_equal(
		run_ok(NO_HOST, "xmllint", "--xpath", "count(//*[local-name()='path'])", "picture"),
		"24\n");
}

TEST(test_wrong_topologies)
{
	static const char *const cases[][2] = {
		{ "slimfly:6", "are 5 and 7" },	 { "slimfly:21", "are 19 and 23" },
		{ "slimfly:2", "nearest is 3" }, { "slimfly:99999999999", "nearest is 89" },
		{ "slimfly:", "slimfly:Q" },	 { "grid:4", "grid:RxC" },
		{ "grid:0x5", "at least 2" },	 { "fattree:5", "even" },
		{ "dragonfly:4,0,2", "from 1" }, { "torus:1000x1000x1000", "limit" },
		{ "cube:3", "edge list" },	 { "dragonfly:999999,1,999999", "limit" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_contains(command_expect(start_spinet(NO_HOST, "fabric", cases[i][0]), 2),
				cases[i][1]);
}

/* Each host that has the message hands half of those left to a child, one child after another. */
static double play_binomial(uint32_t hosts, double hop, double pace)
{
	double last = 0;
	double leaves = 0;

	for (; hosts > 1; hosts -= hosts / 2) {
		last = fmax(last, leaves + hop + play_binomial(hosts / 2, hop, pace));
		leaves += pace;
	}
	return last;
}

static json_t *predictions_for(uint32_t endpoints, const char *size)
{
	return parse_json(spinet("model", "--json", "--from", "bench", "--endpoints",
				 word("%u", endpoints), "--size", size));
}

static void write_parameters(double gap)
{
	write_text("bench",
		   word("[{\"case\": \"L\", \"spinet\": 10}, {\"case\": \"o\", \"spinet\": 3},"
			" {\"case\": \"g\", \"spinet\": %g}, {\"case\": \"G\", \"spinet\": 0.125}]",
			gap));
}

TEST(test_the_models_broadcast_is_a_binomial_trees)
{
	static const uint32_t sizes[] = { 2, 3, 7, 50, 1000, 1000000 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		const double gap = i % 2 ? 40 : 1;

		write_parameters(gap);

		AUTO_JSON json_t *own = predictions_for(sizes[i / 2], "8");

		assert_near(real_at(own, "predictions 1 handlers_us"),
			    2 * 3 + play_binomial(sizes[i / 2], 10 + 1, gap + 1), 1e-9);
		assert_near(real_at(own, "predictions 1 hosts_us"),
			    play_binomial(sizes[i / 2], 2 * 3 + 10 + 1, fmax(gap, 3) + 1), 1e-9);
	}
}

TEST(test_the_model)
{
	write_parameters(1);

	AUTO_JSON json_t *slides =
		parse_json(spinet("model", "--json", "--size", "0", "--switches", "1"));
	AUTO_JSON json_t *word_each = predictions_for(73, "8");
	AUTO_JSON json_t *streamed = predictions_for(7, "8000");

	assert_near(real_at(slides, "predictions 0 hosts_us"), 2 * (2 * 0.065 + 0.05 + 2 * 0.0334),
		    1e-9);
	assert_int_equal(number_at(slides, "predictions 5 endpoints"), 1 << 20);
	assert_near(real_at(word_each, "predictions 0 handlers_us"), 2 * 3 + 2 * (10 + 1), 1e-9);
	/* Up and down two levels of 8 children; and down two of 2, with a segment's 176 us twice.
	 */
	assert_near(real_at(word_each, "predictions 2 handlers_us"), 2 * 3 + 4 * (11 + 7 * 2),
		    1e-9);
	assert_near(real_at(streamed, "predictions 1 handlers_us"),
		    2 * 3 + 2 * (10 + 1 + 2 * 176) + 2 * (1000 - 176), 1e-9);
	assert_contains(spinet("model"), "not measurements");
	command_expect(start_spinet(NO_HOST, "model", "--endpoints", "1"), 2);
	write_text("bench", "[]");
	spinet_fails(NO_HOST, "no time for L", "model", "--from", "bench");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_q_5_is_the_hoffman_singleton_graph),
		BED_TEST(test_fields_are_fields),
		BED_TEST(test_every_q_up_to_49_has_diameter_2),
		BED_TEST(test_the_figures_follow_from_the_edges),
		BED_TEST(test_the_slides_cases),
		BED_TEST(test_prices),
		BED_TEST(test_edge_lists),
		BED_TEST(test_the_picture_is_xml_whatever_the_name),
		BED_TEST(test_wrong_topologies),
		BED_TEST(test_the_models_broadcast_is_a_binomial_trees),
		BED_TEST(test_the_model),
	};

	bed_begin("topologies", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("topologies", tests, NULL, NULL);
}
