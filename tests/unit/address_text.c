/* Addresses as text. No name is looked up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <spinet/base.h>
#include <string.h>

#include "base/address.h"

static int parse(const char *text, struct spin_address *address)
{
	AUTO_JSON json_t *json = json_string(text);

	return address_from_json(json, address);
}

static void addresses_print_in_one_way(void **state)
{
	static const char *const cases[][2] = {
		{ "10.0.0.10", "10.0.0.10" },	   { "[10.0.0.1]:080/a.b", "10.0.0.1:80/a.b" },
		{ "::ffff:10.0.0.1", "10.0.0.1" }, { "[FD77:0::1]:65535/~1", "[fd77::1]:65535/~1" },
		{ "[fd77::1]", "fd77::1" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct spin_address address;

		assert_int_equal(parse(cases[i][0], &address), 0);
		assert_string_equal(address_format(&address, 0).text, cases[i][1]);
	}
}

static void what_could_be_misread_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "10.0.0.010", "no leading zeros" },
		{ "10.1", "four decimal numbers" },
		{ "7746", "four decimal numbers" },
		{ "0xa.0.0.1", "four decimal numbers" },
		{ "10.0.0.1 10.0.0.2", "four decimal numbers" },
		{ "fd77::1%1", "zone" },
		{ "fe80::1", "link-local" },
		{ "10.0.0.1:-18446744073709551536", "the port" },
		{ "10.0.0.1: 80", "the port" },
		{ "10.0.0.1:", "the port" },
		{ "10.0.0.1/a/b", "no name for an endpoint" },
		{ "/a", "names no host" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct spin_address address;

		if (parse(cases[i][0], &address) != -EINVAL || !strstr(spinet_error(), cases[i][1]))
			fail_msg("%s: %s", cases[i][0], spinet_error());
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_print_in_one_way),
		cmocka_unit_test(what_could_be_misread_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
