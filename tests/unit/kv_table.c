/* The process's side of the cache's table, beside a handler that has stopped half way. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kv/table.h"

#define LOG_SIZE 65536

static const struct text key = { "a", 1 };
static const char value[900];

static void a_writer_that_stalls_is_not_lapped(void **state)
{
	static struct kv_control control;
	static struct kv_bucket buckets[32];
	static char log[LOG_SIZE];
	struct table table = { &control, buckets, log, .is_stuck = false };
	struct entry entry;
	uint32_t stored = 0;

	(void)state;
	control.settings = (struct kv_settings){ .log_size = LOG_SIZE, .buckets = 32 };
	control.head = KV_GRAIN; /* reserved, and never finished */
	assert_true(table_lock(&table, key, false, &entry));
	entry.item = (struct kv_item){ .expires = KV_NEVER };
	while (table_store(&table, &entry, (struct text){ value, sizeof(value) }, (struct text){}))
		assert_in_range(++stored, 1, LOG_SIZE / sizeof(value));
	assert_in_range(control.head, LOG_SIZE - 1024, LOG_SIZE);
	assert_true(table.is_stuck);
	assert_true(table_look_up(&table, key, true).is_live);

	/* The bucket is still locked, and nothing waits a second time. */
	assert_false(table_lock(&table, key, false, &entry));
	table_close(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_writer_that_stalls_is_not_lapped) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
