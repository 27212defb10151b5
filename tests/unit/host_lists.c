/* Lists of hosts and host files. No name is looked up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>

#include "hosts/hosts.h"

/* The list's addresses with spaces between them, or the error. */
static const char *outcome(const char *list)
{
	static char text[1024];
	AUTO(spinet_hosts_free) struct spinet_hosts *hosts = NULL;
	size_t length = 0;

	if (spinet_hosts_parse(list, "e", &hosts) < 0)
		return spinet_error();
	for (size_t i = 0; i < spinet_hosts_count(hosts); i++)
		length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%s",
					   i ? " " : "", spinet_hosts_addresses(hosts)[i]);
	return text;
}

static const char *outcome_of_file(const char *bytes, size_t size)
{
	AUTO_CLOSE const int file = memfd_create("hosts", MFD_CLOEXEC);
	char list[32];

	assert_int_equal(write(file, bytes, size), size);
	snprintf(list, sizeof(list), "@/proc/self/fd/%d", file);
	return outcome(list);
}

static void assert_says(const char *text, const char *words)
{
	if (!strstr(text, words))
		fail_msg("\"%s\" lacks \"%s\"", text, words);
}

static void a_list_has_an_entry_for_each_slot(void **state)
{
	AUTO(spinet_hosts_free) struct spinet_hosts *hosts = NULL;

	(void)state;
	assert_string_equal(outcome("a, b:80 ,A,c/x,[fd77::1]:9,fd77::2/~3,a"),
			    "a/e b:80/e A/e.1 c/x [fd77::1]:9/e fd77::2/~3 a/e.2");
	assert_int_equal(spinet_hosts_parse("a,b:80,a", NULL, &hosts), 0);
	assert_string_equal(spinet_hosts_addresses(hosts)[2], "a/default.1");
	assert_string_equal(spinet_hosts_name(hosts, 1), "b:80");
	assert_null(spinet_hosts_name(hosts, 3));
	assert_int_equal(spinet_hosts_slot(hosts, 1), 0);
	assert_int_equal(spinet_hosts_slot(hosts, 2), 1);
}

static void a_bad_list_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "", "entry 1 of the list of hosts is empty" },
		{ "a,,b", "entry 2" },
		{ "a,b,", "entry 3" },
		{ "a b", "\"a b\" is no host" },
		{ "n[0-3]", "ranges are not expanded" },
		{ "a/", "no name for an endpoint" },
		{ "/x", "is no host" },
		{ "@/no/such/file", "cannot open the host file /no/such/file" },
		{ "@/", "cannot read the host file" },
		{ "@/dev/zero", "zero bytes" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_says(outcome(cases[i][0]), cases[i][1]);
}

static void host_files_are_read_as_people_write_them(void **state)
{
	static const char *const files[] = {
		"a\na\nb\n",
		"a slots=2\nb",
		"a:2\nb:1\n",
		"# the cluster\n\n  a\tslots = 2  # two\n \nb#one\n\n",
		"a slots=2\r\n\r\nb\r\n",
		"a:2\rb\r",
		"\xef\xbb\xbf# caf\xe9\na SLOTS=2 max_slots=8\nb max-slots=1\n",
		"me@a:2 ifhn=eth0\nb port=22 username=me\n",
		"a max_slots=2\nb\n",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_string_equal(outcome_of_file(files[i], strlen(files[i])), "a/e a/e.1 b/e");

	const char ipv6[] = "fd77::1\n[fd77::2]:2\nfd77::3 slots=1\n";

	assert_string_equal(outcome_of_file(ipv6, strlen(ipv6)),
			    "fd77::1/e [fd77::2]/e [fd77::2]/e.1 fd77::3/e");
}

static void a_bad_host_file_is_refused_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "", "names no host" },
		{ "# only this\n", "names no host" },
		{ "a\r\n\r\nb slots=0\r\n", ":3: \"0\" is no number of slots" },
		{ "a:\n", ":1: \"\" is no number" },
		{ "a:-1\n", "\"-1\" is no number" },
		{ "a slots=\n", "\"\" is no number" },
		{ "a slots=2x\n", "\"2x\" is no number" },
		{ "a:2 slots=3\n", "both 2 and 3" },
		{ "a slots=3 max_slots=2\n", "more than its max_slots" },
		{ "a\nb c\n", ":2: \"c\" follows the host" },
		{ "a slot=2\n", "\"slot\" is no known setting" },
		{ "slots=2\n", "begins with a setting" },
		{ "a,b\n", "\"a,b\" is no host" },
		{ "a:65536\nb\n", ":2: a list has at most 65536 slots" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_says(outcome_of_file(cases[i][0], strlen(cases[i][0])), cases[i][1]);
	assert_says(outcome_of_file("\xff\xfen\0\n\0", 6), "UTF-16");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_has_an_entry_for_each_slot),
		cmocka_unit_test(a_bad_list_is_refused),
		cmocka_unit_test(host_files_are_read_as_people_write_them),
		cmocka_unit_test(a_bad_host_file_is_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
