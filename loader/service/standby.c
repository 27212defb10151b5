/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How a node outlives its service. The service has a standby: a sleeping process that shares its
 * table of descriptors and its `struct service`. When either is killed, the other carries on as the
 * service, and starts a new standby.
 *
 * So a pin is a descriptor that both hold, not a file in a bpffs. Unlike one, it can be a socket, a
 * namespace or the socket engine's memory; it needs no mount, which `ip netns exec` would hide; and
 * no other release ever has to read it.
 */
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "service/run.h"
#include "service/service.h"

/* Whoever kills both, one after the other, must not find a third. */
#define GRACE_NS (20 * MILLISECOND_NS)

#define MOST_FALSE_STARTS 8

static jmp_buf beginning;

static bool is_pinned(const struct service *service, int fd)
{
	return isset(service->pins, (unsigned int)fd);
}

/* The threads that load functions pin too. */
int pin(struct service *service, int fd)
{
	if (fd >= 0)
		__atomic_fetch_or(&service->pins[fd / 8], (uint8_t)(1U << fd % 8),
				  __ATOMIC_RELAXED);
	return fd;
}

void disown(struct service *service, int fd)
{
	__atomic_fetch_and(&service->pins[fd / 8], (uint8_t) ~(1U << fd % 8), __ATOMIC_RELAXED);
}

void unpin(struct service *service, int *fd)
{
	const int pinned = *fd;

	publish(*fd, 0);
	if (pinned <= 0)
		return;
	disown(service, pinned);
	close(pinned);
}

/* What the last service was in the middle of. */
static void close_unpinned(const struct service *service)
{
	for (int first = STDERR_FILENO + 1, fd = first; fd <= MOST_DESCRIPTORS; fd++) {
		if (fd < MOST_DESCRIPTORS && !is_pinned(service, fd))
			continue;
		if (fd > first)
			close_range((unsigned int)first, (unsigned int)fd - 1, 0);
		first = fd + 1;
	}
}

static _Noreturn void stand_by(struct service *service)
{
	struct pollfd ended = { .fd = service->process, .events = POLLIN };

	prctl(PR_SET_NAME, "spinet-standby");
	while (poll(&ended, 1, -1) <= 0)
		;
	pause_ns(GRACE_NS);
	service->restarts++;
	if (++service->false_starts > MOST_FALSE_STARTS || !service->is_running)
		service->ending = true;
	if (service->false_starts > MOST_FALSE_STARTS + 1)
		_exit(EXIT_FAILURE);
	longjmp(beginning, 1);
}

static void standby_stop(struct service *service)
{
	if (service->standby && pidfd_send_signal(service->standby, SIGKILL, NULL, 0) == 0)
		waitid(P_PIDFD, (id_t)service->standby, &(siginfo_t){ 0 }, WEXITED);
	unpin(service, &service->standby);
	service->standby_pid = 0;
}

/* Without a standby the node still works, and `status` shows that it has none. */
static void replace_standby(struct service *service)
{
	epoll_ctl(service->epoll, EPOLL_CTL_DEL, service->standby, NULL);
	standby_stop(service);
	pause_ns(GRACE_NS);
	loaders_await(service); /* or the new one could inherit a lock that one of them holds */
	standby_start(service);
}

int standby_start(struct service *service)
{
	/* fork(), but with one table of descriptors. */
	const long child = syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);

	if (child == 0)
		stand_by(service);

	const int standby = child < 0 ? -1 : pidfd_open((pid_t)child, 0);

	if (standby < 0) {
		const int error = spinet_fail_errno("cannot start the node's standby");

		if (child > 0 && kill((pid_t)child, SIGKILL) == 0)
			waitpid((pid_t)child, NULL, 0);
		return error;
	}
	service->standby = pin(service, standby);
	service->standby_pid = (pid_t)child;
	return service_watch(service, standby, replace_standby);
}

static void set_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = MIN(limit.rlim_max, MOST_DESCRIPTORS);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int service_run(int listener, const struct sockaddr_un *address)
{
	struct service *const service = mmap(NULL, sizeof(*service), PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (service == MAP_FAILED)
		return -errno;
	set_descriptor_limit();
	service->listener = pin(service, listener);
	service->address = *address;
	setjmp(beginning);
	prctl(PR_SET_NAME, "spinet-node");
	unpin(service, &service->standby);
	unpin(service, &service->process);
	client_rescue(service);
	close_unpinned(service);
	service->process = pin(service, pidfd_open(getpid(), 0));

	const int error = service->process < 0 ? -errno : service_serve(service);

	standby_stop(service);
	return error;
}
