/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The service's main loop. */
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "service/service.h"

#define MOST_WATCHERS	   16
#define FIRST_LOAD_TIME_MS 10000 /* a service that nobody loads a node into ends */

/* What an epoll event points to is a client, unless it is one of these. */
static watcher *watchers[MOST_WATCHERS];

uint32_t next_unused_in(const enum tenure *first, size_t stride, uint32_t count, uint32_t *last)
{
	for (uint32_t tried = 1; tried < count; tried++) {
		*last = *last + 1 < count ? *last + 1 : 1;
		if (*(const enum tenure *)((const char *)first + *last * stride) == UNUSED)
			return *last;
	}
	return 0;
}

/* NULL on failure. A standby does not inherit it, or it would keep the memory. */
void *service_map(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	return memory;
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

/*
 * Once the socket's file has gone, a `load` starts a new service, so the ports must be free by
 * then. One that connects before that is hung up on when the process ends, and tries again.
 */
void service_end(struct service *service)
{
	const struct sockaddr_un address = service->address;

	service->ending = true;
	node_end(service);
	service->address.sun_path[0] = '\0';
	if (address.sun_path[0])
		unlink(address.sun_path);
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

static void do_chores(struct service *service)
{
	if (now_ms() >= service->follows_at)
		paths_follow(service);
	if (now_ms() >= service->watches_at)
		peers_watch(service);
	if (now_ms() >= service->tends_at)
		connections_tend(service);
	if (now_ms() >= service->retries_at)
		faults_resolve(service);
	if (now_ms() >= service->reclaims_at)
		reclaim(service);
}

static void serve_once(struct service *service, uint64_t gives_up)
{
	const uint64_t due = MIN(MIN(MIN(service->tends_at, service->reclaims_at),
				     MIN(service->follows_at, service->watches_at)),
				 MIN(service->retries_at, gives_up));
	const uint64_t now = now_ms();
	struct epoll_event event;

	/* One at a time, as handling one may end the client of the next. */
	if (epoll_wait(service->epoll, &event, 1, due == NEVER ? -1 : (int)(MAX(due, now) - now)) >
	    0) {
		if ((uintptr_t)event.data.ptr - (uintptr_t)watchers < sizeof(watchers))
			(*(watcher **)event.data.ptr)(service);
		else
			client_serve(service, event.data.ptr, event.events);
	}
	if (service->is_running && !service->ending)
		do_chores(service);
}

static int begin(struct service *service)
{
	service->tends_at = service->reclaims_at = service->retries_at = NEVER;
	service->follows_at = service->watches_at = NEVER;
	service->state = NULL;
	service->loaders = 0;
	service->ticker.running = service->ticker.stopping = false;
	service->epoll = epoll_create1(EPOLL_CLOEXEC);

	int error = watch_signals(service);

	if (!error)
		error = service_watch(service, service->listener, client_accept);
	if (!error)
		standby_start(service);
	clients_resume(service);
	if (!error && service->is_running)
		error = node_resume(service);
	if (!error)
		client_finish_promised(service);
	return error;
}

int service_serve(struct service *service)
{
	const uint64_t gives_up = now_ms() + FIRST_LOAD_TIME_MS;
	const int error = begin(service);

	while (!error && !service->ending && (service->is_running || now_ms() < gives_up)) {
		serve_once(service, service->is_running ? NEVER : gives_up);
		service->false_starts = 0;
	}
	service_end(service);
	return error;
}
