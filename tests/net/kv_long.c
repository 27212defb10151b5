/* Longer random sequences for `spinet kv` and memcached, in a cache that they go round many times.
 */
#include "support/cache.h"

#define COMMANDS 15000

static void compare_on(const char *engine, uint64_t seed)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .engine = engine });
	start_cache("--size", "4M");
	start_memcached();
	for (uint32_t way = 0; way < 4; way++) {
		const int type = way == 1 ? SOCK_STREAM : SOCK_DGRAM;

		compare_random_commands(caller_open(type, SPINET_KV_PORT, way / 2),
					caller_open(type, MEMCACHED_PORT, way / 2), seed + way,
					COMMANDS);
	}
}

TEST(test_native)
{
	compare_on("native", 100);
}

TEST(test_generic)
{
	compare_on("generic", 200);
}

TEST(test_socket)
{
	compare_on("socket", 300);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_native),
		BED_TEST(test_generic),
		BED_TEST(test_socket),
	};

	bed_begin("kv_long", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
