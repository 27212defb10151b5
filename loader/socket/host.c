/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The start of the engine's process, and its loop. */
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <internal/cleanup.h>
#include <internal/clock.h>

#include "base/error.h"
#include "socket/host.h"

#define EVENTS_IN_A_TURN 64

static uint64_t read_clock(void *context)
{
	(void)context;
	return now_ns();
}

static void sound_alarm(void *context, uint32_t heap)
{
	const struct host *host = context;

	alarm_sound(host->heaps[heap].alarm);
}

static void trace_fault(const struct host *host, const struct guard_fault *fault)
{
	const struct shared_object *object = host->objects[runtime_slot(host->runtime)];
	char line[SPIN_TRACE_FORMAT];
	char place[PATH_MAX];

	snprintf(line, sizeof(line), "the handler %s", fault->description);
	runtime_trace(host->runtime, line);
	if (!shared_object_locate(object, fault->address, place, sizeof(place)))
		return;
	snprintf(line, sizeof(line), "it was at %.50s", basename(place));
	runtime_trace(host->runtime, line);
}

static int call_handler(void *context, process_handler *handler, const struct spin_context *spin,
			const void *argument)
{
	struct host *host = context;
	const int verdict = guard_call(NULL, handler, spin, argument);

	if (verdict != SPIN_FAIL)
		return verdict;

	const struct guard_fault fault = guard_last_fault(host->guard);

	if (fault.count != host->faults)
		trace_fault(host, &fault);
	host->faults = fault.count;
	return verdict;
}

/* A bell is never read, as its application could make that block: each ring is an edge. */
int host_watch(const struct host *host, int fd, enum source source, uint32_t subject)
{
	struct epoll_event event = { .events = source == SOURCE_BELL ? EPOLLIN | EPOLLET : EPOLLIN,
				     .data.u32 = subject * SOURCES + source };

	if (fd >= 0 && epoll_ctl(host->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
		return spinet_fail_errno("the socket engine cannot watch a descriptor");
	return 0;
}

/* Closing is not enough while another process has the same file open. */
void host_unwatch(const struct host *host, int fd)
{
	epoll_ctl(host->epoll, EPOLL_CTL_DEL, fd, NULL);
	cleanup_close(&fd);
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* The standard streams stay. */
static void close_other_files(const struct host_files *files)
{
	int kept[] = { files->calls, files->datagrams, files->state, files->sockets[0],
		       files->sockets[1] };
	int first = STDERR_FILENO + 1;

	qsort(kept, ARRAY_SIZE(kept), sizeof(kept[0]), compare_numbers);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		if (kept[i] > first)
			close_range((unsigned)first, (unsigned)kept[i] - 1, 0);
		if (kept[i] >= first)
			first = kept[i] + 1;
	}
	closefrom(first);
}

/* When the whole node is told to end, the service still needs the engine to fail what is left. */
static void reset_signals(void)
{
	sigset_t none;

	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static int create_parts(struct host *host)
{
	const struct runtime_host calls = { host, read_clock, sound_alarm, call_handler };
	struct node_state *state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED,
					host->files.state, 0);

	host->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (state == MAP_FAILED || host->epoll < 0)
		return spinet_fail_errno("cannot start the socket engine");
	host->state = state;
	host->runtime = runtime_create(state, &calls);
	host->inbox = inbox_create();
	host->outbox = outbox_create(state);
	if (!host->runtime || !host->inbox || !host->outbox)
		return spinet_fail(ENOMEM, "cannot start the socket engine: out of memory");
	return 0;
}

static int start(struct host *host)
{
	close_other_files(&host->files);
	reset_signals();
	prctl(PR_SET_NAME, HOST_PROCESS_NAME);

	int error = privileges_drop();

	if (!error)
		error = guard_create(&host->guard);
	if (!error)
		error = create_parts(host);
	for (uint32_t i = 0; i < ARRAY_SIZE(host->files.sockets) && !error; i++)
		error = host_watch(host, host->files.sockets[i], SOURCE_IPV4 + i, host->files.port);
	return error ? error : host_watch(host, host->files.calls, SOURCE_CALLS, 0);
}

/*
 * Each source gets a bounded share of a turn. Packets come before bells, so that a tick does not
 * time out what has been answered; and a call comes last, when no frame needs what it may remove.
 */
static void serve(struct host *host)
{
	struct epoll_event events[EVENTS_IN_A_TURN];
	bool has_frames = false;
	bool is_called;

	do {
		const int count = epoll_wait(host->epoll, events, EVENTS_IN_A_TURN,
					     has_frames ? 0 : detours_patience(host));

		is_called = false;
		for (int i = 0; i < count; i++) {
			const uint32_t source = events[i].data.u32 % SOURCES;

			if (source <= SOURCE_IPV6)
				traffic_receive(host, (uint16_t)(events[i].data.u32 / SOURCES),
						source == SOURCE_IPV6);
			is_called |= source == SOURCE_CALLS;
		}
		for (int i = 0; i < count; i++) {
			if (events[i].data.u32 % SOURCES == SOURCE_BELL)
				traffic_ring(host, events[i].data.u32 / SOURCES);
		}
		detours_serve(host);
		has_frames = traffic_end_turn(host);
	} while (!is_called || serve_call(host));
}

void host_start(const struct host_files *files)
{
	static struct host host;

	host.files = *files;

	const int error = start(&host);

	serve_reply(&host, &(struct reply){ 0 }, error);
	if (!error)
		serve(&host);
	_exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}
