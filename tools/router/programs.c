/* Loading a router's XDP programs, and attaching them by links that end with the process. */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <string.h>
#include <sys/mman.h>

#include "internal/incbin.h"
#include "router/router.h"

INCBIN(router_object, "tools/router/router.bpf.o");

static int map_named(const struct router *router, const char *name)
{
	return bpf_object__find_map_fd_by_name(router->object, name);
}

static int program_named(const struct router *router, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(router->object, name));
}

static int add_exit(const struct router *router, uint32_t port, uint32_t index, const char *program)
{
	const struct bpf_devmap_val exit = { index, { .fd = program_named(router, program) } };

	return bpf_map_update_elem(map_named(router, "router_exits"), &port, &exit, BPF_ANY);
}

bool programs_prepare(struct router *router)
{
	router->object = bpf_object__open_mem(router_object, router_object_size, NULL);
	if (!router->object || bpf_object__load(router->object))
		return !cli_fail("cannot load the router's XDP programs (Linux 6.1 or later): %s",
				 strerror(errno));
	router->tables = mmap(NULL, sizeof(*router->tables), PROT_READ | PROT_WRITE, MAP_SHARED,
			      map_named(router, ".bss"), 0);
	if (router->tables == MAP_FAILED)
		return !cli_fail("cannot map the router's tables: %s", strerror(errno));
	router->tables->self = router->config->self;
	router->tables->routers = router->topology->routers;
	router->tables->routing = router->config->settings.routing;
	return true;
}

/* Returns the link, or -1. */
static int attach(const struct router *router, const char *name, uint32_t index,
		  const char *program)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = XDP_FLAGS_DRV_MODE);
	const int link =
		bpf_link_create(program_named(router, program), (int)index, BPF_XDP, &options);

	if (link == -EBUSY || link == -EEXIST)
		cli_fail("%s: it has an XDP program already, and a port is the router's alone",
			 name);
	else if (link < 0)
		cli_fail("%s: cannot run native XDP there, at its MTU: %s", name, strerror(-link));
	return link < 0 ? -1 : link;
}

bool programs_start(struct router *router)
{
	const struct router_config *config = router->config;

	if (add_exit(router, HOST_PORT, router->host_port, "router_to_host"))
		return !cli_fail("%s: %s", config->settings.interface, strerror(errno));
	for (uint32_t i = 0; i < config->port_count; i++) {
		const uint32_t index = router->ports[i].index;

		if (bpf_map_update_elem(map_named(router, "router_ports"), &index, &i, BPF_ANY) ||
		    add_exit(router, i, index, "router_to_port"))
			return !cli_fail("%s: %s", config->ports[i], strerror(errno));
		router->ports[i].link = attach(router, config->ports[i], index, "router_from_port");
		if (router->ports[i].link < 0)
			return false;
	}
	return attach(router, config->settings.interface, router->host_port, "router_from_host") >=
	       0;
}

void programs_stop(const struct router *router)
{
	for (uint32_t i = 0; i < router->config->port_count; i++)
		close(router->ports[i].link);
}

int programs_set_passage(const struct router *router, uint32_t source, uint32_t number,
			 const struct passage *passage)
{
	const int map = map_named(router, "router_passages");
	const uint32_t key = source * ROUTER_CHANNELS + number;

	return passage ? bpf_map_update_elem(map, &key, passage, BPF_ANY) :
			 bpf_map_delete_elem(map, &key);
}
