/* `spinet kv` beside Debian's memcached, and under libmemcached's tools. */
#include <string.h>

#include "support/cache.h"
#include "support/report.h"
#include "support/rounds.h"

#define K10	 "kkkkkkkkkk"
#define K50	 K10 K10 K10 K10 K10
#define LONG_KEY K50 K50 K50 K50 K50 "k"

/* Each goes after "set a 1 0 1" and before "get a". */
/* clang-format off */
static const char *const oddities[] = {
	"\n", " \r\n", "g\r\n", "GET a\r\n", "get\r\n", "get \r\n", "get\ta\r\n", "  get  a  a \n",
	"get a\r\r\n", "get a\rb\r\n", "get a\r\nget a\r\n", "gets\r\n", "get a " LONG_KEY "\r\n",
	"get " LONG_KEY "\r\n", "get " LONG_KEY LONG_KEY "\r\n",
	"gat\r\n", "gat 1\r\n", "gat x a\r\n", "gat -1 a a\r\n", "gat 0 " LONG_KEY "\r\n",
	"set " LONG_KEY " 0 0 1\r\nx\r\n", "add " LONG_KEY " 0 0 1 noreply\r\nx\r\n",
	"set a 0 0\r\n", "set a 0 0 1 x\r\nx\r\n", "set a 0 0 1 x y\r\nx\r\n",
	"set a 0 0 1 noreplyx\r\nx\r\n", "set a 0 0 noreply\r\nx\r\n", "set a 0 0 -1\r\n",
	"set a x 0 1 noreply\r\nx\r\n", "set a 0 0 1\r\nxyz\r\n", "set a 0 0 2\r\nx\r\n\r\n",
	"set a 0 0 1\r\nx\r\n\r\n", "set a -1 0 1\r\nx\r\n", "set a -0 -0 1\r\nx\r\n",
	"set a +07 +0 +01\r\nx\r\n", "set a 18446744073709551615 0 1\r\nx\r\n",
	"set a 99999999999999999999 0 1\r\nx\r\n", "set a 1\t2 0 1\r\nx\r\n", "set a 1x 0 1\r\nx\r\n",
	"set a 0 2147483647 1\r\nx\r\n", "set a 0 2147483648 1\r\nx\r\n", "set a 0 - 1\r\nx\r\n",
	"set a 0 4294967396 1\r\nx\r\n", "set a 0 0 2147483646\r\n", "set a 0 0 4294967297\r\nx\r\n",
	"append a 7 -1 1\r\ny\r\n", "prepend a x 0 1\r\nz\r\n",
	"cas a 0 0 1\r\nx\r\n", "cas a 0 0 1 x\r\nx\r\n", "cas z 0 0 1 1\r\nx\r\n",
	"cas a 0 0 1 0 x\r\nx\r\n", "cas a 0 0 1 noreply\r\nx\r\n",
	"delete\r\n", "delete a 0\r\n", "delete a 1\r\n", "delete a 00\r\n", "delete a 0 noreply\r\n",
	"delete a 1 noreply\r\n", "delete a 0 0\r\n", "delete a noreply 0\r\n", "delete a 0 0 0\r\n",
	"delete noreply\r\n", "delete " LONG_KEY "\r\n", "delete " LONG_KEY " 1\r\n",
	"incr\r\n", "incr a\r\n", "incr a x\r\n", "incr a -0\r\n", "incr a 1 x\r\n", "incr a 1 x y\r\n",
	"incr a noreply\r\n", "decr " LONG_KEY " 1\r\n", "incr a 000000000000000000001\r\n",
	"set a 0 0 4\r\n10 x\r\ndecr a 1\r\n", "set a 0 0 3\r\n\t10\r\ndecr a 1\r\n",
	"touch a\r\n", "touch a x\r\n", "touch a -1 x\r\n", "touch a 0 x y\r\n", "touch " LONG_KEY " 0\r\n",
	"flush_all x\r\n", "flush_all 0 0\r\n", "flush_all 0 0 0\r\n", "flush_all noreply\r\n",
	"flush_all noreply 0\r\n", "flush_all -1\r\n", "flush_all 9000\r\n", "flush_all\r\n",
	"verbosity\r\n", "verbosity 0\r\n", "verbosity x\r\n", "verbosity 0 0 0\r\n",
	"stats x\r\n", "stats cachedump\r\n", "stats cachedump 64 0\r\n", "stats cachedump x 0\r\n",
	"shutdown\r\n",
	"mg\r\n", "mg z\r\n", "mg z q\r\n", "mg z k Oab s v\r\n", "mg a s v f t k Oxy h\r\n",
	"mg a u h\r\nmg a h\r\nmg a h\r\n", "mg a v v\r\n", "mg a x\r\n", "mg a Tx\r\n",
	"mg a t T0\r\n", "mg a T-1 v\r\nmg a\r\n", "mg a Pp Ll q v\r\n", "mg a MSS\r\n",
	"mg a Fx\r\n", "mg a Jx\r\n", "mg a Dx\r\n", "mg a O" K50 "\r\n", "mg " LONG_KEY "\r\n",
	"mg n N9000 v s f h\r\nmg n N9000 v h\r\nmd n\r\n", "mg n t N9000\r\nmd n q\r\n",
	"mg a T5000 R9000 v\r\nmg a R9000\r\n", "mg a R9000 T5000\r\n", "mg YQ== b k v\r\n",
	"mg YQ b\r\n", "mg eg== b k\r\n", "ms YSBi 1 b k\r\nx\r\nmg YSBi b k v\r\n",
	"ms YQ== 1 b\r\nx\r\nmg a k\r\n", "ma YQ== b k v\r\n", "ms\r\n", "ms a\r\n", "ms a -1\r\n",
	"ms a 1 k Oq F7\r\nx\r\n", "ms a 1 q\r\nx\r\n", "ms a 1 Y\r\nx\r\n", "ms a 1\r\nxyz\r\n",
	"ms a 1 MX\r\nx\r\n", "ms a 1 ME q c k\r\nx\r\n", "ms z 1 MR\r\nx\r\n",
	"ms z 1 MA\r\nx\r\n", "ms a 1 MP F9\r\nx\r\n", "ms a 1 MA C1\r\nx\r\n",
	"ms a 1 C0 c\r\nx\r\n", "ms z 1 C1\r\nx\r\n", "ms a 1 ME C1\r\nx\r\n",
	"ms a 1 C1 I F2\r\nx\r\nmg a v f\r\nmg a\r\n", "ms a 1 C99999999999 I\r\nx\r\n",
	"ms " LONG_KEY " 1\r\nx\r\n", "md z q\r\n", "md a q\r\n", "md a k Oq\r\n", "md a C1 q\r\n",
	"md a Y\r\n", "md a I\r\nmg a v\r\nmg a\r\nmd a I\r\nmg a\r\n", "md a I T-1\r\n",
	"md a I\r\nappend a 0 0 1\r\nx\r\nmg a\r\n", "ma a\r\n", "ma a q v\r\n", "ma z q k t\r\n",
	"ma a v t k Oq D95\r\n", "ma a MD v\r\n", "ma a M- D20 v\r\n", "ma a MX\r\n",
	"ma a Dx\r\n", "ma n N0 J7 v t q\r\nmd n\r\n", "ma a T-1\r\n", "ma a C1 k\r\n",
	"ms a 1\r\nx\r\nma a\r\n", "mn x\r\n",
	"ms a 1 MA C0\r\nx\r\n", "ms a 1 C0 I\r\nx\r\n", "ms a 0\r\n\r\nma a C1\r\n",
	"mg a\r\nmd a I\r\nmg a h\r\n", "md a I\r\nincr a 5\r\nmg a\r\n",
};
/* clang-format on */

#define compare(ours, theirs, text) compare_replies(ours, theirs, text, sizeof(text) - 1)

static void compare_oddities(struct caller *ours, struct caller *theirs)
{
	for (size_t i = 0; i < ARRAY_SIZE(oddities); i++) {
		compare(ours, theirs, "set a 1 0 1\r\n5\r\n");
		compare_replies(ours, theirs, oddities[i], strlen(oddities[i]));
		compare(ours, theirs, "get a\r\n");
	}
	compare(ours, theirs, "get a\0b\r\n");
}

static void compare_large(struct caller *ours, struct caller *theirs, const char *verb,
			  uint32_t flags, size_t length, const char *then)
{
	AUTO_FREE char *text = NULL;
	const int size = asprintf(&text, "%s a %u 0 %zu\r\n%0*d\r\n%s", verb, flags, length,
				  (int)length, 7, then);

	assert_true(size > 0);
	compare_replies(ours, theirs, text, (size_t)size);
}

/* Five gets of a MiB, in one datagram. */
static void assert_replies_to_a_datagram_are_bounded(struct caller *udp, struct caller *tcp)
{
	static const char request[] = "get a a a\r\nget a a\r\nmn\r\n";

	assert_reply(tcp, "STORED\r\n", "set a 0 0 1000000\r\n%01000000d\r\n", 1);
	caller_converse(udp, request, strlen(request));
	assert_in_range(udp->reply.length, 3000000, 3000200);
	assert_string_equal(udp->reply.bytes + udp->reply.length - 56,
			    "\r\nEND\r\nSERVER_ERROR out of memory writing get response\r\n");
}

/* Replies of several MiB also make the server pause within a get. */
static void compare_limits(struct caller *ours, struct caller *theirs)
{
	compare_large(ours, theirs, "set", 0, 1048516, "get a a z a a a a a a\r\n");
	compare_large(ours, theirs, "append", 0, 1, "");
	compare_large(ours, theirs, "replace", 0, 1048517, "get a\r\n");
	compare_large(ours, theirs, "set", 1, 1048512, "");
	compare_large(ours, theirs, "set", 1, 1048513, "get a\r\n");
}

static void assert_cut_off(const char *text, size_t length)
{
	struct caller *caller = caller_open(SOCK_STREAM, SPINET_KV_PORT, false);
	char byte;

	caller_send(caller, text, length);
	assert_true(recv(caller->fd, &byte, 1, 0) == 0 || errno == ECONNRESET);
}

static void assert_bad_input_ends_at_its_sender(struct caller *udp)
{
	static const char halves[] = "\0\0\0\0\0\2\0\0get a\r\n";
	static const char endless[20000] = "set";

	assert_cut_off("quit\r\nversion\r\n", 15);
	assert_cut_off("POST / HTTP/1.1\r\nversion\r\n", 26);
	assert_cut_off("\x80\x0b", 2);
	assert_cut_off("\x80\nversion\r\n", 11);
	assert_cut_off(endless, sizeof(endless));
	for (size_t length = 0; length < sizeof(halves); length++)
		assert_int_equal(send(udp->fd, halves, length, 0), length);
	caller_send(udp, "get a", 5);
	caller_send(udp, "set a 0 0 5\r\nx\r\n", 16);
	caller_send(udp, "set a 0 0 2000000 noreply\r\nx", 28);
	caller_send(udp, "ERROR\r\n", 7);
	caller_send(udp, "VALUE a 0 2\r\nmn\r\nEND\r\n", 22);
	caller_send(udp, "VA 2\r\nmn\r\n", 10);
	assert_contains(ask(udp, "version\r\n"), "VERSION 1.");
	assert_reply(udp, "STORED\r\n", "set a 0 0 1\r\nx\r\n");
	caller_send(udp, "\x80\ndelete a\r\n", 12);
	assert_reply(udp, "HD\r\n", "mg a\r\n");

	/* Only a client's first byte tells its protocol. */
	struct caller *tcp = caller_open(SOCK_STREAM, SPINET_KV_PORT, false);

	assert_reply(tcp, "MN\r\n", "mn\r\n\x80");
	assert_reply(tcp, "ERROR\r\n", "\r\n");

	/* This key is "x\r\nEND". */
	assert_reply(tcp, "OK\r\n", "flush_all\r\n");
	assert_reply(tcp, "HD W\r\n", "mg eA0KRU5E b N0\r\n");
	assert_reply(tcp, "END\r\n", "stats cachedump 1 0\r\n");
	assert_replies_to_a_datagram_are_bounded(udp, tcp);
}

TEST(test_the_replies_are_memcacheds)
{
	const uint32_t count = ROUNDS(3000);

	bed_pair();
	start_cache("--size", "16M");
	start_memcached();
	for (uint32_t way = 0; way < 4; way++) {
		const int type = way % 2 ? SOCK_STREAM : SOCK_DGRAM;
		struct caller *ours = caller_open(type, SPINET_KV_PORT, way / 2);
		struct caller *theirs = caller_open(type, MEMCACHED_PORT, way / 2);

		compare_oddities(ours, theirs);
		compare_random_commands(ours, theirs, way, count);
		if (way == 1)
			compare_limits(ours, theirs);
		if (way == 2)
			assert_bad_input_ends_at_its_sender(ours);
	}
	/* The comparison has been with the handlers too. */
	if (bed_has_xdp(1))
		assert_true(state_number(1, "kv-11211", "requests") > count / 2);
}

TEST(test_libmemcacheds_tools)
{
	const char *host = word("%s", lab_host_address(1).ipv4_text);
	const char *servers = word("--servers=%s:11211", host);

	bed_pair();
	start_cache("--port", "11211");

	struct caller *caller = caller_open(SOCK_STREAM, SPINET_KV_PORT, false);

	assert_contains(run_ok(0, "memccapable", "-a", "-t", "30", "-h", host, "-p", "11211"),
			"All tests passed");
	run_ok(0, "memcping", servers);
	run_ok(0, "sh", "-c", "seq 50000 >large; echo short >small");
	run_ok(0, "memccp", servers, "--flags=5", "large");
	run_ok(0, "memccat", servers, "--file=copy", "large");
	run_ok(0, "cmp", "large", "copy");
	run_ok(0, "memccp", servers, "--udp", "small");
	assert_eventually(strstr(ask(caller, "get small\r\n"), "short"));
	assert_contains(run_ok(0, "memcdump", servers), "small\n");
	run_ok(0, "memctouch", servers, "--expire=100", "small");
	run_ok(0, "memcexist", servers, "small");
	run_ok(0, "memcrm", servers, "small");
	command_expect(command_start(0, WORDS("memcexist", servers, "small")), 1);
	run_ok(0, "memcflush", servers);
	assert_contains(run_ok(0, "memcstat", servers), "curr_items: 0\n");
	run_ok(0, "memcslap", servers, "--test=get", "--concurrency=2", "--execute-number=200");
	assert_true(caller_stat(caller, "get_hits") >= 400);

	assert_reply(caller, "RESET\r\n", "stats reset\r\n");

	const char *report = run_ok(0, "memcaslap", "-s", word("%s:11211", host), "--udp", "-T",
				    "1", "-c", "2", "-x", "2000", "-X", "200", "-v", "1");

	assert_contains(report, "get_misses: 0\n");
	assert_contains(report, "verify_failed: 0\n");
	if (bed_has_xdp(1))
		assert_in_range(caller_stat(caller, "handler_requests"), 1900, 2100);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_the_replies_are_memcacheds),
		BED_TEST(test_libmemcacheds_tools),
	};

	bed_begin("kv_protocol", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
