/* spinet order */
#include <poll.h>
#include <spinet/spinet.h>
#include <string.h>
#include <sys/random.h>

#include "cli/cli.h"
#include "cli/order/lines.h"
#include "cli/words.h"
#include "internal/cleanup.h"
#include "internal/clock.h"

#define LOOK_MS		 500 /* at whether the group is working */
#define LOOKS_TO_A_NOTE	 4
#define BYTES_IN_A_BURST (1U << 20)

struct settings {
	const char *endpoint;
	uint64_t history;
	uint64_t silence_ns;
	uint64_t timeout_ns;
	uint32_t resilience;
	bool from_now;
};

static const char *cli_parse_resilience(const char *text, void *field)
{
	uint32_t *resilience = field;

	if (cli_parse_u32(text, field) || *resilience >= SPINET_ORDERED_MAX_MEMBERS)
		return "a number from 0 to 15";
	*resilience = *resilience ? *resilience : SPINET_ORDERED_NO_RESILIENCE;
	return NULL;
}

static const struct cli_option options[] = {
	CLI_OPTION(
		struct settings, resilience, resilience, "resilience", "R",
		"what any member has printed survives R crashes (default: the largest minority)"),
	CLI_OPTION(struct settings, endpoint, endpoint, "endpoint", "ENDPOINT",
		   "the name of the members' endpoints, and so of the group (default: order)"),
	CLI_OPTION(struct settings, history, nonzero_size, "history", "SIZE",
		   "keep SIZE bytes for a slow reader and for members that return (default: 16M)"),
	CLI_OPTION(struct settings, silence_ns, nonzero_time, "silence", "T",
		   "leave out a member that is silent for T (default: 500ms)"),
	CLI_OPTION(struct settings, timeout_ns, nonzero_time, "timeout", "T",
		   "give up after T outside a working group (default: 60s at first, then 15s)"),
	CLI_FLAG(struct settings, from_now, "from-now",
		 "in a group that is running, do not print what came before"),
	{},
};

/* The first byte of a message. */
enum piece_kind {
	PIECE_BEGINS_LINE = 1,
	PIECE_GOES_ON = 2,
	PIECE_END = 3, /* of a member's input; its process's mark follows */
};

struct session {
	struct spinet_hosts *hosts;
	struct spinet_ordered *order;
	struct lines lines[SPINET_ORDERED_MAX_MEMBERS];
	uint64_t members;
	uint64_t ended; /* the members whose input has */
	uint64_t mark;	/* tells this process's end from that of an earlier one of its rank */
	bool has_read_all;
	bool has_seen_own_end;

	uint64_t line_length;
	size_t piece_length; /* that waits to be sent, or 0 */
	char piece[SPINET_ORDERED_MAX_MESSAGE];

	uint64_t looked_at;
	uint32_t idle_looks;
};

static bool is_over(const struct session *session)
{
	return session->members && !(session->members & ~session->ended);
}

/* ---- Input ---- */

static void prepare_end(struct session *session)
{
	session->piece[0] = PIECE_END;
	memcpy(session->piece + 1, &session->mark, sizeof(session->mark));
	session->piece_length = 1 + sizeof(session->mark);
	session->has_read_all = true;
	session->has_seen_own_end = false;
}

static int read_piece(struct session *session)
{
	char *bytes = session->piece + 1;
	const ssize_t result = read(STDIN_FILENO, bytes, sizeof(session->piece) - 1);

	if (result < 0)
		return errno == EAGAIN || errno == EINTR ?
			       CLI_SUCCESS :
			       cli_fail("cannot read standard input: %s", strerror(errno));
	if (result == 0) {
		prepare_end(session);
		return CLI_SUCCESS;
	}

	const size_t length = (size_t)result;
	const char *first = memchr(bytes, '\n', length);
	const char *last = memrchr(bytes, '\n', length);

	if (session->line_length + (first ? (size_t)(first - bytes) : length) > LONGEST_LINE)
		return cli_fail("a line of standard input is longer than %u MiB",
				LONGEST_LINE >> 20);
	session->piece[0] = session->line_length ? PIECE_GOES_ON : PIECE_BEGINS_LINE;
	session->piece_length = 1 + length;
	session->line_length =
		last ? length - (size_t)(last + 1 - bytes) : session->line_length + length;
	return CLI_SUCCESS;
}

/* A failure comes again from the next receive, after all that there still is to print. */
static void send_piece(struct session *session)
{
	if (session->piece_length &&
	    spinet_ordered_send(session->order, session->piece, session->piece_length) == 0)
		session->piece_length = 0;
}

/* ---- Output ---- */

/* A new process does not know whose input has ended, so all say it again. */
static void take_change(struct session *session, const struct spinet_ordered_event *change)
{
	for (size_t rank = 0; rank < spinet_hosts_count(session->hosts); rank++) {
		const char *name = spinet_hosts_name(session->hosts, rank);

		if (change->joined >> rank & 1)
			lines_forget(&session->lines[rank]);
		if (!session->members)
			continue;
		if ((change->joined | (change->members & ~session->members)) >> rank & 1)
			cli_note("%s has joined the group", name);
		else if ((session->members & ~change->members) >> rank & 1)
			cli_note("%s has left the group", name);
	}
	session->members = change->members;
	session->ended = change->joined ? 0 : session->ended;
	if (change->joined && session->has_seen_own_end)
		prepare_end(session);
}

static bool take_piece(struct session *session, const struct spinet_ordered_event *event)
{
	const char *piece = event->data;
	struct lines *lines = &session->lines[event->rank];

	if (event->length && piece[0] != PIECE_END)
		return lines_add(lines, piece + 1, event->length - 1, piece[0] == PIECE_BEGINS_LINE,
				 stdout);
	session->ended |= 1ULL << event->rank;
	session->has_seen_own_end |= event->length == 1 + sizeof(session->mark) &&
				     memcmp(piece + 1, &session->mark, sizeof(session->mark)) == 0;
	return lines_end(lines, stdout);
}

/* It stops now and then, so that a busy group does not keep this member's input out. */
static int print_burst(struct session *session, bool *has_more)
{
	struct spinet_ordered_event event;
	int result = 1;

	for (uint64_t bytes = 0; bytes < BYTES_IN_A_BURST && !is_over(session) &&
				 (result = spinet_ordered_receive(session->order, &event, 0)) > 0;
	     bytes += event.length + sizeof(event)) {
		if (event.kind == SPINET_ORDERED_CHANGE)
			take_change(session, &event);
		else if (!take_piece(session, &event))
			return cli_fail("cannot print a line of %s: %s",
					spinet_hosts_name(session->hosts, event.rank),
					strerror(errno));
	}
	*has_more = result > 0;
	if (cli_flush() != CLI_SUCCESS)
		return CLI_FAILURE;
	return result < 0 ? cli_fail("%s", spinet_error()) : CLI_SUCCESS;
}

/* ---- The session ---- */

static void look_at_group(struct session *session)
{
	if (now_ms() - session->looked_at < LOOK_MS)
		return;

	const char *obstacle = spinet_ordered_obstacle(session->order);

	session->looked_at = now_ms();
	session->idle_looks = obstacle ? session->idle_looks + 1 : 0;
	if (session->idle_looks == LOOKS_TO_A_NOTE)
		cli_note("this member is waiting: %s", obstacle);
}

static int take_turn(struct session *session)
{
	bool has_more = false;

	if (print_burst(session, &has_more) != CLI_SUCCESS)
		return CLI_FAILURE;
	if (is_over(session))
		return CLI_SUCCESS;
	if (session->piece_length) {
		send_piece(session);
		has_more |= !session->piece_length;
	}

	const bool reads = !session->has_read_all && !session->piece_length;
	struct pollfd wakers[] = { { reads ? STDIN_FILENO : -1, POLLIN, 0 },
				   { spinet_ordered_fd(session->order), POLLIN, 0 } };

	poll(wakers, ARRAY_SIZE(wakers), has_more ? 0 : LOOK_MS);
	if (wakers[0].revents && read_piece(session) != CLI_SUCCESS)
		return CLI_FAILURE;
	send_piece(session);
	look_at_group(session);
	return CLI_SUCCESS;
}

static int converse(struct session *session)
{
	if (getrandom(&session->mark, sizeof(session->mark), 0) < 0)
		return cli_fail("there is no source of random numbers: %s", strerror(errno));
	while (!is_over(session))
		if (take_turn(session) != CLI_SUCCESS)
			return CLI_FAILURE;
	return session->has_seen_own_end ?
		       CLI_SUCCESS :
		       cli_fail("the group has ended without all of this member's input");
}

static void end_session(struct session *session)
{
	spinet_ordered_close(session->order);
	spinet_hosts_free(session->hosts);
	for (size_t rank = 0; rank < ARRAY_SIZE(session->lines); rank++)
		lines_forget(&session->lines[rank]);
}

static int run(const void *parsed, const struct cli_list *operands)
{
	const struct settings *settings = parsed;
	__attribute__((cleanup(end_session))) struct session session = {};
	SPINET_OPTIONS(spinet_ordered_options, how, .history = settings->history,
		       .silence_ns = settings->silence_ns,
		       .timeout_ns = (int64_t)settings->timeout_ns,
		       .resilience = settings->resilience, .from_now = settings->from_now);
	int error = spinet_hosts_parse(operands->items[0], settings->endpoint, &session.hosts);

	if (!error)
		error = spinet_ordered_open(session.hosts, &how, &session.order);
	if (error == -E2BIG)
		return cli_wrong_call("%s", spinet_error());
	return error ? cli_outcome(error) : converse(&session);
}

const struct cli_command order_command = {
	.name = "order",
	.operands = "HOST,HOST,...",
	.summary = "Broadcast lines, and print all members' lines in one agreed order",
	.details =
		"Run it on each host of the list, or of the host file @FILE. It begins when all are\n"
		"there, and ends when the standard input of every living member has ended. It goes\n"
		"on while a majority does; a member that is cut off prints nothing until it is back.",
	.min_operands = 1,
	.max_operands = 1,
	.options = options,
	CLI_SETTINGS(struct settings, .endpoint = "order"),
	.run = run,
};
