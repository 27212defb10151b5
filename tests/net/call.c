/* `spinet call`, and the example pipeline. */
#include <sodium.h>
#include <string.h>

#include "bench/peer/peer.h"
#include "support/files.h"
#include "support/report.h"

#define KEY	    "0123456789abcdef"
#define EXAMPLE_KEY "8f1c52d0a7e3496bb05d2c7e91fa3864c3d7095e6a1b48f2de80b4173c69a5f1"

/* The script's $0 is spinet, its $1 `file` unless that is NULL, and its $2 the key. */
static const char *run_script(uint32_t host, int status, const char *script, const char *file)
{
	return command_expect(command_start(host, WORDS("bash", "-eo", "pipefail", "-c", script,
							bed.binary, file ? file : "", KEY)),
			      status);
}

static void check_results(void)
{
	const char *licence = in_source("LICENSE");

	run_script(0, 0, "\"$0\" call n1 sha256 \"$1\" | cmp - <(openssl sha256 -binary \"$1\")",
		   licence);
	run_script(0, 0, ": | \"$0\" call n0 sha256 - | cmp - <(: | openssl sha256 -binary)", NULL);
	run_script(0, 0,
		   "\"$0\" call n1 des \"$1\" --set key=$2 --set mode=encrypt -o secret\n"
		   "openssl des-ecb -provider legacy -nopad -K $2 <\"$1\" | cmp - secret\n"
		   "\"$0\" call n1 des secret --set key=$2 --set mode=decrypt | cmp - \"$1\"",
		   make_file(100000));
}

/* Both the file and the result are longer than their rings, and the reader comes late. */
static void check_streams(void)
{
	run_script(0, 0,
		   "\"$0\" call n1 alu \"$1\" --set operation=copy | (sleep 0.5; cmp - \"$1\")",
		   make_file(40 * MIB + 4));
	run_script(0, 0,
		   "head -c 34M /dev/zero | \"$0\" call n1 compress - >packed\n"
		   "\"$0\" call n1 decompress packed | cmp - <(head -c 34M /dev/zero)",
		   NULL);
	assert_contains(
		run_script(0, 1, "head -c -1 packed | \"$0\" call n1 decompress - >part", NULL),
		"are not the whole result");
}

static void assert_refused(int status, const char *reason, const char *arguments)
{
	const char *said = run_script(0, status, word("\"$0\" call %s >out", arguments), NULL);

	assert_contains(said, reason);
	assert_null(strstr(said, KEY));
	run_ok(NO_HOST, "test", "!", "-s", "out");
}

static void check_failures(void)
{
	write_text("in", "thirteen byte");
	assert_refused(1, "13 bytes, which are not whole blocks of 8", "n1 des in --set key=" KEY);
	assert_refused(1, "key (secret[8]): not set", "n1 des /dev/null");
	assert_refused(2, "up to 8 bytes", "n1 des in --set key=" KEY "00");
	assert_refused(2, "one of ENCRYPT, DECRYPT", "n1 des in --set mode=scramble");
	assert_refused(2, "it has key, mode", "n1 des in --set kye=" KEY);
	assert_refused(2, "not one host", "n0,n1 sha256 in");
	assert_refused(1, spinet_status_text(SPINET_NO_FUNCTION), "n1 sha257 in");
	assert_refused(1, "--source", "n1 sha257 in --set a=b");
	assert_refused(1, "No such file", "n1 sha256 absent");

	/* Most of this is sound, but none of it is written. */
	run_script(0, 0, "\"$0\" call n1 compress \"$1\" | head -c -9 >cut", in_source("LICENSE"));
	assert_refused(1, "damaged", "n1 decompress cut");
	assert_refused(1, "damaged", "n1 decompress cut -o whole");
	assert_false(file_exists("whole"));

	spinet_ok(1, "library", "add", "chatty", fixture("chatty"));
	assert_refused(1, "more than one message", "n1 chatty cut");

	run_script(1, 0, "\"$0\" library add cipher des", NULL);
	run_script(0, 0, "\"$0\" call n1 cipher /dev/null --source des --set key=$2", NULL);
}

static void check_attached_key(void)
{
	const char *file = make_file(8 * KIB);
	struct command *receiver;
	const char *shown;

	spinet_ok(1, "attach", "cipher", "des", "--endpoint", "default", "--set",
		  word("key=%s", KEY));
	receiver = start_receiver(1, "copy");
	spinet_ok(0, "send", "n1", file);
	command_expect(receiver, 0);
	run_script(0, 0, "openssl des-ecb -provider legacy -nopad -K $2 <\"$1\" | cmp - copy",
		   file);

	shown = run_script(
		1, 0,
		"for how in '' --json; do \"$0\" status $how; \"$0\" state cipher $how; done\n"
		"\"$0\" status --prometheus; \"$0\" trace --recent",
		NULL);
	assert_contains(shown, "(secret)");
	assert_null(strstr(shown, KEY));
}

TEST(test_call)
{
	bed_pair();
	check_results();
	check_streams();
	check_failures();
	check_attached_key();
}

/* What the checksum's node saw: the file, as OpenSSL encrypts it with the tag as its nonce. */
static uint32_t sum_of_encrypted(const char *path, uint8_t tag)
{
	struct computation what = { "chacha20", .key_length = 32, .nonce[11] = tag };
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE uint8_t *bytes = malloc(64 * MIB);
	const size_t length = fread(bytes, 1, 64 * MIB, file);
	uint32_t sum;

	sodium_hex2bin(what.key, 32, EXAMPLE_KEY, 64, NULL, NULL, NULL);
	assert_int_equal(openssl_compute(&what, bytes, length, bytes), length);
	what.function = "crc32c";
	assert_int_equal(isal_compute(&what, bytes, length, (uint8_t *)&sum), sizeof(sum));
	return be32toh(sum);
}

TEST(test_the_example_pipeline)
{
	struct command *receiver;
	const char *shown;

	bed_rough_switch(4);
	shown = spinet_ok(0, "apply", in_source("examples/pipelines/backup.yaml"));
	assert_null(strstr(shown, EXAMPLE_KEY));
	receiver = start_spinet(3, "recv", "copy", "--endpoint", "store");
	spinet_ok(0, "send", "n0", bed.binary, "--endpoint", "encrypt", "--tag", "7");
	command_expect(receiver, 0);
	run_ok(NO_HOST, "cmp", "copy", bed.binary);
	assert_int_equal(state_number(1, "checksum", "last"), sum_of_encrypted(bed.binary, 7));
	assert_faults_happened();

	shown = run_script(
		2, 0,
		"for how in '' --json; do \"$0\" status $how; \"$0\" directory show $how; done",
		NULL);
	assert_contains(shown, "(secret)");
	assert_null(strstr(shown, EXAMPLE_KEY));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { BED_TEST(test_call),
					    BED_TEST(test_the_example_pipeline) };

	bed_begin("call", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("call", tests, NULL, NULL);
}
