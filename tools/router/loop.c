/* A router's life. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "router/router.h"

/* Read before clients are served, and the tick. */
#define LETTERS_AT_ONCE 256

enum {
	SIGNALS,
	WIRE,
	LISTENER,
	FIRST_CLIENT
};

static void take_letter(struct router *router, struct letter *letter)
{
	const uint32_t source = letter->header.source;

	if (letter->kind == LETTER_LINKS) {
		links_take(router, letter);
	} else if (letter->kind == LETTER_RESERVE) {
		const bool admitted = reservation_admit(router, source, &letter->claim, NULL);

		letters_post(router, source, admitted ? LETTER_ADMITTED : LETTER_REFUSED,
			     &letter->claim);
	} else if (letter->kind == LETTER_RELEASE) {
		reservation_release(router, source, &letter->claim);
	} else if (letter->kind == LETTER_ADMITTED || letter->kind == LETTER_REFUSED) {
		channels_take(router, letter);
	}
}

/* At once, so that no client is told of links that the routes do not yet follow. */
static void follow_news(struct router *router)
{
	if (!links_spread(router))
		return;
	routes_find(router);
	channels_follow_routes(router);
}

static void drop_client(struct router *router, struct client *client)
{
	channel_end(router, client);
	close(client->fd);
	*client = router->clients[--router->client_count];
}

static void serve(struct router *router, int signals, uint64_t wait_ns)
{
	struct pollfd waits[FIRST_CLIENT + MOST_CLIENTS] = { [SIGNALS] = { signals, POLLIN, 0 },
							     [WIRE] = { router->wire, POLLIN, 0 },
							     [LISTENER] = { router->listener,
									    POLLIN, 0 } };
	struct letter letter;

	for (uint32_t i = 0; i < router->client_count; i++)
		waits[FIRST_CLIENT + i] = (struct pollfd){ router->clients[i].fd, POLLIN, 0 };
	if (poll(waits, FIRST_CLIENT + router->client_count, (int)(wait_ns / MILLISECOND_NS) + 1) <=
	    0)
		return;
	router->is_ending |= waits[SIGNALS].revents != 0;
	for (int i = 0; waits[WIRE].revents && i < LETTERS_AT_ONCE && letters_take(router, &letter);
	     i++)
		take_letter(router, &letter);
	follow_news(router);
	/* An owner that has gone frees its channel for a request that came after. */
	for (uint32_t i = 0; i < router->client_count; i++) {
		if (waits[FIRST_CLIENT + i].revents & POLLHUP)
			channel_end(router, &router->clients[i]);
	}
	for (uint32_t i = router->client_count; i-- > 0;) {
		if (waits[FIRST_CLIENT + i].revents &&
		    !client_take_request(router, &router->clients[i]))
			drop_client(router, &router->clients[i]);
	}
	if (waits[LISTENER].revents)
		clients_accept(router);
}

static void run_until_ended(struct router *router, int signals)
{
	for (uint64_t tick_ns = 0; !router->is_ending;) {
		const uint64_t now = now_ns();

		if (now < tick_ns) {
			serve(router, signals, tick_ns - now);
		} else {
			tick_ns = now + TICK_NS;
			links_tick(router);
			reservations_tick(router);
			channels_tick(router);
			follow_news(router);
		}
	}
	for (uint32_t i = 0; i < router->client_count; i++)
		channel_end(router, &router->clients[i]);
}

static bool prepare(struct router *router, bool *made)
{
	if (!clients_open(router) || !interfaces_open(router, made) || !letters_open(router) ||
	    !programs_prepare(router))
		return false;
	links_begin(router);
	routes_find(router);
	ports_share(router);
	return programs_start(router);
}

static void leave_terminal(void)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	setsid();
	(void)!chdir("/");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(nothing, fd);
}

int router_run(const struct router_config *config, bool in_background)
{
	static struct router router;
	bool made = false;
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	/* In the background, it must not keep a caller's pipes or locks. */
	if (in_background)
		closefrom(STDERR_FILENO + 1);
	router = (struct router){ .config = config, .topology = &config->topology };

	const bool is_ready = prepare(&router, &made);
	const pid_t child = is_ready && in_background ? fork() : 0;

	if (!is_ready || child < 0) {
		if (child < 0)
			cli_fail("cannot start a process: %s", strerror(errno));
		if (made)
			interfaces_remove(&router);
		return CLI_FAILURE;
	}
	if (child > 0)
		return CLI_SUCCESS;
	if (in_background)
		leave_terminal();
	prctl(PR_SET_NAME, "spinet-router");

	AUTO_CLOSE int signals = signalfd(-1, &endings, SFD_CLOEXEC);

	run_until_ended(&router, signals);
	programs_stop(&router);
	interfaces_remove(&router);
	close(router.listener);
	return CLI_SUCCESS;
}
