/*
 * XDP cannot keep a frame for later, and a BPF timer cannot send one. So frames to be repeated or
 * reordered come here through a ring, and leave by a packet socket on the destination's port.
 */
#include "lab/delay_line.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_packet.h>
#include <sched.h>

#include "lab/fabric.h"
#include "lab/place.h"

/* Frames come in the order of their deadlines, so waiting for one never makes another late. */
#define LONGEST_HOLD_NS (2 * MILLISECOND_NS)
#define LOOK_EVERY_US	50

DEFINE_CLEANUP(struct ring_buffer *, ring_buffer__free)

struct delay_line {
	struct fabric_state *state;
	uint32_t hosts;
	int socket;
};

static bool is_overtaken(const struct delay_line *line, const struct fabric_record *record)
{
	const struct fabric_path *path = &line->state->paths[record->source][record->destination];

	return __atomic_load_n(&path->passed, __ATOMIC_RELAXED) > record->number;
}

static bool await_overtaking(const struct delay_line *line, const struct fabric_record *record)
{
	while (!is_overtaken(line, record)) {
		if (now_ns() > record->time_ns + LONGEST_HOLD_NS)
			return false;
		usleep(LOOK_EVERY_US);
	}
	return true;
}

static void send_to_host(const struct delay_line *line, const struct fabric_record *record,
			 uint32_t host)
{
	const struct sockaddr_ll port = {
		.sll_family = AF_PACKET,
		.sll_ifindex = (int)(FABRIC_FIRST_INDEX + host),
	};

	/* A port that is down or full drops the frame, as it would have without the detour. */
	sendto(line->socket, record->bytes, record->length, 0, (const struct sockaddr *)&port,
	       sizeof(port));
}

static void send_frame(const struct delay_line *line, const struct fabric_record *record)
{
	if (record->destination != FABRIC_FLOOD) {
		send_to_host(line, record, record->destination);
		return;
	}
	for (uint32_t host = 0; host < line->hosts; host++)
		if (host != record->source)
			send_to_host(line, record, host);
}

static int handle_record(void *context, void *data, size_t size)
{
	const struct delay_line *line = context;
	const struct fabric_record *record = data;
	uint64_t *counter = &line->state->duplicated;

	(void)size;
	if (record->fault == FAULT_REORDER)
		counter = await_overtaking(line, record) ? &line->state->reordered :
							   &line->state->delayed;
	/* Counted first, so that whoever has seen the frame also sees the count. */
	__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
	send_frame(line, record);
	return 0;
}

static int serve(struct delay_line *line, int ring_fd)
{
	const struct sched_param priority = { .sched_priority = 1 };
	AUTO(ring_buffer__free) struct ring_buffer *ring = NULL;
	int result;

	ring = ring_buffer__new(ring_fd, handle_record, line, NULL);
	if (!ring)
		return lab_fail_errno("cannot map the delay line's ring");
	if (daemon(0, 0) < 0)
		return lab_fail_errno("cannot start the delay line");
	/* Keeps delays short beside busy processes. Where it is refused they are only longer. */
	sched_setscheduler(0, SCHED_FIFO, &priority);
	do
		result = ring_buffer__poll(ring, -1);
	while (result >= 0 || result == -EINTR);
	return result;
}

static int open_and_serve(uint32_t hosts)
{
	const struct fabric_maps maps = fabric_find_maps();
	AUTO_CLOSE int ring_fd = bpf_map_get_fd_by_id(maps.delay_line);
	AUTO_CLOSE int socket_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	AUTO(fabric_unmap_state) struct fabric_state *state = NULL;

	if (socket_fd < 0)
		return lab_fail_errno("cannot open a packet socket for the delay line");
	if (ring_fd < 0)
		return lab_fail(ENOENT, "the lab has no faults, and so no use for a delay line");
	state = fabric_map_state(&maps);
	if (!state)
		return -ENOMEM;
	return serve(&(struct delay_line){ state, hosts, socket_fd }, ring_fd);
}

int delay_line_run(const struct lab *lab)
{
	struct lab_topology topology;
	int error = lab_read_topology(lab, &topology);

	if (!error)
		error = place_join(lab, LAB_FABRIC);
	if (error)
		return error;
	/* The daemon outlives its caller, and must not hold the caller's pipes open. */
	closefrom(STDERR_FILENO + 1);
	return open_and_serve(topology.hosts);
}
