#include "lab/middle.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>
#include <sys/mman.h>

#include "internal/incbin.h"
#include "lab/support.h"

#define RELEASE_TIMEOUT_NS (10 * SECOND_NS)

INCBIN(middle_object, "tools/lab/middle.bpf.o");

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

static struct middle_state *map_state(int fd)
{
	void *state =
		mmap(NULL, sizeof(struct middle_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (state != MAP_FAILED)
		return state;
	cli_note("cannot map the state of the lab's faults: %s", strerror(errno));
	return NULL;
}

struct middle_state *middle_map_state(const struct middle_maps *maps)
{
	AUTO_CLOSE int fd = bpf_map_get_fd_by_id(maps->state);

	return map_state(fd);
}

void middle_unmap_state(struct middle_state *state)
{
	munmap(state, sizeof(*state));
}

static uint64_t to_chance(double probability)
{
	return (uint64_t)(probability * 0x1p32);
}

static int set_state(const struct bpf_object *object, const struct lab_config *config)
{
	AUTO(middle_unmap_state) struct middle_state *state = NULL;

	state = map_state(bpf_object__find_map_fd_by_name(object, "lab_state"));
	if (!state)
		return -ENOMEM;
	state->chances[FAULT_LOSS] = to_chance(config->faults.loss);
	state->chances[FAULT_DUPLICATE] = to_chance(config->faults.duplicate);
	state->chances[FAULT_REORDER] = to_chance(config->faults.reorder);
	state->chances[FAULT_CORRUPT] = to_chance(config->faults.corrupt);
	state->seed = config->faults.seed;
	state->bridged = config->topology.kind == LAB_BRIDGE;
	state->routed = config->topology.kind == LAB_ROUTER;
	state->fabric = config->topology.kind == LAB_FABRIC;
	state->delay_ns = config->link.delay_ns;
	state->rate = state->fabric ? 0 : config->link.rate; /* a fabric's routers keep it */
	state->buffer = config->link.buffer;
	state->ecn = config->link.ecn;
	state->sleep = SLEEP_IDLE;
	return 0;
}

static struct bpf_program *inlet_of(const struct bpf_object *object)
{
	return bpf_object__find_program_by_name(object, "lab_inlet");
}

static int load(struct bpf_object *object, const struct bpf_program *wanted,
		const struct lab_config *config)
{
	struct bpf_map *delay_line = bpf_object__find_map_by_name(object, "lab_delay_line");
	struct bpf_program *program;
	int error;

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, program == wanted);
	if (lab_needs_delay_line(config))
		bpf_program__set_autoload(inlet_of(object), true);
	else
		bpf_map__set_max_entries(delay_line, (uint32_t)getpagesize());
	error = bpf_object__load(object);
	if (error)
		return lab_fail_with(-error,
				     "cannot load the lab's XDP program (Linux 6.1 or later)");
	return set_state(object, config);
}

static int attach_port(const struct bpf_object *object, const struct bpf_program *program,
		       uint32_t host)
{
	const int ports = bpf_object__find_map_fd_by_name(object, "lab_ports");
	const uint32_t index = MIDDLE_FIRST_INDEX + host;
	const int error = bpf_map_update_elem(ports, &host, &index, BPF_ANY);

	return error ? error :
		       bpf_xdp_attach((int)index, bpf_program__fd(program), XDP_FLAGS_DRV_MODE,
				      NULL);
}

static int attach_ports(const struct bpf_object *object, const struct bpf_program *program,
			const struct lab_config *config)
{
	/* libbpf would print the driver's complaint before ours. */
	const libbpf_print_fn_t print = libbpf_set_print(NULL);
	int error = 0;

	for (uint32_t host = 0; host < config->topology.hosts && !error; host++)
		error = attach_port(object, program, host);
	for (uint32_t host = 0; config->fabric && host < config->topology.hosts && !error; host++)
		error = bpf_xdp_attach((int)(MIDDLE_FIRST_UPLINK + host), bpf_program__fd(program),
				       XDP_FLAGS_DRV_MODE, NULL);
	if (!error && lab_needs_delay_line(config))
		error = bpf_xdp_attach(MIDDLE_INLET_INDEX, bpf_program__fd(inlet_of(object)),
				       XDP_FLAGS_DRV_MODE, NULL);
	libbpf_set_print(print);
	if (error == -ERANGE)
		return lab_fail(ERANGE,
				"MTU %u is over native XDP's limit on a veth (about 3500), which "
				"switches, faults, --delay and --rate need; lower --mtu",
				config->mtu);
	return error ? lab_fail_with(-error, "cannot attach the lab's XDP program") : 0;
}

int middle_attach(const struct lab_config *config)
{
	const char *name = lab_is_impaired(config) ? "lab_faults" : "lab_switch";
	AUTO(bpf_object__close) struct bpf_object *object = NULL;
	const struct bpf_program *program;
	int error;

	object = bpf_object__open_mem(middle_object, middle_object_size, NULL);
	if (!object)
		return lab_fail_errno("cannot open the lab's XDP program");
	program = bpf_object__find_program_by_name(object, name);
	error = load(object, program, config);
	return error ? error : attach_ports(object, program, config);
}

static void note_map(struct middle_maps *maps, uint32_t id)
{
	AUTO_CLOSE int fd = bpf_map_get_fd_by_id(id);
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return;
	if (info.type == BPF_MAP_TYPE_DEVMAP)
		maps->ports = id;
	else if (info.type == BPF_MAP_TYPE_RINGBUF)
		maps->delay_line = id;
	else if (info.type == BPF_MAP_TYPE_ARRAY && info.value_size == sizeof(struct middle_state))
		maps->state = id;
}

struct middle_maps middle_find_maps(void)
{
	struct middle_maps maps = {};
	uint32_t ids[4] = {};
	struct bpf_prog_info info = { .nr_map_ids = ARRAY_SIZE(ids), .map_ids = (uintptr_t)ids };
	uint32_t size = sizeof(info);
	uint32_t program_id = 0;
	AUTO_CLOSE int fd = -1;

	if (bpf_xdp_query_id(MIDDLE_FIRST_INDEX, XDP_FLAGS_DRV_MODE, &program_id) < 0)
		return maps;
	fd = bpf_prog_get_fd_by_id(program_id);
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return maps;
	for (size_t i = 0; i < ARRAY_SIZE(ids) && ids[i]; i++)
		note_map(&maps, ids[i]);
	return maps;
}

/* Opening the map would keep it alive. */
static bool map_exists(uint32_t id)
{
	uint32_t next = 0;

	return id && bpf_map_get_next_id(id - 1, &next) == 0 && next == id;
}

void middle_await_release(const struct middle_maps *maps)
{
	const uint64_t deadline = now_ns() + RELEASE_TIMEOUT_NS;

	while ((map_exists(maps->ports) || map_exists(maps->state) ||
		map_exists(maps->delay_line)) &&
	       now_ns() < deadline)
		usleep(1000);
}
