/*
 * XDP cannot keep a frame for later, a BPF timer cannot send one, and no qdisc sees a frame that
 * XDP redirects. So frames that must wait come here through a ring, and leave by the outlet.
 */
#include "lab/delay_line.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>

#include "lab/backlog.h"
#include "lab/middle.h"
#include "lab/place.h"

/* A sleep costs as much as several frames, so those that are due this close leave together. */
#define SHORTEST_SLEEP_NS 20000

DEFINE_CLEANUP(struct ring_buffer *, ring_buffer__free)

static int handle_record(void *backlog, void *record, size_t size)
{
	(void)size;
	backlog_add(backlog, record);
	return 0;
}

/* XDP wakes the delay line only on request, since that takes an interrupt. */
static void sleep_until(const struct backlog *backlog, int ring_fd, uint64_t due_ns)
{
	const uint64_t time_ns = now_ns();

	if (due_ns <= time_ns)
		return;

	const uint64_t left_ns = due_ns - time_ns;
	const uint64_t sleep_ns = left_ns > SHORTEST_SLEEP_NS ? left_ns : SHORTEST_SLEEP_NS;
	const struct timespec timeout = { (time_t)(sleep_ns / SECOND_NS),
					  (long)(sleep_ns % SECOND_NS) };
	/* Whether a frame that comes now could be due before the sleep ends. */
	const bool listens = left_ns > backlog->link.delay_ns + SHORTEST_SLEEP_NS;
	const enum sleep sleep = due_ns == NEVER ? SLEEP_IDLE :
				 listens	 ? SLEEP_LONG :
						   SLEEP_NONE_OR_SHORT;
	struct pollfd ring = { .fd = ring_fd, .events = POLLIN };

	__atomic_store_n(&backlog->state->sleep, sleep, __ATOMIC_SEQ_CST);
	ppoll(&ring, listens, due_ns == NEVER ? NULL : &timeout, NULL);
	__atomic_store_n(&backlog->state->sleep, SLEEP_NONE_OR_SHORT, __ATOMIC_RELAXED);
}

/* Where one of these is refused, frames are only later or dearer. */
static void tune(void)
{
	const struct sched_param priority = { .sched_priority = 1 };

	sched_setscheduler(0, SCHED_FIFO, &priority);
	prctl(PR_SET_TIMERSLACK, 1);
	mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

static int serve(struct backlog *backlog, int ring_fd)
{
	AUTO(ring_buffer__free) struct ring_buffer *ring = NULL;
	int result;

	ring = ring_buffer__new(ring_fd, handle_record, backlog, NULL);
	if (!ring)
		return lab_fail_errno("cannot map the delay line's ring");
	if (daemon(0, 0) < 0)
		return lab_fail_errno("cannot start the delay line");
	tune();
	while ((result = ring_buffer__consume(ring)) >= 0)
		sleep_until(backlog, ring_fd, backlog_send(backlog, now_ns()));
	return result;
}

static int open_and_serve(uint32_t hosts)
{
	const struct middle_maps maps = middle_find_maps();
	AUTO_CLOSE int ring_fd = bpf_map_get_fd_by_id(maps.delay_line);
	AUTO_CLOSE int socket_fd = ring_fd < 0 ? -1 : outlet_open();
	AUTO(middle_unmap_state) struct middle_state *state = NULL;
	struct backlog backlog;

	if (ring_fd < 0)
		return lab_fail(ENOENT, "the lab has no use for a delay line");
	if (socket_fd < 0)
		return socket_fd;
	state = middle_map_state(&maps);
	if (!state)
		return -ENOMEM;
	backlog_init(&backlog, state, hosts, socket_fd);
	return serve(&backlog, ring_fd);
}

int delay_line_run(const struct lab *lab)
{
	struct lab_topology topology;
	int error = lab_read_topology(lab, &topology);

	if (!error)
		error = place_join(lab, LAB_MIDDLE);
	if (error)
		return error;
	/* The daemon outlives its caller, and must not hold the caller's pipes open. */
	closefrom(STDERR_FILENO + 1);
	return open_and_serve(topology.hosts);
}
