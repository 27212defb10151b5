/* `spinet kv`: what its handlers do alone, what it evicts, whom it answers, and its library. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "support/cache.h"
#include "support/pattern.h"
#include "support/report.h"
#include "support/rounds.h"
#include "support/sockets.h"

#define STORED "STORED\r\n"
#define END    "END\r\n"

static struct caller *over(int type)
{
	return caller_open(type, SPINET_KV_PORT, false);
}

/* The value is the number, with zeros before it. */
static void set_numbered(struct caller *caller, const char *prefix, uint32_t number, int length)
{
	assert_reply(caller, STORED, "set %s%u 0 0 %d\r\n%0*u\r\n", prefix, number, length, length,
		     number);
}

static bool has_numbered(struct caller *caller, const char *prefix, uint32_t number, int length)
{
	AUTO_FREE char *reply = NULL;

	if (strcmp(ask(caller, "get %s%u\r\n", prefix, number), END) == 0)
		return false;
	assert_true(asprintf(&reply, "VALUE %s%u 0 %d\r\n%0*u\r\n" END, prefix, number, length,
			     length, number) > 0);
	assert_string_equal(caller->reply.bytes, reply);
	return true;
}

static void assert_six_commands(struct caller *udp)
{
	assert_reply(udp, END, "get a\r\n");
	assert_reply(udp, STORED, "add a 4294967295 0 2\r\n10\r\n");
	assert_reply(udp, "NOT_STORED\r\n", "add a 0 0 1\r\nx\r\n");
	assert_reply(udp, "9\r\n", "decr a 1\r\n");
	assert_reply(udp, "1009\r\n", "incr a 1000\r\n");
	assert_reply(udp, STORED, "set b 0 0 20\r\n18446744073709551614\r\n");
	assert_reply(udp, "18446744073709551615\r\n", "incr b 1\r\n");
	assert_reply(udp, "1\r\n", "incr b 2\r\n");
	caller_send(udp, "set b 7 0 0 noreply\r\n\r\n", 23);
	assert_reply(udp, "VALUE b 7 0\r\n\r\nVALUE a 4294967295 4\r\n1009\r\n" END,
		     "get b c a\r\n");
	assert_reply(udp, "DELETED\r\n", "delete a\r\n");
	assert_reply(udp, "NOT_FOUND\r\n", "delete a\r\n");
	assert_reply(udp, "NOT_FOUND\r\n", "incr a 1\r\n");
}

static void assert_items_expire(struct caller *udp)
{
	const uint64_t start = now_ms();

	assert_reply(udp, STORED, "set soon 0 1 1\r\nx\r\n");
	assert_reply(udp, STORED, "set dated 0 %jd 1\r\nx\r\n", (intmax_t)time(NULL) + 2);
	assert_reply(udp, STORED, "set late 0 9000 1\r\nx\r\n");
	assert_eventually(strcmp(ask(udp, "get soon\r\n"), END) == 0);
	assert_true(now_ms() >= start + 1000);
	assert_eventually(strcmp(ask(udp, "get dated\r\n"), END) == 0);
	assert_reply(udp, STORED, "add soon 0 0 1\r\ny\r\n");
	assert_reply(udp, "VALUE late 0 1\r\nx\r\n" END, "get late\r\n");
}

static uint64_t wake_ups(const struct command *command)
{
	const char *line = run_ok(NO_HOST, "grep", "^voluntary_ctxt",
				  word("/proc/%d/status", command_pid(command)));

	return strtoull(strchr(line, ':') + 1, NULL, 10);
}

TEST(test_handlers_serve_while_the_process_is_stopped)
{
	bed_needs_xdp(1, "the process answers all of UDP");
	bed_pair();

	struct command *cache = start_cache("--size", "1M");
	struct caller *udp = over(SOCK_DGRAM);

	stop_process(command_pid(cache));
	assert_six_commands(udp);
	assert_six_commands(caller_open(SOCK_DGRAM, SPINET_KV_PORT, true));
	assert_items_expire(udp);
	/* The last reply is 1,400 bytes. */
	for (int length = 1; length <= 1368; length += length < 400 ? 1 : 8) {
		set_numbered(udp, "k", 1, length);
		assert_true(has_numbered(udp, "k", 1, length));
	}
	for (uint32_t i = 0; i < 3000; i++)
		set_numbered(udp, "n", i, 1000);
	for (uint32_t i = 0; i < 3000; i += 50)
		assert_int_equal(has_numbered(udp, "n", i, 1000), i > 2000);
	assert_int_equal(status_number(1, "drops function"), 0);

	/* It is one table. */
	continue_process(command_pid(cache));

	struct caller *tcp = over(SOCK_STREAM);

	assert_true(has_numbered(tcp, "n", 2999, 1000));
	assert_in_range(caller_stat(tcp, "evictions"), 1900, 2100);
	set_numbered(tcp, "t", 1, 500);
	assert_true(has_numbered(udp, "t", 1, 500));

	/* Sets wake the process now and then, to save items. */
	const uint64_t before = wake_ups(cache);

	for (uint32_t i = 0; i < 100; i++)
		set_numbered(udp, "n", i, 1000);
	assert_eventually(wake_ups(cache) > before);

	command_kill(cache, SIGKILL);
	assert_eventually(status_list_length(1, "attachments") == 0);
	cache = start_cache("--size", "1M");
	assert_reply(udp, END, "get t1\r\n");
	spinet_fails(1, "cannot listen on TCP port 11211: Address already in use", "kv");
	assert_six_commands(udp);
	kill(command_pid(cache), SIGTERM);
	command_expect(cache, 0);
	assert_int_equal(status_list_length(1, "attachments"), 0);
}

static void assert_evicts_with_care(struct caller *tcp)
{
	/* Half of the memory is never read, while other values are replaced for several laps. */
	for (uint32_t i = 0; i < 500; i++)
		set_numbered(tcp, "cold", i, 1000);
	for (uint32_t i = 0; i < 2000; i++)
		set_numbered(tcp, "busy", i % 10, 1 + (int)(i * 7 % 4000));
	for (uint32_t i = 0; i < 500; i++)
		assert_true(has_numbered(tcp, "cold", i, 1000));
	assert_int_equal(caller_stat(tcp, "evictions"), 0);
	assert_int_equal(caller_stat(tcp, "curr_items"), 510);

	/* When they do not all fit, those that are read stay. */
	for (uint32_t i = 0; i < 1500; i++) {
		set_numbered(tcp, "new", i, 3000);
		assert_true(has_numbered(tcp, "cold", i % 20, 1000));
	}
	assert_false(has_numbered(tcp, "cold", 20, 1000));

	/* The smallest items fill buckets before the log. */
	for (uint32_t i = 0; i < 40000; i++) {
		char text[64];

		caller_send(tcp, text,
			    (size_t)sprintf(text, "set s%u 0 0 5 noreply\r\n%05u\r\n", i, i));
	}
	assert_true(has_numbered(tcp, "s", 39999, 5));
	assert_in_range(caller_stat(tcp, "curr_items"), 14000, 16384);

	assert_reply(tcp, "OK\r\n", "flush_all 1\r\n");
	assert_eventually(!has_numbered(tcp, "s", 39999, 5));
	assert_contains(ask(tcp, "set big 0 0 300000\r\n%0300000d\r\n", 1), "too large");
}

#define WRITES ROUNDS(6000)

/* A value is one letter all through, which its length and flags tell. */
static void write_and_read(int type, uint32_t longest)
{
	struct caller *caller = over(type);
	static char value[100000];

	for (uint32_t i = 0; i < WRITES; i++) {
		const uint32_t length = (i * 2654435761U >> 8) % (i % 16 ? 1300 : longest);

		memset(value, 'a' + (int)(length % 26), length);
		assert_reply(caller, STORED, "set k%u %u 0 %u\r\n%.*s\r\n", i % 3, length, length,
			     (int)length, value);
		assert_in_range(ask(caller, "incr total 1\r\n")[0], '1', '9');

		char *at = (char *)ask(caller, "get k%u\r\n", i / 3 % 3);

		while (!strstr(at, END) && caller_receive(caller, caller->id))
			at = caller->reply.bytes;
		if (strcmp(at, END) == 0)
			continue;

		const size_t flags = strtoul(at + strlen("VALUE k0"), &at, 10);

		assert_int_equal(strtoul(at, &at, 10), flags);
		assert_int_equal(strspn(at + 2, (char[]){ (char)('a' + flags % 26), 0 }), flags);
		assert_string_equal(at + 2 + flags, "\r\n" END);
	}
}

static void write_and_read_over_udp(void)
{
	write_and_read(SOCK_DGRAM, 1300);
}

static void write_and_read_over_tcp(void)
{
	write_and_read(SOCK_STREAM, 20000);
}

TEST(test_eviction_and_concurrent_writers)
{
	bed_up((struct lab_config){ .topology = { LAB_PAIR, 2 }, .queues = 2 });
	start_cache("--size", "1M");
	start_cache("--size", "1M", "--port", "11212");
	assert_evicts_with_care(caller_open(SOCK_STREAM, 11212, false));

	struct caller *tcp = over(SOCK_STREAM);

	assert_reply(tcp, STORED, "set total 0 0 1\r\n0\r\n");

	struct command *clients[] = { command_fork(0, write_and_read_over_udp),
				      command_fork(0, write_and_read_over_udp),
				      command_fork(0, write_and_read_over_tcp) };

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		command_expect(clients[i], 0);
	assert_reply(tcp, word("%zu\r\n", ARRAY_SIZE(clients) * WRITES), "incr total 0\r\n");
}

static void close_client(void *kv)
{
	spinet_kv_close(kv);
}

static struct spinet_kv *client_on(uint32_t host, uint16_t port, uint64_t timeout_ms)
{
	SPINET_OPTIONS(spinet_kv_options, options,
		       .timeout_ns = (int64_t)(timeout_ms * MILLISECOND_NS));
	struct spinet_kv *kv = NULL;
	ENTER_HOST(host);

	assert_succeeds(spinet_kv_open(lab_host_address(1).ipv4_text, port, &options, &kv));
	bed_defer(close_client, kv);
	return kv;
}

#define TEXT_ITEM(text, ...) (&(struct spinet_kv_item){ text, sizeof(text) - 1, __VA_ARGS__ })

static void assert_value(struct spinet_kv *kv, const char *key, const char *value)
{
	struct spinet_kv_item item;

	assert_succeeds(spinet_kv_get(kv, key, &item));
	assert_int_equal(item.length, strlen(value));
	assert_memory_equal(item.value, value, item.length);
}

static void assert_handlers_calls(struct spinet_kv *kv)
{
	struct spinet_kv_item item;
	uint64_t number;

	assert_int_equal(spinet_kv_get(kv, "n", &item), -ENOENT);
	assert_int_equal(spinet_kv_incr(kv, "n", 1, NULL), -ENOENT);
	assert_succeeds(spinet_kv_add(kv, "n", TEXT_ITEM("0", .flags = 3)));
	assert_int_equal(spinet_kv_add(kv, "n", TEXT_ITEM("1", .flags = 4)), -EEXIST);
	for (uint64_t i = 1; i <= 100; i++) {
		assert_succeeds(spinet_kv_incr(kv, "n", 3, NULL));
		assert_succeeds(spinet_kv_decr(kv, "n", 2, &number));
		assert_int_equal(number, i);
	}
	assert_value(kv, "n", "100");
	assert_succeeds(spinet_kv_delete(kv, "n"));
	assert_int_equal(spinet_kv_delete(kv, "n"), -ENOENT);
	assert_succeeds(spinet_kv_set(kv, "n", TEXT_ITEM("x", .expiry = -1)));
	assert_int_equal(spinet_kv_get(kv, "n", &item), -ENOENT);
}

static void assert_other_calls(struct spinet_kv *kv)
{
	static const uint64_t lengths[] = { 0, 1, 1300, 1400, 3000, 3100, 1000000 };
	static uint8_t value[2 * MIB];
	struct spinet_kv_item item;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		pattern_fill(value, lengths[i], i);
		item = (struct spinet_kv_item){ value, lengths[i], .flags = (uint32_t)i };
		assert_succeeds(spinet_kv_set(kv, "v", &item));
		assert_succeeds(spinet_kv_get(kv, "v", &item));
		assert_true(item.length == lengths[i] && item.flags == i);
		assert_pattern(item.value, item.length, i);
	}
	for (item.value = value, item.length = MIB; item.length <= 2 * MIB; item.length *= 2)
		assert_int_equal(spinet_kv_set(kv, "v", &item), -E2BIG);
	assert_int_equal(spinet_kv_replace(kv, "v", TEXT_ITEM("a", .flags = 0)), -ENOENT);
	assert_succeeds(spinet_kv_set(kv, "v", TEXT_ITEM("a", .flags = 0)));
	assert_succeeds(spinet_kv_replace(kv, "v", TEXT_ITEM("b", .flags = 0)));
	assert_succeeds(spinet_kv_gets(kv, "v", &item));
	assert_succeeds(spinet_kv_cas(kv, "v", &item));
	assert_int_equal(spinet_kv_cas(kv, "v", &item), -EEXIST);
	assert_succeeds(spinet_kv_append(kv, "v", "c", 1));
	assert_succeeds(spinet_kv_prepend(kv, "v", "a", 1));
	assert_value(kv, "v", "abc");
	assert_int_equal(spinet_kv_incr(kv, "v", 1, NULL), -EDOM);
	assert_succeeds(spinet_kv_touch(kv, "v", -1));
	assert_int_equal(spinet_kv_touch(kv, "v", 0), -ENOENT);
	assert_int_equal(spinet_kv_delete(kv, "v\r\nflush_all"), -EINVAL);
	assert_int_equal(spinet_kv_delete(kv, ""), -EINVAL);
	assert_int_equal(spinet_kv_delete(kv, word("%0251d", 1)), -EINVAL);
}

TEST(test_the_library_under_faults)
{
	bed_rough_pair();

	struct spinet_kv *hasty = client_on(0, SPINET_KV_PORT, 300);
	struct spinet_kv *kv = client_on(0, SPINET_KV_PORT, PATIENCE_MS);

	assert_int_equal(spinet_kv_delete(hasty, "absent"), -ETIMEDOUT);
	assert_contains(spinet_error(), "is `spinet kv` running there?");

	struct command *cache = start_cache("--size", "8M");

	stop_process(command_pid(cache));
	assert_handlers_calls(kv);
	continue_process(command_pid(cache));
	assert_other_calls(kv);
	assert_faults_happened();
	assert_succeeds(spinet_kv_set(client_on(1, SPINET_KV_PORT, PATIENCE_MS), "from",
				      TEXT_ITEM("n1", .flags = 0)));
	assert_value(kv, "from", "n1");
	assert_eventually(spinet_kv_touch(hasty, "from", 0) == 0);
}

static void assert_two_tcp_clients_at_most(void)
{
	struct caller *first = over(SOCK_STREAM);
	struct caller *second = over(SOCK_STREAM);

	assert_reply(second, END, "get a\r\n");

	struct caller *third = over(SOCK_STREAM);

	caller_receive(third, 0);
	assert_string_equal(third->reply.bytes, "ERROR Too many open connections\r\n");
	assert_int_equal(caller_stat(first, "rejected_connections"), 1);

	caller_send(second, "quit\r\n", 6);
	assert_eventually(caller_stat(first, "curr_connections") == 1);
	assert_reply(over(SOCK_STREAM), END, "get a\r\n");
}

/* The process has four buffers for requests and their replies. */
TEST(test_clients_that_give_up_hold_up_nobody)
{
	bed_pair();

	struct command *cache = start_cache("--size", "4M", "--tcp-clients", "2");
	struct spinet_kv *hasty[4];
	static const char value[100000];
	struct spinet_kv_item item = { .value = value, .length = sizeof(value) };
	struct spinet_kv *kv = client_on(0, SPINET_KV_PORT, 5000);

	assert_two_tcp_clients_at_most();
	assert_succeeds(spinet_kv_set(kv, "v", &item));
	for (size_t i = 0; i < ARRAY_SIZE(hasty); i++)
		hasty[i] = client_on(0, SPINET_KV_PORT, 200);
	stop_process(command_pid(cache));
	for (size_t i = 0; i < ARRAY_SIZE(hasty); i++)
		assert_int_equal(spinet_kv_gets(hasty[i], "v", &item), -ETIMEDOUT);
	continue_process(command_pid(cache));
	assert_succeeds(spinet_kv_set(kv, "v", TEXT_ITEM("new", .flags = 0)));
	assert_succeeds(spinet_kv_touch(kv, "v", 0));
	for (size_t i = 0; i < ARRAY_SIZE(hasty); i++) {
		assert_eventually(spinet_kv_gets(hasty[i], "v", &item) == 0);
		assert_int_equal(item.length, 3);
	}

	/* Clients go on with a cache that has started anew, and the cache ends with its node. */
	command_kill(cache, SIGKILL);
	assert_eventually(status_list_length(1, "attachments") == 0);
	assert_true(spinet_kv_touch(hasty[0], "v", 0) < 0);
	cache = start_cache("--size", "1M");
	assert_eventually(spinet_kv_touch(hasty[0], "v", 0) == -ENOENT);
	assert_eventually(spinet_kv_get(kv, "v", &item) == -ENOENT);
	spinet_ok(1, "unload");
	assert_contains(command_expect(cache, 1), "node");
}

static bool is_answered(struct caller *udp, const char *request)
{
	caller_send(udp, request, strlen(request));
	return poll(&(struct pollfd){ udp->fd, POLLIN, 0 }, 1, QUIET_MS) > 0 &&
	       caller_receive(udp, udp->id);
}

TEST(test_only_the_local_subnets_are_answered)
{
	static const char *const wrong[][2] = {
		{ "--size", "1023K" },	   { "--size", "49G" },
		{ "--port", "0" },	   { "--from", "10.0.0.0/33" },
		{ "--from", "10.1/16" },   { "--from", "::1/129" },
		{ "--from", "10.0.0.1," }, { "--from", "no.such.host" },
		{ "--from", "10.0.0.0/" },
	};
	const struct lab_address client = lab_host_address(0);
	char byte;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_contains(
			command_expect(start_spinet(NO_HOST, "kv", wrong[i][0], wrong[i][1]), 2),
			wrong[i][0]);
	bed_up((struct lab_config){ .topology = { LAB_ROUTER, 2 } });
	start_cache("--size", "1M");
	start_cache("--size", "1M", "--port", "11212", "--from",
		    word("192.0.2.0/24,%s/31", client.ipv4_text));

	struct caller *udp = over(SOCK_DGRAM);

	assert_reply(caller_open(SOCK_DGRAM, 11212, false), END, "get a\r\n");
	assert_reply(caller_open(SOCK_STREAM, 11212, false), END, "get a\r\n");
	assert_false(is_answered(caller_open(SOCK_DGRAM, 11212, true), "get a\r\n"));
	assert_int_equal(spinet_kv_touch(client_on(0, 11212, PATIENCE_MS), "a", 0), -ENOENT);

	assert_false(is_answered(udp, "set a 0 0 1\r\nx\r\n"));
	/* XDP leaves fragments to the kernel. */
	assert_false(is_answered(udp, word("set a 0 0 2000\r\n%02000d\r\n", 1)));
	assert_int_equal(recv(over(SOCK_STREAM)->fd, &byte, 1, 0), 0);
	assert_int_equal(spinet_kv_touch(client_on(0, SPINET_KV_PORT, PATIENCE_MS), "a", 0),
			 -EACCES);

	run_ok(1, "ip", "address", "add", word("%s/16", lab_host_address(1).ipv4_text), "dev",
	       "eth0", "noprefixroute");

	struct caller *tcp;

	assert_eventually(is_answered(over(SOCK_DGRAM), "get a\r\n"));
	tcp = over(SOCK_STREAM);
	assert_reply(tcp, END, "get a\r\n");
	assert_true(caller_stat(tcp, "refusals") >= 4);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_handlers_serve_while_the_process_is_stopped),
		BED_TEST(test_eviction_and_concurrent_writers),
		BED_TEST(test_the_library_under_faults),
		BED_TEST(test_clients_that_give_up_hold_up_nobody),
		BED_TEST(test_only_the_local_subnets_are_answered),
	};

	bed_begin("kv", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
