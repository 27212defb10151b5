/*
 * Preloaded into a test and all that it starts, this holds threads up around their system calls, as
 * a busy machine does now and then. A rare race then shows within a few runs.
 *
 * Each thread has a mood, which changes: most often it runs freely, so that it overtakes the
 * others. It sleeps for a part of its time at most, so a long transfer is not much longer.
 */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define MOOD_NS	       250000000
#define LONGEST_NS     50000000
#define HALVINGS       5 /* of the longest pause */
#define PART_OF_TIME   2
#define MOST_CREDIT_NS (2 * (int64_t)LONGEST_NS)

struct mood {
	int64_t ends_at;
	int64_t credit_ns;
	int64_t credited_at;
	uint32_t pauses_in_256;
	uint16_t dice[3];
};

static _Thread_local struct mood mood;
static bool is_ours;

/* Compilers and shells would only make the tests slower. */
__attribute__((constructor)) static void choose_process(void)
{
	const char *path = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)

	is_ours = path && (strstr(path, "spinet") || strstr(path, "tests/") ||
			   strstr(path, "examples/") || strstr(path, "/proc/"));
}

static uint32_t roll(uint32_t sides)
{
	return (uint32_t)nrand48(mood.dice) % sides;
}

static void change_mood(int64_t now)
{
	static const uint32_t rates[] = { 0, 0, 0, 0, 8, 32, 128, 256 };

	mood.dice[0] ^= (uint16_t)now;
	mood.dice[1] ^= (uint16_t)(now >> 16);
	mood.dice[2] ^= (uint16_t)gettid();
	mood.pauses_in_256 = rates[roll(sizeof(rates) / sizeof(rates[0]))];
	mood.ends_at = now + MOOD_NS;
}

static void dawdle(void)
{
	const int error = errno;
	struct timespec time;

	if (!is_ours)
		return;
	clock_gettime(CLOCK_MONOTONIC, &time);

	const int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;

	if (now > mood.ends_at)
		change_mood(now);
	mood.credit_ns =
		MIN(mood.credit_ns + (now - mood.credited_at) / PART_OF_TIME, MOST_CREDIT_NS);
	mood.credited_at = now;
	if (roll(256) >= mood.pauses_in_256)
		return;

	const int64_t pause = LONGEST_NS >> roll(HALVINGS);

	if (pause > mood.credit_ns || mood.credit_ns < LONGEST_NS)
		return;
	mood.credit_ns -= pause;
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = pause }, NULL);
	errno = error;
}

#define AROUND(type, name, parameters, ...)             \
	type name parameters                            \
	{                                               \
		static __typeof__(name) *real;          \
                                                        \
		if (!real)                              \
			real = dlsym(RTLD_NEXT, #name); \
		dawdle();                               \
                                                        \
		const type result = real(__VA_ARGS__);  \
                                                        \
		dawdle();                               \
		return result;                          \
	}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
AROUND(int, poll, (struct pollfd * fds, nfds_t count, int ms), fds, count, ms)
AROUND(int, ppoll,
       (struct pollfd * fds, nfds_t count, const struct timespec *limit, const sigset_t *mask), fds,
       count, limit, mask)
AROUND(int, epoll_wait, (int fd, struct epoll_event *events, int most, int ms), fd, events, most,
       ms)
AROUND(int, eventfd_write, (int fd, eventfd_t value), fd, value)
AROUND(int, close, (int fd), fd)
AROUND(int, usleep, (useconds_t time), time)
AROUND(pid_t, fork, (void))
AROUND(ssize_t, read, (int fd, void *bytes, size_t size), fd, bytes, size)
AROUND(ssize_t, write, (int fd, const void *bytes, size_t size), fd, bytes, size)
AROUND(ssize_t, send, (int fd, const void *bytes, size_t size, int flags), fd, bytes, size, flags)
AROUND(ssize_t, recv, (int fd, void *bytes, size_t size, int flags), fd, bytes, size, flags)
AROUND(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), fd, message, flags)
AROUND(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), fd, message, flags)
AROUND(int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned int count, int flags), fd,
       messages, count, flags)
AROUND(int, recvmmsg,
       (int fd, struct mmsghdr *messages, unsigned int count, int flags, struct timespec *limit),
       fd, messages, count, flags, limit)
AROUND(int, accept4, (int fd, __SOCKADDR_ARG address, socklen_t *size, int flags), fd, address,
       size, flags)
AROUND(int, epoll_ctl, (int fd, int change, int subject, struct epoll_event *event), fd, change,
       subject, event)
AROUND(int, kill, (pid_t pid, int number), pid, number)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
