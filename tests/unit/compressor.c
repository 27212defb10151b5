/* The compressed format, which users keep on disks, and that no cut of a message changes it. */
#include <string.h>

#include "support/run_command.h"

#define MAGIC 's', 'L', 'Z', '1'
#define END   0x00, 0x10

/* Written from the format's description: "abc", 9 bytes from 3 back, "!", and its FNV-1a. */
static const char plain[] = "abcabcabcabc!";
static const uint8_t packed[] = { MAGIC, 0x03, 0x00, 'a',  'b',	 'c',  0x11, 0x80, '!',
				  END,	 0x6c, 0x0e, 0x42, 0x7e, 0x51, 0xfd, 0x1c, 0xed };

static void test_the_format_stays(void **state)
{
	(void)state;
	write_source_file("in", plain, strlen(plain));
	run_spinet(0, "run", "compress", "in", "-o", "out");
	expect_output(packed, sizeof(packed));
	write_source_file("in", packed, sizeof(packed));
	run_spinet(0, "run", "decompress", "in", "-o", "out");
	expect_output(plain, strlen(plain));
}

/* Before the start the window holds zeros, so the checksum alone would let this pass. */
static void test_a_copy_from_before_the_start_is_refused(void **state)
{
	static const uint8_t early[] = { MAGIC, 0x00, 0x30, END,  0xf5, 0x13,
					 0xce,	0x9d, 0x7f, 0x76, 0x25, 0x4d };

	(void)state;
	write_source_file("in", early, sizeof(early));
	expect_text(run_spinet(1, "run", "decompress", "in", "-o", "out"), "damaged");
	assert_int_not_equal(access("out", F_OK), 0);
}

static void test_any_cut_gives_the_same(void **state)
{
	static const char *const segments[] = { "1024", "1025", "1027", "1408", "2049", "3072" };
	char licence[4096];

	(void)state;
	snprintf(licence, sizeof(licence), "%s/LICENSE", getenv("SPINET_SOURCE"));
	run_spinet(0, "run", "compress", licence, "-o", "packed");
	for (size_t i = 0; i < ARRAY_SIZE(segments); i++) {
		run_spinet(0, "run", "compress", licence, "-o", "out", "--segment", segments[i],
			   "--seed", "1");
		run_program(0, "", RUN_WORDS("cmp", "out", "packed"));
		run_spinet(0, "run", "decompress", "packed", "-o", "out", "--segment", segments[i],
			   "--seed", "1");
		run_program(0, "", RUN_WORDS("cmp", "out", licence));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_format_stays),
		cmocka_unit_test(test_a_copy_from_before_the_start_is_refused),
		cmocka_unit_test(test_any_cut_gives_the_same),
	};

	return cmocka_run_group_tests(tests, enter_source_folder, leave_source_folder);
}
