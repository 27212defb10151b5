/* `spinet top` and `spinet status --prometheus` agree with the traffic, and keep to their formats.
 */
#include <fcntl.h>
#include <math.h>
#include <pty.h>
#include <signal.h>
#include <string.h>

#include "support/app.h"
#include "support/files.h"
#include "support/watch.h"

#define SEGMENTS      1000
#define MOST_MESSAGES 10
#define SLOW_NS	      20000

static double real_at(json_t *root, const char *path)
{
	assert_true(json_is_number(member_at(root, path)));
	return json_number_value(member_at(root, path));
}

/* What a rate adds up to over all reports. */
static double integral(json_t *reports, const char *path)
{
	double sum = 0;
	json_t *report;
	size_t index;

	json_array_foreach(reports, index, report)
		sum += real_at(report, path) * real_at(report, "seconds");
	return sum;
}

#define assert_adds_up(reports, path, count) \
	assert_int_equal(llround(integral(reports, path)), count)

static json_t *last_reports(struct command *top)
{
	const size_t lines = count_lines(command_output(top));

	assert_eventually(count_lines(command_output(top)) >= lines + 2);
	return parse_json_lines(watcher_end(top));
}

TEST(test_the_rates_add_up_to_the_traffic)
{
	bed_rough_pair();
	spinet_ok(1, "attach", "slow", fixture("dawdler"), "--endpoint", "sink", "--set",
		  word("ns=%d", SLOW_NS));

	const struct couple couple = couple_open();
	struct command *sender = start_watcher(0, "top", "--json", "--interval", "20ms");
	struct command *receiver = start_watcher(1, "top", "--json", "--interval", "20ms");
	const uint64_t began = now_ns();
	uint64_t messages = 0;

	/* On a busy machine, all the duplicates of one message may come after its end. */
	do
		assert_message_travels(&couple, SEGMENTS * SEGMENT, messages++);
	while (!status_number(1, "connections 0 drops") && messages < MOST_MESSAGES);
	let_things_settle();

	AUTO_JSON json_t *out = last_reports(sender);
	AUTO_JSON json_t *in = last_reports(receiver);
	const uint64_t segments = messages * SEGMENTS;
	const uint64_t repeats = status_number(0, "counters repeats");
	const uint64_t drops = status_number(1, "connections 0 drops");

	assert_true(repeats > 0 && drops > 0);
	assert_int_equal(drops, status_number(1, "drops duplicate") +
					status_number(1, "drops out_of_window"));
	assert_adds_up(out, "connections 0 per_second repeats", repeats);
	assert_adds_up(out, "connections 0 per_second bytes_sent", (segments + repeats) * SEGMENT);
	assert_adds_up(in, "per_second bytes_received", segments * SEGMENT);
	assert_adds_up(in, "connections 0 per_second bytes_received", segments * SEGMENT);
	assert_adds_up(in, "connections 0 per_second drops", drops);
	assert_adds_up(in, "drops_per_second checksum", status_number(1, "drops checksum"));
	assert_adds_up(in, "connections 0 handlers runs_per_second", segments + 2 * messages);
	assert_adds_up(in, "attachments 0 handlers runs_per_second", segments + 2 * messages);
	assert_in_range(llround(integral(in, "connections 0 handlers cores") * 1e9),
			segments * SLOW_NS, 2 * (now_ns() - began));

	const char *text = spinet_ok(1, "top", "--count", "2", "--interval", "10ms");

	assert_contains(text, address_of(0, "source"));
	assert_contains(text, "Drops: none\n");
	assert_null(strchr(text, '\033'));

	text = run_ok(1, UNPRIVILEGED, public_binary(), "top", "--count=1", "--interval=10ms",
		      "--json");
	assert_contains(text, "handlers are not timed: tracing needs root");
	assert_contains(text, "\"handlers\": null");
}

static struct terminal {
	int master;
	int slave;
	size_t length;
	char shown[1 << 16];
} terminal;

/* Its own process group, which has a parent in the session, so that SIGTSTP can stop it. */
static void run_top_on_the_terminal(void)
{
	setpgid(0, 0);
	dup2(terminal.slave, STDIN_FILENO);
	dup2(terminal.slave, STDOUT_FILENO);
	setenv("TERM", "xterm", 1);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGTSTP, SIG_DFL);
	execl(bed.binary, "spinet", "top", "--interval", "50ms", NULL);
}

static bool has_shown(const char *text)
{
	const ssize_t got = read(terminal.master, terminal.shown + terminal.length,
				 sizeof(terminal.shown) - 1 - terminal.length);

	terminal.length += got > 0 ? got : 0;
	terminal.shown[terminal.length] = '\0';
	return strstr(terminal.shown, text);
}

static tcflag_t local_modes(void)
{
	struct termios modes;

	assert_int_equal(tcgetattr(terminal.slave, &modes), 0);
	return modes.c_lflag;
}

static void await_taken(void)
{
	assert_eventually(has_shown("\033[?1049h") && has_shown("No connections"));
	assert_false(local_modes() & (ECHO | ICANON));
}

static struct command *start_on_terminal(void)
{
	struct command *top = command_fork(1, run_top_on_the_terminal);

	await_taken();
	return top;
}

static void assert_given_back(tcflag_t modes)
{
	assert_eventually(has_shown("\033[?7h\033[?25h\033[?1049l"));
	assert_int_equal(local_modes(), modes);
	terminal.length = 0;
}

TEST(test_the_terminal_is_left_as_it_was)
{
	bed_pair();
	assert_int_equal(openpty(&terminal.master, &terminal.slave, NULL, NULL, NULL), 0);
	fcntl(terminal.master, F_SETFL, O_NONBLOCK);

	const tcflag_t modes = local_modes();
	struct command *top = start_on_terminal();

	kill(command_pid(top), SIGTSTP);
	assert_eventually(process_is_stopped(command_pid(top)));
	assert_given_back(modes);
	continue_process(command_pid(top));
	await_taken();
	assert_int_equal(write(terminal.master, "q", 1), 1);
	command_expect(top, 0);
	assert_given_back(modes);

	watcher_end(start_on_terminal());
	assert_given_back(modes);
	command_kill(start_on_terminal(), SIGUSR1);
	assert_given_back(modes);

	top = start_on_terminal();
	spinet_ok(1, "unload");
	command_expect(top, 1);
	assert_given_back(modes);
	close(terminal.master);
	close(terminal.slave);
}

TEST(test_prometheus_takes_the_metrics_whatever_the_names)
{
	static const char odd[] = "a\"b\\n\nc}\xff.o";
	const char *name;
	json_t *count;

	bed_pair();
	spinet_ok(1, "build", fixture("dawdler"), "-o", odd);
	spinet_ok(1, "attach", "odd", odd, "--endpoint", "sink", "--budget", "2.5ms");
	spinet_ok(1, "attach", "mirror", "echo", "--udp", "7");

	const struct couple couple = couple_open();

	assert_message_travels(&couple, 5000, 0);

	const char *text = run_ok(1, UNPRIVILEGED, public_binary(), "status", "--prometheus");
	AUTO_JSON json_t *status = node_status(1);

	write_text("metrics", text);
	assert_string_equal(run_ok(NO_HOST, "sh", "-c", "promtool check metrics <metrics"), "");
	assert_contains(text, "function=\"a\\\"b\\\\n\\nc}\xef\xbf\xbd.o\",endpoint=\"sink\"} 1\n");
	assert_contains(text, "{attachment=\"mirror\",function=\"echo\",udp=\"7\"} 1\n");
	assert_contains(text, "\nspinet_attachment_budget_seconds{attachment=\"odd\"} 0.0025\n");
	assert_contains(text, "\nspinet_received_bytes_total 5000\n");
	assert_contains(text, "\nspinet_drops_total{reason=\"wrong_key\"} 0\n");
	assert_contains(text, word("\nspinet_connection_segments_received_total"
				   "{endpoint=\"sink\",peer=\"%s\"} 4\n",
				   address_of(0, "source")));
	json_object_foreach(member_at(status, "counters"), name, count)
		if (strncmp(name, "bytes_", 6) != 0)
			assert_contains(text, word("_%s_total ", name));
	command_expect(start_spinet(1, "status", "--prometheus", "--json"), 2);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		BED_TEST(test_the_rates_add_up_to_the_traffic),
		BED_TEST(test_the_terminal_is_left_as_it_was),
		BED_TEST(test_prometheus_takes_the_metrics_whatever_the_names),
	};

	bed_begin("top", count > 1 ? arguments[1] : NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
