/* The ciphers, hashes and compressor at every short length, and with segments of other sizes. */
#include "support/computations.h"
#include "support/pattern.h"

static void check_lengths(struct client *client, uint64_t first, uint64_t last, uint64_t step)
{
	for (uint64_t length = first; length <= last; length += step) {
		assert_libraries_agree(client, length);
		fill_compressible(client->input, length, length);
		assert_round_trip(client, length);
	}
}

static void check_around(const char *address, uint64_t segment)
{
	struct client client = client_open(address);

	for (uint64_t count = 1; count <= 2; count++)
		check_lengths(&client, count * segment - 9, count * segment + 9, 1);
	check_lengths(&client, 100001, LONGEST_INPUT / 2, 400003);
	assert_faults_happened();
}

TEST(test_every_short_length)
{
	bed_pair();

	struct client client = client_open(address_of(1, "call"));

	check_lengths(&client, 0, SEGMENT + 130, 1);
}

TEST(test_ipv6)
{
	bed_rough_pair();
	check_around(lab_host_address(1).ipv6_text, SEGMENT_V6);
}

TEST(test_largest_segments)
{
	bed_up((struct lab_config){
		.topology = { LAB_PAIR, 2 }, .faults = rough_link, .mtu = 3400 });
	check_around(address_of(1, "call"), 3072);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_every_short_length),
		BED_TEST(test_ipv6),
		BED_TEST(test_largest_segments),
	};

	bed_begin("algorithms_long", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("algorithms_long", tests, NULL, NULL);
}
