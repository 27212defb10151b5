#include "kv/server.h"

#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include <spinet/node.h>

#include "cli/cli.h"
#include "cli/json.h"
#include "internal/cleanup.h"
#include "internal/clock.h"
#include "internal/function_cleanup.h"

#define EVENTS_IN_A_TURN 64

/* For the allocator's rounding. */
#define SPARE_HEAP 4096

int server_watch(struct server *server, struct watcher *watcher, struct watcher with,
		 const char *what)
{
	*watcher = with;
	if (with.fd < 0 || epoll_ctl(server->epoll, EPOLL_CTL_ADD, with.fd,
				     &(struct epoll_event){ EPOLLIN, { .ptr = watcher } }) < 0)
		return cli_fail("cannot %s: %s", what, strerror(errno));
	return CLI_SUCCESS;
}

bool server_rewatch(const struct server *server, struct watcher *watcher, uint32_t events)
{
	return epoll_ctl(server->epoll, EPOLL_CTL_MOD, watcher->fd,
			 &(struct epoll_event){ events, { .ptr = watcher } }) == 0;
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

int server_socket(const struct server *server, int type)
{
	const uint16_t port = htons(server->cache.port);
	const struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = port };
	const struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = port };
	AUTO_CLOSE int fd = socket(AF_INET6, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const bool has_ipv6 = fd >= 0;

	if (has_ipv6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
	else
		fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -1;
	if (type == SOCK_STREAM)
		set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
	else
		set_option(fd, has_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
			   has_ipv6 ? IPV6_RECVPKTINFO : IP_PKTINFO, true);
	if (bind(fd, has_ipv6 ? (const void *)&any6 : (const void *)&any4,
		 has_ipv6 ? sizeof(any6) : sizeof(any4)) < 0)
		return -1;
	return take_fd(&fd);
}

/* A timer that never fires, but is cancelled when the time of day is set. */
static int follow_time_of_day(struct server *server, struct watcher *watcher)
{
	const struct itimerspec never = { .it_value.tv_sec = UINT32_MAX };
	struct timespec day;

	timerfd_settime(watcher->fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
	clock_gettime(CLOCK_REALTIME, &day);
	shared_store(server->cache.table.control->settings.unix_ms,
		     ((uint64_t)day.tv_sec * SECOND_NS + (uint64_t)day.tv_nsec) / MILLISECOND_NS -
			     now_ms());
	return CLI_SUCCESS;
}

static int end(struct server *server, struct watcher *watcher)
{
	(void)watcher;
	server->is_ending = true;
	return CLI_SUCCESS;
}

static int watch_signals(struct server *server)
{
	struct sigaction hangup;
	sigset_t enders;

	sigemptyset(&enders);
	sigaddset(&enders, SIGINT);
	sigaddset(&enders, SIGTERM);
	/* nohup must keep its meaning. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&enders, SIGHUP);
	sigprocmask(SIG_BLOCK, &enders, NULL);
	return server_watch(server, &server->signals,
			    (struct watcher){ signalfd(-1, &enders, SFD_CLOEXEC), end },
			    "watch for signals");
}

/*
 * The socket engine would take the port for itself, and cannot hand a datagram on. A NIC cannot
 * reach the table, but the native runtime behind it can.
 */
static bool choose_flow_engine(struct spinet_attach_options *flow)
{
	AUTO_FREE char *text = NULL;
	AUTO_JSON json_t *status = spinet_node_status(&text) < 0 ? NULL : json_loads(text, 0, NULL);
	const char *engine =
		json_text_of(json_array_get(json_object_get(status, "interfaces"), 0), "engine");

	if (engine && strcmp(engine, "offload") == 0)
		flow->engine = "native";
	return !engine || strcmp(engine, "socket") != 0;
}

static int attach(struct server *server, const struct server_names *names)
{
	SPINET_OPTIONS(spinet_attach_options, messages, .endpoint = names->endpoint,
		       .application = server->endpoint);
	SPINET_OPTIONS(spinet_attach_options, flow, .udp_port = server->cache.port,
		       .application = server->endpoint);
	AUTO(spinet_function_close) struct spinet_function *function = NULL;
	const bool has_flow = choose_flow_engine(&flow);

	if (spinet_function_open("kv", NULL, &function) < 0 ||
	    spinet_attach(names->messages, function, &messages) < 0 ||
	    (has_flow && spinet_attach(names->endpoint, function, &flow) < 0))
		return cli_fail("%s", spinet_error());
	server->cache.attachments[0] = names->messages;
	server->cache.attachments[1] = has_flow ? names->endpoint : NULL;
	return CLI_SUCCESS;
}

int server_open(struct server *server, uint64_t size, const struct server_names *names)
{
	SPINET_OPTIONS(spinet_endpoint_options, options, .name = names->endpoint,
		       .heap_size = table_heap_size(size) + DESKS * DESK_SIZE + SPARE_HEAP);

	server->cache.started_ms = now_ms();
	server->cache.flushes_ms = server->listens_ms = KV_NEVER;
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0)
		return cli_fail("cannot wait for clients: %s", strerror(errno));
	if (streams_open(server) || datagrams_open(server))
		return CLI_FAILURE;
	if (spinet_endpoint_open(&options, &server->endpoint) < 0 ||
	    table_open(&server->cache.table, server->endpoint, size) < 0)
		return cli_fail("%s", spinet_error());

	const struct watcher clock = { timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC),
				       follow_time_of_day };

	if (server_watch(server, &server->clock, clock, "follow the time of day") ||
	    follow_time_of_day(server, &server->clock) || networks_open(server) ||
	    attach(server, names) || messages_open(server))
		return CLI_FAILURE;
	return watch_signals(server);
}

/* Does what is due, and gives the milliseconds that the process may sleep. */
static int tend(struct server *server)
{
	const uint64_t now = now_ms();
	const uint64_t streams = streams_tend(server, now);
	const uint64_t messages = messages_tend(server, now);

	cache_follow_clock(&server->cache);

	const uint64_t due = MIN(MIN(streams, messages), server->cache.flushes_ms);

	if (table_sweep(&server->cache.table) || due <= now)
		return 0;
	return due == KV_NEVER ? -1 : (int)MIN(due - now, INT32_MAX);
}

int server_run(struct server *server)
{
	struct epoll_event events[EVENTS_IN_A_TURN];

	while (!server->is_ending) {
		const int sleep_ms = tend(server);

		if (server->cache.table.is_stuck)
			return cli_fail("a handler has held a part of the cache for 5 s; was the "
					"node service stopped or killed?");

		const int count = epoll_wait(server->epoll, events, EVENTS_IN_A_TURN, sleep_ms);

		if (count < 0 && errno != EINTR)
			return cli_fail("cannot wait for clients: %s", strerror(errno));
		for (int i = 0; i < count; i++) {
			struct watcher *watcher = events[i].data.ptr;

			if (watcher->on_ready(server, watcher) != CLI_SUCCESS)
				return CLI_FAILURE;
		}
		if (server->has_events && server->messages.on_ready(server, &server->messages))
			return CLI_FAILURE;
	}
	return CLI_SUCCESS;
}

void server_close(struct server *server)
{
	const struct watcher *own[] = { &server->listener, &server->datagrams, &server->addresses,
					&server->clock, &server->signals };

	/* The node would see to it a moment after the process has gone. */
	for (size_t i = 0; i < ARRAY_SIZE(server->cache.attachments); i++) {
		if (server->cache.attachments[i])
			spinet_detach(server->cache.attachments[i]);
	}
	streams_close(server);
	for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
		if (own[i]->on_ready)
			cleanup_close(&own[i]->fd);
	}
	cleanup_close(&server->epoll);
	buffer_free(&server->output);
	table_close(&server->cache.table);
	if (server->endpoint)
		spinet_endpoint_close(server->endpoint);
}
