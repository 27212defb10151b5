/* Isochronous channels: admission, policing and what listeners learn; and the DFT, against FFTW. */
#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <signal.h>
#include <sys/socket.h>

#include "channel/channel.h"
#include "support/command.h"
#include "support/fabrics.h"
#include "support/sockets.h"

#define RATE	 100000000
#define PATIENCE (PATIENCE_MS * (int64_t)MILLISECOND_NS)

/* What a cycle of so many bytes takes of a link, in bits a second at 125 us. */
#define RATE_OF(bytes) (((bytes) + 112ULL) * 8 * 8000)

static int try_open(uint32_t host, uint32_t number, uint32_t bytes, uint64_t cycle_ns,
		    const char *const *listeners, struct spinet_channel **channel)
{
	ENTER_HOST(host);
	SPINET_OPTIONS(spinet_channel_options, options, .cycle_ns = cycle_ns);
	size_t count = 0;

	while (listeners[count])
		count++;
	return spinet_channel_open(number, bytes, listeners, count, &options, channel);
}

static struct spinet_channel *open_on(uint32_t host, uint32_t number, uint32_t bytes,
				      uint64_t cycle_ns, const char *const *listeners)
{
	struct spinet_channel *channel = NULL;

	assert_succeeds(try_open(host, number, bytes, cycle_ns, listeners, &channel));
	return channel;
}

static struct spinet_channel *listen_on(uint32_t host, const char *sender, uint32_t number)
{
	ENTER_HOST(host);
	struct spinet_channel *channel = NULL;

	assert_succeeds(spinet_channel_listen(sender, number, &channel));
	return channel;
}

#define HOST(number) word("%s", lab_host_address(number).ipv4_text)

static struct spinet_cycle expect(struct spinet_channel *channel, int64_t number, uint64_t value)
{
	struct spinet_cycle cycle;
	uint64_t got = 0;

	assert_int_equal(spinet_channel_receive(channel, &got, sizeof(got), &cycle, PATIENCE), 1);
	assert_int_equal(cycle.number, number);
	assert_int_equal(cycle.length, sizeof(got));
	assert_int_equal(got, value);
	return cycle;
}

static int64_t send_value(struct spinet_channel *channel, uint64_t value)
{
	const int64_t number = spinet_channel_send(channel, &value, sizeof(value));

	assert_succeeds(number);
	return number;
}

static void assert_silent(struct spinet_channel *channel)
{
	assert_int_equal(spinet_channel_receive(channel, NULL, 0, &(struct spinet_cycle){ 0 },
						QUIET_MS * MILLISECOND_NS),
			 0);
}

/* Whether a cycle that is sent now arrives. */
static bool is_heard(struct spinet_channel *sender, struct spinet_channel *listener)
{
	const uint64_t number = (uint64_t)send_value(sender, 0);
	struct spinet_cycle cycle;

	while (spinet_channel_receive(listener, NULL, 0, &cycle, 50 * MILLISECOND_NS) == 1) {
		if (cycle.number == number)
			return true;
	}
	return false;
}

TEST(test_one_sender_and_many_listeners)
{
	bed_fabric("grid:3x3", RATE);

	struct spinet_channel *listeners[] = { listen_on(1, HOST(0), 5), listen_on(4, HOST(0), 5),
					       listen_on(8, HOST(0), 5), listen_on(8, HOST(0), 5) };
	struct spinet_channel *bystander = listen_on(2, HOST(0), 5);
	struct spinet_channel *of_another = listen_on(8, HOST(3), 5);
	struct spinet_channel *sender = open_on(0, 5, 8, 0, WORDS(HOST(1), HOST(4), HOST(8)));
	int64_t last = -1;

	for (uint64_t value = 0; value < 200; value++) {
		const int64_t number = send_value(sender, value);

		assert_true(number > last);
		for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
			const struct spinet_cycle cycle = expect(listeners[i], number, value);

			assert_int_equal(cycle.missing, value ? number - last - 1 : 0);
			assert_int_equal(cycle.lost, 0);
		}
		last = number;
	}
	assert_silent(listeners[1]);
	assert_silent(bystander);
	assert_silent(of_another);
	assert_int_equal(spinet_channel_send(sender, "nine bytes", 9), -EMSGSIZE);

	/* The others go on while one listener's host is cut off, and it hears again afterwards. */
	for (uint32_t port = 0; port < 2; port++)
		set_port(8, port, false);
	assert_eventually(router_number(0, "reachable") == 8);
	assert_eventually(is_heard(sender, listeners[0]));
	assert_eventually(is_heard(sender, listeners[1]));
	set_port(8, 0, true);
	assert_eventually(is_heard(sender, listeners[2]));

	ENTER_HOST(1);
	assert_int_equal(spinet_channel_listen(HOST(9), 5, &bystander), -EHOSTUNREACH);
	assert_contains(spinet_error(), "10.77.0.10 is no host of this fabric");
}

static void hold_a_channel(void)
{
	open_on(3, 0, 100, 0, WORDS(HOST(4)));
	pause();
}

TEST(test_admission_and_dead_owners)
{
	struct spinet_channel *refused = NULL;

	bed_fabric("torus:7", RATE);

	struct spinet_channel *first = open_on(1, 0, 800, 0, WORDS(HOST(2)));

	/* Together 80%, to the byte. The link that is too full is not the sender's own. */
	assert_int_equal(router_number(1, "ports 1 reserved"), RATE_OF(800));
	assert_int_equal(try_open(0, 0, 227, 0, WORDS(HOST(3)), &refused), -ENOSPC);
	assert_contains(spinet_error(), "port 1 of router 1");
	assert_eventually(
		router_number(0, "ports 0 reserved") + router_number(2, "ports 1 reserved") == 0);
	open_on(0, 0, 226, 0, WORDS(HOST(3)));
	assert_int_equal(router_number(1, "ports 1 reserved"), RATE / 100 * 80);
	assert_int_equal(try_open(0, 0, 1, 0, WORDS(HOST(6)), &refused), -EADDRINUSE);
	assert_int_equal(try_open(0, 1, 1449, SECOND_NS, WORDS(HOST(6)), &refused), -EMSGSIZE);
	assert_int_equal(try_open(0, 1, 1, 0, WORDS(HOST(7)), &refused), -EHOSTUNREACH);
	assert_int_equal(try_open(0, 64, 1, 0, WORDS(HOST(6)), &refused), -EINVAL);
	spinet_channel_close(first);
	assert_eventually(router_number(1, "ports 1 reserved") == RATE_OF(226));

	struct command *owner = command_fork(NO_HOST, hold_a_channel);

	assert_eventually(router_number(3, "ports 1 reserved") == RATE_OF(100));
	command_kill(owner, SIGKILL);
	assert_eventually(router_number(3, "ports 1 reserved") == 0);

	assert_int_equal(kill((pid_t)router_number(0, "pid"), SIGKILL), 0);
	assert_eventually(
		router_number(1, "ports 1 reserved") + router_number(2, "ports 1 reserved") == 0);
}

TEST(test_policing_and_the_remainder)
{
	const struct sockaddr_in group = {
		AF_INET, htons(CYCLE_PORT), { htonl(CYCLE_GROUP) }, { 0 }
	};
	const struct in_addr own = lab_host_address(0).ipv4;
	static const uint8_t bytes[1400];

	bed_up((struct lab_config){ .fabric = "torus:5",
				    .link = { .rate = 200000, .buffer = 8 * KIB },
				    .no_load = true });

	struct spinet_channel *listener = listen_on(2, HOST(0), 0);
	struct spinet_channel *sender = open_on(0, 0, 263, 20 * MILLISECOND_NS, WORDS(HOST(2)));
	AUTO_CLOSE int sink = socket_on(2, SOCK_DGRAM, 9000);
	AUTO_CLOSE int flood = udp_client(0, 0, 2, 9000);
	const uint64_t start_ns = now_ns();

	for (uint64_t value = 0; value < 50; value++) {
		for (int i = 0; i < 5; i++)
			assert_int_equal(send(flood, bytes, sizeof(bytes), 0), sizeof(bytes));
		assert_int_equal(expect(listener, send_value(sender, value), value).lost, 0);
	}

	/* The channel has three quarters of the link. */
	const double remainder = 200000.0 / 4 / 8 * (double)(now_ns() - start_ns) / 1e9;
	uint64_t passed = 0;

	while (recv(sink, NULL, 0, MSG_DONTWAIT) >= 0)
		passed += sizeof(bytes);
	assert_in_range(passed, 4 * KIB, (uint64_t)remainder + 10 * KIB);
	assert_int_equal(router_number(0, "counters policed"), 0);

	AUTO_CLOSE int intruder = socket_on(0, SOCK_DGRAM, 0);

	assert_int_equal(setsockopt(intruder, IPPROTO_IP, IP_MULTICAST_IF, &own, sizeof(own)), 0);
	assert_int_equal(sendto(intruder, bytes, 32, 0, (const void *)&group, sizeof(group)), 32);
	assert_eventually(router_number(0, "counters policed") == 1);
	assert_int_equal(send(sender->socket, bytes, 288, 0), 288);
	assert_eventually(router_number(0, "counters policed") == 2);
	for (int i = 0; i < 200; i++)
		assert_int_equal(send(sender->socket, bytes, 8, 0), 8);
	assert_eventually(router_number(0, "counters policed") > 100);
}

TEST(test_late_and_lost_cycles_and_a_failed_link)
{
	bed_fabric("torus:5", RATE);

	struct spinet_channel *listener = listen_on(2, HOST(0), 0);
	struct spinet_channel *sender = open_on(0, 0, 8, 10 * MILLISECOND_NS, WORDS(HOST(2)));
	struct spinet_cycle cycle;
	struct cycle_header header;

	/* One cycle is taken from the listener's socket, and sent again much later. */
	expect(listener, send_value(sender, 0), 0);
	send_value(sender, 1);
	assert_int_equal(recv(listener->socket, &header, sizeof(header), 0), sizeof(header));
	let_things_settle();
	assert_int_equal(send(sender->socket, &header, sizeof(header), 0), sizeof(header));
	assert_int_equal(spinet_channel_receive(listener, NULL, 0, &cycle, PATIENCE), 1);
	assert_true(cycle.late && cycle.delay_ns > 10 * MILLISECOND_NS);

	uint64_t sent = 0;

	set_port(1, 1, false);
	assert_eventually(send_value(sender, ++sent) >= 0 &&
			  spinet_channel_receive(listener, NULL, 0, &cycle, 50 * MILLISECOND_NS) ==
				  1);
	assert_in_range(cycle.lost, sent > 2, sent - 1);
	assert_true(cycle.missing >= cycle.lost);
	assert_eventually(router_number(0, "ports 0 reserved") == 0 &&
			  router_number(0, "ports 1 reserved") > 0);

	set_port(2, 1, false);
	assert_eventually(spinet_channel_send(sender, NULL, 0) == -EHOSTUNREACH);
	assert_int_equal(spinet_channel_send(sender, NULL, 0), -EHOSTUNREACH);
	assert_int_equal(router_number(0, "ports 1 reserved"), 0);
}

#define DFT_POINTS 256

static size_t assert_spectrum(const char *output, const fftw_complex *expected)
{
	size_t count = 0;

	for (char *rest = (char *)output; (rest = strstr(rest, "X[")); count++) {
		const unsigned long k = strtoul(rest + 2, &rest, 10);
		const double real = strtod(rest + strlen("] = "), &rest);

		assert_in_range(k, 0, DFT_POINTS - 1);
		assert_true(cabs(real + I * strtod(rest, &rest) - expected[k]) < 1e-9);
	}
	assert_contains(output, "guaranteed");
	return count;
}

TEST(test_the_dft_equals_fftws)
{
	static fftw_complex points[DFT_POINTS];
	const char *program =
		word("%.*s/examples/dft", (int)(strrchr(bed.binary, '/') - bed.binary), bed.binary);
	fftw_plan plan = fftw_plan_dft_1d(DFT_POINTS, points, points, FFTW_FORWARD, FFTW_ESTIMATE);
	struct command *hosts[4];

	for (int n = 0; n < DFT_POINTS; n++)
		points[n] = sin(n * n) + I * cos(3 * n);
	fftw_execute(plan);
	fftw_destroy_plan(plan);
	bed_fabric("grid:2x2", 0);
	for (uint32_t i = 0; i < 4; i++)
		hosts[i] = command_start(i, WORDS(program, word("%u", i), "n0", "n1", "n2", "n3"));
	for (uint32_t i = 0; i < 4; i++)
		assert_int_equal(assert_spectrum(command_expect(hosts[i], 0), points),
				 DFT_POINTS / 4);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_one_sender_and_many_listeners),
		BED_TEST(test_admission_and_dead_owners),
		BED_TEST(test_policing_and_the_remainder),
		BED_TEST(test_late_and_lost_cycles_and_a_failed_link),
		BED_TEST(test_the_dft_equals_fftws),
	};

	bed_begin("channels", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests_name("channels", tests, NULL, NULL);
}
