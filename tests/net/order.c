/* `spinet order`, its library and its example, with members that stay alive. */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "support/app.h"
#include "support/chorus.h"
#include "support/files.h"
#include "support/report.h"

#define MEMBERS 3

/* Each line begins with its member's digit, and has every byte but a newline. */
static void write_lines(uint32_t host, const uint64_t *lengths, size_t count, size_t repeats)
{
	AUTO_FCLOSE FILE *file = fopen(word("in%u", host), "we");

	assert_non_null(file);
	for (size_t line = 0; line < count * repeats; line++) {
		if (line)
			putc_unlocked('\n', file);
		putc_unlocked('0' + (int)host, file);
		for (uint64_t i = 0; i < lengths[line % count]; i++)
			putc_unlocked((uint8_t)(i * 7 + line) == '\n' ? '\r' :
									(uint8_t)(i * 7 + line),
				      file);
	}
}

static void assert_has_input(const char *output, size_t length, uint32_t host)
{
	size_t left = 0;
	AUTO_FREE char *input = read_whole(word("in%u", host), &left);
	const char *next = input;

	if (left)
		input[left++] = '\n';
	for (const char *line = output, *end; line < output + length; line = end) {
		end = memchr(line, '\n', output + length - line);
		assert_non_null(end++);
		assert_in_range(*line, '0', '0' + MEMBERS - 1);
		if (*line != '0' + (int)host)
			continue;
		assert_true((size_t)(end - line) <= left && memcmp(line, next, end - line) == 0);
		next += end - line;
		left -= end - line;
	}
	assert_int_equal(left, 0);
}

static void assert_all_printed_all(void)
{
	size_t length = 0;
	AUTO_FREE char *output = read_whole("out0", &length);

	for (uint32_t host = 0; host < MEMBERS; host++) {
		run_ok(NO_HOST, "cmp", "out0", word("out%u", host));
		assert_has_input(output, length, host);
	}
}

/* On a busy machine, a member also says whom it is waiting for. This leaves that out. */
static const char *output_of(struct command *command, int status)
{
	static const char note[] = "spinet: this member is waiting: ";
	const char *kept = "";

	for (const char *line = command_expect(command, status); *line;) {
		const int length = (int)strcspn(line, "\n") + (strchr(line, '\n') != NULL);

		if (strncmp(line, note, strlen(note)) != 0)
			kept = word("%s%.*s", kept, length, line);
		line += length;
	}
	return kept;
}

static void assert_succeeds_with(struct command *command, const char *expected)
{
	assert_string_equal(output_of(command, 0), expected);
}

static void assert_fails_with(struct command *command, const char *reason)
{
	const char *output = output_of(command, 1);

	assert_contains(output, reason);
	assert_int_equal(count_lines(output), 1);
}

static void run_all(const char *words)
{
	struct command *commands[MEMBERS];

	for (uint32_t host = 0; host < MEMBERS; host++)
		commands[host] = start_order(host, word("%s <in%u >out%u", words, host, host));
	for (uint32_t host = 0; host < MEMBERS; host++)
		assert_succeeds_with(commands[host], "");
	assert_all_printed_all();
}

/* A member that a busy machine starves must not be left out here. */
#define PATIENT "--silence 30s"

static void send_odd_lines(void)
{
	static const uint64_t lengths[] = { 0, 1, 80, 65533, 65534, 65535, 0, 300000, 5 };

	write_lines(0, lengths, ARRAY_SIZE(lengths), 1);
	write_lines(1, lengths, 3, 3000);
	write_lines(2, lengths, ARRAY_SIZE(lengths), 2);
	run_all("n0,n1,n2 " PATIENT);
	write_lines(0, lengths, 0, 0);
	write_text("hosts", "# ours\r\nn2 slots=1\r\n\r\nn0:1\r\nn1");
	run_all("@hosts --resilience 0 " PATIENT);
	run_all("n0,n1,n2 --resilience 2 " PATIENT);
}

/* It reads nothing until the group has stood still for longer than a member may be silent. */
static void read_slowly(void)
{
	static const uint64_t lengths[] = { 1000 };
	struct command *commands[MEMBERS];
	struct stat file;

	assert_int_equal(mkfifo("slow", 0600), 0);

	AUTO_CLOSE int slow = open("slow", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	for (uint32_t host = 0; host < MEMBERS; host++) {
		write_lines(host, lengths, 1, 2000);
		commands[host] =
			start_order(host, word("n0,n1,n2 --history 1536K --silence 2s <in%u >%s",
					       host, host == 1 ? "slow" : word("out%u", host)));
	}
	assert_int_equal(poll(&(struct pollfd){ slow, POLLIN, 0 }, 1, PATIENCE_MS), 1);
	usleep(2500000);
	assert_int_equal(stat("out0", &file), 0);
	assert_in_range(file.st_size, 0, 3 * MIB);
	run_ok(NO_HOST, "sh", "-c", "cat slow >out1");
	for (uint32_t host = 0; host < MEMBERS; host++)
		assert_succeeds_with(commands[host], "");
	assert_all_printed_all();
}

static void assert_disagree(const char *first, const char *second, const char *one,
			    const char *other)
{
	struct command *commands[] = { start_order(0, word("%s </dev/null", first)),
				       start_order(1, word("%s </dev/null", second)) };

	assert_fails_with(commands[0], one);
	assert_fails_with(commands[1], other);
}

static void disagree(void)
{
	assert_disagree("n0,n1 --resilience 1", "n0,n1", "resilience: n1 has 0, this member 1",
			"resilience: n0 has 1, this member 0");
	assert_disagree("n0,n1 --silence 300ms", "n0,n1",
			"silence: n1 has 500 ms, this member 300 ms",
			"silence: n0 has 300 ms, this member 500 ms");
	assert_disagree("n0,n1,n2", "n0,n1", "list: n1 has 2 hosts, this member 3",
			"list: n0 has 3 hosts, this member 2");
	assert_disagree("n0,n1", "n1,n0", word("rank 0, n1 has %s", lab_host_address(1).ipv4_text),
			word("rank 0, n0 has %s", lab_host_address(0).ipv4_text));
}

/* As Debian installs /etc/hosts. The two slots of n0 also meet at that address. */
static void know_oneself_by_loopback(void)
{
	static const uint32_t hosts[MEMBERS] = { 0, 0, 1 };
	const char *script = "mount --bind names$1 /etc/hosts && "
			     "echo n$1 | \"$0\" order $2 " PATIENT " | sort";
	struct command *commands[MEMBERS];

	write_text("names0", word("127.0.1.1 n0\n%s n1\n", lab_host_address(1).ipv4_text));
	write_text("names1", word("127.0.1.1 n1\n%s n0\n", lab_host_address(0).ipv4_text));
	for (uint32_t i = 0; i < MEMBERS; i++)
		commands[i] = command_start(
			hosts[i], WORDS("unshare", "--mount", "sh", "-c", script, bed.binary,
					word("%u", hosts[i]), hosts[i] ? "N0,N0,N1" : "n0,n0,n1"));
	for (uint32_t i = 0; i < MEMBERS; i++)
		assert_succeeds_with(commands[i], "n0\nn0\nn1\n");
}

static void come_to_a_group_with_other_terms(void)
{
	struct chorus chorus = chorus_begin(2, PATIENT);

	assert_contains(command_expect(start_order(2, "n0,n1,n2 </dev/null"), 1),
			"has 2 hosts, this member 3");
	chorus_say(&chorus, 3, 1);
	chorus_end(&chorus);
}

static void call_wrongly(void)
{
	static const char *const calls[][2] = {
		{ "n0,n1 --resilience 2", "a resilience of 2 needs more members than 2" },
		{ "n0,n1 --resilience -1", "a number from 0 to 15" },
		{ "n0,n1 --history 1K", "from 1024 KiB" },
		{ "n0,n1 --silence 1ms", "from 20 ms" },
		{ "n0,n1 --timeout 0s", "a time above 0" },
		{ "n0,n0-v6", "n0 and n0-v6 are the same member" },
		{ "n0$(printf ,n0%.0s {1..16})", "at most 16 members, not 17" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		assert_contains(command_expect(start_order(0, calls[i][0]), 2), calls[i][1]);
	command_fails(start_order(0, "n1,n2"), "is this host");
	command_fails(start_order(0, "n0 <."), "cannot read standard input");
	command_fails(start_order(0, "n0 <&-"), "cannot read standard input");
	command_fails(start_order(0, "n0 <<<a >/dev/full"), "No space left");
	command_fails(start_order(0, "n0 <<<a >&-"), "Bad file descriptor");
}

static void go_without_privilege(void)
{
	const char *script = "printf 'a\\n\\nb' | \"$0\" order n0,n0 " PATIENT " >/dev/null &"
			     "\"$0\" order n0,n0 " PATIENT " </dev/null && wait $!";

	assert_succeeds_with(
		command_start(0, WORDS(UNPRIVILEGED, "sh", "-c", script, public_binary())),
		"a\n\nb\n");
}

static void take_tickets(void)
{
	const char *binary =
		word("%.*sexamples/counter", (int)(basename(bed.binary) - bed.binary), bed.binary);
	struct command *commands[MEMBERS];
	const char *tickets = "";

	for (uint32_t host = 0; host < MEMBERS; host++)
		commands[host] = command_start(host, WORDS(binary, "n0,n1,n2", "20"));
	for (uint32_t host = 0; host < MEMBERS; host++) {
		const char *output = command_expect(commands[host], 0);

		assert_int_equal(count_lines(output), 21);
		assert_contains(output, "the counter is 60\n");
		tickets = word("%s%s", tickets, output);
	}
	for (uint32_t ticket = 1; ticket <= 60; ticket++)
		assert_contains(tickets, word("ticket %u\n", ticket));
}

static struct spinet_ordered *open_member(uint32_t host)
{
	SPINET_OPTIONS(spinet_ordered_options, options, .silence_ns = PATIENCE_NS);
	struct spinet_hosts *hosts = NULL;
	struct spinet_ordered *member = NULL;
	ENTER_HOST(host);

	assert_succeeds(spinet_hosts_parse(
		word("%s,%s", lab_host_address(0).ipv4_text, lab_host_address(1).ipv4_text),
		"library", &hosts));
	assert_succeeds(spinet_ordered_open(hosts, &options, &member));
	spinet_hosts_free(hosts);
	assert_int_equal(spinet_ordered_rank(member), host);
	return member;
}

static struct spinet_ordered_event next_event(struct spinet_ordered *member)
{
	struct spinet_ordered_event event;
	int result;

	/* The descriptor is first asked for after a receive that found nothing. */
	while ((result = spinet_ordered_receive(member, &event, 0)) == 0) {
		struct pollfd readable = { spinet_ordered_fd(member), POLLIN, 0 };

		assert_int_equal(poll(&readable, 1, PATIENCE_MS), 1);
	}
	assert_succeeds(result);
	return event;
}

static bool has_open_connection(uint32_t host, const char *endpoint)
{
	AUTO_JSON json_t *status = node_status(host);
	size_t index;
	json_t *row;

	json_array_foreach(member_at(status, "connections"), index, row)
		if (strcmp(text_at(row, "endpoint"), endpoint) == 0 &&
		    strcmp(text_at(row, "state"), "open") == 0)
			return true;
	return false;
}

/* Even with n0's service stopped. Or the next process on n1 would hear this member's terms. */
static void leave_no_bulletin_behind(void)
{
	const pid_t service = service_pid(0);
	struct spinet_ordered *member = open_member(0);

	await_pending(1, "library", 1);
	stop_process(service);
	assert_succeeds(spinet_ordered_close(member));
	await_pending(1, "library", 0);
	/* It has not gone with its connection, as it would once n1 gave the silent n0 up. */
	assert_true(has_open_connection(1, "library"));
	continue_process(service);
}

/* The first member makes no call after its sends, and they still get through. */
static void use_the_library(void)
{
	static uint8_t bytes[SPINET_ORDERED_MAX_MESSAGE + 1];
	struct spinet_ordered *first = open_member(0);
	struct spinet_ordered_event event;
	uint8_t sent = 0;
	int result;

	assert_int_equal(spinet_ordered_send(first, bytes, sizeof(bytes)), -EMSGSIZE);
	assert_succeeds(spinet_ordered_send(first, NULL, 0));
	while ((result = spinet_ordered_send(first, memset(bytes, sent, sizeof(bytes)),
					     SPINET_ORDERED_MAX_MESSAGE)) == 0)
		sent++;
	assert_int_equal(result, -EAGAIN);
	assert_int_equal(spinet_ordered_receive(first, &event, MILLISECOND_NS), 0);
	assert_contains(spinet_ordered_obstacle(first), lab_host_address(1).ipv4_text);

	struct spinet_ordered *second = open_member(1);

	event = next_event(second);
	assert_true(event.kind == SPINET_ORDERED_CHANGE && event.members == 3 && event.joined == 3);
	assert_null(spinet_ordered_obstacle(second));
	assert_int_equal(next_event(second).length, 0);
	for (uint8_t i = 0; i < sent; i++) {
		event = next_event(second);
		assert_true(event.kind == SPINET_ORDERED_MESSAGE && event.rank == 0);
		assert_int_equal(event.length, SPINET_ORDERED_MAX_MESSAGE);
		assert_memory_equal(event.data, memset(bytes, i, sizeof(bytes)), event.length);
	}
	assert_succeeds(spinet_ordered_send(first, "last", 4));
	assert_succeeds(spinet_ordered_close(first));
	assert_memory_equal(next_event(second).data, "last", 4);
	spinet_ok(1, "unload");
	assert_int_equal(spinet_ordered_receive(second, &event, PATIENCE_NS), -ENOTCONN);
	assert_succeeds(spinet_ordered_close(second));
}

TEST(test_on_a_rough_link_with_every_engine)
{
	bed_up((struct lab_config){ .topology = { LAB_SWITCH, MEMBERS },
				    .faults = rough_link,
				    .engine = "native,socket,generic" });
	send_odd_lines();
	assert_faults_happened();
}

TEST(test_use)
{
	bed_switch(MEMBERS);
	read_slowly();
	disagree();
	know_oneself_by_loopback();
	come_to_a_group_with_other_terms();
	call_wrongly();
	go_without_privilege();
	take_tickets();
	leave_no_bulletin_behind();
	use_the_library();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_on_a_rough_link_with_every_engine),
		BED_TEST(test_use),
	};

	bed_begin("order", argc > 1 ? argv[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
