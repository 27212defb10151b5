/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The service's main loop, and its clients. */
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "service/run.h"
#include "service/service.h"

#define MOST_WATCHERS	   8
#define FIRST_LOAD_TIME_MS 10000 /* a service that nobody loads a node into ends */

/* What an epoll event points to is a client, unless it is one of these. */
static watcher *watchers[MOST_WATCHERS];
static int listener_fd;
static const char *listener_path;

static int handle_pid(struct service *service, struct client *client, const struct letter *request,
		      struct letter *reply)
{
	(void)service, (void)client, (void)request;
	reply->fds[reply->fd_count++] = (int)syscall(SYS_pidfd_open, getpid(), 0);
	return reply->fds[0] < 0 ? spinet_fail_errno("cannot watch the node service") : 0;
}

static const struct request_kind {
	const char *op;
	request_handler *handle;
	const char *needs_root; /* what to call it in the error */
} request_kinds[] = {
	{ "load", handle_load, "loading a node" },
	{ "unload", handle_unload, "unloading a node" },
	{ "pid", handle_pid, "unloading a node" },
	{ "attach", handle_attach, "attaching a function" },
	{ "detach", handle_detach, "detaching a function" },
	{ "set-entry", handle_set_entry, "changing the directory" },
	{ "state", handle_state, "reading a function's state" },
	{ "trace", handle_trace, "reading the trace" },
	{ "directory", handle_directory, NULL },
	{ "status", handle_status, NULL },
	{ "open", handle_open, NULL },
	{ "connect", handle_connect, NULL },
	{ "peer", handle_peer, NULL },
};

uint32_t next_unused_in(const enum tenure *first, size_t stride, uint32_t count, uint32_t *last)
{
	for (uint32_t tried = 1; tried < count; tried++) {
		*last = *last + 1 < count ? *last + 1 : 1;
		if (*(const enum tenure *)((const char *)first + *last * stride) == UNUSED)
			return *last;
	}
	return 0;
}

int service_watch(struct service *service, int fd, watcher *on_readable)
{
	size_t i = 0;

	while (watchers[i] && watchers[i] != on_readable)
		i++;
	watchers[i] = on_readable;

	struct epoll_event event = { .events = EPOLLIN, .data.ptr = &watchers[i] };

	if (epoll_ctl(service->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
		return spinet_fail_errno("the node service cannot watch a descriptor");
	return 0;
}

/* A client that does not read its replies is hung up on: the service waits for nobody. */
void client_reply(struct client *client, int error, struct letter *reply)
{
	const json_int_t id = client->request;

	if (error) {
		letter_clear(reply);
		reply->body = json_pack("{sI si so so}", "id", id, "errno", -error, "error",
					json_any_text(spinet_error()), "log",
					json_any_text(spinet_error_log()));
	} else {
		reply->body = json_pack("{sI so?}", "id", id, "result", reply->body);
	}
	if (channel_send(client->channel, reply) < 0)
		shutdown(client->channel, SHUT_RDWR);
}

static int dispatch(struct service *service, struct client *client, const struct letter *request,
		    struct letter *reply)
{
	const char *op = json_text_of(request->body, "op");

	if (json_number_of(request->body, "protocol") != CHANNEL_PROTOCOL)
		return spinet_fail(
			EPROTO,
			"the node service is of another release; unload with that one, and load again");
	for (size_t i = 0; op && i < ARRAY_SIZE(request_kinds); i++) {
		const struct request_kind *kind = &request_kinds[i];

		if (strcmp(op, kind->op) != 0)
			continue;
		if (kind->needs_root && !client->is_root)
			return spinet_fail(EPERM, "%s needs root; run it with sudo",
					   kind->needs_root);
		if (!interface_count(service) && kind->handle != handle_load)
			return spinet_fail(ENOENT,
					   "spinet is not loaded in this network namespace");
		return kind->handle(service, client, request, reply);
	}
	return spinet_fail(EPROTO, "the node service does not know this request");
}

static void drop_client(struct service *service, struct client *client)
{
	struct client **link = &service->clients;

	while (*link != client)
		link = &(*link)->next;
	*link = client->next;
	if (client->heap)
		application_end(service, client->heap);
	close(client->channel);
	json_decref(client->awaited);
	free(client);
}

static void serve_client(struct service *service, struct client *client)
{
	AUTO_LETTER struct letter request = { 0 };
	AUTO_LETTER struct letter reply = { 0 };
	const int error = channel_receive(client->channel, client->is_root, &request);

	if (error) {
		if (error != -EAGAIN)
			drop_client(service, client);
		return;
	}
	json_decref(take_pointer(&client->awaited));
	client->request = json_number_of(request.body, "id");

	const int result = dispatch(service, client, &request, &reply);

	if (service->ending) /* before the reply, so that the caller finds nothing left */
		unlink(take_pointer(&listener_path));
	if (result != REPLY_LATER)
		client_reply(client, result, &reply);
}

static void accept_client(struct service *service)
{
	AUTO_CLOSE int channel = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);
	AUTO_FREE struct client *client = calloc(1, sizeof(*client));
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = client };
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (channel < 0 && errno == EMFILE)
		pause_ns(MILLISECOND_NS); /* it stays readable until a client leaves */
	if (channel < 0 || !client ||
	    getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
	    epoll_ctl(service->epoll, EPOLL_CTL_ADD, channel, &event) < 0)
		return;
	*client = (struct client){
		.next = service->clients,
		.channel = take_fd(&channel),
		.pid = peer.pid,
		.is_root = peer.uid == 0,
	};
	service->clients = take_pointer(&client);
}

static void end_on_signal(struct service *service)
{
	service->ending = true;
}

static int watch_signals(struct service *service)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return service_watch(service, signalfd(-1, &signals, SFD_CLOEXEC), end_on_signal);
}

static void serve_once(struct service *service, uint64_t gives_up)
{
	const uint64_t due = MIN(MIN(service->tends_at, service->reclaims_at), gives_up);
	const uint64_t now = now_ms();
	struct epoll_event event;

	/* One at a time, as handling one may free the client of the next. */
	if (epoll_wait(service->epoll, &event, 1, due == NEVER ? -1 : (int)(MAX(due, now) - now)) >
	    0) {
		if ((uintptr_t)event.data.ptr - (uintptr_t)watchers < sizeof(watchers))
			(*(watcher **)event.data.ptr)(service);
		else
			serve_client(service, event.data.ptr);
	}
	if (service->ending)
		return;
	if (now_ms() >= service->tends_at)
		connections_tend(service);
	if (now_ms() >= service->reclaims_at)
		reclaim(service);
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int service_run(int listener, const char *path)
{
	static struct service service;
	const uint64_t gives_up = now_ms() + FIRST_LOAD_TIME_MS;

	listener_fd = listener;
	listener_path = path;
	raise_descriptor_limit();
	service.tends_at = service.reclaims_at = NEVER;
	service.epoll = epoll_create1(EPOLL_CLOEXEC);

	const int error =
		service_watch(&service, listener, accept_client) || watch_signals(&service);

	while (!error && !service.ending && (service.state || now_ms() < gives_up))
		serve_once(&service, service.state ? NEVER : gives_up);
	if (listener_path)
		unlink(listener_path);
	node_end(&service);
	return error;
}
